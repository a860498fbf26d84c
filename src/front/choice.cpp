#include "front/choice.hpp"

#include <algorithm>

#include "front/predication.hpp"
#include "ir/evaluate.hpp"
#include "ir/flow.hpp"

namespace tw::front {

using ir::Fn;
using ir::OpKind;
using ir::Type;
using ir::Value;

namespace {

Value* convert(Emitter& emit, Value* value, const Type& type) {
  return emit.broadcast(type.is_pointer() ? value : emit.cast(value, type.dtype), type.shape);
}

/// Index arithmetic and loads are better masked than branched around, which would hide them from the analyses.
bool is_light(const ir::Op* op) {
  if (op->kind != OpKind::Elementwise) return ir::is_formula_step(*op) || op->kind == OpKind::Load;
  const Type& type = op->result()->type;
  return type.is_scalar() || !is_float(type.storage()) || op->is(Fn::Cast) || op->is(Fn::Select);
}

bool needs_branch(const Flow::Arm& arm) {
  return !arm.changes.empty() || !std::all_of(arm.block->ops.begin(), arm.block->ops.end(), is_light);
}

Value* choose_by_branch(Emitter& emit, Flow& flow, Value* condition, Alternative& yes, Alternative& no,
                        const Type& type) {
  const Flow::Slot result = flow.declare();
  ir::Block& outer = emit.block();
  for (Alternative* arm : {&yes, &no}) {
    emit.set_block(*arm->code.block);
    arm->code.changes[result] = convert(emit, arm->value, type);
  }
  emit.set_block(outer);
  flow.join(condition, yes.code, no.code);
  return flow.get(result);
}

/// Whether `value` is a constant that reaches the type `result` unchanged by a detour through `narrow`.
bool survives(const Value* value, DType narrow, DType result) {
  const std::optional<Bits> bits = ir::constant_bits(value);
  if (!bits) return false;
  const auto cast = [](Bits from_bits, DType from, DType to) { return ir::evaluate({Fn::Cast, from, to}, from_bits); };
  const DType own = value->type.dtype;
  return cast(cast(*bits, own, narrow), narrow, result) == cast(*bits, own, result);
}

/// If `arm` ends in a plain load, the whole choice is that load with the other arm's value for its masked-off lanes.
Value* choose_by_load(Emitter& emit, Value* condition, const Alternative& arm, const Alternative& other,
                      const Type& type) {
  std::vector<ir::Op*>& ops = arm.code.block->ops;
  const ir::Op* load = ir::defined_by(arm.value, OpKind::Load);
  if (load == nullptr || ops.empty() || ops.back() != load || ir::constant_bits(mask_of(*load)) != 1) return nullptr;
  const Type loaded = arm.value->type.with_shape(type.shape);
  if (loaded != type && !survives(other.value, loaded.dtype, type.dtype)) return nullptr;

  ops.pop_back();
  inline_where(emit, emit.negate(condition), *other.code.block, other.value);
  inline_where(emit, condition, *arm.code.block, load->operands[0]);
  const Loc outer = emit.loc();
  emit.set_loc(load->loc);
  Value* pointer = emit.broadcast(load->operands[0], type.shape);
  Value* mask = emit.broadcast(condition, type.shape);
  Value* value = emit.load(pointer, mask, convert(emit, other.value, loaded), load->attrs);
  emit.set_loc(outer);
  return convert(emit, value, type);
}

}  // namespace

Value* choose(Emitter& emit, Flow& flow, Value* condition, Alternative yes, Alternative no, const Type& element) {
  const ir::Shape arms = emit.common_shape(yes.value->type.shape, no.value->type.shape);
  const Type type = element.with_shape(emit.common_shape(condition->type.shape, arms));
  if (condition->type.is_scalar() &&
      (ir::constant_bits(condition) || needs_branch(yes.code) || needs_branch(no.code))) {
    return choose_by_branch(emit, flow, condition, yes, no, type);
  }
  if (!yes.code.changes.empty() || !no.code.changes.empty()) {
    fail_at(emit.loc(), "a variable cannot be assigned under a condition that is a tile");
  }
  if (Value* value = choose_by_load(emit, condition, yes, no, type)) return value;
  Value* opposite = emit.negate(condition);
  if (Value* value = choose_by_load(emit, opposite, no, yes, type)) return value;

  inline_where(emit, condition, *yes.code.block, yes.value);
  inline_where(emit, opposite, *no.code.block, no.value);
  return emit.apply(Fn::Select, {emit.broadcast(condition, type.shape), convert(emit, yes.value, type),
                                 convert(emit, no.value, type)});
}

}  // namespace tw::front
