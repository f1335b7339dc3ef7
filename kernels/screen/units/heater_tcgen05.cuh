// The heater of 10.x and 11.x, where mma.sync reaches under a quarter of the tensor rate.
#pragma once

#include "kernels/pipes/sm100_tcgen05.cuh"
#include "kernels/screen/units/heater.cuh"

namespace fleetpeak::kernels::screen {

/// The products of `tensor_bf16`, on 48 KiB of random numbers that it puts at `tiles`, until `*working` is 0.
template <class Machine>
__device__ __forceinline__ void heat_by_tcgen05(Wide seed, uint4* tiles, unsigned* working) {
  using Definition = tcgen05::BlackwellBf16;
  constexpr int a_words = tcgen05::rows * tensor::row_bytes / sizeof(Word);
  constexpr int b_words = Definition::columns * tensor::row_bytes / sizeof(Word);
  constexpr OperandMask mask = ordinary_operands({16, 8, 7});
  __shared__ std::uint64_t done;
  __shared__ std::uint32_t allocation;
  const unsigned thread = threadIdx.x % heater_threads;
  const bool leads = __shfl_sync(~0U, thread / 32, 0) == 0;

  if (thread == 0) init_barrier(&done);
  Word bits = static_cast<Word>(seed);
  for (unsigned i = thread; i < a_words + b_words; i += heater_threads)
    reinterpret_cast<Word*>(tiles)[i] = next_number(bits, mask);
  publish_shared();
  __syncwarp();
  if (leads) Machine::allocate(&allocation);
  Machine::before_barrier();
  asm volatile("bar.sync 2, %0;" ::"n"(heater_threads) : "memory");
  Machine::after_barrier();
  if (!leads) return;

  const tcgen05::Product product{allocation, tcgen05::describe_operand<Definition>(tiles),
                                 tcgen05::describe_operand<Definition>(tiles + a_words / 4),
                                 Definition::instruction};
  unsigned parity = 0;
  do {
    if (Machine::issues()) {
      tcgen05::multiply_tiles<Definition, Machine>(product, product.a);
      Machine::commit(&done);
    }
    __syncwarp();
    await_phase(&done, parity);
    parity ^= 1;
    __syncwarp();
    Machine::after_barrier();
  } while (is_working(working));
  Machine::release(product.d);
}

}  // namespace fleetpeak::kernels::screen
