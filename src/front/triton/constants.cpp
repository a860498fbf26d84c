#include "front/triton/constants.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "front/emitter.hpp"
#include "front/triton/natives.hpp"
#include "support/nesting.hpp"

namespace tw::triton {
namespace {

using Kind = Object::Kind;
using enum Operator;

[[noreturn]] void refuse_operands(Heap& heap, Operator op, const Object& a, const Object& b) {
  if (a.is(Kind::Unknown) || b.is(Kind::Unknown)) refuse_unknown(heap, a.is(Kind::Unknown) ? a : b);
  heap.fail("'{}' cannot take {} and {}", spelling_of(op), describe(a), describe(b));
}

Integer checked(Heap& heap, Operator op, Integer a, Integer b) {
  Integer result = 0;
  const bool overflows = op == Add   ? __builtin_add_overflow(a, b, &result)
                         : op == Sub ? __builtin_sub_overflow(a, b, &result)
                                     : __builtin_mul_overflow(a, b, &result);
  if (overflows) heap.fail("this integer has more than 127 bits, which is the limit");
  return result;
}

Integer power(Heap& heap, Integer base, Integer exponent) {
  Integer result = 1;
  for (; exponent > 0; exponent >>= 1) {
    if ((exponent & 1) != 0) result = checked(heap, Mul, result, base);
    if (exponent > 1) base = checked(heap, Mul, base, base);
  }
  return result;
}

Integer fold_integers(Heap& heap, Operator op, Integer a, Integer b) {
  if ((op == Shl || op == Shr) && b < 0) heap.fail("a shift by a negative count");
  const auto rounds_down = [&] { return a % b != 0 && (a < 0) != (b < 0); };
  switch (op) {
    case FloorDiv: return b == -1 ? checked(heap, Sub, 0, a) : a / b - (rounds_down() ? 1 : 0);
    case Mod: return b == -1 ? 0 : a % b + (rounds_down() ? b : 0);
    case Pow: return power(heap, a, b);
    case Shl: return a == 0 ? 0 : checked(heap, Mul, a, power(heap, 2, b));
    case Shr: return a >> static_cast<int>(std::min<Integer>(b, 127));
    case And: return a & b;
    case Or: return a | b;
    case Xor: return a ^ b;
    default: return checked(heap, op, a, b);
  }
}

double fold_reals(Operator op, double a, double b) {
  switch (op) {
    case Add: return a + b;
    case Sub: return a - b;
    case Mul: return a * b;
    case Div: return a / b;
    case Pow: return std::pow(a, b);
    default: break;
  }
  double remainder = std::fmod(a, b);
  if (remainder != 0 && (remainder < 0) != (b < 0)) remainder += b;
  return op == Mod ? remainder : std::round((a - remainder) / b);
}

Object fold_numbers(Heap& heap, Operator op, const Object& a, const Object& b) {
  if ((op == Div || op == FloorDiv || op == Mod) && b.as_real() == 0)
    heap.raise("ZeroDivisionError", "division by zero");
  if (a.is_whole() && b.is_whole() && op != Div && op != MatMul && !(op == Pow && b.integer < 0)) {
    const Integer result = fold_integers(heap, op, a.integer, b.integer);
    return op >= And && a.is(Kind::Bool) && b.is(Kind::Bool) ? Object::of_bool(result != 0) : Object::of_int(result);
  }
  if (op > Pow) refuse_operands(heap, op, a, b);
  const double result = fold_reals(op, a.as_real(), b.as_real());
  if (op == Pow && !std::isfinite(result) && std::isfinite(a.as_real()) && std::isfinite(b.as_real())) {
    heap.fail("this power is no real number");
  }
  return Object::of_real(result);
}

bool is_set(const Object& object) { return object.is(Kind::List) && object.cell->flavor == Flavor::Set; }

Object repeat(Heap& heap, const Object& unit, Integer times) {
  Cell all;
  for (; times > 0; --times) {
    heap.spend(1 + count(unit.items()) + count(unit.text()));
    all.text += unit.text();
    all.items.insert(all.items.end(), unit.items().begin(), unit.items().end());
  }
  return heap.make(unit.kind, std::move(all));
}

Object fold_containers(Heap& heap, Operator op, const Object& a, const Object& b) {
  if (op == Or && is_set(a) && is_set(b)) {
    Objects both = a.items();
    both.insert(both.end(), b.items().begin(), b.items().end());
    const Object all = heap.set(both);
    all.cell->text = a.text();
    return all;
  }
  const auto repeats = [](const Object& object) { return object.is_sequence() || object.is(Kind::String); };
  if (op == Mul && repeats(a) && b.is_whole()) return repeat(heap, a, b.integer);
  if (op == Mul && repeats(b) && a.is_whole()) return repeat(heap, b, a.integer);
  if (op == Add && a.is(Kind::String) && b.is(Kind::String)) return heap.string(a.text() + b.text());
  if (op == Add && a.is_sequence() && b.is_sequence()) {
    Objects items = a.items();
    items.insert(items.end(), b.items().begin(), b.items().end());
    return heap.make(a.kind, {.items = std::move(items)});
  }
  if (op != Or || !a.is(Kind::Dict) || !b.is(Kind::Dict)) refuse_operands(heap, op, a, b);
  const Object both = heap.make(Kind::Dict, *a.cell);
  for (int i = 0; i < count(b.items()); ++i) heap.put(both, b.cell->keys[i], b.items()[i]);
  return both;
}

/// Python compares an integer with a float without rounding it.
long double exactly(const Object& number) {
  return number.is_whole() ? static_cast<long double>(number.integer) : number.real;
}

/// A string's items are its bytes here.
void require_ascii(Heap& heap, const Object& object) {
  if (object.is(Kind::String) && std::ranges::any_of(object.text(), [](char c) { return (c & 0x80) != 0; }))
    heap.fail("only Python could take {} apart", describe(object));
}

template <class T>
bool holds(Operator op, const T& a, const T& b) {
  return op == Lt ? a < b : (op == Le ? a <= b : (op == Gt ? a > b : a >= b));
}

bool are_ordered(Heap& heap, Operator op, const Object& a, const Object& b) {
  if (a.is_whole() && b.is_whole()) return holds(op, a.integer, b.integer);
  if (a.is_number() && b.is_number()) return holds(op, exactly(a), exactly(b));
  if (a.is(Kind::String) && b.is(Kind::String)) return holds(op, a.text(), b.text());
  if (!a.is_sequence() || !b.is_sequence() || is_set(a) || is_set(b)) refuse_operands(heap, op, a, b);
  const Nesting nesting(heap.loc());
  for (int i = 0; i < std::min(count(a.items()), count(b.items())); ++i) {
    if (!are_equal(heap, a.items()[i], b.items()[i])) return are_ordered(heap, op, a.items()[i], b.items()[i]);
  }
  return holds(op, a.items().size(), b.items().size());
}

bool are_identical(Heap& heap, const Object& a, const Object& b) {
  if (a.is_opaque() || b.is_opaque()) return are_equal(heap, a, b);
  if (a.kind != b.kind) return false;
  if (a.is_tensor()) return a.tensor == b.tensor;
  if (a.is(Kind::Tuple) && a.cell != b.cell && heap.lowering == nullptr && are_equal(heap, a, b))
    heap.fail("only Python could tell whether these equal tuples are one");
  return is_mutable(a) ? a.cell == b.cell : are_equal(heap, a, b);
}

bool contains(Heap& heap, const Object& container, const Object& item) {
  if (container.is(Kind::String) && item.is(Kind::String))
    return container.text().find(item.text()) != std::string::npos;
  return index_of(heap, members(heap, container), item).has_value();
}

std::vector<Integer> progression(Heap& heap, Integer start, Integer stop, Integer step) {
  if (step == 0) heap.fail("the step is zero");
  std::vector<Integer> values;
  for (Integer at = start; step > 0 ? at < stop : at > stop; at = checked(heap, Add, at, step)) {
    heap.spend();
    values.push_back(at);
  }
  return values;
}

Object slice_of(Heap& heap, const Object& container, const Objects& slice) {
  const Integer size = container.is(Kind::String) ? count(container.text()) : count(container.items());
  const Integer step = slice[2].is_none() ? 1 : integer_of(heap, slice[2], "a slice's step");
  const Integer lowest = step < 0 ? -1 : 0;
  const auto bound = [&](int which) {
    if (slice[which].is_none()) return (which == 0) == (step > 0) ? lowest : lowest + size;
    const Integer given = integer_of(heap, slice[which], "a slice's bound");
    return std::clamp(given < 0 ? given + size : given, lowest, lowest + size);
  };
  Cell part;
  for (const Integer at : progression(heap, bound(0), bound(1), step)) {
    if (container.is(Kind::String)) {
      part.text += container.text()[static_cast<int>(at)];
    } else {
      part.items.push_back(container.items()[static_cast<int>(at)]);
    }
  }
  return heap.make(container.kind, std::move(part));
}

}  // namespace

void refuse_unknown(Heap& heap, const Object& path) {
  if (path.is(Kind::Unknown)) heap.refuse(path, "this needs a value that cannot be evaluated without running Python");
  const std::string& name = path.text();
  if (name.starts_with("tl.") || name.starts_with("triton.") || name.starts_with("libdevice.")) {
    heap.fail("'{}' is not supported{}", name, suggestion_for(name));
  }
  heap.fail("'{}' is not known here: put its module on the search path (-I), or bind it (--bind {}=...)", name, name);
}

bool is_mutable(const Object& object) {
  return object.is(Kind::List) || object.is(Kind::Dict) || object.is_record("SimpleNamespace") ||
         object.is_record("Config") || object.is_record("descriptor");
}

bool is_true(Heap& heap, const Object& object) {
  if (object.is_opaque()) refuse_unknown(heap, object);
  if (object.is(Kind::List) && object.cell->flavor == Flavor::Iterator) return true;
  if (object.is_record("range")) return !iterate(heap, object).empty();
  if (object.is_record("namespace") || object.is_record("scalar whose value is not known yet")) {
    heap.fail("the truth of {} is not known", describe(object));
  }
  if (const std::optional<Integer> whole = known_integer(object)) return *whole != 0;
  if (object.is_tensor()) heap.fail("a constant is needed here, not {}", describe(object));
  if (object.is(Kind::Real)) return object.real != 0;
  if (object.is(Kind::String)) return !object.text().empty();
  return object.is_sequence() || object.is(Kind::Dict) ? !object.items().empty() : !object.is_none();
}

bool are_equal(Heap& heap, const Object& a, const Object& b) {
  heap.spend();
  if (a.is_opaque() || b.is_opaque()) {
    if (a.is(Kind::Path) && b.is(Kind::Path) && a.text() == b.text()) return true;
    refuse_unknown(heap, a.is_opaque() ? a : b);
  }
  if (a.is_tensor() || b.is_tensor()) return integer_of(heap, a, "an item") == integer_of(heap, b, "an item");
  if (a.is_whole() && b.is_whole()) return a.integer == b.integer;
  if (a.is_number() && b.is_number()) return exactly(a) == exactly(b);
  // A kernel's lists are tuples, so the two must compare equal.
  if (a.kind != b.kind && !(heap.lowering != nullptr && a.is_sequence() && b.is_sequence())) return false;
  if (a.cell == b.cell) return true;
  // A host gives its records that are equal one number.
  if (a.is(Kind::Scope) && a.integer != 0) return a.integer == b.integer;
  const Cell& x = *a.cell;
  const Cell& y = *b.cell;
  if (x.closure != y.closure || is_set(a) != is_set(b)) return false;
  if (x.type != y.type || x.native != y.native || x.definition != y.definition || x.scope != y.scope) return false;
  if ((!a.is_sequence() && x.text != y.text) || a.items().size() != b.items().size()) return false;
  const Nesting nesting(heap.loc());
  for (int i = 0; i < count(x.items); ++i) {
    std::optional<int> other = i;
    if (a.is(Kind::Dict) || a.is(Kind::Record)) other = index_of(heap, y.keys, x.keys[i]);
    if (is_set(a)) other = index_of(heap, y.items, x.items[i]);
    if (!other || !are_equal(heap, x.items[i], y.items[*other])) return false;
  }
  return true;
}

bool are_same(Heap& heap, const Object& a, const Object& b) {
  if (a.kind != b.kind) return false;
  if (a.is_number()) return a.integer == b.integer && std::bit_cast<Bits>(a.real) == std::bit_cast<Bits>(b.real);
  if (a.cell == b.cell) return true;
  if (a.is(Kind::String) || a.is(Kind::Path)) return a.text() == b.text();
  if (a.is(Kind::Type)) return a.cell->type == b.cell->type;
  if (!a.is(Kind::Tuple) || !a.keys().empty() || !b.keys().empty()) return false;
  const Nesting nesting(heap.loc());
  heap.spend(count(a.items()));
  return std::ranges::equal(a.items(), b.items(),
                            [&](const Object& x, const Object& y) { return are_same(heap, x, y); });
}

std::optional<int> index_of(Heap& heap, const Objects& items, const Object& wanted) {
  for (int i = 0; i < count(items); ++i) {
    if (are_equal(heap, items[i], wanted)) return i;
  }
  return std::nullopt;
}

Object fold(Heap& heap, Operator op, const Object& operand) {
  if (op == Not) return Object::of_bool(!is_true(heap, operand));
  if (operand.is(Kind::Real) && op != Invert) return Object::of_real(op == Neg ? -operand.real : operand.real);
  if (!operand.is_whole()) heap.fail("'{}' cannot take {}", spelling_of(op), describe(operand));
  if (op == Neg) return Object::of_int(checked(heap, Sub, 0, operand.integer));
  return Object::of_int(op == Invert ? ~operand.integer : operand.integer);
}

Object fold(Heap& heap, Operator op, const Object& left, const Object& right) {
  if (op == Eq || op == Ne) return Object::of_bool(are_equal(heap, left, right) == (op == Eq));
  if (op == Is || op == IsNot) return Object::of_bool(are_identical(heap, left, right) == (op == Is));
  if (op == In || op == NotIn) return Object::of_bool(contains(heap, right, left) == (op == In));
  if (is_comparison(op)) return Object::of_bool(are_ordered(heap, op, left, right));
  return left.is_number() && right.is_number() ? fold_numbers(heap, op, left, right)
                                               : fold_containers(heap, op, left, right);
}

std::optional<Integer> known_integer(const Object& object) {
  if (object.is_whole()) return object.integer;
  if (!object.is_tensor() || !front::constant_integer(object.tensor)) return std::nullopt;
  const Bits bits = *ir::constant_bits(object.tensor);
  return is_signed(object.tensor->type.dtype) ? Integer{static_cast<std::int64_t>(bits)} : Integer{bits};
}

Integer integer_of(Heap& heap, const Object& object, std::string_view what) {
  if (const std::optional<Integer> whole = known_integer(object)) return *whole;
  heap.fail("{} must be an integer constant, not {}{}", what, describe(object),
            object.is_tensor() ? "; mark it tl.constexpr" : "");
}

Objects iterate(Heap& heap, const Object& object) {
  if (is_set(object) && object.items().size() > 1) heap.fail("the order of a set is not known; sort it");
  return members(heap, object);
}

Objects members(Heap& heap, const Object& object) {
  if (object.is_opaque()) refuse_unknown(heap, object);
  Objects items;
  if (object.is_sequence() || object.is(Kind::Dict)) {
    items = object.is(Kind::Dict) ? object.keys() : object.items();
  } else if (object.is(Kind::String)) {
    require_ascii(heap, object);
    for (const char c : object.text()) items.push_back(heap.string({c}));
  } else if (object.is_record("range") || object.is_record("static_range")) {
    const auto part = [&](int which) { return integer_of(heap, object.items()[which], "a bound of this range"); };
    for (const Integer at : progression(heap, part(0), part(1), part(2))) items.push_back(Object::of_int(at));
  } else {
    heap.fail("cannot go through the items of {}", describe(object));
  }
  heap.spend(count(items));
  for (const Object& item : items) {
    if (item.is_number() && item.cell != nullptr) item.cell->was_read = true;
  }
  return items;
}

int position_in(Heap& heap, std::size_t size, const Object& index) {
  const Integer given = integer_of(heap, index, "an index");
  const auto length = static_cast<Integer>(size);
  if (given < -length || given >= length) {
    heap.raise("IndexError", fmt::format("the index {} is out of range for {} items", given, size));
  }
  return static_cast<int>(given < 0 ? given + length : given);
}

Object item_of(Heap& heap, const Object& container, const Object& index) {
  if (container.is(Kind::Dict)) {
    if (const std::optional<int> at = index_of(heap, container.keys(), index)) return container.items()[*at];
    heap.raise("KeyError", fmt::format("there is no key {}", index.is(Kind::String) || index.is_number()
                                                                 ? to_text(heap, index, true)
                                                                 : "that is " + describe(index)));
  }
  if (!container.is_sequence() && !container.is(Kind::String)) heap.fail("cannot index {}", describe(container));
  require_ascii(heap, container);
  if (index.is_record("slice")) return slice_of(heap, container, index.items());
  if (container.is_sequence()) return container.items()[position_in(heap, container.items().size(), index)];
  return heap.string({container.text()[position_in(heap, container.text().size(), index)]});
}

}  // namespace tw::triton
