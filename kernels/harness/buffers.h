// Filling buffers on the card, and timing launches that cannot time themselves.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/runtime/checksum.h"
#include "kernels/runtime/runtime.h"

namespace fleetpeak::kernels {

/// The shape in which the kernels that fill and compare are launched.
inline constexpr unsigned streaming_blocks = 4096;
inline constexpr unsigned streaming_threads = 256;

std::size_t free_device_bytes();

/// Each word becomes `(random & random_bits) | set_bits`.
void fill_random(const Stream& stream, std::byte* to, std::size_t bytes, std::uint64_t seed,
                 std::uint64_t random_bits, std::uint64_t set_bits);
/// With as many copies of `period` as fit, and the start of one more.
void fill_repeating(const Stream& stream, std::byte* to, std::size_t bytes,
                    const std::vector<std::uint8_t>& period);

/// Puts `launches` of `timed` into the stream, each between events and followed by `after`, calls
/// `under_load` (if set) while they run, and returns their times. Both are given the number of the launch.
std::vector<double> time_launches(const Stream& stream, int launches, const std::function<void(int)>& timed,
                                  const std::function<void(int)>& after,
                                  const std::function<void()>& under_load);

}  // namespace fleetpeak::kernels
