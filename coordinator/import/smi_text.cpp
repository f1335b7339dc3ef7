// Indentation is not relied on, since mail and tickets lose it.
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <ctime>

#include "common/input.h"
#include "coordinator/import/smi.h"
#include "logs/bus_id.h"

namespace fleetpeak::coordinator {
namespace {

// A card has some 250, and one in MIG mode or with many processes a few times that.
constexpr int most_lines_of_a_card = 4000;
constexpr std::size_t most_values_of_a_card = 4000;
constexpr std::size_t most_outputs = 16;
constexpr std::size_t most_failed_queries = 8;
constexpr std::size_t longest_value = 120;

re2::StringPiece piece_of(std::string_view text) { return {text.data(), text.size()}; }

bool is_card_heading(std::string_view line) {
  static const RE2 heading(R"(GPU [[:xdigit:]]{4,8}:[[:xdigit:]]{2}:[[:xdigit:]]{2}\.\d)", RE2::Latin1);
  return line.starts_with("GPU ") && RE2::FullMatch(piece_of(line), heading);
}

bool is_title(std::string_view line) {
  return (line.starts_with('=') && line.find("NVSMI LOG") != std::string_view::npos) ||
         line.starts_with("| NVIDIA-SMI ");
}

/// The length of what a parallel shell or a logger has put before the title; 0 for any other line.
std::size_t prefix_of_title(std::string_view line) {
  const std::size_t title = line.find("==============NVSMI LOG");
  return title == std::string_view::npos || line.starts_with('=') ? 0 : title;
}

bool says_no_driver(std::string_view line) {
  return line.starts_with("NVIDIA-SMI has failed") || line.starts_with("Failed to initialize NVML") ||
         line.starts_with("No devices were found");
}

bool says_card_is_lost(std::string_view line) {
  return line.starts_with("Unable to determine the device handle for ") ||
         line.starts_with("Unable to detect the device handle for ");
}

}  // namespace

void SmiCard::add(const std::string& period, const std::string& heading, std::string_view name,
                  std::string_view value) {
  if (values.size() >= most_values_of_a_card) return;
  const std::string key = lowercase(name.substr(0, longest_value));
  const std::string text = one_line(value.substr(0, longest_value));
  values.try_emplace(key, text);
  values[(period.empty() || period == heading ? "" : period + "/") + heading + "/" + key] = text;
  // A process may have any name.
  if (key == "name" || key == "process_name") return;
  const std::string said = lowercase(text);
  if (said.find("gpu is lost") != std::string::npos) lost = text;
  asks_for_reset |= said.find("gpu requires reset") != std::string::npos;
  const bool is_error = said.find("unknown error") != std::string::npos || said == "err!";
  if (is_error && failed.size() < most_failed_queries)
    failed.push_back(one_line(name.substr(0, longest_value)));
}

bool SmiOutput::add(std::string_view name, std::string_view value) {
  std::string key = lowercase(name);
  std::ranges::replace(key, '_', ' ');
  const std::string text = one_line(value.substr(0, longest_value));
  if (std::tm parts{}; key == "timestamp" && strptime(text.c_str(), "%a %b %d %T %Y", &parts) != nullptr) {
    time = static_cast<double>(timegm(&parts));
  } else if (key == "driver version" || key == "kmd version") {
    driver = text.substr(0, text.find(' '));
  } else if (key == "attached gpus") {
    attached = std::atoi(text.c_str());
  } else {
    return false;
  }
  return true;
}

SmiCard& SmiOutput::card_at(const std::string& bus_id, const std::string& source) {
  if (const auto known = std::ranges::find(cards, bus_id, &SmiCard::bus_id); known != cards.end())
    return *known;
  if (std::cmp_greater_equal(cards.size(), max_cards_per_node))
    throw InputError(fmt::format("{}: it has more than the limit of {} cards", source, max_cards_per_node));
  return cards.emplace_back(SmiCard{.bus_id = bus_id});
}

bool is_smi_line(std::string_view line) {
  line = trimmed(line);
  return is_title(line) || prefix_of_title(line) > 0 || is_card_heading(line) || says_no_driver(line) ||
         says_card_is_lost(line);
}

SmiOutput& SmiTextReader::output() { return outputs_.empty() ? outputs_.emplace_back() : outputs_.back(); }

bool SmiTextReader::read_complaint(std::string_view line) {
  if (says_no_driver(line)) {
    output().driver_error = one_line(line.substr(0, std::min(line.find('.'), longest_value)));
  } else if (says_card_is_lost(line)) {
    output().card_at(logs::bus_id_in(line), source_).lost = one_line(line.substr(0, longest_value));
  } else if (line.starts_with("WARNING: infoROM is corrupted")) {
    if (std::cmp_less(output().corrupt_inforoms.size(), max_cards_per_node))
      output().corrupt_inforoms.push_back(logs::bus_id_in(line));
  } else {
    return false;
  }
  return true;
}

void SmiTextReader::read_table_row(std::string_view line) {
  static const RE2 title(R"(Driver Version: (\S+))", RE2::Latin1);
  static const RE2 first(R"(\| +(\d{1,3}) +(.*?) +\S+ *\| *(\S+:\S+) +\S+ *\| *(.*?) *\|)", RE2::Latin1);
  static const RE2 second(R"(\| *(\S+) +(\S+) .*\|.*\| *(\S+) .*\|)", RE2::Latin1);
  std::string one, two, three;
  unsigned index = 0;
  if (std::exchange(in_table_row_, false) && RE2::FullMatch(piece_of(line), second, &one, &two, &three)) {
    SmiCard& card = output().card_at(bus_id_, source_);
    card.add("", "", "Fan Speed", one);
    card.add("", "", "GPU Current Temp", two);
    card.add("", "utilization", "GPU", three);
    bus_id_.clear();
  } else if (RE2::FullMatch(piece_of(line), first, &index, &one, &two, &three) &&
             !logs::bus_id_in(two).empty()) {
    SmiCard& card = output().card_at(bus_id_ = logs::bus_id_in(two), source_);
    card.add("", "", "Product Name", one);
    card.add("volatile", "double bit", "Total", three);
    output().attached = std::max(output().attached.value_or(0), index + 1);
    in_table_row_ = true;
  } else if (RE2::PartialMatch(piece_of(line), title, &one)) {
    output().add("driver version", one);
  }
}

void SmiTextReader::read_entry(std::string_view line) {
  const std::size_t colon = line.find(':');
  if (colon == std::string_view::npos) {
    heading_ = lowercase(line.substr(0, longest_value));
    if (heading_ != "single bit" && heading_ != "double bit")
      period_ = heading_ == "volatile" || heading_ == "aggregate" ? heading_ : "";
    return;
  }
  const std::string_view name = trimmed(line.substr(0, colon));
  const std::string_view value = trimmed(line.substr(colon + 1));
  if (bus_id_.empty()) {
    output().add(name, value);
  } else {
    output().card_at(bus_id_, source_).add(period_, heading_, name, value);
  }
}

std::string_view SmiTextReader::without_prefix(std::string_view line) {
  const bool names_host = trimmed(prefix_).ends_with(':');
  if (const std::size_t length = prefix_of_title(line); length > 0) {
    if (names_host && !line.starts_with(prefix_))
      throw InputError(source_ +
                       ": it has the output of nvidia-smi from several hosts; give each a file of its own");
    prefix_ = line.substr(0, length);
    return line.substr(length);
  }
  if (!prefix_.empty() && is_smi_line(line)) prefix_.clear();
  if (prefix_.empty() || (names_host && !line.starts_with(trimmed(prefix_)))) return line;
  return trimmed(line.substr(std::min(line.size(), prefix_.size())));
}

void SmiTextReader::add(std::string_view line) {
  line = without_prefix(trimmed(line));
  if (line.empty() || read_complaint(line)) return;
  if (is_title(line)) {
    // A complaint comes before the title of its output.
    const auto is_whole = [](const SmiCard& card) { return card.lost.empty(); };
    if (outputs_.size() == most_outputs) outputs_.pop_back();
    if (outputs_.empty() || std::ranges::any_of(output().cards, is_whole) || !output().driver_error.empty())
      outputs_.emplace_back();
    bus_id_.clear();
    lines_left_ = most_lines_of_a_card;
  } else if (is_card_heading(line)) {
    output().card_at(bus_id_ = logs::bus_id_in(line), source_);
    heading_.clear();
    period_.clear();
    lines_left_ = most_lines_of_a_card;
    return;
  }
  if (lines_left_ == 0) return;
  --lines_left_;
  line.starts_with('|') ? read_table_row(line) : read_entry(line);
}

std::vector<SmiOutput> SmiTextReader::take() && { return std::move(outputs_); }

}  // namespace fleetpeak::coordinator
