// `triton.aggregate`, and the plain functions that Triton lets a kernel call with run-time values.
#include <algorithm>
#include <utility>

#include "front/triton/natives.hpp"

namespace tw::triton {
namespace {

using Kind = Object::Kind;

/// A base's come first.
Objects fields_of(Evaluator& evaluator, const Scope& scope) {
  Objects names;
  for (const Object& base : scope.bases) {
    if (base.is_record(kAggregateClass)) names = base.find("fields")->items();
  }
  for (const Object& name : annotated_names(evaluator, *scope.self.cell->definition)) {
    if (!index_of(evaluator, names, name)) names.push_back(name);
  }
  return names;
}

/// (cls, fields). Only a host gives the fields.
Object aggregate(Call& call) {
  Evaluator& evaluator = call.evaluator;
  if (!call[0].is(Kind::Scope) || (!call.has(1) && call[0].cell->definition == nullptr)) call.refuse(0, "a class");
  const Objects fields = call.has(1) ? iterate(evaluator, call[1]) : fields_of(evaluator, *call[0].cell->scope);
  return evaluator.record(kAggregateClass, {{"__wrapped__", call[0]}, {"fields", evaluator.tuple(fields)}});
}

Object replace(Call& call) {
  if (!call[0].is_record(kAggregate)) call.refuse(0, "an aggregate");
  const Object changed = call.evaluator.make(Kind::Record, *call[0].cell);
  for (const auto& [name, value] : call.keywords) {
    if (changed.find(name) == nullptr) call.evaluator.fail("the aggregate has no field '{}'", name);
    *changed.find(name) = value;
  }
  return changed;
}

Object builtin(Call& call) {
  if (!call[0].is(Kind::Function)) call.refuse(0, "a function");
  return as_builtin(call.evaluator, call[0]);
}

std::optional<Object> find_in_class(Evaluator& evaluator, const Object& of_class, std::string_view name) {
  const Object& plain = *of_class.find("__wrapped__");
  std::optional<Object> member = evaluator.find_member(plain, name);
  for (const Object& base : plain.cell->scope->bases) {
    if (!member && base.is_record(kAggregateClass)) member = find_in_class(evaluator, base, name);
  }
  return member && member->is(Kind::Function) && !member->cell->is_jit ? as_builtin(evaluator, *member) : member;
}

}  // namespace

Object as_builtin(Heap& heap, const Object& function) {
  Cell cell = *function.cell;
  cell.is_jit = false;
  cell.is_builtin = true;
  return heap.make(Kind::Function, std::move(cell));
}

Objects annotated_names(Heap& heap, const Stmt& definition) {
  Objects names;
  for (const Stmt* stmt : definition.body) {
    const bool has_default = stmt->kind == Stmt::Kind::Assign && stmt->extra != nullptr;
    if (has_default) names.push_back(heap.string(stmt->targets[0]->text));
    if (stmt->kind == Stmt::Kind::Pass && !stmt->name.empty()) names.push_back(heap.string(std::string(stmt->name)));
  }
  return names;
}

Keywords bind_fields(Evaluator& evaluator, const Object& of_class, const Objects& names, Arguments arguments) {
  Keywords fields;
  for (const Object& key : names) {
    const std::string_view name = key.text();
    std::optional<Object> value;
    if (fields.size() < arguments.positional.size()) value = arguments.positional[fields.size()];
    const auto keyword = std::ranges::find(arguments.keywords, name, &Keywords::value_type::first);
    if (!value && keyword != arguments.keywords.end()) {
      value = keyword->second;
      arguments.keywords.erase(keyword);
    }
    if (!value) value = evaluator.find_member(of_class, name);
    if (!value) evaluator.fail("the field '{}' of '{}' is missing", name, of_class.text());
    fields.emplace_back(name, *value);
  }
  if (fields.size() < arguments.positional.size() || !arguments.keywords.empty()) {
    evaluator.fail("these are not the fields of '{}'", of_class.text());
  }
  return fields;
}

Object make_aggregate(Evaluator& evaluator, const Object& of_class, Arguments arguments) {
  const Object& plain = *of_class.find("__wrapped__");
  const Objects& names = of_class.find("fields")->items();
  if (const auto init = find_in_class(evaluator, of_class, "__init__"); init && init->is(Kind::Function)) {
    const Object self = evaluator.record("SimpleNamespace", {});
    arguments.positional.insert(arguments.positional.begin(), self);
    evaluator.call(as_builtin(evaluator, *init), std::exchange(arguments, {}));
    for (int i = 0; i < count(self.items()); ++i)
      arguments.keywords.emplace_back(self.keys()[i].text(), self.items()[i]);
  }
  Keywords fields = bind_fields(evaluator, plain, names, std::move(arguments));
  fields.emplace_back("__class__", of_class);
  return evaluator.record(kAggregate, fields);
}

std::optional<Object> find_in_aggregate(Evaluator& evaluator, const Object& object, std::string_view name) {
  if (object.is_record(kAggregateClass)) return find_in_class(evaluator, object, name);
  if (!object.is_record(kAggregate)) return std::nullopt;
  const std::optional<Object> member = find_in_class(evaluator, *object.find("__class__"), name);
  if (!member || !member->is(Kind::Function)) return member;
  // A static method looks like any other here.
  const std::vector<Formal>& formals = member->cell->definition->formals;
  if (formals.empty() || formals[0].name != "self") return member;
  return evaluator.make(Kind::Native,
                        {.text = std::string(name), .items = {*member, object}, .native = find_native("method:call")});
}

void add_aggregates(Natives& table) {
  table.insert({
      {"triton.aggregate", {"cls, fields=", aggregate}},
      {"tl.aggregate_replace", {"instance, **", replace}},
      {"tl.builtin", {"fn", builtin}},
      {"tl.extern", {"fn", builtin}},
  });
}

}  // namespace tw::triton
