#include "ops/views.hpp"
#include "support/report.hpp"
#include "tilewright/conv.hpp"

namespace tw {
namespace {

/// The kernel works out places in an `int`, with room for sums of them.
constexpr std::int64_t kMaxSide = 1 << 24;

void require_range(const HeightWidth& pair, std::int64_t least, std::string_view name) {
  if (std::min(pair.height, pair.width) >= least && std::max(pair.height, pair.width) <= kMaxSide) return;
  refuse("'{}' is ({}, {}), but each must be from {} to {}", name, pair.height, pair.width, least, kMaxSide);
}

}  // namespace

Dims conv2d_shape(const Dims& x, const Dims& w, const Conv2dOptions& options) {
  if (x.rank() != 4) refuse("'x' has the shape {}, but must be [batch, channel, height, width]", to_string(x));
  if (w.rank() != 4) refuse("'w' has the shape {}, but must be [filter, channel, height, width]", to_string(w));
  if (w[1] != x[1]) refuse("'w' has {} channels, but 'x' has {}", w[1], x[1]);
  if (std::max(x[2], x[3]) > kMaxSide) refuse("'x' has the shape {}, and a side's limit is {}", to_string(x), kMaxSide);
  require_range({w[2], w[3]}, 1, "w's window");
  require_range(options.stride, 1, "stride");
  require_range(options.padding, 0, "padding");
  require_range(options.dilation, 1, "dilation");

  const auto side = [&](int axis, std::int64_t HeightWidth::*of) {
    const std::int64_t padded = x[axis] + 2 * (options.padding.*of);
    const std::int64_t window = (w[axis] - 1) * (options.dilation.*of) + 1;
    if (window > padded) {
      refuse("'w' spans a {} of {}, but 'x' has only {} with its padding", axis == 2 ? "height" : "width", window,
             padded);
    }
    return (padded - window) / (options.stride.*of) + 1;
  };
  return {x[0], w[0], side(2, &HeightWidth::height), side(3, &HeightWidth::width)};
}

}  // namespace tw
