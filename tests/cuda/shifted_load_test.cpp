#include <gtest/gtest.h>

#include <numeric>

#include "helpers/devices.hpp"

namespace tw {
namespace {

class ShiftedLoad : public test::OnEachDevice {};
TW_ON_EACH_DEVICE(ShiftedLoad);

constexpr int kRows = 4;
constexpr int kColumns = 512;
constexpr int kPitch = 531;

template <class T>
void check(Device device, const char* fill, const std::function<T(int)>& fill_at) {
  const Kernel kernel = Module::parse(R"(__global__ void k(TYPE* y, TYPE* x, int pitch, int rows, int low, int high) {
    auto row = (0 ... 4)[:, newaxis];
    auto column = 0 ... 512;
    y[row * 512 + column] = row < rows && column >= low && column < high ? x[row * pitch + column] : (TYPE)(FILL);
  })",
                                      {{"TYPE", *dtype_of<T>()}, {"FILL", fill}})
                            .kernel({}, {.num_warps = 2});
  std::vector<T> x(kRows * kPitch + 16);
  std::iota(x.begin(), x.end(), 1);
  for (int offset = 0; offset < 16; ++offset) {
    const int low = offset * 3 - 4;
    const int high = offset % 5 == 4 ? low + 2 : 520 - offset * 7;
    std::vector<T> y(kRows * kColumns);
    test::run(device, kernel, 1, {y, {x, offset}, kPitch, kRows - 1, low, high});
    for (int i = 0; i < kRows * kColumns; ++i) {
      const int column = i % kColumns;
      const bool is_live = i / kColumns < kRows - 1 && column >= low && column < high;
      ASSERT_EQ(y[i], is_live ? x[offset + i / kColumns * kPitch + column] : fill_at(column)) << offset << " " << i;
    }
  }
}

TEST_P(ShiftedLoad, TakesAnyOffsetBoundsAndFill) {
  check<std::uint8_t>(device(), "0", [](int) { return 0; });
  check<std::uint8_t>(device(), "column", [](int column) { return column; });
  check<std::int16_t>(device(), "-7", [](int) { return -7; });
}

}  // namespace
}  // namespace tw
