// The walk over a role's operations, and its loops and branches.
#include <algorithm>
#include <set>

#include "cuda/lower/division.hpp"
#include "cuda/lower/lowering.hpp"
#include "cuda/schedule/dot_plan.hpp"
#include "ir/flow.hpp"

namespace tw::cuda {

using namespace ir;

namespace {

/// By a number that is no constant.
bool is_division(const Op& op) { return (op.is(Fn::Div) || op.is(Fn::Rem)) && !constant_bits(op.operands[1]); }

/// It rounds to 16 bits what is only widened again.
bool is_round_trip(const Op& op, const Uses& uses) {
  const DType type = op.result()->type.storage();
  return op.is(Fn::Cast) && (type == f16 || type == bf16) && defined_by(op.operands[0], OpKind::Dot) != nullptr &&
         std::ranges::all_of(uses.users(op.result()), [](const Op* user) { return user->is(Fn::Cast); });
}

/// One instruction rounds two values, if they are asked for as a word.
void round_in_pairs(Emitter& emitter, Tile& tile) {
  const std::vector<Index> registers = tile.layout().registers();
  for (int i = 0; i + 1 < count(registers); i += 2) {
    const Operands two = emitter.unpack(emitter.pack({tile[registers[i]], tile[registers[i + 1]]}), tile.type());
    for (int half = 0; half < 2; ++half) tile[registers[i + half]] = two[half];
  }
}

bool has_tiles(const Values& values) {
  return std::ranges::any_of(values, [](const Value* value) { return !value->type.is_scalar(); });
}

}  // namespace

bool RoleLowering::is_invariant(const Value* value) const {
  return !loops_.empty() && !is_inside(block_of(value), *loops_.back().op);
}

void RoleLowering::lower_program(const ProgramIds& ids, const std::optional<ProgramIds>& partner) {
  ids_ = ids;
  partner_ids_ = partner;
  for (const Value* argument : role.function.body().args) define(argument, emitter.param(argument->position));
  lower_block(role.function.body());
}

Operands RoleLowering::call(const Block& region, const Operands& arguments) {
  const Loc caller = emitter.loc();
  for (const Value* argument : region.args) define(argument, arguments[argument->position]);
  lower_block(region);
  emitter.set_loc(caller);
  Operands results;
  for (const Value* yielded : region.yields) results.push_back(scalar(yielded));
  return results;
}

void RoleLowering::lower_block(const Block& block) {
  // Work on tiles waits for the loads that do not need it, so that those are in flight together.
  std::vector<const Op*> waiting;
  std::set<const Op*> is_waiting;
  const auto catch_up = [&] {
    for (const Op* op : waiting) lower(*op);
    waiting.clear();
    is_waiting.clear();
  };
  for (const Op* op : block.ops) {
    const bool needs_waiting = std::any_of(op->operands.begin(), op->operands.end(),
                                           [&](const Value* operand) { return is_waiting.contains(operand->def); });
    if (is_formula_step(*op) && (needs_waiting || role.homes[op->result()->id])) {
      waiting.push_back(op);
      is_waiting.insert(op);
      continue;
    }
    if (!is_formula_step(*op) && (op->kind != OpKind::Load || needs_waiting)) catch_up();
    lower(*op);
  }
  catch_up();
  if (has_tiles(block.yields)) user_site_ = emitter.mark_site();
}

void RoleLowering::leave_to_users(const Op& op) {
  State& state = states_[op.result()->id] = {.site = emitter.mark_site(), .divides = is_division(op)};
  for (const Value* operand : op.operands) {
    if (operand->type.is_scalar() || role.homes[operand->id]) continue;
    state.divides = state.divides || (states_[operand->id].divides && op.kind != OpKind::Load);
    state.reads_stage = state.reads_stage || states_[operand->id].reads_stage || buffer_of(operand);
  }
  note_cost(op);
}

void RoleLowering::lower(const Op& op) {
  emitter.set_loc(op.loc);
  if (has_tiles(op.operands)) user_site_ = emitter.mark_site();
  switch (op.kind) {
    case OpKind::Gather: return lower_rearrangement(*this, op);
    case OpKind::Reduce: return lower_reduce(*this, op);
    case OpKind::Scan: return lower_scan(*this, op);
    case OpKind::Dot:
      if (mode_of(op) == DotMode::InParts) dot_in_parts_ = &op;
      return lower_dot(*this, op);
    case OpKind::Store: return lower_store(*this, op);
    case OpKind::Atomic: return lower_atomic(*this, op);
    case OpKind::Barrier: return emitter.touch({.kind = thread::Effect::Kind::Ordering});
    case OpKind::InlinePtx: return lower_inline_ptx(*this, op);
    case OpKind::For: return lower_for(op);
    case OpKind::While: return lower_while(op);
    case OpKind::If: return lower_if(op);
    case OpKind::Target: return lower_action(*this, op);
    default: break;
  }
  const Value* result = op.result();
  const bool has_place = result->type.is_scalar() || role.homes[result->id];
  if (!has_place) {
    leave_to_users(op);
  } else if (op.kind == OpKind::Load) {
    define(result, lower_load(*this, op, layout_of(result)));
  } else if (result->type.is_scalar()) {
    lower_scalar(op);
  } else if (is_shape_op(op)) {
    if (!operand_index_map(op)) lower_rearrangement(*this, op);
  } else if (!try_scaling_in_parts(op) && !try_masking_sums(*this, op)) {
    const Layout layout = layout_of(result);
    Tile tile(layout, result->type.storage(), [&](Index at) { return compute_element(op, layout, at); });
    if (is_round_trip(op, role.uses)) round_in_pairs(emitter, tile);
    define(result, std::move(tile));
  }
}

bool RoleLowering::try_scaling_in_parts(const Op& op) {
  if (dot_in_parts_ == nullptr) return false;
  const Op& dot = *dot_in_parts_;
  const std::vector<const Op*> steps = scaling_of(dot, role.uses);
  if (&op != steps.back()) return std::ranges::count(steps, &op) > 0;
  dot_in_parts_ = nullptr;
  const Layout layout = layout_of(dot.result());
  Tile sums(layout, op.result()->type.storage());
  const auto read_scales = [&](Index at) {
    for (const Op* step : steps) {
      for (const Value* operand : step->operands) {
        if (!role.from_dot[operand->id]) element(operand, layout, at);
      }
    }
  };
  lower_wgmma_in_parts(*this, dot, read_scales, [&](Index at, Operand scaled) {
    const Value* so_far = dot.result();
    for (const Op* step : steps) {
      Operands operands;
      for (const Value* operand : step->operands)
        operands.push_back(operand == so_far ? scaled : element(operand, layout, at));
      scaled = compute(*step, std::move(operands));
      so_far = step->result();
    }
    sums[at] = scaled;
  });
  define(op.result(), layout == layout_of(op.result()) ? sums : exchange(emitter, sums, layout_of(op.result())));
  return true;
}

void RoleLowering::lower_scalar(const Op& op) {
  const auto value_for = [&](Whose whose) {
    const int axis = op.attrs.axis;
    if (op.kind == OpKind::Const) return Operand::immediate(op.result()->type.storage(), op.attrs.bits);
    if (op.kind == OpKind::ProgramId) return whose == Whose::Own ? ids_[axis] : (*partner_ids_)[axis];
    if (op.kind == OpKind::NumPrograms) return emitter.cast(emitter.grid_extent(axis), i32);
    Operands operands;
    for (const Value* operand : op.operands) {
      operands.push_back(operand->type.is_scalar()
                             ? scalar(operand, whose)
                             : element(operand, Layout::replicated(operand->type.shape, role.warps), 0));
    }
    if (is_division(op) && is_invariant(op.operands[1]) && op.operands[1]->type.is_scalar()) {
      const Placer hoist = [&](const Emitter::Action& action) { before_loop(action); };
      if (const auto result = divide_by_reciprocal(emitter, op.attrs.fn, operands[0], operands[1], hoist))
        return *result;
    }
    return compute(op, std::move(operands));
  };
  define(op.result(), value_for(Whose::Own));
  if (partner_ids_) states_[op.result()->id].partner = value_for(Whose::Partner);
}

std::vector<Tile> RoleLowering::make_slots(const Op& op) {
  std::vector<Tile> slots;
  for (const Value* result : op.results) {
    const DType type = result->type.storage();
    const Layout layout = layout_of(result);
    const Index alike = uniform_bits(result, layout);
    Tile& slot = slots.emplace_back(layout, type);
    for (const Index at : layout.registers()) slot[at] = (at & alike) == 0 ? emitter.fresh(type) : slot[at & ~alike];
  }
  return slots;
}

/// Both take the last of `values`, one for each slot.
void RoleLowering::bind_slots(const Values& values, const std::vector<Tile>& slots) {
  for (int i = 0; i < count(slots); ++i) define(values[count(values) - count(slots) + i], slots[i]);
}

void RoleLowering::assign_slots(const std::vector<Tile>& slots, const Values& values) {
  std::vector<std::pair<Operand, Operand>> moves;
  std::set<Operand> targets;
  for (int i = 0; i < count(slots); ++i) {
    const Layout& layout = slots[i].layout();
    std::set<Operand> seen;
    for (const Index at : layout.registers()) {
      if (!seen.insert(slots[i][at]).second) continue;
      const Operand value = element(values[count(values) - count(slots) + i], layout, at);
      if (value == slots[i][at]) continue;
      moves.emplace_back(slots[i][at], value);
      targets.insert(slots[i][at]);
    }
  }
  // The moves happen all at once, so one that reads another's target reads a copy.
  for (auto& [target, value] : moves) {
    if (targets.contains(value)) value = emitter.variable(value);
  }
  for (const auto& [target, value] : moves) emitter.assign(target, value);
}

void RoleLowering::lower_for(const Op& op) {
  const Block& body = *op.regions[0];
  const std::vector<Tile> slots = make_slots(op);
  assign_slots(slots, op.operands);
  const auto emit_loop = [&] {
    loops_.push_back({&op, emitter.mark_site(), {}});
    emitter.for_loop(scalar(op.operands[0]), [&](Operand iteration) {
      define(body.args[0], iteration);
      bind_slots(body.args, slots);
      lower_block(body);
      emitter.set_loc(op.loc);
      assign_slots(slots, body.yields);
    });
    for (const Emitter::Action& ending : loops_.back().endings)
      emitter.branch(emitter.apply(Fn::Gt, scalar(op.operands[0]), 0), ending);
    loops_.pop_back();
  };
  if (!try_steady_loop(*this, op, emit_loop)) emit_loop();
  bind_slots(op.results, slots);
}

void RoleLowering::lower_while(const Op& op) {
  const Block& condition = *op.regions[0];
  const Block& body = *op.regions[1];
  const std::vector<Tile> slots = make_slots(op);
  assign_slots(slots, op.operands);
  emitter.loop([&] {
    bind_slots(condition.args, slots);
    lower_block(condition);
    emitter.break_if(emitter.negation(scalar(condition.yields[0])));
    bind_slots(body.args, slots);
    lower_block(body);
    assign_slots(slots, body.yields);
  });
  bind_slots(op.results, slots);
}

void RoleLowering::lower_if(const Op& op) {
  std::vector<Tile> slots = make_slots(op);
  for (int i = 0; i < count(slots); ++i) {
    // Sums that are still being added to cannot move.
    const Op* dot = defined_by(op.regions[1]->yields[i], OpKind::Dot);
    if (dot != nullptr && mode_of(*dot) == DotMode::Background)
      slots[i] = tile(dot->result(), layout_of(dot->result()));
  }
  const auto arm = [&](int index) {
    lower_block(*op.regions[index]);
    assign_slots(slots, op.regions[index]->yields);
  };
  emitter.branch(
      scalar(op.operands[0]), [&] { arm(0); }, [&] { arm(1); });
  bind_slots(op.results, slots);
}

}  // namespace tw::cuda
