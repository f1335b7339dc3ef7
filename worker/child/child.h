#pragma once

namespace fleetpeak::worker {

/// The whole life of a child process: reads its job, does it, and exits.
[[noreturn]] void child_main();

}  // namespace fleetpeak::worker
