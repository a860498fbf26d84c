// Exported kernels on real devices. tests/driver holds their launches against the library's.
#include <sys/wait.h>
#include <unistd.h>

#include "helpers/exported.hpp"
#include "runtime/gpu/driver.hpp"
#include "serving/fixture.hpp"

namespace tw {
namespace {

using std::int64_t;
using testing::ElementsAre;

class Export : public Serving {
 protected:
  void SetUp() override {
    Serving::SetUp();
    if (IsSkipped() || device().kind() != Device::Kind::Cuda) return;
    context_.emplace(runtime::cu::driver(), runtime::cu::primary_context(0));
  }

  static test::Exported exported(const std::string& words) {
    const int arch = device().compute_capability();
    return {TOOL_PATH, words + " --target " + (arch == 0 ? "cpu" : "sm_" + std::to_string(arch))};
  }

  static std::string refusal(const std::string& words) {
    try {
      exported(words);
    } catch (const std::runtime_error& error) {
      return error.what();
    }
    return "";
  }

  std::string file(const std::string& name, const std::string& text) const {
    write_file(sandbox_.folder / name, text);
    return sandbox_.folder / name;
  }

  /// One instruction set is enough where the choice among them is not the subject.
  test::ScopedVariable isa_{"TILEWRIGHT_CPU_ISA", "portable"};
  std::optional<runtime::cu::ContextScope> context_;
};
INSTANTIATE_TEST_SUITE_P(, Export, testing::Values("cpu", "cuda"), test::device_label);

TEST_P(Export, PicksAmongConstantsAndAlignments) {
  const test::Exported add = exported(
      "examples/add.tc TYPE=f32 -D BLOCK=1024 'z=f32[64]' 'x=f32[64]' 'y=f32[64]' n=64 --general --also 'TYPE=i32 "
      "BLOCK=256 z=i32[64] x=i32[64] y=i32[64]'");
  EXPECT_THAT(add.header(), AllOf(HasSubstr("int64_t /* BLOCK */"), HasSubstr("const char* /* TYPE */")));
  EXPECT_EQ(add.load(), "");
  const Stream stream = Stream::create(device());
  for (const DType type : {f32, i32}) {
    for (const int skip : {0, 1}) {
      const Tensor x = Tensor::filled(stream, type, {4096}, Distribution::sequential(0, 1));
      const Tensor z = Tensor::zeros(stream, type, {4096});
      const int64_t block = type == f32 ? 1024 : 256;
      const int* from = static_cast<int*>(x.data()) + skip;
      EXPECT_EQ(add.launch(stream.native(), 4096 / block, 1, 1, z.data(), from, from, 4096 - skip, block,
                           name_of(type).data()),
                "");
      stream.synchronize();
      const std::vector<double> sums = z.to_vector<double>();
      for (int i = 0; i < 4096; ++i) ASSERT_EQ(sums[i], i + skip < 4096 ? 2 * (i + skip) : 0) << i;
    }
  }
  void* const none = nullptr;
  EXPECT_EQ(add.launch(nullptr, 1, 1, 1, none, none, none, 0, int64_t{256}, "f32"),
            "1: no specialization of add has those values of 'BLOCK', 'TYPE'");
  EXPECT_THAT(add.launch(nullptr, -1, 1, 1, none, none, none, 0, int64_t{256}, "i32"), HasSubstr("1: each side"));
  EXPECT_EQ(add.launch(nullptr, 1, 0, 1, none, none, none, 0, int64_t{256}, "i32"), "");
}

TEST_P(Export, AProductHasTheBitsOfTheLibrarysInEachConfiguration) {
  const test::ScopedVariable isa("TILEWRIGHT_CPU_ISA", "");
  const int m = 1000, n = 264, k = 200;
  const test::Exported matmul = exported(fmt::format(
      "examples/matmul.tc TYPE=bf16 OUT=f32 -D TK=64 --config TM=128,TN=128 --config TM=64,TN=64 --unaliased "
      "'c=f32[8]' 'a=bf16[8]' 'b=bf16[8]' M={0} N={1} K={2} a_m={2} a_k=1 b_k={1} b_n=1",
      m, n, k));
  const Tensor a = Tensor::filled(device(), bf16, {m, k}, Distribution::uniform(-1, 1), 1);
  const Tensor b = Tensor::filled(device(), bf16, {k, n}, Distribution::uniform(-1, 1), 2);
  for (const int64_t side : {64, 128}) {
    const Tensor ours = zeros({m, n}, f32), theirs = zeros({m, n}, f32);
    const int64_t tiles = cdiv<int64_t>(m, side) * cdiv<int64_t>(n, side);
    EXPECT_EQ(matmul.launch(nullptr, tiles, 1, 1, ours.data(), a.data(), b.data(), m, n, k, k, 1, n, 1, side, side),
              "");
    Module::load("examples/matmul.tc", {{"TYPE", bf16}, {"OUT", f32}, {"TM", side}, {"TN", side}, {"TK", 64}})
        .kernel()
        .launch(device(), tiles, theirs, a, b, m, n, k, k, 1, n, 1);
    EXPECT_NE(ours.to_vector<float>().back(), 0);
    EXPECT_TRUE(ours.to_vector<float>() == theirs.to_vector<float>()) << side;
    EXPECT_EQ(matmul.launch(nullptr, 1, 1, 1, ours.data(), a.data(), b.data(), m, n, k, k, 1, n, 2, side, side),
              "1: argument 'b_n' of matmul fits no specialization: the most general needs it to be 1");
  }
}

TEST_P(Export, ATritonKernelKeepsToTheValuesThatItsHeuristicsRead) {
  const test::Exported normalize = exported("examples/layer_norm.py 'y=f32[4]' 'x=f32[4]' width=2 --also width=4");
  const Tensor x = Tensor::from<float>(device(), {1, 3, 8, 4});
  const Tensor y = Tensor::like(x);
  EXPECT_EQ(normalize.launch(nullptr, 2, 1, 1, y.data(), x.data(), 2), "");
  EXPECT_THAT(y.to_vector<float>(), testing::Pointwise(testing::FloatNear(1e-4), {-1, 1, 1, -1}));
  EXPECT_THAT(normalize.launch(nullptr, 1, 1, 1, y.data(), x.data(), 3), HasSubstr("1: argument 'width' of normalize"));
}

TEST_P(Export, EveryKindOfScalarArrivesWhateverItsName) {
  const test::Exported kernel = exported(file("k.tc", R"(
      __global__ void k(double* stream, bool errno, int8 grid_x, uint64 linux, half a0, float friend, double NULL_) {
        stream[0] = errno; stream[1] = grid_x; stream[2] = linux; stream[3] = a0; stream[4] = friend; stream[5] = NULL_;
        if (get_program_id(1) == 69999) stream[6] = get_num_programs(1);
      })"));
  const Tensor out = zeros({7}, f64);
  EXPECT_EQ(kernel.launch(nullptr, 1, 70000, 1, out.data(), true, std::int8_t{-3}, std::uint64_t{1} << 63,
                          std::uint16_t{0xC100}, 1.5F, 0.1),
            "");
  EXPECT_THAT(out.to_vector<double>(), ElementsAre(1, -3, 0x1p63, -2.5, 1.5, 0.1, 70000));
}

TEST_P(Export, AProgramThatTakesAClusterRuns) {
  const test::Exported kernel = exported(file(
      "k.tc", "__global__ void k(int* x) { auto i = get_program_id(1) * 32768 + 0 ... 32768; x[i] = x[i][max]; }"));
  const Tensor x = Tensor::filled(device(), i32, {65536}, Distribution::sequential(0, 1));
  EXPECT_EQ(kernel.launch(nullptr, 1, 2, 1, x.data()), "");
  EXPECT_EQ(x.to_vector<int>()[5], 32767);
  EXPECT_EQ(x.to_vector<int>()[40000], 65535);
}

TEST_P(Export, WhatCannotBeExportedSaysWhy) {
  EXPECT_THAT(refusal(file("k.tc", "__global__ void k(int n) {\n assert(n > 0); }")), HasSubstr("k.tc:2:"));
  EXPECT_THAT(refusal("examples/add.tc TYPE=f32 -D BLOCK=8 --checked"), HasSubstr("a checked kernel"));
  EXPECT_THAT(refusal(file("k.tc", "__global__ void k(T n) {}") + " T=i32 --also T=f32"),
              HasSubstr("cannot serve both k(i32 n) and k(f32 n)"));
  EXPECT_THAT(refusal("examples/add.tc TYPE=f32 -D BLOCK=8 --also n"), HasSubstr("'n' should be NAME=VALUE"));
}

TEST_P(Export, RunsInAForkedChild) {
  if (device().kind() == Device::Kind::Cuda) GTEST_SKIP() << "CUDA does not survive a fork";
  const test::Exported kernel = exported(file("k.tc", "__global__ void k(int* x) { atomic_add(x, 1); }"));
  int visits = 0;
  kernel.launch(nullptr, 50, 1, 1, &visits);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    kernel.launch(nullptr, 50, 1, 1, &visits);
    _exit(visits);
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), 100);
}

}  // namespace
}  // namespace tw
