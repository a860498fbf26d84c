#include "runtime/devices/views.hpp"

#include <algorithm>

#include "support/report.hpp"

namespace tw {
namespace {

/// Extents and strides that can be changed.
struct Axes {
  explicit Axes(const TensorView& tensor) : rank(tensor.shape().rank()) {
    std::ranges::copy(tensor.shape(), extents.begin());
    std::ranges::copy(tensor.strides(), strides.begin());
  }

  /// `offset` counts elements.
  TensorView of(const TensorView& tensor, std::int64_t offset = 0) const {
    const auto address = reinterpret_cast<std::uintptr_t>(tensor.data()) + offset * size_of(tensor.dtype());
    return {tensor.device(),
            reinterpret_cast<void*>(address),
            tensor.dtype(),
            std::span(extents.data(), rank),
            std::span(strides.data(), rank),
            tensor.owner()};
  }

  int rank;
  std::array<std::int64_t, Dims::kMaxRank> extents{};
  std::array<std::int64_t, Dims::kMaxRank> strides{};
};

/// With what an extent of -1 stands for.
Axes resolved(const TensorView& tensor, const Dims& shape) {
  Axes axes(tensor);
  axes.rank = shape.rank();
  std::int64_t known = 1;
  bool fits = std::ranges::count(shape, -1) <= 1;
  for (const std::int64_t extent : shape) {
    if (extent != -1) fits = fits && extent >= 0 && !__builtin_mul_overflow(known, extent, &known);
  }
  const bool has_rest = std::ranges::count(shape, -1) > 0;
  if (!fits || (has_rest ? known == 0 || tensor.size() % known != 0 : known != tensor.size())) {
    refuse("a tensor of the shape {} cannot have the shape {}", to_string(tensor.shape()), to_string(shape));
  }
  for (int axis = 0; axis < axes.rank; ++axis)
    axes.extents[axis] = shape[axis] == -1 ? tensor.size() / known : shape[axis];
  return axes;
}

}  // namespace

std::string to_string(const Dims& dims) { return fmt::format("[{}]", join(dims)); }

std::size_t bytes_of(const TensorView& tensor) { return tensor.size() * size_of(tensor.dtype()); }

int checked_axis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) refuse("the axis {} is out of range for a tensor of {} axes", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

TensorView broadcast_to(const TensorView& tensor, const Dims& shape, std::string_view name) {
  const Dims& own = tensor.shape();
  const int added = shape.rank() - own.rank();
  std::array<std::int64_t, Dims::kMaxRank> strides{};
  bool fits = added >= 0;
  for (int axis = 0; fits && axis < own.rank(); ++axis) {
    fits = own[axis] == 1 || own[axis] == shape[added + axis];
    if (own[axis] != 1) strides[added + axis] = tensor.strides()[axis];
  }
  if (!fits) refuse("'{}' has the shape {}, which does not broadcast to {}", name, to_string(own), to_string(shape));
  return {tensor.device(),
          tensor.data(),
          tensor.dtype(),
          shape,
          std::span<const std::int64_t>(strides.data(), shape.rank()),
          tensor.owner()};
}

TensorView TensorView::broadcast(const Dims& shape) const { return broadcast_to(*this, shape, "tensor"); }

TensorView TensorView::slice(int axis, std::int64_t begin, std::int64_t end, std::int64_t step) const {
  axis = checked_axis(axis, shape_.rank());
  const std::int64_t extent = shape_[axis];
  const std::int64_t first = begin < 0 ? begin + extent : begin;
  const std::int64_t last = end < 0 ? end + extent : end;
  if (first < 0 || first > last || last > extent) {
    refuse("the slice from {} to {} is not within axis {} of the shape {}", begin, end, axis, to_string(shape_));
  }
  if (step < 1) refuse("a slice's step is {}, but must be positive", step);
  Axes axes(*this);
  axes.extents[axis] = first == last ? 0 : (last - first - 1) / step + 1;
  if (axes.extents[axis] > 1) axes.strides[axis] *= step;
  return axes.of(*this, first == last || size_ == 0 ? 0 : first * strides_[axis]);
}

TensorView TensorView::select(int axis, std::int64_t index) const {
  axis = checked_axis(axis, shape_.rank());
  if (index < -shape_[axis] || index >= shape_[axis]) {
    refuse("the index {} is not within axis {} of the shape {}", index, axis, to_string(shape_));
  }
  Axes axes(*this);
  for (auto* values : {&axes.extents, &axes.strides}) std::shift_left(values->begin() + axis, values->end(), 1);
  --axes.rank;
  return axes.of(*this, size_ == 0 ? 0 : (index < 0 ? index + shape_[axis] : index) * strides_[axis]);
}

TensorView TensorView::transpose(int first_axis, int second_axis) const {
  const int first = checked_axis(first_axis, shape_.rank());
  const int second = checked_axis(second_axis, shape_.rank());
  Axes axes(*this);
  for (auto* values : {&axes.extents, &axes.strides}) std::swap((*values)[first], (*values)[second]);
  return axes.of(*this);
}

TensorView TensorView::reshape(const Dims& shape) const {
  Axes axes = resolved(*this, shape);
  // From the last axis on, each new one takes its elements from a run of old ones that strides let count as one.
  int old = shape_.rank();
  std::int64_t left = 1;
  std::int64_t stride = 1;
  for (int axis = axes.rank - 1; axis >= 0; --axis) {
    const std::int64_t extent = std::max<std::int64_t>(axes.extents[axis], 1);
    while (size_ > 0 && left % extent != 0) {
      if (shape_[--old] == 1) continue;
      if (left == 1) stride = strides_[old];
      if (strides_[old] != stride * left) {
        refuse("the shape {} with the strides {} has no view of the shape {}: copy it first", to_string(shape_),
               to_string(strides_), to_string(shape));
      }
      left *= shape_[old];
    }
    axes.strides[axis] = stride;
    if (__builtin_mul_overflow(stride, extent, &stride)) refuse("the shape {} is too large", to_string(shape));
    if (size_ > 0) left /= extent;
  }
  return axes.of(*this);
}

}  // namespace tw
