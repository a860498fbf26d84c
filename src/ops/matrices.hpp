// Tensors as batches of matrices: the last two axes are rows and columns. kernels/matrices.tc is the other side.
#pragma once

#include "tilewright/kernel.hpp"

namespace tw::ops {

/// Kernels count rows and columns in 32 bits, up to the end of the last tile.
inline constexpr std::int64_t kLongestSide = (std::int64_t{1} << 31) - (1 << 16);

inline std::int64_t rows_of(const TensorView& matrices) { return matrices.shape()[matrices.shape().rank() - 2]; }
inline std::int64_t columns_of(const TensorView& matrices) { return matrices.shape()[matrices.shape().rank() - 1]; }
inline std::int64_t row_stride_of(const TensorView& matrices) {
  return matrices.strides()[matrices.shape().rank() - 2];
}
inline std::int64_t column_stride_of(const TensorView& matrices) {
  return matrices.strides()[matrices.shape().rank() - 1];
}

/// Both throw a CallError that names the operand.
void require_matrices(const TensorView& tensor, std::string_view name);
Dims broadcast_batch(const TensorView& a, const TensorView& b);

/// All but the last two of `dims`.
Dims batch_of(const Dims& dims);
/// `batch`, and then these two.
Dims with_matrix(const Dims& batch, std::int64_t rows, std::int64_t columns);
std::int64_t product_of(const Dims& dims);

/// The same memory and batch, with other matrices.
TensorView reshaped(const TensorView& matrices, std::int64_t rows, std::int64_t columns, std::int64_t row_stride,
                    std::int64_t column_stride);
TensorView transposed(const TensorView& matrices);
/// The same bytes as elements of another size. The columns are contiguous.
TensorView reinterpreted(const TensorView& view, DType type);
/// Gives an axis of one element the stride that it would have in a well aligned matrix, so that it meets the kernels
/// of one.
TensorView with_usual_strides(const TensorView& matrices);

/// Leaves tensors of one batch shape as few batch axes as all their strides allow, but at least two.
class BatchMerger {
 public:
  explicit BatchMerger(std::span<const TensorView> tensors);
  TensorView operator()(const TensorView& tensor) const;

 private:
  Dims batch_;
  Dims innermost_;  ///< The old axis whose stride each new one takes, or -1.
};

/// A grid's y and z cover the last two batch axes. Any others take a launch for each of their indices.
std::int64_t launches_for(const TensorView& matrices);
Grid batch_grid(std::int64_t programs_for_each, const TensorView& matrices);

/// Appends the arguments of `MATRICES` for one of those launches. There are at least two batch axes. A complex tensor
/// goes as its parts. Each element stands for `run` that follow one another, such as those of a packed tile.
void append_matrices(std::vector<Arg>& args, const TensorView& matrices, std::int64_t launch = 0, std::int64_t run = 1);

}  // namespace tw::ops
