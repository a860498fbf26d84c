// The scales of a call: for rows and columns, for groups of weights, or for blocks of fp8.
#include <algorithm>

#include "ops/gemm/problem.hpp"
#include "ops/views.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw::ops {
namespace {

std::int64_t groups_in(const TensorView& scale) { return scale.shape().rank() < 2 ? 1 : rows_of(scale); }

TensorView take_scale(const Stream& stream, const TensorView& scale, const Dims& shape, std::string_view name) {
  require_device(stream, scale, name);
  if (is_complex(scale.dtype())) refuse("'{}' is complex, but must be real", name);
  return broadcast_to(scale, shape, name);
}

Quantization quantization_of(const Stream& stream, const GemmProblem& problem, const Dims& batch,
                             const GemmOptions& options) {
  if (!options.b_scale) refuse("'b_zero' needs a 'b_scale'");
  if (options.b_group < 0) refuse("'b_group' is {}, which is negative", options.b_group);
  const std::int64_t groups = groups_in(*options.b_scale);
  if (problem.k == 0) return {};
  if (options.b_group == 0 && (groups == 0 || problem.k % groups != 0)) {
    refuse("'b_scale' has {} rows, which do not divide k = {}; say how long a group is in 'b_group'", groups,
           problem.k);
  }
  const std::int64_t group = options.b_group > 0 ? std::min(options.b_group, problem.k) : problem.k / groups;
  const Dims shape = with_matrix(batch, cdiv(problem.k, group), problem.n);
  Quantization result{transposed(take_scale(stream, *options.b_scale, shape, "b_scale")), std::nullopt, group};
  if (options.b_zero) result.zero = transposed(take_scale(stream, *options.b_zero, shape, "b_zero"));
  return result;
}

BlockScales block_scales_of(const Stream& stream, const GemmProblem& problem, const Dims& batch,
                            const GemmOptions& options) {
  const int block = options.scale_block;
  require_scale_block(block);
  if (!is_fp8(problem.a.view.dtype()) || !is_fp8(problem.b.view.dtype()) || problem.packed)
    refuse("'scale_block' is for two factors of fp8, but 'a' has {}", name_of(problem.a.view.dtype()));
  if (!options.a_scale || !options.b_scale) refuse("'scale_block' needs both 'a_scale' and 'b_scale'");
  if (options.b_zero || options.arrays) refuse("'scale_block' excludes 'b_zero' and 'arrays'");
  const std::int64_t steps = cdiv(problem.k, block);
  const Dims& given = options.b_scale->shape();
  const int columns = given.rank() > 0 && given.end()[-1] == problem.n ? 1 : block;
  const Dims b_shape = with_matrix(batch, steps, cdiv(problem.n, columns));
  return {take_scale(stream, *options.a_scale, with_matrix(batch, rows_of(problem.a.view), steps), "a_scale"),
          transposed(take_scale(stream, *options.b_scale, b_shape, "b_scale")), block, columns};
}

}  // namespace

void take_scales(const Stream& stream, GemmProblem& problem, const Dims& batch, const GemmOptions& options) {
  if (options.scale_block != 0) {
    problem.block_scales = block_scales_of(stream, problem, batch, options);
    return;
  }
  const auto add_scale = [&](const TensorView& scale, std::int64_t rows, std::int64_t columns, std::string_view name) {
    const TensorView vectors = take_scale(stream, scale, with_matrix(batch, rows, columns), name);
    const TensorView whole = broadcast_to(vectors, with_matrix(batch, problem.m, problem.n), name);
    const std::int64_t width = problem.n / problem.halves();
    for (int half = 0; half < problem.halves(); ++half)
      problem.epilogue.scales.push_back(whole.slice(-1, half * width, (half + 1) * width));
  };
  if (options.a_scale) add_scale(*options.a_scale, problem.m, 1, "a_scale");
  if (options.b_zero || (options.b_scale && groups_in(*options.b_scale) != 1)) {
    if (problem.packed)
      refuse("packed weights have their own groups, so they take no 'b_zero' and one row of 'b_scale'");
    if (!problem.weights) refuse("'b_zero', and a 'b_scale' of several rows, are for a 'b' of bytes and a float 'a'");
    problem.weights = quantization_of(stream, problem, batch, options);
  } else if (options.b_scale) {
    add_scale(*options.b_scale, 1, problem.n, "b_scale");
  }
}

}  // namespace tw::ops
