// Functions, classes and their decorators.
#include <algorithm>

#include "front/triton/natives.hpp"
#include "front/triton/skipper.hpp"

namespace tw::triton {
namespace {

using Kind = Object::Kind;
using Members = Scope::Members;

Members members_for(const Objects& bases) {
  Members members = Members::Plain;
  bool is_mixed = false;
  for (const Object& base : bases) {
    if (base.is(Kind::Scope)) members = std::max(members, base.cell->scope->members);
    is_mixed |= base.is(Kind::Native);
    if (!base.is(Kind::Path) || !base.text().starts_with("enum.")) continue;
    members =
        base.text() == "enum.Enum" || base.text() == "enum.Flag" ? Members::Enumerators : Members::NumberedEnumerators;
  }
  return is_mixed && members != Members::Plain ? Members::NumberedEnumerators : members;
}

/// Lists them in the class's cell. One that is also a number or a string stands for its value.
void make_enumerators(Evaluator& evaluator, Scope& scope) {
  Cell& listing = *scope.self.cell;
  Objects values;
  for (const Stmt* stmt : listing.definition->body) {
    for (const std::string_view name :
         stmt->kind == Stmt::Kind::Assign ? stmt->changes : std::vector<std::string_view>()) {
      if (name.starts_with('_')) continue;
      Object& member = scope.names->variables[name];
      const Object value = member;
      if (scope.members == Members::Enumerators && !value.is_opaque()) {
        const auto is_equal = [&](const Object& other) {
          return !other.is_opaque() && are_equal(evaluator, other, value);
        };
        const auto earlier = std::ranges::find_if(values, is_equal);
        member = earlier != values.end()
                     ? listing.items[earlier - values.begin()]
                     : evaluator.record("enumerator", {{"name", evaluator.string(std::string(name))},
                                                       {"value", value},
                                                       {"__class__", scope.self}});
      }
      values.push_back(value);
      listing.keys.push_back(evaluator.string(std::string(name)));
      listing.items.push_back(member);
    }
  }
}

/// Whether it has a statement `super().NAME(...)` that gives on all its parameters as it got them.
bool passes_all_on(const Stmt& method) {
  const auto is_kept = [&](const Formal& formal) {
    return std::ranges::none_of(method.body,
                                [&](const Stmt* stmt) { return std::ranges::count(stmt->changes, formal.name) > 0; });
  };
  const auto passes_on = [&](const Stmt* stmt) {
    const Expr* call = stmt->value;
    if (call == nullptr || call->kind != Expr::Kind::Call || call->operands.size() != method.formals.size())
      return false;
    const Expr& callee = *call->operands[0];
    if (callee.kind != Expr::Kind::Attribute || callee.text != method.name) return false;
    if (callee.operands[0]->kind != Expr::Kind::Call || callee.operands[0]->operands[0]->text != "super") return false;
    for (std::size_t i = 1; i < method.formals.size(); ++i) {
      const Expr* given = call->operands[i];
      if (given->kind != Expr::Kind::Name && given->operands.size() == 1) given = given->operands[0];
      if (given->kind != Expr::Kind::Name || given->text != method.formals[i].name || !is_kept(method.formals[i]))
        return false;
    }
    return true;
  };
  return std::ranges::any_of(method.body, passes_on);
}

/// Projects derive from Triton's tuner to keep its results in their own way, which leaves the kernel's meaning alone.
bool only_extends_autotuner(const Scope& scope) {
  const auto is_harmless = [](const Stmt* stmt) {
    if (stmt->kind != Stmt::Kind::Function) return true;
    if (stmt->name == "__init__" || stmt->name == "run") {
      const auto replaces_part = [](const Stmt* inner) {
        return std::ranges::any_of(inner->targets, [](const Expr* target) {
          return target->kind == Expr::Kind::Attribute && (target->text == "configs" || target->text == "fn");
        });
      };
      return passes_all_on(*stmt) && std::ranges::none_of(stmt->body, replaces_part);
    }
    return stmt->name != "prune_configs" && stmt->name != "__getitem__";
  };
  return scope.bases.size() == 1 && scope.bases[0].is(Kind::Native) && scope.bases[0].text() == "triton.Autotuner" &&
         std::ranges::all_of(scope.self.cell->definition->body, is_harmless);
}

/// These neither call what they decorate nor hand it to other code.
bool only_wraps(std::string_view decorator) {
  return decorator == "property" ||
         std::ranges::any_of(
             std::array{"torch.", "typing.", "abc.", "contextlib.", "functools.", "pytest.", "triton.testing."},
             [&](std::string_view library) { return decorator.starts_with(library); });
}

Object make_named_tuple(Evaluator& evaluator, const Object& of_class, Arguments arguments) {
  const Objects names = annotated_names(evaluator, *of_class.cell->definition);
  Object instance = evaluator.dict(bind_fields(evaluator, of_class, names, std::move(arguments)));
  instance.kind = Kind::Tuple;
  return instance;
}

}  // namespace

Object Evaluator::define(const Stmt& definition, Frame& frame) {
  if (definition.kind == Stmt::Kind::Class) return define_class(definition, frame);
  Cell cell{
      .text = std::string(definition.name), .definition = &definition, .closure = &frame, .is_jit = frame.is_kernel};
  for (const Formal& formal : definition.formals) {
    cell.defaults.push_back(formal.default_value != nullptr ? evaluate_or_skip(*formal.default_value, frame)
                                                            : Object());
  }
  return make(Kind::Function, std::move(cell));
}

Object Evaluator::define_class(const Stmt& definition, Frame& frame) {
  Scope& scope = add_scope(std::string(definition.name), &definition);
  Frame& names = *scope.names;
  names.scope = frame.scope;
  names.parent = &frame;
  Objects makers;
  for (const Expr* argument : definition.targets) {
    if (argument->kind == Expr::Kind::Keyword) {
      const Object value = evaluate_or_skip(*argument->operands[0], frame);
      if (argument->text == "metaclass" && !value.is(Kind::Path)) makers.push_back(value);
      continue;
    }
    // Only a name that the class lacks is worth running a base's module for.
    Frame* holder = argument->kind == Expr::Kind::Name ? holder_of(argument->text, frame) : nullptr;
    const auto held = holder != nullptr ? std::optional(holder->variables.find(argument->text)) : std::nullopt;
    const bool is_held = held && *held != holder->variables.end();
    if (!is_held && argument->text == "object") continue;
    const Object base =
        is_held && (*held)->second.is(Kind::Deferred) ? (*held)->second : evaluate_or_skip(*argument, frame);
    scope.bases.push_back(base);
    if (base.is(Kind::Scope) && base.cell->scope->names->variables.contains("__init_subclass__"))
      makers.push_back(base);
  }
  scope.members = members_for(scope.bases);
  Object unused;
  execute(definition.body, names, unused);
  if (scope.members != Members::Plain) make_enumerators(*this, scope);
  if (makers.empty()) return scope.self;
  at(definition.loc);
  constexpr std::string_view kCause = "only Python could run the code that makes this class";
  if (!may_skip()) fail("{}", kCause);
  makers.push_back(scope.self);
  Skipper(*this, cause_of(mistake(kCause))).skip(tuple(std::move(makers)), Reach::Whole);
  return scope.self;
}

Object Evaluator::define_decorated(const Stmt& definition, Frame& frame) {
  Objects decorators;
  for (const Expr* decorator : definition.decorators) decorators.push_back(evaluate_or_skip(*decorator, frame));
  Object value = define(definition, frame);
  for (int i = count(decorators) - 1; i >= 0; --i) {
    const Expr& decorator = *definition.decorators[i];
    const Expr& name = decorator.kind == Expr::Kind::Call ? *decorator.operands[0] : decorator;
    const bool was_known = !value.is(Kind::Unknown);
    at(decorator.loc);
    try {
      value = call(decorators[i], {{value}});
    } catch (const KernelError& error) {
      const Object cause = excuse(error);
      Skipper skipper(*this, cause);
      if (!only_wraps(skipper.path_of(name, frame))) skipper.skip(tuple({decorators[i], value}), Reach::Whole);
      value = unknown(was_known ? cause.text() : value.text(), {value});
    }
    if (!was_known || !value.is(Kind::Unknown)) continue;
    at(decorator.loc);
    const std::string path = Skipper(*this, value).path_of(name, frame);
    if (path.starts_with("triton.")) continue;
    const std::string binding = name.kind == Expr::Kind::Attribute && !path.empty() ? path : name.text;
    const std::string advice = fmt::format(
        "the decorator '{0}' cannot be evaluated without running Python; bind it (--bind {0}=...). The cause:\n{1}",
        binding, value.text());
    value = unknown(mistake(advice).what(), {value});
  }
  return value;
}

Object Evaluator::instantiate(const Object& of_class, Arguments arguments) {
  const Scope& scope = *of_class.cell->scope;
  const Stmt& definition = *of_class.cell->definition;
  if (only_extends_autotuner(scope)) return call(scope.bases[0], std::move(arguments));
  if (scope.members != Members::Plain && arguments.positional.size() == 1 && arguments.keywords.empty()) {
    for (const Object& member : of_class.items()) {
      if (are_equal(*this, attribute(member, "value"), arguments.positional[0])) return member;
    }
    if (!scope.names->variables.contains("_missing_")) raise("ValueError", "no enumerator has this value");
  }
  const auto is_special = [](const Stmt* stmt) {
    return stmt->kind == Stmt::Kind::Function && stmt->name.starts_with("__");
  };
  if (definition.targets.empty() || definition.targets[0]->text != "NamedTuple" ||
      std::ranges::any_of(definition.body, is_special)) {
    fail("an instance of the class '{}' cannot be made without running Python", definition.name);
  }
  return make_named_tuple(*this, of_class, std::move(arguments));
}

}  // namespace tw::triton
