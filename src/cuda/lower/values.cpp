// A role's values: scalars, tiles held in registers, and tiles that are worked out wherever they are needed.
#include <algorithm>
#include <set>

#include "analysis/varying_axes.hpp"
#include "cuda/lower/division.hpp"
#include "cuda/lower/lowering.hpp"
#include "cuda/lower/shared_access.hpp"
#include "ir/flow.hpp"

namespace tw::cuda {

using namespace ir;
using analysis::Atom;

/// The most registers that a tile may keep through a loop, in place of being worked out in each iteration.
constexpr int kMaxKeptElements = 8;

namespace {

/// One instruction gives both halves, as random numbers need them.
bool is_half_of_wide_product(const Op& op, const Uses& uses) {
  if ((!op.is(Fn::Mul) && !op.is(Fn::MulHi)) || op.result()->type.dtype != u32) return false;
  const Value* factor = op.operands[constant_bits(op.operands[0]) ? 1 : 0];
  return std::ranges::any_of(uses.users(factor), [&](const Op* other) {
    return other->is(op.is(Fn::Mul) ? Fn::MulHi : Fn::Mul) && other->operands == op.operands;
  });
}

}  // namespace

RoleLowering::RoleLowering(KernelContext& shared, Role& lowered)
    : context(shared),
      role(lowered),
      emitter(shared.emitter),
      states_(lowered.function.value_count()),
      varying_axes_(analysis::varying_axes(lowered.function)) {}

Operand RoleLowering::scalar(const Value* value, Whose whose) const {
  const State& state = states_[value->id];
  return whose == Whose::Partner ? state.partner.value_or(state.scalar) : state.scalar;
}

void RoleLowering::define(const Value* value, Operand scalar) { states_[value->id] = {scalar}; }

void RoleLowering::define(const Value* value, Tile tile) {
  if (value->type.is_scalar()) return define(value, tile[0]);
  states_[value->id] = {.tiles = {std::move(tile)}, .site = emitter.mark_site()};
}

Layout RoleLowering::layout_of(const Value* value) const {
  return value->type.is_scalar() ? Layout::replicated({}, role.warps) : *role.homes[value->id];
}

Index RoleLowering::uniform_bits(const Value* value, const Layout& layout) const {
  Index bits = 0;
  for (int axis = 0; axis < layout.space.rank(); ++axis)
    bits |= (varying_axes_[value->id] >> axis & 1) == 0 ? layout.space.mask(axis) : 0;
  return bits & layout.register_bits();
}

bool RoleLowering::is_formula(const Value* value) const {
  std::set<const Value*> seen;
  for (std::vector<const Value*> pending = {value}; !pending.empty();) {
    const Value* next = pending.back();
    pending.pop_back();
    if (next->type.is_scalar() || !seen.insert(next).second) continue;
    if (role.homes[next->id] || !is_pure(*next->def)) return false;
    pending.insert(pending.end(), next->def->operands.begin(), next->def->operands.end());
  }
  return true;
}

bool RoleLowering::reads_constants(const Op& load) {
  // A producer does not have the kernel's writes, and the schedule has put none before what it reads.
  if (role.first_warp > 0) return false;
  if (!order_) order_.emplace(role.function, role.uses, role.analysis);
  const auto [entry, is_new] = constant_loads_.try_emplace(&load);
  if (is_new) entry->second = order_->reads_constants(load);
  return entry->second;
}

Tile RoleLowering::tile(const Value* value, const Layout& layout) {
  return {layout, value->type.storage(), [&](Index at) { return element(value, layout, at); }};
}

thread::Builder::Key RoleLowering::key_of(const Value* value, const Layout& layout, Index at) {
  const int number = layout_numbers_.try_emplace(layout, count(layout_numbers_)).first->second;
  return {thread::Builder::kCallerKey, 1, static_cast<Bits>(value->id), static_cast<Bits>(number), at};
}

Operand RoleLowering::element(const Value* value, const Layout& layout, Index at) {
  if (value->type.is_scalar()) return scalar(value);
  if (!layout.space.contains(at)) return zero_of(value->type.storage());
  const Op* op = value->def;
  if (op != nullptr && is_shape_op(*op)) {
    const Value* operand = op->operands[0];
    if (operand->type.is_scalar()) return scalar(operand);
    if (const std::optional<BitMap> map = operand_index_map(*op)) {
      const Layout image = layout.image(*map, operand->type.shape);
      return op->kind == OpKind::Broadcast ? spread_element(operand, image, map_bits(*map, at))
                                           : element(operand, image, map_bits(*map, at));
    }
  }
  const bool is_loaded_once = op != nullptr && op->kind == OpKind::Load && layout.step.empty();
  const bool is_kept = states_[value->id].divides && is_invariant(value) && layout.step.empty() &&
                       std::popcount(layout.register_bits()) <= ceil_log2(kMaxKeptElements);
  if (role.homes[value->id] || is_loaded_once || is_kept) return held(value, layout)[at];
  return formula_element(value, layout, at);
}

Operand RoleLowering::formula_element(const Value* value, const Layout& layout, Index at) {
  const thread::Builder::Key key = key_of(value, layout, at);
  if (const Operand* known = emitter.recall(key)) return *known;
  const Loc user = emitter.loc();
  emitter.set_loc(value->def->loc);
  const Operand result = derive_element(value, layout, at);
  emitter.set_loc(user);
  emitter.remember(key, result);
  return result;
}

Operand RoleLowering::element(const Atom& atom, const Layout& layout, Index at) {
  if (atom.is_coordinate()) return emitter.coordinate(layout, atom.axes[0], at);
  if (atom.is_scalar()) return scalar(atom.value);
  const Shape& shape = atom.value->type.shape;
  const BitMap map = layout.space.projection(shape, atom.axes);
  const Layout image = layout.image(map, shape);
  const bool is_broadcast = image.space.bits() < layout.space.bits();
  return is_broadcast ? spread_element(atom.value, image, map_bits(map, at))
                      : element(atom.value, image, map_bits(map, at));
}

void RoleLowering::at_site(thread::Builder::Site site, const Emitter::Action& action) {
  const thread::Builder::Site later = user_site_;
  emitter.at_site(site, [&] {
    user_site_ = emitter.mark_site();
    action();
  });
  user_site_ = later;
}

/// A conversion or a load goes where the value is defined: outside any later loop, and in program order.
const Tile& RoleLowering::held(const Value* value, const Layout& layout) {
  State& state = states_[value->id];
  for (const Tile& known : state.tiles) {
    if (known.layout() == layout) return known;
  }
  ensure(layout.step.empty(), "a tile in registers was asked for step by step");
  at_site(state.site, [&] {
    if (value->def != nullptr) emitter.set_loc(value->def->loc);
    if (state.divides) {
      state.tiles.emplace_back(layout, value->type.storage(),
                               [&](Index at) { return formula_element(value, layout, at); });
    } else {
      state.tiles.push_back(role.homes[value->id] ? exchange(emitter, state.tiles.front(), layout)
                                                  : lower_load(*this, *value->def, layout));
    }
  });
  return state.tiles.back();
}

Operand RoleLowering::derive_element(const Value* value, const Layout& layout, Index at) {
  const Op& op = *value->def;
  if (op.kind == OpKind::Iota) return emitter.coordinate(layout, 0, at);
  if (op.kind == OpKind::Load) {
    const Tile loaded = load_tile(*this, op, layout);
    for (const Index other : layout.registers()) emitter.remember(key_of(value, layout, other), loaded[other]);
    return loaded[at];
  }
  if (op.kind == OpKind::Target) {
    const OperandLayout& shared = context.schedule.buffers[*buffer_of(value)].layout;
    SharedAccess reader(emitter, layout, shared.offset, value->type.storage(), view_address(value),
                        reads_left_operand ? SharedAccess::Purpose::ReadLeftOperand : SharedAccess::Purpose::Read);
    const Index first = at & ~reader.group_bits();
    const Operands values = reader.read(first);
    const std::vector<Index> members = reader.members(first);
    for (int i = 0; i < count(members); ++i) emitter.remember(key_of(value, layout, members[i]), values[i]);
    return values[std::find(members.begin(), members.end(), at) - members.begin()];
  }
  const bool compares = op.kind == OpKind::Elementwise && info(op.attrs.fn).domain == Domain::Compare;
  if (compares && !op.operands[0]->type.is_pointer() && is_integer(op.operands[0]->type.dtype))
    return compare_element(op, layout, at);
  if ((op.is(Fn::Div) || op.is(Fn::Rem) || op.is(Fn::Shr)) && is_integer(value->type.dtype))
    return divide_element(op, layout, at);
  return compute_element(op, layout, at);
}

Operand RoleLowering::compute_element(const Op& op, const Layout& layout, Index at) {
  Operands operands;
  for (const Value* operand : op.operands) operands.push_back(element(operand, layout, at));
  if (is_half_of_wide_product(op, role.uses))
    return emitter.unpack(emitter.apply(Fn::Mul, emitter.cast(operands[0], u64), operands[1]),
                          u32)[op.is(Fn::MulHi) ? 1 : 0];
  const bool divides = op.is(Fn::Div) || op.is(Fn::Rem);
  if (!divides) return compute(op, std::move(operands));
  const DType type = op.result()->type.dtype;
  // Signs, and 64 bits, take most of a division's instructions.
  const auto fits = [&](const Value* operand) { return role.analysis.interval(operand).lies_in(u32); };
  if (is_integer(type) && size_of(type) >= 4 && std::ranges::all_of(op.operands, fits)) {
    for (Operand& operand : operands) operand = emitter.cast(operand, u32);
  }
  std::optional<Operand> result;
  if (defined_by(op.operands[1], OpKind::Broadcast) != nullptr || uniform_bits(op.operands[1], layout) != 0)
    result = divide_by_shared(emitter, op.attrs.fn, operands[0], operands[1]);
  return emitter.cast(result ? *result : emitter.compute(op.attrs.fn, operands, operands[0].type), type);
}

Operand RoleLowering::compute(const Op& op, Operands operands) {
  const Type& type = op.result()->type;
  if (op.kind != OpKind::Elementwise) return operands[0];
  if (op.is(Fn::AddPtr)) {
    const Operand bytes = emitter.apply(Fn::Mul, emitter.cast(operands[1], i64), size_of(type.pointee().storage()));
    return emitter.apply(Fn::Add, operands[0], bytes);
  }
  if (op.is(Fn::Bitcast)) return emitter.bitcast(operands[0], type.storage());
  return emitter.compute(op.attrs.fn, std::move(operands), type.storage());
}

Operand RoleLowering::evaluate(const analysis::Poly& poly, Whose whose) {
  Operand sum = imm64(0);
  for (const analysis::Term& term : poly.terms()) {
    Operand product = imm64(1);
    for (const Atom& atom : term.factors) product = emitter.apply(Fn::Mul, product, scalar(atom.value, whose));
    sum = emitter.apply(Fn::Add, sum, emitter.apply(Fn::Mul, product, term.coefficient));
  }
  return sum;
}

Operand RoleLowering::clamped_limit(const analysis::Bound& bound, int extent) {
  return emitter.cast(emitter.apply(Fn::Min, emitter.apply(Fn::Max, evaluate(bound.limit), 0), extent), i32);
}

Operand RoleLowering::holds(const std::vector<analysis::Proviso>& provisos, Whose whose) {
  Operand all = kTrue;
  for (const analysis::Proviso& proviso : provisos) {
    all = emitter.both(all, emitter.apply(Fn::Ge, evaluate(proviso.least, whose), 0));
    all = emitter.both(all, emitter.apply(Fn::Lt, evaluate(proviso.greatest, whose), evaluate(proviso.limit, whose)));
  }
  return all;
}

Operand RoleLowering::is_warp(int number) {
  return emitter.apply(Fn::Eq, emitter.apply(Fn::Shr, context.uniform_thread, kLaneBits), role.first_warp + number);
}

Operand RoleLowering::stage_address(int buffer, Operand stage) {
  const int bytes = context.schedule.buffers[buffer].layout.bytes();
  return emitter.apply(Fn::Add, emitter.buffer_address(buffer), emitter.apply(Fn::Mul, stage, bytes));
}

void RoleLowering::remark(std::string text) {
  const Loc& loc = emitter.loc();
  const bool is_known = std::any_of(context.remarks.begin(), context.remarks.end(), [&](const Remark& other) {
    return other.loc.file == loc.file && other.loc.line == loc.line && other.loc.column == loc.column &&
           other.text == text;
  });
  if (!is_known) context.remarks.push_back({loc, std::move(text)});
}

}  // namespace tw::cuda
