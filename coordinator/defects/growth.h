// Whether a sighting shows more than a defect's waiver, or the change that explains it, stands for.
#pragma once

#include "coordinator/defects/targets.h"

namespace fleetpeak::coordinator {

/// How far a fault has gone where no loss says so: the cards or links that are gone, or a grade of memory
/// fault.
unsigned extent_of(const pb::Finding& finding, const Source& source);

/// Before the defect has taken the finding in.
bool is_worse(const pb::Defect& defect, const pb::Finding& finding, const Source& source);

}  // namespace fleetpeak::coordinator
