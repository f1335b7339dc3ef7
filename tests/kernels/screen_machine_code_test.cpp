// A unit is screened only if the compiler has left its instructions in the kernel.
#include <cuda_runtime_api.h>
#include <gmock/gmock.h>

#include <fleetpeak/peaks.hpp>
#include <fstream>
#include <map>
#include <set>

#include "catalog/tests.h"
#include "kernels/screen/unit.h"
#include "kernels/screen/unit_names.h"
#include "tests/kernels/machine_code.h"

namespace fleetpeak::kernels::machine_code {
namespace {

struct UnitCode {
  std::string unit;
  /// As it appears in the mangled name.
  std::string definition;
  /// Its kernel has each of these, on every chip from 7.5 on.
  std::vector<std::string> opcodes;
};

const std::vector<UnitCode> unit_codes = {
    {"fp64", "8Fp64Unit", {"DFMA.RZ", "DADD.RM", "DMUL.RP", "DSETP.*"}},
    {"fp32", "8Fp32Unit", {"FFMA.RZ", "FFMA.FTZ.*", "FADD.RM", "FMUL.RP"}},
    {"fp16", "8Fp16Unit", {"HFMA2.*", "HADD2.*", "HMUL2.*", "HSETP2.*"}},
    {"bf16", "8Bf16Unit", {"HFMA2.*BF16.*", "HMNMX2.*BF16.*"}},
    {"integer", "11IntegerUnit", {"IMAD.HI.*", "IMAD.WIDE.*", "IABS"}},
    {"dp4a", "8Dp4aUnit", {"IDP.4A.*", "IDP.2A.*"}},
    {"logic", "9LogicUnit", {"POPC", "FLO.*", "BREV", "PLOP3.*"}},
    {"shift", "9ShiftUnit", {"SHF.L.W.*", "SHF.R.S32.*", "PRMT.*"}},
    {"compare", "11CompareUnit", {"FMNMX.*", "V?IMNMX.*", "FSETP.*"}},
    {"exponential", "15ExponentialUnit", {"MUFU.EX2", "MUFU.LG2", "MUFU.TANH"}},
    {"reciprocal", "14ReciprocalUnit", {"MUFU.RCP", "MUFU.RSQ", "MUFU.SQRT", "MUFU.RCP64H"}},
    {"sine", "8SineUnit", {"MUFU.SIN", "MUFU.COS"}},
    {"convert", "11ConvertUnit", {"F2I.*", "I2F.*", "F2F.*", "FRND.*"}},
    {"convert_fp8", "14ConvertFp8Unit", {"F2FP.*E4M3.F32.*", "F2FP.F16.E5M2.*"}},
    {"uniform", "11UniformUnit", {"UIMAD.*", "UPOPC", "UFLO.*", "UPRMT"}},
    {"shuffle", "11ShuffleUnit", {"SHFL.IDX", "SHFL.BFLY", "SHFL.UP"}},
    {"vote", "8VoteUnit", {"VOTE.ANY", "MATCH.ANY", "BAR.RED.*"}},
    {"reduce", "10ReduceUnit", {"REDUX.SUM.*", "C?REDUX.MIN.*", "REDUX.XOR"}},
    {"registers", "13RegistersUnit", {}},
    {"shared_memory", "16SharedMemoryUnit", {"LDS(.U)?.128", "STS.128", "STS.U8", "LDS(.U)?.[SU]16"}},
    {"matrix_load", "14MatrixLoadUnit", {"LDSM.16.M88.4", "LDSM.16.MT88.4", "MOVM.*"}},
    {"matrix_store", "15MatrixStoreUnit", {"STSM.16.M88.4", "STSM.16.MT88.4"}},
    {"l1_cache", "11L1CacheUnit", {"LDG.E.128.*", "LD.E.*", "ST.E.*", "LDL.*", "STL.*"}},
    {"constant_cache", "17ConstantCacheUnit", {"LDC.U8"}},
    {"atomics",
     "11AtomicsUnit",
     {"ATOMS.MIN", "ATOMS.CAS", "ATOM.E.EXCH.*", "ATOMG.*F32.*", "REDG?.E.XOR.*"}},
    {"async_copy", "13AsyncCopyUnit", {"LDGSTS.*BYPASS.*128", "LDGSTS.E.64"}},
    {"bulk_copy", "12BulkCopyUnit", {"UBLKCP.*", "UBLKRED.*", "UTMALDG.*", "UTMASTG.*"}},
    {"cluster_memory", "17ClusterMemoryUnit", {"STAS.*", "UCGABAR_WAIT"}},
    {"mma_sync", "11MmaSyncUnit", {"HMMA.*F32.BF16", "HMMA.*TF32", "HMMA.16816.F16", "IMMA.*SAT"}},
    {"tensor_fp64", "14TensorFp64Unit", {"DMMA.16x8x16"}},
    {"tensor_tf32", "14TensorTf32Unit", {"HGMMA.64x32x8.F32.TF32"}},
    {"tensor_fp16", "14TensorFp16Unit", {"HGMMA.64x32x16.F32"}},
    {"tensor_fp16_acc16", "15TensorAcc16Unit", {"HGMMA.64x64x16.F16"}},
    {"tensor_bf16", "14TensorBf16Unit", {"HGMMA.64x32x16.F32.BF16"}},
    {"tensor_fp8", "13TensorFp8Unit", {"QGMMA.64x32x32.F32.E4M3.E5M2"}},
    {"tensor_int8", "14TensorInt8Unit", {"IGMMA.64x32x32.S8.S8"}},
    {"tensor_tf32_sparse", "20TensorTf32SparseUnit", {"HGMMA.SP.64x32x16.F32.TF32"}},
    {"tensor_fp16_sparse", "20TensorFp16SparseUnit", {"HGMMA.SP.64x32x32.F32"}},
    {"tensor_fp16_acc16_sparse", "21TensorAcc16SparseUnit", {"HGMMA.SP.64x64x32.F16"}},
    {"tensor_bf16_sparse", "20TensorBf16SparseUnit", {"HGMMA.SP.64x32x32.F32.BF16"}},
    {"tensor_fp8_sparse", "19TensorFp8SparseUnit", {"QGMMA.SP.64x32x64.F32.E4M3.E5M2"}},
    {"tensor_int8_sparse", "20TensorInt8SparseUnit", {"IGMMA.SP.64x32x64.S8.S8"}},
};

class ScreenMachineCode : public testing::Test {
 protected:
  void SetUp() override {
    if (std::string_view(FLEETPEAK_LISTING).empty()) GTEST_SKIP() << "cuobjdump or nvdisasm was not found";
    if (CUDART_VERSION < 13000) GTEST_SKIP() << "the opcodes are those of CUDA 13";
    std::ifstream listing(FLEETPEAK_LISTING);
    for (Function& function : read_listing(listing)) {
      for (const UnitCode& code : unit_codes) {
        if (function.name.find(code.definition) != std::string::npos) by_unit_[code.unit].push_back(function);
      }
    }
  }

  std::map<std::string, std::vector<Function>> by_unit_;
};

TEST_F(ScreenMachineCode, EveryUnitKeepsItsInstructionsOnEveryChip) {
  EXPECT_EQ(by_unit_.size(), screen::built_units().size());
  for (const UnitCode& code : unit_codes) {
    for (const Function& function : by_unit_.at(code.unit)) {
      for (const std::string& opcode : code.opcodes)
        EXPECT_GT(count(function, opcode), 0) << code.unit << " on sm_" << function.cc << " lacks " << opcode;
    }
  }
}

TEST_F(ScreenMachineCode, EveryChipHasCodeForItsUnits) {
  const std::vector<screen::Unit> built = screen::built_units();
  for (const int cc : peaks::Table::builtin().architectures()) {
    for (const std::string& unit : cc >= 75 ? screen_units(cc) : std::vector<std::string>()) {
      // There the pipe's kernel serves.
      if (cc != 90 && has_trait(unit, &TestInfo::on_tensor_cores)) continue;
      EXPECT_EQ(std::ranges::count(built, unit, &screen::Unit::name), 1) << unit;
      EXPECT_TRUE(std::ranges::any_of(
          by_unit_[unit],
          [&](const Function& function) { return function.cc / 10 == cc / 10 && function.cc <= cc; }))
          << unit << " on " << cc;
    }
  }
}

TEST_F(ScreenMachineCode, TheHeaterHasTheFastestProductOfItsChip) {
  for (const Function& function : by_unit_.at("exponential")) {
    EXPECT_EQ(count(function, "HMMA.*") > 0, function.cc >= 80) << function.cc;
    EXPECT_EQ(count(function, "UTCHMMA") > 0, function.cc == 100 || function.cc == 110) << function.cc;
  }
}

TEST_F(ScreenMachineCode, TheRegisterFileIsUsedToItsEnd) {
  for (const Function& function : by_unit_.at("registers")) {
    std::set<int> registers;
    for (const Instruction& at : function.code) {
      int number = 0;
      if (std::sscanf(at.operands.c_str(), " R%d", &number) == 1) registers.insert(number);
    }
    EXPECT_GE(registers.size(), 250) << function.cc;
  }
}

TEST_F(ScreenMachineCode, TheShippedKernelsPassEachResultOnAsItWasComputed) {
  for (const auto& [unit, functions] : by_unit_) {
    for (const Function& function : functions) EXPECT_THAT(function.name, testing::HasSubstr("AsComputed"));
  }
}

}  // namespace
}  // namespace fleetpeak::kernels::machine_code
