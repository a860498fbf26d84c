#include "front/builtins/num.hpp"

namespace tw::front {
namespace {

Nums wrap(Emitter& emit, const ir::Values& values) {
  Nums nums;
  for (ir::Value* value : values) nums.emplace_back(emit, value);
  return nums;
}

ir::Values unwrap(const Nums& nums) {
  ir::Values values;
  for (const Num& num : nums) values.push_back(num.value());
  return values;
}

}  // namespace

Num apply(ir::Fn fn, Num a) { return {a.emit(), a.emit().apply(fn, {a.value()})}; }
Num apply(ir::Fn fn, Num a, Num b) { return {a.emit(), a.emit().apply(fn, {a.value(), b.value()})}; }
Num select(Num condition, Num a, Num b) { return {a.emit(), a.emit().select(condition.value(), a.value(), b.value())}; }

Num coordinates(Emitter& emit, const ir::Shape& shape, int axis) {
  ir::Shape line(shape.size(), 1);
  line[axis] = shape[axis];
  return {emit, emit.broadcast(emit.reshape(emit.iota(shape[axis]), line), shape)};
}

Num polynomial(Num x, std::span<const double> coefficients) {
  Num sum = x.like(coefficients.front());
  for (const double coefficient : coefficients.subspan(1)) sum = sum * x + coefficient;
  return sum;
}

Nums iterate(const Nums& state, const std::function<Num(const Nums&)>& unfinished,
             const std::function<Nums(const Nums&)>& step) {
  Emitter& emit = state.front().emit();
  const std::vector<ir::Type> types = ir::types_of(unwrap(state));
  ir::Block* test = emit.region(
      types, [&](const ir::Values& now) { return ir::Values{emit.project(unfinished(wrap(emit, now)).value(), {})}; });
  ir::Block* body = emit.region(types, [&](const ir::Values& now) { return unwrap(step(wrap(emit, now))); });
  return wrap(emit, emit.while_loop(unwrap(state), test, body));
}

}  // namespace tw::front
