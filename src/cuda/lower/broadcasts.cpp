// A vector that is broadcast over a tile has a copy in many lanes of a warp, and each of them needs many of its
// elements. Where an element is costly, those lanes share the work: each makes a few, and they exchange them.
#include <algorithm>

#include "cuda/lower/exchange.hpp"
#include "cuda/lower/lowering.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

// In instructions for an element.
constexpr int kWorthSharing = 4;
constexpr int kGatherCost = 4;
constexpr int kVectorLoadCost = 1;
constexpr int kDivisionCost = 8;
constexpr int kFunctionCost = 3;
/// A thread that needs fewer elements makes them sooner than it could be sent them.
constexpr int kLeastRegisterBits = 2;
constexpr int kManyRegisterBits = 4;

int own_cost(Role& role, const Op& op) {
  if (op.kind == OpKind::Load) {
    const analysis::Access access = role.analysis.access(op, analysis::Reach::Certain);
    const bool has_vectors = plan_vectors(role.analysis, access, op.result()->type.shape, 2).length > 1;
    return has_vectors ? kVectorLoadCost : kGatherCost;
  }
  if (op.kind != OpKind::Elementwise) return 0;
  if (op.is(Fn::Div) || op.is(Fn::Rem)) return constant_bits(op.operands[1]) ? 1 : kDivisionCost;
  return info(op.attrs.fn).domain == Domain::Float ? kFunctionCost : 0;
}

}  // namespace

void RoleLowering::note_cost(const Op& op) {
  State& state = states_[op.result()->id];
  state.cost = own_cost(role, op);
  state.is_loaded_in_loop = op.kind == OpKind::Load && loop_depth(op) > 0;
  for (const Value* operand : op.operands) {
    if (operand->type.is_scalar() || role.homes[operand->id] || op.kind == OpKind::Broadcast) continue;
    state.cost = std::min(state.cost + states_[operand->id].cost, kWorthSharing);
    state.is_loaded_in_loop = state.is_loaded_in_loop || states_[operand->id].is_loaded_in_loop;
  }
}

Operand RoleLowering::spread_element(const Value* value, const Layout& layout, Index at) {
  if (!role.homes[value->id] && value->def != nullptr && is_shape_op(*value->def) &&
      !value->def->operands[0]->type.is_scalar()) {
    const std::optional<BitMap> map = operand_index_map(*value->def);
    const Value* operand = value->def->operands[0];
    return spread_element(operand, layout.image(*map, operand->type.shape), map_bits(*map, at));
  }
  // In a loop, a load into few registers can be made an iteration ahead.
  const bool is_busy = context.schedule.has_producer() && context.schedule.chains_dots;
  const bool saves_registers =
      !is_busy && states_[value->id].is_loaded_in_loop &&
      std::popcount(layout.register_bits()) >= (context.schedule.has_dots ? kManyRegisterBits : kLeastRegisterBits);
  const bool is_worth_it = !role.homes[value->id] && (states_[value->id].cost >= kWorthSharing || saves_registers) &&
                           layout.step.empty() && std::popcount(layout.register_bits()) >= kLeastRegisterBits &&
                           std::ranges::count(layout.lane, 0) > 0 && layout.space.contains(at);
  if (!is_worth_it) return element(value, layout, at);

  const thread::Builder::Key key = key_of(value, layout, at);
  if (const Operand* known = emitter.recall(key)) return *known;
  State& state = states_[value->id];
  const auto kept = std::ranges::find(state.tiles, layout, &Tile::layout);
  if (kept != state.tiles.end()) return (*kept)[at];

  // Lanes exchange together, so it is done before the user, which may part them. What a loop does not change is done
  // once.
  const bool is_kept = is_invariant(value) && !state.reads_stage;
  std::optional<Tile> spread;
  at_site(is_kept ? state.site : user_site_, [&] {
    const Tile shared = tile(value, compact(layout));
    // A producer has no barriers, and so no shared memory of its own.
    spread = role.first_warp == 0 ? exchange(emitter, shared, layout) : shuffle(emitter, shared, layout);
  });
  if (is_kept) state.tiles.push_back(*spread);
  for (const Index each : layout.registers()) emitter.remember(key_of(value, layout, each), (*spread)[each]);
  return (*spread)[at];
}

}  // namespace tw::cuda
