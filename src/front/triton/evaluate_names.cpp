// A top-level name is found by walking back from where it is read to the statement that binds it, and running that one.
#include <algorithm>

#include "front/triton/lowering.hpp"
#include "front/triton/natives.hpp"
#include "support/nesting.hpp"

namespace tw::triton {
namespace {

using Kind = Stmt::Kind;

bool may_change(const Stmt& stmt, std::string_view name) {
  const auto matches = [&](std::string_view other) { return other == name || other == "*"; };
  return std::any_of(stmt.changes.begin(), stmt.changes.end(), matches);
}

/// Marks a statement while it runs, so that a name which leads back to it is looked for further up.
class Running {
 public:
  Running(Scope& scope, const Stmt& stmt) : scope_(scope), stmt_(stmt) { scope.running.insert(&stmt); }
  ~Running() { scope_.running.erase(&stmt_); }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;

 private:
  Scope& scope_;
  const Stmt& stmt_;
};

}  // namespace

Evaluator::Evaluator(const Sources& sources, const Bindings& bindings) : sources_(sources), bindings_(bindings) {
  const Tree& tree = sources.root();
  scopes_.push_back({.place = {.file = tree.file->path}, .body = &tree.body});
  files_.push_back(tree.file);
  loc_ = {tree.file.get(), 1, 1};
}

void Evaluator::at(const Loc& loc) {
  loc_ = loc;
  // What an expression from a table builds is shown at its use. Such text is named in brackets, and is none of
  // `files_`.
  const auto is_its = [&](const auto& file) { return file.get() == loc.file; };
  if (lowering != nullptr && (!loc.file->path.starts_with('<') || std::any_of(files_.begin(), files_.end(), is_its))) {
    lowering->emit().set_loc(loc);
  }
}

std::optional<Object> Evaluator::attempt(const std::function<Object()>& action, std::string* mistake) {
  const Loc before = loc_;
  try {
    return action();
  } catch (const KernelError& error) {
    if (is_exhausted()) throw;
    if (mistake != nullptr) *mistake = error.what();
    at(before);
    return std::nullopt;
  }
}

Object Evaluator::lookup(std::string_view name, Frame& frame) {
  for (const Frame* holder = &frame; holder != nullptr; holder = holder->parent) {
    const auto found = holder->variables.find(name);
    if (found == holder->variables.end()) continue;
    if (found->second.is(Object::Kind::Undefined)) fail("'{}' {}", name, found->second.text());
    return found->second;
  }

  const Loc use = loc_;
  const bool is_dialect = name == "tl" || name == "triton";
  std::optional<Object> global;
  const auto search = [&] {
    if (frame.scope == nullptr) return Object();
    global =
        frame.position != nullptr ? find_before(*frame.scope, name, frame.position) : find_global(*frame.scope, name);
    return Object();
  };
  std::string mistake;
  if ((!frame.is_kernel && !is_dialect) || sources_.host() != nullptr) {
    search();
  } else if (!attempt(search, &mistake) && !is_dialect) {
    fail("'{}' cannot be evaluated without running Python; bind it (--bind {}=...). The cause:\n{}", name, name,
         mistake);
  }
  at(use);
  if (global) return *global;
  if (frame.scope != nullptr && frame.scope->outer != nullptr) return lookup(name, *frame.scope->outer);
  const bool is_builtin = find_native(name) != nullptr || !library_definition(name).empty();
  if (is_dialect || is_builtin || (frame.sees_libraries && is_library_path(name))) {
    return library_object(std::string(name));
  }
  fail("'{}' is not defined", name);
}

Object Evaluator::evaluate_text(std::string origin, std::string_view text, bool in_root) {
  const Loc use = loc_;
  const Tree& tree = sources_.expression(std::move(origin), text);
  const Object value =
      evaluate(*tree.body[0]->value, frame({.scope = in_root ? &root() : nullptr, .sees_libraries = true}));
  at(use);
  return value;
}

Object Evaluator::from_constant(const Constant& constant, std::string_view name) {
  const Nesting nesting(loc_);
  switch (constant.kind()) {
    case Constant::Kind::None: return {};
    case Constant::Kind::Bool: return Object::of_bool(constant.integer() != 0);
    case Constant::Kind::Integer: return Object::of_int(constant.integer());
    case Constant::Kind::Real: return Object::of_real(constant.real());
    case Constant::Kind::Type:
      if (is_complex(constant.type())) fail("'{}' is a complex type, which kernels do not have", name);
      return type({constant.type()});
    case Constant::Kind::String: return string(constant.string());
    case Constant::Kind::Expression: return evaluate_text(fmt::format("<{}>", name), constant.string());
    case Constant::Kind::Tuple: break;
  }
  Objects items;
  for (const Constant& item : constant.items()) items.push_back(from_constant(item, name));
  return tuple(std::move(items));
}

const Suite& Evaluator::body_of(Scope& scope) {
  static const Suite kEmpty;
  if (scope.body != nullptr) return *scope.body;
  if (scope.place.file.empty()) return kEmpty;
  const Tree& tree = sources_.file(scope.place.file, loc_);
  files_.push_back(tree.file);
  scope.body = &tree.body;
  return tree.body;
}

Frame& Evaluator::frame_at(Scope& scope, const Stmt& stmt) { return frame({.scope = &scope, .position = &stmt}); }

std::optional<Object> Evaluator::find_bound(std::string_view name) {
  const auto bound = bindings_.find(name);
  if (bound == bindings_.end()) return std::nullopt;
  return from_constant(bound->second, name);
}

std::optional<Object> Evaluator::find_global(Scope& scope, std::string_view name) {
  if (const auto known = scope.finals.find(name); known != scope.finals.end()) return known->second;
  std::optional<Object> value;
  if (scope.outer == nullptr) value = scope.hosted ? find_in_host(*scope.hosted, name) : find_bound(name);
  if (!value) value = find_in_suite(scope, name, body_of(scope));
  // While a statement runs, the search steps over it, so the answer may not be the final one.
  if (value && scope.running.empty()) scope.finals.emplace(name, *value);
  return value;
}

std::optional<Object> Evaluator::find_before(Scope& scope, std::string_view name, const Stmt* position) {
  if (scope.outer == nullptr && bindings_.contains(name)) return find_bound(name);
  for (; position != nullptr; position = position->parent) {
    for (const Stmt* stmt = position->previous; stmt != nullptr; stmt = stmt->previous) {
      if (const std::optional<Object> value = find_in_statement(scope, name, *stmt)) return value;
    }
    const Stmt* outer = position->parent;
    if (outer == nullptr || outer->kind != Kind::Try) continue;
    if (std::find(outer->orelse.begin(), outer->orelse.end(), position) == outer->orelse.end()) continue;
    if (const std::optional<Object> value = find_in_suite(scope, name, outer->body)) return value;
  }
  return std::nullopt;
}

std::optional<Object> Evaluator::find_in_suite(Scope& scope, std::string_view name, const Suite& suite) {
  for (auto stmt = suite.rbegin(); stmt != suite.rend(); ++stmt) {
    if (const std::optional<Object> value = find_in_statement(scope, name, **stmt)) return value;
  }
  return std::nullopt;
}

std::optional<Object> Evaluator::find_in_statement(Scope& scope, std::string_view name, const Stmt& stmt) {
  if (!may_change(stmt, name) || scope.running.contains(&stmt)) return std::nullopt;
  const Nesting nesting(stmt.loc);
  spend();
  if (stmt.kind == Kind::If) return find_in_if(scope, name, stmt);
  if (stmt.kind == Kind::Try) return find_in_try(scope, name, stmt);
  if (stmt.kind == Kind::With) return find_in_suite(scope, name, stmt.body);

  const Running running(scope, stmt);
  at(stmt.loc);
  if (stmt.member == "*") {
    const std::optional<Object> member = find_member(import_module(stmt.module, scope), name);
    return member && !is_missing(*member) ? member : std::nullopt;
  }
  auto effects = scope.effects.find(&stmt);
  if (effects == scope.effects.end()) {
    Frame& own = frame_at(scope, stmt);
    Object unused;
    execute(stmt, own, unused);
    effects = scope.effects.emplace(&stmt, std::move(own.variables)).first;
    own.variables = effects->second;
  }
  const auto found = effects->second.find(name);
  return found != effects->second.end() ? std::optional(found->second) : std::nullopt;
}

/// A test that cannot be evaluated does not matter if the name means the same either way, or exists only one way.
std::optional<Object> Evaluator::find_in_if(Scope& scope, std::string_view name, const Stmt& stmt) {
  const auto test = [&] { return Object::of_bool(is_true(*this, evaluate(*stmt.value, frame_at(scope, stmt)))); };
  if (const std::optional<Object> known = attempt(test)) {
    return find_in_suite(scope, name, known->integer != 0 ? stmt.body : stmt.orelse);
  }
  std::optional<Object> yes = find_in_suite(scope, name, stmt.body);
  std::optional<Object> no = find_in_suite(scope, name, stmt.orelse);
  if (!yes) yes = find_before(scope, name, &stmt);
  if (!no) no = find_before(scope, name, &stmt);
  if (!yes || !no) return yes ? yes : no;
  if (!are_alike(*this, *yes, *no) || yes->is(Object::Kind::List) || yes->is(Object::Kind::Dict)) test();
  return yes;
}

/// The body counts unless one of its imports is missing, or the name cannot be evaluated there.
std::optional<Object> Evaluator::find_in_try(Scope& scope, std::string_view name, const Stmt& stmt) {
  std::optional<Object> value;
  const auto in_body = [&] {
    for (const Stmt* child : stmt.body) {
      if (child->kind != Kind::Import || child->member == "*" || scope.running.contains(child)) continue;
      const Running running(scope, *child);
      const Object imported = import_statement(*child, scope);
      if (is_missing(imported)) refuse_unknown(*this, imported);
    }
    value = find_in_suite(scope, name, stmt.orelse);
    if (!value) value = find_in_suite(scope, name, stmt.body);
    return Object();
  };
  if (attempt(in_body)) return value;
  value = find_in_suite(scope, name, stmt.handler);
  // A handler that does not bind the name leaves what the body had bound by then.
  return value ? value : find_in_suite(scope, name, stmt.body);
}

}  // namespace tw::triton
