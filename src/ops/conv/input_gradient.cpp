// The gradient of x. Pixels a whole stride apart meet the same taps, so each such *phase* is a convolution of dy with
// those taps, which has a stride of 1 and runs backwards through them.
#include <numeric>

#include "ir/ir.hpp"
#include "ops/conv/sliding.hpp"
#include "runtime/plans/operator.hpp"
#include "support/report.hpp"

namespace tw {
namespace {

using namespace ops;
using namespace ops::conv;

/// Along one side.
struct Phase {
  std::int64_t first_pixel;
  Sliding::Taps taps;
  std::int64_t padding;
  std::int64_t dilation;
};

/// Those that have a pixel and a tap.
std::vector<Phase> phases_of(const TensorView& dx, const TensorView& w, const Conv2dOptions& options,
                             std::int64_t HeightWidth::*side) {
  const std::int64_t stride = options.stride.*side;
  const std::int64_t dilation = options.dilation.*side;
  const std::int64_t taps = sides_of(w).*side;
  const std::int64_t common = std::gcd(stride, dilation);
  const std::int64_t step = stride / common;
  std::vector<Phase> phases;
  for (std::int64_t tap = 0; tap < std::min(taps, step); ++tap) {
    // The pixel that this tap of the first window meets.
    const std::int64_t met = tap * dilation - options.padding.*side;
    const std::int64_t first = (met % stride + stride) % stride;
    if (first >= sides_of(dx).*side) continue;
    phases.push_back({first, {tap, step, cdiv(taps - tap, step)}, (met - first) / stride, -dilation / common});
  }
  return phases;
}

void plan_call(const Stream& stream, const TensorView& dx, const TensorView& dy, const TensorView& w,
               const Conv2dOptions& options) {
  check_shapes(stream, {"dx", dx}, {"w", w}, {"dy", dy}, options);
  check_gradient({"dx", dx}, dy, {"w", w}, options);
  if (dx.size() == 0) return;
  constexpr std::int64_t kMaxDepth = std::int64_t{1} << 30;
  if (w.size() / w.shape()[1] / options.groups > kMaxDepth) refuse("'w' has too many filters of its size");

  const HeightWidth& stride = options.stride;
  const std::vector<Phase> downs = phases_of(dx, w, options, &HeightWidth::height);
  const std::vector<Phase> acrosses = phases_of(dx, w, options, &HeightWidth::width);
  const bool reaches_all = std::ssize(downs) == std::min(stride.height, dx.shape()[2]) &&
                           std::ssize(acrosses) == std::min(stride.width, dx.shape()[3]);
  if (!reaches_all || dy.size() == 0) fill(stream, dx, Distribution::sequential(0, 0));
  if (dy.size() == 0) return;

  const Sliding sliding(stream, Sliding::Over::Dy, dy, w, options);
  for (const Phase& down : downs) {
    for (const Phase& across : acrosses) {
      const TensorView pixels = dx.slice(2, down.first_pixel, dx.shape()[2], stride.height)
                                    .slice(3, across.first_pixel, dx.shape()[3], stride.width);
      const Sliding::Pass pass{
          {sides_of(dy), sides_of(pixels), 1, {down.padding, across.padding}, {down.dilation, across.dilation}},
          down.taps,
          across.taps};
      if (stride.height * stride.width > 1) {
        sliding.scatter(pass, pixels);
      } else {
        sliding.run(pass, {.d = dx, .sum_type = ir::dot_result(dy.dtype())});
      }
    }
  }
}

}  // namespace

std::size_t conv2d_input_gradient_workspace(Device device, const TensorView& dx, const TensorView& dy,
                                            const TensorView& w, const Conv2dOptions& options) {
  const Stream stream(device);
  return runtime::record_operator(stream, [&] { plan_call(stream, dx, dy, w, options); }).workspace_bytes;
}

void conv2d_input_gradient(const Stream& stream, const TensorView& dx, const TensorView& dy, const TensorView& w,
                           const Conv2dOptions& options) {
  const auto describe = [&](const auto& add) {
    add("dx", dx);
    add("dy", dy);
    add("w", w);
    describe_steps(options, add);
    describe_epilogue(options, add);
  };
  runtime::run_operator("conv2d_input_gradient", stream, options.workspace, describe,
                        [&] { plan_call(stream, dx, dy, w, options); });
}

}  // namespace tw
