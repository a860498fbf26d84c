#pragma once

#include "analysis/index_analysis.hpp"
#include "cuda/layout/shared_layout.hpp"
#include "target/launch_plan.hpp"

namespace tw::cuda {

/// An access to a matrix, as TMA sees it. The bounds of its mask are the extents of the tensor.
struct TensorAccess {
  TensorMapPlan map;  ///< The caller sets the box and the swizzle.
  /// Of the tile's corner: along the inner axis, along the outer one, and, if that leaves an offset that only the
  /// kernel knows, that offset in elements. The third dimension counts 16 bytes, so it reaches any aligned address.
  std::vector<analysis::Poly> corner;
  std::vector<analysis::Bound> edges;  ///< Those bounds, at most one for each axis.
  /// Where one of these fails, or one of the conditions is false, threads must make the access instead.
  std::vector<analysis::Proviso> provisos;
  std::vector<analysis::Atom> conditions;
  /// Further provisos, that the coordinates fit 32 bits and are not negative. They fail only for odd arguments.
  std::vector<analysis::Proviso> ranges;
};

/// Empty, with a reason, unless the access is affine, aligned, masked by bounds, and from a base that the host knows.
std::optional<TensorAccess> raise_to_tensor_map(analysis::IndexAnalysis& analysis, const ir::Value* pointer,
                                                const ir::Value* mask, int inner_axis, bool is_store,
                                                std::string& refusal);

/// The iterations of a counted loop that an access is made for.
struct Iterations {
  const ir::Value* current;
  const ir::Value* count;

  static Iterations of(const ir::Op& loop) { return {loop.regions[0]->args[0], loop.operands[0]}; }
};

/// Restates the ranges that move evenly for the first and last iterations, so that they leave the loop.
void test_ranges_once(TensorAccess& access, const Iterations& loop);

/// What each iteration adds to `poly`, if that is always the same.
std::optional<analysis::Poly> step_of(const analysis::Poly& poly, const Iterations& loop);
bool changes_in(const analysis::Poly& poly, const Iterations& loop);
/// Whether TMA can make the access in all iterations or in none, once its ranges are tested once.
bool is_steady(const TensorAccess& access, const Iterations& loop);
/// The corner of a steady access in the first and last iterations, which decide all between.
std::vector<analysis::Poly> end_corners(const TensorAccess& access, const Iterations& loop);

/// A swizzle repeats after so many rows, so a box starts on a multiple of them.
inline constexpr int kSwizzleRows = 8;
/// Each block of a pair fetches every other box of a tile, so there must be two.
bool has_two_boxes(const OperandLayout& layout);

}  // namespace tw::cuda
