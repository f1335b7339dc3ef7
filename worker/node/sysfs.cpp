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

/// Empty where none has taken it.
std::string driver_of(const fs::path& device) {
  std::error_code unbound;
  return fs::read_symlink(device / "driver", unbound).filename();
}

/// In the order of the bus.
std::vector<fs::path> all_gpus(const fs::path& root) {
  std::vector<fs::path> gpus;
  std::error_code no_bus;
  for (const fs::directory_entry& device : fs::directory_iterator(root / pci_devices, no_bus)) {
    if (is_gpu(device)) gpus.push_back(device);
  }
  std::ranges::sort(gpus);
  return gpus;
}

// Such a card is often too old for the driver that the others need. Where those have displays too, it shows
// by being the console's, and of another model than all that the driver has taken.
bool only_drives_a_display(const fs::path& device, const std::vector<fs::path>& gpus) {
  if (driver_of(device) == "nvidia" || !first_line(device / "class").starts_with("0x0300")) return false;
  const auto is_3d = [](const fs::path& gpu) { return first_line(gpu / "class").starts_with("0x0302"); };
  const auto is_taken = [](const fs::path& gpu) { return driver_of(gpu) == "nvidia"; };
  const auto is_taken_twin = [&](const fs::path& gpu) {
    return is_taken(gpu) && first_line(gpu / "device") == first_line(device / "device");
  };
  return std::ranges::any_of(gpus, is_3d) ||
         (first_line(device / "boot_vga") == "1" && std::ranges::any_of(gpus, is_taken) &&
          std::ranges::none_of(gpus, is_taken_twin));
}

}  // namespace

std::string product_name(const fs::path& root) { return first_line(root / "sys/class/dmi/id/product_name"); }

std::vector<std::string> gpus_on_bus(const fs::path& root) {
  const std::vector<fs::path> gpus = all_gpus(root);
  std::vector<std::string> ids;
  for (const fs::path& gpu : gpus) {
    if (!has_fallen_off(gpu) && !only_drives_a_display(gpu, gpus)) ids.push_back(gpu.filename());
  }
  return ids;
}

std::vector<std::string> gpus_of_driver(const fs::path& root) {
  std::vector<std::string> ids;
  for (const fs::path& gpu : all_gpus(root)) {
    if (driver_of(gpu) == "nvidia") ids.push_back(gpu.filename());
  }
  return ids;
}

bool has_nvswitches(const fs::path& root) {
  return std::ranges::any_of(entries_of(root / "sys/bus/pci/drivers/nvidia-nvswitch"),
                             [](const fs::path& entry) { return is_there(entry / "vendor"); });
}

std::optional<std::string> why_unusable(const std::string& bus_id, const fs::path& root) {
  const std::string driver = driver_of(root / pci_devices / bus_id);
  if (driver.empty()) return "it is on the bus, but no driver has taken it; see dmesg";
  // A card that is passed through to a virtual machine belongs to someone else.
  if (driver.find("vfio") != std::string::npos || driver == "pci-stub") return std::nullopt;
  if (driver != "nvidia") return "it is on the bus, but the driver " + driver + " has taken it, not NVIDIA's";
  const std::optional<std::string> minor =
      labelled_value(root / "proc/driver/nvidia/gpus" / bus_id / "information", "Device Minor:");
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
