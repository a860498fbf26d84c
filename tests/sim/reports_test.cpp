// Each report of the simulator, on a planted fault. Where a repair is at hand, the repaired kernel must pass.
#include <gmock/gmock.h>

#include "helpers/errors.hpp"
#include "sim/cases.hpp"

namespace tw::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

constexpr int kSeeds = 8;

void expect_report(const Writer& w, const testing::Matcher<std::string>& matcher) {
  for (int seed = 1; seed <= kSeeds; ++seed)
    EXPECT_THAT(error_of([&] { w.simulate(seed); }), matcher) << "seed " << seed;
}

void expect_report(const Writer& w, const char* text) { expect_report(w, HasSubstr(text)); }
void expect_silence(const Writer& w) { expect_report(w, testing::Eq("no error")); }

/// `write(repaired)` makes a kernel.
void expect_report_until_repaired(const std::function<Writer(bool)>& write, const char* text) {
  expect_report(write(false), text);
  expect_silence(write(true));
}

Operand flipped(Writer& w, int bits) { return w.compute(Fn::Xor, {w.thread, word(bits)}); }
int zeros(Writer& w, int words) {
  return w.array(u32, words, [](int) { return 0; });
}

/// Every thread stores a word of a new buffer.
Operand filled_buffer(Writer& w) {
  const Operand buffer = w.shared(4 * w.kernel.threads, 1024);
  w.emit(Opcode::StoreShared, {}, {w.indexed(buffer, w.thread, 4), w.thread});
  return buffer;
}

TEST(Reports, ARaceNamesBothLines) {
  Writer w(80, 64);
  const Operand buffer = filled_buffer(w);
  w.barrier();
  w.at_line(7);
  w.load_shared(u32, w.indexed(buffer, flipped(w, 32), 4));
  w.at_line(9);
  w.emit(Opcode::StoreShared, {}, {w.indexed(buffer, w.thread, 4), word(1000)});
  expect_report(w, AllOf(StartsWith("planted.tc:"), HasSubstr("race on shared memory"), HasSubstr("line 7"),
                         HasSubstr("line 9")));
}

TEST(Reports, AKernelThatStartsEarlyMayOnlyPrefetchUntilItHasWaited) {
  expect_report_until_repaired(
      [](bool repaired) {
        Writer w(90, 64);
        w.plan.may_start_early = true;
        const Operand own = w.element(zeros(w, 64), 4);
        w.emit(Opcode::PrefetchL2, {}, {own});
        w.when(w.thread_below(repaired ? 64 : 32), [&] { w.emit(Opcode::AwaitEarlierKernel); });
        w.load_global(u32, own);
        return w;
      },
      "before the wait for the earlier kernel");
}

TEST(Reports, LanesOfOneWarpRace) {
  expect_report_until_repaired(
      [](bool repaired) {
        Writer w(80, 32);
        const Operand buffer = filled_buffer(w);
        if (repaired) w.emit(Opcode::WarpSync);
        w.load_shared(u32, w.indexed(buffer, flipped(w, 1), 4));
        return w;
      },
      "race on shared memory");
}

TEST(Reports, ANamedBarrierOrdersOnlyItsWarps) {
  expect_report_until_repaired(
      [](bool repaired) {
        Writer w(80, 128);
        const Operand buffer = filled_buffer(w);
        w.barrier();
        w.emit(Opcode::StoreShared, {}, {w.indexed(buffer, w.thread, 4), word(1000)});
        const auto meet = [&](int index) { return [&w, index] { w.emit(Opcode::Barrier, {}, {}, 64).index = index; }; };
        w.when(w.thread_below(64), meet(1), meet(2));
        w.load_shared(u32, w.indexed(buffer, flipped(w, repaired ? 32 : 64), 4));
        return w;
      },
      "race on shared memory");
}

TEST(Reports, StoresRaceOnlyIfTheirValuesDiffer) {
  expect_report_until_repaired(
      [](bool repaired) {
        Writer w(80, 256);
        const Operand buffer = w.shared(4);
        w.emit(Opcode::StoreShared, {}, {buffer, repaired ? word(5) : w.thread});
        w.load_shared(u32, buffer);
        return w;
      },
      "race on shared memory");
}

TEST(Reports, RowsOfOneMatrixStoreRace) {
  expect_report_until_repaired(
      [](bool repaired) {
        Writer w(90, 32);
        w.emit(Opcode::StoreMatrix, {}, {w.indexed(w.shared(512), w.thread, repaired ? 16 : 0), w.thread});
        return w;
      },
      "race on shared memory");
}

TEST(Reports, NeighbouringBytesDoNotRace) {
  Writer w(80, 64);
  const Operand place = w.indexed(w.shared(64), flipped(w, 33), 1);
  w.emit(Opcode::StoreShared, {}, {place, w.compute(Fn::Cast, {w.thread}, u8)});
  w.load_shared(u8, place);
  expect_silence(w);
}

TEST(Reports, AnArrivalSpeaksOnlyForItsLane) {
  expect_report_until_repaired(
      [](bool repaired) {
        Writer w(90, 64);
        const Operand full = w.shared(8, 8);
        const Operand buffer = w.shared(128);
        const Operand leads = w.thread_below(1);
        w.emit(Opcode::BarrierInit, {}, {full}, 1).guard = leads;
        w.barrier();
        w.when(
            w.thread_below(32),
            [&] {
              w.emit(Opcode::StoreShared, {}, {w.indexed(buffer, w.thread, 4), w.thread});
              if (repaired) w.emit(Opcode::WarpSync);
              w.emit(Opcode::BarrierArrive, {}, {full}).guard = leads;
            },
            [&] {
              w.emit(Opcode::BarrierWait, {}, {full, word(0)});
              w.load_shared(u32, w.indexed(buffer, flipped(w, 32), 4));
            });
        return w;
      },
      "race on shared memory");
}

TEST(Reports, ThreadsOfABlockRaceOnGlobalMemory) {
  expect_report_until_repaired(
      [](bool repaired) {
        Writer w(80, 64);
        const Operand array = w.address(zeros(w, 64));
        w.emit(Opcode::StoreGlobal, {}, {w.indexed(array, w.thread, 4), w.thread});
        if (repaired) w.barrier();
        w.load_global(u32, w.indexed(array, flipped(w, 32), 4));
        return w;
      },
      "race on global memory");
}

TEST(Reports, OneStoreMayHitAnAddressTwice) {
  expect_report_until_repaired(
      [](bool repaired) {
        Writer w(80, 64);
        const Operand cell = w.address(zeros(w, 1));
        w.emit(Opcode::StoreGlobal, {}, {cell, w.thread});
        if (!repaired) w.at_line(2);
        w.emit(Opcode::StoreGlobal, {}, {cell, w.add(w.thread, word(100))});
        return w;
      },
      "race on global memory");
}

TEST(Reports, UnwrittenSharedMemory) {
  Writer w(80, 32);
  w.at_line(3);
  w.load_shared(u32, w.shared(4));
  expect_report(w, StartsWith("planted.tc:3:1: error: read of shared memory that nothing wrote"));
}

Writer two_copies(int pending, bool reads_neighbour) {
  Writer w(80, 32);
  const Operand source = w.element(zeros(w, 32), 4);
  const Operand buffers[] = {w.shared(128), w.shared(128)};
  for (const Operand& buffer : buffers) {
    w.emit(Opcode::CopyAsync, {}, {w.indexed(buffer, w.thread, 4), source, word(4)}, 4);
    w.emit(Opcode::CopyAsyncCommit);
  }
  w.emit(Opcode::CopyAsyncWait, {}, {}, pending);
  w.load_shared(u32, w.indexed(buffers[0], flipped(w, reads_neighbour ? 1 : 0), 4));
  return w;
}

TEST(Reports, CopiesMustBeAwaited) {
  expect_silence(two_copies(0, false));
  expect_report(two_copies(2, false), "not awaited");
  expect_report(two_copies(0, true), "not awaited");
  expect_report(two_copies(1, false), "exits while this cp.async is in flight");
}

Writer staged_store(bool fences, bool waits_before_reuse, bool waits_at_end) {
  Writer w(90, 64);
  const Operand buffer = filled_buffer(w);
  const int map = w.tensor_map(zeros(w, 64), 4, {64}, {}, {64}, 0);
  if (fences) w.emit(Opcode::ProxyFence);
  w.barrier();
  w.when(w.thread_below(1), [&] {
    w.emit(Opcode::TensorStore, {}, {buffer, Operand::immediate(i32, 0)}).index = map;
    w.emit(Opcode::TensorStoreCommit);
    if (waits_before_reuse) w.emit(Opcode::TensorStoreWait).reads_only = true;
  });
  w.barrier();
  if (waits_at_end) {
    w.emit(Opcode::StoreShared, {}, {w.indexed(buffer, w.thread, 4), word(1000)});
    w.emit(Opcode::TensorStoreWait);
  }
  return w;
}

TEST(Reports, ATmaStoreNeedsItsFenceAndItsWait) {
  expect_silence(staged_store(true, true, true));
  expect_report(staged_store(false, true, true), "missing proxy fence");
  expect_report(staged_store(true, false, true), "not awaited");
  expect_report(staged_store(true, false, false), "exits while this TMA store is in flight");
}

/// Removes the first instruction with that opcode, or the last.
Writer without(Writer w, Opcode opcode, bool last = false) {
  auto& code = w.kernel.code;
  const auto matches = [&](const Instr& instr) { return instr.opcode == opcode; };
  code.erase(last ? std::find_if(code.rbegin(), code.rend(), matches).base() - 1
                  : std::find_if(code.begin(), code.end(), matches));
  return w;
}

TEST(Reports, AWgmmaNeedsEveryPartOfItsProtocol) {
  const Writer w = wgmma_case(e4m3, e4m3);
  expect_report(without(w, Opcode::ProxyFence), "missing proxy fence");
  expect_report(without(w, Opcode::CopyAsyncWait), "shared memory");
  expect_report(without(w, Opcode::WgmmaFence), "missing wgmma.fence");
  expect_report(without(w, Opcode::WgmmaCommit), "a register is read while a wgmma that uses it is in flight");
  Writer unfinished = without(w, Opcode::WgmmaWait, true);
  while (unfinished.kernel.code.back().opcode != Opcode::WgmmaCommit) unfinished.kernel.code.pop_back();
  expect_report(unfinished, "exits while this wgmma is in flight");
}

TEST(Reports, FaultsInARing) {
  using testing::AnyOf;
  const auto races = HasSubstr("race on shared memory");
  expect_report(ring_case(RingFault::NoEmptyWait), AnyOf(races, HasSubstr("more than the 1 arrivals")));
  expect_report(ring_case(RingFault::NoFullWait), AnyOf(races, HasSubstr("nothing wrote")));
  expect_report(ring_case(RingFault::EarlyRelease), AllOf(races, HasSubstr("after the wgmma")));
  expect_report(ring_case(RingFault::TooFewBytes), AnyOf(races, HasSubstr("nothing wrote")));
  expect_report(ring_case(RingFault::NoStartSync), "the mbarrier at");
  expect_report(ring_case(RingFault::NoExitSync), "a peer can still signal it");
  expect_report(ring_case(RingFault::GreedyConsumer), AllOf(HasSubstr("deadlock"), HasSubstr("setmaxnreg to 240")));
}

TEST(Reports, RemoteStoresThatAreNotAwaited) {
  expect_report(remote_stores_case(false, true), "mbarrier at");
  expect_report(remote_stores_case(true, false), testing::AnyOf(HasSubstr("not awaited"), HasSubstr("nothing wrote")));
}

TEST(Reports, MisalignedAndStrayAccesses) {
  const auto loading = [](Opcode opcode, int offset) {
    Writer w(80, 32);
    const Operand start = opcode == Opcode::LoadShared ? filled_buffer(w) : w.address(zeros(w, 64));
    w.barrier();
    w.emit(opcode, w.regs(u32, 4), {start}).offset = offset;
    return w;
  };
  for (const Opcode opcode : {Opcode::LoadShared, Opcode::LoadGlobal}) {
    expect_silence(loading(opcode, 16));
    expect_report(loading(opcode, 8), "misaligned access");
    expect_report(loading(opcode, 256), "lies outside");
    expect_report(loading(opcode, -16), "lies outside");
  }
}

TEST(Reports, TmaHasAlignmentRules) {
  const auto storing = [](int offset, int coordinate, int stride) {
    Writer w(90, 32);
    const int map = w.tensor_map(zeros(w, 64), 4, {8, 2}, {stride}, {4, 1}, 0);
    const Operand buffer = w.add(filled_buffer(w), word(offset));
    w.emit(Opcode::TensorStore, {}, {buffer, Operand::immediate(i32, coordinate), word(0)}).index = map;
    return w;
  };
  expect_report(storing(16, 0, 32), "no multiple of 128");
  expect_report(storing(0, 1, 32), "starts 4 bytes into a row");
  expect_report(storing(0, -4, 32), "starts below zero");
  expect_report(storing(0, 0, 36), "cannot be encoded");
}

TEST(Reports, AWarpWideInstructionUnderDivergence) {
  expect_report_until_repaired(
      [](bool repaired) {
        Writer w(80, 64);
        w.when(w.thread_below(repaired ? 32 : 31), [&] {
          w.emit(Opcode::ShuffleXor, {w.reg(u32)}, {w.thread, word(1)});
        });
        return w;
      },
      "under divergence");
}

TEST(Reports, ABarrierThatSomeWarpsSkip) {
  Writer w(80, 64);
  w.at_line(4);
  w.when(w.thread_below(32), [&] { w.barrier(); });
  expect_report(w, StartsWith("planted.tc:4:1: error: deadlock: warp 0 of block 0 waits at line 4 for barrier 0"));
}

/// Each block adds one to a counter with plain accesses, under a lock.
Writer locked_counter(bool unlocks) {
  Writer w(80, 32, 9);
  const Operand lock = w.address(zeros(w, 1));
  const int counter = zeros(w, 1);
  w.when(w.thread_below(1), [&] {
    w.loop([&] {
      const Operand old = w.reg(u32);
      w.emit(Opcode::Atomic, {old}, {lock, word(1), word(0)}).atomic = ir::AtomicKind::CompareExchange;
      w.when(w.compute(Fn::Eq, {old, word(0)}), [&] { w.emit(Opcode::Break); });
    });
    const Operand seen = w.load_global(u32, w.address(counter));
    w.repeat(word(3000), [](Operand) {});
    w.emit(Opcode::StoreGlobal, {}, {w.address(counter), w.add(seen, word(1))});
    if (unlocks) w.emit(Opcode::Atomic, {}, {lock, word(0)}).atomic = ir::AtomicKind::Exchange;
  });
  w.expect_array("counter", u32, counter, 1, [](int) { return 9; });
  return w;
}

TEST(Reports, LocksWorkUnlessOneIsNeverReleased) {
  const Writer w = locked_counter(true);
  for (int seed = 1; seed <= kSeeds; ++seed) EXPECT_EQ(w.differences(w.simulate(seed)), "");
  EXPECT_THAT(error_of([] { locked_counter(false).simulate(); }), HasSubstr("deadlock: every running block spins"));
}

TEST(Reports, BlocksOverlapSoThatAMissingLockShows) {
  Writer w = locked_counter(true);
  auto& critical = w.kernel.code.back().body;
  critical.erase(critical.begin());
  EXPECT_NE(w.differences(w.simulate()), "");
}

TEST(Reports, MalformedThreadIr) {
  Writer mixed(80, 32);
  mixed.compute(Fn::Add, {mixed.thread, Operand::immediate(u64, 1)});
  expect_report(mixed, "add ( u64 <- u32 u64 ) is malformed");
  Writer early(80, 32);
  early.emit(Opcode::ProxyFence);
  expect_report(early, "needs a later GPU");
}

}  // namespace
}  // namespace tw::test
