// Saved results, made ready for the judge. Each reader throws InputError with file, place and cause.
#pragma once

#include <string>
#include <vector>

#include "proto/messages.h"

namespace fleetpeak::coordinator {

inline constexpr std::size_t max_results_bytes = std::size_t{512} << 20;

/// A report's JSON or a CSV, whichever the text is.
pb::Report import_results(const std::string& text, const std::string& source);

/// One report or CSV, or any number of recordings and logs of nccl-tests. `host` names the node of those; see
/// recordings.h.
pb::Report import_files(const std::vector<std::string>& paths, const std::string& host);

pb::Report import_csv(const std::string& text, const std::string& source);

}  // namespace fleetpeak::coordinator
