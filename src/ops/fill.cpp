#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/sources.hpp"
#include "runtime/plans/operator.hpp"
#include "runtime/serving/warm_up.hpp"

namespace tw {
namespace {

constexpr int kBlock = 512;

/// What fill.tc makes of a draw: origin + spread * draw.
struct Recipe {
  std::string_view macro;
  double origin;
  double spread;
};

Recipe recipe_of(const Distribution& from) {
  if (from.kind() == Distribution::Kind::Uniform) return {"UNIFORM", from.min(), from.max() - from.min()};
  if (from.kind() == Distribution::Kind::Gaussian) return {"GAUSSIAN", from.mean(), from.stddev()};
  return {"SEQUENTIAL", from.start(), from.delta()};
}

/// A tensor's elements in the order of their addresses.
struct MemoryOrder {
  struct Axis {
    std::int64_t extent;
    std::int64_t stride;
  };
  std::vector<Axis> axes;  ///< The fastest first, each with a positive stride.
  std::int64_t first = 0;  ///< The offset of the lowest element.
  std::int64_t size = 1;
  bool is_dense = true;
};

MemoryOrder memory_order_of(const TensorView& tensor) {
  MemoryOrder order;
  for (int axis = 0; axis < tensor.shape().rank(); ++axis) {
    const std::int64_t extent = tensor.shape()[axis];
    const std::int64_t stride = tensor.strides()[axis];
    if (extent == 1 || stride == 0) continue;
    order.axes.push_back({extent, std::abs(stride)});
    if (stride < 0) order.first += (extent - 1) * stride;
  }
  std::sort(order.axes.begin(), order.axes.end(), [](const auto& a, const auto& b) { return a.stride < b.stride; });
  for (const auto& [extent, stride] : order.axes) {
    order.is_dense &= stride == order.size;
    order.size *= extent;
  }
  order.axes.resize(Dims::kMaxRank, {1, 0});
  return order;
}

Kernel fill_kernel(DType type, std::string_view macro, bool is_dense) {
  Constants constants = {{"TYPE", type}, {"BLOCK", kBlock}, {std::string(macro), true}};
  if (!is_dense) constants.push_back({"STRIDED", true});
  // A fused multiply-add would round differently from one device to the next.
  return ops::library_kernel({.file = "fill.tc", .name = "fill", .constants = constants, .fuse_multiply_add = false});
}

TensorView diagonal_of(const TensorView& tensor) {
  if (tensor.shape().rank() == 0) return tensor;
  return {tensor.device(),
          tensor.data(),
          tensor.dtype(),
          Dims{*std::min_element(tensor.shape().begin(), tensor.shape().end())},
          Dims{std::accumulate(tensor.strides().begin(), tensor.strides().end(), std::int64_t{0})},
          tensor.owner()};
}

}  // namespace

void fill(const Stream& stream, const TensorView& tensor, const Distribution& distribution, std::uint64_t seed) {
  if (tensor.size() == 0) return;
  if (distribution.kind() == Distribution::Kind::Identity) {
    fill(stream, tensor, Distribution::sequential(0, 0));
    fill(stream, diagonal_of(tensor), Distribution::sequential(1, 0));
    return;
  }
  const Recipe recipe = recipe_of(distribution);
  const double grain = distribution.int_scale() < 0 ? 0 : std::ldexp(1.0, distribution.int_scale());
  const Operand seed_number(seed);
  const auto describe = [&](const auto& add) {
    add("tensor", tensor);
    add("distribution", recipe.macro);
    add("origin", recipe.origin);
    add("spread", recipe.spread);
    add("grain", grain);
    add.number("seed", *seed_number.number());
  };
  runtime::run_operator("fill", stream, {}, describe, [&] {
    const MemoryOrder order = memory_order_of(tensor);
    std::vector<Arg> args = {Arg(tensor, order.first),
                             order.size,
                             recipe.origin,
                             recipe.spread,
                             grain,
                             runtime::number_argument(*seed_number.number())};
    for (const auto& [extent, stride] : order.axes) args.insert(args.end(), {extent, stride});
    const bool is_dense = order.is_dense && !runtime::current_attempt(stream.device()).is_general;
    fill_kernel(tensor.dtype(), recipe.macro, is_dense).launch(stream, cdiv(order.size, kBlock), args);
  });
  if (runtime::is_made_in_this_warm_up(tensor.owner())) {
    runtime::outside_warm_up([&] { fill(stream, tensor, distribution, seed); });
  }
}

Tensor Tensor::filled(const Stream& stream, DType dtype, const Dims& shape, const Distribution& distribution,
                      std::uint64_t seed) {
  Tensor tensor = empty(stream, dtype, shape);
  fill(stream, tensor, distribution, seed);
  return tensor;
}

}  // namespace tw
