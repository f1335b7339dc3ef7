// The integer kernels and the roofline curves hold the work that they count, on every target.
#include "tests/kernels/machine_code.h"

#include <gtest/gtest.h>

#include <fstream>

#include "kernels/integer/integer.h"
#include "kernels/roofline/intensity_workload.h"

namespace fleetpeak::kernels::machine_code {
namespace {

class AppliedMachineCode : public testing::Test {
 protected:
  void SetUp() override {
    if (std::string_view(FLEETPEAK_LISTING).empty()) GTEST_SKIP() << "cuobjdump or nvdisasm was not found";
  }

  /// One for each target from Volta on. Pascal builds even a 32-bit product from several instructions.
  static std::vector<Function> targets_of(const std::string& part) {
    static const std::vector<Function> functions = [] {
      std::ifstream listing(FLEETPEAK_LISTING);
      return read_listing(listing);
    }();
    std::vector<Function> found;
    for (const Function& function : functions) {
      if (function.cc >= 70 && function.name.find(part) != std::string::npos) found.push_back(function);
    }
    EXPECT_FALSE(found.empty()) << part;
    return found;
  }

  static int ops_of_thread(const Pipe& pipe) { return static_cast<int>(pipe.ops_per_pass / pipe.threads); }
};

TEST_F(AppliedMachineCode, EachMultiplyAddHasThreeProductsIn64BitsAndOneIn32) {
  const int multiplies = ops_of_thread(integer::multiply64_pipe()) / 2;
  for (const Function& function : targets_of("8MultiplyImE")) {
    EXPECT_EQ(count_in_timed_loop(function, "IMAD.WIDE.U32"), multiplies) << function.cc;
    EXPECT_EQ(count_in_timed_loop(function, "IMAD"), 2 * multiplies) << function.cc;
  }
  for (const Function& function : targets_of("8MultiplyIjE")) {
    EXPECT_EQ(2 * count_in_timed_loop(function, "IMAD"), ops_of_thread(integer::multiply32_pipe()))
        << function.cc;
  }
}

TEST_F(AppliedMachineCode, NoAdditionIsMergedWithAnother) {
  for (const Function& function : targets_of("9AddInTurnImE")) {
    EXPECT_EQ(count_in_timed_loop(function, "IADD.64|IADD3.X|IMAD.X"), ops_of_thread(integer::add64_pipe()))
        << function.cc;
  }
  for (const Function& function : targets_of("9AddInTurnIjE")) {
    // The loop's counter may be one of them.
    const int others =
        count_in_timed_loop(function, "IADD3?|IMAD.IADD") - ops_of_thread(integer::add32_pipe());
    EXPECT_TRUE(others == 0 || others == 1) << others << " on sm_" << function.cc;
  }
}

TEST_F(AppliedMachineCode, TheScalarDotProductMultipliesEveryByteAndHasNoDp4a) {
  for (const Function& function : targets_of("9ScalarDotE")) {
    EXPECT_EQ(2 * count_in_timed_loop(function, "IMAD"), ops_of_thread(integer::scalar_dot_pipe()))
        << function.cc;
    EXPECT_EQ(count(function, "IDP.*"), 0) << function.cc;
  }
}

// Their arithmetic needs no counting: the sums are right only if every pass was made.
TEST_F(AppliedMachineCode, ACurveLoadsItsTileOnceAndUsesItsPipe) {
  for (const auto& [name, opcode] : {std::pair("7FmaPassE", "FFMA"), std::pair("7MmaPassE", "HMMA.*F32")}) {
    for (const Function& function : targets_of(name)) {
      if (function.cc < 75) continue;
      EXPECT_EQ(std::size_t{16} * count(function, "LDG.E.128.*") * intensity::threads, intensity::tile_bytes)
          << name << function.cc;
      EXPECT_GT(count(function, opcode), 0) << name << function.cc;
    }
  }
}

}  // namespace
}  // namespace fleetpeak::kernels::machine_code
