#include <algorithm>

#include "ir/ir.hpp"
#include "ops/epilogue.hpp"
#include "ops/matrices.hpp"
#include "ops/sources.hpp"
#include "ops/views.hpp"
#include "runtime/plans/operator.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"
#include "tilewright/conv.hpp"
#include "tilewright/copy.hpp"

namespace tw {
namespace {

using namespace ops;

constexpr int kVectorBytes = 16;
constexpr std::int64_t kMaxCount = std::int64_t{1} << 30;

/// An operand in the form that the kernel reads: dense, with its channels last and padded to whole vectors.
class ChannelsLast {
 public:
  ChannelsLast(const TensorView& given, ScratchLayout& layout) : given_(given) {
    const Dims& shape = given.shape();
    const std::int64_t vector = kVectorBytes / size_of(given.dtype());
    channels_ = std::max<std::int64_t>(cdiv(shape[1], vector), 1) * vector;
    bytes_ = shape[0] * shape[2] * shape[3] * channels_ * size_of(given.dtype());
    const bool suits = channels_ == shape[1] && same_view(given, in_form(given.data())) &&
                       reinterpret_cast<std::uintptr_t>(given.data()) % kVectorBytes == 0;
    if (!suits || runtime::current_attempt(given.device()).is_general) offset_ = layout.add(bytes_);
  }

  std::int64_t channels() const { return channels_; }

  /// Queues the copy, if one is needed.
  TensorView prepare(const Stream& stream, const Scratch& scratch) const {
    if (!offset_) return given_;
    const TensorView packed = scratch.tensor(*offset_, given_.dtype(), {bytes_ / size_of(given_.dtype())});
    if (channels_ != given_.shape()[1]) scratch.clear(*offset_, bytes_);
    copy(stream, in_form(packed.data()), given_);
    return packed;
  }

 private:
  TensorView in_form(void* data) const {
    const Dims& shape = given_.shape();
    return {given_.device(),
            data,
            given_.dtype(),
            shape,
            {shape[2] * shape[3] * channels_, 1, shape[3] * channels_, channels_}};
  }

  TensorView given_;
  std::int64_t channels_;
  std::int64_t bytes_;
  std::optional<std::size_t> offset_;
};

/// How many of the axes Q, P and N, in that order, the tensor's strides let count as one.
int mergeable_axes(const TensorView& tensor) {
  const Dims& shape = tensor.shape();
  const Dims& strides = tensor.strides();
  const std::int64_t step = strides[shape[3] > 1 ? 3 : 2];
  if (shape[2] > 1 && strides[2] != step * shape[3]) return 1;
  return shape[0] > 1 && shape[2] * shape[3] > 1 && strides[0] != step * shape[2] * shape[3] ? 2 : 3;
}

/// [N, K, P, Q] as [outer, inner, pixels, K].
TensorView as_matrices(const TensorView& tensor, int merged) {
  const Dims& shape = tensor.shape();
  const Dims& strides = tensor.strides();
  const std::int64_t images = merged < 3 ? shape[0] : 1;
  const std::int64_t lines = merged < 2 ? shape[2] : 1;
  const int fastest = shape[3] > 1 ? 3 : (shape[2] > 1 ? 2 : 0);
  return with_usual_strides({tensor.device(),
                             tensor.data(),
                             tensor.dtype(),
                             {images, lines, shape[0] * shape[2] * shape[3] / (images * lines), shape[1]},
                             {images > 1 ? strides[0] : 0, lines > 1 ? strides[2] : 0, strides[fastest], strides[1]}});
}

Epilogue checked_epilogue(const Stream& stream, const TensorView& y, const TensorView& x, const TensorView& w,
                          const Conv2dOptions& options) {
  constexpr std::array kTypes = {f16, bf16, f32, f64, i8, u8};
  if (std::find(kTypes.begin(), kTypes.end(), x.dtype()) == kTypes.end()) {
    refuse("'x' has the type {}, but must have f16, bf16, f32, f64, i8 or u8", name_of(x.dtype()));
  }
  require_dtype(w, x.dtype(), "w");
  require_device(stream, x, "x");
  require_device(stream, w, "w");
  require_shape(y, conv2d_shape(x.shape(), w.shape(), options), "out");
  for (const auto& [name, image] : {std::pair("x", &x), std::pair("out", &y)}) {
    const Dims& shape = image->shape();
    if (shape[0] * shape[2] * shape[3] > kMaxCount)
      refuse("'{}' has too many pixels: the limit is {}", name, kMaxCount);
  }
  if (w.shape()[0] > kMaxCount || (w.shape()[1] + kVectorBytes) * w.shape()[2] * w.shape()[3] > kMaxCount) {
    refuse("'w' has the shape {}, and the limit on filters, and on a filter's size, is {}", to_string(w.shape()),
           kMaxCount);
  }

  Epilogue epilogue{.d = y,
                    .sum_type = ir::dot_result(x.dtype()),
                    .expression = options.epilogue,
                    .functions = options.functions,
                    .inputs = options.inputs,
                    .outputs = options.outputs,
                    .given_inputs = options.inputs};
  if (is_integer(x.dtype())) {
    epilogue.sum_integers(w.shape()[1] * w.shape()[2] * w.shape()[3], greatest_size(x.dtype()),
                          greatest_size(w.dtype()));
  }
  const std::array<std::pair<std::string_view, TensorView>, 2> factors = {{{"x", x}, {"w", w}}};
  epilogue.check_and_broadcast(stream, factors);
  if (y.size() == 0) return epilogue;
  int merged = 3;
  epilogue.for_each_tensor([&](const TensorView& tensor) {
    merged = std::min(merged, mergeable_axes(tensor));
    return tensor;
  });
  epilogue.for_each_tensor([&](const TensorView& tensor) { return as_matrices(tensor, merged); });
  return epilogue;
}

struct Tile {
  int m;
  int n;
  int k;
};

/// A CPU gathers lane by lane, unless a step reads one run of each window: part of a tap, or all of a `line` of taps.
/// That is 0 where the taps are no neighbours.
int step_on_cpu(std::int64_t channels, std::int64_t line) {
  constexpr int kLongest = 128;
  constexpr int kShortest = 16;
  if (line > 0 && line <= kLongest + kLongest / 2) return static_cast<int>(line);
  for (int step = kLongest; step >= kShortest; --step) {
    if (channels % step == 0) return step;
  }
  return kLongest / 2;
}

Tile choose_tile(Device device, const Epilogue& epilogue, DType type, bool allow_tf32, int cpu_step) {
  const TensorView& d = epilogue.d;
  const runtime::Attempt attempt = runtime::current_attempt(device);
  const auto covering = [](std::int64_t extent, int least, int most) {
    return static_cast<int>(std::clamp<std::uint64_t>(std::bit_ceil<std::uint64_t>(extent), least, most));
  };
  if (device.compute_capability() == 0) {
    return {rows_of(d) > 96 && !attempt.is_general ? 192 : 48, covering(columns_of(d), 16, 256), cpu_step};
  }
  if (epilogue.sum_type == i64) return {64, covering(columns_of(d), 16, 64), 128};
  if (size_of(type) == 8 || (type == f32 && !allow_tf32)) return {64, covering(columns_of(d), 16, 64), 16};

  if (attempt.is_general) return {64, covering(columns_of(d), 16, 64), 128 / size_of(type)};

  // Gathering rows is the slow part, so tiles are wide, and give up rows first where there are too few of them.
  const bool may_be_widest = device.compute_capability() == 90 && cdiv(columns_of(d), 128) % 2 == 0;
  Tile tile{rows_of(d) > 64 ? 128 : 64, covering(columns_of(d), 16, may_be_widest ? 256 : 128), 128 / size_of(type)};
  const auto programs = [&] {
    return cdiv(rows_of(d), tile.m) * cdiv(columns_of(d), tile.n) * product_of(batch_of(d.shape()));
  };
  if (2 * programs() <= attempt.multiprocessors) tile.m = 64;
  while (2 * programs() <= attempt.multiprocessors && tile.n > 64) tile.n /= 2;
  return tile;
}

/// Members point at each other, so it stays where it is made.
struct ConvPlan {
  ConvPlan(const Stream& stream, const TensorView& y, const TensorView& x, const TensorView& w,
           const Conv2dOptions& options)
      : epilogue(checked_epilogue(stream, y, x, w, options)),
        image(x, layout),
        filters(w, layout),
        line(stream.device().compute_capability() == 0 && options.dilation.width == 1 ? w.shape()[3] * image.channels()
                                                                                      : 0),
        tile(
            choose_tile(stream.device(), epilogue, x.dtype(), options.allow_tf32, step_on_cpu(image.channels(), line))),
        ending(epilogue, tile.m, tile.n, layout) {}
  ConvPlan(const ConvPlan&) = delete;
  ConvPlan& operator=(const ConvPlan&) = delete;

  ScratchLayout layout;
  Epilogue epilogue;
  ChannelsLast image;
  ChannelsLast filters;
  std::int64_t line;  ///< The elements of a row of the window, if a step may read them as one run.
  Tile tile;
  EpilogueLaunch ending;
};

void plan_call(const Stream& stream, const TensorView& y, const TensorView& x, const TensorView& w,
               const Conv2dOptions& options) {
  const ConvPlan plan(stream, y, x, w, options);
  const Tile& tile = plan.tile;
  const std::int64_t channels = plan.image.channels();
  const Kernel kernel = library_kernel({.file = "conv2d.tc",
                                        .name = "conv2d",
                                        .constants = {{"T", x.dtype()},
                                                      {"SUM", plan.epilogue.sum_type},
                                                      {"TM", tile.m},
                                                      {"TN", tile.n},
                                                      {"TK", tile.k},
                                                      {"TF32", options.allow_tf32 && x.dtype() == f32},
                                                      {"CHANNELS", channels},
                                                      {"TAKES_A_LINE", tile.k == plan.line},
                                                      {"TAPS_ACROSS", w.shape()[3]}},
                                        .generated = plan.epilogue.source(),
                                        .fuse_multiply_add = plan.epilogue.may_fuse()});
  const Scratch scratch(stream, plan.layout.bytes());
  if (y.size() > 0) {
    const TensorView& d = plan.epilogue.d;
    std::vector<Arg> args = {plan.image.prepare(stream, scratch), plan.filters.prepare(stream, scratch)};
    args.insert(args.end(),
                {x.shape()[2], x.shape()[3], w.shape()[2] * w.shape()[3] * channels, y.shape()[2], y.shape()[3]});
    for (const HeightWidth& pair : {options.stride, options.padding, options.dilation}) {
      args.insert(args.end(), {pair.height, pair.width});
    }
    args.insert(args.end(), {rows_of(d), columns_of(d)});
    plan.ending.append_arguments(args, scratch);
    kernel.launch(stream, batch_grid(cdiv(rows_of(d), tile.m) * cdiv(columns_of(d), tile.n), d), args);
  }
  plan.ending.finish(stream, scratch);
}

}  // namespace

std::size_t conv2d_workspace(Device device, const TensorView& y, const TensorView& x, const TensorView& w,
                             const Conv2dOptions& options) {
  const Stream stream(device);
  return runtime::record_operator(stream, [&] { plan_call(stream, y, x, w, options); }).workspace_bytes;
}

void conv2d(const Stream& stream, const TensorView& y, const TensorView& x, const TensorView& w,
            const Conv2dOptions& options) {
  const auto describe = [&](const auto& add) {
    const auto& [stride, padding, dilation, epilogue, inputs, functions, outputs, allow_tf32, workspace] = options;
    add("out", y);
    add("x", x);
    add("w", w);
    add("stride", Dims{stride.height, stride.width});
    add("padding", Dims{padding.height, padding.width});
    add("dilation", Dims{dilation.height, dilation.width});
    add("allow_tf32", allow_tf32);
    describe_epilogue(options, add);
  };
  runtime::run_operator("conv2d", stream, options.workspace, describe, [&] { plan_call(stream, y, x, w, options); });
}

}  // namespace tw
