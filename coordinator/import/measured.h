// A saved report has judged fields, and another program's delivery may. The judge is given neither's word.
#pragma once

#include "proto/coordinator.pb.h"
#include "proto/messages.h"

namespace fleetpeak::coordinator {

/// What was measured, with each reading a result of its own. The cards' history stays.
pb::Report measurements_in(pb::Report saved);
pb::Update measurements_in(pb::Update delivered);

}  // namespace fleetpeak::coordinator
