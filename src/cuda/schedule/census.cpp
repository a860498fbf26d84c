#include "cuda/schedule/census.hpp"

#include <algorithm>

#include "cuda/schedule/dot_plan.hpp"
#include "cuda/schedule/steps.hpp"

namespace tw::cuda {

using namespace ir;

int sums_in(const Op& loop) {
  int sums = 0;
  walk(*loop.regions.back(), [&](const Op& op) { sums += op.kind == OpKind::Dot ? op.result()->type.size() : 0; });
  return sums;
}

Census take_census(const Function& function, const Target& target) {
  Census census;
  Values row_users;
  Values factors;
  const auto note = [&](const Type& type) {
    census.largest_tile = std::max(census.largest_tile, type.size());
    for (const int extent : type.shape) census.longest_side = std::max(census.longest_side, extent);
  };
  walk(function.body(), [&](const Op& op) {
    for (const Value* result : op.results) note(result->type);
    census.knows_its_threads = census.knows_its_threads || (op.kind == OpKind::InlinePtx && op.attrs.is_volatile);
    census.reduces = census.reduces || op.kind == OpKind::Reduce;
    if (op.kind == OpKind::Reduce && op.attrs.axis > 0) row_users.push_back(op.operands[0]);
    if (op.kind != OpKind::Dot) return;
    census.chains_dots = census.chains_dots || follows_another_dot(op);
    row_users.push_back(op.operands[0]);
    const Type& result = op.result()->type;
    const DotUnit unit = choose_unit(op, target);
    census.sums = std::max(census.sums, result.size() * size_of(result.dtype) / 4);
    census.operand_bytes = std::max(census.operand_bytes, (op.operands[0]->type.size() + op.operands[1]->type.size()) *
                                                              size_of(op.operands[0]->type.dtype));
    const int depth_bytes = op.operands[0]->type.shape.back() * size_of(op.operands[0]->type.dtype);
    census.depth_bytes = std::max(census.depth_bytes, depth_bytes);
    census.work = std::max(census.work, result.size() * depth_bytes);
    factors.insert(factors.end(), {op.operands[0], op.operands[1]});
    census.shorter_side = std::max(census.shorter_side, std::min(result.shape[result.rank() - 2], result.shape.back()));
    const auto is_tile_atomic = [](const Op* other) {
      return other->kind == OpKind::Atomic && !other->result()->type.is_scalar();
    };
    census.adds_atomically_in_loop =
        census.adds_atomically_in_loop || (loop_depth(op) > 0 && std::ranges::any_of(op.parent->ops, is_tile_atomic));
    census.adds_in_registers =
        census.adds_in_registers || unit == DotUnit::Fma || (unit == DotUnit::Mma && adds_outside(op));
    if (unit == DotUnit::Wgmma) census.wgmma_rows = std::max(census.wgmma_rows, result.shape[0]);
  });
  const std::vector<bool> in_rows = mark_backwards(function, row_users, [](const Value& value) {
    return defined_by(&value, OpKind::Elementwise) != nullptr ? value.def->operands : Values{};
  });
  census.computes_operands = !std::ranges::all_of(factors, is_loaded);
  census.is_recurrent = std::ranges::any_of(factors, [](const Value* factor) {
    while (factor->def != nullptr && (factor->def->is(Fn::Cast) || is_shape_op(*factor->def)))
      factor = factor->def->operands[0];
    return factor->def == nullptr && slot_of(factor);
  });
  walk(function.body(), [&](const Op& op) {
    // A sum that is reduced after its loop is not worth slowing the loop for.
    const bool is_fresh = op.kind == OpKind::Dot && !slot_of(op.operands[2]);
    census.rows_stay_in_warps = census.rows_stay_in_warps || (is_fresh && in_rows[op.result()->id]);
  });
  return census;
}

}  // namespace tw::cuda
