#include "triton/harness.hpp"

namespace tw::triton {
namespace {

class Flow : public OnDevice {};
TW_ON_EACH_DEVICE(Flow);

TEST_P(Flow, AnUnrolledLoopsIndexMayServeAgainInsideALoop) {
  Ints out(3);
  run(R"(
@triton.jit
def k(out, n):
    for i in tl.static_range(1):
        tl.store(out + i, 5)
    for turn in range(n):
        for i in tl.static_range(1, 3):
            tl.store(out + i, turn + i)
)",
      1, {out, 4});
  EXPECT_THAT(out, ElementsAre(5, 4, 5));
}

TEST_P(Flow, RangesRunWithStepsOfEitherSign) {
  const Kernel kernel = module_of(R"(
@triton.jit
def k(out, start, end, step):
    digits = 0
    for i in tl.range(start, end, step, num_stages=2):
        digits = digits * 10 + i
    tl.store(out, digits)
)")
                            .kernel();
  for (const auto& [start, end, step, digits] : std::vector<std::array<int, 4>>{
           {1, 8, 3, 147}, {9, 2, -2, 9753}, {5, 5, 1, 0}, {2, 9, -1, 0}, {9, 2, 4, 0}, {1, 4, 1, 123}, {1, 4, 0, 0}}) {
    Ints out(1);
    test::run(device(), kernel, 1, {out, start, end, step});
    EXPECT_EQ(out[0], digits) << start << " " << end << " " << step;
  }
}

TEST_P(Flow, BreakAndContinueKeepWhatWasAssigned) {
  Ints out(6);
  run(R"(
@triton.jit
def k(out, n):
    total, turns = 0, 0
    for i in range(100):
        turns += 1
        if i % 2 == 1:
            continue
        if i > n:
            total = -total
            break
        total += i
    tl.store(out, total)
    tl.store(out + 1, turns)
    j = 0
    while True:
        j += 3
        if j > n:
            break
    tl.store(out + 2, j)
    unrolled = 0
    for s in tl.static_range(1, 20):
        if s == 2:
            continue
        if s * s > n:
            break
        unrolled += s
    tl.store(out + 3, unrolled)
    for j in range(n):
        pass
    tl.store(out + 4, j)
)",
      1, {out, 17});
  EXPECT_THAT(out, ElementsAre(-72, 19, 18, 8, 16, 0));
}

TEST_P(Flow, ReturnsLeaveLoopsAndBringTuples) {
  Ints x = {4, 9, 2, 7, 7, 1}, out(8, -1);
  run(R"(
@triton.jit
def find(x, n, wanted):
    for i in range(n):
        v = tl.load(x + i)
        if v == wanted:
            return i, (v * 10, None)
    return -2, (0, None)

@triton.jit
def k(x, out, n):
    p = tl.program_id(0)
    if p == 1:
        return
    if p > 0:
        if p == 3:
            return
        wanted = 5
    else:
        wanted = 7
    at, (scaled, _) = find(x, n, wanted)
    tl.store(out + 2 * p, at)
    tl.store(out + 2 * p + 1, scaled)
)",
      4, {x, out, 6});
  EXPECT_THAT(out, ElementsAre(3, 70, -1, -1, -2, 0, -1, -1));
}

TEST_P(Flow, AVariableMayChangeItsTypeAfterAnEarlyReturn) {
  Floats out(8);
  run(R"(
@triton.jit
def k(out, n):
    v = tl.program_id(0)
    if v >= n:
        return
    out += 4 * v + tl.arange(0, 4)
    v = (v + tl.arange(0, 4)) / 2
    if n > 0:
        scratch = 1
    else:
        scratch = v
    tl.store(out, v)
)",
      3, {out, 2});
  EXPECT_THAT(out, ElementsAre(0, 0.5, 1, 1.5, 0.5, 1, 1.5, 2));
}

TEST_P(Flow, AConditionalEvaluatesOnlyItsOwnArm) {
  Ints x = {5}, out(6);
  run(R"(
@triton.jit
def k(x, out, far):
    p = tl.program_id(0)
    v = tl.load(x + p * far) if p == 0 else -1
    a, b = (v, 1) if 0 <= p < 1 and not far == 0 else (2, v)
    tl.store(out + 3 * p, v)
    tl.store(out + 3 * p + 1, a)
    tl.store(out + 3 * p + 2, b)
)",
      2, {x, out, 1 << 30});
  EXPECT_THAT(out, ElementsAre(5, 5, 1, -1, 2, -1));
}

TEST_P(Flow, LoopsCarryTuplesAndRecursionEndsOnConstants) {
  Ints out(3);
  run(R"(
@triton.jit
def power(x, N: tl.constexpr):
    if N == 0:
        return 1
    return x * power(x, N - 1)

@triton.jit
def k(out, n):
    pair = (0, 1)
    for _ in range(n):
        pair = (pair[1], pair[0] + pair[1])
    pair[1] = power(n, 3)
    results = pair + (len(pair),)
    for i in tl.static_range(3):
        tl.store(out + i, results[i])
)",
      1, {out, 10});
  EXPECT_THAT(out, ElementsAre(55, 1000, 2));
}

}  // namespace
}  // namespace tw::triton
