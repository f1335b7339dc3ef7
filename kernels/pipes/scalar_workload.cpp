#include "kernels/pipes/scalar_workload.h"

#include <algorithm>
#include <array>

namespace fleetpeak::kernels::scalar {
namespace {

struct ThreadPlan {
  /// The start of each chain, then each `a`.
  std::array<std::uint64_t, operand_rows> operands{};
  /// What one pass does to the bits of a chain's `x`.
  Affine pass;
};

std::uint32_t round_sum(const ThreadPlan& plan, int word_bits, int passes) {
  std::vector<std::uint64_t> ends(chains);
  std::transform(plan.operands.begin(), plan.operands.begin() + chains, ends.begin(),
                 plan.pass.repeated(passes));
  return sum_of_round(ends, word_bits);
}

template <class Plan>
Workload chain_workload(int word_bits, Plan plan_thread) {
  std::vector<ThreadPlan> plans(threads);
  std::ranges::generate(plans, plan_thread);
  std::vector<std::uint64_t> words(std::size_t{2} * chains * threads);
  for (int row = 0; row < operand_rows; ++row) {
    for (int thread = 0; thread < threads; ++thread)
      words[place_of_operand(row, thread)] = plans[thread].operands[row];
  }
  Workload workload;
  for (const std::uint64_t word : words) workload.append(word, word_bits);
  workload.answer = [plans = std::move(plans), word_bits](int passes) {
    const int rest = passes % passes_per_round;
    std::uint64_t answer = 0;
    for (int thread = 0; thread < threads; ++thread) {
      const std::uint32_t whole_round = round_sum(plans[thread], word_bits, passes_per_round);
      std::uint64_t checksum = fold_rounds(whole_round, passes / passes_per_round);
      if (rest > 0) checksum = fold(checksum, round_sum(plans[thread], word_bits, rest));
      answer += share_of_answer(checksum, thread);
    }
    return answer;
  };
  return workload;
}

/// The `a` for which a × b rounds to `ulps` last places of a number with this sign and exponent. As `ulps` is
/// under half a binade, neighbouring values of `a` move the product by under half a place: there is no tie.
std::uint64_t factor_for(NumberFormat format, std::uint64_t b, std::int64_t ulps, bool negative,
                         int exponent) {
  const std::uint64_t one = std::uint64_t{1} << format.mantissa_bits;
  const std::uint64_t b_significand = one + b % one;
  const bool b_negative = (b >> (format.bits - 1) & 1) != 0;
  const __uint128_t product = static_cast<__uint128_t>(ulps) << format.mantissa_bits;
  int shift = 2;
  while ((product << shift) < static_cast<__uint128_t>(one) * b_significand) ++shift;
  const auto significand = static_cast<std::uint64_t>((product << shift) / b_significand);
  return encode_float(format, negative != b_negative, exponent - shift, significand - one);
}

// While x stays within one binade, adding a rounded product adds a fixed number to its bits, whatever x is.
// So operands can use their whole mantissas, and a wrong last bit stays wrong. The steps up and down use
// different operands, so that a faulty multiplier does not undo its own error.
ThreadPlan plan_floats(NumberFormat format, const Constants& constants, int shift, Random& random) {
  const std::int64_t quarter = std::int64_t{1} << (format.mantissa_bits - 2);
  const bool negative = random.coin();
  const int exponent = static_cast<int>(random.between(-3, 3));
  // A quarter of the binade is for the start, one for a round's drift, and two for the swing. The drift of
  // BF16 needs more, which the other two give up in equal parts.
  const std::int64_t given_up = std::max<std::int64_t>(passes_per_round - quarter, 0) / 2;
  const std::int64_t drift = random.between(1, (quarter + 2 * given_up) / passes_per_round);
  ThreadPlan plan{.pass = {.offset = static_cast<std::uint64_t>(drift)}};
  for (int chain = 0; chain < chains; ++chain) {
    plan.operands[chain] =
        encode_float(format, negative, exponent, random.between(2, quarter - given_up - 1));
  }
  std::int64_t swing = 0;
  for (int pair = 0; pair < operand_pairs; ++pair) {
    const bool up = pair % 2 == 0 && pair < cycle;
    if (up) swing = random.between(quarter, 2 * quarter - given_up - 1);
    const std::int64_t ulps = pair < cycle ? swing : swing - drift;
    plan.operands[chains + pair] =
        factor_for(format, constants.b[pair] >> shift, ulps, up ? negative : !negative, exponent);
  }
  return plan;
}

std::uint32_t nonzero_bytes(Random& random) {
  std::uint32_t word = 0;
  for (int byte = 0; byte < 4; ++byte) word = word << 8 | static_cast<std::uint32_t>(random.between(1, 255));
  return word;
}

std::int64_t dot_of_bytes(std::uint64_t a, std::uint64_t b) {
  std::int64_t dot = 0;
  for (int bit = 0; bit < 32; bit += 8)
    dot += static_cast<std::int8_t>(a >> bit) * static_cast<std::int8_t>(b >> bit);
  return dot;
}

/// `step_for(a, b)` is what one step does to x.
template <class StepFor>
Workload integer_workload(std::uint64_t seed, StepFor step_for) {
  Random random(seed);
  constexpr Constants constants = constants_for(formats::s32);
  return chain_workload(32, [&] {
    ThreadPlan plan;
    // An even multiplier would shift errors out of the word.
    for (std::uint64_t& operand : plan.operands) operand = nonzero_bytes(random) | 1;
    for (int step = 0; step < steps; ++step) {
      const int pair = pair_of_step(step);
      plan.pass = plan.pass.then(step_for(plan.operands[chains + pair], constants.b[pair]));
    }
    return plan;
  });
}

}  // namespace

Workload fma_workload(NumberFormat format, std::uint64_t seed) {
  Random random(seed);
  const int word_bits = std::max(format.bits, 32);
  const Constants constants = constants_for(format);
  return chain_workload(word_bits, [&] {
    ThreadPlan packed;
    for (int shift = 0; shift < word_bits; shift += format.bits) {
      const ThreadPlan plan = plan_floats(format, constants, shift, random);
      for (int row = 0; row < operand_rows; ++row) packed.operands[row] |= plan.operands[row] << shift;
      packed.pass.offset |= plan.pass.offset << shift;
    }
    return packed;
  });
}

Workload mad_workload(std::uint64_t seed) {
  return integer_workload(seed, [](std::uint64_t a, std::uint64_t b) { return Affine{a, b}; });
}

Workload dp4a_workload(std::uint64_t seed) {
  return integer_workload(seed, [](std::uint64_t a, std::uint64_t b) {
    return Affine{.offset = static_cast<std::uint64_t>(dot_of_bytes(a, b))};
  });
}

}  // namespace fleetpeak::kernels::scalar
