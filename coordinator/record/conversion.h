#pragma once

#include "coordinator/store/store.h"

namespace fleetpeak::coordinator {

/// Version 1 of the database kept failures as findings in the fleet view. This makes a defect of each, and of
/// each warning. It does nothing to a view that has been converted.
void convert_view(Store& store, double now);

}  // namespace fleetpeak::coordinator
