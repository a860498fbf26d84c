#include <gmock/gmock.h>
#include <sys/stat.h>

#include "helpers/devices.hpp"
#include "helpers/sandbox.hpp"
#include "runtime/cache/disk_cache.hpp"
#include "runtime/compile/program.hpp"

namespace tw::runtime {
namespace {

Variant sample_variant() {
  using Step = HostExpr::Step;
  const HostExpr twice{
      {{Step::Kind::Argument, 1}, {Step::Kind::Constant, 2}, {Step::Kind::Apply, 0, {ir::Fn::Mul, i64, i64}}}};
  return {.plan = {.guard = {{{1, kIsOne | kIsZero, kIsOne}}, {{0, 2, true}}},
                   .scratch_bytes = 1L << 33,
                   .threads = 384,
                   .shared_bytes = 200000,
                   .blocks_per_multiprocessor = 1,
                   .pairs = true,
                   .tensor_maps = {{2, 128, twice, {{twice, twice, 64}}}}},
          .entry = "name",
          .binary = std::string("bin\0ary", 7)};
}

TEST(Entry, KeepsThePlanAndTheBinary) {
  const std::string bytes = encode_entry("key", sample_variant());
  const std::optional<Variant> read = decode_entry("key", bytes);
  ASSERT_TRUE(read);
  EXPECT_EQ(encode_entry("key", *read), bytes);
  EXPECT_EQ(read->binary, sample_variant().binary);
  EXPECT_EQ(read->plan.scratch_bytes, 1L << 33);
  EXPECT_EQ(read->plan.guard.pairs.at(0).second, 2);
  EXPECT_EQ(read->plan.tensor_maps.at(0).dimensions.at(0).extent.evaluate(std::vector<Bits>{0, 21}), 42);
}

TEST(Entry, IsRefusedForAnotherKeyOrAfterAnyDamage) {
  const std::string bytes = encode_entry("key", sample_variant());
  EXPECT_FALSE(decode_entry("kez", bytes));
  EXPECT_FALSE(decode_entry("key", bytes + '\0'));
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    std::string flipped = bytes;
    flipped[at] ^= 1 << at % 7;
    EXPECT_FALSE(decode_entry("key", flipped)) << at;
    EXPECT_FALSE(decode_entry("key", bytes.substr(0, at))) << at;
  }
}

TEST(DiskCache, KeepsAVariantForEachGuardUnderThisBuildsIdentity) {
  const test::Sandbox sandbox;
  Variant other = sample_variant();
  other.plan.guard.pairs[0].disjoint = false;
  other.binary = "other";
  DiskCache("key").store(sample_variant());
  DiskCache("key").store(other);
  EXPECT_EQ(DiskCache("key").find([](const Guard& guard) { return !guard.pairs[0].disjoint; }).value().binary, "other");
  EXPECT_FALSE(DiskCache("another key").find([](const Guard&) { return true; }));

  ASSERT_EQ(sandbox.cache_entries().size(), 2U);
  EXPECT_GE(build_id().size(), 16U);
  EXPECT_TRUE(decode_entry(build_id() + "\nkey", read_file(sandbox.cache_entries().front()).value()));
}

class Cache : public test::OnEachDevice {
 protected:
  /// Runs as a new process would, with nothing in memory.
  int run_afresh(const std::string& path, const KernelOptions& options = {}) {
    sandbox_.restart();
    std::vector<int> out(1);
    test::run(device(), Module::load(path).kernel({}, options), 1, {out});
    return out.front();
  }

  std::string source(const std::string& value) {
    write_file(sandbox_.folder / "value.h", "#define VALUE " + value);
    write_file(sandbox_.folder / "k.tc", "#include \"value.h\"\n__global__ void k(int* out) { *out = VALUE; }");
    return sandbox_.folder / "k.tc";
  }

  test::Sandbox sandbox_;
};
INSTANTIATE_TEST_SUITE_P(, Cache, testing::Values("cpu", "cuda"), test::device_label);

TEST_P(Cache, AHitCompilesNothingAndAnyChangeMisses) {
  EXPECT_EQ(run_afresh(source("1")), 1);
  EXPECT_EQ(run_afresh(source("1 // Only a comment is new.")), 1);
  EXPECT_EQ(sandbox_.compiles(), 1);
  EXPECT_EQ(sandbox_.disk_hits(), 1);
  EXPECT_EQ(run_afresh(source("2")), 2);
  EXPECT_EQ(run_afresh(source("2"), {.num_warps = 2}), 2);
  EXPECT_EQ(run_afresh(source("2"), {.fuse_multiply_add = false}), 2);
  EXPECT_EQ(sandbox_.compiles(), 4);
}

TEST_P(Cache, IsPrivateAndMendsAnEntryThatIsTornOrNotPrivate) {
  run_afresh(source("3"));
  ASSERT_EQ(sandbox_.cache_entries().size(), 1U);
  const std::string entry = sandbox_.cache_entries().front();
  for (const std::string& path : {entry, cache_folder()}) {
    struct stat status {};
    stat(path.c_str(), &status);
    EXPECT_EQ(status.st_mode & 077, 0U) << path;
  }
  write_file(entry, read_file(entry).value().substr(0, 500));
  EXPECT_EQ(run_afresh(source("3")), 3);
  chmod(entry.c_str(), 0666);
  EXPECT_EQ(run_afresh(source("3")), 3);
  EXPECT_EQ(sandbox_.compiles(), 3);
  EXPECT_EQ(run_afresh(source("3")), 3);
  EXPECT_EQ(sandbox_.disk_hits(), 1);
}

TEST_P(Cache, ThatCannotBeWrittenIsOnlyAMiss) {
  const test::ScopedVariable folder("TILEWRIGHT_CACHE_DIR", source("4") + "/not a folder");
  EXPECT_EQ(run_afresh(source("4")), 4);
  EXPECT_EQ(run_afresh(source("4")), 4);
  EXPECT_EQ(sandbox_.compiles(), 2);
}

}  // namespace
}  // namespace tw::runtime
