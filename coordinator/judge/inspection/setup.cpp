#include "coordinator/judge/inspection/setup.h"

#include <fmt/format.h>

#include <algorithm>

namespace fleetpeak::coordinator {
namespace {

// A saved report may claim any number.
constexpr unsigned most_nodes_of_a_setup = 1000;

bool is_of_a_port(const std::string& name) { return name.starts_with(fact::rate_of_port("")); }

}  // namespace

std::string setup_kind(const pb::Node& node) {
  return node.product().empty() ? "" : node.product() + "\n" + gpu_model_of(node);
}

pb::Setup setup_of(const pb::Node& node, const Survey& survey) {
  pb::Setup setup;
  setup.set_kind(setup_kind(node));
  setup.set_nodes(1);
  const auto add = [&](const std::string& name, const std::string& value) {
    if (value.empty() || std::ranges::count(setup.facts(), name, &pb::Setup::Fact::name) > 0) return;
    pb::Setup::Fact& added = *setup.add_facts();
    added.set_name(name);
    added.set_value(value);
  };
  const pb::HostState& host = *survey.host;
  if (host.has_cpus()) add(fact::cpus, std::to_string(host.cpus()));
  if (host.has_memory_gib()) add(fact::memory, std::to_string(host.memory_gib()));
  add("CPU", host.cpu_model());
  add("kernel", host.kernel());
  add("BIOS", host.bios());
  add(fact::driver, node.driver());
  std::size_t ports_up = 0;
  for (const PortSurvey& port : survey.ports) {
    add("firmware of " + port.now.adapter(), port.now.firmware());
    if (!port.now.up()) continue;
    ++ports_up;
    add(fact::rate_of_port(port.now.name()), fmt::format("{:g}", port.now.gbit_per_s()));
  }
  if (!survey.ports.empty()) add(fact::ports, std::to_string(ports_up));
  for (const pb::PciPath& path : host.paths()) {
    if (!path.bridges().empty() && path.width() > 0)
      add(fact::width_at(path.pci_bus_id()), std::to_string(path.width()));
  }
  for (const auto& [bus_id, card] : survey.cards) {
    if (card.before.has_pcie_width()) add(fact::width_at(bus_id), std::to_string(card.before.pcie_width()));
  }
  return setup;
}

bool is_version(const pb::Setup::Fact& fact) {
  const std::string& name = fact.name();
  return name != fact::cpus && name != fact::memory && name != fact::ports && !is_of_a_port(name) &&
         !name.starts_with(fact::width_at(""));
}

void LikeSetups::add(const pb::Setup& setup) {
  if (setup.kind().empty()) return;
  auto& facts = facts_[setup.kind()];
  for (const pb::Setup::Fact& each : setup.facts())
    facts[each.name()].add(each.value(), std::min(setup.nodes(), most_nodes_of_a_setup));
}

std::optional<LikeSetups::Usual> LikeSetups::usual(const std::string& kind, const std::string& name) const {
  const auto facts = facts_.find(kind);
  if (facts == facts_.end() || !facts->second.contains(name)) return std::nullopt;
  const Tally<std::string>& values = facts->second.at(name);
  const std::optional<std::string> value = values.majority();
  const std::size_t nodes = value ? values.count(*value) : 0;
  const auto telling = facts->second.find(fact::ports);
  if (!value || nodes < 2 ||
      (is_of_a_port(name) && telling != facts->second.end() && 2 * nodes <= telling->second.total()))
    return std::nullopt;
  return Usual{*value, nodes};
}

}  // namespace fleetpeak::coordinator
