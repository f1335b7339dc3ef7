// The seam between the worker and a card, real or simulated. Used only inside a child process.
#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "kernels/links/peer_copy.h"
#include "proto/messages.h"

namespace fleetpeak::worker {

using CardAddresses = google::protobuf::RepeatedPtrField<pb::CardAddress>;

/// The card can do no further test.
struct CardError : std::runtime_error {
  CardError(pb::Skip::Cause why, const std::string& reason, bool of_hardware = false)
      : std::runtime_error(reason), cause(why), by_hardware(of_hardware) {}
  pb::Skip::Cause cause;
  /// The hardware reported it, so it counts under an unproven kernel too.
  bool by_hardware;
};

struct Reading {
  kernels::Measurement measurement;
  /// For a test with windows, of what came after the last.
  pb::Telemetry telemetry;
  /// One for each of the measurement's windows.
  std::vector<pb::Telemetry> window_telemetry;
  std::vector<pb::PeerCopy> copies;
  std::vector<pb::NvLink> nvlinks;
};

/// Adds one peer's copies to a reading of `p2p`, whose value is the slower direction with the fastest peer.
void add_copies(Reading& reading, const std::string& pci_bus_id, const kernels::PeerCopies& copies);

class Card {
 public:
  virtual ~Card() = default;
  /// Nothing where there is no kernel for the test on this chip. Throws CardError.
  virtual std::optional<Reading> run(const kernels::Request& request) = 0;

  /// `run` calls it with a soak's reading so far: as each window ends, and at the first wrong answer. And
  /// with a screen's at each new miscount, even during a turn in the soak.
  std::function<void(const Reading&)> progressed = [](const Reading& /*so_far*/) {};
};

/// The units that `screen` has on any chip.
const std::vector<std::string>& screen_unit_names();

/// The record of a reading. Of the per-SM figures it keeps the extremes, the median and the outliers.
pb::Result to_result(const std::string& test, unsigned attempt, const Reading& reading);

}  // namespace fleetpeak::worker
