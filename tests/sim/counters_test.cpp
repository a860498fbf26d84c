#include <gtest/gtest.h>

#include "sim/writer.hpp"

namespace tw::test {
namespace {

sim::Counters counters_of(const Writer& w) {
  sim::Counters counters;
  w.simulate(1, &counters);
  return counters;
}

sim::Counters global_load(int words, int stride, int start = 0) {
  Writer w(80, 64);
  w.emit(Opcode::LoadGlobal, w.regs(u32, words), {w.element(w.array(u8, 8192, [](int) { return 0; }) + start, stride)});
  return counters_of(w);
}

std::int64_t store_conflicts(int words, int stride) {
  Writer w(80, 32);
  Operands in(words + 1, word(1));
  in[0] = w.indexed(w.shared(8192), w.thread, stride);
  w.emit(Opcode::StoreShared, {}, in);
  return counters_of(w).bank_conflicts;
}

TEST(Counters, SectorsShowCoalescing) {
  const sim::Counters dense = global_load(4, 16);
  EXPECT_EQ(dense.global_requests, 2);
  EXPECT_EQ(dense.global_bytes, 1024);
  EXPECT_EQ(dense.global_sectors, 32);
  EXPECT_EQ(global_load(1, 4, 4).global_sectors, 10);
  EXPECT_EQ(global_load(1, 64).global_sectors, 64);
  EXPECT_EQ(global_load(1, 0).global_sectors, 2);
}

TEST(Counters, BankConflictsAreExtraPasses) {
  EXPECT_EQ(store_conflicts(1, 4), 0);
  EXPECT_EQ(store_conflicts(1, 0), 0);
  EXPECT_EQ(store_conflicts(1, 8), 1);
  EXPECT_EQ(store_conflicts(1, 128), 31);
  EXPECT_EQ(store_conflicts(1, 132), 0);
  EXPECT_EQ(store_conflicts(2, 8), 0);
  EXPECT_EQ(store_conflicts(4, 16), 0);
  EXPECT_EQ(store_conflicts(4, 128), 4 * 7);
}

TEST(Counters, ASwizzleFreesMatrixRowsOfConflicts) {
  for (const bool swizzled : {false, true}) {
    Writer w(90, 32);
    const Operand place = w.input(u32, [&](int row) { return 128 * row + (swizzled ? row % 8 * 16 : 0); });
    w.emit(Opcode::StoreMatrix, {}, {w.add(w.shared(4096), place), word(0), word(0)});
    EXPECT_EQ(counters_of(w).shared_requests, 1);
    EXPECT_EQ(counters_of(w).bank_conflicts, swizzled ? 0 : 2 * 7);
  }
}

TEST(Counters, ABarrierCountsOncePerBlock) {
  Writer w(80, 128, 5);
  w.repeat(word(3), [&](Operand) { w.barrier(); });
  EXPECT_EQ(counters_of(w).barriers, 15);
}

}  // namespace
}  // namespace tw::test
