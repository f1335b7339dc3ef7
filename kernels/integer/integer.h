// The integer kernels that no pipe of the table stands for.
#pragma once

#include "kernels/harness/pipe.h"

namespace fleetpeak::kernels::integer {

Pipe multiply64_pipe();
Pipe multiply32_pipe();
Pipe add64_pipe();
Pipe add32_pipe();
/// The dot product of dp4a, by four multiply-adds.
Pipe scalar_dot_pipe();

}  // namespace fleetpeak::kernels::integer
