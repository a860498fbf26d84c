#include "passes/advance.hpp"

#include <algorithm>

namespace tw::passes {
namespace {

using namespace ir;

bool trace(const Value* carried, const Value* value, Advance& advance, int& budget) {
  if (value == carried) return true;
  const Op* op = value->def;
  if (op == nullptr || op->parent != carried->owner || --budget < 0) return false;
  if (!op->is(Fn::Add) && !op->is(Fn::Sub) && !op->is(Fn::AddPtr)) return false;
  for (int side = 0; side < (op->is(Fn::Add) ? 2 : 1); ++side) {
    if (trace(carried, op->operands[side], advance, budget)) {
      advance.addends.push_back({op->operands[1 - side], op->is(Fn::Sub)});
      return true;
    }
  }
  return false;
}

}  // namespace

bool Advance::is_even(const Op& loop) const {
  return std::none_of(addends.begin(), addends.end(),
                      [&](const Addend& addend) { return is_inside(block_of(addend.value), loop); });
}

Value* Advance::total(Builder& builder, const Type& type, const std::function<Value*(Value*)>& operand) const {
  Value* sum = builder.constant(type, 0);
  for (const Addend& addend : addends) {
    sum = builder.apply(addend.is_subtracted ? Fn::Sub : Fn::Add, {sum, operand(addend.value)});
  }
  return sum;
}

std::optional<Advance> find_advance(const Value* carried, const Value* next) {
  Advance advance;
  int budget = 64;
  if (carried != next && !is_integer(carried->type.storage())) return std::nullopt;
  if (!trace(carried, next, advance, budget)) return std::nullopt;
  return advance;
}

}  // namespace tw::passes
