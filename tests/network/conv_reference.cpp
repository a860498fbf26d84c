#include "network/conv_reference.hpp"

namespace tw::test {

ConvReference::ConvReference(const Tensor4& x, const Tensor4& w, const Tensor4& dy, const Conv2dOptions& options)
    : y(dy.view().size()), dx(x.view().size()), dw(w.view().size()) {
  const HeightWidth &stride = options.stride, &padding = options.padding, &dilation = options.dilation;
  const std::int64_t pixels = dy.extent(2) * dy.extent(3), taps = w.extent(2) * w.extent(3), channels = w.extent(1);
  for (std::int64_t at = 0; at < std::ssize(y); ++at) {
    const std::int64_t image = at / pixels / w.extent(0), filter = at / pixels % w.extent(0);
    const std::int64_t p = at % pixels / dy.extent(3), q = at % dy.extent(3);
    const std::int64_t first_channel = filter / (w.extent(0) / options.groups) * channels;
    const double slope = dy(image, filter, p, q);
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      const std::int64_t r = tap / w.extent(3), s = tap % w.extent(3);
      const std::int64_t row = p * stride.height + r * dilation.height - padding.height;
      const std::int64_t column = q * stride.width + s * dilation.width - padding.width;
      if (row < 0 || row >= x.extent(2) || column < 0 || column >= x.extent(3)) continue;
      for (std::int64_t c = 0; c < channels; ++c) {
        const double value = x(image, first_channel + c, row, column), weight = w(filter, c, r, s);
        y[at] += value * weight;
        dx[((image * x.extent(1) + first_channel + c) * x.extent(2) + row) * x.extent(3) + column] += slope * weight;
        dw[(filter * channels + c) * taps + tap] += slope * value;
      }
    }
  }
}

}  // namespace tw::test
