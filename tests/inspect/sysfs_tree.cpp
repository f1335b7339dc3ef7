#include "tests/inspect/sysfs_tree.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <cmath>
#include <fstream>
#include <pugixml.hpp>

#include "common/input.h"

namespace fleetpeak::testing {

namespace fs = std::filesystem;

void SysfsTree::put(const fs::path& file, const std::string& text) const {
  fs::create_directories((root_ / file).parent_path());
  std::ofstream(root_ / file) << text << '\n';
}

void SysfsTree::add_function(const Function& function) {
  const fs::path folder =
      (folders_.contains(function.above) ? folders_[function.above] : "sys/devices/pci") / function.id;
  folders_[function.id] = folder;
  put(folder / "vendor", function.vendor);
  put(folder / "class", function.kind);
  put(folder / "max_link_speed", fmt::format("{:.1f} GT/s PCIe", function.speed));
  put(folder / "max_link_width", fmt::format("{}", function.width));
  put(folder / "current_link_speed", fmt::format("{:.1f} GT/s PCIe", function.speed_now));
  put(folder / "current_link_width", fmt::format("{}", function.width_now));
  // Two extended capabilities, of which ACS is the second.
  std::string config(0x180, '\0');
  config.replace(0x100, 4, "\x01\x00\x01\x14", 4);
  config[0x140] = 0xd;
  config[0x146] = function.acs_redirects ? 0x1d : 0x1;
  put(folder / "config", config);
  fs::create_directories(root_ / "sys/bus/pci/devices");
  fs::remove(root_ / "sys/bus/pci/devices" / function.id);
  fs::create_directory_symlink(root_ / folder, root_ / "sys/bus/pci/devices" / function.id);
  std::error_code again;
  if (function.kind.starts_with("0x03"))
    fs::create_directory_symlink("nvidia", root_ / folder / "driver", again);
}

void SysfsTree::add_port(const std::string& name, const std::string& bus_id, double gbit_per_s,
                         const std::string& state, const std::string& layer, const std::string& chip,
                         const std::string& port) const {
  const fs::path adapter = fs::path("sys/class/infiniband") / name;
  put(adapter / "hca_type", chip);
  put(adapter / "ports" / port / "state", "4: " + state);
  put(adapter / "ports" / port / "link_layer", layer);
  put(adapter / "ports" / port / "rate", fmt::format("{} Gb/sec (4X)", gbit_per_s));
  put(adapter / "ports" / port / "counters/link_downed", "0");
  std::error_code again;
  if (!bus_id.empty())
    fs::create_directory_symlink(root_ / "sys/bus/pci/devices" / bus_id, root_ / adapter / "device", again);
}

void SysfsTree::add_tsv(const std::string& text) const {
  for (const std::string& line : split(text, '\n')) {
    const std::size_t tab = line.find('\t');
    if (tab != std::string::npos) put(line.substr(1, tab - 1), line.substr(tab + 1));
  }
}

void SysfsTree::add_ibstat(const std::string& text) const {
  static const RE2 adapter(
      R"((?s)CA '(\w+)'.*?CA type: (\w+).*?State: (\w+).*?Rate: (\d+).*?Link layer: (\w+))");
  re2::StringPiece rest(text);
  std::string name, chip, state, layer;
  for (double rate = 0; RE2::FindAndConsume(&rest, adapter, &name, &chip, &state, &rate, &layer);)
    add_port(name, "", rate, state, layer, chip);
}

void SysfsTree::add_lspci(const std::string& text) {
  static const RE2 entry(R"((?m)^((?:\w{4}:)?)(\w\w)(:\w\w\.\d) (.*)((?:\n\t.*)*))");
  std::map<std::string, std::string> bridge_by_bus;
  re2::StringPiece rest(text);
  std::string domain, bus, slot, title, body, below;
  for (int adapters = 0; RE2::FindAndConsume(&rest, entry, &domain, &bus, &slot, &title, &body);) {
    if (domain.empty()) domain = "0000:";
    const auto has = [&](const char* word) { return title.find(word) != std::string::npos; };
    Function function{fmt::format("{}{}{}", domain, bus, slot), bridge_by_bus[domain + bus],
                      has("NVIDIA") ? "0x10de" : "0x1000",
                      has("PCI bridge")      ? "0x060400"
                      : has("3D controller") ? "0x030200"
                                             : "0x020000"};
    RE2::PartialMatch(body, R"(LnkCap:.*Speed ([\d.]+)GT/s, Width x(\d+))", &function.speed, &function.width);
    RE2::PartialMatch(body, R"(LnkSta:\s*Speed ([\d.]+)GT/s.*Width x(\d+))", &function.speed_now,
                      &function.width_now);
    function.acs_redirects = RE2::PartialMatch(body, R"(ACSCtl:.*ReqRedir\+)");
    if (RE2::PartialMatch(body, R"(secondary=(\w\w))", &below)) bridge_by_bus[domain + below] = function.id;
    add_function(function);
    if (has("Mellanox") && has("controller") && !has("DMA"))
      add_port(fmt::format("mlx5_{}", adapters++), function.id, function.speed * function.width / 1.28);
  }
}

void SysfsTree::add_hwloc(const std::string& text) {
  pugi::xml_document topology;
  topology.load_string(text.c_str());
  for (const pugi::xpath_node& found : topology.select_nodes("//object[@pci_busid]")) {
    const pugi::xml_node object = found.node();
    const std::string type = object.attribute("pci_type").value();
    // It keeps only the product of speed and width, and both machines have PCIe 3.
    const double width = std::round(object.attribute("pci_link_speed").as_double() / 0.985);
    add_function({object.attribute("pci_busid").value(), object.parent().attribute("pci_busid").value(),
                  "0x" + type.substr(6, 4), "0x" + type.substr(0, 4) + "00", 8, 16, 8, width});
  }
}

}  // namespace fleetpeak::testing
