// Tests that run twice: with a local database, and with a coordinator.
#pragma once

#include "tests/cli/fleet_coordinator.h"

namespace fleetpeak::testing {

class EitherRecord : public WithCoordinator, public ::testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    if (GetParam()) start_coordinator();
  }
  std::string place() const { return GetParam() ? " --coordinator " + address : ""; }
  Outcome test(const std::string& fleet, const std::string& flags = "") {
    return simulate(fleet, flags + place());
  }
  Outcome tell(const std::string& command) { return run("fleetpeak " + command + place()); }
  Json defects(const std::string& more = "") {
    return tell("defects --format json " + more).json()["defects"];
  }
  Json fleet() { return tell("report --fleet --format json").json(); }
  /// Word for word.
  Outcome retest(const Json& defect, const std::string& fleet) {
    write("fleet.toml", fleet);
    return run(defect["closes_with"].get<std::string>() + " --simulate fleet.toml" + place());
  }
};

inline std::string where_kept(const ::testing::TestParamInfo<bool>& where) {
  return where.param ? "ByACoordinator" : "Locally";
}

}  // namespace fleetpeak::testing
