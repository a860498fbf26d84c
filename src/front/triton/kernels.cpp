#include "front/triton/kernels.hpp"

#include <algorithm>

#include "front/triton/lowering.hpp"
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

void add_definitions(Evaluator& evaluator, const Suite& suite, std::vector<Definition>& found) {
  for (const Stmt* stmt : suite) {
    const Nesting nesting(stmt->loc);
    if (stmt->kind == Stmt::Kind::Class) continue;
    if (wraps_function(*stmt)) {
      const std::string_view name = stmt->targets[0]->text;
      const auto value =
          evaluator.attempt([&] { return evaluator.find_global(evaluator.root(), name).value_or(Object()); });
      if (value && value->is(Kind::Function) && value->cell->is_jit) found.push_back({name, stmt->loc});
    } else if (stmt->kind == Stmt::Kind::Function) {
      if (stmt->decorators.empty()) continue;
      Frame& frame = evaluator.frame({.scope = &evaluator.root(), .position = stmt});
      if (evaluator.define(*stmt, frame).cell->is_jit) found.push_back({stmt->name, stmt->loc});
    } else if (!stmt->changes.empty()) {
      for (const Suite* inner : {&stmt->body, &stmt->orelse, &stmt->handler}) add_definitions(evaluator, *inner, found);
    }
  }
}

const Expr* keyword_of(const Expr& call, std::string_view name) {
  for (const Expr* argument : call.operands) {
    if (argument->kind == Expr::Kind::Keyword && argument->text == name) return argument->operands[0];
  }
  return nullptr;
}

/// Projects wrap `autotune` and `heuristics` in decorators of their own, which take the same arguments.
std::string_view class_of(Evaluator& evaluator, const Expr& decorator, Frame& frame) {
  if (evaluator.is_jit_decorator(decorator, frame)) return "jit";
  if (decorator.kind != Expr::Kind::Call) return "";
  const std::string& name = callee_of(decorator).text;
  if (name.ends_with("autotune") || keyword_of(decorator, "configs") != nullptr) return "autotune";
  return name.ends_with("heuristics") ? "heuristics" : "";
}

/// The lists of parameters that `triton.autotune` takes, with their positions among its arguments.
constexpr std::pair<std::string_view, std::size_t> kTuningLists[] = {
    {"key", 1}, {"reset_to_zero", 3}, {"restore_value", 4}};

/// Null if it is not given, or comes from an unpacking.
const Expr* argument_of(const Expr& call, std::string_view name, std::size_t position) {
  if (const Expr* named = keyword_of(call, name)) return named;
  const Expr* placed = position + 1 < call.operands.size() ? call.operands[position + 1] : nullptr;
  const bool is_plain =
      placed != nullptr && placed->kind != Expr::Kind::Keyword && placed->kind != Expr::Kind::DoubleStar;
  return is_plain ? placed : nullptr;
}

/// Only the arguments that matter here are evaluated, so the others may be anything.
Object read_decorator(Evaluator& evaluator, const Expr& decorator, std::string_view of_class, Frame& frame) {
  if (of_class == "jit") {
    return decorator.kind == Expr::Kind::Call ? evaluator.evaluate(decorator, frame) : evaluator.record("jit", {});
  }
  const std::string_view field = of_class == "autotune" ? "configs" : "values";
  const Expr* argument = argument_of(decorator, field, 0);
  if (argument == nullptr) {
    const Object made = evaluator.evaluate(decorator, frame);
    if (!made.is_record(of_class)) evaluator.fail("this gives {}, not triton.{}", describe(made), of_class);
    return made;
  }
  const Object value = evaluator.evaluate(*argument, frame);
  if (of_class == "autotune" ? !value.is_sequence() : !value.is(Kind::Dict)) {
    evaluator.fail("'{}' cannot be {}", field, describe(value));
  }
  Keywords fields{{field, value}};
  for (const auto& [name, position] : kTuningLists) {
    const Expr* list = of_class == "autotune" ? argument_of(decorator, name, position) : nullptr;
    if (list == nullptr) continue;
    if (const auto names = evaluator.attempt([&] { return evaluator.evaluate(*list, frame); }))
      fields.emplace_back(name, *names);
  }
  return evaluator.record(std::string(of_class), fields);
}

/// The list may name parameters, or give their positions.
bool is_listed(Evaluator& evaluator, const Object* list, const std::string& name, int position) {
  if (list == nullptr || list->is_none()) return false;
  const Objects items = iterate(evaluator, *list);
  return index_of(evaluator, items, evaluator.string(name)) || index_of(evaluator, items, Object::of_int(position));
}

ParameterInfo describe_parameter(Evaluator& evaluator, const Object& kernel, const Objects& options, int position) {
  const Formal& formal = kernel.cell->definition->formals[position];
  Frame& frame = *kernel.cell->closure;
  if (formal.kind == Formal::Kind::Rest || formal.kind == Formal::Kind::Keywords) {
    fail_at(formal.loc, "a kernel cannot take any number of arguments; take a tuple");
  }
  ParameterInfo info{std::string(formal.name), evaluator.is_constexpr_parameter(kernel, formal)};
  if (!info.is_constexpr) info.type = annotated_type(evaluator, kernel, formal);
  info.is_optional = formal.default_value != nullptr;
  if (info.is_optional) {
    evaluator.attempt([&] {
      info.default_value = to_constant(evaluator, evaluator.evaluate(*formal.default_value, frame));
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

Configuration read_configuration(Evaluator& evaluator, const Object& config) {
  if (!config.is_record("Config")) evaluator.fail("a configuration must be a triton.Config, not {}", describe(config));
  const auto hint = [&](const char* name) {
    const Object& value = *config.find(name);
    return value.is_none() ? 0
                           : static_cast<int>(std::clamp<Integer>(integer_of(evaluator, value, name), 0, INT32_MAX));
  };
  Configuration result{{}, hint("num_warps"), hint("num_stages"), !config.find("pre_hook")->is_none()};
  const Object& values = *config.find("kwargs");
  for (int i = 0; i < count(values.items()); ++i) {
    result.constants.push_back({to_text(evaluator, values.cell->keys[i]), to_constant(evaluator, values.items()[i])});
  }
  return result;
}

/// Like Triton, it passes over names that are no parameter's.
std::optional<std::vector<std::string>> listed_parameters(Evaluator& evaluator, const Object* list,
                                                          const KernelInfo& info) {
  if (list == nullptr || !list->is_sequence()) return std::nullopt;
  std::vector<std::string> names;
  for (int position = 0; position < count(info.parameters); ++position) {
    const std::string& name = info.parameters[position].name;
    if (is_listed(evaluator, list, name, position)) names.push_back(name);
  }
  return names;
}

void visit_parts(const Expr* expr, const std::function<void(const Expr&)>& visit) {
  if (expr == nullptr) return;
  const Nesting nesting(expr->loc);
  visit(*expr);
  for (const Expr* operand : expr->operands) visit_parts(operand, visit);
}

}  // namespace

std::vector<Definition> find_definitions(Evaluator& evaluator, const Suite& body) {
  std::vector<Definition> found;
  add_definitions(evaluator, body, found);
  std::set<std::string_view> seen;
  std::erase_if(found, [&](const Definition& definition) { return !seen.insert(definition.name).second; });
  return found;
}

Object find_kernel(Evaluator& evaluator, const std::string& name) {
  const std::optional<Object> kernel = evaluator.find_global(evaluator.root(), name);
  if (!kernel || !kernel->is(Kind::Function) || !kernel->cell->is_jit) {
    throw CallError(fmt::format("'{}' in {} is not a @triton.jit function", name, evaluator.root().place.file));
  }
  evaluator.at(kernel->cell->definition->loc);
  return *kernel;
}

Objects decorations(Evaluator& evaluator, const Object& kernel, std::string_view of_class,
                    std::vector<std::string>* notices) {
  Objects found;
  std::copy_if(kernel.items().begin(), kernel.items().end(), std::back_inserter(found),
               [&](const Object& record) { return record.is_record(of_class); });
  Frame& frame = *kernel.cell->closure;
  for (const Expr* decorator : kernel.cell->definition->decorators) {
    const std::string_view own = class_of(evaluator, *decorator, frame);
    const auto notice = [&](std::string_view text) {
      if (notices != nullptr) notices->push_back(fmt::format("{}: {}", to_string(decorator->loc), text));
    };
    if (own.empty() && of_class == "jit")
      notice(fmt::format("the decorator '{}' is skipped", callee_of(*decorator).text));
    if (own != of_class) continue;
    std::string mistake;
    if (const auto record =
            evaluator.attempt([&] { return read_decorator(evaluator, *decorator, own, frame); }, &mistake)) {
      found.push_back(*record);
    } else {
      notice(fmt::format(
          "these arguments of '{}' cannot be evaluated, so the caller must give what they would. The cause:\n{}",
          callee_of(*decorator).text, mistake));
    }
  }
  return found;
}

std::optional<ir::Type> annotated_type(Evaluator& evaluator, const Object& kernel, const Formal& parameter) {
  std::optional<Object> value = evaluator.annotation_in_host(kernel, parameter);
  if (!value && parameter.annotation != nullptr)
    value = evaluator.attempt([&] { return evaluator.evaluate(*parameter.annotation, *kernel.cell->closure); });
  if (value && value->is(Kind::Type)) return value->cell->type;
  if (!value || (!value->is(Kind::String) && !value->is(Kind::Native))) return std::nullopt;
  std::string_view name = value->text();
  const int indirection = name.starts_with('*') ? 1 : 0;
  name.remove_prefix(name.starts_with("tl.") ? 3 : indirection);
  std::optional<DType> dtype = name == "int" ? i32 : (name == "float" ? f32 : dtype_named(name));
  if (!dtype) dtype = parse_dtype(name);
  return dtype && !is_complex(*dtype) ? std::optional(ir::Type{*dtype, {}, indirection}) : std::nullopt;
}

KernelInfo describe_kernel(Evaluator& evaluator, const Object& kernel) {
  const Stmt& definition = *kernel.cell->definition;
  KernelInfo info;
  const Objects options = decorations(evaluator, kernel, "jit", &info.notices);
  for (int position = 0; position < count(definition.formals); ++position) {
    info.parameters.push_back(describe_parameter(evaluator, kernel, options, position));
  }
  for (const Object& heuristics : decorations(evaluator, kernel, "heuristics", &info.notices)) {
    for (ParameterInfo& parameter : info.parameters) {
      parameter.is_optional |= heuristics.find("values")->find(parameter.name) != nullptr;
    }
  }
  const Objects tuners = decorations(evaluator, kernel, "autotune", &info.notices);
  const auto read_all = [&] {
    evaluator.at(definition.loc);
    for (const Object& config : iterate(evaluator, *tuners.front().find("configs"))) {
      info.configurations.push_back(read_configuration(evaluator, config));
    }
    const auto listed = [&](const char* list) { return listed_parameters(evaluator, tuners.front().find(list), info); };
    info.key = listed("key");
    info.reset_to_zero = listed("reset_to_zero").value_or(std::vector<std::string>());
    info.restore_value = listed("restore_value").value_or(std::vector<std::string>());
    return Object();
  };
  if (std::string mistake; !tuners.empty() && !evaluator.attempt(read_all, &mistake)) {
    info.configurations.clear();
    info.notices.push_back(
        fmt::format("{}: the configurations cannot be read. The cause:\n{}", to_string(definition.loc), mistake));
  }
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
  for (const Object& item : object.items()) items.push_back(to_constant(heap, item));
  return Constant::tuple(std::move(items));
}

}  // namespace tw::triton
