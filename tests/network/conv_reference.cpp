#include "network/conv_reference.hpp"

namespace tw::test {
namespace {

double window_sum(const Tensor4& x, const Tensor4& w, const HeightWidth& dilation, std::int64_t image,
                  std::int64_t filter, const HeightWidth& corner) {
  double sum = 0;
  for (std::int64_t r = 0; r < w.extent(2); ++r) {
    for (std::int64_t s = 0; s < w.extent(3); ++s) {
      const std::int64_t row = corner.height + r * dilation.height;
      const std::int64_t column = corner.width + s * dilation.width;
      if (row < 0 || row >= x.extent(2) || column < 0 || column >= x.extent(3)) continue;
      for (std::int64_t c = 0; c < x.extent(1); ++c) sum += x(image, c, row, column) * w(filter, c, r, s);
    }
  }
  return sum;
}

}  // namespace

std::vector<double> convolve(const Tensor4& x, const Tensor4& w, const Conv2dOptions& options) {
  const HeightWidth &stride = options.stride, &padding = options.padding, &dilation = options.dilation;
  const std::int64_t last_top = x.extent(2) + padding.height - (w.extent(2) - 1) * dilation.height - 1;
  const std::int64_t last_left = x.extent(3) + padding.width - (w.extent(3) - 1) * dilation.width - 1;
  std::vector<double> y;
  for (std::int64_t plane = 0; plane < x.extent(0) * w.extent(0); ++plane) {
    for (std::int64_t top = -padding.height; top <= last_top; top += stride.height) {
      for (std::int64_t left = -padding.width; left <= last_left; left += stride.width) {
        y.push_back(window_sum(x, w, dilation, plane / w.extent(0), plane % w.extent(0), {top, left}));
      }
    }
  }
  return y;
}

}  // namespace tw::test
