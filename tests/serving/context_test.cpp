#include "runtime/context/context.hpp"

#include <malloc.h>

#include <thread>

#include "serving/fixture.hpp"

namespace tw {
namespace {

using runtime::current_context;

runtime::Key key_of(int number) {
  runtime::Key key;
  key.add(number);
  return key;
}

TEST(Memo, DropsWhatWasUsedLongestAgo) {
  runtime::Memo<int> memo(16);
  for (int number = 0; number < 1000; ++number) {
    memo.keep(key_of(number), std::make_shared<int>(number));
    ASSERT_NE(memo.find(key_of(0)), nullptr);
    ASSERT_LE(memo.size(), 16U);
  }
  EXPECT_EQ(*memo.find(key_of(990)), 990);
  EXPECT_EQ(memo.find(key_of(900)), nullptr);
  EXPECT_EQ(runtime::Memo<int>(16).find(key_of(0)), nullptr);
}

TEST(Memo, LetsGoOfAValueThatAnotherThreadHasFound) {
  runtime::Memo<int> memo(4);
  const std::weak_ptr<const int> kept = memo.keep(key_of(1), std::make_shared<int>(1));
  std::jthread([&] { memo.keep(key_of(1), std::make_shared<int>(2)); }).join();
  EXPECT_TRUE(kept.expired());
  EXPECT_EQ(*memo.find(key_of(1)), 2);
}

TEST(Key, TellsApartTextsThatJoinAlike) {
  const auto bytes = [](std::string_view first, std::string_view second) {
    runtime::Key key;
    key.add_text(first);
    key.add_text(second);
    return std::string(key.bytes());
  };
  EXPECT_NE(bytes("ab", "c"), bytes("a", "bc"));
  EXPECT_NE(bytes("12345678a", ""), bytes("12345678b", ""));
  EXPECT_NE(bytes("x2345678abcdefg", ""), bytes("y2345678abcdefg", ""));
}

class Contexts : public testing::Test {
 protected:
  float mapped(const std::string& expression, Device device = Device::cpu()) {
    float value = 1;
    const TensorView x(device, &value, f32, {1});
    map(device, x, expression, {{"x", x}});
    return value;
  }

  test::Sandbox sandbox_;
};

TEST_F(Contexts, FreezeAndCountApart) {
  const Kernel outer = increment_by(1);
  int x = 0;
  {
    const Context::Scope scope{Context()};
    EXPECT_EQ(mapped("x + 1"), 2);
    freeze();
    EXPECT_THAT(error_of([&] { mapped("x + 2"); }), HasSubstr("frozen"));
    outer.launch(Device::cpu(), 1, &x, 1, 1);
    EXPECT_EQ(compile_count(), 1);
    set_tuning_settings({.enabled = false});
  }
  EXPECT_EQ(x, 1);
  EXPECT_EQ(mapped("x + 2"), 3);
  EXPECT_EQ(compile_count(), 2);
  EXPECT_TRUE(tuning_settings().enabled);
}

TEST_F(Contexts, AreLeftToTheKernelsThatOutliveThem) {
  std::optional<Kernel> kernel;
  std::weak_ptr<runtime::ContextState> state;
  {
    const Context::Scope scope{Context()};
    state = current_context().weak_from_this();
    warm_up([&] { mapped("x + 1"); });
    kernel = increment_by(3);
  }
  int x = 0;
  kernel->launch(Device::cpu(), 1, &x, 1, 1);
  EXPECT_EQ(x, 3);
  kernel.reset();
  EXPECT_TRUE(state.expired());
}

TEST_F(Contexts, KeepTheKernelsInUseWithinTheirBounds) {
  const Context::Scope scope(Context({.max_plans = 64, .max_kernels = 16}));
  const Device device = Device::named("sim:sm_80");
  const test::ScopedVariable no_cache("TILEWRIGHT_CACHE_SIZE", "0");
  for (int number = 1; number <= 100; ++number) {
    ASSERT_EQ(mapped("-x", device), -1);
    ASSERT_EQ(mapped(fmt::format("x * {}", number), device), number);
  }
  EXPECT_EQ(compile_count(), 101);
  EXPECT_LE(current_context().live_programs().size(), 32U);
  EXPECT_EQ(mapped("x * 1", device), 1);
  EXPECT_EQ(compile_count(), 102);
  EXPECT_THAT(error_of([] { Context({.max_plans = 0}); }), HasSubstr("at least 1"));
}

TEST_F(Contexts, KeepWhatWasWarmedUpPastTheirBounds) {
  const Context::Scope scope(Context({.max_plans = 2, .max_kernels = 2}));
  const Device device = Device::named("sim:sm_80");
  warm_up(1, 8, [&](std::int64_t number) { mapped(fmt::format("x * {}", number), device); });
  freeze();
  for (int number = 1; number <= 8; ++number) EXPECT_EQ(mapped(fmt::format("x * {}", number), device), number);
}

TEST_F(Contexts, DoNotGrowWithDistinctExpressions) {
  const Context::Scope scope(Context({.max_plans = 32, .max_kernels = 32}));
  const auto bytes_after = [&](int first, int end) {
    for (int number = first; number < end; ++number) mapped(fmt::format("x * {}", number), Device::named("interp"));
    return static_cast<std::int64_t>(mallinfo2().uordblks);
  };
  const std::int64_t before = bytes_after(0, 1000);
  // A full context and one that has just made room differ by some kernels, of 70 KB each.
  EXPECT_LT(bytes_after(1000, 3000) - before, 1 << 20);
}

TEST_F(Contexts, AreSharedByThreads) {
  const Context shared({.max_plans = 8, .max_kernels = 8});
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      const Context::Scope scope(shared);
      for (int round = 0; round < 200; ++round) {
        const int number = (round + thread) % 3 == 0 ? round % 20 : 0;
        ASSERT_EQ(mapped(fmt::format("x * {}", number), Device::named("interp")), number);
      }
    });
  }
}

}  // namespace
}  // namespace tw
