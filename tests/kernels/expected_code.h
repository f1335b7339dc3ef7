// The instruction that each pipe's kernel must become.
#pragma once

#include <string>
#include <vector>

namespace fleetpeak::kernels::machine_code {

struct Expected {
  std::string kernel;
  /// The kernel's definition, as it appears in the mangled name.
  std::string definition;
  std::string opcode;
  /// Of one such instruction, for each thread of the block. From the instruction set, not from the kernel.
  double ops;
  /// On earlier targets the kernel is only there to link, or to warm the card up.
  int min_cc = 0;
};

constexpr double mma_ops(int m, int n, int k, int threads = 32) { return 2.0 * m * n * k / threads; }

inline const std::vector<Expected> expectations = {
    {"fma.f64", "4Fp64E", "DFMA", 2},
    {"fma.f32", "4Fp32E", "FFMA(32I)?", 2},
    {"fma.f16x2", "4Fp16E", "HFMA2(.MMA|_32I)?", 4},
    {"fma.bf16x2", "4Bf16E", "HFMA2(.MMA)?.BF16_V2", 4, 80},
    {"mad.lo.u32", "5Int32E", "IMAD", 2, 70},
    {"dp4a.s32", "4Dp4aE", "IDP.4A.S8.S8", 8, 61},
    // Volta does its four products in four steps, or in two with FP16 sums.
    {"mma.m8n8k4.f16", "9VoltaFp16E", "HMMA.884.F32.F32.STEP[0-3]", mma_ops(8, 8, 4)},
    {"mma.m8n8k4.f16.acc16", "14VoltaFp16Acc16E", "HMMA.884.F16.F16.STEP[01]", 2 * mma_ops(8, 8, 4)},
    {"mma.m16n8k8.f16", "10TuringFp16E", "HMMA.1688.F32", mma_ops(16, 8, 8)},
    {"mma.m16n8k8.f16.acc16", "15TuringFp16Acc16E", "HMMA.1688.F16", mma_ops(16, 8, 8)},
    {"mma.m8n8k16.s8", "10TuringInt8E", "IMMA.8816.S8.S8", mma_ops(8, 8, 16)},
    {"mma.m8n8k32.s4", "10TuringInt4E", "IMMA.8832.S4.S4", mma_ops(8, 8, 32)},
    {"mma.m8n8k4.f64", "10AmpereFp64E", "DMMA.(884|8x8x4)", mma_ops(8, 8, 4)},
    {"mma.m16n8k8.tf32", "10AmpereTf32E", "HMMA.1688.F32.TF32", mma_ops(16, 8, 8)},
    {"mma.m16n8k16.f16", "10AmpereFp16E", "HMMA.16816.F32", mma_ops(16, 8, 16)},
    {"mma.m16n8k16.f16.acc16", "15AmpereFp16Acc16E", "HMMA.16816.F16", mma_ops(16, 8, 16)},
    {"mma.m16n8k16.bf16", "10AmpereBf16E", "HMMA.16816.F32.BF16", mma_ops(16, 8, 16)},
    {"mma.m16n8k32.s8", "10AmpereInt8E", "IMMA.16832.S8.S8", mma_ops(16, 8, 32)},
    {"mma.m16n8k64.s4", "10AmpereInt4E", "IMMA.16864.S4.S4", mma_ops(16, 8, 64)},
    {"mma.m16n8k32.e4m3", "6AdaFp8E", "QMMA.16832.F32.E4M3.E4M3", mma_ops(16, 8, 32)},
    {"mma.m16n8k32.e4m3.portable", "11PortableFp8E", "HMMA.16816.F32", mma_ops(16, 8, 16)},
    {"mma.m16n8k64.mxf4", "14BlockScaledFp4E", "OMMA.SF.16864.F32.E2M1.E2M1.E8", mma_ops(16, 8, 64)},
    {"mma.m16n8k16.f64", "10HopperFp64E", "DMMA.16x8x16", mma_ops(16, 8, 16)},
    {"mma.sp.m16n8k16.tf32", "16AmpereSparseTf32E", "HMMA.SP.16816.F32.TF32", mma_ops(16, 8, 16)},
    {"mma.sp.m16n8k32.f16", "16AmpereSparseFp16E", "HMMA.SP.16832.F32", mma_ops(16, 8, 32)},
    {"mma.sp.m16n8k32.f16.acc16", "21AmpereSparseFp16Acc16E", "HMMA.SP.16832.F16", mma_ops(16, 8, 32)},
    {"mma.sp.m16n8k32.bf16", "16AmpereSparseBf16E", "HMMA.SP.16832.F32.BF16", mma_ops(16, 8, 32)},
    {"mma.sp.m16n8k64.s8", "16AmpereSparseInt8E", "IMMA.SP.16864.S8.S8", mma_ops(16, 8, 64)},
    {"mma.sp.m16n8k128.s4", "16AmpereSparseInt4E", "IMMA.SP.168128.S4.S4", mma_ops(16, 8, 128)},
    {"mma.sp.m16n8k64.e4m3", "12AdaSparseFp8E", "QMMA.SP.16864.F32.E4M3.E4M3", mma_ops(16, 8, 64)},
    {"mma.sp.m16n8k128.mxf4", "20BlockScaledSparseFp4E", "OMMA.SF.SP.168128.F32.E2M1.E2M1.E8",
     mma_ops(16, 8, 128)},
    {"wgmma.m64n256k8.tf32", "10TensorTf32E", "HGMMA.64x256x8.F32.TF32", mma_ops(64, 256, 8, 128)},
    {"wgmma.m64n256k16.f16", "10TensorFp16E", "HGMMA.64x256x16.F32", mma_ops(64, 256, 16, 128)},
    {"wgmma.m64n256k16.f16.acc16", "15TensorFp16Acc16E", "HGMMA.64x256x16.F16", mma_ops(64, 256, 16, 128)},
    {"wgmma.m64n256k16.bf16", "10TensorBf16E", "HGMMA.64x256x16.F32.BF16", mma_ops(64, 256, 16, 128)},
    {"wgmma.m64n256k32.e4m3", "9TensorFp8E", "QGMMA.64x256x32.F32.E4M3.E4M3", mma_ops(64, 256, 32, 128)},
    {"wgmma.m64n256k32.s8", "10TensorInt8E", "IGMMA.64x256x32.S8.S8", mma_ops(64, 256, 32, 128)},
    {"wgmma.sp.m64n256k16.tf32", "10SparseTf32E", "HGMMA.SP.64x256x16.F32.TF32", mma_ops(64, 256, 16, 128)},
    {"wgmma.sp.m64n256k32.f16", "10SparseFp16E", "HGMMA.SP.64x256x32.F32", mma_ops(64, 256, 32, 128)},
    {"wgmma.sp.m64n256k32.f16.acc16", "15SparseFp16Acc16E", "HGMMA.SP.64x256x32.F16",
     mma_ops(64, 256, 32, 128)},
    {"wgmma.sp.m64n256k32.bf16", "10SparseBf16E", "HGMMA.SP.64x256x32.F32.BF16", mma_ops(64, 256, 32, 128)},
    {"wgmma.sp.m64n256k64.e4m3", "9SparseFp8E", "QGMMA.SP.64x256x64.F32.E4M3.E4M3",
     mma_ops(64, 256, 64, 128)},
    {"wgmma.sp.m64n256k64.s8", "10SparseInt8E", "IGMMA.SP.64x256x64.S8.S8", mma_ops(64, 256, 64, 128)},
    // One thread in 128 issues these. Their shape is in a descriptor, which a test of its own looks for.
    {"tcgen05.m128n256k8.tf32", "13BlackwellTf32E", "UTCHMMA", mma_ops(128, 256, 8, 128)},
    {"tcgen05.m128n256k16.f16", "13BlackwellFp16E", "UTCHMMA", mma_ops(128, 256, 16, 128)},
    {"tcgen05.m128n256k16.f16.acc16", "18BlackwellFp16Acc16E", "UTCHMMA", mma_ops(128, 256, 16, 128)},
    {"tcgen05.m128n256k16.bf16", "13BlackwellBf16E", "UTCHMMA", mma_ops(128, 256, 16, 128)},
    {"tcgen05.m128n256k32.e4m3", "12BlackwellFp8E", "UTCQMMA", mma_ops(128, 256, 32, 128)},
    {"tcgen05.m128n256k32.s8", "13BlackwellInt8E", "UTCIMMA", mma_ops(128, 256, 32, 128)},
    {"tcgen05.m128n192k64.mxf4", "12BlackwellFp4E", "UTCOMMA", mma_ops(128, 192, 64, 128)},
    // One thread in 256 issues these, for two SMs.
    {"tcgen05.m256n224k96.mxf4", "9PairedFp4E", "UTCOMMA.2CTA", mma_ops(256, 224, 96, 256)},
    {"tcgen05.sp.m256n224k16.tf32", "16PairedSparseTf32E", "UTCHMMA.2CTA", mma_ops(256, 224, 16, 256)},
    {"tcgen05.sp.m256n224k32.f16", "16PairedSparseFp16E", "UTCHMMA.2CTA", mma_ops(256, 224, 32, 256)},
    {"tcgen05.sp.m256n224k32.f16.acc16", "21PairedSparseFp16Acc16E", "UTCHMMA.2CTA",
     mma_ops(256, 224, 32, 256)},
    {"tcgen05.sp.m256n224k32.bf16", "16PairedSparseBf16E", "UTCHMMA.2CTA", mma_ops(256, 224, 32, 256)},
    {"tcgen05.sp.m256n224k64.e4m3", "15PairedSparseFp8E", "UTCQMMA.2CTA", mma_ops(256, 224, 64, 256)},
    {"tcgen05.sp.m256n224k64.s8", "16PairedSparseInt8E", "UTCIMMA.2CTA", mma_ops(256, 224, 64, 256)},
    {"tcgen05.sp.m256n224k128.mxf4", "15PairedSparseFp4E", "UTCOMMA.2CTA", mma_ops(256, 224, 128, 256)},
};

}  // namespace fleetpeak::kernels::machine_code
