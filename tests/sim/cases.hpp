// Kernels that run each instruction alone. Their expected results come from the PTX manual's formulas.
#pragma once

#include "sim/writer.hpp"

namespace tw::test {

/// Well-mixed bits that depend on nothing but the two numbers.
constexpr Bits scramble(Bits salt, Bits index) {
  Bits mixed = (salt * 0x10001 + index + 1) * 0x9E3779B97F4A7C15;
  mixed = (mixed ^ mixed >> 31) * 0xD6E8FEB86659FD93;
  return mixed ^ mixed >> 32;
}

Writer functions_case(DType type);
Writer casts_case(int arch);
Writer narrow_floats_case(int arch);

Writer registers_case();
Writer words_case();
Writer control_case();
Writer memory_case();
Writer atomics_case(int arch);
Writer matrices_case();
Writer copy_async_case();
Writer tma_case();
/// Two blocks send each other a word and a double word for each thread.
Writer remote_stores_case(bool awaits_start = true, bool awaits_words = true);

Writer mma_case(int arch);
Writer tall_mma_case();
Writer wgmma_case(DType a_type, DType b_type);

enum class RingFault {
  None,
  NoEmptyWait,
  NoFullWait,
  EarlyRelease,
  TooFewBytes,
  NoStartSync,
  NoExitSync,
  GreedyConsumer
};

/// A product by two blocks that share B through multicast, each with a producer warpgroup and a ring of two stages.
Writer ring_case(RingFault fault);

}  // namespace tw::test
