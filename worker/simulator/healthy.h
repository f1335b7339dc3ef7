// How a healthy card behaves, whatever the test.
#pragma once

namespace fleetpeak::worker {

// Healthy behaviour, from two H100 and two H200 cards.
inline constexpr double tensor_burst_share = 0.972;  // 1730 to 1800 MHz, of a rated 1830
inline constexpr double portable_tensor_share = 0.656;
inline constexpr double host_link_share = 0.865;  // 53 to 55 GB/s, of 63
// The spread of 392 V100s at their power cap.
inline constexpr double capped_spread = 0.017;
// Cards as small as a T4 or an L4 are at their cap under any load.
inline constexpr double small_card_w = 75;
// Under a lasting tensor load: 1608 to 1644 MHz of a rated 1830, from a start that is 5% higher.
inline constexpr double sustained_share = 0.888;
inline constexpr double latest_onset_seconds = 105;

}  // namespace fleetpeak::worker
