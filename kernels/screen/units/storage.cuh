// The register file, shared memory and the caches. What one thread writes, another reads.
#pragma once

#include "kernels/pipes/mbarrier.cuh"
#include "kernels/screen/units/frame.cuh"

namespace fleetpeak::kernels::screen {

/// Another worker for each round. No two threads have the same one.
__device__ __forceinline__ unsigned other_worker(unsigned round) {
  return (threadIdx.x + 1 + round * 37 % (workers - 1)) % workers;
}

/// Its block takes the whole register file, which leaves none for a heater.
struct RegistersUnit : UnitDefaults {
  static constexpr std::string_view name = "registers";
  static constexpr int rounds = 24;
  static constexpr unsigned threads = 256;
  static constexpr bool has_heater = false;
  /// Of a thread's 255. The others hold the sum, the counters and what is in flight.
  static constexpr int held = 243;
  Word words[held];

  template <class Lane>
  __device__ void begin(Lane& lane) {
    Word word = lane.x[0];
#pragma unroll
    for (Word& next : words) next = word = stirred(word, word ^ lane.x[1]);
  }

  template <class Lane>
  __device__ void round(Lane& lane) {
#pragma unroll
    for (int i = 0; i < held; ++i) {
      lane.check_moved(words[i]);
      words[i] = stirred(words[i], words[(i + 13) % held]);
    }
  }
};

/// Goes round and round all of it. Each round reads what the next will overwrite, which has lain there
/// longest.
struct SharedMemoryUnit : UnitDefaults {
  static constexpr std::string_view name = "shared_memory";
  static constexpr int rounds = 128;
  static constexpr bool takes_all_shared_memory = true;
  unsigned chunks;
  unsigned start = 0;

  __device__ uint4& at(unsigned offset) const {
    const unsigned index = start + offset;
    return shared_chunks()[index < chunks ? index : index - chunks];
  }

  template <class Lane>
  __device__ void begin(Lane& lane) {
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(chunks));
    chunks /= sizeof(uint4);
    for (unsigned i = threadIdx.x; i < chunks; i += workers) {
      lane.draw();
      shared_chunks()[i] = lane.chunk(0);
    }
    sync_workers();
  }

  template <class Lane>
  __device__ void round(Lane& lane) {
    at(threadIdx.x) = lane.chunk(0);
    uint4& second = at(workers + threadIdx.x);
    second = lane.chunk(1);
    const unsigned other = 2 * workers + other_worker(lane.round);
    lane.check_moved(at(other));
    lane.check_moved(at(workers + other));
    if (lane.round % 8 == 0) use_narrow_words(lane, second, at(other));
    start += 2 * workers;
    start -= start < chunks ? 0 : chunks;
    sync_workers();
  }

  template <class Lane>
  __device__ static void use_narrow_words(Lane& lane, uint4& written, uint4& read) {
    const unsigned place = lane.state[0] >> 28;
    reinterpret_cast<volatile Wide*>(&written)[place % 2] = ~lane.template operand<Wide, 0, 0>();
    reinterpret_cast<volatile Half*>(&written)[place % 8] = static_cast<Half>(lane.x[2]);
    reinterpret_cast<volatile std::uint8_t*>(&written)[place] = static_cast<std::uint8_t>(lane.x[3]);
    lane.check_moved(Wide{reinterpret_cast<volatile Wide*>(&read)[place % 2]});
    const Word word = reinterpret_cast<volatile Word*>(&read)[place % 4];
    const int half = reinterpret_cast<volatile std::int16_t*>(&read)[place % 8];
    const int byte = reinterpret_cast<volatile std::int8_t*>(&read)[place];
    lane.check(word + half + byte, word);
  }
};

/// Each warp has 1 KiB of shared memory, in 64 rows of 16 bytes.
__device__ __forceinline__ uint4* row_of_warp(unsigned row) {
  return shared_chunks() + threadIdx.x / 32 * 64 + row;
}

struct MatrixLoadUnit : UnitOf<16, 0, 0> {
  static constexpr std::string_view name = "matrix_load";
  static constexpr int rounds = 160;
  template <class Lane>
  __device__ void round(Lane& lane) {
    *row_of_warp(threadIdx.x % 32) = lane.chunk(0);
    *row_of_warp(32 + threadIdx.x % 32) = lane.chunk(1);
    __syncwarp();
    const unsigned row = (threadIdx.x ^ lane.round) % 32;
    uint4 plain;
    uint4 turned;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(plain.x), "=r"(plain.y), "=r"(plain.z), "=r"(plain.w)
                 : "r"(shared_address(row_of_warp(row)))
                 : "memory");
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(turned.x), "=r"(turned.y), "=r"(turned.z), "=r"(turned.w)
                 : "r"(shared_address(row_of_warp(32 + row)))
                 : "memory");
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(plain.x));
    __syncwarp();
    lane.check_moved(plain);
    lane.check_moved(turned);
  }
};

struct MatrixStoreUnit : UnitOf<16, 0, 0> {
  static constexpr std::string_view name = "matrix_store";
  static constexpr int rounds = 160;
  template <class Lane>
  __device__ void round(Lane& lane) {
    const unsigned row = (threadIdx.x ^ lane.round) % 32;
    const Word* const x = lane.x;
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                     shared_address(row_of_warp(row))),
                 "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3])
                 : "memory");
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                     shared_address(row_of_warp(32 + row))),
                 "r"(x[4]), "r"(x[5]), "r"(x[6]), "r"(x[7])
                 : "memory");
    __syncwarp();
    lane.check_moved(*row_of_warp(threadIdx.x % 32));
    lane.check_moved(*row_of_warp(32 + threadIdx.x % 32));
    __syncwarp();
  }
};

/// Global, generic and local addresses. Each tile of the scratch memory is read twice after it is written, so
/// that the second reading comes from the cache.
struct L1CacheUnit : UnitDefaults {
  static constexpr std::string_view name = "l1_cache";
  static constexpr int rounds = 6;
  static constexpr unsigned needs = fresh_inputs | l1_cache;
  static constexpr unsigned tiles = scratch_bytes / sizeof(uint4) / workers;

  template <class Lane>
  __device__ void round(Lane& lane) {
    uint4* const tile = lane.scratch() + lane.round % tiles * workers;
    // The compiler cannot tell which memory this is in.
    uint4* const anywhere = (lane.round / tiles % 4 == 3 ? shared_chunks() : tile);
    tile[threadIdx.x] = lane.chunk(0);
    asm volatile("st.u32 [%0], %1;" ::"l"(&anywhere[threadIdx.x].y), "r"(lane.x[4]) : "memory");
    reinterpret_cast<volatile std::uint8_t*>(&tile[threadIdx.x])[lane.state[0] >> 28] =
        static_cast<std::uint8_t>(lane.x[5]);
    sync_workers();

    const unsigned other = other_worker(lane.round);
    Word generic;
    asm volatile("ld.u32 %0, [%1];" : "=r"(generic) : "l"(&anywhere[other].y) : "memory");
    lane.check_moved(generic);
    lane.check_moved(__ldca(tile + other));
    sync_workers();
    lane.check_moved(__ldca(tile + threadIdx.x));
    const unsigned place = lane.state[1] >> 16;
    lane.check_moved(Wide{__ldca(reinterpret_cast<const unsigned long long*>(tile) + place % (2 * workers))});
    const int half = __ldca(reinterpret_cast<const short*>(tile) + place % (8 * workers));
    const int byte = __ldca(reinterpret_cast<const signed char*>(tile) + place % (16 * workers));
    const Word input =
        __ldg(static_cast<const Word*>(lane.arguments.block.operands) + place % (input_bytes / 4));
    lane.check(input + half + byte, input);

    Word local[pool_words];
#pragma unroll
    for (int i = 0; i < pool_words; ++i) local[i] = lane.x[i];
    // An index that the compiler does not know keeps the array in memory.
    local[place / 8 % pool_words] ^= generic;
    lane.check_moved(local[place % pool_words]);
  }
};

/// A template, so that only a file that uses it has it.
template <class Results>
__constant__ Word constant_words[input_bytes / sizeof(Word)];

template <class Results>
struct ConstantCacheUnit : UnitDefaults {
  static constexpr std::string_view name = "constant_cache";
  static constexpr int rounds = 4;
  static constexpr unsigned needs = fresh_inputs;
  static const void* constants() { return &constant_words<Results>; }

  template <class Lane>
  __device__ void round(Lane& lane) {
    constexpr unsigned words = input_bytes / sizeof(Word);
    // A launch goes through all words twice or more. Neighbouring lanes share a line of the cache.
    const unsigned index = (lane.round * workers + threadIdx.x) % words;
    lane.check_moved(constant_words<Results>[index]);
    const auto* const bytes = reinterpret_cast<const std::uint8_t*>(constant_words<Results>);
    const Word of_warp =
        constant_words<Results>[(lane.round * 193 + static_cast<Word>(lane.arguments.seed)) % words];
    lane.check(of_warp + bytes[index / 32 * 128 + lane.round % 128], of_warp);
  }
};

}  // namespace fleetpeak::kernels::screen
