#include "ops/gemm/one_row.hpp"

#include <algorithm>

#include "ops/gemm/planner.hpp"
#include "support/bits.hpp"
#include "target/gpu_sizes.hpp"

namespace tw::ops {
namespace {

constexpr int kLeastWarps = 4;
/// Each thread then has 128 registers.
constexpr int kWarpsOnMultiprocessor = 16;
/// Of B, for each thread. They take half of its registers.
constexpr int kVectorsInThread = 16;
/// A thread holds the elements of A that go with them. A vector of codes has four times as many, so it takes only one.
constexpr int kMostAlongK = 4;

/// How many of B's elements fill a vector. 0 if the kernel does not take their form.
int weights_in_vector(const GemmProblem& problem) {
  if (const std::optional<Packed>& packed = problem.packed) {
    const int codes = 8 * kVectorBytes / packed->form.bits;
    return packed->order || packed->form.format == WeightFormat::Mxfp4 || packed->form.group < codes ? 0 : codes;
  }
  const DType type = problem.b.view.dtype();
  const bool is_plain = !problem.weights && (type == f16 || type == bf16 || type == f32);
  return is_plain ? kVectorBytes / size_of(type) : 0;
}

bool has_clusters(const GemmProblem& problem) { return problem.device.compute_capability() == 90; }

bool lies_along_k(const GemmProblem& problem, const Factor& factor) {
  return column_stride_of(factor.view) == 1 && alignment_of(problem, factor) >= kVectorBytes &&
         !must_repack(problem, factor);
}

}  // namespace

std::optional<GemmTile> one_row_tile(const GemmProblem& problem) {
  const bool is_usual = !problem.is_grouped() && !problem.is_complex() && !problem.is_row_invariant &&
                        !problem.is_asked_to_split && !problem.attempt.is_general;
  if (problem.m != 1 || !problem.is_for_gpu() || !is_usual) return std::nullopt;
  const int in_vector = weights_in_vector(problem);
  if (in_vector == 0 || !lies_along_k(problem, problem.a) || !lies_along_k(problem, problem.b)) return std::nullopt;

  const std::int64_t vectors = cdiv(problem.k, in_vector);
  const int most_along_k = problem.packed ? 1 : kMostAlongK;
  const int most_warps = (has_clusters(problem) ? 2 : 1) * kWarpsOnMultiprocessor;
  if (vectors < kLanes || vectors > std::int64_t{most_along_k} * most_warps * kLanes) return std::nullopt;
  const int lines = 1 << ceil_log2(cdiv(vectors, kLanes));
  const int warps = std::min(lines, std::max(kLeastWarps, lines / most_along_k));
  return GemmTile{1, kVectorsInThread * warps / lines,
                  round_up(static_cast<int>(problem.k), warps * kLanes * in_vector), warps};
}

// A block that filled a multiprocessor would leave it idle between its loads and its sums.
void shape_for_one_row(const GemmProblem& problem, const GemmTile& tile, LibraryKernel& kernel) {
  const bool is_spread = has_clusters(problem) && tile.num_warps >= kWarpsOnMultiprocessor;
  kernel.num_warps = is_spread ? (problem.packed ? 2 : 1) * kLeastWarps : tile.num_warps;
  kernel.num_blocks = tile.num_warps / kernel.num_warps;
  kernel.min_blocks = kWarpsOnMultiprocessor / kernel.num_warps;
  kernel.dependent_launch = true;
  kernel.constants.insert(kernel.constants.end(), {{"ONE_ROW", true}, {"SPLIT", "NEVER"}});
}

}  // namespace tw::ops
