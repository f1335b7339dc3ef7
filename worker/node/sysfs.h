// What Linux knows of the node's GPUs without asking their driver.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "worker/node/files.h"

namespace fleetpeak::worker {

std::string product_name(const std::filesystem::path& root = system_root());

/// Every NVIDIA GPU that answers on the PCI bus, whoever it is allotted to. A display card that
/// NVIDIA's driver has not taken is left out.
std::vector<std::string> gpus_on_bus(const std::filesystem::path& root = system_root());

/// Those that NVIDIA's driver has taken, with any that has since fallen off the bus.
std::vector<std::string> gpus_of_driver(const std::filesystem::path& root = system_root());

/// The driver has taken some on this bus, as it does on boards before Blackwell.
bool has_nvswitches(const std::filesystem::path& root = system_root());

/// Why a card on the bus is of no use to anyone. Nothing for one that works or is merely hidden from this
/// job.
std::optional<std::string> why_unusable(const std::string& bus_id,
                                        const std::filesystem::path& root = system_root());

/// The processors of the card's NUMA node; empty where that is not known.
std::vector<int> nearby_processors(const std::string& bus_id,
                                   const std::filesystem::path& root = system_root());

/// Moves this thread, and those that it starts later, to these processors, or to all where the job has
/// none of them. A launcher may have bound it to one core; the kernel still keeps it inside the job's cpuset.
void run_on(const std::vector<int>& processors);

}  // namespace fleetpeak::worker
