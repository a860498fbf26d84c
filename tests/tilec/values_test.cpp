#include <numeric>

#include "tilec/cases.hpp"
#include "tilec/harness.hpp"

namespace tw::test {
namespace {

class Values : public OnEachDevice {};
TW_ON_EACH_DEVICE(Values);

TEST_P(Values, AreAsExpected) {
  constexpr double kUntouched = -12345;
  for (const Case& one : all_cases()) {
    SCOPED_TRACE(one.name);
    std::vector<double> expected = one.expected;
    expected.resize(expected.size() + 8, kUntouched);
    std::vector<double> out(expected.size(), kUntouched);
    std::vector<int> in(256);
    std::vector<int> work(256);
    std::iota(in.begin(), in.end(), 0);
    EXPECT_NO_THROW(run(device(), source_of(one), 1, {out, in, work}));
    EXPECT_THAT(out, testing::Pointwise(testing::NanSensitiveDoubleEq(), expected));
  }
}

TEST(Nvrtc, CompilesEveryCase) {
  TW_SKIP_IF(why_no_nvrtc());
  for (const Case& one : all_cases()) EXPECT_NO_THROW(compile_for_gpus(source_of(one))) << one.name;
}

}  // namespace
}  // namespace tw::test
