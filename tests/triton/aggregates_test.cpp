// Aggregates and built-ins in a file that is read without Python, and what is said of names that the dialect lacks.
#include "front/triton/triton.hpp"
#include "triton/harness.hpp"

namespace tw::triton {
namespace {

constexpr const char* kAggregates = R"(
@triton.aggregate
class Span:
    start: tl.tensor
    WIDTH: tl.constexpr = 2
    @triton.jit
    def indices(self):
        return self.start + tl.arange(0, self.WIDTH)
@triton.aggregate
class Scaled(Span):
    scale: tl.constexpr
    @triton.constexpr_function
    def __init__(self, start, scale):
        self.start, self.WIDTH, self.scale = start, 4, scale
@tl.core.builtin
def parity(x, _semantic=None):
    return tl.sum(x % 2, 0, dtype=tl.int1, _semantic=_semantic)
@triton.jit
def k(out, n):
    span = Span(n)
    if n > 0:
        span = tl.aggregate_replace(span, start=n - 1)
    tl.store(out + span.indices(), tl.expect_zero(7, False))
    wide = Scaled(n + 1, 3)
    tl.store(out + wide.indices(), wide.scale + parity(wide.indices()) + parity(tl.arange(0, 2)).to(tl.str_to_ty("i32")))
)";

class Aggregates : public OnDevice {};
TW_ON_EACH_DEVICE(Aggregates);

TEST_P(Aggregates, HaveFieldsMethodsAndBases) {
  Ints out(6);
  run(kAggregates, 1, {out, 1});
  EXPECT_THAT(out, ElementsAre(7, 7, 4, 4, 4, 4));
}

std::vector<std::string> problems_in(const std::string& source) {
  std::vector<std::string> all;
  for (const Finding& finding : Unit({"kernel.py", "import triton, triton.language as tl" + source}, {}).check())
    all.insert(all.end(), finding.problems.begin(), finding.problems.end());
  return all;
}

TEST(Check, KnowsTheMethodsOfAggregates) { EXPECT_THAT(problems_in(kAggregates), testing::IsEmpty()); }

TEST(Check, PassesOverWhatHasattrRulesOut) {
  EXPECT_THAT(problems_in(R"(
@triton.jit
def k(x, WANTS: tl.constexpr):
    if WANTS and hasattr(tl, "future"):
        tl.future(x)
    a = tl.extra.hip.future(x) if hasattr(tl.extra, "hip") else x
    b = hasattr(tl, "future") and tl.future(x)
)"),
              testing::IsEmpty());
}

TEST(Check, OffersTheNearestName) {
  EXPECT_THAT(problems_in("\n@triton.jit\ndef k(x):\n tl.laod(x)\n tl.flaot32\n x.reshap(1)\n tl.nothing_like_it"),
              ElementsAre(HasSubstr("did you mean 'tl.load'?"), HasSubstr("did you mean 'tl.float32'?"),
                          HasSubstr("did you mean 'tl.reshape'?"), testing::Not(HasSubstr("did you mean"))));
}

}  // namespace
}  // namespace tw::triton
