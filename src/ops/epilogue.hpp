// What follows a product, for any operator whose result is a batch of matrices: alpha, beta and C, scales, expressions,
// and further outputs. kernels/epilogue.tc is the kernel's side.
#pragma once

#include "ops/scratch.hpp"
#include "tilewright/epilogue.hpp"
#include "tilewright/kernel.hpp"

namespace tw::ops {

/// Computes d = expression(acc, inputs...), where acc = alpha * sum * scales... + beta * c.
///
/// Fill in the members and call `check_and_broadcast`. Every tensor then has d's shape, and may be rearranged through
/// `for_each_tensor` until it is [..., outer, inner, rows, columns].
struct Epilogue {
  struct Number {
    double real = 0;
    double imaginary = 0;
  };

  TensorView d;  ///< If it is complex, the kernel's sums are its parts, and `alpha` is real.
  DType sum_type = f32;
  double alpha = 1;
  Number beta;
  std::optional<TensorView> c;
  std::vector<TensorView> scales;  ///< These must have d's shape already.
  std::string expression;
  std::string functions;
  std::vector<NamedOperand> inputs;
  std::vector<EpilogueOutput> outputs;

  /// Throws a CallError that names the tensor which is misplaced or misshapen, or that overlaps an output. The outputs
  /// must not overlap `factors`. With `batch`, all tensors get that as a first axis, which the outputs lack.
  void check_and_broadcast(const Stream& stream, std::span<const std::pair<std::string_view, TensorView>> factors,
                           std::string_view d_name = "out", std::optional<std::int64_t> batch = std::nullopt);

  /// Calls `change` on every tensor, d first.
  void for_each_tensor(const std::function<TensorView(const TensorView&)>& change);
  bool has_reductions() const;

  /// For LibraryKernel::generated. A mistake in an expression is a KernelError.
  std::string source() const;
  /// The type of `acc`. Integers stay exact unless a fraction comes in.
  DType acc_type() const;
  /// The type in which that output is reduced.
  DType partial_type(const EpilogueOutput& output) const;
};

/// An epilogue as it is launched by kernels whose tiles of sums all have one size.
class EpilogueLaunch {
 public:
  /// Reserves the room that reductions need. `epilogue` must outlive this.
  EpilogueLaunch(const Epilogue& epilogue, std::int64_t tile_rows, std::int64_t tile_columns, ScratchLayout& layout);

  /// Appends the arguments for EPILOGUE_PARAMETERS. `launch` is as for `append_matrices`.
  void append_arguments(std::vector<Arg>& args, const Scratch& scratch, std::int64_t launch = 0) const;
  /// Queues the rest of the reductions, after the kernels.
  void finish(const Stream& stream, const Scratch& scratch) const;

 private:
  struct Partial {
    DType type;
    Dims shape;
    ReduceOptions options;
    std::size_t offset;
    std::size_t workspace_offset;
    std::size_t workspace_bytes;
  };

  const Epilogue& epilogue_;
  std::vector<std::optional<Partial>> partials_;  ///< By output.
};

}  // namespace tw::ops
