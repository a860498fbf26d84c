// The objects of a Host. Each is a Scope whose names the host answers for.
#include "front/triton/kernels.hpp"
#include "front/triton/language/tensors.hpp"
#include "front/triton/lowering.hpp"
#include "front/triton/natives.hpp"
#include "support/nesting.hpp"

namespace tw::triton {
namespace {

using Kind = Object::Kind;

std::optional<int> hosted_as(const Object& function) {
  const Scope* scope = function.cell->closure->scope;
  return scope != nullptr && function.cell->definition == scope->hosted_function ? scope->hosted : std::nullopt;
}

std::string expression_of(const ir::Type& type) {
  if (!type.is_scalar()) {
    std::string extents;
    for (const auto extent : type.shape) extents += fmt::format("{}, ", extent);
    return fmt::format("tl.block_type({}, ({}))", expression_of(type.with_shape({})), extents);
  }
  return type.is_pointer() ? fmt::format("tl.pointer_type({})", expression_of(type.pointee()))
                           : fmt::format("tl.dtype('{}')", spell(type));
}

Constant for_host(Evaluator& evaluator, const Object& callee, const Object& value) {
  const Nesting nesting(evaluator.loc());
  if (value.is_tensor()) {
    if (const std::optional<Integer> known = known_integer(value))
      return to_constant(evaluator, Object::of_int(*known));
    evaluator.fail("'{}' is not a @triton.jit function, so its arguments must be constants", callee.text());
  }
  if (value.is(Kind::Type)) return Constant::expression(expression_of(value.cell->type));
  const std::optional<int> hosted =
      value.is(Kind::Scope) ? value.cell->scope->hosted : (value.is(Kind::Function) ? hosted_as(value) : std::nullopt);
  if (hosted) return Constant::expression(fmt::format("__host__({})", *hosted));
  if (!value.is_sequence()) return to_constant(evaluator, value);
  std::vector<Constant> items;
  for (const Object& item : value.items()) items.push_back(for_host(evaluator, callee, item));
  return Constant::tuple(std::move(items));
}

/// Gives the host's error a place in the kernel.
template <class Question>
auto ask(Heap& heap, const Question& question) {
  try {
    return question();
  } catch (const CallError& error) {
    heap.fail("{}", error.what());
  }
}

Object hosted(Call& call) {
  Object object =
      call.evaluator.host_object(call.bounded(0, 0, INT32_MAX), std::string(call.word(1)), call.detail != 0);
  if (call.has(2)) object.integer = call.bounded(2, 0, INT32_MAX);
  return object;
}

Object hosted_builtin(Call& call) { return as_builtin(call.evaluator, hosted(call)); }

/// A Record whose class is the function's name between the underscores.
Object mark(Call& call) {
  Keywords fields;
  for (int i = 0; i < count(call.names); ++i) fields.emplace_back(call.names[i], call[i]);
  return call.evaluator.record(std::string(call.name.substr(2, call.name.size() - 4)), fields);
}

Object named_tuple(Call& call) {
  Object instance = call.evaluator.dict(call.keywords);
  instance.kind = Kind::Tuple;
  return instance;
}

Object field_names(Call& call) { return call.evaluator.record("fields", {{"names", call.evaluator.tuple(call.rest)}}); }

}  // namespace

Object Evaluator::host_object(int number, std::string name, bool is_function) {
  if (sources_.host() == nullptr) fail("no Python process is running this kernel");
  if (const auto known = host_objects_.find(number); known != host_objects_.end()) return known->second;
  Scope& scope = add_scope(name);
  scope.hosted = number;
  if (!is_function) return host_objects_[number] = scope.self;

  const Tree& tree = *ask(*this, [&] { return &sources_.host_function(number); });
  files_.push_back(tree.file);
  const Suite& body = tree.body.size() == 1 && tree.body[0]->kind == Stmt::Kind::If ? tree.body[0]->body : tree.body;
  if (body.size() != 1 || body[0]->kind != Stmt::Kind::Function) fail("the source of '{}' is not one 'def'", name);
  scope.hosted_function = body[0];
  return host_objects_[number] =
             make(Kind::Function,
                  {.text = std::string(body[0]->name), .definition = body[0], .closure = scope.names, .is_jit = true});
}

std::optional<Object> Evaluator::find_in_host(int object, std::string_view name) {
  const std::optional<std::string> text = ask(*this, [&] { return sources_.host()->attribute(object, name); });
  return text ? std::optional(evaluate_text(fmt::format("<{}>", name), *text, false)) : std::nullopt;
}

Object Evaluator::call_host(const Object& callee, const Arguments& arguments) {
  std::vector<Constant> positional;
  Constants named;
  for (const Object& value : arguments.positional) positional.push_back(for_host(*this, callee, value));
  for (const auto& [name, value] : arguments.keywords)
    named.push_back({std::string(name), for_host(*this, callee, value)});
  const std::string text =
      ask(*this, [&] { return sources_.host()->call(*callee.cell->scope->hosted, positional, named); });
  return evaluate_text(fmt::format("<{}>", callee.text()), text, false);
}

Object Evaluator::default_of(const Object& function, const Formal& formal) {
  const std::optional<int> number = hosted_as(function);
  if (!number) return function.cell->defaults[&formal - function.cell->definition->formals.data()];
  const std::optional<Object> value = find_in_host(*number, fmt::format("default of {}", formal.name));
  return value ? *value : evaluate(*formal.default_value, *function.cell->closure);
}

std::optional<Object> Evaluator::annotation_in_host(const Object& function, const Formal& formal) {
  const std::optional<int> number = hosted_as(function);
  return number ? find_in_host(*number, fmt::format("annotation of {}", formal.name)) : std::nullopt;
}

bool Evaluator::is_constexpr_parameter(const Object& function, const Formal& formal) {
  const std::optional<Object> given = annotation_in_host(function, formal);
  return given ? given->is(Kind::String) && given->text() == "constexpr" : is_constexpr(formal.annotation);
}

Object tuple_of_arguments(Evaluator& evaluator, Objects items) {
  if (items.size() == 4 && items[0].is_record("described")) {
    const Objects& form = items[0].items();
    return make_descriptor(evaluator, items[1], items[2], items[3], form[0], is_true(evaluator, form[1]),
                           is_true(evaluator, form[2]));
  }
  if (items.empty() || !items.front().is_record("fields")) return evaluator.tuple(std::move(items));
  const Objects& names = items.front().find("names")->items();
  if (names.size() + 1 != items.size()) evaluator.fail("a named tuple needs one name for each item");
  return evaluator.make(Kind::Tuple, {.items = {items.begin() + 1, items.end()}, .keys = names});
}

void add_host(Natives& table) {
  table.insert({
      {"__host__", {"number, name=, equals=", hosted, 0}},
      {"__host_function__", {"number, name=, equals=", hosted, 1}},
      {"__host_builtin__", {"number, name=, equals=", hosted_builtin, 1}},
      {"__constexpr__", {"value", mark}},
      {"__described__", {"block_shape, pads_with_nan, rounds_to_tf32", mark}},
      {"__named_tuple__", {"**", named_tuple}},
      {"__fields__", {"*names", field_names}},
  });
}

}  // namespace tw::triton
