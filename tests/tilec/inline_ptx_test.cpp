#include <numeric>

#include "helpers/errors.hpp"
#include "ir/text.hpp"
#include "tilec/harness.hpp"

namespace tw::test {
namespace {

using testing::HasSubstr;

constexpr int kSize = 1000;

constexpr const char* kSource = R"ptx(__global__ void k(int* out, const int* in) {
  auto i = 0 ... 1000;
  auto x = in[i];
  out[i] = inline_ptx<float>("fma.rn.f32 $0, $1, $1, $2; // \"100%\" \\ $$\n", "=f,f,f", 1, (float)x, 1.f);
  out[1000 + i] = inline_ptx<char>("not.b32 $0, ${1};", "=r,r", 4, (char)x);
  out[2000 + i] = inline_ptx<half>("add.f16x2 $0, $2, $2; add.f16x2 $1, $3, $3;", "=r,=r,r,r", 4, (half)x);
  auto both = inline_ptx<long[2]>("cvt.s64.s16 $0, $2; neg.s64 $1, $0;", "=&l, =l, h, ~{memory}", 1, (short)x);
  out[3000 + i] = split(both, 0) * 3 + split(both, 1);
  out[4000 + i] = inline_ptx<int>("@$2 add.s32 $0, $0, $3;", "=r,0,b,n", 1, x, x % 2 == 1, 5);
  out[5000 + i] = inline_ptx<bool>("setp.gt.s32 $0, $1, 6;", "=b,r", 1, x);
})ptx";

class InlinePtx : public OnEachDevice {};
TW_ON_EACH_DEVICE(InlinePtx);

TEST_P(InlinePtx, ArithmeticRunsEverywhere) {
  std::vector<int> in(kSize);
  std::iota(in.begin(), in.end(), 0);
  std::vector<int> out(6 * kSize);
  run(device(), kSource, 1, {out, in});
  for (int x = 0; x < kSize; ++x) {
    const int expected[] = {x * x + 1, static_cast<std::int8_t>(~x), 2 * x, 2 * x, x + x % 2 * 5, x > 6 ? 1 : 0};
    for (int row = 0; row < count(expected); ++row) ASSERT_EQ(out[row * kSize + x], expected[row]) << row << ", " << x;
  }
}

TEST_P(InlinePtx, WhatOnlyAGpuHasIsRefusedElsewhere) {
  const char* source =
      R"(__global__ void k(int* out) { *out = inline_ptx_volatile<int>("mov.u32 $0, %nctaid.x;", "=r", 1); })";
  std::vector<int> out(1);
  const std::string error = error_of([&] { run(device(), source, 1, {out}); });
  if (device().kind() == Device::Kind::Cuda) {
    EXPECT_EQ(out[0], 1) << error;
  } else {
    EXPECT_THAT(error,
                HasSubstr("kernel.tc:1:38: error: this inline PTX runs only on a CUDA GPU, because of 'mov.u32"));
  }
}

TEST(Nvrtc, CompilesInlinePtx) {
  TW_SKIP_IF(why_no_nvrtc());
  compile_for_gpus(kSource);
  compile_for_gpus(R"(__global__ void k(float* c, half* a, int depth) {
    auto at = (0 ... 64)[:, newaxis] * 64 + 0 ... 64;
    float acc[64, 64] = 0;
    for (int k = 0; k < depth; ++k) acc += inline_ptx<half>("neg.f16x2 $0, $1;", "=r,r", 2, a[at + k]) @ a[at + k * 4096];
    c[at] = acc + inline_ptx_volatile<int>("mov.u32 $0, %clock;", "=r", 1);
  })");
}

TEST(IrText, KeepsInlinePtxAndMessages) {
  for (const char* source : {kSource, R"(void k(int n) { assert(n, "a \"b\"\n"); print_hex("", n, 0 ... 2); })"}) {
    const std::string text = ir::print(lower(source));
    EXPECT_EQ(ir::print(ir::parse(text, "k.ir")), text);
  }
}

TEST(Intrinsics, ExplainMistakes) {
  const std::pair<const char*, const char*> mistakes[] = {
      {R"(inline_ptx<int>("", "=r", 1, n))", "has 1 constraints, but its results and operands take 2 registers"},
      {R"(inline_ptx<int>("", "r,r", 1, n))", "'r' of $0 in the inline PTX is a result's"},
      {R"(inline_ptx<int>("", "=r,r", 1, p))", "too narrow for 64 bits"},
      {R"(inline_ptx<int>("", "=r,n", 1, n))", "needs an integer constant"},
      {R"(inline_ptx<int>("", "=,r", 1, n))", "is none of"},
      {R"(inline_ptx<int>("", "=r,1", 1, n))", "must name a result"},
      {R"(inline_ptx<int>("$2", "=r,r", 1, n))", "must name one of $0 to $1"},
      {R"(inline_ptx<half>("", "=r", 3))", "a pack of 3 does not fill whole registers with f16"},
      {R"(inline_ptx<int>("", "=r", 0))", "from 1 to 64, not 0"},
      {R"(assert(n, n))", "'assert' takes a condition"},
      {R"(print(n))", "'print' takes a string"},
      {R"(atomic_add(p, 1, "strong"))", "'strong' is no memory order"},
      {R"(atomic_add(p, 1, "relaxed", "all"))", "'all' is no scope"},
      {R"(atomic_add(p, "relaxed", 1))", "ends with its order and its scope"},
      {"cast_rz<int>(1.5)", "only from a number to a float"},
      {"reduce(0 ... 4, max)", "the name of a function of yours"},
      {"reduce(n, loads)", "int has no axis -1"},
      {"scan(p + 0 ... 4, loads)", "with no memory and no loop"},
      {"reduce(0 ... 4, 0 ... 4, loads, loads)", "'loads' takes 2 arguments, not 4"},
      {"split(0 ... 3, 0)", "its last extent must be 2"},
      {"permute(0 ... 3, 1)", "does not name each axis"},
      {"cat(0 ... 3, reshape(0 ... 3, 1, 3))", "cannot concatenate"},
      {"topk(0 ... 3, 4)", "from 1 to 3"},
      {"rand(1.5, 0)", "must be an integer"},
  };
  for (const auto& [call, message] : mistakes) {
    EXPECT_THAT(mistake_in(fmt::format("__device__ auto loads(auto a, auto b) {{ return a + *b; }}\n"
                                       "__global__ void k(int* p, int n) {{ {}; }}",
                                       call)),
                HasSubstr(message));
  }
}

}  // namespace
}  // namespace tw::test
