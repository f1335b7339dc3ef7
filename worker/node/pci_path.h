// The bridges between a PCI device and the processor, as sysfs shows them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "proto/messages.h"
#include "worker/node/files.h"

namespace fleetpeak::worker {

bool has_hypervisor(const std::filesystem::path& root);

struct HostPath {
  unsigned generation = 0;
  unsigned width = 0;
};

/// What the slowest bridge between the card and the processor can do, whatever its link has trained to.
/// Nothing where the bridges are hidden or emulated, as in a virtual machine.
std::optional<HostPath> host_path(const std::string& bus_id,
                                  const std::filesystem::path& root = system_root());

/// What its links have trained to, and how ACS and the IOMMU treat it.
void add_pci_path(const std::string& bus_id, const std::filesystem::path& root, pb::HostState& host);

}  // namespace fleetpeak::worker
