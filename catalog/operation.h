#pragma once

namespace fleetpeak {

/// Apart from catalog/collectives.h, since the kernels are C++17.
enum class Operation { all_reduce, all_gather, reduce_scatter, all_to_all, broadcast };

}  // namespace fleetpeak
