// Assertions, prints and inline PTX.
#include "front/builtins/device.hpp"
#include "front/triton/language/tensors.hpp"
#include "front/triton/lowering.hpp"
#include "front/triton/natives.hpp"

namespace tw::triton {
namespace {

Object static_assertion(Call& call) {
  if (is_true(call.evaluator, call[0])) return {};
  call.evaluator.fail("static assertion failed{}", call.has(1) ? ": " + to_text(call.evaluator, call[1]) : "");
}

Object static_print(Call& call) {
  std::string text;
  for (const Object& value : call.rest) {
    if (&value != &call.rest.front()) text += call.has(0) ? call.word(0) : " ";
    text += to_text(call.evaluator, value);
  }
  if (call.evaluator.lowering != nullptr) call.evaluator.lowering->print(text);
  return {};
}

Object device_assertion(Call& call) {
  front::device_assert(call.emit(), call.tensor(0), std::string(call.word(1)), call.has(2) ? call.tensor(2) : nullptr);
  return {};
}

/// Outside a kernel, `print` does nothing.
Object device_print(Call& call) {
  if (call.evaluator.lowering == nullptr) return {};
  ir::Values values;
  for (const Object& value : call.rest) values.push_back(to_tensor(call.evaluator, value));
  front::device_print(call.emit(), std::string(call.word(0)), std::move(values), call.flag(1));
  return {};
}

/// (asm, constraints, args, dtype, is_pure, pack).
Object inline_ptx(Call& call) {
  constexpr int kMaxPack = 64;
  front::InlinePtx ptx{.text = std::string(call.word(0)),
                       .constraints = std::string(call.word(1)),
                       .pack = call.bounded(5, 1, kMaxPack),
                       .is_pure = call.flag(4)};
  for (const Object& type : call[3].is_sequence() ? call[3].items() : Objects{call[3]}) {
    if (!type.is(Object::Kind::Type) || type.cell->type.is_pointer()) call.refuse(3, "a type or a tuple of types");
    ptx.results.push_back(type.cell->type.dtype);
  }
  ir::Values operands;
  for (const Object& operand : iterate(call.evaluator, call[2])) operands.push_back(to_tensor(call.evaluator, operand));
  const ir::Values results = front::inline_ptx(call.emit(), ptx, std::move(operands));
  return call[3].is_sequence() ? tuple_of(call.evaluator, results) : Object::of(results[0]);
}

}  // namespace

void add_debugging(Natives& table) {
  table.insert({
      {"tl.static_assert", {"cond, msg=", static_assertion}},
      {"tl.static_print", {"*values, sep=, end=, file=, flush=", static_print}},
      {"tl.device_assert", {"cond, msg=, mask=", device_assertion}},
      {"tl.device_print", {"prefix, *args, hex=", device_print}},
      {"print", {"prefix=, *args, hex=, **", device_print}},
      {"tl.inline_asm_elementwise", {"asm, constraints, args, dtype, is_pure, pack", inline_ptx}},
  });
}

}  // namespace tw::triton
