// The builder follows floats back to the words that a kernel makes them of.
#include <gtest/gtest.h>

#include <random>

#include "helpers/devices.hpp"

namespace tw {
namespace {

class FloatsFromBits : public test::OnEachDevice {};
TW_ON_EACH_DEVICE(FloatsFromBits);

constexpr int kWords = 256;

std::vector<float> results_on(Device device, const char* word, const char* value) {
  const Kernel kernel = Module::parse(R"(__global__ void k(float* y, unsigned* x, int n) {
    WORD w[256] = *(x + 0 ... 256);
    auto shift = (0 ... 4) * 8;
    float total[256, 4] = 0;
    for (int i = 0; i < n; ++i) {
      auto bits = w[:, newaxis];
      w = w * 3 + 1;
      total += (float)(VALUE);
    }
    *(y + (0 ... 256)[:, newaxis] * 4 + 0 ... 4) = total;
  })",
                                      {{"WORD", word}, {"VALUE", value}})
                            .kernel({}, {.num_warps = 1, .fuse_multiply_add = false});
  std::vector<std::uint32_t> x(kWords);
  std::ranges::generate(x, std::mt19937(5));
  std::vector<float> y(4 * kWords);
  test::run(device, kernel, 1, {y, x, 3});
  return y;
}

TEST_P(FloatsFromBits, AreThoseOfTheInterpreter) {
  // No exponent is all ones, so that nothing is NaN.
  for (const char* value :
       {"bitcast<half>((u16)((bits & 0x830F830F | 0x44004400) >> shift / 16 * 16)) - (half)3",
        "bitcast<bf16>((short)((bits & 0x81FF81FF ^ 0x40084008) >> shift % 16 * 2)) * (bf16)3",
        "bitcast<half>((u16)((bits & 0x9B9B9B9B) >> shift / 2))",
        "bitcast<half>((u16)((bits & 0x9B9B9B9B) >> shift / 16 * 16)) * bitcast<half>((u16)(bits & 0x3F003F00))",
        "bitcast<e4m3>((u8)((bits & 0xF6F6F6F6 | 0x10101010) >> shift))",
        "bitcast<e5m2>((char)((bits & 0xBBBBBBBB) >> shift))",
        "bitcast<float>((bits >> shift & 0xF0) ^ 0x4B000080) - 0x1p23f"}) {
    for (const char* word : {"int", "unsigned"})
      EXPECT_EQ(results_on(device(), word, value), results_on(Device::named("interp"), word, value))
          << word << " " << value;
  }
}

}  // namespace
}  // namespace tw
