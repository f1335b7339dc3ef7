// Cards that come and go, and nodes that change their names. A defect goes with its card or its machine, and
// leaves a retest behind, since the fault may be the slot's.
#pragma once

#include "coordinator/defects/life.h"
#include "coordinator/record/host_record.h"
#include "coordinator/record/identity.h"

namespace fleetpeak::coordinator {

/// For the node's latest run: takes out the cards that have gone, and brings in those that have come, with
/// their defects.
void move_cards(HostRecord& record, const Identity& identity, const pb::Node& judged,
                const Occasion& occasion);

/// For any other run. It may be older than what is on record, so it only fills empty slots.
void add_unseen_cards(HostRecord& record, const pb::Node& judged, const Occasion& occasion);

/// Brings the defects of cards into line with the cards that the node now has.
void settle_slots(HostRecord& record, const Occasion& occasion);

}  // namespace fleetpeak::coordinator
