#pragma once

#include "coordinator/store/store.h"
#include "proto/fleet.pb.h"

namespace fleetpeak::testing {

/// The latest run of a database, as its job would deliver it: an update for each node.
inline pb::Delivery latest_delivery(const std::string& database) {
  coordinator::Store store(database, coordinator::Store::Mode::existing);
  pb::Delivery delivery;
  *delivery.mutable_run() = store.load(store.find_run("")).run;
  store.read_updates(delivery.run().id(),
                     [&](pb::Update update) { *delivery.add_updates() = std::move(update); });
  return delivery;
}

}  // namespace fleetpeak::testing
