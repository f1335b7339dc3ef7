#pragma once

#include <string>
#include <string_view>

namespace fleetpeak::logs {

/// The first PCI address in the text, as sysfs spells it; empty if there is none. nvidia-smi's domain has
/// eight digits, and an Xid's address has no function.
std::string bus_id_in(std::string_view text);

}  // namespace fleetpeak::logs
