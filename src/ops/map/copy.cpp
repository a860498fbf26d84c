// A copy is a map. An interleaved axis is first cut into pieces that strides describe on both sides.
#include "tilewright/copy.hpp"

#include <numeric>

#include "ops/map/elementwise.hpp"
#include "ops/views.hpp"
#include "runtime/access.hpp"
#include "runtime/plans/operator.hpp"
#include "runtime/serving/warm_up.hpp"
#include "support/bits.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw {
namespace {

using namespace ops;

/// Coordinates along one axis: `start` plus, for each run, a multiple of its step.
struct Piece {
  struct Run {
    std::int64_t extent;
    std::int64_t step;
  };
  std::int64_t start;
  std::vector<Run> runs;
};

/// Pieces that cover an axis, in which no run crosses a group of either size unless it steps by whole groups.
std::vector<Piece> cut(std::int64_t extent, std::int64_t small, std::int64_t large) {
  if (large == 1) return {{0, {{extent, 1}}}};
  if (large % small == 0) {
    return {{0, {{extent / large, large}, {large / small, small}, {small, 1}}},
            {extent - extent % large, {{extent % large / small, small}, {small, 1}}},
            {extent - extent % small, {{extent % small, 1}}}};
  }
  const std::int64_t period = std::lcm(small, large);
  std::vector<Piece> pieces;
  for (std::int64_t start = 0, length = 0; start < std::min(period, extent); start += length) {
    length = std::min(small - start % small, large - start % large);
    const std::int64_t whole = (extent - start - length + period) / period;
    const std::int64_t last = start + whole * period;
    pieces.push_back({start, {{whole, period}, {length, 1}}});
    if (last < extent) pieces.push_back({last, {{extent - last, 1}}});
  }
  return pieces;
}

void* advanced(void* data, DType dtype, std::int64_t elements) {
  return static_cast<std::byte*>(data) + elements * size_of(dtype);
}

/// The elements of `tensor` at a piece of each axis.
TensorView view_of(const LayoutView& tensor, std::span<const Piece> pieces) {
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;
  std::int64_t first = 0;
  for (int axis = 0; axis < count(pieces); ++axis) {
    const std::int64_t start = tensor.offset(axis, pieces[axis].start);
    first += start;
    for (const auto& [extent, step] : pieces[axis].runs) {
      if (extent == 1) continue;
      shape.push_back(extent);
      strides.push_back(tensor.offset(axis, pieces[axis].start + step) - start);
    }
  }
  return {tensor.device(), advanced(tensor.data(), tensor.dtype(), first), tensor.dtype(), shape, strides,
          tensor.owner()};
}

TensorView retyped(const TensorView& tensor, DType dtype) {
  return {tensor.device(), tensor.data(), dtype, tensor.shape(), tensor.strides()};
}

void copy_real(const Stream& stream, const TensorView& to, const TensorView& from) {
  Space space(to.shape());
  space.add(Role::Input, from, "from");
  space.add(Role::Output, to, "to").formula = {.text = "v0"};
  run_elementwise(stream, space);
}

bool share_a_unit_stride(const TensorView& to, const TensorView& from) {
  for (int axis = 0; axis < to.shape().rank(); ++axis) {
    if (to.shape()[axis] > 1 && to.strides()[axis] == 1 && from.strides()[axis] == 1) return true;
  }
  return false;
}

void copy_complex(const Stream& stream, const TensorView& to, const TensorView& from) {
  const bool has_imaginary = is_complex(from.dtype());
  const bool is_general = runtime::current_attempt(stream.device()).is_general;
  if (has_imaginary && !is_general && to.shape().rank() < Dims::kMaxRank && share_a_unit_stride(to, from)) {
    return copy_real(stream, parts_of(to, 0, true), parts_of(from, 0, true));
  }
  const std::array targets = {parts_of(to, 0), parts_of(to, 1)};
  const std::array sources = has_imaginary ? std::array{parts_of(from, 0), parts_of(from, 1)} : std::array{from, from};
  Space space(to.shape());
  space.add(Role::Input, sources[0], "from");
  if (has_imaginary) space.add(Role::Input, sources[1], "from");
  space.add(Role::Output, targets[0], "to").formula = {.text = "v0"};
  space.add(Role::Output, targets[1], "to").formula = {.text = has_imaginary ? "v1" : "0"};
  run_elementwise(stream, space);
}

/// The views have one shape.
void copy_strided(const Stream& stream, const TensorView& to, const TensorView& from) {
  if (to.size() == 0 || (to.dtype() == from.dtype() && same_view(to, from))) return;
  const int size = size_of(to.dtype());
  const auto addresses = reinterpret_cast<std::uintptr_t>(to.data()) | reinterpret_cast<std::uintptr_t>(from.data());
  if (to.dtype() == from.dtype() && size <= 8 && addresses % size == 0) {
    // All types of one size share their kernels, and a NaN keeps its bits.
    copy_real(stream, retyped(to, unsigned_of_size(size)), retyped(from, unsigned_of_size(size)));
  } else if (is_complex(to.dtype())) {
    copy_complex(stream, to, from);
  } else {
    copy_real(stream, to, from);
  }
}

bool is_interleaved(const LayoutView& tensor) {
  for (int axis = 0; axis < tensor.shape().rank(); ++axis) {
    if (tensor.interleave(axis) > 1) return true;
  }
  return false;
}

using Pairs = std::vector<std::pair<TensorView, TensorView>>;

/// Appends a pair of views for each choice of pieces along the axes that `chosen` still lacks.
void pair_up(const LayoutView& to, const LayoutView& from, std::vector<Piece>& chosen, Pairs& pairs) {
  const int axis = count(chosen);
  if (axis == to.shape().rank()) {
    pairs.emplace_back(view_of(to, chosen), view_of(from, chosen));
    if (pairs.back().first.size() == 0) pairs.pop_back();
    return;
  }
  const auto [small, large] = std::minmax({to.interleave(axis), from.interleave(axis)});
  for (Piece& piece : cut(to.shape()[axis], small, large)) {
    chosen.push_back(std::move(piece));
    pair_up(to, from, chosen, pairs);
    chosen.pop_back();
  }
}

Pairs strided_pairs(const LayoutView& to, const LayoutView& from) {
  if (is_interleaved(from) && from.shape() != to.shape()) {
    refuse("'from' has the shape {}, but must have {}", to_string(from.shape()), to_string(to.shape()));
  }
  const LayoutView source = is_interleaved(from) ? from : broadcast_to(from.view(), to.shape(), "from");
  Pairs pairs;
  std::vector<Piece> chosen;
  pair_up(to, source, chosen, pairs);
  return pairs;
}

void check_pair(const Stream& stream, const TensorView& to, const TensorView& from) {
  if (is_complex(from.dtype()) && !is_complex(to.dtype())) {
    refuse("'from' has the type {} and 'to' has {}, which would lose the imaginary parts", name_of(from.dtype()),
           name_of(to.dtype()));
  }
  require_device(stream, to, "to");
  require_device(stream, from, "from");
  require_writable(to, "to");
  if (!same_view(to, from)) require_disjoint(to, "to", from, "from");
}

void run(const Stream& stream, const TensorView& to, const TensorView& from) {
  const auto describe = [&](const auto& add) {
    add("to", to);
    add("from", from);
  };
  runtime::run_operator("copy", stream, {}, describe, [&] {
    const TensorView source = broadcast_to(from, to.shape(), "from");
    check_pair(stream, to, source);
    copy_strided(stream, to, source);
  });
  if (runtime::is_made_in_this_warm_up(to.owner()) && from.data() != nullptr) {
    runtime::outside_warm_up([&] { run(stream, to, from); });
  }
}

Dims groups_shape(const Dims& shape, int axis, int interleave) {
  std::vector<std::int64_t> groups(shape.begin(), shape.end());
  groups[axis] = cdiv(groups[axis], interleave);
  return groups;
}

}  // namespace

LayoutView::LayoutView(const TensorView& tensor, int axis, int interleave)
    : groups_(tensor.device(), tensor.data(), tensor.dtype(), groups_shape(tensor.shape(), axis, interleave),
              tensor.strides(), tensor.owner()),
      shape_(tensor.shape()),
      interleaved_axis_(axis),
      interleave_(interleave) {}

const TensorView& LayoutView::view() const {
  if (interleave_ > 1) refuse("strides cannot describe a layout that is interleaved by {}: copy it first", interleave_);
  return groups_;
}

void LayoutTensor::check_fits() const {
  std::int64_t last = 0;
  bool runs_forwards = true;
  for (int axis = 0; axis < shape().rank(); ++axis) {
    if (shape()[axis] == 0) return;
    last += std::max<std::int64_t>(offset(axis, shape()[axis] - 1),
                                   std::min<std::int64_t>(interleave(axis), shape()[axis]) - 1);
    runs_forwards &= offset(axis, interleave(axis)) >= 0;
  }
  if (runs_forwards && last < storage_.size()) return;
  refuse("the layout's strides do not fit the extent {}: its capacity is {} elements, and they reach outside that",
         to_string(shape()), storage_.size());
}

void copy(const Stream& stream, const LayoutView& to, const LayoutView& from) {
  if (!is_interleaved(to) && !is_interleaved(from)) return run(stream, to.view(), from.view());
  const Pairs pairs = strided_pairs(to, from);
  for (const auto& pair : pairs) {
    check_pair(stream, pair.first, pair.second);
    for (const auto& other : pairs) {
      if (&other != &pair) require_disjoint(pair.first, "to", other.second, "from");
    }
  }
  for (const auto& [target, source] : pairs) run(stream, target, source);
}

}  // namespace tw
