#include "front/triton/object.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "front/triton/constants.hpp"
#include "front/triton/limits.hpp"
#include "support/nesting.hpp"

namespace tw::triton {

using Kind = Object::Kind;

bool Object::is_record(std::string_view of_class) const { return kind == Kind::Record && cell->text == of_class; }
const std::string& Object::text() const { return cell->text; }

const Objects& Object::items() const {
  if (cell->doubt != nullptr) throw *cell->doubt;
  return cell->items;
}

const Objects& Object::keys() const {
  if (cell->doubt != nullptr) throw *cell->doubt;
  return cell->keys;
}

Object* Object::find(std::string_view key) const {
  for (int i = 0; cell != nullptr && i < count(keys()); ++i) {
    if (cell->keys[i].is(Kind::String) && cell->keys[i].text() == key) return &cell->items[i];
  }
  return nullptr;
}

KernelError Heap::mistake(std::string_view message) const {
  try {
    fail_at(loc_, message);
  } catch (const KernelError& error) {
    return error;
  }
}

void Heap::raise(std::string_view of_class, std::string_view message) const {
  throw Raised(mistake(message), of_class);
}

void Heap::refuse(const Object& unknown, std::string_view message) const {
  throw Unevaluable(mistake(fmt::format("{}. The cause:\n{}", message, unknown.text())), unknown.text());
}

void Heap::renew_allowance(int share) {
  steps_ = kMaxSteps - kMaxSteps / share;
  bytes_ = kMaxHeapBytes - kMaxHeapBytes / share;
}

bool Heap::is_exhausted() const { return steps_ > kMaxSteps || bytes_ > kMaxHeapBytes; }

void Heap::spend(Integer steps) {
  steps_ += std::clamp<Integer>(steps, 0, kMaxSteps + 1);
  if (steps_ > kMaxSteps) fail("this takes too long to evaluate: the limit is {} steps", kMaxSteps);
  if (bytes_ > kMaxHeapBytes) fail("this takes too much memory to evaluate: the limit is {} bytes", kMaxHeapBytes);
}

Object Heap::make(Kind kind, Cell cell) {
  bytes_ += sizeof(Cell) + cell.text.size() + sizeof(Object) * (cell.items.size() + cell.keys.size());
  spend(0);
  cell.born = ++clock_;
  cell.reached = Reach::None;
  return {.kind = kind, .cell = &cells_.emplace_back(std::move(cell))};
}

Object Heap::unknown(std::string cause, Objects candidates) {
  bytes_ += sizeof(Cell) + cause.size();
  return {.kind = Kind::Unknown, .cell = &cells_.emplace_back(Cell{std::move(cause), std::move(candidates)})};
}

Object Heap::set(const Objects& items) {
  Cell distinct{.flavor = Flavor::Set};
  for (const Object& item : items) {
    if (!index_of(*this, distinct.items, item)) distinct.items.push_back(item);
  }
  return make(Kind::List, std::move(distinct));
}

bool Heap::is_fenced(int born) const {
  for (auto span = settled_.rbegin(); fence_ > 0 && span != settled_.rend() && span->second >= fence_; ++span) {
    if (span->first <= born && born <= span->second) return true;
  }
  return born < fence_;
}

void Heap::will_change(const Object& container) {
  static_cast<void>(container.items());
  if (is_fenced(container.cell->born)) fail("{} cannot be changed here without running Python", describe(container));
  last_change_ = ++clock_;
  if (std::exchange(container.cell->reached, Reach::None) != Reach::None) refilled_.push_back(container);
}

Frame& Heap::frame(Frame initial) {
  bytes_ += sizeof(Frame);
  initial.born = ++clock_;
  return frames_.emplace_back(std::move(initial));
}

Object Heap::dict(const Keywords& entries) {
  const Object made = make(Kind::Dict, {});
  for (const auto& [key, value] : entries) put(made, string(std::string(key)), value);
  return made;
}

Object Heap::record(std::string of_class, const Keywords& fields) {
  Object made = dict(fields);
  made.kind = Kind::Record;
  made.cell->text = std::move(of_class);
  return made;
}

Object Heap::shape(const ir::Shape& extents) {
  Objects items;
  for (const int extent : extents) items.push_back(Object::of_int(extent));
  return tuple(std::move(items));
}

void Heap::put(const Object& container, const Object& key, const Object& value) {
  if (const std::optional<int> at = index_of(*this, container.keys(), key)) {
    container.cell->items[*at] = value;
    return;
  }
  container.cell->keys.push_back(key);
  container.cell->items.push_back(value);
}

std::string spell(const ir::Type& type) {
  constexpr std::string_view kNames[] = {"int1",   "int8", "int16", "int32", "int64", "uint8",   "uint16", "uint32",
                                         "uint64", "fp16", "bf16",  "fp32",  "fp64",  "fp8e4nv", "fp8e5"};
  std::string text(kNames[static_cast<int>(type.dtype)]);
  for (int level = 0; level < type.indirection; ++level) text = fmt::format("pointer<{}>", text);
  return type.is_scalar() ? text : text + ir::to_string(type.shape);
}

namespace {

std::string number_text(const Object& number) {
  if (number.is(Kind::Bool)) return number.integer != 0 ? "True" : "False";
  if (number.is(Kind::Int)) return fmt::format("{}", number.integer);
  const std::string text = fmt::format("{}", number.real);
  return text.find_first_not_of("-0123456789") == std::string::npos ? text + ".0" : text;
}

bool is_spelled_as_in_python(const Object& object, bool quoted) {
  const auto needs_escape = [](char c) { return c == '\'' || c == '\\' || c < ' ' || c > '~'; };
  if (object.is(Kind::String)) return !quoted || std::ranges::none_of(object.text(), needs_escape);
  if (object.is_sequence()) return object.cell->flavor == Flavor::Plain && object.keys().empty();
  return object.is_none() || object.is(Kind::Dict) || object.is_opaque();
}

bool has_parts(const Object& object) { return object.is_sequence() || object.is(Kind::Record); }

}  // namespace

std::string to_text(Heap& heap, const Object& object, bool quoted) {
  const Nesting nesting(heap.loc());
  if (object.is_number()) return number_text(object);
  if (heap.lowering == nullptr && !is_spelled_as_in_python(object, quoted))
    heap.fail("only Python could tell the text of {}", describe(object));
  if (object.is(Kind::String)) {
    heap.spend(count(object.text()) / 16);
    return quoted ? "'" + object.text() + "'" : object.text();
  }
  if (object.is(Kind::Type)) return spell(object.cell->type);
  if (object.is_tensor()) return spell(object.tensor->type);
  if (object.is_opaque()) refuse_unknown(heap, object);
  if (!object.is_sequence() && !object.is(Kind::Dict)) return describe(object);
  std::string text;
  for (int i = 0; i < count(object.items()); ++i) {
    heap.spend();
    if (i > 0) text += ", ";
    if (object.is(Kind::Dict)) text += to_text(heap, object.cell->keys[i], true) + ": ";
    text += to_text(heap, object.items()[i], true);
  }
  if (object.is(Kind::Tuple)) return fmt::format("({}{})", text, object.items().size() == 1 ? "," : "");
  return object.is(Kind::List) ? "[" + text + "]" : "{" + text + "}";
}

std::string describe(const Object& object) {
  constexpr std::size_t kShown = 60;
  switch (object.kind) {
    case Kind::None: return "None";
    case Kind::Bool:
    case Kind::Int:
    case Kind::Real: return "the constant " + number_text(object);
    case Kind::String: return fmt::format("the string '{}'", line_of(object.text(), 1).substr(0, kShown));
    case Kind::Type: return "the type " + spell(object.cell->type);
    case Kind::Tensor: return "a run-time " + spell(object.tensor->type);
    case Kind::Tuple: return fmt::format("a tuple of {}", object.items().size());
    case Kind::List: return fmt::format("a list of {}", object.cell->items.size());
    case Kind::Dict: return "a dict";
    case Kind::Record: return "a " + object.text();
    case Kind::Function:
    case Kind::Native: return fmt::format("the function '{}'", object.text());
    case Kind::Scope: return fmt::format("'{}'", object.text());
    case Kind::Path: return fmt::format("'{}', which is not known here (see -I and --bind)", object.text());
    case Kind::Unknown:
    case Kind::Deferred: return "a value that cannot be evaluated without running Python";
    case Kind::Undefined: break;
  }
  return "undefined";
}

Object map_tensors(Heap& heap, const Object& object, const std::function<ir::Value*(ir::Value*)>& replace) {
  if (object.is_tensor()) return Object::of(replace(object.tensor));
  if (!has_parts(object)) return object;
  const Nesting nesting(heap.loc());
  heap.spend(count(object.items()));
  Objects items;
  bool differs = false;
  for (const Object& item : object.items()) {
    items.push_back(map_tensors(heap, item, replace));
    differs |= items.back().tensor != item.tensor || items.back().cell != item.cell;
  }
  return differs ? heap.make(object.kind, {object.text(), std::move(items), object.cell->keys}) : object;
}

ir::Values tensors_of(Heap& heap, const Object& object) {
  ir::Values tensors;
  map_tensors(heap, object, [&](ir::Value* tensor) { return tensors.emplace_back(tensor); });
  return tensors;
}

bool are_alike(Heap& heap, const Object& a, const Object& b) {
  if (a.kind != b.kind) return false;
  if (a.is_tensor()) return a.tensor->type == b.tensor->type;
  if (a.is(Kind::Real) && std::isnan(a.real)) return std::isnan(b.real);
  if (a.is(Kind::Path)) return a.text() == b.text();
  if (!has_parts(a)) return are_equal(heap, a, b);
  if (a.text() != b.text() || a.items().size() != b.items().size()) return false;
  const Nesting nesting(heap.loc());
  heap.spend(count(a.items()));
  for (int i = 0; i < count(a.items()); ++i) {
    if (!are_alike(heap, a.items()[i], b.items()[i])) return false;
  }
  return true;
}

}  // namespace tw::triton
