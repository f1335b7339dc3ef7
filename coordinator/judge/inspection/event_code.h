#pragma once

#include "proto/messages.h"

namespace fleetpeak::coordinator {

/// The code of the finding that an event gives, if it gives one.
inline pb::Code code_of(const pb::LogEvent& event) {
  switch (event.kind()) {
    case pb::LogEvent::SXID:
      return pb::FABRIC_ERROR;
    case pb::LogEvent::PCIE_ERROR:
      return pb::PCIE_ERROR;
    case pb::LogEvent::ADAPTER_ERROR:
      return pb::SLOW_NETWORK;
    case pb::LogEvent::START_FAILED:
      return pb::CARD_ERROR;
    default:
      return pb::XID_ERROR;
  }
}

}  // namespace fleetpeak::coordinator
