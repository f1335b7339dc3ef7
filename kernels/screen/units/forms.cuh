// A line for each instruction of a unit: it runs on the lane's fresh operands, and its result is checked.
// The widths of result and operands are given as in asm: h, r and l are 16, 32 and 64 bits.
#pragma once

#include "kernels/screen/units/lane.cuh"

// clang-format off
#define FLEETPEAK_TYPE_h Half
#define FLEETPEAK_TYPE_r Word
#define FLEETPEAK_TYPE_l Wide
#define FLEETPEAK_OPERAND(width, place) lane.template operand<FLEETPEAK_TYPE_##width, form, place>()

/// `text` is whole PTX, in which %0 is the result.
#define FLEETPEAK_PTX_1(text, out, in) { \
    constexpr int form = __COUNTER__; \
    const auto a = FLEETPEAK_OPERAND(in, 0); \
    FLEETPEAK_TYPE_##out result; \
    asm volatile("{ " text "; }" : "=" #out(result) : #in(a)); \
    lane.check(result, a); \
  }
#define FLEETPEAK_PTX_2(text, out, in) { \
    constexpr int form = __COUNTER__; \
    const auto a = FLEETPEAK_OPERAND(in, 0), b = FLEETPEAK_OPERAND(in, 1); \
    FLEETPEAK_TYPE_##out result; \
    asm volatile("{ " text "; }" : "=" #out(result) : #in(a), #in(b)); \
    lane.check(result, a, b); \
  }
#define FLEETPEAK_PTX_3(text, out, in) { \
    constexpr int form = __COUNTER__; \
    const auto a = FLEETPEAK_OPERAND(in, 0), b = FLEETPEAK_OPERAND(in, 1), c = FLEETPEAK_OPERAND(in, 2); \
    FLEETPEAK_TYPE_##out result; \
    asm volatile("{ " text "; }" : "=" #out(result) : #in(a), #in(b), #in(c)); \
    lane.check(result, a, b, c); \
  }

#define FLEETPEAK_UNARY(opcode, out, in) FLEETPEAK_PTX_1(opcode " %0, %1", out, in)
#define FLEETPEAK_BINARY(opcode, out, in) FLEETPEAK_PTX_2(opcode " %0, %1, %2", out, in)
#define FLEETPEAK_TERNARY(opcode, out, in) FLEETPEAK_PTX_3(opcode " %0, %1, %2, %3", out, in)

/// One of those three, in each rounding mode. `rest` follows the mode's name.
#define FLEETPEAK_ROUNDINGS(arity, opcode, rest, out, in) \
  FLEETPEAK_##arity(opcode ".rn" rest, out, in) FLEETPEAK_##arity(opcode ".rz" rest, out, in) \
  FLEETPEAK_##arity(opcode ".rm" rest, out, in) FLEETPEAK_##arity(opcode ".rp" rest, out, in)

/// A comparison, whose predicate then chooses between two numbers.
#define FLEETPEAK_TEST(comparison, in) \
  FLEETPEAK_PTX_2(".reg .pred p; setp." comparison " p, %1, %2; selp.b32 %0, 0x5a5a5a5a, 3, p", r, in)
// clang-format on
