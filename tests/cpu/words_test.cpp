// Dots of bytes and of bf16, which the highest instruction sets take a word at a time.
#include <gmock/gmock.h>

#include "cpu/harness.hpp"

namespace tw::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Words : public OnEachIsa {};
INSTANTIATE_TEST_SUITE_P(, Words, testing::Values(cpu::Isa::Avx2, cpu::Isa::Avx512Bf16),
                         [](const auto& info) { return std::string(cpu::name_of(info.param)); });

struct Element {
  const char* name;
  int least;
  int greatest;
};

constexpr Element kSigned{"char", -128, 127};
constexpr Element kUnsigned{"unsigned char", 0, 255};
constexpr Element kBrain{"bfloat16", -9, 9};

/// `fill` is what a gives outside its matrix.
std::string product(const Element& a, const Element& b, int tk, int fill = 0, int tm = 21) {
  const bool is_mixed = a.least != b.least;
  return fmt::format(
      R"(__global__ void k({2}* c, {0}* a, {1}* b, int M, int N, int K, int am, int ak, int bk, int bn) {{
    auto m = (get_program_id(0) * {6} + 0 ... {6})[:, newaxis];
    auto n = (get_program_id(1) * 83 + 0 ... 83)[:, newaxis];
    {2} sum[{6}, 83] = 0;
    for (int first = 0; first < K; first += {3}) {{
      auto k = first + 0 ... {3};
      {0} left[{6}, {3}] = m < M && k < K ? *(a + m * am + k * ak) : {4};
      auto right = ^*?(n < N && k < K)(b + k * bk + n * bn);
      sum += {5}left @ {5}right;
    }}
    *?(m < M && ^n < N)(c + m * N + ^n) = sum;
  }})",
      a.name, b.name, a.least == kBrain.least ? "float" : "int", tk, fill, is_mixed ? "(int)" : "", tm);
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
      if (GetParam() == cpu::Isa::Avx2) continue;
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
    EXPECT_THAT(remarks, HasSubstr(GetParam() == cpu::Isa::Avx2 ? "f32 in registers" : "8 in registers"));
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
    EXPECT_EQ(remarks.find("as inner products") != std::string::npos, GetParam() != cpu::Isa::Avx2) << a.name;
  }
}

TEST_P(Words, Batches) {
  check(batched_product(i8, i8), {1, 1, 1},
        {Data::whole(378, -128, 127), Data::whole(1080, -128, 127), Data::blank(420)});
}

}  // namespace
}  // namespace tw::test
