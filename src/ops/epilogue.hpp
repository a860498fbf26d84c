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

  /// Products whose sizes only the device knows. They are a first axis, which d lacks.
  struct Groups {
    std::int64_t count = 0;
    /// Each has some of d's rows. Otherwise each has a d and a c of its own, and these here stand for no memory.
    bool share_rows = false;
  };

  TensorView d;
  DType sum_type = f32;
  double greatest_sum = 0;        ///< A bound on the size of an integer sum.
  bool has_complex_sums = false;  ///< The kernel's sums are their parts, side by side. `alpha` is real all the same.
  bool is_gated = false;          ///< The kernel has two sums for each element, `gate` and `up`, and no `acc`.
  double alpha = 1;
  Number beta;
  std::optional<TensorView> c;
  std::vector<TensorView> scales;  ///< These must have d's shape already. If it is gated, each comes for both sums.
  std::string expression;
  std::string functions;
  std::vector<NamedOperand> inputs;
  std::vector<EpilogueOutput> outputs;
  std::optional<Groups> groups;
  /// The call's own inputs, of which `inputs` is a copy. Its plan takes their numbers anew at each launch.
  std::span<const NamedOperand> given_inputs;

  /// Throws a CallError that names the tensor which is misplaced or misshapen, or that overlaps an output. The outputs
  /// must not overlap `factors`.
  void check_and_broadcast(const Stream& stream, std::span<const std::pair<std::string_view, TensorView>> factors);

  /// Calls `change` on every tensor, d first.
  void for_each_tensor(const std::function<TensorView(const TensorView&)>& change);
  std::string output_name(const EpilogueOutput& output) const;
  bool has_reductions() const;

  /// Sets `sum_type` and `greatest_sum`, for sums of `terms` products of two integers of at most those sizes.
  void sum_integers(std::int64_t terms, double greatest_a, double greatest_b);
  /// Whether even 64 bits may be too few. Each sum then comes with an estimate, as `with_estimates` joins them.
  bool has_estimates() const { return greatest_sum >= 0x1p63; }
  /// Whether `acc` is made of integers alone.
  bool is_exact() const;
  /// Whether an exact `acc` may not fit 64 bits.
  bool may_overflow() const;
  /// A user's functions round each product, as an expression does.
  bool may_fuse() const { return functions.empty(); }

  /// For LibraryKernel::generated. A mistake in an expression is a KernelError.
  std::string source() const;
  /// The type of `acc`. Integers stay exact unless a fraction comes in.
  DType acc_type() const;
  /// The type in which that output is reduced.
  DType partial_type(const EpilogueOutput& output) const;
};

/// Lists an epilogue's options for `run_operator`.
template <class Options, class Add>
void describe_epilogue(const Options& options, const Add& add) {
  add("epilogue", options.epilogue);
  add.inputs(options.inputs);
  add("functions", options.functions);
  add.count(options.outputs.size());
  for (const auto& [expression, tensor, reduction] : options.outputs) {
    add("an output's expression", expression);
    add("an output", tensor);
    add("an output's reduction", reduction);
  }
}

/// The greatest size of an integer of that type.
double greatest_size(DType type);

/// What leaves an epilogue's reduction unchanged, once a cast, which saturates, has given it that type.
double identity_of(Reduction kind, DType type);

/// An epilogue as it is launched by kernels whose tiles of sums all have one size.
class EpilogueLaunch {
 public:
  /// Reserves the room that reductions need. `epilogue` must outlive this.
  EpilogueLaunch(const Epilogue& epilogue, std::int64_t tile_rows, std::int64_t tile_columns, ScratchLayout& layout);

  /// Queues what must come before the kernels. Only groups need it.
  void start(const Stream& stream, const Scratch& scratch) const;
  /// Appends the arguments for EPILOGUE_PARAMETERS. `launch` is as for `append_matrices`.
  void append_arguments(std::vector<Arg>& args, const Scratch& scratch, std::int64_t launch = 0) const;
  /// Queues the rest of the reductions, after the kernels.
  void finish(const Stream& stream, const Scratch& scratch) const;

 private:
  /// What the tiles leave of a reduction.
  struct Partial {
    DType type;
    Dims shape;
    Dims kernel_shape;  ///< With `kernel_strides`, how the kernels see the same memory.
    Dims kernel_strides;
    ReduceOptions options;
    std::size_t offset;
    std::size_t wide_offset;  ///< Of an integer result before it saturates.
  };

  Partial plan_partial(const EpilogueOutput& output, std::int64_t tile_rows, std::int64_t tile_columns,
                       ScratchLayout& layout) const;

  const Epilogue& epilogue_;
  std::vector<std::optional<Partial>> partials_;  ///< By output.
};

}  // namespace tw::ops
