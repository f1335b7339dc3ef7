#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proto/messages.h"
#include "worker/gpu/nvml_abi.h"

namespace fleetpeak::worker {

/// Sets how many are up and down, unless the driver tells of none.
void count_nvlinks(nvml::Handle card, pb::Gpu& gpu);

/// Adds their state and their error counters. False where the driver tells of none.
bool inspect_nvlinks(nvml::Handle card, pb::CardState& state);

/// One card's NVLinks across a test, through NVML. A card without them, or without NVML, has none.
class NvLinkWatch {
 public:
  explicit NvLinkWatch(const std::string& uuid);

  /// Their state now, and their errors since.
  std::vector<pb::NvLink> take() const;

 private:
  struct Counters {
    std::optional<std::uint64_t> errors, recoveries;
  };

  Counters counters(unsigned link) const;

  nvml::Handle card_ = nullptr;
  std::vector<Counters> before_;
};

}  // namespace fleetpeak::worker
