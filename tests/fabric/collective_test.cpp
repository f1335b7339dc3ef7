// The payload and the timing of collectives, with the host in place of NCCL and the card.
#include <gmock/gmock.h>

#include <random>
#include <set>

#include "catalog/collectives.h"
#include "kernels/links/collective_timing.h"
#include "kernels/links/payload.h"

namespace fleetpeak::kernels {
namespace {

std::uint32_t payload_word(Payload payload, unsigned rank, std::size_t chunk, std::size_t index, bool input) {
  payload.rank = rank;
  return payload.word(payload.key(chunk, input), index, input);
}

/// What the operation's definition puts there, with the sums made in floats and in the order given.
std::uint32_t delivered_word(const Payload& payload, unsigned rank, unsigned operation, unsigned chunk,
                             std::size_t index, const std::vector<unsigned>& order) {
  const auto input = [&](unsigned from, unsigned its_chunk) {
    return payload_word(payload, from, operation * payload.input_chunks() + its_chunk, index, true);
  };
  if (payload.operation == Operation::all_gather) return input(chunk, 0);
  if (payload.operation == Operation::all_to_all) return input(chunk, rank);
  if (payload.operation == Operation::broadcast) return input(order.front(), chunk);
  float sum = 0;
  for (const unsigned from : order)
    sum += static_cast<float>(input(from, payload.operation == Operation::all_reduce ? chunk : rank));
  return static_cast<std::uint32_t>(sum);
}

TEST(Payloads, EachRankExpectsWhatTheOperationDeliversInAnyOrderOfSumming) {
  std::mt19937 random(3);
  for (const unsigned ranks : {2U, 3U, 8U, 72U, 8192U, 100'000U}) {
    std::vector<unsigned> order(ranks);
    std::iota(order.begin(), order.end(), 0);
    for (int trial = 0; trial < (ranks > 100 ? 10 : 200); ++trial) {
      std::ranges::shuffle(order, random);
      const Payload payload{
          static_cast<Operation>(trial % operation_names.size()), 0, ranks, 3, 1000, random()};
      const auto pick = [&](unsigned count) { return static_cast<unsigned>(random() % count); };
      const unsigned rank = pick(ranks);
      const unsigned operation = pick(3);
      const unsigned chunk = pick(payload.output_chunks());
      const unsigned index = pick(1000);
      ASSERT_EQ(payload_word(payload, rank, operation * payload.output_chunks() + chunk, index, false),
                delivered_word(payload, rank, operation, chunk, index, order))
          << name_of_operation(payload.operation) << " on " << ranks;
    }
  }
}

TEST(Payloads, AMissingRankAndAMisplacedOrStaleChunkShow) {
  Payload sums{Operation::all_reduce, 0, 4096, 1, 64, 5};
  for (unsigned index = 0; index < 4096; ++index) ASSERT_GT(payload_word(sums, index, 0, index, true), 0);
  std::set<std::uint32_t> firsts;
  for (const std::uint64_t seed : {mix(1), mix(2)}) {
    const Payload routes{Operation::all_to_all, 0, 8, 2, 64, seed};
    for (unsigned place = 0; place < 8 * 16; ++place)
      firsts.insert(payload_word(routes, place / 16, place % 16, 0, true));
  }
  EXPECT_EQ(firsts.size(), 2 * 8 * 16);
}

/// Each operation takes 10 µs, and its bytes at `gb_per_s`.
struct PacedCommunicator final : Communicator {
  void join() override {}
  std::size_t reserve(std::size_t bytes) override { return room = std::min(bytes, room); }
  BatchOutcome run(const Batch& batch) override {
    const double bytes = 4.0 * 8 * static_cast<double>(batch.chunk_words);
    EXPECT_LE(bytes * batch.operations, room);
    const double speed = clock > slow_from && clock < slow_from + 10 ? gb_per_s / 4 : gb_per_s;
    const double seconds = batch.operations * (10e-6 + bytes / speed / 1e9);
    clock += seconds;
    const bool wrong = ++batches == wrong_batch;
    return {seconds, seconds, wrong, wrong ? "1 word differs" : ""};
  }
  void leave() override {}

  CollectiveFigures time(double seconds) {
    CollectiveFigures figures;
    time_collectives(*this,
                     {8,
                      {{Operation::all_reduce}, {Operation::all_gather}},
                      largest_message_bytes,
                      seconds,
                      [](Operation, double) {}},
                     figures);
    return figures;
  }

  double gb_per_s = 400, slow_from = INFINITY, clock = 0;
  std::size_t room = std::size_t{1} << 40;
  int batches = 0, wrong_batch = 0;
};

TEST(CollectiveTiming, GivesBusBandwidthAsNcclTestsDefinesIt) {
  const CollectiveFigures figures = PacedCommunicator().time(1);
  EXPECT_TRUE(figures.checked);
  EXPECT_EQ(figures.operations[0].points.back().bytes, largest_message_bytes);
  EXPECT_NEAR(figures.operations[0].points.back().bus_gb_per_s, 400 * 2 * 7.0 / 8, 1);
  EXPECT_NEAR(figures.operations[1].points.back().bus_gb_per_s, 400 * 7.0 / 8, 1);
  EXPECT_NEAR(figures.operations[0].latency_us, 10, 0.01);
  EXPECT_THAT(figures.operations[0].windows, ::testing::IsEmpty());
}

TEST(CollectiveTiming, MessagesStopGrowingOnASlowLinkAndInASmallMemory) {
  PacedCommunicator slow;
  slow.gb_per_s = 0.1;
  EXPECT_EQ(slow.time(1).operations[0].points.back().bytes, 32 << 20);
  EXPECT_LT(slow.clock, 5);
  PacedCommunicator small;
  small.room = 1 << 30;
  EXPECT_EQ(small.time(1).operations[0].points.back().bytes, 1 << 30);
}

TEST(CollectiveTiming, ASoakLastsAsLongAsAskedAndShowsADip) {
  PacedCommunicator link;
  link.slow_from = 50;
  const std::vector<double> windows = link.time(100).operations[0].windows;
  EXPECT_NEAR(link.clock, 100, 3);
  ASSERT_EQ(windows.size(), 20);
  EXPECT_NEAR(std::ranges::min(windows) / windows.front(), 0.25, 0.01);
}

TEST(CollectiveTiming, OneWrongBatchIsKeptAndEndsASoak) {
  PacedCommunicator link;
  link.wrong_batch = 3;
  EXPECT_EQ(link.time(3600).mismatch, "1 word differs");
  EXPECT_LT(link.clock, 5);
}

}  // namespace
}  // namespace fleetpeak::kernels
