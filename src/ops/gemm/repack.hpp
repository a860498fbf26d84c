#pragma once

#include "ops/gemm/problem.hpp"

namespace tw::ops {

/// Launches a kernel, or only compiles it.
using Launcher = std::function<void(const Kernel&, const Grid&, std::span<const Arg>)>;

/// The constants that kernels/gemm_arrays.tc needs.
Constants array_constants(const GemmArrays& arrays);
/// How a kernel finds that matrix of a product in arrays: a macro of the same file.
Constant array_form(const GemmArrays& arrays, const TensorView& matrices, std::string_view name);
/// A null pointer for a table that is not there.
inline Arg pointer_to(const std::optional<TensorView>& table) { return table ? Arg(*table) : Arg(nullptr); }

/// The constants and arguments that the kernels take for the scales of weights.
void append_scale_constants(Constants& constants, const Quantization& weights);
void append_scale_arguments(std::vector<Arg>& args, const Quantization& weights, std::int64_t launch);

/// Copies A or B into scratch memory as plain, aligned numbers, which lie the way that the device multiplies fastest.
/// A matrix that several of the batch share is copied once.
class Repacking {
 public:
  /// `factor` is a member of `problem`, which must outlive this.
  Repacking(const GemmProblem& problem, const Factor& factor, ScratchLayout& layout);

  DType type() const { return type_; }
  /// Returns the copy, with the problem's batch.
  TensorView run(const Scratch& scratch, const Launcher& launch) const;

 private:
  Kernel make_kernel() const;
  /// The tensor with each batch axis cut to the copy's.
  TensorView distinct(const TensorView& tensor) const;

  const GemmProblem& problem_;
  const Factor& factor_;
  bool is_b_;
  DType type_;
  std::int64_t rows_;
  bool is_along_k_;
  Dims padded_shape_;  ///< In the order of memory.
  int tile_rows_;
  int tile_columns_;
  std::size_t offset_;
  Kernel kernel_;
};

/// How many different matrices of the operand there are.
std::int64_t distinct_matrices(const GemmProblem& problem, const Factor& factor);

}  // namespace tw::ops
