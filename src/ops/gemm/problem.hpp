// A call of gemm, checked and in one standard form.
#pragma once

#include "ops/epilogue.hpp"
#include "ops/matrices.hpp"
#include "ops/weights/form.hpp"
#include "tilewright/gemm.hpp"

namespace tw::ops {

/// A or B, as [..., outer, inner, rows, k]: so B is transposed, and its rows are the result's columns.
struct Factor {
  TensorView view;  ///< Its columns count stored elements: bytes if it is packed.
  GemmPacking packing = GemmPacking::None;
  bool is_conjugate = false;
  DType multiplied_as = f32;

  /// Whether the stored elements are not those that are multiplied.
  bool needs_conversion() const { return packing != GemmPacking::None || view.dtype() != multiplied_as; }
};

/// What turns B's integers into weights. The tensors are [..., n, groups].
struct Quantization {
  std::optional<TensorView> scale;
  std::optional<TensorView> zero;
  std::int64_t group = 1;
};

/// What packed weights have beside their codes, which are B's bytes.
struct Packed {
  WeightForm form;
  TensorView scales;
  std::optional<TensorView> order;
};

/// For each step of k, whose length is `block`: `a` is [..., rows of A, steps], and `b` is [..., n / columns, steps].
struct BlockScales {
  TensorView a;
  TensorView b;
  int block;
  int columns;
};

/// The factors of a call.
struct Factors {
  const TensorView& a;
  TensorOrPacked b;
  /// Contiguous i32 [m], within A: the row of A for each of the product's. Only with `group_sizes`.
  const TensorView* a_rows = nullptr;
};

struct GemmProblem {
  Device device;
  /// Of the real product that the kernels compute: a complex one has twice the n and k. A gated one counts all of
  /// B's columns, and so do its tiles.
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  Factor a;
  Factor b;
  Epilogue epilogue;
  std::optional<Quantization> weights;  ///< If B is of a narrower type than A.
  std::optional<Packed> packed;         ///< Then `weights` is there too, and empty.
  std::optional<BlockScales> block_scales;
  std::optional<TensorView> a_rows;
  Epilogue::Number b_factor{1, 0};  ///< A complex alpha, which B takes on as it is repacked.
  bool allows_tf32 = false;
  bool counts_different_bits = false;
  bool is_row_invariant = false;
  bool is_asked_to_split = false;
  bool has_constant_b = false;  ///< Of the call's B.
  bool is_transposed = false;   ///< It is the transpose of the call's product.
  /// With either of these, the batch axis `inner` counts the groups.
  std::optional<TensorView> group_sizes;
  std::optional<GemmArrays> arrays;
  runtime::Attempt attempt = runtime::current_attempt(device);

  std::int64_t batches() const { return product_of(batch_of(epilogue.d.shape())); }
  bool is_grouped() const { return group_sizes || arrays; }
  bool can_split() const { return !arrays && !epilogue.has_estimates(); }
  /// A reduction needs whole tiles, and the kernel that ends a parallel split knows neither groups nor gates.
  bool splits_serially() const { return epilogue.has_reductions() || group_sizes || epilogue.is_gated; }
  /// How many of B's columns make one of the result's.
  int halves() const { return epilogue.is_gated ? 2 : 1; }
  /// Whether A's columns are put in the order of packed weights by a copy. Groups do that in the loop.
  bool reorders_a() const { return packed && packed->order && !group_sizes; }
  bool is_complex() const;
  bool is_for_gpu() const { return device.compute_capability() > 0; }
  /// The CPU's instructions that the plan is for.
  cpu::Isa isa() const { return attempt.isa.value_or(cpu::host_isa()); }
  /// How many of them a CPU multiplies in each lane at once. It is 1 on any other device.
  int elements_in_word() const;
  bool uses_amx() const;
  /// Whether a kernel can read B's weights where they lie, as words.
  bool can_unpack_in_loop() const;
  /// Whether the kernel of that tile multiplies B's weights as it reads them, as gemm_few_rows.tc does.
  bool streams_weights(const GemmTile& tile) const;
  /// The same product with only the first rows of the call's A.
  GemmProblem with_rows(std::int64_t rows) const;
};

/// Throws a CallError that names the operand which is wrong.
GemmProblem make_problem(const Stream& stream, const TensorView& d, const Factors& factors, const GemmOptions& options);

/// Its part that checks the call, and leaves the tensors as they are given but for broadcasts.
GemmProblem check_call(const Stream& stream, const TensorView& d, const Factors& factors, const GemmOptions& options);

/// Its part that checks the scales, and gives them that batch.
void take_scales(const Stream& stream, GemmProblem& problem, const Dims& batch, const GemmOptions& options);

}  // namespace tw::ops
