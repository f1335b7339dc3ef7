// How a job keeps an older coordinator from misjudging the tests that it does not know. A later one drops
// these marks from what it is sent.
#pragma once

#include <string>
#include <string_view>

#include "catalog/screen.h"

namespace fleetpeak {

/// It would take a screen's count for a speed, and the scatter of a sparse test's clock for a fault.
inline bool is_sent_apart(const std::string& test) {
  return is_screen(test) || has_trait(test, &TestInfo::is_sparse);
}

/// The run and the card follow the kernel's name after this, so that no other result is of the same kernel.
inline constexpr char apart_mark = '@';
inline bool is_marked_apart(const pb::Result& result) {
  return result.kernel().find(apart_mark) != std::string::npos && is_sent_apart(result.test());
}

/// The reason of a skip that stands for a test which the chip lacks. Without it the result would be missed.
inline constexpr std::string_view lacked_by_table = "the table gives the chip no such sparse pipe";

}  // namespace fleetpeak
