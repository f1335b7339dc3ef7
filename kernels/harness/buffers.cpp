#include "kernels/harness/buffers.h"

#include <algorithm>

#include "kernels/harness/streaming.h"

namespace fleetpeak::kernels {

std::size_t free_device_bytes() {
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  check(cudaMemGetInfo(&free_bytes, &total_bytes), "cudaMemGetInfo");
  return free_bytes;
}

void fill_random(const Stream& stream, std::byte* to, std::size_t bytes, std::uint64_t seed,
                 std::uint64_t random_bits, std::uint64_t set_bits) {
  stream.launch(
      fill_kernel(), streaming_blocks, streaming_threads, 0,
      {reinterpret_cast<std::uint64_t*>(to), bytes / sizeof(std::uint64_t), seed, random_bits, set_bits});
}

void fill_repeating(const Stream& stream, std::byte* to, std::size_t bytes,
                    const std::vector<std::uint8_t>& period) {
  stream.copy(to, period.data(), std::min(period.size(), bytes));
  for (std::size_t done = period.size(); done < bytes; done *= 2)
    stream.copy(to + done, to, std::min(done, bytes - done));
  stream.wait();
}

std::vector<double> time_launches(const Stream& stream, int launches, const std::function<void(int)>& timed,
                                  const std::function<void(int)>& after,
                                  const std::function<void()>& under_load) {
  std::vector<Event> events(2 * launches);
  std::ranges::generate(events, make_event);
  for (int launch = 0; launch < launches; ++launch) {
    stream.record(events[2 * launch]);
    timed(launch);
    stream.record(events[2 * launch + 1]);
    if (after) after(launch);
  }
  if (under_load) under_load();
  stream.wait();
  std::vector<double> seconds(launches);
  for (int launch = 0; launch < launches; ++launch)
    seconds[launch] = seconds_between(events[2 * launch], events[2 * launch + 1]);
  return seconds;
}

}  // namespace fleetpeak::kernels
