// The words for errors of the PCIe bus and of network adapters.
#include <re2/re2.h>

#include <utility>

#include "common/input.h"
#include "logs/bus_id.h"
#include "logs/digest.h"

namespace fleetpeak::logs {

void Digest::record_pcie(const Line& line, const std::string& bus_id, Event::Grade grade,
                         const std::string& driver) {
  if (Event* event = record(line, Event::PCIE_ERROR, bus_id, 0, grade))
    event->set_driver(one_line(driver.substr(0, longest_stamp)));
}

// Of the lines of one error, the first form is from the device that had it. Kernel 6.8 changed the words.
void Digest::read_pcie(const Line& line) {
  static const RE2 error(
      R"((\S+) (\S+): (?:AER: )?PCIe Bus Error: severity=(Correct|Uncorrect\w+ \((?:Non-)?))", RE2::Latin1);
  static const RE2 card_below(R"(^(nvidia) (\S+): AER: can't recover)", RE2::Latin1);
  static const RE2 contained(R"((\S+) (\S+): DPC: containment event)", RE2::Latin1);
  std::string driver, address, severity;
  if (RE2::PartialMatch(line.message, error, &driver, &address, &severity)) {
    if (severity == "Correct") return record_pcie(line, bus_id_in(address), Event::CORRECTED, driver);
    pcie_grade_ = severity.ends_with("Non-") ? Event::NONFATAL : Event::FATAL;
  } else if (RE2::PartialMatch(line.message, contained, &driver, &address)) {
    pcie_grade_ = Event::FATAL;
  } else if (!RE2::PartialMatch(line.message, card_below, &driver, &address)) {
    return;
  }
  record_pcie(line, bus_id_in(address), pcie_grade_, driver);
}

// On many servers the firmware handles PCIe errors, and the kernel prints its record, a field on each line.
void Digest::read_firmware_report(const Line& line) {
  static const RE2 grade(R"((?:event severity|Error \d+, type): (\w+))", RE2::Latin1);
  // The ids from 22a0 to 22bf are NVSwitches, and the root ports of Grace.
  static const RE2 card(R"(vendor_id: 0x10de, device_id: 0x(?:2[^2]|22[^ab]|[^2]))", RE2::Latin1);
  const std::string& message = line.message;
  if (std::string word; RE2::PartialMatch(message, grade, &word)) {
    pcie_grade_ = word == "fatal" ? Event::FATAL : word == "recoverable" ? Event::NONFATAL : Event::CORRECTED;
    pcie_device_.clear();
  } else if (has(message, "vendor_id:") && !pcie_device_.empty()) {
    record_pcie(line, std::exchange(pcie_device_, ""), pcie_grade_,
                RE2::PartialMatch(message, card)    ? "nvidia"
                : has(message, "vendor_id: 0x15b3") ? "mlx5_core"
                                                    : "pcieport");
  } else if (has(message, "device_id:")) {
    pcie_device_ = bus_id_in(message);
  }
}

// Sound adapters log "insufficient power on the PCIe slot" at every boot, and ACCESS_REG failures whenever a
// counter of a firmware-owned port is read.
void Digest::read_adapter(const Line& line) {
  static const RE2 fatal(
      R"(Fatal error (?:\d+ )?detected|PCI slot (?:\d+ )?is unavailable|Internal error detected)",
      RE2::Latin1);
  static const RE2 trouble(
      R"((?i)health compromised|Health issue observed|High temperature|module event\[error\]|)"
      R"(timeout\. Will cause a leak|TX timeout detected)",
      RE2::Latin1);
  const std::string bus_id = bus_id_in(line.message);
  if (RE2::PartialMatch(line.message, fatal)) {
    record(line, Event::ADAPTER_ERROR, bus_id, 0, Event::FATAL);
  } else if (RE2::PartialMatch(line.message, trouble)) {
    record(line, Event::ADAPTER_ERROR, bus_id, 0, Event::NONFATAL);
  } else if (has(line.message, "health recovery succe")) {
    follow(line, Event::RESET, [&](const Entry& entry) { return entry.event.pci_bus_id() == bus_id; });
  }
}

}  // namespace fleetpeak::logs
