#pragma once

#include "ops/gemm/problem.hpp"

namespace tw::ops {

/// The constants that kernels/gemm_arrays.tc needs.
Constants array_constants(const GemmArrays& arrays);
/// How a kernel finds that matrix of a product in arrays: a macro of the same file.
Constant array_form(const GemmArrays& arrays, const TensorView& matrices, std::string_view name);
/// A null pointer for a table that is not there.
inline Arg pointer_to(const std::optional<TensorView>& table) { return table ? Arg(*table) : Arg(nullptr); }

/// The constants and arguments that the kernels take for the scales of weights.
void append_scale_constants(Constants& constants, const Quantization& weights);
void append_scale_arguments(std::vector<Arg>& args, const Quantization& weights, std::int64_t launch);

/// How many different matrices of the operand there are.
std::int64_t distinct_matrices(const GemmProblem& problem, const Factor& factor);

/// The form of an operand's copy. For a GPU that is a matrix with aligned rows. For a CPU it is the very tiles that
/// programs multiply, widened as they multiply them, unless those would be mostly padding.
struct PackedForm {
  /// `factor` is a member of `problem`.
  PackedForm(const GemmProblem& problem, const Factor& factor, const GemmTile& tile);

  std::int64_t rows;
  bool is_in_tiles;
  DType type;
  bool is_along_k;
  /// What a program of the copy takes.
  int tile_rows;
  int tile_columns;
  /// A matrix that several of the batch share is copied once.
  Dims batch;
  std::int64_t row_stride;
  std::int64_t column_stride;
  std::int64_t matrix_size;

  std::int64_t bytes() const { return product_of(batch) * matrix_size * size_of(type); }
  /// How many elements each one of the copy's view stands for.
  std::int64_t run() const { return is_in_tiles ? column_stride : 1; }
};

/// Copies A or B into scratch memory as plain numbers, which lie the way that the device multiplies fastest.
class Repacking {
 public:
  /// `factor` is a member of `problem`, which must outlive this.
  Repacking(const GemmProblem& problem, const Factor& factor, const GemmTile& tile, ScratchLayout& layout);

  const PackedForm& form() const { return form_; }
  /// Returns the copy, with the problem's batch. If it is in tiles, each counts as one element.
  TensorView run(const Stream& stream, const Scratch& scratch) const;

 private:
  Kernel make_kernel() const;
  /// The tensor with each batch axis cut to the copy's.
  TensorView distinct(const TensorView& tensor) const;

  const GemmProblem& problem_;
  const Factor& factor_;
  bool is_b_;
  PackedForm form_;
  std::size_t offset_;
  Kernel kernel_;
};

}  // namespace tw::ops
