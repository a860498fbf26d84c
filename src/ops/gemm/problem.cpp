#include "ops/gemm/problem.hpp"

#include <algorithm>
#include <utility>

#include "cpu/few_rows.hpp"
#include "cpu/words.hpp"
#include "support/dtype.hpp"

namespace tw::ops {
namespace {

using Change = std::function<TensorView(const TensorView&)>;

/// The tensors whose rows are the result's rows.
void for_each_by_row(GemmProblem& problem, const Change& change) {
  problem.a.view = change(problem.a.view);
  if (problem.block_scales) problem.block_scales->a = change(problem.block_scales->a);
  problem.epilogue.for_each_tensor(change);
}

void for_each_of_b(GemmProblem& problem, const Change& change) {
  problem.b.view = change(problem.b.view);
  if (problem.block_scales) problem.block_scales->b = change(problem.block_scales->b);
  if (problem.packed) {
    problem.packed->scales = change(problem.packed->scales);
    if (problem.packed->order) problem.packed->order = change(*problem.packed->order);
  }
  if (!problem.weights) return;
  for (std::optional<TensorView>* tensor : {&problem.weights->scale, &problem.weights->zero}) {
    if (*tensor) *tensor = change(**tensor);
  }
}

void for_each_tensor(GemmProblem& problem, const Change& change) {
  for_each_by_row(problem, change);
  for_each_of_b(problem, change);
}

void merge_batch_axes(GemmProblem& problem) {
  std::vector<TensorView> tensors;
  tensors.reserve(8);
  for_each_tensor(problem, [&](const TensorView& tensor) { return tensors.emplace_back(tensor); });
  for_each_tensor(problem, BatchMerger(tensors));
}

std::int64_t inner_stride_of(const TensorView& tensor) { return tensor.strides()[tensor.shape().rank() - 3]; }

/// Matrices of A that follow each other and meet the same B are one tall matrix.
void stack_batch(GemmProblem& problem) {
  const int inner = problem.epilogue.d.shape().rank() - 3;
  const std::int64_t stacked = problem.epilogue.d.shape()[inner];
  const std::int64_t m = problem.m;
  bool can = stacked > 1 && stacked * m < std::int64_t{1} << 30;
  if (!can) return;
  for_each_of_b(problem, [&](const TensorView& tensor) {
    can = can && inner_stride_of(tensor) == 0;
    return tensor;
  });
  for_each_by_row(problem, [&](const TensorView& tensor) {
    can = can && (m == 1 || inner_stride_of(tensor) == m * row_stride_of(tensor));
    return tensor;
  });
  if (!can) return;

  for_each_by_row(problem, [&](const TensorView& tensor) {
    return reshaped(tensor, stacked * m, columns_of(tensor), m == 1 ? inner_stride_of(tensor) : row_stride_of(tensor),
                    column_stride_of(tensor));
  });
  for_each_tensor(problem, [&](const TensorView& tensor) {
    std::vector<std::int64_t> extents(tensor.shape().begin(), tensor.shape().end());
    extents[inner] = 1;
    return TensorView(tensor.device(), tensor.data(), tensor.dtype(), extents, tensor.strides());
  });
  problem.m *= stacked;
  merge_batch_axes(problem);
}

void transpose(GemmProblem& problem) {
  const std::int64_t parts = problem.is_complex() ? 2 : 1;
  problem.m = std::exchange(problem.n, problem.m * parts) / parts;
  std::swap(problem.a, problem.b);
  problem.epilogue.for_each_tensor(transposed);
  problem.is_transposed = !problem.is_transposed;
}

/// AMX takes the rows of its left operand as they are, and needs its right one transposed. That should be the small
/// one.
bool suits_amx_transposed(const GemmProblem& problem) {
  constexpr std::int64_t kMostRows = 16;
  return problem.uses_amx() && problem.m > cpu::kMostInnerProductRows && problem.m <= kMostRows &&
         problem.n > 16 * kMostRows && column_stride_of(problem.b.view) == 1 && !problem.is_row_invariant;
}

/// Kernels store whole rows fastest.
void orient(GemmProblem& problem) {
  const TensorView& d = problem.epilogue.d;
  const bool is_by_columns = row_stride_of(d) != 0 && std::abs(row_stride_of(d)) < std::abs(column_stride_of(d));
  // The parts of a complex product are added in another order if it is transposed.
  const bool treats_sides_alike = !problem.weights && !problem.block_scales && !problem.epilogue.is_gated &&
                                  size_of(problem.a.multiplied_as) == size_of(problem.b.multiplied_as);
  const bool is_fixed =
      problem.is_grouped() || !treats_sides_alike || (problem.is_row_invariant && problem.is_complex());
  if ((is_by_columns || suits_amx_transposed(problem)) && !is_fixed && !problem.attempt.is_general) transpose(problem);
  problem.a.view = with_usual_strides(problem.a.view);
  if (!problem.packed) problem.b.view = with_usual_strides(problem.b.view);
}

}  // namespace

int GemmProblem::elements_in_word() const {
  return device.kind() == Device::Kind::Cpu ? cpu::elements_in_word(isa(), a.multiplied_as) : 1;
}

bool GemmProblem::uses_amx() const { return elements_in_word() > 1 && isa().has(cpu::Feature::Amx); }

bool GemmProblem::is_complex() const { return tw::is_complex(a.view.dtype()); }

bool GemmProblem::can_unpack_in_loop() const {
  if (packed) return true;
  if (!weights || arrays || attempt.is_general || column_stride_of(b.view) != 1) return false;
  const Dims& strides = b.view.strides();
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(b.view.data()) % 16 == 0 &&
                          std::all_of(strides.begin(), strides.end() - 1, [](std::int64_t s) { return s % 16 == 0; });
  return is_aligned && k % 8 == 0 && (!weights->scale || weights->group % kShortestGroup == 0);
}

bool GemmProblem::streams_weights(const GemmTile& tile) const {
  return !is_for_gpu() && can_unpack_in_loop() && tile.m <= cpu::kMostInnerProductRows && tile.k % 64 == 0;
}

GemmProblem GemmProblem::with_rows(std::int64_t rows) const {
  GemmProblem shorter = *this;
  if (is_transposed) transpose(shorter);
  shorter.m = rows;
  for_each_by_row(shorter, [&](const TensorView& tensor) {
    return reshaped(tensor, rows, columns_of(tensor), rows == 1 ? 0 : row_stride_of(tensor), column_stride_of(tensor));
  });
  orient(shorter);
  return shorter;
}

GemmProblem make_problem(const Stream& stream, const TensorView& d, const Factors& factors,
                         const GemmOptions& options) {
  GemmProblem problem = check_call(stream, d, factors, options);
  merge_batch_axes(problem);
  if (!problem.is_grouped()) stack_batch(problem);
  orient(problem);
  return problem;
}

}  // namespace tw::ops
