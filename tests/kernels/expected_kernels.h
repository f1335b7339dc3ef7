// What a GPU must be able to run. By the peak table as well as the catalog, since a row may go missing too.
#pragma once

#include <fleetpeak/peaks.hpp>

#include "catalog/tests.h"
#include "kernels/device.h"

namespace fleetpeak::kernels {

inline bool must_run(const std::string& test, const DeviceInfo& info) {
  const std::string& pipe = find_test(test)->pipe;
  // Xavier's INT8 has no mma.sync.
  if (info.cc == 72 && pipe == "tensor_int8") return find_kernel(test, info.cc).has_value();
  const peaks::Rating rating = peaks::Table::builtin().rate({info.name, info.cc, info.sms, info.clock_mhz});
  const auto peak = rating.peaks.find(pipe);
  if (find_test(test)->is_sparse)
    return find_kernel(test, info.cc) || (peak != rating.peaks.end() && peak->second.sparse_factor);
  // Volta has tensor cores, and no instruction for this kernel.
  const bool has_pipe = peak != rating.peaks.end() && !(find_test(test)->traces_roofline && info.cc < 75);
  return find_kernel(test, info.cc) || pipe.empty() || pipe == "dram" || has_pipe;
}

/// Empty if the test ran its own kernel, and not none or a fall-back.
inline std::string missing_kernel(const std::string& test, const DeviceInfo& info,
                                  const std::optional<Measurement>& result) {
  const std::optional<Kernel> own = find_kernel(test, info.cc);
  if (!own) return "the catalog has no kernel for " + test + " on this chip";
  if (!result) return "this build has no " + own->name;
  return result->kernel.name == own->name ? "" : result->kernel.name + " ran in the place of " + own->name;
}

}  // namespace fleetpeak::kernels
