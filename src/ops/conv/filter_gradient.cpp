// The gradient of w, by kernels/conv2d_filter_gradient.tc.
#include <algorithm>

#include "ir/ir.hpp"
#include "ops/conv/operands.hpp"
#include "ops/epilogue.hpp"
#include "ops/matrices.hpp"
#include "ops/sources.hpp"
#include "runtime/plans/operator.hpp"

namespace tw {
namespace {

using namespace ops;
using namespace ops::conv;

struct Tile {
  int m;
  int n;
  int k;
  int n_tail = 0;
  bool lies_across_images = false;
  int resident = 1;  ///< The programs that share a multiprocessor.
};

Tile choose_tile(const TensorView& dy, bool allow_tf32, std::int64_t filters, std::int64_t run) {
  const int arch = dy.device().compute_capability();
  const int bytes = size_of(dy.dtype());
  if (arch == 0) return {covering(filters, 16, 64), covering(run, 16, 256), 128};
  if (bytes == 8 || (bytes == 4 && !allow_tf32))
    return {.m = covering(filters, 16, 64), .n = covering(run, 16, 64), .k = 16, .resident = 4};

  Tile tile{covering(filters, 16, 128), covering(run, 16, 128), 128 / bytes};
  if (runtime::current_attempt(dy.device()).is_general) return tile;
  for (const int step : {tile.k, tile.k / 2}) {
    const std::int64_t images = dy.shape()[0];
    if (tile.lies_across_images || 4 * images < 3 * cdiv(images, step) * step) continue;
    tile.lies_across_images = true;
    tile.k = step;
  }
  if (tile.m < 64 || arch != 90) tile.resident = 2;
  if (arch != 90 || bytes != 2) return tile;
  // A step of wide tiles reads fewer bytes for each product, and the cache limits this kernel.
  if (tile.lies_across_images && run % 192 == 0) {
    tile.n_tail = 64;
  } else if (run % 256 == 0) {
    tile.n = 256;
  }
  return tile;
}

/// A program's part of the sum.
struct Share {
  std::int64_t stretches;
  std::int64_t steps;
  std::int64_t splits;
};

/// There are enough programs for one wave, unless their parts would cost more than their steps. Across images, the
/// steps of a stretch divide those of a `line`.
Share share_out(Device device, const Tile& tile, std::int64_t tiles, std::int64_t all_steps, std::int64_t line) {
  constexpr std::int64_t kLeastSteps = 8;
  constexpr std::int64_t kLongestStretch = 256;
  // A fixed number keeps the sums on a CPU the same for any number of threads.
  constexpr int kOnCpu = 64;
  const int places =
      device.compute_capability() == 0 ? kOnCpu : tile.resident * runtime::current_attempt(device).multiprocessors;
  const std::int64_t splits = std::max<std::int64_t>(1, std::min(places / tiles, all_steps / kLeastSteps));
  const auto in_stretches_of = [&](std::int64_t steps) {
    const std::int64_t stretches = cdiv(cdiv(all_steps, steps), splits);
    return Share{stretches, steps, cdiv(all_steps, stretches * steps)};
  };
  if (!tile.lies_across_images) return in_stretches_of(cdiv(all_steps, splits));
  // Starting a stretch takes about as long as two steps.
  const auto cost = [](const Share& share) { return share.stretches * (share.steps + 2); };
  Share best = in_stretches_of(1);
  for (std::int64_t steps = 2; steps <= std::min(line, kLongestStretch); ++steps) {
    if (line % steps == 0 && cost(in_stretches_of(steps)) <= cost(best)) best = in_stretches_of(steps);
  }
  return best;
}

class FilterGradient {
 public:
  FilterGradient(const Stream& stream, const TensorView& dw, const TensorView& dy, const TensorView& x,
                 const Conv2dOptions& options)
      : stream_(stream),
        dw_(dw),
        dy_(dy),
        options_(options),
        groups_(is_depthwise(dw, options) ? 1 : options.groups),
        x_form_(x, groups_, layout_),
        dy_form_(dy, groups_, layout_),
        scratch_(stream, layout_.bytes()),
        inputs_{x_form_.prepare(stream, scratch_), dy_form_.prepare(stream, scratch_)} {
    Geometry{sides_of(x), sides_of(dy), options.stride, options.padding, options.dilation}.append_to(inputs_);
    inputs_.emplace_back(x.shape()[0]);
  }

  void queue_product() const {
    const Dims& shape = dw_.shape();
    const std::int64_t filters = shape[0] / groups_;
    const bool takes_a_line = groups_ == 1 && options_.dilation.width == 1;
    const std::int64_t run = x_form_.channels() * (takes_a_line ? shape[3] : 1);
    const Tile tile = choose_tile(dy_, options_.allow_tf32, filters, run);
    const std::int64_t tiles =
        cdiv(run, tile.n + tile.n_tail) * shape[2] * (takes_a_line ? 1 : shape[3]) * cdiv(filters, tile.m);
    const std::int64_t all_steps =
        tile.lies_across_images ? cdiv(dy_.shape()[0], tile.k) * (pixels() / dy_.shape()[0]) : cdiv(pixels(), tile.k);
    const Share share = share_out(stream_.device(), tile, tiles * groups_, all_steps, dy_.shape()[3]);
    const Dims parts_shape = {share.splits, shape[0], shape[2], shape[3], x_form_.channels()};

    const TensorView channels_last = dw_.transpose(1, 2).transpose(2, 3);
    const bool is_direct = parts_shape[0] == 1 && channels_last.is_contiguous() && x_form_.channels() == shape[1] &&
                           !runtime::current_attempt(stream_.device()).is_general;
    const Scratch room(stream_, is_direct ? 0 : product_of(parts_shape) * size_of(sum_type()));
    const TensorView parts = is_direct ? dw_ : room.tensor(0, sum_type(), parts_shape);
    launch("filter_gradient", tile,
           {{"OUT", parts.dtype()},
            {"TF32", options_.allow_tf32 && dy_.dtype() == f32},
            {"TAKES_A_LINE", takes_a_line},
            {"ACROSS_IMAGES", tile.lies_across_images}},
           {tiles, groups_, parts_shape[0]}, parts, {shape[2], filters, share.stretches, share.steps});
    if (!is_direct) reduce(stream_, channels_last, Reduction::Sum, parts.slice(4, 0, shape[1]), {.axes = {0}});
  }

  void queue_depthwise() const {
    const Dims& shape = dw_.shape();
    Tile tile{.m = covering(shape[3], 1, 8), .n = covering(shape[0], 16, 64), .resident = 8};
    tile.k = (stream_.device().compute_capability() == 0 ? 1024 : 4096) / (tile.m * tile.n);
    const std::int64_t tiles = cdiv(dy_form_.channels(), tile.n) * cdiv(shape[3], tile.m);
    const Share share = share_out(stream_.device(), tile, tiles * shape[2], cdiv(pixels(), tile.k), 1);
    const Dims parts_shape = {share.splits, shape[2], shape[3], dy_form_.channels()};
    const Scratch room(stream_, product_of(parts_shape) * size_of(sum_type()));
    const TensorView parts = room.tensor(0, sum_type(), parts_shape);
    launch("depthwise_filter_gradient", tile, {{"OUT", sum_type()}, {"SHARERS", shape[0] / options_.groups}},
           {tiles, shape[2], parts_shape[0]}, parts, {share.steps});
    reduce(stream_, dw_.select(1, 0).transpose(0, 1).transpose(1, 2), Reduction::Sum, parts.slice(3, 0, shape[0]),
           {.axes = {0}});
  }

 private:
  DType sum_type() const { return ir::dot_result(dy_.dtype()); }
  std::int64_t pixels() const { return dy_.size() / dy_.shape()[1]; }

  void launch(std::string_view name, const Tile& tile, Constants constants, const Grid& grid, const TensorView& parts,
              std::initializer_list<Arg> last) const {
    constants.insert(constants.end(), {{"T", dy_.dtype()},
                                       {"SUM", sum_type()},
                                       {"TM", tile.m},
                                       {"TN", tile.n},
                                       {"TN_TAIL", tile.n_tail},
                                       {"TK", tile.k},
                                       {"GROUPS", groups_},
                                       {"CHANNELS", x_form_.channels()},
                                       {"FILTERS", dy_form_.channels()},
                                       {"TAPS_ACROSS", dw_.shape()[3]}});
    std::vector<Arg> args = {parts};
    args.insert(args.end(), inputs_.begin(), inputs_.end());
    args.insert(args.end(), last);
    library_kernel({.file = "conv2d_filter_gradient.tc", .name = name, .constants = std::move(constants)})
        .launch(stream_, grid, args);
  }

  const Stream& stream_;
  const TensorView& dw_;
  const TensorView& dy_;
  const Conv2dOptions& options_;
  std::int64_t groups_;
  ScratchLayout layout_;
  ChannelsLast x_form_;
  ChannelsLast dy_form_;
  Scratch scratch_;
  std::vector<Arg> inputs_;
};

void plan_call(const Stream& stream, const TensorView& dw, const TensorView& dy, const TensorView& x,
               const Conv2dOptions& options) {
  check_shapes(stream, {"x", x}, {"dw", dw}, {"dy", dy}, options);
  check_gradient({"dw", dw}, dy, {"x", x}, options);
  if (dw.size() == 0) return;
  if (x.size() == 0) return fill(stream, dw, Distribution::sequential(0, 0));
  const FilterGradient gradient(stream, dw, dy, x, options);
  is_depthwise(dw, options) ? gradient.queue_depthwise() : gradient.queue_product();
}

}  // namespace

std::size_t conv2d_filter_gradient_workspace(Device device, const TensorView& dw, const TensorView& dy,
                                             const TensorView& x, const Conv2dOptions& options) {
  const Stream stream(device);
  return runtime::record_operator(stream, [&] { plan_call(stream, dw, dy, x, options); }).workspace_bytes;
}

void conv2d_filter_gradient(const Stream& stream, const TensorView& dw, const TensorView& dy, const TensorView& x,
                            const Conv2dOptions& options) {
  const auto describe = [&](const auto& add) {
    add("dw", dw);
    add("dy", dy);
    add("x", x);
    describe_steps(options, add);
    describe_epilogue(options, add);
  };
  runtime::run_operator("conv2d_filter_gradient", stream, options.workspace, describe,
                        [&] { plan_call(stream, dw, dy, x, options); });
}

}  // namespace tw
