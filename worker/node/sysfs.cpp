#include "worker/node/sysfs.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "common/hostlist.h"
#include "common/input.h"

namespace fleetpeak::worker {
namespace {

namespace fs = std::filesystem;

constexpr const char* pci_devices = "sys/bus/pci/devices";

std::string first_line(const fs::path& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return std::string(trimmed(line));
}

bool is_gpu(const fs::path& device) {
  // Class 03 is a display or 3D controller. NVSwitches and the cards' audio functions have other classes.
  return first_line(device / "vendor") == "0x10de" && first_line(device / "class").starts_with("0x03");
}

// A card that has fallen off the bus stays in sysfs, and its configuration space reads as all ones.
bool has_fallen_off(const fs::path& device) {
  std::ifstream config(device / "config", std::ios::binary);
  constexpr int revision_offset = 8;
  return config.seekg(revision_offset).get() == 0xff;
}

std::optional<std::string> device_minor(const std::string& bus_id, const fs::path& root) {
  constexpr std::string_view label = "Device Minor:";
  std::ifstream information(root / "proc/driver/nvidia/gpus" / bus_id / "information");
  for (std::string line; std::getline(information, line);) {
    if (line.starts_with(label)) return std::string(trimmed(line.substr(label.size())));
  }
  return std::nullopt;
}

}  // namespace

std::string product_name(const fs::path& root) { return first_line(root / "sys/class/dmi/id/product_name"); }

std::vector<std::string> gpus_on_bus(const fs::path& root) {
  std::vector<std::string> ids;
  std::error_code no_bus;
  for (const fs::directory_entry& device : fs::directory_iterator(root / pci_devices, no_bus)) {
    if (is_gpu(device) && !has_fallen_off(device)) ids.push_back(device.path().filename());
  }
  std::ranges::sort(ids);
  return ids;
}

std::optional<std::string> why_unusable(const std::string& bus_id, const fs::path& root) {
  std::error_code unbound;
  const std::string driver = fs::read_symlink(root / pci_devices / bus_id / "driver", unbound).filename();
  if (unbound) return "it is on the bus, but no driver has taken it; see dmesg";
  // A card that is passed through to a virtual machine belongs to someone else.
  if (driver.find("vfio") != std::string::npos || driver == "pci-stub") return std::nullopt;
  if (driver != "nvidia") return "it is on the bus, but the driver " + driver + " has taken it, not NVIDIA's";
  const std::optional<std::string> minor = device_minor(bus_id, root);
  if (!minor) return std::nullopt;
  const int device = open((root / ("dev/nvidia" + *minor)).c_str(), O_RDWR | O_CLOEXEC);
  // A cgroup gives EPERM and a container ENOENT. Only a card that fails to start gives EIO.
  if (device < 0 && errno == EIO) return "it is on the bus, but the driver cannot start it; see dmesg";
  if (device >= 0) close(device);
  return std::nullopt;
}

std::vector<int> nearby_processors(const std::string& bus_id, const fs::path& root) {
  const std::string list = first_line(root / pci_devices / bus_id / "local_cpulist");
  std::vector<int> processors;
  if (list.empty()) return processors;
  for (const std::string& number : expand_hostlist("[" + list + "]")) processors.push_back(std::stoi(number));
  return processors;
}

void run_on(const std::vector<int>& processors) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int processor : processors) CPU_SET(processor, &set);
  if (sched_setaffinity(0, sizeof set, &set) == 0) return;
  std::memset(&set, 0xff, sizeof set);
  sched_setaffinity(0, sizeof set, &set);
}

}  // namespace fleetpeak::worker
