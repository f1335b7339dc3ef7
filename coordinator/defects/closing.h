// How to close a defect, as a command and in words.
#pragma once

#include <string>

#include "proto/defects.pb.h"
#include "proto/messages.h"

namespace fleetpeak::coordinator {

/// As readers get it: with `closes_with` and `closes_when`, and without its bookkeeping.
pb::Defect for_readers(pb::Defect defect);

/// Of one that is for readers, and not closed: what is still to be done, as words to go before `closes_with`.
std::string steps_to_close(const pb::Defect& defect);

/// Its reason, and its end if it has one.
std::string waiver_text(const pb::Defect& defect);

}  // namespace fleetpeak::coordinator
