#include "ops/matrices.hpp"

#include <algorithm>
#include <numeric>

#include "ops/views.hpp"
#include "runtime/access.hpp"
#include "support/bits.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw::ops {
namespace {

using Axes = std::array<std::int64_t, Dims::kMaxRank>;

constexpr int kGridAxes = 2;

Dims first_of(const Axes& axes, int rank) { return std::span<const std::int64_t>(axes.data(), rank); }

/// A pointer to real numbers that may reach all of `run` elements from each of the tensor's.
Arg pointer_to_runs(const TensorView& tensor, std::int64_t offset, std::int64_t run) {
  const DType type = real_type_of(tensor.dtype());
  if (tensor.size() == 0) return TensorView(tensor.device(), tensor.data(), type, {0});
  const Arg whole(tensor);
  const Bits first = runtime::Access::first_byte(whole);
  const Bits end = runtime::Access::end_byte(whole) + (run - 1) * size_of(tensor.dtype());
  const auto elements_to = [&](Bits address) { return static_cast<std::int64_t>(address - first) / size_of(type); };
  return {TensorView(tensor.device(), reinterpret_cast<void*>(first), type, {elements_to(end)}),
          elements_to(runtime::Access::bits(whole)) + offset};
}

}  // namespace

void require_matrices(const TensorView& tensor, std::string_view name) {
  if (tensor.shape().rank() >= 2) return;
  refuse("'{}' has the shape {}, which is no matrix", name, to_string(tensor.shape()));
}

Dims broadcast_batch(const TensorView& a, const TensorView& b) {
  for (int back = 3; back <= std::min(a.shape().rank(), b.shape().rank()); ++back) {
    const std::int64_t first = a.shape().end()[-back];
    const std::int64_t second = b.shape().end()[-back];
    if (first == second || first == 1 || second == 1) continue;
    refuse("'b' has the shape {}, whose batch does not broadcast with that of 'a', {}", to_string(b.shape()),
           to_string(a.shape()));
  }
  return broadcast_shape(batch_of(a.shape()), batch_of(b.shape()), "b");
}

Dims batch_of(const Dims& dims) { return std::span(dims.begin(), dims.end() - 2); }

Dims with_matrix(const Dims& batch, std::int64_t rows, std::int64_t columns) {
  Axes axes{};
  std::copy(batch.begin(), batch.end(), axes.begin());
  axes[batch.rank()] = rows;
  axes[batch.rank() + 1] = columns;
  return first_of(axes, batch.rank() + 2);
}

std::int64_t product_of(const Dims& dims) {
  return std::accumulate(dims.begin(), dims.end(), std::int64_t{1}, std::multiplies<>());
}

TensorView reshaped(const TensorView& matrices, std::int64_t rows, std::int64_t columns, std::int64_t row_stride,
                    std::int64_t column_stride) {
  return {matrices.device(), matrices.data(), matrices.dtype(), with_matrix(batch_of(matrices.shape()), rows, columns),
          with_matrix(batch_of(matrices.strides()), row_stride, column_stride)};
}

TensorView transposed(const TensorView& matrices) {
  return reshaped(matrices, columns_of(matrices), rows_of(matrices), column_stride_of(matrices),
                  row_stride_of(matrices));
}

TensorView reinterpreted(const TensorView& view, DType type) {
  const auto scaled = [&](std::int64_t elements) { return elements * size_of(view.dtype()) / size_of(type); };
  std::vector<std::int64_t> strides(view.strides().begin(), view.strides().end());
  std::transform(strides.begin(), strides.end() - 1, strides.begin(), scaled);
  return {view.device(), view.data(), type,
          with_matrix(batch_of(view.shape()), rows_of(view), scaled(columns_of(view))), strides};
}

TensorView with_usual_strides(const TensorView& matrices) {
  const std::int64_t rows = rows_of(matrices);
  const std::int64_t columns = columns_of(matrices);
  if (rows > 1 && columns > 1) return matrices;
  const auto pitch_for = [](std::int64_t length) { return round_up<std::int64_t>(length + 1, 128); };
  std::int64_t row_stride = row_stride_of(matrices);
  std::int64_t column_stride = column_stride_of(matrices);
  if (columns <= 1) column_stride = rows > 1 && row_stride == 1 ? pitch_for(rows) : 1;
  if (rows <= 1) row_stride = column_stride == 1 ? pitch_for(columns) : 1;
  return reshaped(matrices, rows, columns, row_stride, column_stride);
}

BatchMerger::BatchMerger(std::span<const TensorView> tensors) {
  const Dims batch = batch_of(tensors.front().shape());
  // The merged axes go after two of one element, which make up for any that are lacking.
  Axes extents{1, 1};
  Axes innermost{-1, -1};
  int end = kGridAxes;
  for (int axis = 0; axis < batch.rank(); ++axis) {
    if (batch[axis] == 1) continue;
    const auto continues = [&](const TensorView& tensor) {
      return tensor.strides()[static_cast<int>(innermost[end - 1])] == tensor.strides()[axis] * batch[axis];
    };
    if (end == kGridAxes || !std::all_of(tensors.begin(), tensors.end(), continues)) extents[end++] = 1;
    extents[end - 1] *= batch[axis];
    innermost[end - 1] = axis;
  }
  const int first = std::min(kGridAxes, end - kGridAxes);
  batch_ = std::span<const std::int64_t>(extents.begin() + first, extents.begin() + end);
  innermost_ = std::span<const std::int64_t>(innermost.begin() + first, innermost.begin() + end);
}

TensorView BatchMerger::operator()(const TensorView& tensor) const {
  Axes strides{};
  for (int axis = 0; axis < batch_.rank(); ++axis) {
    if (innermost_[axis] >= 0) strides[axis] = tensor.strides()[static_cast<int>(innermost_[axis])];
  }
  return {tensor.device(), tensor.data(), tensor.dtype(), with_matrix(batch_, rows_of(tensor), columns_of(tensor)),
          with_matrix(first_of(strides, batch_.rank()), row_stride_of(tensor), column_stride_of(tensor))};
}

std::int64_t launches_for(const TensorView& matrices) { return product_of(batch_of(batch_of(matrices.shape()))); }

Grid batch_grid(std::int64_t programs_for_each, const TensorView& matrices) {
  const Dims& shape = matrices.shape();
  return {programs_for_each, shape[shape.rank() - 3], shape[shape.rank() - 4]};
}

void append_matrices(std::vector<Arg>& args, const TensorView& matrices, std::int64_t launch, std::int64_t run) {
  const Dims& shape = matrices.shape();
  const Dims& strides = matrices.strides();
  const int first = shape.rank() - 2 - kGridAxes;
  std::int64_t offset = 0;
  for (int axis = first - 1; axis >= 0; --axis) {
    offset += launch % shape[axis] * strides[axis];
    launch /= shape[axis];
  }
  const int parts = is_complex(matrices.dtype()) ? 2 : 1;
  args.push_back(parts * run == 1 ? Arg(matrices, offset) : pointer_to_runs(matrices, parts * offset, run));
  for (int axis = first; axis < shape.rank(); ++axis) args.emplace_back(parts * strides[axis]);
}

}  // namespace tw::ops
