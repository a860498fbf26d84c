#include <algorithm>

#include "ir/ir.hpp"
#include "ops/gemm/problem.hpp"
#include "ops/views.hpp"
#include "support/bits.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw::ops {
namespace {

using NamedTensors = std::vector<std::pair<std::string_view, TensorView>>;

int elements_in_byte(GemmPacking packing) {
  if (packing == GemmPacking::Bits) return 8;
  return packing == GemmPacking::Nibbles ? 2 : 1;
}

bool is_byte(DType type) { return type == i8 || type == u8; }

void check_matrices(const Stream& stream, const TensorView& tensor, std::string_view name) {
  require_device(stream, tensor, name);
  require_matrices(tensor, name);
}

Factor factor_of(const TensorView& view, GemmPacking packing, bool is_conjugate, std::string_view name) {
  if (packing != GemmPacking::None && !is_byte(view.dtype())) {
    refuse("'{}' is packed, so it must have the type i8 or u8, not {}", name, name_of(view.dtype()));
  }
  if (view.dtype() == boolean) refuse("'{}' has the type bool, which has no product", name);
  const DType type = packing == GemmPacking::None ? real_type_of(view.dtype()) : i8;
  return {view, packing, is_conjugate && is_complex(view.dtype()), type};
}

/// Gives both one type, or two that the kernel widens, and says whether B holds weights that become A's type.
bool agree_on_types(Device device, Factor& a, Factor& b) {
  const DType a_type = a.view.dtype();
  const DType b_type = b.view.dtype();
  if ((a.packing == GemmPacking::Bits) != (b.packing == GemmPacking::Bits)) {
    refuse("only one of 'a' and 'b' is packed as bits");
  }
  const bool are_weights = (a_type == f16 || a_type == bf16 || a_type == f32) && size_of(b_type) == 1;
  if (are_weights) {
    b.multiplied_as = a_type;
  } else if (is_byte(a_type) && is_byte(b_type)) {
    // A CPU's dots see through the casts that widen each tile.
    if (a.multiplied_as != b.multiplied_as && device.compute_capability() > 0) a.multiplied_as = b.multiplied_as = i16;
  } else if (a_type != b_type && !(is_fp8(a_type) && is_fp8(b_type)) && !(a_type == f32 && is_narrow_float(b_type))) {
    refuse("'b' has the type {}, but 'a' has {}", name_of(b_type), name_of(a_type));
  }
  return are_weights;
}

double greatest_element(const Factor& factor) {
  if (factor.packing == GemmPacking::None) return greatest_size(factor.view.dtype());
  return factor.packing == GemmPacking::Nibbles ? 15 : 1;
}

std::int64_t depth_of(const Factor& a, const Factor& b) {
  const std::int64_t depth = columns_of(a.view) * elements_in_byte(a.packing);
  const std::int64_t wanted = cdiv(depth, elements_in_byte(b.packing));
  if (columns_of(b.view) == wanted) return depth;
  refuse("'b' has the shape {}, but needs {} rows to meet 'a', whose shape is {}",
         to_string(transposed(b.view).shape()), wanted, to_string(a.view.shape()));
}

void check_table(const Stream& stream, const TensorView& table, DType type, const Dims& shape, std::string_view name) {
  require_device(stream, table, name);
  require_dtype(table, type, name);
  require_shape(table, shape, name);
  if (!table.is_contiguous()) refuse("'{}' must be contiguous", name);
}

/// Returns the number of products.
std::int64_t check_arrays(const Stream& stream, const GemmProblem& problem, const GemmOptions& options) {
  const GemmArrays& arrays = *options.arrays;
  const std::int64_t products = arrays.d.size();
  check_table(stream, arrays.d, u64, {products}, "arrays.d");
  check_table(stream, arrays.a, u64, {products}, "arrays.a");
  check_table(stream, arrays.b, u64, {products}, "arrays.b");
  const bool reads_c = options.beta.real != 0 || options.beta.imaginary != 0;
  if (reads_c && !arrays.c) refuse("beta is not 0, but 'arrays.c' is missing");
  if (arrays.c) check_table(stream, *arrays.c, u64, {products}, "arrays.c");
  if (arrays.sizes) check_table(stream, *arrays.sizes, i32, {products, 3}, "arrays.sizes");
  if (arrays.pitches) check_table(stream, *arrays.pitches, i64, {products, 4}, "arrays.pitches");
  if (!is_power_of_two(arrays.alignment)) refuse("'arrays.alignment' is {}, not a power of two", arrays.alignment);
  if (options.group_sizes) refuse("'group_sizes' and 'arrays' exclude each other");
  if (problem.a.view.shape().rank() > 2 || problem.b.view.shape().rank() > 2) {
    refuse("with 'arrays', 'a' and 'b' must be single matrices");
  }
  if (problem.is_complex() && (arrays.sizes || arrays.pitches)) {
    refuse("a complex product takes no 'arrays.sizes' or 'arrays.pitches'");
  }
  return products;
}

std::int64_t check_group_sizes(const Stream& stream, const GemmProblem& problem, const TensorView& sizes) {
  require_device(stream, sizes, "group_sizes");
  if (sizes.dtype() != i64) require_dtype(sizes, i32, "group_sizes");
  if (problem.a.view.shape().rank() != 2 || problem.b.view.shape().rank() != 3) {
    refuse("with 'group_sizes', 'a' must be [m, k] and 'b' [groups, k, n], but their shapes are {} and {}",
           to_string(problem.a.view.shape()), to_string(transposed(problem.b.view).shape()));
  }
  require_shape(sizes, {problem.b.view.shape()[0]}, "group_sizes");
  return sizes.size();
}

void take_alpha(GemmProblem& problem, const GemmOptions& options) {
  if (!problem.is_complex() && (options.alpha.imaginary != 0 || options.beta.imaginary != 0)) {
    refuse("'{}' is complex, but the product is real", options.alpha.imaginary != 0 ? "alpha" : "beta");
  }
  if (options.alpha.imaginary == 0) return;
  problem.b_factor = {options.alpha.real, options.alpha.imaginary};
  problem.epilogue.alpha = 1;
}

/// What no output may overlap.
NamedTensors inputs_of(const Factors& given, const GemmOptions& options) {
  NamedTensors factors;
  if (!options.arrays) factors = {{"a", given.a}, {"b", given.b.tensor}};
  if (const PackedWeights* packed = given.b.packed) {
    factors.emplace_back("b.scales", packed->scales);
    if (packed->order) factors.emplace_back("b.order", *packed->order);
  }
  if (options.a_scale) factors.emplace_back("a_scale", *options.a_scale);
  if (options.b_scale) factors.emplace_back("b_scale", *options.b_scale);
  if (options.b_zero) factors.emplace_back("b_zero", *options.b_zero);
  if (options.group_sizes) factors.emplace_back("group_sizes", *options.group_sizes);
  return factors;
}

Epilogue epilogue_of(const TensorView& d, const Factor& a, const GemmOptions& options) {
  return {.d = d,
          .sum_type = ir::dot_result(a.multiplied_as),
          .has_complex_sums = is_complex(a.view.dtype()),
          .is_gated = options.gated,
          .alpha = options.alpha.real,
          .beta = {options.beta.real, options.beta.imaginary},
          .c = options.c,
          .expression = options.gated && options.epilogue.empty() ? "silu(gate) * up" : options.epilogue,
          .functions = options.functions,
          .inputs = options.inputs,
          .outputs = options.outputs,
          .given_inputs = options.inputs};
}

/// Checks the shapes of the whole, and gives every tensor the batch.
void take_batch(const Stream& stream, GemmProblem& problem, const Factors& factors, const GemmOptions& options) {
  const TensorView a = problem.a.view;
  const TensorView b = problem.b.view;
  std::optional<std::int64_t> groups;
  if (options.arrays) {
    groups = check_arrays(stream, problem, options);
  } else if (options.group_sizes) {
    groups = check_group_sizes(stream, problem, *options.group_sizes);
  }
  const Dims batch = groups ? Dims{*groups} : broadcast_batch(a, transposed(b));
  require_shape(problem.epilogue.d, with_matrix(groups ? Dims{} : batch, problem.m, problem.n / problem.halves()),
                "out");
  const auto batched = [&](const TensorView& matrices, std::string_view name) {
    return broadcast_to(matrices, with_matrix(batch, rows_of(matrices), columns_of(matrices)), name);
  };
  problem.a.view = batched(a, "a");
  problem.b.view = batched(b, "b");
  if (const PackedWeights* weights = factors.b.packed) {
    problem.packed = {WeightForm::of(*weights), batched(weights->scales, "b")};
    if (weights->order) problem.packed->order = batched(*weights->order, "b");
  }
  take_scales(stream, problem, batch, options);
  if (groups) problem.epilogue.groups = {*groups, !options.arrays};
  problem.epilogue.check_and_broadcast(stream, inputs_of(factors, options));
}

Factor packed_factor(const Stream& stream, const TensorView& a, const PackedWeights& b, const GemmOptions& options) {
  check_packed(stream, b, "b");
  require_network_float(a, "a");
  if (columns_of(a) != b.k)
    refuse("'b' has {} rows, but needs {} to meet 'a', whose shape is {}", b.k, columns_of(a), to_string(a.shape()));
  if (options.arrays || options.b_packing != GemmPacking::None)
    refuse("packed weights exclude 'arrays' and 'b_packing'");
  if (options.gated && b.n % (2 * kColumnsTogether) != 0)
    refuse("'b' has {} columns, but packed weights that are gated need a multiple of {}", b.n, 2 * kColumnsTogether);
  return {b.codes, b.bits == 4 ? GemmPacking::Nibbles : GemmPacking::None};
}

void check_gate(const GemmProblem& problem, const GemmOptions& options) {
  if (problem.n % 2 != 0) refuse("'b' has {} columns, but a gated product needs two equal halves", problem.n);
  if (options.c || options.arrays) refuse("'gated' excludes 'c' and 'arrays'");
  if (problem.is_complex() || problem.epilogue.may_overflow())
    refuse("'gated' takes no complex product, and none of integers that may pass 64 bits");
}

}  // namespace

GemmProblem check_call(const Stream& stream, const TensorView& d, const Factors& factors, const GemmOptions& options) {
  const auto& [a, right_side, a_rows] = factors;
  const auto& [b, packed] = right_side;
  check_matrices(stream, a, "a");
  if (packed == nullptr) check_matrices(stream, b, "b");
  if ((options.c || (options.arrays && options.arrays->c)) && !options.beta.is_given()) {
    refuse("'c' is given without 'beta', so it would count for nothing: give beta=1 to add it, or beta=0 to ignore it");
  }
  Factor left = factor_of(a, options.a_packing, options.conjugate_a, "a");
  Factor right = packed != nullptr ? packed_factor(stream, a, *packed, options)
                                   : factor_of(transposed(b), options.b_packing, options.conjugate_b, "b");
  const bool has_weights = agree_on_types(stream.device(), left, right);
  GemmProblem problem{
      .device = stream.device(),
      .m = a_rows != nullptr ? a_rows->size() : rows_of(a),
      .n = rows_of(right.view),
      .k = packed != nullptr ? packed->k : depth_of(left, right),
      .a = left,
      .b = right,
      .epilogue = epilogue_of(d, left, options),
      .weights = has_weights ? std::optional(Quantization{}) : std::nullopt,
      .a_rows = a_rows != nullptr ? std::optional(*a_rows) : std::nullopt,
      .allows_tf32 = options.allow_tf32 && left.multiplied_as == f32,
      .counts_different_bits = left.packing == GemmPacking::Bits && options.bit_product == BitProduct::Xor,
      .is_row_invariant = options.row_invariant,
      .is_asked_to_split = options.split_k > 1,
      .has_constant_b = options.constant_b,
      .group_sizes = options.group_sizes,
      .arrays = options.arrays};
  if (is_integer(left.multiplied_as))
    problem.epilogue.sum_integers(problem.k, greatest_element(left), greatest_element(right));
  take_alpha(problem, options);
  if (options.gated) check_gate(problem, options);
  take_batch(stream, problem, factors, options);
  if (problem.is_complex()) {
    problem.n *= 2;
    problem.k *= 2;
  }
  if (std::max({problem.m, problem.n, problem.k}) > kLongestSide) {
    refuse("'a' and 'b' make a real product of {} x {} x {}, and no side may pass {}", problem.m, problem.n, problem.k,
           kLongestSide);
  }
  return problem;
}

}  // namespace tw::ops
