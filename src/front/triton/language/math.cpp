// Elementwise functions and random numbers.
#include "front/builtins/random.hpp"
#include "front/triton/language/tensors.hpp"
#include "front/triton/natives.hpp"

namespace tw::triton {
namespace {

using ir::Fn;
using ir::Value;
using ir::Values;

Object operate(Call& call) { return call.evaluator.operate(static_cast<Operator>(call.detail), call[0], call[1]); }

Object cdiv(Call& call) {
  Evaluator& evaluator = call.evaluator;
  const Object slack = evaluator.operate(Operator::Sub, call[1], Object::of_int(1));
  return evaluator.operate(Operator::FloorDiv, evaluator.operate(Operator::Add, call[0], slack), call[1]);
}

Object pairwise_extremum(Call& call) {
  return Object::of(extremum(call.evaluator, static_cast<Fn>(call.detail), call[0], call[1], call.flag(2)));
}

Object clamp(Call& call) {
  const Object raised = Object::of(extremum(call.evaluator, Fn::Max, call[0], call[1], call.flag(3)));
  return Object::of(extremum(call.evaluator, Fn::Min, raised, call[2], call.flag(3)));
}

Object where(Call& call) {
  const bool of_pointers = call[1].is_tensor() && call[1].tensor->type.is_pointer();
  const Values arms = of_pointers ? Values{call.tensor(1), call.tensor(2)} : promote(call.evaluator, call[1], call[2]);
  if (of_pointers && arms[0]->type.with_shape({}) != arms[1]->type.with_shape({})) call.refuse(2, "of the type of 'x'");
  return Object::of(call.emit().elementwise(Fn::Select, {call.emit().truth(call.tensor(0)), arms[0], arms[1]}));
}

/// All the arguments but the flags, which must meet in a float, in that type.
Values real_operands(Call& call, int operands) {
  DType type = call.number(0)->type.dtype;
  for (int i = 1; i < operands; ++i) type = kDialect.common_type(type, call.number(i)->type.dtype);
  if (!is_float(type)) call.refuse(0, "a float");
  Values values;
  for (int i = 0; i < operands; ++i) values.push_back(convert(call.evaluator, call[i], {type}));
  return call.emit().broadcast_together(std::move(values));
}

Object real_function(Call& call) {
  const auto fn = static_cast<Fn>(call.detail);
  return Object::of(call.emit().apply(fn, real_operands(call, ir::info(fn).operands)));
}

Object fdiv(Call& call) {
  return Object::of(call.emit().apply(call.flag(2) ? Fn::DivExact : Fn::Div, real_operands(call, 2)));
}

Object sigmoid(Call& call) {
  Value* x = real_operands(call, 1)[0];
  return Object::of(call.emit().cast(front::call_builtin(call.emit(), "sigmoid", {x}, kDialect), x->type.dtype));
}

Object umulhi(Call& call) {
  front::Emitter& emit = call.emit();
  const Values both = promote(call.evaluator, Object::of(call.number(0)), Object::of(call.number(1)));
  const DType type = both[0]->type.dtype;
  if (!is_integer(type)) call.refuse(0, "an integer");
  const DType plain = unsigned_of_size(size_of(type));
  return Object::of(emit.cast(emit.apply(Fn::MulHi, {emit.cast(both[0], plain), emit.cast(both[1], plain)}), type));
}

/// Renumbers a row-major grid so that it runs down the columns of bands of `size_g` rows.
Object swizzle2d(Call& call) {
  using enum Operator;
  Evaluator& evaluator = call.evaluator;
  const auto with = [&](const Object& a, Operator op, const Object& b) { return evaluator.operate(op, a, b); };
  const Object linear = with(with(call[0], Mul, call[3]), Add, call[1]);
  const Object band = with(call[4], Mul, call[3]);
  const Object top = with(with(linear, FloorDiv, band), Mul, call[4]);
  const Object height = Object::of(extremum(evaluator, Fn::Min, with(call[2], Sub, top), call[4], false));
  const Object within = with(linear, Mod, band);
  return evaluator.tuple({with(top, Add, with(within, Mod, height)), with(within, FloorDiv, height)});
}

int rounds(Call& call) {
  constexpr int kMostRounds = 100;
  const int last = count(call.arguments) - 1;
  return call.has(last) ? call.bounded(last, 0, kMostRounds) : front::kPhiloxRounds;
}

/// `detail` tells whether all four values are wanted.
template <auto kGenerator>
Object generate(Call& call) {
  const front::FourValues values = kGenerator(call.emit(), call.number(0), call.number(1), rounds(call));
  return call.detail != 0 ? tuple_of(call.evaluator, values) : Object::of(values[0]);
}

front::FourValues counter_at(Call& call, int first) {
  return {call.number(first), call.number(first + 1), call.number(first + 2), call.number(first + 3)};
}

Object philox(Call& call) {
  return tuple_of(call.evaluator, front::philox(call.emit(), call.number(0), counter_at(call, 1), rounds(call)));
}

Object philox_with_key(Call& call) {
  return tuple_of(call.evaluator, front::philox_with_key(call.emit(), counter_at(call, 0), call.number(4),
                                                         call.number(5), rounds(call)));
}

Object uniform(Call& call) { return Object::of(front::uniform_from_bits(call.emit(), call.number(0))); }

Object normal(Call& call) {
  return tuple_of(call.evaluator, front::normal_from_uniform(call.emit(), call.number(0), call.number(1)));
}

/// Triton's names for libdevice's functions are in the table of built-ins, but for these.
constexpr std::pair<std::string_view, std::string_view> kRenamed[] = {{"exp", "exp_exact"}, {"log", "log_exact"}};

Object libdevice(Call& call) {
  std::string_view name = call.name.substr(call.name.find('.') + 1);
  for (const auto& [theirs, ours] : kRenamed) {
    if (name == theirs) name = ours;
  }
  Values operands;
  for (const Object& argument : call.rest) operands.push_back(to_tensor(call.evaluator, argument));
  Value* result = front::call_builtin(call.emit(), name, operands, kDialect);
  return result != nullptr ? Object::of(result) : Object();
}

constexpr int id(Fn fn) { return static_cast<int>(fn); }
constexpr int id(Operator op) { return static_cast<int>(op); }

}  // namespace

void add_math(Natives& table) {
  for (const std::string_view name : front::builtin_names())
    table[fmt::format("libdevice.{}", name)] = {"*x", libdevice};
  for (const Fn fn :
       {Fn::Exp, Fn::Exp2, Fn::Log2, Fn::Sin, Fn::Cos, Fn::Sqrt, Fn::Rsqrt, Fn::Erf, Fn::Floor, Fn::Ceil}) {
    table[fmt::format("tl.{}", ir::info(fn).name)] = {"x", real_function, id(fn)};
  }
  constexpr std::string_view kRandomFormals = "seed, offset, n_rounds=";
  table.insert({
      {"tl.add", {"x, y, sanitize_overflow=", operate, id(Operator::Add)}},
      {"tl.sub", {"x, y, sanitize_overflow=", operate, id(Operator::Sub)}},
      {"tl.mul", {"x, y, sanitize_overflow=", operate, id(Operator::Mul)}},
      {"tl.logical_and", {"x, other", operate, id(Operator::And)}},
      {"tl.logical_or", {"x, other", operate, id(Operator::Or)}},
      {"tl.cdiv", {"x, div", cdiv}},
      {"tl.minimum", {"x, y, propagate_nan=", pairwise_extremum, id(Fn::Min)}},
      {"tl.maximum", {"x, y, propagate_nan=", pairwise_extremum, id(Fn::Max)}},
      {"tl.clamp", {"x, min, max, propagate_nan=", clamp}},
      {"tl.where", {"condition, x, y", where}},
      {"tl.abs", {"x", [](Call& call) { return Object::of(magnitude(call.evaluator, call.number(0))); }}},
      {"tl.log", {"x", real_function, id(Fn::LogExact)}},
      {"tl.sqrt_rn", {"x", real_function, id(Fn::Sqrt)}},
      {"tl.div_rn", {"x, y", real_function, id(Fn::DivExact)}},
      {"tl.fma", {"x, y, z", real_function, id(Fn::Fma)}},
      {"tl.fdiv", {"x, y, ieee_rounding=, approx=", fdiv}},
      {"tl.sigmoid", {"x", sigmoid}},
      {"tl.umulhi", {"x, y", umulhi}},
      {"tl.swizzle2d", {"i, j, size_i, size_j, size_g", swizzle2d}},
      {"tl.randint", {kRandomFormals, generate<front::randint4x>}},
      {"tl.rand", {kRandomFormals, generate<front::rand4x>}},
      {"tl.randn", {kRandomFormals, generate<front::randn4x>}},
      {"tl.randint4x", {kRandomFormals, generate<front::randint4x>, 1}},
      {"tl.rand4x", {"seed, offsets, n_rounds=", generate<front::rand4x>, 1}},
      {"tl.randn4x", {kRandomFormals, generate<front::randn4x>, 1}},
      {"tl.philox", {"seed, c0, c1, c2, c3, n_rounds=", philox}},
      {"tl.philox_impl", {"c0, c1, c2, c3, k0, k1, n_rounds=", philox_with_key}},
      {"tl.uint_to_uniform_float", {"x", uniform}},
      {"tl.pair_uniform_to_normal", {"u1, u2", normal}},
  });
}

}  // namespace tw::triton
