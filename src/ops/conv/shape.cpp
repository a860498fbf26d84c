#include "ops/conv/operands.hpp"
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

Dims ops::conv::result_shape(const Dims& x, std::string_view x_name, const Dims& w, std::string_view w_name,
                             const Conv2dOptions& options) {
  if (x.rank() != 4) refuse("'{}' has the shape {}, but must be [batch, channel, height, width]", x_name, to_string(x));
  if (w.rank() != 4)
    refuse("'{}' has the shape {}, but must be [filter, channel, height, width]", w_name, to_string(w));
  const std::int64_t groups = options.groups;
  if (groups < 1 || groups > kMaxSide) refuse("'groups' is {}, but must be from 1 to {}", groups, kMaxSide);
  if (x[1] % groups != 0) refuse("'groups' is {}, which does not divide the {} channels of '{}'", groups, x[1], x_name);
  if (w[0] % groups != 0) refuse("'groups' is {}, which does not divide the {} filters of '{}'", groups, w[0], w_name);
  if (w[1] != x[1] / groups) {
    refuse("'{}' has {} channels, but '{}' has {}{}", w_name, w[1], x_name, x[1] / groups,
           groups > 1 ? " in a group" : "");
  }
  if (std::max(x[2], x[3]) > kMaxSide)
    refuse("'{}' has the shape {}, and a side's limit is {}", x_name, to_string(x), kMaxSide);
  require_range({w[2], w[3]}, 1, "w's window");
  require_range(options.stride, 1, "stride");
  require_range(options.padding, 0, "padding");
  require_range(options.dilation, 1, "dilation");

  const auto side = [&](int axis, std::int64_t HeightWidth::*of) {
    const std::int64_t padded = x[axis] + 2 * (options.padding.*of);
    const std::int64_t window = (w[axis] - 1) * (options.dilation.*of) + 1;
    if (window > padded) {
      refuse("'{}' spans a {} of {}, but '{}' has only {} with its padding", w_name, axis == 2 ? "height" : "width",
             window, x_name, padded);
    }
    return (padded - window) / (options.stride.*of) + 1;
  };
  return {x[0], w[0], side(2, &HeightWidth::height), side(3, &HeightWidth::width)};
}

Dims conv2d_shape(const Dims& x, const Dims& w, const Conv2dOptions& options) {
  return ops::conv::result_shape(x, "x", w, "w", options);
}

}  // namespace tw
