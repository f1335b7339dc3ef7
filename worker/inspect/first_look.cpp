#include "worker/inspect/first_look.h"

#include <future>

#include "worker/child/inventory.h"
#include "worker/inspect/node_reading.h"
#include "worker/node/files.h"

namespace fleetpeak::worker {

FirstLook take_first_look(double patience_seconds, bool to_be_loaded) {
  auto inspection = std::async(std::launch::async, read_node, pb::Job::INSPECT, in_seconds(patience_seconds));
  FirstLook look{.node = take_inventory(patience_seconds, to_be_loaded),
                 .to_be_loaded = to_be_loaded,
                 .inspection = inspection.get(),
                 .log = std::make_shared<LogWatch>(system_root())};
  // Last, since asking a sick card may itself raise an Xid.
  look.log->take(look.inspection);
  return look;
}

}  // namespace fleetpeak::worker
