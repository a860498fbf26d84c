#include <algorithm>
#include <numeric>

#include "fuzz/engine/general.hpp"
#include "ir/ir.hpp"

namespace tw::fuzz {
namespace {

constexpr int kMaxExpressionDepth = 3;

/// A result whose type C's promotions may have changed, as `type` again.
std::string demoted(DType type, const Shape& shape, const std::string& text) {
  return size_of(type) < 4 ? cast(type, shape, text) : "(" + text + ")";
}

/// A subscript that has `item` on `axis` and keeps the other axes.
std::string on_axis(std::string_view item, int axis, int rank) {
  std::string subscript;
  for (int i = 0; i < rank; ++i) subscript += fmt::format("{}{}", i == 0 ? "[" : ", ", i == axis ? item : ":");
  return subscript + "]";
}

/// Whether every partial sum of `terms` whole numbers is exact in `type`.
bool sums_exactly(DType type, int terms) {
  if (!is_narrow_float(type)) return type != boolean;
  return !is_fp8(type) && terms * kWholeBound <= (type == f16 ? 2048 : 256);
}

}  // namespace

DType General::integer_type() { return choices_.pick({i32, i32, i32, u32, i64, u64, i8, u8, i16, u16}); }

DType General::any_type() {
  const int kind = choices_.weighted({9, 10, 1});
  if (kind == 0) return integer_type();
  return kind == 1 ? choices_.pick({f32, f32, f32, f32, f16, f16, bf16, bf16, f64, e4m3, e5m2}) : boolean;
}

Shape General::any_shape(int least_rank) {
  const int rank = std::max(least_rank, choices_.weighted({2, 6, 8, 3}));
  Shape shape;
  for (int axis = 0; axis < rank; ++axis) {
    shape.push_back(choices_.pick(extents_));
    if (ir::element_count(shape) > max_elements_) shape.back() = extents_[0];
    if (ir::element_count(shape) > max_elements_) shape.back() = 1;
  }
  return shape;
}

const General::Variable* General::any_variable() {
  const int wish = choices_.below(1000);
  const auto distance = [&](const Variable& variable) { return Random(wish * 1000 + variable.key).next(); };
  const auto best = std::min_element(variables_.rbegin(), variables_.rend(),
                                     [&](const Variable& a, const Variable& b) { return distance(a) < distance(b); });
  return variables_.empty() ? nullptr : &*best;
}

General::Variable General::declare(DType type, const Shape& shape, const std::string& initializer) {
  const std::string name = draft_.fresh_name("v");
  draft_.line("{} {}{} = {};", spelling(type), name, brackets(shape), initializer);
  return variables_.emplace_back(Variable{name, type, shape, choices_.below(1000)});
}

std::string General::named(DType type, const Shape& shape, bool is_summed) {
  return declare(type, shape, is_summed && is_float(type) ? whole(type, shape) : value(type, shape)).name;
}

std::string General::value(DType type, const Shape& shape) {
  ++expression_depth_;
  std::string text = choices_.nested([&] { return production(type, shape); });
  --expression_depth_;
  return text;
}

std::string General::loose_value(DType type, const Shape& shape) {
  const int kind = choices_.weighted({6, 2, count(shape) > 1 ? 3 : 0});
  if (kind < 2) return value(type, kind == 0 ? shape : Shape{});
  const int axis = choices_.below(count(shape));
  Shape kept = shape;
  kept.erase(kept.begin() + axis);
  return named(type, kept) + on_axis("newaxis", axis, count(shape));
}

std::string General::whole(DType type, const Shape& shape) {
  if (choices_.chance(50)) return cast(type, shape, fmt::format("{} % {}", value(i32, shape), kWholeBound + 1));
  return load(type, shape, Contents::Whole);
}

std::string General::production(DType type, const Shape& shape) {
  constexpr int kManyParameters = 120;
  const int roomy = count(draft_.sample.arguments) < kManyParameters ? 1 : 0;
  const int deep = expression_depth_ < kMaxExpressionDepth ? roomy * (kMaxExpressionDepth - expression_depth_) : 0;
  const int tile = shape.empty() ? 0 : deep;
  const int rank = count(shape);
  switch (choices_.weighted({2, 10 * roomy, variables_.empty() ? 0 : 10, 2, 7 * deep, 3 * deep, 2 * deep, 2 * deep,
                             3 * tile, rank < 3 ? 4 * deep : 0, tile, tile, rank >= 2 ? (rank == 2 ? 3 : 1) * deep : 0,
                             2 * deep})) {
    case 0: return shape.empty() ? literal(type) : cast(type, shape, literal(type));
    case 1: return load(type, shape, Contents::Arbitrary);
    case 2: return adapted(Variable(*any_variable()), type, shape);
    case 3: {
      const std::string start = scalar_index().text;
      if (shape.empty()) return cast(type, shape, start);
      const int axis = choices_.below(rank);
      return cast(type, shape, fmt::format("({} + 0 ... {}){}", start, shape[axis], along(axis, rank)));
    }
    case 4: return arithmetic(type, shape);
    case 5: return function(type, shape);
    case 6: return conversion(type, shape);
    case 7: return selection(type, shape);
    case 8: return rearrangement(type, shape);
    case 9: return reduction(type, shape);
    case 10: return scan(type, shape);
    case 11: return gather(type, shape);
    case 12: return dot(type, shape);
    default: return operation(type, shape);
  }
}

std::string General::literal(DType type) {
  if (choices_.chance(20)) {
    return draft_.parameter(draft_.fresh_name("s"), type, from_integer(type, choices_.pick({1, 0, 3, 16, -7})));
  }
  if (is_float(type)) return cast(type, {}, choices_.pick({"1", "0", "-1", "2", "0.1f", "-2.5f", "-F32_INFINITY"}));
  const char* number = choices_.pick({"1", "0", "2", "-1", "3", "8", "-5", "31", "100", "2147483647"});
  return type == i32 ? fmt::format("({})", number) : cast(type, {}, number);
}

/// Reduces away the variable's axes that `shape` has no place for, and permutes and broadcasts the others.
std::string General::adapted(const Variable& variable, DType type, const Shape& shape) {
  if (variable.shape == shape) return variable.type == type ? variable.name : cast(type, shape, variable.name);
  std::string text = variable.name;
  std::vector<int> targets;
  int rank = count(variable.shape);
  for (const int extent : variable.shape) {
    int target = count(shape) - 1;
    while (target >= 0 && (shape[target] != extent || std::count(targets.begin(), targets.end(), target) > 0)) --target;
    if (target >= 0) {
      targets.push_back(target);
      continue;
    }
    draft_.sample.has_open_zeros |= is_float(variable.type);
    text += on_axis(is_integer(variable.type) ? "+" : "max", count(targets), rank--);
  }
  if (targets.empty()) return cast(type, shape, text);
  std::string order;
  std::string spread;
  for (int axis = 0; axis < count(shape); ++axis) {
    const auto source = std::find(targets.begin(), targets.end(), axis);
    if (source != targets.end()) order += fmt::format("{}^{}", order.empty() ? "" : ", ", source - targets.begin());
    spread += fmt::format("{}{}", axis == 0 ? "" : ", ", source != targets.end() ? ":" : "newaxis");
  }
  if (!std::is_sorted(targets.begin(), targets.end())) text += "[" + order + "]";
  if (rank < count(shape)) text += "[" + spread + "]";
  return cast(type, shape, text);
}

std::string General::arithmetic(DType type, const Shape& shape) {
  DType operand = type;
  std::string_view symbol;
  if (type == boolean) {
    symbol = choices_.pick({"<", "==", "!=", ">=", ">", "<=", "&&", "||"});
    if (symbol != "&&" && symbol != "||") operand = any_type();
  } else {
    symbol = is_float(type) ? choices_.pick({"+", "-", "*"})
                            : choices_.pick({"+", "+", "-", "*", "*", "/", "%", "&", "|", "^", "<<", ">>"});
  }
  std::string a = value(operand, shape);
  std::string b = loose_value(operand, shape);
  if (choices_.chance(30)) std::swap(a, b);
  const std::string text = fmt::format("{} {} {}", a, symbol, b);
  return type == boolean ? "(" + text + ")" : demoted(type, shape, text);
}

std::string General::function(DType type, const Shape& shape) {
  const std::string a = value(type, shape);
  if (type == boolean) return fmt::format("(!{})", a);
  const std::string_view formula =
      is_float(type) ? choices_.pick({"-{0}", "min({0}, {1})", "max({0}, {1})", "fabs({0})", "floor({0})", "ceil({0})",
                                      "trunc({0})", "rint({0})", "round({0})", "sqrt({0})", "fma({0}, {1}, {1})"})
                     : choices_.pick({"-{0}", "min({0}, {1})", "max({0}, {1})", "~{0}", "abs({0})", "mul_hi({0}, {1})",
                                      "popcount({0})", "clz({0})"});
  const bool is_binary = formula.find("{1}") != std::string_view::npos;
  draft_.sample.has_open_zeros |= is_float(type) && formula[0] == 'm';
  return cast(type, shape, fmt::format(fmt::runtime(formula), a, is_binary ? named(type, shape) : ""));
}

/// No float's bits become an integer, since which NaN an operation returns is open.
std::string General::conversion(DType type, const Shape& shape) {
  if (type != boolean && choices_.chance(25)) {
    const std::string bits = value(unsigned_of_size(size_of(type)), shape);
    return fmt::format("(bitcast<{}{}>({}))", spelling(type), brackets(shape), bits);
  }
  const DType from = any_type();
  return cast(type, shape, value(from, shape));
}

std::string General::selection(DType type, const Shape& shape) {
  if (choices_.chance(20)) {
    // A converted load under the condition's own mask, whose fill may or may not survive the conversion.
    const DType stored = any_type();
    const std::string mask = named(boolean, shape);
    const Place from = place(draft_.buffer("in", stored, Contents::Arbitrary), shape, false);
    const std::string both = from.mask.empty() ? mask : declare(boolean, shape, mask + " && " + from.mask).name;
    const std::string loaded = cast(type, shape, fmt::format("*({})", from.pointers));
    return demoted(type, shape, fmt::format("{} ? {} : {}", both, loaded, literal(type)));
  }
  const std::string condition = loose_value(boolean, shape);
  const std::string a = value(type, shape);
  return demoted(type, shape, fmt::format("{} ? {} : {}", condition, a, loose_value(type, shape)));
}

std::string General::rearrangement(DType type, const Shape& shape) {
  const int rank = count(shape);
  const int kind = choices_.weighted({2, rank > 1 ? 4 : 0, 3});
  if (kind == 0) return cast(type, shape, loose_value(type, shape));
  Shape source = shape;
  if (kind == 1) {
    std::rotate(source.rbegin(), source.rbegin() + 1, source.rend());
    return fmt::format("(^{})", named(type, source));
  }
  auto rest = static_cast<int>(ir::element_count(shape));
  source.clear();
  for (int splits = choices_.below(3); splits > 0; --splits) {
    source.push_back(std::gcd(rest, choices_.pick({2, 3, 4, 8, 12, 32})));
    rest /= source.back();
  }
  source.insert(choices_.chance(50) ? source.begin() : source.end(), rest);
  const std::string list = brackets(shape);
  return fmt::format("reshape({}, {})", named(type, source), list.substr(1, list.size() - 2));
}

std::string General::reduction(DType type, const Shape& shape) {
  const int axis = choices_.below(count(shape) + 1);
  int extent = choices_.pick(extents_);
  if (ir::element_count(shape) * extent > max_elements_) extent = 2;
  Shape source = shape;
  source.insert(source.begin() + axis, extent);
  if (choices_.chance(12)) {
    const std::string_view function = choices_.pick({"argmax", "argmin"});
    return cast(type, shape,
                fmt::format("{}({}, {})", function, named(choices_.pick({i32, f32, f16, u8}), source), axis));
  }
  const std::string_view kind = choices_.pick({"+", "+", "max", "min"});
  const DType work = kind != "+" || sums_exactly(type, extent) ? type : f32;
  draft_.sample.has_open_zeros |= is_float(work);
  const std::string text = named(work, source, kind == "+") + on_axis(kind, axis, count(source));
  return work == type ? text : cast(type, shape, text);
}

std::string General::scan(DType type, const Shape& shape) {
  const int axis = choices_.below(count(shape));
  const int is_short = shape[axis] <= 33 && ir::element_count(shape) <= 1024 ? 1 : 0;
  const int kind = choices_.weighted({6, 1, is_short, is_integer(type) ? 1 : 0});
  if (kind > 0) {
    constexpr std::string_view kFunctions[] = {"flip", "sort", "cumprod"};
    return cast(type, shape, fmt::format("{}({}, {})", kFunctions[kind - 1], named(type, shape), axis));
  }
  const DType work = sums_exactly(type, shape[axis]) ? type : f32;
  draft_.sample.has_open_zeros |= is_float(work);
  return cast(type, shape, fmt::format("cumsum({}, {})", named(work, shape, true), axis));
}

std::string General::gather(DType type, const Shape& shape) {
  const int axis = choices_.below(count(shape));
  Shape source = shape;
  source[axis] = choices_.pick(extents_);
  if (ir::element_count(source) > max_elements_) source = shape;
  const std::string table = named(type, source);
  return fmt::format("gather({}, {}, {})", table, named(i32, shape), axis);
}

std::string General::dot(DType type, const Shape& shape) {
  const DType factor = choices_.pick({f32, f16, f16, bf16, i8, u8, e4m3, e5m2, f64, i32});
  int depth = choices_.pick(extents_);
  const int batch = count(shape) == 3 ? shape[2] : 1;
  if (depth > 128 || std::max(shape[0], shape[1]) * depth * batch > max_elements_) depth = 2;
  Shape left = shape;
  Shape right = shape;
  left[1] = right[0] = depth;
  draft_.sample.has_open_zeros |= is_float(factor);
  const std::string a = named(factor, left, true);
  const std::string b = named(factor, right, true);
  std::string sums = product(a, b, factor == f32 && choices_.chance(40));
  if (choices_.chance(30)) sums += " + " + named(ir::dot_result(factor), shape, true);
  // An addition may join a dot and round in any order, so the result passes through an integer.
  return cast(type, shape, is_float(factor) ? cast(i32, shape, sums) : sums);
}

}  // namespace tw::fuzz
