#pragma once

#include "analysis/index_analysis.hpp"
#include "cuda/target.hpp"
#include "target/gpu_sizes.hpp"

namespace tw::cuda {

inline constexpr int kSectorBytes = 32;

/// How a tile's accesses to global memory combine into vectors.
struct VectorPlan {
  int axis = 0;                             ///< Where neighbours in memory lie, as far as is known.
  int length = 1;                           ///< Elements to a vector.
  std::vector<analysis::Proviso> provisos;  ///< Where one fails, elements go one at a time.
  bool is_shifted = false;                  ///< Vectors may start at any address.
  /// They rest on the author's word, so each thread tests its own. Where that fails, elements go one at a time.
  bool is_tested = false;
};

/// Gathered rows that come in runs, as the rows of a page do. One lookup then serves a whole run.
struct RowRuns {
  int length = 1;
  analysis::Poly pitch;  ///< In elements, from each row of a run to the next.
  std::vector<analysis::Proviso> provisos;
};

int element_bytes(const analysis::Access& access);

/// The axis along which the access moves through memory in the smallest steps.
int fast_axis(analysis::IndexAnalysis& analysis, const analysis::Access& access, const ir::Shape& shape);

/// The longest vectors of at most `limit` elements. A bound may still cut one short.
VectorPlan plan_vectors(analysis::IndexAnalysis& analysis, const analysis::Access& access, const ir::Shape& shape,
                        int limit);

/// The same for a load that is not volatile, whose vectors of narrow elements need not be aligned.
VectorPlan plan_load(analysis::IndexAnalysis& analysis, const analysis::Access& access, const ir::Shape& shape,
                     int limit);

/// The longest runs along `axis`, of at most `limit` rows. Their length is 1 unless the rows are gathered in long ones.
RowRuns plan_row_runs(analysis::IndexAnalysis& analysis, const analysis::Access& access, const ir::Shape& shape,
                      int axis, int limit);

/// The most elements that one instruction of that atomic takes.
int longest_atomic(const ir::Op& atomic, const Target& target);

/// Why cp.async cannot make a load of these vectors, with that fill; "" if it can.
std::string explain_no_async(analysis::IndexAnalysis& analysis, const analysis::Access& access, const VectorPlan& plan,
                             const ir::Value* other);

/// Why vectors are shorter than 16 bytes, for the kernel's author.
std::string explain_short_vectors(analysis::IndexAnalysis& analysis, const analysis::Access& access,
                                  const ir::Shape& shape, const VectorPlan& plan);

}  // namespace tw::cuda
