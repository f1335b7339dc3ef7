#include "kernels/integer/integer_workload.h"

#include <fmt/format.h>

#include <array>

namespace fleetpeak::kernels::integer {
namespace {

using Column = std::vector<std::uint64_t>;

/// Random odd operands. `run(column, passes)` takes a thread's chains, which its column starts with, to their
/// end.
template <class Run>
Workload workload_of_rows(int rows, int bits, std::uint64_t seed, Run run) {
  Random random(seed);
  std::vector<Column> columns(threads, Column(rows));
  Workload workload;
  for (int row = 0; row < rows; ++row) {
    for (Column& column : columns) {
      column[row] = random.next() >> (64 - bits) | 1;
      workload.append(column[row], bits);
    }
  }
  workload.answer = [columns = std::move(columns), bits, run](int passes) {
    std::uint64_t answer = 0;
    for (int thread = 0; thread < threads; ++thread) {
      Column column = columns[thread];
      run(column, passes);
      column.resize(chains);
      answer += share_of_answer(sum_of_round(column, bits), thread);
    }
    return answer;
  };
  return workload;
}

/// The Fibonacci numbers n and n + 1, modulo 2^64.
std::array<std::uint64_t, 2> fibonacci(int n) {
  if (n == 0) return {0, 1};
  const auto [low, high] = fibonacci(n / 2);
  const std::uint64_t even = low * (2 * high - low);
  const std::uint64_t odd = low * low + high * high;
  return n % 2 == 0 ? std::array{even, odd} : std::array{odd, even + odd};
}

std::uint64_t gain_of_pass(std::uint64_t a, std::uint64_t b) {
  std::int64_t gain = 0;
  for (int step = 0; step < steps; ++step) {
    for (int bit = 0; bit < 32; bit += 8)
      gain += static_cast<std::int8_t>((a ^ mask_of_step(step)) >> bit) * static_cast<std::int8_t>(b >> bit);
  }
  return gain;
}

}  // namespace

Workload multiply_workload(int bits, std::uint64_t seed) {
  return workload_of_rows(chains + 2, bits, seed, [](Column& column, int passes) {
    const Affine all = Affine{column[chains], column[chains + 1]}.repeated(steps * passes);
    for (int chain = 0; chain < chains; ++chain) column[chain] = all(column[chain]);
  });
}

Workload add_workload(int bits, std::uint64_t seed) {
  return workload_of_rows(chains, bits, seed, [](Column& column, int passes) {
    const auto [middle, high] = fibonacci(2 * steps * passes);
    for (int chain = 0; chain < chains; chain += 2) {
      const std::uint64_t x = column[chain];
      const std::uint64_t y = column[chain + 1];
      column[chain] = (high - middle) * x + middle * y;
      column[chain + 1] = middle * x + high * y;
    }
  });
}

Workload dot_workload(std::uint64_t seed) {
  return workload_of_rows(2 * chains + 1, 32, seed, [](Column& column, int passes) {
    const std::uint64_t a = column.back();
    for (int chain = 0; chain < chains; ++chain) {
      const std::uint64_t b = column[chains + chain];
      column[chain] += (passes + 1) / 2 * gain_of_pass(a, b) + passes / 2 * gain_of_pass(~a, b);
    }
  });
}

std::string int64_remark(double multiply_slowdown, double add_slowdown) {
  // Halfway between one instruction and two.
  constexpr double least_emulated = 1.5;
  const auto cost = [](double slowdown) {
    return slowdown < least_emulated ? "native" : fmt::format("emulated, {:.1f} times slower", slowdown);
  };
  if (cost(multiply_slowdown) == cost(add_slowdown)) return cost(multiply_slowdown);
  return fmt::format("{} (add: {})", cost(multiply_slowdown), cost(add_slowdown));
}

}  // namespace fleetpeak::kernels::integer
