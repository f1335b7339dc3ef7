#pragma once

namespace fleetpeak {

/// From here on SIGTERM, SIGINT and SIGHUP ask the run to wind up and report, instead of killing it.
void catch_interrupts();

/// The signal that has asked so, or 0.
int interrupt_signal();

}  // namespace fleetpeak
