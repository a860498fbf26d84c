#include "front/tilec/limits.hpp"
#include "front/tilec/lowering.hpp"

namespace tw::tilec {

/// An auto type comes from `initializer`. Extents that are written replace the shape that auto or typeof would give.
CType Lowering::resolve(const TypeSpec& spec, const Operand* initializer) {
  const Loc loc = emit_.loc();
  CType type{{spec.dtype, {}, spec.indirection}, spec.qualifiers};
  if (spec.is_auto || spec.model != nullptr) {
    Operand model;
    if (spec.model != nullptr) {
      flow_.capture([&] { model = value(*spec.model); });
    } else if (initializer != nullptr) {
      model = *initializer;
    } else {
      fail_at(loc, "auto needs a value to take its type from");
    }
    // The stars of `auto*` are among the model's own; those of `typeof(x)*` come on top.
    const int shift = model.type().indirection - (spec.is_auto ? spec.indirection : 0);
    if (shift < 0) fail_at(loc, "auto* needs a pointer, not {}", spell(model.type()));
    const unsigned pointees = (1U << model.type().indirection) - 1;
    type.ir = {model.type().dtype, model.type().shape, spec.indirection + shift};
    if (type.ir.indirection > kMaxIndirection) fail_at(loc, "the limit is {} levels of pointers", kMaxIndirection);
    type.qualifiers = {(model.qualifiers.constant & pointees) | spec.qualifiers.constant << shift,
                       (model.qualifiers.is_volatile & pointees) | spec.qualifiers.is_volatile << shift,
                       model.qualifiers.is_void};
  }
  if (!spec.extents.empty()) type.ir.shape.clear();
  for (const Expr* written : spec.extents) {
    const std::int64_t extent = constant(*written, "an extent");
    if (extent < 1 || extent > ir::kMaxTileElements) {
      fail_at(written->loc, "an extent must be from 1 to the limit of {}, not {}", ir::kMaxTileElements, extent);
    }
    type.ir.shape.push_back(static_cast<int>(extent));
  }
  emit_.set_loc(loc);
  emit_.check_shape(type.ir.shape);
  return type;
}

std::int64_t Lowering::constant(const Expr& expr, std::string_view what) {
  std::optional<std::int64_t> number;
  const front::Flow::Arm code = flow_.capture([&] { number = front::constant_integer(value(expr).value); });
  bool has_effects = !code.changes.empty();
  for (const ir::Op* op : code.block->ops) has_effects |= !ir::is_pure(*op);
  if (!number || has_effects) fail_at(expr.loc, "{} must be an integer constant", what);
  return *number;
}

int Lowering::divisor_of(const Variable& variable, const ir::Type& type) {
  constexpr int kLargest = 1 << 30;
  if (variable.divisor == nullptr) return 1;
  if (!is_integer(type.storage()))
    fail_at(variable.loc, "only an integer or a pointer has a divisor, not {}", spell(type));
  const std::int64_t divisor = constant(*variable.divisor, "a divisor");
  if (divisor < 1 || divisor > kLargest) fail_at(variable.divisor->loc, "a divisor must be from 1 to {}", kLargest);
  return static_cast<int>(divisor);
}

/// Without an initializer it is zero.
Operand Lowering::initial_value(const Variable& variable, const Operand* initializer, const Loc& loc) {
  emit_.set_loc(loc);
  const CType type = resolve(variable.type, initializer);
  if (initializer == nullptr) return {emit_.constant(type.ir, 0), type.qualifiers};
  Operand result = convert(emit_, *initializer, type, Conversion::Implicit);
  const int divisor = divisor_of(variable, type.ir);
  if (divisor > 1 && !ir::constant_bits(result.value)) result.value = emit_.multiple_of(result.value, divisor);
  return result;
}

void Lowering::bind(const Variable& variable, const Operand& operand) {
  Binding& binding = frame().variables[variable.index];
  if (binding.slot < 0) binding.slot = flow_.declare();
  binding.type = operand.c_type();
  flow_.set(binding.slot, operand.value);
}

void Lowering::declaration(const Variable& variable) {
  if (variable.initializer == nullptr) return bind(variable, initial_value(variable, nullptr, variable.loc));
  const Operand initializer = value(*variable.initializer);
  bind(variable, initial_value(variable, &initializer, variable.loc));
}

const Lowering::Binding& Lowering::binding(const Variable& variable, const Loc& use) {
  const Binding& found = frame().variables[variable.index];
  if (!found.type) fail_at(use, "'{}' is used before its declaration is complete", variable.name);
  return found;
}

Operand Lowering::read_variable(const Variable& variable, const Loc& use) {
  if (variable.index < 0) return read_constant(variable, use);
  const Binding& found = binding(variable, use);
  ir::Value* current = flow_.get(found.slot);
  return {current != nullptr ? current : emit_.constant(found.type->ir, 0), found.type->qualifiers};
}

/// An enumerator or a constant at file scope is worked out at its first use in each call, as it may depend on one.
Operand Lowering::read_constant(const Variable& variable, const Loc& use) {
  if (const auto known = frame().constants.find(&variable); known != frame().constants.end()) {
    const auto& [type, bits] = known->second;
    return {emit_.constant(type.ir, bits), type.qualifiers};
  }
  Operand result;
  if (variable.enumerator_offset) {
    const std::int64_t base = variable.initializer != nullptr ? constant(*variable.initializer, "an enumerator") : 0;
    if (base < INT32_MIN || base > INT32_MAX - *variable.enumerator_offset) {
      fail_at(variable.loc, "the value of '{}' does not fit an int", variable.name);
    }
    result = {emit_.integer({i32}, base + *variable.enumerator_offset), variable.type.qualifiers};
  } else {
    const Operand initializer = value(*variable.initializer);
    result = initial_value(variable, &initializer, variable.loc);
  }
  emit_.set_loc(use);
  if (const std::optional<Bits> bits = ir::constant_bits(result.value))
    frame().constants[&variable] = {result.c_type(), *bits};
  return result;
}

}  // namespace tw::tilec
