#include "runtime/host/spread.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <omp.h>

#include <filesystem>
#include <latch>
#include <mutex>
#include <set>
#include <thread>

#include "runtime/host/cpu_quota.hpp"
#include "runtime/host/helpers.hpp"
#include "runtime/host/threads.hpp"
#include "support/files.hpp"

namespace tw::test {
namespace {

using namespace std::chrono_literals;
using runtime::run_with_helpers;

TEST(HelperThreads, JoinAndAreWaitedFor) {
  std::latch together(4);
  std::atomic<int> ended = 0;
  run_with_helpers(3, [&] {
    together.arrive_and_wait();
    std::this_thread::sleep_for(1ms);
    ++ended;
  });
  EXPECT_EQ(ended, 4);
}

TEST(HelperThreads, ThatCannotComeAreNotWaitedFor) {
  constexpr int kAll = 64;
  std::latch all_held(kAll + 2), released(1);
  std::jthread holder([&] {
    run_with_helpers(kAll, [&] {
      all_held.count_down();
      released.wait();
    });
  });
  all_held.arrive_and_wait();
  int calls = 0;
  run_with_helpers(3, [&] { ++calls; });
  EXPECT_EQ(calls, 1);
  released.count_down();
}

TEST(HelperThreads, ServeSeveralCallersAndNeverOutstayOne) {
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 3; ++caller) {
    callers.emplace_back([] {
      for (int round = 0; round < 300; ++round) {
        std::atomic<int> next = 0;
        std::vector<int> visits(50);
        run_with_helpers(2, [&] {
          for (int mine = next++; mine < 50; mine = next++) ++visits[mine];
        });
        ASSERT_THAT(visits, testing::Each(1));
      }
    });
  }
}

class Spreading : public testing::Test {
 protected:
  void SetUp() override {
    omp_set_num_threads(2);
    if (runtime::cpu_threads() < 2) GTEST_SKIP() << "a quota leaves one thread";
  }
  void TearDown() override { omp_set_num_threads(threads_before_); }

  /// Returns how many threads ran programs.
  int launch(Bits argument, std::chrono::milliseconds each) {
    std::mutex mutex;
    std::set<std::thread::id> threads;
    std::vector<int> visits(16);
    spreader_.run({16,
                   {&argument, 1},
                   [] { return true; },
                   [&](std::int64_t first, std::int64_t last) {
                     std::this_thread::sleep_for((last - first) * each);
                     const std::lock_guard lock(mutex);
                     threads.insert(std::this_thread::get_id());
                     while (first < last) ++visits[first++];
                   }});
    EXPECT_THAT(visits, testing::Each(1));
    return static_cast<int>(threads.size());
  }

  const int threads_before_ = omp_get_max_threads();
  runtime::Spreader spreader_;
};

TEST_F(Spreading, ShortWorkComesToStayOnTheCaller) {
  std::atomic<int> prepared = 0;
  const runtime::Spreader::Programs nothing{2, {}, [&] { return ++prepared > 0; }, [](std::int64_t, std::int64_t) {}};
  int unshared = 0;
  for (int round = 0; round < 200; ++round) {
    prepared = 0;
    spreader_.run(nothing);
    unshared += prepared == 0 ? 1 : 0;
  }
  EXPECT_GT(unshared, 100);
}

TEST_F(Spreading, WorkThatHasGrownIsSharedAtOnce) {
  for (int round = 0; round < 20; ++round) launch(5, 0ms);
  EXPECT_EQ(launch(5, 20ms), 2);
}

class Quota : public testing::Test {
 protected:
  void put(const std::string& name, std::string_view text) {
    std::filesystem::create_directories(std::filesystem::path(folder_ / name).parent_path());
    write_file(folder_ / name, text);
  }

  std::optional<int> quota(std::string_view groups, std::string_view root, std::string_view type_and_options) {
    put("groups", groups);
    put("mounts", fmt::format("22 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 22 0:26 {} {} rw shared:4 - {}\n", root,
                              folder_ / "fs", type_and_options));
    return runtime::cpu_quota(folder_ / "groups", folder_ / "mounts");
  }

  TemporaryFolder folder_;
};

TEST_F(Quota, IsTheLeastOnTheWayToTheGroup) {
  put("fs/pod/job/cpu.max", "max 100000\n");
  EXPECT_EQ(quota("0::/pod/job\n", "/", "cgroup2 cgroup2 rw"), std::nullopt);
  put("fs/pod/cpu.max", "250000 100000\n");
  put("fs/other/cpu.max", "10000 100000\n");
  EXPECT_EQ(quota("0::/pod/job\n", "/", "cgroup2 cgroup2 rw"), 3);
  put("fs/cpu.max", "50000 100000\n");
  EXPECT_EQ(quota("0::/\n", "/", "cgroup2 cgroup2 rw"), 1);
}

TEST_F(Quota, OfVersion1WhereOnlyTheContainersGroupIsMounted) {
  const char* groups = "5:cpuset:/\n4:cpu,cpuacct:/docker/1f\n0::/\n";
  put("fs/cpu.cfs_period_us", "100000\n");
  put("fs/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(quota(groups, "/docker/1f", "cgroup cgroup rw,cpu,cpuacct"), std::nullopt);
  put("fs/cpu.cfs_quota_us", "400000\n");
  EXPECT_EQ(quota(groups, "/docker/1f", "cgroup cgroup rw,cpu,cpuacct"), 4);
  EXPECT_EQ(quota(groups, "/docker/1f", "cgroup cgroup rw,cpuset"), std::nullopt);
}

}  // namespace
}  // namespace tw::test
