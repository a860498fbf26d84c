// Offsets past 2^31 are tested without the memory: the pointer starts as far before the buffer as the offset is long.
#include <gmock/gmock.h>

#include "helpers/devices.hpp"

namespace tw {
namespace {

using testing::ElementsAre;

class Offsets : public test::OnEachDevice {};
TW_ON_EACH_DEVICE(Offsets);

TEST_P(Offsets, DoNotWrapInAnAddressButDoElsewhere) {
  std::vector<int> out(4);
  test::run(device(), R"(__global__ void k(int* out, int row, int width, long back) {
    int i[4] = row * width + 0 ... 4;
    *(out - back + i) = i;
  })",
            1, {out, 3 << 15, 1 << 16, std::int64_t{3} << 31});
  constexpr int kLeast = std::numeric_limits<int>::min();
  EXPECT_THAT(out, ElementsAre(kLeast, kLeast + 1, kLeast + 2, kLeast + 3));
}

TEST_P(Offsets, DoNotWrapInAMask) {
  std::vector<int> out(4);
  test::run(device(), R"(__global__ void k(int* out, int row, int width, long n) {
    int i[4] = row * width + 0 ... 4;
    *?(i < n)(out + 0 ... 4) = 1;
  })",
            1, {out, 3 << 15, 1 << 16, (std::int64_t{3} << 31) + 2});
  EXPECT_THAT(out, ElementsAre(1, 1, 0, 0));
}

TEST_P(Offsets, WrapInAMaskThatBoundsNoIndex) {
  const auto stored_where = [&](const std::string& mask) {
    std::vector<int> out(4);
    test::run(device(), "__global__ void k(int* out, int a) { int i[4] = 0 ... 4; *?(" + mask + ")(out + i) = 1; }", 1,
              {out, 1103515245});
    return out;
  };
  EXPECT_THAT(stored_where("i * 1103515245 + 12345 > 0"), ElementsAre(1, 1, 0, 0));
  EXPECT_THAT(stored_where("i * a + 1 > 0"), ElementsAre(1, 1, 0, 0));
  EXPECT_THAT(stored_where("i + 2147483646 > 0"), ElementsAre(1, 1, 0, 0));
  EXPECT_THAT(stored_where("i <= i * a"), ElementsAre(1, 1, 0, 0));
  EXPECT_THAT(stored_where("a * 2 < 0 && i < 3"), ElementsAre(1, 1, 1, 0));
}

TEST_P(Offsets, AreExactOnlyForTheAccessThatTheyBound) {
  std::vector<int> bounded(4);
  std::vector<int> gathered(4);
  std::vector<int> values(4);
  test::run(device(), R"(__global__ void k(int* bounded, int* gathered, int* values, int start) {
    int i[4] = 0 ... 4;
    bool is_positive[4] = start + i > 0;
    *?(is_positive)(bounded + i) = 1;
    *?(is_positive)(gathered + (i ^ 1)) = 1;
    *(values + i) = is_positive;
  })",
            1, {bounded, gathered, values, std::numeric_limits<int>::max() - 1});
  EXPECT_THAT(bounded, ElementsAre(1, 1, 1, 1));
  EXPECT_THAT(gathered, ElementsAre(1, 1, 0, 0));
  EXPECT_THAT(values, ElementsAre(1, 1, 0, 0));
}

TEST_P(Offsets, DoNotWrapInAMaskThatABranchSets) {
  std::vector<int> out(4);
  test::run(device(), R"(__global__ void k(int* out, int start, int flag) {
    bool live[4] = false;
    if (flag > 0) live = start + 0 ... 4 > 0;
    *?(live)(out + 0 ... 4) = 1;
  })",
            1, {out, std::numeric_limits<int>::max() - 1, 1});
  EXPECT_THAT(out, ElementsAre(1, 1, 1, 1));
}

TEST_P(Offsets, DoNotWrapThroughLoopsAndBranches) {
  std::vector<int> out(2);
  test::run(device(), R"(__global__ void k(int* out, int step, long back) {
    int i[2] = 0 ... 2;
    for (int turn = 0; turn < 10; ++turn)
      if (turn % 2 == 0) i += step;
    *(out - back + i) = 7;
  })",
            1, {out, 1 << 30, std::int64_t{5} << 30});
  EXPECT_THAT(out, ElementsAre(7, 7));
}

TEST_P(Offsets, WrapBeforeAnyOtherOperation) {
  std::vector<int> out(8);
  test::run(device(), "__global__ void k(int* out, int a) { *(out + (a * a + 3) % 7) = 1; }", 1, {out, 1 << 16});
  EXPECT_THAT(out, ElementsAre(0, 0, 0, 1, 0, 0, 0, 0));
}

}  // namespace
}  // namespace tw
