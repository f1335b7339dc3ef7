#include <fmt/format.h>

#include <algorithm>
#include <pugixml.hpp>

#include "common/input.h"
#include "coordinator/import/smi.h"
#include "logs/bus_id.h"

namespace fleetpeak::coordinator {
namespace {

// The real ones nest five deep.
constexpr int deepest_element = 16;
constexpr std::size_t most_logs = 16;

void add_leaves(const pugi::xml_node& parent, std::string period, int depth, SmiCard& card,
                const std::string& source) {
  if (depth > deepest_element)
    throw InputError(fmt::format("{}: it nests deeper than the limit of {}", source, deepest_element));
  const std::string heading = lowercase(parent.name());
  if (heading == "volatile" || heading == "aggregate") period = heading;
  for (const pugi::xml_node& child : parent.children()) {
    if (child.type() != pugi::node_element) continue;
    // A prefix on every line is text between the elements.
    if (!child.find_child([](const pugi::xml_node& below) { return below.type() == pugi::node_element; })
             .empty()) {
      add_leaves(child, period, depth + 1, card, source);
    } else {
      card.add(period, heading, child.name(), trimmed(child.child_value()));
    }
  }
}

}  // namespace

std::vector<SmiOutput> read_smi_xml(const std::string& text, const std::string& source) {
  pugi::xml_document document;
  // As a fragment, since a shell's prompt or nvidia-smi's own warnings may stand around it.
  const std::size_t start = text.find("<nvidia_smi_log");
  constexpr std::string_view closing = "</nvidia_smi_log>";
  const std::size_t last = text.rfind(closing);
  const bool is_closed = last != std::string::npos && text.find("<nvidia_smi_log", last) == std::string::npos;
  const pugi::xml_parse_result parsed =
      document.load_buffer(text.data() + start, (is_closed ? last + closing.size() : text.size()) - start,
                           pugi::parse_default | pugi::parse_fragment, pugi::encoding_utf8);
  if (!parsed) {
    const auto line =
        std::count(text.begin(), text.begin() + std::min<long>(start + parsed.offset, std::ssize(text)),
                   '\n') +
        1;
    throw InputError(
        fmt::format("{}:{}: not valid XML, or cut short: {}", source, line, parsed.description()));
  }
  std::vector<SmiOutput> outputs;
  for (const pugi::xml_node& log : document.children("nvidia_smi_log")) {
    if (outputs.size() == most_logs) outputs.pop_back();
    SmiOutput& output = outputs.emplace_back();
    for (const pugi::xml_node& child : log.children()) {
      if (std::string_view(child.name()) != "gpu") {
        output.add(child.name(), trimmed(child.child_value()));
        continue;
      }
      add_leaves(child, "", 1, output.card_at(logs::bus_id_in(child.attribute("id").value()), source),
                 source);
    }
  }
  return outputs;
}

}  // namespace fleetpeak::coordinator
