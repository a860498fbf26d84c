// The built-ins that take a string, a type or a function, which the shared table cannot hold.
#include <algorithm>

#include "front/builtins/arrange.hpp"
#include "front/builtins/device.hpp"
#include "front/builtins/folds.hpp"
#include "front/builtins/libdevice.hpp"
#include "front/tilec/lowering.hpp"

namespace tw::tilec {
namespace {

void require_arguments(const Expr& call, bool fit, std::string_view wanted) {
  if (!fit) fail_at(call.loc, "'{}' takes {}", call.text, wanted);
}

bool is_fold(std::string_view name) { return name == "reduce" || name == "scan" || name == "reverse_scan"; }

bool has_string(const Expr& call, int index) {
  return index < count(call.operands) && call.operands[index]->kind == Expr::Kind::String;
}

}  // namespace

bool is_intrinsic(std::string_view name) {
  return is_fold(name) || name == "assert" || name == "print" || name == "print_hex";
}

Operand Lowering::intrinsic(const Expr& call) {
  const std::string_view name = call.text;
  if (call.type != nullptr) return name.starts_with("cast_") ? rounding_cast(call) : inline_ptx(call);
  if (is_fold(name)) return fold(call);
  if (name == "assert") {
    const int given = count(call.operands);
    require_arguments(call, given == 1 || (given == 2 && has_string(call, 1)), "a condition, and may take a string");
    front::device_assert(emit_, values(call, 0, 1)[0], std::string(given == 2 ? call.operands[1]->text : ""));
  } else {
    require_arguments(call, has_string(call, 0), "a string, and then any values");
    front::device_print(emit_, std::string(call.operands[0]->text), values(call, 1, count(call.operands)),
                        name == "print_hex");
  }
  return {};
}

ir::Values Lowering::values(const Expr& call, int first, int last) {
  ir::Values evaluated;
  for (int i = first; i < last; ++i) evaluated.push_back(value(*call.operands[i]).value);
  emit_.set_loc(call.loc);
  return evaluated;
}

Operand Lowering::rounding_cast(const Expr& call) {
  using enum front::Rounding;
  const ir::Type type = resolve(*call.type).ir;
  require_arguments(call, count(call.operands) == 1 && type == ir::Type{type.dtype}, "a scalar type and one value");
  const front::Rounding directed = call.text == "cast_rd" ? Down : Up;
  return {
      front::round_to_float(emit_, values(call, 0, 1)[0], type.dtype, call.text == "cast_rz" ? TowardZero : directed)};
}

Operand Lowering::inline_ptx(const Expr& call) {
  const CType type = resolve(*call.type);
  require_arguments(call, !type.is_void() && !type.ir.is_pointer() && type.ir.rank() <= 1,
                    "a type of number, with the count of its results if there are several");
  require_arguments(call, count(call.operands) >= 3 && has_string(call, 0) && has_string(call, 1),
                    "its text and its constraints as strings, the size of a pack, and then any values");
  const front::InlinePtx ptx{
      std::string(call.operands[0]->text), std::string(call.operands[1]->text),
      std::vector<DType>(type.ir.size(), type.ir.dtype),
      static_cast<int>(std::clamp<std::int64_t>(constant(*call.operands[2], "a pack"), INT32_MIN, INT32_MAX)),
      call.text == "inline_ptx"};
  const ir::Values results = front::inline_ptx(emit_, ptx, values(call, 3, count(call.operands)));
  return {type.ir.is_scalar() ? results[0] : front::stack(emit_, results)};
}

/// (tiles..., as many functions[, axis]).
Operand Lowering::fold(const Expr& call) {
  const int tiles = count(call.operands) / 2;
  std::vector<const FunctionDef*> functions;
  for (int i = tiles; i < 2 * tiles; ++i) {
    const Expr& name = *call.operands[i];
    functions.push_back(name.kind == Expr::Kind::Name ? find_callee(program_, name.text) : nullptr);
  }
  require_arguments(call, tiles > 0 && std::count(functions.begin(), functions.end(), nullptr) == 0,
                    "tiles, the name of a function of yours for each, and may take an axis");
  ir::Values operands = values(call, 0, tiles);
  operands = emit_.broadcast_together(operands);
  const int rank = operands[0]->type.rank();
  const std::int64_t named = count(call.operands) % 2 != 0 ? constant(*call.operands.back(), "an axis") : -1;
  if (named < -rank || named >= rank) fail_at(call.loc, "{} has no axis {}", spell(operands[0]->type), named);
  const int axis = static_cast<int>(named + rank) % rank;

  const auto combine = [&](const ir::Values& left, const ir::Values& right) {
    std::vector<Operand> arguments;
    for (const ir::Values* side : {&left, &right}) {
      for (ir::Value* element : *side) arguments.push_back({element});
    }
    ir::Values results;
    for (int i = 0; i < tiles; ++i) {
      const Operand result = require_value(inline_call(*functions[i], call, arguments), call);
      emit_.set_loc(call.loc);
      results.push_back(convert(emit_, result, {left[i]->type}, Conversion::Implicit).value);
    }
    return results;
  };
  emit_.set_loc(call.loc);
  if (call.text == "reduce") return {front::reduce_with(emit_, operands, axis, combine)[0]};
  return {front::scan_with(emit_, operands, axis, call.text == "reverse_scan", combine)[0]};
}

}  // namespace tw::tilec
