// Atomics of 16 bits, and those that only load or store.
#include "triton/harness.hpp"

namespace tw::triton {
namespace {

using Shorts = std::vector<std::int16_t>;

class Atomics : public OnDevice {};
TW_ON_EACH_DEVICE(Atomics);

TEST_P(Atomics, OfSixteenBitsLeaveTheirNeighbours) {
  Shorts cells = {2, 1, 1, 2, 7, 8};
  Shorts before(5);
  run(R"(
@triton.jit
def k(cells, before):
    i = tl.arange(0, 4)
    tl.store(before + i, tl.atomic_cas(cells + i, 2, -9))
    tl.store(before + 4, tl.atomic_xchg(cells + 5, 3))
)",
      1, {cells, before});
  EXPECT_THAT(cells, ElementsAre(-9, 1, 1, -9, 7, 3));
  EXPECT_THAT(before, ElementsAre(2, 1, 1, 2, 8));
}

TEST_P(Atomics, FindTheExtremesOfNarrowFloats) {
  for (const std::string type : {"float16", "bfloat16"}) {
    Shorts cells(4);
    Floats found(4);
    const std::string start = "\n@triton.jit\ndef k(cells, found):\n p = cells.to(tl.pointer_type(tl." + type + "))\n";
    run(start + R"( i = tl.arange(0, 16)
 x = tl.where(i == 3, float('nan'), 8 * tl.program_id(0) + i - 20)
 tl.atomic_max(p + i % 2, x, i < 15)
 tl.atomic_min(p + 2 + i % 2, x)
)",
        4, {cells, found});
    run(start + " tl.store(found + tl.arange(0, 4), tl.load(p + tl.arange(0, 4)))", 1, {cells, found});
    EXPECT_THAT(found, ElementsAre(18, 17, -20, -19)) << type;
  }
}

TEST_P(Atomics, LoadStoreAndPoll) {
  Ints flags = {5, 6, 0, 0};
  Ints found(6);
  run(R"(
@triton.jit
def k(flags, found):
    i = tl.arange(0, 2)
    tl.atomic_store(flags + 2, tl.atomic_load(flags) + 10)
    tl.atomic_store(flags + 3, (flags + 1).atomic_load(sem="relaxed") + 10, sem="relaxed")
    tl.store(found + i, tl.atomic_poll(flags + i, 5 + i))
    tl.store(found + 2 + i, tl.atomic_poll(flags + i, 6, sem="relaxed", timeout_ns=0))
    tl.store(found + 4 + i, tl.atomic_load(flags + i, i > 0))
)",
      1, {flags, found});
  EXPECT_THAT(flags, ElementsAre(5, 6, 15, 16));
  EXPECT_THAT(found, ElementsAre(1, 1, 0, 1, 0, 6));
}

}  // namespace
}  // namespace tw::triton
