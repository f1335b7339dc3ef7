// Lays out a folder as /sys would be, from a description of a machine or from what a tool has printed of one.
#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace fleetpeak::testing {

class SysfsTree {
 public:
  explicit SysfsTree(std::filesystem::path root) : root_(std::move(root)) {}

  void put(const std::filesystem::path& file, const std::string& text) const;

  struct Function {
    std::string id, above, vendor, kind;
    /// In GT/s and lanes: what it can do, and what it has trained to.
    double speed = 32, width = 16, speed_now = 32, width_now = 16;
    bool acs_redirects = false;
  };
  void add_function(const Function& function);
  /// With no `bus_id`, the tree does not show its device.
  void add_port(const std::string& name, const std::string& bus_id, double gbit_per_s,
                const std::string& state = "ACTIVE", const std::string& layer = "InfiniBand",
                const std::string& chip = "MT4129", const std::string& port = "1") const;

  /// A path and its content on each line, with a tab between them.
  void add_tsv(const std::string& text) const;
  void add_ibstat(const std::string& text) const;
  /// Each Mellanox function gets a port that is up, at the rate that its slot is built for.
  void add_lspci(const std::string& text);
  void add_hwloc(const std::string& text);

 private:
  std::filesystem::path root_;
  std::map<std::string, std::filesystem::path> folders_;
};

}  // namespace fleetpeak::testing
