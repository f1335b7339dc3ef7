// A card is followed by its UUID. The simulator ties that to a slot, so these runs are edited on their way to
// the store.
#include "coordinator/fleet/fleet_coordinator.h"
#include "tests/cli/reports.h"
#include "tests/support/deliveries.h"

namespace fleetpeak::testing {
namespace {

class MovedCard : public Program {
 protected:
  pb::Report deliver(const std::string& fleet, double age_seconds = 0) {
    simulate(fleet, "--db made.db");
    pb::Delivery delivery = latest_delivery(path("made.db"));
    delivery.mutable_updates(0)->mutable_inventory(0)->mutable_gpus(0)->set_uuid("GPU-wanderer");
    delivery.mutable_updates(0)->mutable_outcomes(0)->set_uuid("GPU-wanderer");
    coordinator.deliver(delivery);
    pb::JudgeRequest request;
    *request.mutable_run() = delivery.run();
    request.set_age_seconds(age_seconds);
    return coordinator.judge_run(request).report();
  }

  coordinator::Standards standards{peaks::Table::builtin(), coordinator::Policy::builtin()};
  coordinator::FleetCoordinator coordinator{{.database = path("runs.db"), .stale_hours = 48}, standards};
};

TEST_F(MovedCard, KeepsItsHistory) {
  deliver(nodes("old", 1));
  const pb::Report report = deliver(nodes("new", 1) + fault("new", "slow"));
  EXPECT_EQ(report.nodes(0).gpus(0).findings(0).code(), pb::REGRESSION);
  EXPECT_THAT(report.nodes(0).gpus(0).findings(0).message(), HasSubstr("slot from old 0000:18:00.0 to new"));
  EXPECT_EQ(run("fleetpeak history old --format json").json()["cards"][0]["entries"][1]["sighting"]["host"],
            "new");
}

TEST_F(MovedCard, TakesItsFailureAlong) {
  deliver(nodes("a", 2) + fault("a", "wrong_result", "gpu = 0"));
  deliver(nodes("b", 1));
  const pb::Report view = coordinator.fleet_view();
  EXPECT_EQ(view.nodes(0).verdict(), pb::UNTESTED) << "its slot has yet to pass";
  EXPECT_EQ(view.nodes(1).verdict(), pb::FAIL);
}

TEST_F(MovedCard, ARunThatArrivesLateClosesNothingAndItsFailuresNeedARetest) {
  deliver(nodes("a", 1) + fault("a", "low_clock"));
  deliver(nodes("a", 1), 100);
  EXPECT_EQ(coordinator.fleet_view().verdict(), pb::FAIL);
  deliver(nodes("a", 1));
  EXPECT_EQ(coordinator.fleet_view().verdict(), pb::PASS);
  deliver(nodes("a", 1) + fault("a", "low_clock"), 100);
  EXPECT_EQ(coordinator.fleet_view().verdict(), pb::FAIL) << "only a clock says that it came before the pass";
  deliver(nodes("a", 1));
  EXPECT_EQ(coordinator.fleet_view().verdict(), pb::PASS);
}

}  // namespace
}  // namespace fleetpeak::testing
