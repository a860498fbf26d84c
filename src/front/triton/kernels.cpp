#include "front/triton/kernels.hpp"

#include <algorithm>

#include "front/triton/decorators.hpp"
#include "front/triton/lowering.hpp"
#include "front/triton/skipper.hpp"
#include "support/nesting.hpp"

namespace tw::triton {
namespace {

using Kind = Object::Kind;

const Expr& callee_of(const Expr& decorator) {
  return decorator.kind == Expr::Kind::Call ? *decorator.operands[0] : decorator;
}

/// `name = triton.jit(f)`, or `name = triton.autotune(...)(kernel)`.
bool wraps_function(const Stmt& stmt) {
  if (stmt.kind != Stmt::Kind::Assign || stmt.value->kind != Expr::Kind::Call) return false;
  const std::string& name = callee_of(callee_of(*stmt.value)).text;
  return stmt.targets[0]->kind == Expr::Kind::Name && (name == "jit" || name == "autotune" || name == "heuristics");
}

bool has_jit_decorator(Evaluator& evaluator, const Stmt& definition) {
  Skipper skipper(evaluator, {});
  return std::ranges::any_of(definition.decorators, [&](const Expr* decorator) {
    const Expr& name = callee_of(*decorator);
    const bool is_spelled_so =
        name.kind == Expr::Kind::Attribute && name.text == "jit" && name.operands[0]->text == "triton";
    return is_spelled_so || skipper.path_of(name, *evaluator.root().names) == "triton.jit";
  });
}

void add_definitions(Evaluator& evaluator, const Suite& suite, std::vector<Definition>& found) {
  for (const Stmt* stmt : suite) {
    const Nesting nesting(stmt->loc);
    if (stmt->kind == Stmt::Kind::Class) continue;
    if (stmt->kind != Stmt::Kind::Function && !wraps_function(*stmt)) {
      for (const Suite* inner : {&stmt->body, &stmt->orelse, &stmt->handler}) add_definitions(evaluator, *inner, found);
      continue;
    }
    const std::string_view name = stmt->kind == Stmt::Kind::Function ? stmt->name : stmt->targets[0]->text;
    const auto value =
        evaluator.attempt([&] { return evaluator.find_global(evaluator.root(), name).value_or(Object()); });
    if (has_jit_decorator(evaluator, *stmt) || (value && value->is(Kind::Function) && value->cell->is_jit)) {
      found.push_back({name, stmt->loc});
    }
  }
}

/// The list may name parameters, or give their positions.
bool is_listed(Evaluator& evaluator, const Object* list, const std::string& name, int position) {
  if (list == nullptr || list->is_none()) return false;
  // One that cannot be evaluated costs only compiles.
  const std::optional<Object> answer = evaluator.attempt([&] {
    const Objects items = members(evaluator, *list);
    return Object::of_bool(index_of(evaluator, items, evaluator.string(name)) ||
                           index_of(evaluator, items, Object::of_int(position)));
  });
  return answer && answer->integer != 0;
}

ParameterInfo describe_parameter(Evaluator& evaluator, const Object& kernel, const Objects& options, int position) {
  const Formal& formal = kernel.cell->definition->formals[position];
  if (formal.kind == Formal::Kind::Rest || formal.kind == Formal::Kind::Keywords) {
    fail_at(formal.loc, "a kernel cannot take any number of arguments; take a tuple");
  }
  ParameterInfo info{std::string(formal.name), evaluator.is_constexpr_parameter(kernel, formal)};
  if (!info.is_constexpr) info.type = annotated_type(evaluator, kernel, formal);
  info.is_optional = formal.default_value != nullptr;
  if (info.is_optional) {
    evaluator.attempt([&] {
      info.default_value = to_constant(evaluator, evaluator.default_of(kernel, formal));
      return Object();
    });
  }
  for (const Object& jit : options) {
    info.specializes &= !is_listed(evaluator, jit.find("do_not_specialize"), info.name, position);
    info.specializes_on_alignment &=
        !is_listed(evaluator, jit.find("do_not_specialize_on_alignment"), info.name, position);
  }
  return info;
}

std::optional<Object> annotation_of(Evaluator& evaluator, const Object& kernel, const Formal& parameter) {
  const std::optional<Object> given = evaluator.annotation_in_host(kernel, parameter);
  if (given || parameter.annotation == nullptr) return given;
  return evaluator.attempt([&] { return evaluator.evaluate(*parameter.annotation, *kernel.cell->closure); });
}

void visit_parts(const Expr* expr, const std::function<void(const Expr&)>& visit) {
  if (expr == nullptr) return;
  const Nesting nesting(expr->loc);
  visit(*expr);
  for (const Expr* operand : expr->operands) visit_parts(operand, visit);
}

}  // namespace

std::vector<Definition> find_definitions(Evaluator& evaluator) {
  std::vector<Definition> found;
  add_definitions(evaluator, evaluator.root_body(), found);
  std::set<std::string_view> seen;
  std::erase_if(found, [&](const Definition& definition) { return !seen.insert(definition.name).second; });
  return found;
}

Object find_kernel(Evaluator& evaluator, const std::string& name) {
  const std::optional<Object> kernel = evaluator.find_global(evaluator.root(), name);
  if (!kernel || !kernel->is(Kind::Function) || !kernel->cell->is_jit || kernel->cell->doubt != nullptr) {
    const std::vector<Definition> definitions = find_definitions(evaluator);
    const auto own = std::ranges::find(definitions, name, &Definition::name);
    if (own != definitions.end()) evaluator.at(own->loc);
    if (kernel && kernel->is(Kind::Unknown)) {
      evaluator.refuse(*kernel, fmt::format("the kernel '{}' cannot be evaluated without running Python", name));
    }
    if (kernel && kernel->is(Kind::Function) && kernel->cell->is_jit) {
      evaluator.fail(
          "the kernel '{}' may be changed by code that cannot be evaluated without running Python. The cause:\n{}",
          name, kernel->cell->doubt->what());
    }
    if (kernel && own != definitions.end()) {
      evaluator.fail(
          "'{}' ends up as {}, which only Python could launch; bind the decorator that makes it so (--bind "
          "NAME='lambda kernel: kernel')",
          name, describe(*kernel));
    }
    throw CallError(fmt::format("'{}' in {} is not a @triton.jit function", name, evaluator.root().place.file));
  }
  evaluator.at(kernel->cell->definition->loc);
  return *kernel;
}

std::optional<ir::Type> annotated_type(Evaluator& evaluator, const Object& kernel, const Formal& parameter) {
  const std::optional<Object> value = annotation_of(evaluator, kernel, parameter);
  if (value && value->is(Kind::Type)) return value->cell->type;
  if (!value || (!value->is(Kind::String) && !value->is(Kind::Native))) return std::nullopt;
  std::string_view name = value->text();
  const int indirection = name.starts_with('*') ? 1 : 0;
  name.remove_prefix(name.starts_with("tl.") ? 3 : (name.starts_with("*k") ? 2 : indirection));
  std::optional<DType> dtype = name == "int" ? i32 : (name == "float" ? f32 : dtype_named(name));
  if (!dtype) dtype = parse_dtype(name);
  return dtype && !is_complex(*dtype) ? std::optional(ir::Type{*dtype, {}, indirection}) : std::nullopt;
}

bool is_annotated_const(Evaluator& evaluator, const Object& kernel, const Formal& parameter) {
  const std::optional<Object> value = annotation_of(evaluator, kernel, parameter);
  if (!value || !value->is(Kind::String)) return false;
  return value->text() == "const" || value->text().ends_with(".const") || value->text().starts_with("*k");
}

KernelInfo describe_kernel(Evaluator& evaluator, const Object& kernel) {
  const Stmt& definition = *kernel.cell->definition;
  KernelInfo info;
  const Objects options = decorations(kernel, "jit");
  for (int position = 0; position < count(definition.formals); ++position) {
    const ParameterInfo& added = info.parameters.emplace_back(describe_parameter(evaluator, kernel, options, position));
    info.is_incomplete |= added.is_optional && !added.default_value;
  }
  describe_decorators(evaluator, kernel, info);
  return info;
}

void for_each_expression(const Suite& suite, const std::function<void(const Expr&)>& visit) {
  for (const Stmt* stmt : suite) {
    const Nesting nesting(stmt->loc);
    visit_parts(stmt->value, visit);
    for (const Suite* inner : {&stmt->body, &stmt->orelse, &stmt->handler}) for_each_expression(*inner, visit);
  }
}

Constant to_constant(Heap& heap, const Object& object) {
  const Nesting nesting(heap.loc());
  heap.spend();
  if (object.is_none()) return {};
  if (object.is(Kind::Unknown)) refuse_unknown(heap, object);
  if (object.is_record("enumerator")) {
    return Constant::expression(fmt::format("{}.{}", object.find("__class__")->text(), object.find("name")->text()));
  }
  if (object.is(Kind::Bool)) return object.integer != 0;
  if (object.is(Kind::Int)) {
    const auto narrow = static_cast<std::int64_t>(object.integer);
    return narrow == object.integer ? narrow : Constant::expression(to_text(heap, object));
  }
  if (object.is(Kind::Real)) return object.real;
  if (object.is(Kind::String)) return object.text();
  if (object.is(Kind::Type) && object.cell->type == ir::Type{object.cell->type.dtype}) return object.cell->type.dtype;
  if (object.is(Kind::Function) && object.cell->is_jit) return Constant::expression(object.text());
  if (!object.is_sequence()) heap.fail("{} cannot be the value of a constant argument", describe(object));
  std::vector<Constant> items;
  for (const Object& item : iterate(heap, object)) items.push_back(to_constant(heap, item));
  return Constant::tuple(std::move(items));
}

}  // namespace tw::triton
