// A made-up machine for the stand-in NVML and the live reader, and the recordings of real ones.
#pragma once

#include <filesystem>
#include <fstream>
#include <pugixml.hpp>

#include "common/input.h"
#include "tests/cli/fleet_coordinator.h"

namespace fleetpeak::testing {

inline const std::string recordings = FLEETPEAK_SOURCE_DIR "/../shared/data/nodes/";

/// "fail:xid_error", for each finding of the first node and its cards.
inline std::string verdicts_in(const Json& report) {
  std::vector<std::string> found;
  const auto add = [&](const Json& owner) {
    for (const Json& finding : owner.at("findings"))
      found.push_back(finding["severity"].get<std::string>() + ":" + finding["code"].get<std::string>());
  };
  add(report.at("nodes").at(0));
  for (const Json& gpu : report["nodes"][0].at("gpus")) add(gpu);
  return joined(found, " ");
}

inline std::string xid_record(int sequence, int xid, const std::string& words = "pid=1, name=python") {
  return fmt::format("4,{},{},-;NVRM: Xid (PCI:0000:10:00): {}, {}\n", sequence, sequence * 1000, xid, words);
}

class Machine : public WithCoordinator {
 protected:
  void SetUp() override {
    if (has_gpu()) GTEST_SKIP() << "this machine has a driver";
    build(2);
    boot("first");
  }

  /// Sound cards at 0000:10:00.0 and so on.
  void build(int cards, const std::string& model = "NVIDIA H100 80GB HBM3",
             const std::string& architecture = "Hopper") {
    smi_.reset();
    pugi::xml_node log = smi_.append_child("nvidia_smi_log");
    log.append_child("driver_version").text() = "580.95.05";
    for (int card = 0; card < cards; ++card) {
      log.append_child("gpu").append_attribute("id") = fmt::format("00000000:1{}:00.0", card).c_str();
      set(fmt::format("uuid=GPU-{} product_architecture={}", card, architecture), card);
      element(card, "product_name").text() = model.c_str();
      set("gpu_recovery_action=None pci/replay_counter=150 utilization/gpu_util=0 energy_j=9000 "
          "pci/pci_gpu_link_info/link_widths/current_link_width=16x temperature/gpu_temp=35 "
          "temperature/gpu_temp_tlimit=50 "
          "ecc_errors/volatile/dram_uncorrectable=0 ecc_errors/aggregate/dram_uncorrectable=0 "
          "ecc_errors/aggregate/dram_correctable=3 ecc_errors/aggregate/sram_threshold_exceeded=No "
          "ecc_errors/channel_repair_pending=No ecc_errors/unrepairable_memory=No "
          "remapped_rows/remapped_row_corr=0 "
          "remapped_rows/remapped_row_unc=0 remapped_rows/remapped_row_pending=No "
          "remapped_rows/remapped_row_failure=No "
          "fabric/state=Completed fabric/status=Success fabric/cliqueId=0 fabric/health/summary=Healthy",
          card);
    }
  }

  /// "path=value" with spaces between them, and _ for a space in a value that starts with a capital.
  void set(const std::string& settings, int card = 0) {
    for (const std::string& setting : split(settings, ' ')) {
      std::string value = setting.substr(setting.find('=') + 1);
      std::ranges::replace(value, '_', ' ');
      element(card, setting.substr(0, setting.find('='))).text() = value.c_str();
    }
  }

  void set_field(unsigned id, unsigned scope, long long value) {
    pugi::xml_node field = element(0, "").prepend_child("field");
    field.append_attribute("id") = id;
    field.append_attribute("scope") = scope;
    field.append_attribute("value") = value;
  }

  void put(const std::string& file, const std::string& text, std::ios::openmode mode = std::ios::out) const {
    std::filesystem::create_directories(std::filesystem::path(path("root/" + file)).parent_path());
    std::ofstream(path("root/" + file), mode) << text;
  }
  void log_line(const std::string& record) const { put("dev/kmsg", record, std::ios::app); }
  void boot(const std::string& id) {
    put("proc/sys/kernel/random/boot_id", id);
    put("dev/kmsg", "5,0,0,-;Linux version 6.8.0\n");
    uptime_ = 1000;
  }

  Outcome live(const std::string& flags = "--suite inspect", const std::string& driver = "new",
               std::string recording = "") {
    smi_.save_file(path("smi.xml").c_str());
    put("proc/uptime", std::to_string(uptime_ += pause_seconds_));
    if (recording.empty()) recording = path("smi.xml");
    return run(
        fmt::format("PATH=$PATH:$PWD FLEETPEAK_HOST=n1 FLEETPEAK_ROOT={} RECORDED_NVML={} "
                    "LD_LIBRARY_PATH={}/{} fleetpeak run --format json {}",
                    path("root"), recording, FLEETPEAK_STAND_INS, driver, flags));
  }
  std::string seen() { return verdicts_in(live().json()); }
  Json defects() { return run("fleetpeak defects --format json").json()["defects"]; }

  /// From one inspection to the next.
  int pause_seconds_ = 300;

 private:
  pugi::xml_node element(int card, const std::string& place) {
    pugi::xml_node node = std::next(smi_.first_child().children("gpu").begin(), card).operator*();
    for (const std::string& name : split(place, '/'))
      node = node.child(name.c_str()).empty() ? node.append_child(name.c_str()) : node.child(name.c_str());
    return node;
  }

  pugi::xml_document smi_;
  int uptime_ = 0;
};

}  // namespace fleetpeak::testing
