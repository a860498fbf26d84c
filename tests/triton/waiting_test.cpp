// Programs that wait for each other, and programs that end at a failed assert.
#include "triton/harness.hpp"

namespace tw::triton {
namespace {

using test::error_of;
using testing::AllOf;
using testing::Each;
using testing::Not;

class Waiting : public OnDevice {};
TW_ON_EACH_DEVICE(Waiting);

/// Each program adds 1 to the value of the one before it, for which it waits by the expression `look`.
std::string chain(const std::string& look) {
  return R"(
@triton.jit
def k(values, bad):
    me = (tl.program_id(2) * tl.num_programs(1) + tl.program_id(1)) * tl.num_programs(0) + tl.program_id(0)
    seen, before = 0, values + me
    while seen == 0:
        seen = )" +
         look + R"(
    if bad is not None:
        tl.device_assert(me != bad, "bad program")
    tl.atomic_xchg(before + 1, seen + 1)
)";
}

TEST_P(Waiting, AProgramMayWaitForAnEarlierOne) {
  for (const char* look : {"tl.atomic_add(before, 0)", "tl.load(before, volatile=True)"}) {
    for (const Grid& grid : {Grid{60}, Grid{1, 60}, Grid{3, 4, 5}}) {
      Ints values(61);
      values[0] = 1;
      run(chain(look), grid, {values, nullptr});
      EXPECT_EQ(values, counting(61, 1)) << look;
    }
  }
}

TEST(WaitingOnTheCpu, APlainLoadIsMadeAgainInEachIteration) {
  Ints flags(2);
  const Module module = module_of(R"(
@triton.jit
def k(flags):
    if tl.program_id(0) == 0:
        for _ in range(1 << 20):
            tl.atomic_add(flags + 1, 1)
        tl.store(flags, 1)
    else:
        while tl.load(flags) == 0:
            pass
)");
  test::run(Device::cpu(), module.kernel("k", {.cooperative = true}), 2, {flags});
  EXPECT_THAT(flags, ElementsAre(1, 1 << 20));
}

/// A pipelined product, which is persistent on Hopper, and then `ending`.
std::string product_and(const std::string& ending) {
  return R"(
@triton.jit
def k(c, a, flags, depth):
    me, i = tl.program_id(1) * tl.num_programs(0) + tl.program_id(0), tl.arange(0, 64)
    halves = a.to(tl.pointer_type(tl.float16))
    acc = tl.zeros((64, 64), tl.float32)
    for k in range(0, depth, 64):
        acc += tl.dot(tl.load(halves + i[:, None] * 128 + k + i), tl.load(halves + (k + i[:, None]) * 64 + i))
    tile = c + i[:, None] * 64 + i
)" + ending;
}

TEST_P(Waiting, PartsOfAProductAreAddedInTheOrderOfTheirPrograms) {
  std::vector<std::uint16_t> ones(64 * 128, 0x3C00);
  Floats c(64 * 64);
  Ints turn(1);
  run(product_and(R"(
    while tl.atomic_add(flags, 0) != me:
        pass
    tl.store(tile, tl.load(tile) + acc)
    tl.debug_barrier()
    tl.atomic_add(flags, 1)
)"),
      {2, 4}, {c, ones, turn, 128});
  EXPECT_THAT(c, Each(8 * 128));
}

constexpr const char* kBarrier = R"(
    tl.atomic_add(flags, 1)
    while tl.atomic_add(flags, 0) < tl.num_programs(0) * tl.num_programs(1):
        pass
    tl.atomic_add(c + me, tl.max(acc))
)";

TEST_P(Waiting, ACooperativeGridPassesItsBarrierOrIsRefused) {
  std::vector<std::uint16_t> ones(64 * 128, 0x3C00);
  const Kernel kernel = module_of(product_and(kBarrier)).kernel("k", {.cooperative = true});
  const int multiprocessors = device().multiprocessors();
  for (const int rows : {1, 2, 1 << 14}) {
    Floats c(static_cast<std::size_t>(rows) * multiprocessors);
    Ints arrived(1);
    const std::string error = error_of([&] {
      test::run(device(), kernel, {multiprocessors, rows}, {c, ones, arrived, 128});
    });
    const bool may_refuse_two = device().kind() == Device::Kind::Interpreter || device().kind() == Device::Kind::Cuda;
    if (rows > 2 || (rows == 2 && may_refuse_two && error != "no error")) {
      EXPECT_THAT(error, HasSubstr("cooperative"));
      EXPECT_EQ(arrived[0], 0);
    } else {
      EXPECT_EQ(error, "no error");
      EXPECT_THAT(c, Each(128));
    }
  }
}

class FailedAssert : public OnDevice {
 protected:
  /// Runs the body of `k(x, n)` over `x`, which keeps what the kernel wrote. Returns the error.
  static std::string failure_of(const std::string& body, Ints& x, std::int64_t n, const Grid& grid = 1) {
    return failure_in("\n@triton.jit\ndef k(x, n):" + body, x, n, grid);
  }

  static std::string failure_in(const std::string& source, Ints& x, std::int64_t n, const Grid& grid = 1) {
    const Stream stream = device();
    const Tensor tensor = Tensor::from(stream, x);
    const std::string error = error_of([&] {
      module_of(source).kernel("k").launch(stream, grid, tensor, n);
      stream.synchronize();
    });
    x = tensor.to_vector<int>();
    return error;
  }
};
TW_ON_EACH_DEVICE(FailedAssert);

TEST_P(FailedAssert, EndsTheAccessesAndMessagesOfItsProgramAlone) {
  Ints x(8);
  const std::string error = failure_of(R"(
    own = x + 4 * tl.program_id(0)
    tl.store(own, 1)
    if n > 0:
        tl.device_assert(tl.arange(0, 4) < n - tl.program_id(0), "first")
    tl.device_assert(tl.program_id(0) == 0, "second")
    wild = x + tl.program_id(0).to(tl.int64) * (1 << 45)
    tl.store(own + 1 + tl.arange(0, 2), tl.load(wild) + 1)
    tl.atomic_add(own + 3, 3)
)",
                                       x, 4, 2);
  EXPECT_THAT(error, AllOf(HasSubstr("program (1, 0, 0)"), HasSubstr(": first"), Not(HasSubstr("failures"))));
  EXPECT_THAT(x, ElementsAre(1, 2, 2, 3, 1, 0, 0, 0));
}

TEST_P(FailedAssert, EndsItsOwnLoopsAndSkipsLaterOnes) {
  Ints x(4);
  EXPECT_THAT(failure_of(R"(
    for i in range(n):
        for j in range(n):
            tl.device_assert(j < 3, "too far")
            tl.store(x + j, j + 1)
    for i in range(n):
        tl.atomic_add(x, 1)
    while tl.load(x + 3) == 0:
        pass
)",
                         x, std::int64_t{1} << 60),
              HasSubstr("too far"));
  EXPECT_THAT(x, ElementsAre(1, 2, 3, 0));
}

TEST_P(FailedAssert, StopsTheLoadsThatAPipelineStartsEarly) {
  for (const char* tested : {"n", "n + i"}) {
    Ints x(64 * 128);
    const std::string body = std::string(R"(
    i = tl.arange(0, 64)
    tl.device_assert()") + tested +
                             R"( < 64, "far away")
    tiles = (x + n).to(tl.pointer_type(tl.float16)) + i[:, None] * 64 + i
    acc = tl.full((64, 64), 1, tl.float32)
    for k in range(4):
        acc += tl.dot(tl.load(tiles + k * 4096), tl.load(tiles + k * 64))
    tl.store(x, tl.max(acc))
)";
    EXPECT_THAT(failure_of(body, x, std::int64_t{1} << 45), HasSubstr("far away"));
    EXPECT_EQ(x[0], 0);
    EXPECT_EQ(failure_of(body, x, 0), "no error");
    EXPECT_EQ(x[0], 1);
  }
}

TEST_P(FailedAssert, MayStandInTheTestOfALoop) {
  const char* source = R"(
@triton.jit
def item(x, i, n):
    tl.device_assert(i < n, "no end")
    return tl.load(x + i)

@triton.jit
def k(x, n):
    i = 0
    while item(x, i, n) != 5:
        tl.store(x + i, 1)
        i += 1
    tl.store(x + i, 10 * i)
)";
  Ints x = {0, 0, 0, 5};
  EXPECT_THAT(failure_in(source, x, 2), HasSubstr("no end"));
  EXPECT_THAT(x, ElementsAre(1, 1, 0, 5));
  EXPECT_EQ(failure_in(source, x, 4), "no error");
  EXPECT_THAT(x, ElementsAre(1, 1, 1, 30));
}

TEST_P(FailedAssert, EndsTheProgramsThatWaitForItsOwn) {
  Ints x = {1, 0, 0, 0, 0, 0};
  EXPECT_THAT(failure_in(chain("tl.atomic_add(before, 0)"), x, 2, 5),
              AllOf(HasSubstr("program (2, 0, 0)"), Not(HasSubstr("failures"))));
  // The programs before it may have been ended too, if they waited for long.
  EXPECT_THAT(Ints(x.begin() + 3, x.end()), Each(0));
}

}  // namespace
}  // namespace tw::triton
