// What the analysis finds in real kernels, and what it asks of the launch to find it.
#include <gmock/gmock.h>

#include "analysis/index_analysis.hpp"
#include "helpers/lowering.hpp"

namespace tw::analysis {
namespace {

using ir::OpKind;

struct Analyzed {
  explicit Analyzed(const std::string& source, const test::Arguments& arguments = {}, bool are_disjoint = true)
      : function(test::optimized(source)),
        facts(test::facts_for(function, arguments, are_disjoint)),
        analysis(function, facts) {}

  Access access(OpKind kind, Reach reach = Reach::Certain) {
    return analysis.access(test::first_op(function, kind), reach);
  }

  bool load_may_alias_store() {
    return analysis.may_alias(test::first_op(function, OpKind::Load).operands[0],
                              test::first_op(function, OpKind::Store).operands[0]);
  }

  std::vector<std::string> asked_about() const {
    std::vector<std::string> names;
    for (const Guard::Argument& argument : facts.guard().arguments)
      names.push_back(function.params[argument.param].name);
    return names;
  }

  ir::Function function;
  Facts facts;
  IndexAnalysis analysis;
};

constexpr const char* kStridedCopy = R"(__global__ void k(float* y, float* x, int n, int stride) {
  int i[256] = get_program_id(0) * 256 + 0 ... 256;
  *?(i < n)(y + i) = *?(i < n)(x + i * stride);
})";

TEST(Questions, ASizeThatOnlyBoundsIsNotAskedAbout) {
  Analyzed kernel(kStridedCopy, {{"n", 1001}});
  const Access store = kernel.access(OpKind::Store);
  EXPECT_TRUE(kernel.analysis.is_vector(store, 0, 4, nullptr));
  ASSERT_EQ(store.mask.bounds.size(), 1);
  EXPECT_TRUE(store.mask.others.empty());
  EXPECT_EQ(kernel.asked_about(), std::vector<std::string>{"y"});
}

TEST(Questions, AnOffsetIsNotAskedAboutWhereAnotherTermSpoilsTheSum) {
  Analyzed kernel(R"(__global__ void k(float* y, int first) { *(y + (first + get_program_id(0) + 0 ... 64)) = 1; })");
  EXPECT_FALSE(kernel.analysis.is_vector(kernel.access(OpKind::Store), 0, 4, nullptr));
  EXPECT_THAT(kernel.asked_about(), testing::Not(testing::Contains("first")));
}

TEST(Questions, AStrideOfOneMakesVectors) {
  for (const int stride : {1, 2}) {
    Analyzed kernel(kStridedCopy, {{"stride", stride}});
    EXPECT_EQ(kernel.analysis.is_vector(kernel.access(OpKind::Load), 0, 4, nullptr), stride == 1);
  }
}

TEST(Questions, AWrappedIndexIsAffineInTheInterior) {
  Analyzed kernel(R"(__global__ void k(float* y, int n) { *(y + (get_program_id(0) * 64 + 0 ... 64) % n) = 1; })");
  EXPECT_FALSE(kernel.access(OpKind::Store).offset.stride(0));
  const Access interior = kernel.access(OpKind::Store, Reach::Interior);
  EXPECT_EQ(interior.offset.stride(0), Poly(1));
  EXPECT_EQ(interior.provisos.size(), 1);
}

TEST(Questions, BlocksFoundInATableAreVectors) {
  const auto is_vector = [](const char* qualifier, int length) {
    Analyzed kernel(fmt::format(R"(__global__ void k(half* y, {} int* table) {{
      int i[64] = 0 ... 64;
      y[table[i / 4] * 64 + i % 16] = 1;
    }})",
                                qualifier));
    return kernel.analysis.is_vector(kernel.access(OpKind::Store), 0, length, nullptr);
  };
  EXPECT_TRUE(is_vector("const", 4));
  EXPECT_FALSE(is_vector("const", 8));
  EXPECT_FALSE(is_vector("volatile", 4));
}

TEST(Questions, PointersAliasUnlessKnownOrMarkedApart) {
  EXPECT_FALSE(Analyzed(kStridedCopy).load_may_alias_store());
  EXPECT_TRUE(Analyzed(kStridedCopy, {}, false).load_may_alias_store());
  EXPECT_FALSE(
      Analyzed("__global__ void k(float* y __noalias, float* x) { *y = *x; }", {}, false).load_may_alias_store());
  EXPECT_TRUE(
      Analyzed("__global__ void k(float* y, float* x, int c) { *(c ? x : y) = *(x + 1); }").load_may_alias_store());
  EXPECT_TRUE(Analyzed("__global__ void k(long y, float* x) { *(float*)y = *x; }").load_may_alias_store());
}

TEST(Questions, RepeatedSquaringStaysSmall) {
  std::string source = "__global__ void k(float* y, long a, long b) { long i[8] = 0 ... 8 + a + b;";
  for (int i = 0; i < 200; ++i) source += "i = i * i + a;";
  Analyzed kernel(source + "*(y + i) = 1; }");
  const Access store = kernel.access(OpKind::Store, Reach::Interior);
  EXPECT_LT(store.offset.terms().size(), 64);
  EXPECT_FALSE(kernel.analysis.is_vector(store, 0, 4, nullptr));
}

}  // namespace
}  // namespace tw::analysis
