// A kernel's figure is the work that it counts over its time, so the machine code must hold just that work.
#include "tests/kernels/machine_code.h"

#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <fleetpeak/peaks.hpp>
#include <fstream>
#include <map>

#include "catalog/tests.h"
#include "kernels/catalog/catalog.h"
#include "kernels/memory/passes.h"
#include "kernels/pipes/families.h"
#include "tests/kernels/expected_code.h"

namespace fleetpeak::kernels::machine_code {
namespace {

/// Whether the toolkit of this build knows the chip and the kernel's instruction.
bool toolkit_knows(int cc, const std::string& kernel) {
  if (kernel.starts_with("mma.") && kernel.ends_with(".e4m3") && CUDART_VERSION < 12040) return false;
  if (kernel.starts_with("wgmma.sp") && CUDART_VERSION < 12040) return false;
  if (cc < 75) return CUDART_VERSION < 13000;
  if (cc == 110) return CUDART_VERSION >= 13000;
  if (cc == 103 || cc == 121) return CUDART_VERSION >= 12090;
  return cc < 100 || CUDART_VERSION >= 12080;
}

class MachineCode : public testing::Test {
 protected:
  void SetUp() override {
    if (std::string_view(FLEETPEAK_LISTING).empty()) GTEST_SKIP() << "cuobjdump or nvdisasm was not found";
    std::ifstream listing(FLEETPEAK_LISTING);
    functions_ = read_listing(listing);
    ASSERT_FALSE(functions_.empty());
  }

  /// The kernels with this in their name, one for each target.
  std::vector<Function> named(const std::string& part) const {
    std::vector<Function> found;
    for (const Function& function : functions_) {
      if (function.name.find(part) != std::string::npos) found.push_back(function);
    }
    return found;
  }

  std::vector<Function> functions_;
};

TEST_F(MachineCode, EveryTimedLoopHoldsTheWorkThatItsKernelCounts) {
  for (const Pipe& pipe : all_pipes()) {
    const auto expected = std::ranges::find(expectations, pipe.kernel, &Expected::kernel);
    ASSERT_NE(expected, expectations.end()) << pipe.kernel;
    for (const Function& function : named(expected->definition)) {
      if (function.cc < expected->min_cc) continue;
      EXPECT_EQ(count_in_timed_loop(function, expected->opcode) * expected->ops * pipe.threads,
                pipe.ops_per_pass)
          << pipe.kernel << " on sm_" << function.cc;
    }
  }
}

TEST_F(MachineCode, EveryChipThatTheToolkitKnowsHasCheckedCodeForItsKernels) {
  const std::vector<Pipe> pipes = all_pipes();
  std::multimap<std::string, int> targets;
  for (const Expected& expected : expectations) {
    if (std::ranges::find(pipes, expected.kernel, &Pipe::kernel) == pipes.end()) continue;
    for (const Function& function : named(expected.definition)) {
      if (expected.min_cc <= function.cc) targets.emplace(expected.kernel, function.cc);
    }
  }
  for (const int cc : peaks::Table::builtin().architectures()) {
    for (const TestInfo& test : known_tests()) {
      if (test.kind != TestKind::pipe) continue;
      const std::optional<KernelInfo> kernel = find_kernel(test.name, cc);
      if (!kernel || !toolkit_knows(cc, kernel->name)) continue;
      const auto runs_there = [&](const auto& target) {
        const bool for_one_chip = test.name == "tensor_fp4_sparse";
        return target.first == kernel->name && target.second / 10 == cc / 10 &&
               (for_one_chip ? target.second == cc : target.second <= cc);
      };
      EXPECT_TRUE(std::ranges::any_of(targets, runs_there)) << kernel->name << " on " << cc;
    }
  }
}

TEST_F(MachineCode, Tcgen05HasTheDescriptorsOfThePtxManualAndAWaitThatTraps) {
  if (!toolkit_knows(100, "")) GTEST_SKIP() << "the toolkit is too old for tcgen05";
  std::map<std::string, std::string> descriptors = {
      {"13BlackwellTf32E", "0x8400910"},      {"13BlackwellFp16E", "0x8400010"},
      {"18BlackwellFp16Acc16E", "0x8400000"}, {"13BlackwellBf16E", "0x8400490"},
      {"12BlackwellFp8E", "0x8400010"},       {"13BlackwellInt8E", "0x84004a0"},
      {"12BlackwellFp4E", "0x8b00480"},       {"16PairedSparseTf32E", "0x10380914"},
      {"16PairedSparseFp16E", "0x10380014"},  {"21PairedSparseFp16Acc16E", "0x10380004"},
      {"16PairedSparseBf16E", "0x10380494"},  {"15PairedSparseFp8E", "0x10380014"},
      {"16PairedSparseInt8E", "0x103804a4"},  {"15PairedSparseFp4E", "0x10b80484"}};
  if (toolkit_knows(103, "")) descriptors.emplace("9PairedFp4E", "0x90b80480");
  for (const auto& [definition, descriptor] : descriptors) {
    const std::vector<Function> functions = named(definition);
    EXPECT_FALSE(functions.empty()) << definition;
    for (const Function& function : functions) {
      const auto loads = [&](const std::string& constant) {
        return std::ranges::any_of(function.code, [&](const Instruction& at) {
          return at.operands.ends_with(", " + constant + " ");
        });
      };
      EXPECT_TRUE(loads(descriptor)) << definition;
      // The upper half of a shared memory descriptor, in which K = 96 has an absolute address.
      EXPECT_TRUE(loads(definition == "9PairedFp4E" ? "0x40104040" : "0x40004040")) << definition;
      const bool is_pair = definition.find("Paired") != std::string::npos;
      EXPECT_EQ(count(function, "UTCBAR.2CTA.MULTICAST"), is_pair ? 1 : 0) << definition;

      // The loop around each timed wait ends in a trap. Allocating for a pair has waits of its own.
      const auto reads_clock = [](const Instruction& at) {
        return at.operands.find("SR_CLOCKLO") != std::string::npos;
      };
      const auto start = std::ranges::find_if(function.code, reads_clock);
      ASSERT_NE(start, function.code.end()) << definition;
      const Function timed{.code = {start, std::find_if(start + 1, function.code.end(), reads_clock)}};
      EXPECT_EQ(count(timed, ".*TRYWAIT"), is_pair ? 2 : 1) << definition;
      EXPECT_EQ(count(timed, "BPT.TRAP"), is_pair ? 2 : 1) << definition;
      if (!is_pair) {
        EXPECT_EQ(count(function, ".*TRYWAIT"), 1) << definition;
      }
    }
  }
}

TEST_F(MachineCode, EveryMemoryPassMovesTheBytesThatItCounts) {
  const auto expect_bytes = [&](const std::string& name, const MemoryPass& pass, const std::string& opcode) {
    const std::vector<Function> functions = named(name);
    EXPECT_FALSE(functions.empty()) << name;
    for (const Function& function : functions) {
      EXPECT_EQ(std::size_t{16} * count(function, opcode) * pass.threads, pass.tile_bytes)
          << name << " on sm_" << function.cc;
    }
  };
  expect_bytes("write_pattern", write_pass(), "STG.E(.CG)?.128.*");
  expect_bytes("check_pattern", check_pass(), "LDG.E(.CG)?.128.*");
  expect_bytes("copy_words", copy_pass(), "LDG.E(.CG)?.128.*");
  expect_bytes("copy_words", copy_pass(), "STG.E(.CG)?.128.*");
}

TEST_F(MachineCode, NothingSpills) {
  for (const Function& function : functions_) {
    // That one is there to use local memory.
    EXPECT_EQ(spills(function), function.name.find("L1CacheUnit") != std::string::npos)
        << function.name << function.cc;
  }
}

TEST_F(MachineCode, DamageToAKernelIsNoticed) {
  const Function whole = named("10TensorBf16E").at(0);
  const std::string opcode = "HGMMA.64x256x16.F32.BF16";
  const int counted = count_in_timed_loop(whole, opcode);
  ASSERT_GT(counted, 0);

  Function hoisted = whole;
  std::swap(std::ranges::find(hoisted.code, opcode, &Instruction::opcode)->opcode, hoisted.code[0].opcode);
  EXPECT_EQ(count_in_timed_loop(hoisted, opcode), counted - 1);

  Function without_loop = whole;
  std::erase_if(without_loop.code, [](const Instruction& at) { return at.opcode.starts_with("BRA"); });
  EXPECT_EQ(count_in_timed_loop(without_loop, opcode), 0);

  Function untimed = whole;
  std::ranges::find_if(untimed.code, [](const Instruction& at) {
    return at.operands.find("SR_CLOCKLO") != std::string::npos;
  })->operands.clear();
  EXPECT_EQ(count_in_timed_loop(untimed, opcode), 0);

  Function spilling = whole;
  spilling.code[0].opcode = "STL.64";
  EXPECT_TRUE(spills(spilling));
}

}  // namespace
}  // namespace fleetpeak::kernels::machine_code
