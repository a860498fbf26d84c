// What an author says of alignment is tested when the kernel runs, so a false word changes no result.
#include "triton/harness.hpp"

namespace tw::triton {
namespace {

class Hints : public OnDevice {};
TW_ON_EACH_DEVICE(Hints);

TEST_P(Hints, OfALoadedStartHoldOrNot) {
  for (const char* hint : {"start = tl.multiple_of(start, 16)", "tl.assume(start % 16 == 0)"}) {
    for (const int first : {16, 3}) {
      Ints out(512);
      Ints source = counting(600, 0);
      Ints starts = {first};
      run(std::string(R"(
@triton.jit
def k(out, source, starts):
    start = tl.load(starts)
    )") + hint +
              R"(
    i = tl.arange(0, 512)
    tl.store(out + i, tl.load(source + start + i))
)",
          1, {out, source, starts});
      EXPECT_EQ(out, counting(512, first)) << hint;
    }
  }
}

TEST_P(Hints, OfLoadedIndicesHoldOrNot) {
  for (const bool are_in_order : {true, false}) {
    Ints out(512);
    Ints source = counting(512, 0);
    Ints indices = source;
    if (!are_in_order) std::swap(indices[5], indices[300]);
    run(R"(
@triton.jit
def k(out, source, indices):
    i = tl.arange(0, 512)
    at = tl.max_contiguous(tl.multiple_of(tl.load(indices + i), 512), 512)
    tl.store(out + at, tl.load(source + at) + i)
)",
        1, {out, source, indices});
    for (int i = 0; i < 512; ++i) EXPECT_EQ(out[indices[i]], indices[i] + i);
  }
}

}  // namespace
}  // namespace tw::triton
