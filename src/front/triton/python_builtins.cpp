// Python's built-in functions.
#include <algorithm>
#include <charconv>
#include <cmath>

#include "front/triton/language/tensors.hpp"
#include "front/triton/natives.hpp"

namespace tw::triton {
namespace {

using Kind = Object::Kind;

/// The text of a number, without the space round it and a leading plus.
std::string_view bare_number(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

template <class Number>
Number parse_number(Call& call) {
  const std::string_view text = bare_number(call[0].text());
  Number value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && end == text.data() + text.size()) return value;
  // Python takes a few more spellings.
  const bool may_be_one = error == std::errc::result_out_of_range ||
                          std::ranges::any_of(text, [](char c) { return c == '_' || c < ' ' || c > '~'; });
  if (may_be_one) call.refuse(0, "a plain number");
  call.evaluator.raise("ValueError", fmt::format("'{}' cannot take {}", call.name, describe(call[0])));
}

void raise_for_none(Call& call) {
  if (!call.has(0)) call.evaluator.raise("TypeError", fmt::format("'{}' cannot take None", call.name));
}

Object to_float(Call& call) {
  if (call[0].is_tensor()) return Object::of(call.emit().cast(call.number(0), f32));
  raise_for_none(call);
  return Object::of_real(call[0].is(Kind::String) ? parse_number<double>(call) : call.real(0));
}

Object to_int(Call& call) {
  if (const std::optional<Integer> whole = known_integer(call[0])) return Object::of_int(*whole);
  if (call[0].is_tensor()) call.refuse(0, "a constant; use .to(tl.int32)");
  if (call[0].is(Kind::String)) return Object::of_int(parse_number<std::int64_t>(call));
  const double real = to_float(call).real;
  if (!(std::abs(real) < std::ldexp(1.0, 126))) call.refuse(0, "a finite number of at most 126 bits");
  return Object::of_int(static_cast<Integer>(real));
}

Object to_bool(Call& call) {
  return call[0].is_tensor() ? Object::of(call.emit().truth(call[0].tensor)) : Object::of_bool(call.flag(0));
}

Objects items_or_none(Call& call) { return call.has(0) ? iterate(call.evaluator, call[0]) : Objects(); }

Object to_set(Call& call) {
  const Object made = call.evaluator.set(call.has(0) ? members(call.evaluator, call[0]) : Objects());
  if (call.detail != 0) made.cell->text = "frozen";
  return made;
}

Object to_dict(Call& call) {
  Evaluator& evaluator = call.evaluator;
  if (call[0].is(Kind::Dict)) return fold(evaluator, Operator::Or, call[0], evaluator.dict(call.keywords));
  const Object made = evaluator.dict();
  for (const Object& entry : items_or_none(call)) {
    const Objects pair = iterate(evaluator, entry);
    if (pair.size() != 2) call.refuse(0, "a dict or a list of pairs");
    evaluator.put(made, pair[0], pair[1]);
  }
  return fold(evaluator, Operator::Or, made, evaluator.dict(call.keywords));
}

Object iterator_of(Evaluator& evaluator, Objects items) {
  return evaluator.make(Kind::List, {.items = std::move(items),
                                     .flavor = evaluator.lowering == nullptr ? Flavor::Iterator : Flavor::Plain});
}

Object key_of(Call& call, int function, const Object& item) {
  return call.has(function) ? call.evaluator.call(call[function], {{item}}) : item;
}

/// (*items, key, default).
Object extreme(Call& call) {
  Evaluator& evaluator = call.evaluator;
  const auto beats = static_cast<Operator>(call.detail);
  const Objects items = call.rest.size() != 1 ? call.rest : (call.has(0) ? iterate : members)(evaluator, call.rest[0]);
  if (items.empty() && !call.has(1)) evaluator.fail("'{}' has nothing to choose from", call.name);
  Object best = items.empty() ? call[1] : items[0];
  for (int i = 1; i < count(items); ++i) {
    const Object& item = items[i];
    if (best.is_tensor() || item.is_tensor()) {
      best = Object::of(extremum(evaluator, beats == Operator::Lt ? ir::Fn::Min : ir::Fn::Max, best, item, false));
    } else if (fold(evaluator, beats, key_of(call, 0, item), key_of(call, 0, best)).integer != 0) {
      best = item;
    }
  }
  return best;
}

Object sorted(Call& call) {
  std::vector<std::pair<Object, Object>> keyed;
  for (const Object& item : members(call.evaluator, call[0])) keyed.emplace_back(key_of(call, 1, item), item);
  const Operator before = call.flag(2) ? Operator::Gt : Operator::Lt;
  std::stable_sort(keyed.begin(), keyed.end(), [&](const auto& a, const auto& b) {
    return fold(call.evaluator, before, a.first, b.first).integer != 0;
  });
  Objects items;
  for (const auto& entry : keyed) items.push_back(entry.second);
  return call.evaluator.list(std::move(items));
}

Object zip(Call& call) {
  std::vector<Objects> columns;
  std::size_t rows = call.rest.empty() ? 0 : SIZE_MAX;
  for (const Object& column : call.rest)
    rows = std::min(rows, columns.emplace_back(iterate(call.evaluator, column)).size());
  Objects zipped;
  for (std::size_t row = 0; row < rows; ++row) {
    Objects items;
    for (const Objects& column : columns) items.push_back(column[row]);
    zipped.push_back(call.evaluator.tuple(std::move(items)));
  }
  if (call.flag(0) && std::ranges::any_of(columns, [&](const Objects& column) { return column.size() != rows; })) {
    call.evaluator.fail("the arguments of 'zip' differ in length");
  }
  return iterator_of(call.evaluator, std::move(zipped));
}

bool is_instance(Call& call, const Object& object, const Object& of_class) {
  if (object.is_opaque()) refuse_unknown(call.evaluator, object);
  if (of_class.is(Kind::Path)) {
    if (of_class.text() != "torch.Tensor") refuse_unknown(call.evaluator, of_class);
    return object.is_record("tensor");
  }
  if (of_class.is_record(kAggregateClass))
    return object.is_record(kAggregate) && are_alike(call.evaluator, *object.find("__class__"), of_class);
  if (!of_class.is(Kind::Native)) call.refuse(1, "a class of Python or of Triton");
  const std::string& name = of_class.text();
  const std::pair<std::string_view, bool> answers[] = {
      {"bool", object.is(Kind::Bool)},
      {"int", object.is_whole()},
      {"float", object.is(Kind::Real)},
      {"str", object.is(Kind::String)},
      {"list", object.is(Kind::List) && object.cell->flavor == Flavor::Plain},
      {"dict", object.is(Kind::Dict)},
      {"tuple", object.is(Kind::Tuple)},
      {"tl.tuple", object.is(Kind::Tuple)},
      {"tl.tensor", object.is_tensor()},
      {"tl.constexpr", tensors_of(call.evaluator, object).empty()},
      {"tl.dtype", object.is(Kind::Type)},
      {"tl.pointer_type", object.is(Kind::Type) && object.cell->type.is_pointer()},
      {"tl.tensor_descriptor", object.is_record("descriptor")},
      {"tl.block_type", object.is(Kind::Type) && !object.cell->type.is_scalar()},
      {"triton.Config", object.is_record("Config")},
  };
  for (const auto& [candidate, answer] : answers) {
    if (candidate == name) return answer;
  }
  call.refuse(1, "a class of Python or of Triton");
}

Object isinstance(Call& call) {
  const Objects classes = call[1].is_sequence() ? call[1].items() : Objects{call[1]};
  const auto fits = [&](const Object& of_class) { return is_instance(call, call[0], of_class); };
  return Object::of_bool(std::any_of(classes.begin(), classes.end(), fits));
}

Object test_items(Call& call) {
  const bool decisive = call.detail != 0;
  for (const Object& item : members(call.evaluator, call[0])) {
    if (is_true(call.evaluator, item) == decisive) return Object::of_bool(decisive);
  }
  return Object::of_bool(!decisive);
}

Object length(Call& call) {
  if (call[0].is(Kind::String)) {
    return Object::of_int(std::ranges::count_if(call[0].text(), [](char c) { return (c & 0xC0) != 0x80; }));
  }
  return Object::of_int(count(members(call.evaluator, call[0])));
}

Object sum(Call& call) {
  Object total = call.has(1) ? call[1] : Object::of_int(0);
  for (const Object& item : members(call.evaluator, call[0]))
    total = call.evaluator.operate(Operator::Add, total, item);
  return total;
}

Object absolute(Call& call) {
  if (call[0].is_tensor()) return Object::of(magnitude(call.evaluator, call.number(0)));
  return fold(call.evaluator, std::signbit(call.real(0)) ? Operator::Neg : Operator::Pos, call[0]);
}

}  // namespace

void add_python_builtins(Natives& table) {
  table.insert({
      {"int", {"x", to_int}},
      {"float", {"x", to_float}},
      {"bool", {"x=", to_bool}},
      {"str", {"x", [](Call& call) { return call.evaluator.string(to_text(call.evaluator, call[0])); }}},
      {"tuple", {"items=", [](Call& call) { return call.evaluator.tuple(items_or_none(call)); }}},
      {"list", {"items=", [](Call& call) { return call.evaluator.list(items_or_none(call)); }}},
      {"set", {"items=", to_set}},
      {"frozenset", {"items=", to_set, 1}},
      {"dict", {"items=, **", to_dict, 0, true}},
      {"len", {"x", length}},
      {"abs", {"x", absolute}},
      {"min", {"*items, key=, default=", extreme, static_cast<int>(Operator::Lt)}},
      {"max", {"*items, key=, default=", extreme, static_cast<int>(Operator::Gt)}},
      {"sum", {"items, start=", sum}},
      {"any", {"items", test_items, 1}},
      {"all", {"items", test_items, 0}},
      {"sorted", {"items, key=, reverse=", sorted}},
      {"zip", {"*columns, strict=", zip}},
      {"isinstance", {"object, classes", isinstance}},
      {"__iterator__", {"items", [](Call& call) { return iterator_of(call.evaluator, items_or_none(call)); }}},
  });
}

}  // namespace tw::triton
