#include "coordinator/roofline/placement.h"

#include <fmt/format.h>

#include <algorithm>

#include "coordinator/words.h"

namespace fleetpeak::coordinator::roofline {

Placement place(const Roofs& roofs, const Kernel& kernel) {
  const double memory_seconds = kernel.bytes / roofs.dram_gb_per_s / 1e9;
  const double compute_seconds = kernel.ops / kernel.roof.value / 1e12;
  const double least_seconds = std::max(memory_seconds, compute_seconds);
  return {.ops_per_byte = kernel.bytes > 0 ? std::optional(kernel.ops / kernel.bytes) : std::nullopt,
          .value = kernel.ops / kernel.seconds / 1e12,
          .attainable = kernel.ops / least_seconds / 1e12,
          .gb_per_s = kernel.bytes / kernel.seconds / 1e9,
          .memory_bound = memory_seconds > compute_seconds,
          .share_of_roof = least_seconds / kernel.seconds};
}

std::vector<std::string> notes_on(const Roofs& roofs, const std::vector<Kernel>& kernels) {
  std::vector<std::string> notes = roofs.notes;
  std::vector<std::string> above_memory;
  std::vector<std::string> above_compute;
  std::set<std::string> used;
  for (const Kernel& kernel : kernels) {
    used.insert(kernel.roof.dtype);
    if (const Placement placed = place(roofs, kernel); placed.above_roof())
      (placed.memory_bound ? above_memory : above_compute).push_back(kernel.name);
  }
  if (!above_memory.empty()) {
    notes.push_back(
        fmt::format("Above the memory roof: {}. Some of the bytes came from a cache, or a figure is wrong.",
                    listed(above_memory)));
  }
  if (!above_compute.empty()) {
    notes.push_back(
        fmt::format("Above the compute roof: {}. The work ran on another pipe or at a higher clock, or a "
                    "figure is wrong.",
                    listed(above_compute)));
  }
  for (const std::string& dtype : used) {
    if (std::ranges::count(roofs.compute, "tensor_" + dtype, &Roof::dtype) > 0)
      notes.push_back(fmt::format(
          "{0} is the roof of the CUDA cores; for a kernel on tensor cores, give tensor_{0}.", dtype));
  }
  for (const Curve& curve : roofs.curves) {
    if (curve.lower_bound)
      notes.push_back(fmt::format("The {} sweep is portable code, which stays below the roof on this chip.",
                                  curve.dtype));
  }
  return notes;
}

}  // namespace fleetpeak::coordinator::roofline
