#include "front/builtins/atomics.hpp"

#include "front/builtins/num.hpp"
#include "front/triton/language/tensors.hpp"
#include "front/triton/natives.hpp"

namespace tw::triton {
namespace {

using front::Num;
using front::Nums;
using ir::Value;

Value* fitted(Call& call, Value* operand) {
  return stretch(call.evaluator, operand, pointer_of(call)->type.shape, "an operand");
}
Value* element_at(Call& call, int index) {
  return fitted(call, as_element(call.evaluator, call[index], pointer_of(call)));
}

/// The scope follows the order, which is argument `sem`.
Value* update(Call& call, std::string_view name, const ir::Values& operands, int sem, std::string_view usual) {
  front::Emitter& emit = call.emit();
  return front::call_atomic(emit, name, operands,
                            front::memory_order_named(emit, call.has(sem) ? call.word(sem) : usual),
                            front::memory_scope_named(emit, call.has(sem + 1) ? call.word(sem + 1) : "gpu"), kDialect);
}

/// (pointer, val, mask, sem, scope), or (pointer, cmp, val, sem, scope) if `detail` is set.
Object atomic(Call& call) {
  const ir::Values operands = {pointer_of(call), element_at(call, 1),
                               call.detail != 0 ? element_at(call, 2) : fitted(call, mask_of(call, 2))};
  return Object::of(update(call, call.name.substr(call.name.find("atomic_")), operands, 3, "acq_rel"));
}

/// A volatile access is a relaxed atomic one, in the widest scope.
bool is_relaxed(Call& call, int sem, std::string_view other) {
  if (call.has(sem) && call.word(sem) != "relaxed" && call.word(sem) != other)
    call.refuse(sem, fmt::format("'relaxed' or '{}'", other));
  return call.word(sem) == "relaxed";
}

Value* load_relaxed(Call& call, Value* mask) {
  return call.emit().load(pointer_of(call), mask, nullptr, {.is_volatile = true});
}

/// Only updates order other accesses, so this replaces 0 by 0.
Value* load_acquiring(Call& call, Value* mask, int sem) {
  Value* zero = call.emit().constant(pointer_of(call)->type.pointee(), 0);
  return update(call, "atomic_cas", {pointer_of(call), zero, zero, mask}, sem, "acquire");
}

/// (pointer, mask, sem, scope).
Object atomic_load(Call& call) {
  Value* mask = fitted(call, mask_of(call, 1));
  return Object::of(is_relaxed(call, 2, "acquire") ? load_relaxed(call, mask) : load_acquiring(call, mask, 2));
}

/// (pointer, val, mask, sem, scope).
Object atomic_store(Call& call) {
  const ir::Values operands = {pointer_of(call), element_at(call, 1), fitted(call, mask_of(call, 2))};
  if (is_relaxed(call, 3, "release")) {
    call.emit().store(operands[0], operands[1], operands[2], {.is_volatile = true});
  } else {
    update(call, "atomic_xchg", operands, 3, "release");
  }
  return {};
}

/// (pointer, expected_value, sem, scope, timeout_ns).
Object atomic_poll(Call& call) {
  Evaluator& evaluator = call.evaluator;
  front::Emitter& emit = call.emit();
  const Num expected(emit, element_at(call, 1));
  if (!is_integer(expected.dtype())) call.refuse(0, "a pointer to integers");
  const bool acquires = !is_relaxed(call, 2, "acquire");
  const auto look = [&](Num seen) {
    Value* mask = (!seen).value();
    return seen | (Num(emit, acquires ? load_acquiring(call, mask, 2) : load_relaxed(call, mask)) == expected);
  };
  const Num first = look({emit, emit.integer({boolean, expected.value()->type.shape}, 0)});
  if (call.has(4) && known_integer(call[4]) == 0) return Object::of(first.value());

  const auto now = [&] {
    return Num(emit, fitted(call, evaluator.call(evaluator.library_object("tl.extra.cuda.globaltimer"), {}).tensor));
  };
  const std::optional<Num> deadline =
      call.has(4) ? std::optional(now() + Num(emit, fitted(call, call.number(4))).to(i64)) : std::nullopt;
  const auto waits = [&](const Nums& seen) { return deadline ? (!seen[0]) & (now() < *deadline) : !seen[0]; };
  return Object::of(front::iterate({first}, waits, [&](const Nums& seen) { return Nums{look(seen[0])}; })[0].value());
}

}  // namespace

void add_atomics(Natives& table) {
  for (const char* kind : {"add", "min", "max", "and", "or", "xor", "xchg"})
    table[fmt::format("tl.atomic_{}", kind)] = {"pointer, val, mask=, sem=, scope=", atomic};
  table.insert({
      {"tl.atomic_cas", {"pointer, cmp, val, sem=, scope=", atomic, 1}},
      {"tl.atomic_load", {"pointer, mask=, sem=, scope=", atomic_load}},
      {"tl.atomic_store", {"pointer, val, mask=, sem=, scope=", atomic_store}},
      {"tl.atomic_poll", {"pointer, expected_value, sem=, scope=, timeout_ns=", atomic_poll}},
  });
}

}  // namespace tw::triton
