#include <sys/stat.h>

#include "runtime/kernel/bound_program.hpp"
#include "runtime/serving/known_faults.hpp"
#include "serving/fixture.hpp"

namespace tw {
namespace {

using testing::IsEmpty;

constexpr const char* kStored = "tests/serving/release-0.1.bundle";

struct NoCompiler {
  test::ScopedVariable path{"PATH", "/nowhere"};
  test::ScopedVariable named{"TILEWRIGHT_CC", ""};
  test::ScopedVariable cache{"TILEWRIGHT_CACHE_SIZE", "0"};
};

class Bundles : public Serving {
 protected:
  void save_and_restart() {
    save_bundle(path_);
    restart();
  }

  /// Changes what a saved bundle says of its variants.
  void edit(const std::function<void(runtime::BundledVariant&)>& change) {
    runtime::Bundle bundle = runtime::decode_bundle(read_file(path_).value(), path_);
    for (runtime::BundledVariant& variant : bundle.variants) change(variant);
    replace_file(path_, runtime::encode_bundle(bundle));
  }

  static int incremented(const Kernel& kernel, int step = 1) {
    const Tensor x = zeros({64});
    kernel.launch(device(), 1, x, step, 32);
    return x.to_vector<int>().front();
  }

  const std::string path_ = sandbox_.folder / "a warm-up.bundle";
};
INSTANTIATE_TEST_SUITE_P(, Bundles, testing::Values("cpu", "cuda"), test::device_label);

TEST_P(Bundles, RunWithNoCompilerAndNoCache) {
  increment_by(1).precompile(device());
  incremented(increment_by(2));
  save_and_restart();
  struct stat status {};
  stat(path_.c_str(), &status);
  EXPECT_EQ(status.st_mode & 0222, 0U);

  const NoCompiler bare;
  load_bundle(path_);
  EXPECT_EQ(incremented(increment_by(2)), 2);
  if (device().kind() == Device::Kind::Cuda) freeze();
  EXPECT_EQ(incremented(increment_by(1)), 1);
  freeze();
  EXPECT_THAT(error_of([] { incremented(increment_by(2), 2); }), HasSubstr("argument 'step'"));
  EXPECT_THAT(error_of([] { incremented(increment_by(3)); }), HasSubstr("no bundle has it"));
  EXPECT_EQ(sandbox_.compiles(), 2);
  EXPECT_THAT(sandbox_.warnings, IsEmpty());
}

TEST_P(Bundles, KnowTileCByItsWordsWhenAnotherReleaseLowersItOtherwise) {
  incremented(increment_by(1));
  save_and_restart();
  edit([](runtime::BundledVariant& variant) { variant.name.code += " of another release"; });
  load_bundle(path_);
  freeze();
  EXPECT_EQ(incremented(Module::parse(std::string("// Moved.\n#define AMOUNT 1\n") + kIncrement, {}, "b.tc").kernel()),
            1);
  EXPECT_THROW(incremented(increment_by(2)), CallError);
  EXPECT_THROW(incremented(Module::parse(kIncrement, {{"AMOUNT", 1}}).kernel({}, {.num_warps = 2})), CallError);
}

TEST_P(Bundles, TellApartTheKernelsOfFilesThatImportEachOther) {
  const auto write = [&](const std::string& name, const std::string& other, const std::string& digit) {
    write_file(sandbox_.folder / (name + ".py"),
               "import triton\nimport triton.language as tl\nimport " + other + "\nV = " + digit +
                   "\n@triton.jit\ndef k(x, step, n):\n    tl.store(x, V * 10 + " + other + ".V)\n");
  };
  write("fwd", "bwd", "1");
  write("bwd", "fwd", "2");
  EXPECT_EQ(incremented(Module::load(sandbox_.folder / "fwd.py").kernel()), 12);
  save_and_restart();
  load_bundle(path_);
  EXPECT_EQ(incremented(Module::load(sandbox_.folder / "bwd.py").kernel()), 21);
  freeze();
  EXPECT_EQ(incremented(Module::load(sandbox_.folder / "fwd.py").kernel()), 12);
}

TEST_P(Bundles, PreferTheCodeOfALaterCompiler) {
  const auto kernel = [] {
    return Module::parse("__global__ void k(int* x __noalias, int step, int n) { *(int*)(long)x = 7; }").kernel();
  };
  incremented(kernel());
  const std::string fresh = sandbox_.folder / "fresh.bundle";
  save_bundle(fresh);
  save_and_restart();
  edit([](runtime::BundledVariant& variant) { variant.revision = 0; });
  load_bundle(path_);
  save_and_restart();
  load_bundle(path_);
  freeze();
  EXPECT_THAT(error_of([&] { incremented(kernel()); }), HasSubstr("lost the origin of a pointer at kernel.tc:1:"));
  load_bundle(fresh);
  EXPECT_EQ(incremented(kernel()), 7);
}

TEST(KnownFaults, OfHopperNeedATileThatFeedsADotAndMore) {
  const auto fault_of = [](const char* more, int arch) {
    const Kernel kernel = Module::parse(R"(__global__ void k(float* o, half* keys, int n) {
      int at[64, 64] = (0 ... 64)[:, newaxis] * 64 + (0 ... 64)[newaxis, :];
      half q[64, 64] = *(keys + at);
      float sum[64, 64] = 0, total[64, 64] = 0;
      for (int t = 0; t < n; ++t) {
        half key[64, 64] = *?(at < n - t * 4096)(keys + t * 4096 + at);
        half scores[64, 64] = q @ key;
        sum += scores @ key;
        MORE;
      }
      *(o + at) = sum + total;
    })",
                                        {{"MORE", more}})
                              .kernel();
    const runtime::BundledVariant old{.target = {Device::Kind::Cuda, arch}, .revision = 0};
    return runtime::known_fault(runtime::BoundProgram(kernel).program().lowered(), old).has_value();
  };
  EXPECT_TRUE(fault_of("total += key", 90));
  EXPECT_FALSE(fault_of("total += key", 80));
  EXPECT_FALSE(fault_of("total += scores", 90));
}

TEST_P(Bundles, ForAnotherMachineAreExplainedAndCanBeExtended) {
  incremented(increment_by(1));
  save_and_restart();
  edit([](runtime::BundledVariant& variant) { variant.target = {Device::Kind::Cuda, 75}; });
  load_bundle(path_);
  freeze();
  EXPECT_THAT(error_of([] { incremented(increment_by(1)); }), HasSubstr("the bundles have it only for sm_75"));
  thaw();
  EXPECT_EQ(incremented(increment_by(1)), 1);
  save_bundle(path_);
  EXPECT_EQ(std::ranges::count(runtime::decode_bundle(read_file(path_).value(), path_).variants, "increment",
                               &runtime::BundledVariant::kernel),
            2);
}

TEST_P(Bundles, HoldWhatTuningChose) {
  const auto tuned = [] {
    const std::string source =
        "__global__ void k(int* x, int step, int n) { for (int i = 0; i < ROUNDS; ++i) atomic_add(x, 1); }";
    return Module::parse(source).kernel({}, {.configs = {{{{"ROUNDS", 200000}}}, {{{"ROUNDS", 1}}}}});
  };
  const int chosen = incremented(tuned());
  save_and_restart();
  const NoCompiler bare;
  const test::Sandbox elsewhere;
  load_bundle(path_);
  freeze();
  EXPECT_EQ(incremented(tuned()), chosen);
  EXPECT_EQ(runtime::decode_bundle(read_file(path_).value(), path_).choices.size(), 1U);
}

TEST_P(Bundles, OfTheFirstRelease) {
  if (device().kind() == Device::Kind::Cuda && device().compute_capability() != 90) GTEST_SKIP() << "it is for sm_90";
  const Tensor a = Tensor::filled(device(), f16, {100, 128}, Distribution::sequential(1, 0));
  const Tensor c = zeros({100, 64}, f32);
  const NoCompiler bare;
  load_bundle(kStored);
  freeze();
  Module::load("tests/serving/release-0.1.tc").kernel().launch(device(), 2, c, a, a, 100, 128);
  Module::load("tests/serving/release-0.1.py").kernel().launch(device(), 25, c, 0.5, 6400, 256);
  EXPECT_THAT(c.to_vector<float>(), Each(64));
}

class BundleFiles : public Bundles {};
INSTANTIATE_TEST_SUITE_P(, BundleFiles, testing::Values("cpu"), test::device_label);

TEST_P(BundleFiles, NeverRunInstructionsThatTheProcessorLacks) {
  incremented(increment_by(1));
  save_and_restart();
  edit([](runtime::BundledVariant& variant) { variant.target.isa = cpu::Feature::Avx2; });
  const test::ScopedVariable older("TILEWRIGHT_CPU_ISA", "portable");
  load_bundle(path_);
  freeze();
  EXPECT_THAT(error_of([] { incremented(increment_by(1)); }), HasSubstr("only for avx2"));
}

TEST_P(BundleFiles, KeepEveryPartOfALaunchPlan) {
  const runtime::Bundle stored = runtime::decode_bundle(read_file(kStored).value(), kStored);
  for (const runtime::Bundle& bundle : {stored, runtime::decode_bundle(runtime::encode_bundle(stored), "")}) {
    const auto product = std::ranges::find_if(bundle.variants, [](const runtime::BundledVariant& one) {
      return one.kernel == "product" && one.target.arch == 90;
    });
    ASSERT_NE(product, bundle.variants.end());
    const LaunchPlan& plan = product->variant->plan;
    EXPECT_GT(plan.shared_bytes, 16384);
    EXPECT_FALSE(plan.may_start_early) << "its code does not wait for the kernel before it";
    const TensorMap map = plan.tensor_maps.at(0).evaluate(std::vector<Bits>{0x1000, 0x2000, 0x3000, 100, 128}).value();
    EXPECT_THAT(map, testing::FieldsAre(2, 2, 128, 0x2000, testing::ElementsAre(128, 100, 0, 0, 0),
                                        testing::ElementsAre(2, 256, 0, 0, 0), testing::ElementsAre(64, 64, 0, 0, 0)));
  }
}

TEST_P(BundleFiles, ThatCannotBeUsedSayWhy) {
  const std::string bytes = read_file(kStored).value();
  const auto error_for = [&](const std::string& contents) {
    write_file(path_, contents);
    return error_of([&] { load_bundle(path_); });
  };
  EXPECT_THAT(error_of([&] { load_bundle(path_); }), HasSubstr("cannot read " + path_));
  EXPECT_THAT(error_for(""), HasSubstr("is not a bundle"));
  EXPECT_THAT(error_for(bytes.substr(0, bytes.size() - 1)), HasSubstr("damaged or cut short"));
  EXPECT_THAT(error_for(std::string(bytes).replace(9000, 3, "???")), HasSubstr("damaged or cut short"));
  EXPECT_THAT(error_for("tilewright bundle 99\n"), HasSubstr("has version 99"));
  incremented(increment_by(1));
  EXPECT_THAT(error_of([&] { save_bundle(path_ + "/within"); }), HasSubstr("cannot write"));
}

}  // namespace
}  // namespace tw
