// The values are those that the PTX ISA gives. On a GPU the same table checks them against the hardware.
#include <fmt/format.h>

#include <bit>

#include "triton/harness.hpp"

namespace tw::triton {
namespace {

using Word = std::uint32_t;

constexpr Word of(float value) { return std::bit_cast<Word>(value); }

struct Case {
  std::string text;  ///< $0 is the result.
  std::array<Word, 3> operands;
  Word expected;
  Word slack = 0;  ///< In units of the last place.
};

std::string narrow(const std::string& instruction) {
  return "{ .reg .b16 h, g; cvt.u16.u32 g, $1; " + instruction + "; cvt.u32.u16 $0, h; }";
}

const std::vector<Case> kCases = {
    {"tanh.approx.f32 $0, $1;", {of(0.5F)}, of(0.46211716F), 1 << 13},
    {"ex2.approx.ftz.f32 $0, $1;", {of(0.5F)}, of(1.41421356F), 4},
    {"ex2.approx.ftz.f32 $0, $1;", {of(-130)}, 0},
    {"ex2.approx.f16x2 $0, $1;", {0x4000'3C00}, 0x4400'4000},
    {"lg2.approx.f32 $0, $1;", {of(10)}, of(3.32192809F), 4},
    {"rcp.approx.ftz.f32 $0, $1;", {of(-8)}, of(-0.125F), 1},
    {"mul.rn.f32 $0, $1, 0f3FC00000; /* ; */ add.f32 $0, $0, -1.5;", {of(3)}, of(3)},
    {"max.NaN.xorsign.abs.f32 $0, $1, $2;", {of(-2), of(3)}, of(-3)},
    {"mul.rn.bf16x2 $0, $1, $2;", {0x4000'C040, 0x4000'4000}, 0x4080'C0C0},
    {"prmt.b32 $0, $1, $2, 0x7F40;", {0x0302'0100, 0x8706'0504}, 0x87FF'0400},
    {"lop3.b32 $0, $1, $2, $3, 0xEA;", {0xF0F0'1234, 0x0FF0'00FF, 0x0000'8000}, 0x00F0'8034},
    {"shr.s32 $0, $1, $2;", {0x8000'0000, 40}, 0xFFFF'FFFF},
    {"shl.b32 $0, $1, $2;", {1, 32}, 0},
    {"bfe.s32 $0, $1, 4, 4;", {0x0000'01E0}, 0xFFFF'FFFE},
    {"mad.hi.u32 $0, $1, $2, 0b11;", {0x8000'0000, 6}, 6},
    {"{ .reg .pred p; setp.ltu.f32 p, $1, $2; selp.b32 $0, 7, 010, p; @!p add.s32 $0, $0, -1; }", {of(2), of(1)}, 7},
    {"{ .reg .b16 a, b; mov.b32 {a, b}, $1; mov.b32 $0, {b, a}; }", {0x1234'5678}, 0x5678'1234},
    {"cvt.rni.s32.f32 $0, $1;", {of(-2.5F)}, 0xFFFF'FFFE},
    {"cvt.rpi.f32.f32 $0, $1;", {of(1.25F)}, of(2)},
    {"cvt.rzi.s32.f32 $0, $1;", {of(1e20F)}, 0x7FFF'FFFF},
    {"cvt.sat.s8.s32 $0, $1;", {0xFFFF'FE00}, 0xFFFF'FF80},
    {"cvt.rna.tf32.f32 $0, $1;", {0x3F80'1000}, 0x3F80'2000},
    {"cvt.rn.relu.f16x2.f32 $0, $1, $2;", {of(1), of(-3)}, 0x3C00'0000},
    {"cvt.rz.bf16x2.f32 $0, $1, $2;", {0x3F80'FFFF, of(2)}, 0x3F80'4000},
    {narrow("cvt.rn.satfinite.f16.f32 h, $1"), {of(1e6F)}, 0x7BFF},
    {narrow("cvt.rn.satfinite.e4m3x2.f32 h, $1, $2"), {of(1000), of(-1)}, 0x7EB8},
    {narrow("cvt.rn.f16x2.e5m2x2 $0, g; cvt.u16.u32 h, $0"), {0x403C}, 0x3C00},
};

/// Blackwell has these.
const std::vector<Case> kMicroscalingCases = {
    {"{ .reg .b8 b; cvt.rn.satfinite.e2m1x2.f32 b, $1, $2; cvt.u32.u8 $0, b; }", {of(-2.5F), of(100)}, 0xC7},
    {"{ .reg .b8 b; cvt.u8.u32 b, $1; cvt.rn.f16x2.e2m1x2 $0, b; }", {0x93}, 0xB800'3E00},
    {narrow("cvt.rp.satfinite.ue8m0x2.f32 h, 0.0, $1"), {of(4.5F)}, 130},
};

class Ptx : public OnDevice {
 protected:
  static void check(const std::vector<Case>& cases) {
    std::string source = "\n@triton.jit\ndef k(x):\n";
    std::vector<Word> words;
    for (const Case& one : cases) {
      source += fmt::format(
          " tl.store(x + {0}, tl.inline_asm_elementwise('{1}', '=r,r,r,r', [tl.load(x + {0} + i) for i in (0, 1, 2)], "
          "tl.uint32, True, 1))\n",
          words.size(), one.text);
      words.insert(words.end(), one.operands.begin(), one.operands.end());
    }
    run(source, 1, {words});
    for (std::size_t i = 0; i < cases.size(); ++i)
      EXPECT_NEAR(words[3 * i], cases[i].expected, cases[i].slack) << cases[i].text;
  }
};
TW_ON_EACH_DEVICE(Ptx);

TEST_P(Ptx, EachInstructionGivesItsValue) {
  const int arch = device().compute_capability();
  if (arch != 0 && arch < 90) GTEST_SKIP() << "it needs sm_90";
  check(kCases);
  if (arch == 0 || arch >= 100) check(kMicroscalingCases);
}

TEST_P(Ptx, AFunctionThatCombinesMayHoldIt) {
  Floats x = {1, -9, 3, 4};
  run(R"(
@triton.jit
def larger(a, b):
    return tl.inline_asm_elementwise("max.NaN.xorsign.abs.f32 $0, $1, $2;", "=r,r,r", [a, b], tl.float32, True, 1)
@triton.jit
def k(x):
    tl.store(x, tl.reduce(tl.load(x + tl.arange(0, 4)), 0, larger))
)",
      1, {x});
  EXPECT_EQ(x[0], -9);
}

TEST_P(Ptx, NarrowElementsShareARegister) {
  std::vector<std::uint8_t> x = counting<std::uint8_t>(8);
  run(R"(
@triton.jit
def k(x):
    p = x + tl.arange(0, 8)
    low, high = tl.inline_asm_elementwise("and.b32 $0, $2, 0x03030303; shl.b32 $1, $2, 4;", "=&r,=&r,r", [tl.load(p)],
                                          dtype=(tl.uint8, tl.uint8), is_pure=True, pack=4)
    tl.store(p, low + high)
)",
      1, {x});
  EXPECT_THAT(x, ElementsAre(0, 17, 34, 51, 64, 81, 98, 115));
}

}  // namespace
}  // namespace tw::triton
