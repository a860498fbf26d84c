// Dots of bytes and of bf16, which the highest instruction sets take a word at a time.
#include <gmock/gmock.h>

#include "cpu/words.hpp"

#include "cpu/harness.hpp"

namespace tw::test {
namespace {

using testing::HasSubstr;
using testing::Not;

using enum cpu::Feature;

TW_ON_ISAS(Words, Avx2, AvxVnni, Avx512Bf16, NeonDot, NeonBf16);
TW_ON_ISAS(Tiles, Amx);
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Tiles);

struct Element {
  const char* name;
  int least;
  int greatest;
};

constexpr Element kSigned{"char", -128, 127};
constexpr Element kUnsigned{"unsigned char", 0, 255};
constexpr Element kBrain{"bfloat16", -9, 9};

/// `fill` is what a gives outside its matrix.
std::string product(const Element& a, const Element& b, int tk, int fill = 0, int tm = 21, int tn = 83) {
  const bool is_mixed = a.least != b.least;
  return fmt::format(
      R"(__global__ void k({2}* c, {0}* a, {1}* b, int M, int N, int K, int am, int ak, int bk, int bn) {{
    auto m = (get_program_id(0) * {6} + 0 ... {6})[:, newaxis];
    auto n = (get_program_id(1) * {7} + 0 ... {7})[:, newaxis];
    {2} sum[{6}, {7}] = 0;
    for (int first = 0; first < K; first += {3}) {{
      auto k = first + 0 ... {3};
      {0} left[{6}, {3}] = m < M && k < K ? *(a + m * am + k * ak) : {4};
      auto right = ^*?(n < N && k < K)(b + k * bk + n * bn);
      sum += {5}left @ {5}right;
    }}
    *?(m < M && ^n < N)(c + m * N + ^n) = sum;
  }})",
      a.name, b.name, a.least == kBrain.least ? "float" : "int", tk, fill, is_mixed ? "(int)" : "", tm, tn);
}

std::vector<Data> operands(const Element& a, const Element& b, int m, bool a_along_k, bool b_along_k) {
  constexpr int kN = 101;
  constexpr int kK = 203;
  return {Data::blank(m * kN),
          Data::whole(m * kK, a.least, a.greatest),
          Data::whole(kK * kN, b.least, b.greatest),
          m,
          kN,
          kK,
          a_along_k ? kK : 1,
          a_along_k ? 1 : m,
          b_along_k ? 1 : kN,
          b_along_k ? kK : 1};
}

TEST_P(Words, ArePackedStraightFromMemoryInEitherOrder) {
  for (const Element& type : {kSigned, kBrain}) {
    for (const bool along_k : {true, false}) {
      const std::string remarks =
          remarks_of(check(product(type, type, 96), {2, 2, 1}, operands(type, type, 23, along_k, along_k)));
      if (cpu::elements_in_word(GetParam(), type.least == kSigned.least ? i8 : bf16) == 1) continue;
      EXPECT_THAT(remarks, HasSubstr(type.least == kSigned.least ? "i8 in registers" : "bf16 in registers"));
      EXPECT_THAT(remarks, Not(HasSubstr("staged")));
    }
  }
}

TEST_P(Words, FloatsArePackedLikeWords) {
  constexpr Element kFloat{"float", kBrain.least, kBrain.greatest};
  for (const bool along_k : {true, false}) {
    check(product(kFloat, kFloat, 40), {2, 2, 1}, operands(kFloat, kFloat, 23, along_k, along_k));
  }
}

TEST_P(Words, BytesMayHaveEitherSign) {
  for (const auto& [a, b] : {std::pair(kUnsigned, kUnsigned), {kUnsigned, kSigned}, {kSigned, kUnsigned}}) {
    const std::string remarks = remarks_of(check(product(a, b, 64), {1, 2, 1}, operands(a, b, 20, true, false)));
    EXPECT_THAT(remarks, HasSubstr(cpu::elements_in_word(GetParam(), i8) == 1 ? "f32 in registers" : "8 in registers"));
  }
}

TEST_P(Words, ADepthThatFillsNoWordAndAFillThatIsNotZero) {
  check(product(kSigned, kSigned, 37, 5), {1, 2, 1}, operands(kSigned, kSigned, 1, true, true));
  check(product(kBrain, kBrain, 5, 1), {1, 2, 1}, operands(kBrain, kBrain, 19, false, false));
}

TEST_P(Words, RowsPastTheMaskAreZerosWhereTheyAreUsed) {
  check(R"(__global__ void k(int* c, char* a, char* b, int M, int N) {
    auto left = *?((0 ... 20)[:, newaxis] < M)(a + AT(20, 70, 70));
    *(c + AT(20, 40, 40)) = left @ *?(0 ... 40 < N)(b + AT(70, 40, N));
  })",
        {1, 1, 1}, {Data::blank(800), Data::whole(3 * 70, -128, 127), Data::whole(70 * 17, -128, 127), 3, 17});
}

TEST_P(Words, AFewRowsTakeInnerProducts) {
  constexpr Element kFloat{"float", kBrain.least, kBrain.greatest};
  constexpr Element kHalf{"half", kBrain.least, kBrain.greatest};
  for (const auto& [a, b] : {std::pair(kSigned, kSigned),
                             {kUnsigned, kUnsigned},
                             {kUnsigned, kSigned},
                             {kBrain, kBrain},
                             {kFloat, kFloat},
                             {kHalf, kHalf}}) {
    const std::string remarks = remarks_of(check(product(a, b, 150, 0, 3), {2, 2, 1}, operands(a, b, 4, true, true)));
    EXPECT_THAT(remarks, HasSubstr("as inner products")) << a.name;
  }
}

TEST_P(Words, Batches) {
  check(batched_product(i8, i8), {1, 1, 1},
        {Data::whole(378, -128, 127), Data::whole(1080, -128, 127), Data::blank(420)});
}

TEST_P(Words, OneRowAndSeveralBlocksOfRowsTakeInnerProductsToo) {
  for (const auto& [type, rows, depth] : {std::tuple(kBrain, 1, 96), {kBrain, 12, 1024}, {kSigned, 16, 2048}}) {
    const std::string source = product(type, type, depth, 0, rows, 24);
    const std::string remarks = remarks_of(check(source, {2, 5, 1}, operands(type, type, rows + 5, true, true)));
    if (cpu::elements_in_word(GetParam(), type.least == kSigned.least ? i8 : bf16) == 1) continue;
    EXPECT_THAT(remarks, HasSubstr("as inner products")) << type.name;
  }
}

TEST_P(Words, FewRowsOfAMayLieAcross) {
  check(product(kSigned, kSigned, 150, 0, 3), {2, 2, 1}, operands(kSigned, kSigned, 4, false, true));
}

TEST_P(Tiles, TakeBf16AndEveryMixOfSigns) {
  for (const auto& [a, b] : {std::pair(kBrain, kBrain),
                             {kSigned, kSigned},
                             {kUnsigned, kUnsigned},
                             {kUnsigned, kSigned},
                             {kSigned, kUnsigned}}) {
    const std::string remarks =
        remarks_of(check(product(a, b, 128, 0, 48, 80), {2, 2, 1}, operands(a, b, 53, true, true)));
    EXPECT_THAT(remarks, HasSubstr("in AMX tiles")) << a.name;
  }
}

TEST_P(Tiles, TakeEitherOrderAndAnyDepth) {
  check(product(kBrain, kBrain, 37, 1, 16, 16), {2, 7, 1}, operands(kBrain, kBrain, 19, false, false));
  check(product(kSigned, kSigned, 70, 0, 32, 64), {1, 2, 1}, operands(kSigned, kSigned, 3, false, true));
}

TEST_P(Tiles, StartFromZeroWithoutAnAddend) {
  check(R"(__global__ void k(float* c, bfloat16* a, bfloat16* b) {
    *(c + AT(32, 48, 48)) = (bfloat16)(*(a + AT(32, 16, 16)) + 1) @ *(b + AT(16, 48, 48));
  })",
        {1, 1, 1}, {Data::blank(32 * 48), Data::whole(32 * 16), Data::whole(16 * 48)});
}

TEST_P(Tiles, LeaveOtherShapesToVectors) {
  const cpu::Compiled compiled =
      check(product(kBrain, kBrain, 96), {2, 2, 1}, operands(kBrain, kBrain, 23, true, true));
  EXPECT_THAT(remarks_of(compiled), HasSubstr("bf16 in registers"));
}

}  // namespace
}  // namespace tw::test
