// Walks over thread IR and the registers that it names. Each takes in nested code.
#pragma once

#include <algorithm>

#include "cuda/thread/traits.hpp"

namespace tw::cuda::thread {

/// `instr`, then all that it holds. `I` is Instr, const or not.
template <class I, class Visit>
void walk(I& instr, const Visit& visit) {
  visit(instr);
  for (I& inner : instr.body) walk(inner, visit);
  for (I& inner : instr.otherwise) walk(inner, visit);
}

template <class Test>
bool has_any(const Instr& instr, const Test& test) {
  const auto has = [&](const Instr& inner) { return has_any(inner, test); };
  return test(instr) || std::ranges::any_of(instr.body, has) || std::ranges::any_of(instr.otherwise, has);
}

inline bool has(const Instr& instr, Opcode opcode) {
  return has_any(instr, [=](const Instr& each) { return each.opcode == opcode; });
}

inline int length_of(const Instr& instr) {
  int total = 0;
  walk(instr, [&](const Instr&) { ++total; });
  return total;
}

/// An instruction that may leave `out` as it is counts as reading it.
inline bool keeps_out(const Instr& instr) { return instr.guard != kTrue || traits_of(instr.opcode).updates_out; }

template <class Visit>
void for_each_read(const Instr& instr, const Visit& visit) {
  walk(instr, [&](const Instr& each) {
    for (const Operand& operand : each.in) {
      if (!operand.is_immediate()) visit(operand.reg);
    }
    if (!each.guard.is_immediate()) visit(each.guard.reg);
    for (const Operand& operand : keeps_out(each) ? each.out : Operands{}) visit(operand.reg);
  });
}

template <class Visit>
void for_each_write(const Instr& instr, const Visit& visit) {
  walk(instr, [&](const Instr& each) {
    for (const Operand& operand : each.out) visit(operand.reg);
  });
}

/// Every operand that is a register, to be changed.
template <class Visit>
void for_each_register(Instr& instr, const Visit& visit) {
  walk(instr, [&](Instr& each) {
    for (Operands* list : {&each.in, &each.out}) {
      for (Operand& operand : *list) {
        if (!operand.is_immediate()) visit(operand);
      }
    }
    if (!each.guard.is_immediate()) visit(each.guard);
  });
}

}  // namespace tw::cuda::thread
