// The disk cache's size, and the faults of its disk. tests/runtime has its entries.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/cache/disk_cache.hpp"
#include "runtime/cache/upkeep.hpp"
#include "serving/fixture.hpp"
#include "support/process.hpp"

namespace tw::runtime {
namespace {

constexpr std::int64_t kEntryBytes = 16 << 10;

class CacheUpkeep : public testing::Test {
 protected:
  static std::string binary_of(int key) { return std::string(kEntryBytes - 1000, static_cast<char>(key)); }
  static void store(int key) { DiskCache(std::to_string(key)).store({.binary = binary_of(key)}); }

  static bool has(int key) {
    const std::optional<Variant> found = DiskCache(std::to_string(key)).find([](const Guard&) { return true; });
    if (found && found->binary != binary_of(key)) throw std::logic_error("an entry has another's bytes");
    return found.has_value();
  }

  void age_all_files() const {
    const std::array<timespec, 2> long_ago = {{{1000, 0}, {1000, 0}}};
    for (const std::string& path : sandbox_.cache_entries()) utimensat(AT_FDCWD, path.c_str(), long_ago.data(), 0);
  }

  static pid_t start(const std::function<void()>& work) {
    const pid_t child = fork();
    if (child == 0) _exit(error_of(work) == "no error" ? 0 : 1);
    return child;
  }

  static int status_of(pid_t child) {
    int status = 0;
    waitpid(child, &status, 0);
    return status;
  }

  /// Writes past so many bytes raise SIGXFSZ, or fail if that is ignored.
  static void limit_files_to(rlim_t bytes) {
    const rlimit size{bytes, bytes}, none{0, 0};
    setrlimit(RLIMIT_FSIZE, &size);
    setrlimit(RLIMIT_CORE, &none);
  }

  std::string tool(const std::string& word) const {
    run_program({TOOL_PATH, "cache", word}, sandbox_.folder / "out", sandbox_.folder / "out");
    return read_file(sandbox_.folder / "out").value();
  }

  test::Sandbox sandbox_;
  test::ScopedVariable size_{"TILEWRIGHT_CACHE_SIZE", "160K"};
  const std::string root_ = cache_folder();
};

TEST_F(CacheUpkeep, WhatWasUsedLongestAgoMakesRoom) {
  for (int key = 0; key < 10; ++key) store(key);
  age_all_files();
  EXPECT_TRUE(has(3));
  for (int key = 10; key < 16; ++key) {
    store(key);
    EXPECT_LE(cache_usage(root_).bytes, 10 * kEntryBytes);
  }
  for (const int key : {3, 10, 11, 12, 13, 14, 15}) EXPECT_TRUE(has(key)) << key;
}

TEST_F(CacheUpkeep, ALostTallyIsCountedAgain) {
  for (int key = 0; key < 30; ++key) {
    unlink((root_ + "/v1/tally").c_str());
    store(key);
  }
  EXPECT_EQ(cache_usage(root_).entries, 10);
}

TEST_F(CacheUpkeep, TheSizeIsReadOrRefused) {
  const auto limit = [](const char* text) {
    const test::ScopedVariable size("TILEWRIGHT_CACHE_SIZE", text);
    return cache_limit();
  };
  EXPECT_EQ(limit(""), 1 << 30);
  EXPECT_EQ(limit("3g"), 3L << 30);
  for (const char* wrong : {"-1", "M", "1.5G", "lots", "99999999999T"}) EXPECT_THROW(limit(wrong), CallError) << wrong;
  const test::ScopedVariable none("TILEWRIGHT_CACHE_SIZE", "0");
  store(1);
  EXPECT_THAT(list_folder(root_), testing::IsEmpty());
}

TEST_F(CacheUpkeep, AFullDiskOrAKillInMidWriteIsAMiss) {
  EXPECT_EQ(status_of(start([] {
              signal(SIGXFSZ, SIG_IGN);
              limit_files_to(1000);
              store(1);
            })),
            0);
  EXPECT_THAT(sandbox_.cache_entries(), testing::IsEmpty());
  EXPECT_TRUE(WIFSIGNALED(status_of(start([] {
    limit_files_to(1000);
    store(1);
  }))));
  EXPECT_EQ(sandbox_.cache_entries().size(), 1U);
  EXPECT_FALSE(has(1));
  age_all_files();
  store(1);
  EXPECT_TRUE(has(1));
  EXPECT_EQ(sandbox_.cache_entries().size(), 1U);
}

TEST_F(CacheUpkeep, ManyProcessesStoreFindAndTrimAtOnce) {
  std::vector<pid_t> children;
  for (int child = 0; child < 6; ++child) {
    children.push_back(start([child] {
      for (int step = 0; step < 100; ++step) {
        if (const int key = (step * 7 + child) % 25; !has(key)) store(key);
      }
    }));
  }
  for (const pid_t child : children) EXPECT_EQ(status_of(child), 0);
  EXPECT_LE(cache_usage(root_).entries, 20);
}

TEST_F(CacheUpkeep, AFolderThatOthersMayWriteIsNotUsed) {
  store(1);
  chmod((root_ + "/v1").c_str(), 0777);
  store(2);
  EXPECT_FALSE(has(1));
  EXPECT_EQ(sandbox_.cache_entries().size(), 1U);
  EXPECT_THAT(tool("clear"), HasSubstr("not this user's alone"));
}

TEST_F(CacheUpkeep, TheCommandShowsItAndClearsOnlyItsOwnFiles) {
  EXPECT_THAT(tool("clear"), HasSubstr("removed 0 entries"));
  for (int key = 0; key < 3; ++key) store(key);
  const std::string entry = sandbox_.cache_entries().front();
  const std::string elsewhere = sandbox_.folder / "0123456789abcdef.entry";
  ASSERT_EQ(symlink(sandbox_.folder.path().c_str(), (root_ + "/v1/0123456789abcdef").c_str()), 0);
  const std::vector<std::string> others = {root_ + "/tuning.json", root_ + "/v1/notes.entry", entry + ".txt",
                                           elsewhere};
  for (const std::string& path : others) write_file(path, "mine");
  EXPECT_THAT(tool("show"), AllOf(HasSubstr(root_), HasSubstr("entries  3\n"), HasSubstr("of at most 0.2 MiB")));
  EXPECT_THAT(tool("clear"), HasSubstr("removed 3 entries"));
  EXPECT_FALSE(has(0));
  for (const std::string& path : others) EXPECT_EQ(read_file(path), "mine") << path;
}

}  // namespace
}  // namespace tw::runtime
