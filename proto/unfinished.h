// A soak that has given a wrong answer sends its result at once, and again with each later window. Each of
// those takes the place of the one before, and the result of the finished soak takes the place of them all.
// A screen does the same with each new miscount.
#pragma once

#include "proto/messages.h"

namespace fleetpeak {

inline constexpr const char* unfinished_detail = "unfinished";

/// It is not the test's outcome: that is still to come, as a result or as a skip.
inline bool is_unfinished(const pb::Result& result) {
  return !result.verified() && std::ranges::count(result.details(), unfinished_detail, &pb::Detail::name) > 0;
}

inline void mark_unfinished(pb::Result& result) {
  pb::Detail& detail = *result.add_details();
  detail.set_name(unfinished_detail);
  detail.set_value(1);
}

/// Of two results of one test and attempt, which may have arrived in either order.
inline bool supersedes(const pb::Result& result, const pb::Result& other) {
  const auto progress = [](const pb::Result& so_far) {
    return so_far.windows_size() + so_far.screening().miscounts_size();
  };
  return is_unfinished(other) && (!is_unfinished(result) || progress(result) > progress(other));
}

}  // namespace fleetpeak
