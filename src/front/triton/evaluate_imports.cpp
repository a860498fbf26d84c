// A module runs when it is imported. One of a large package waits until a name of it is needed, unless the root file
// itself imports it: such a package would otherwise bring in hundreds.
#include <algorithm>
#include <utility>

#include "front/triton/evaluator.hpp"
#include "front/triton/limits.hpp"
#include "front/triton/natives.hpp"
#include "front/triton/skipper.hpp"
#include "support/nesting.hpp"

namespace tw::triton {

using Kind = Object::Kind;
using State = Scope::State;

Object Evaluator::module_at(const ModulePlace& place, std::string_view name) {
  if (const auto known = modules_.find(place.identity); known != modules_.end()) return known->second;
  if (count(modules_) > kMaxModules) fail("too many modules are needed: the limit is {}", kMaxModules);
  Scope& scope = add_scope(std::string(name));
  scope.place = place;
  scope.state = place.file.empty() ? State::Done : State::Waiting;
  scope.may_raise = place.is_in_large_package;
  scope.environment = environment_->variables;
  scope.names->variables["__name__"] = string(std::string(name));
  return modules_[place.identity] = scope.self;
}

void Evaluator::run_statements_of(Scope& scope) {
  const Tree& tree = &scope == &root() ? sources_.root() : sources_.file(scope.place.file, loc_);
  files_.push_back(tree.file);
  for (const Stmt* stmt : tree.body) {
    try {
      execute_or_skip(*stmt, *scope.names);
    } catch (const KernelError& error) {
      // It has raised, or passed a limit. The rest of the file may be of use even so.
      constexpr int kMostExhaustions = 8;
      if (is_exhausted() && ++exhaustions_ > kMostExhaustions) throw;
      if (is_exhausted()) renew_allowance(1 << exhaustions_);
      Skipper(*this, cause_of(error)).skip(*stmt, *scope.names);
    }
  }
}

/// A module that runs late does so as if it were at its import.
void Evaluator::run_module(Scope& scope, bool is_late) {
  const Nesting nesting(loc_);
  const Loc use = loc_;
  const int start = scope.names->born = ++clock_;
  Variables& variables = environment_->variables;
  const Variables latest = is_late ? std::exchange(variables, scope.environment) : Variables();
  {
    const ModeGuard guard(*this);
    if (is_late) fence_ = 0;
    mode_ = {.loading = &scope, .cause = mode_.cause};
    lowering = nullptr;
    scope.state = State::Running;
    try {
      run_statements_of(scope);
    } catch (const KernelError& error) {
      if (is_exhausted()) throw;
      scope.names->doubt = cause_of(error);
    }
  }
  scope.state = State::Done;
  if (&scope != &root()) scope.exported = scope.names->variables;
  settle_since(start);
  for (const auto& [name, value] : latest) {
    const auto then = scope.environment.find(name);
    if (then == scope.environment.end() || then->second.cell != value.cell) variables[name] = value;
  }
  at(use);
}

Object Evaluator::library_object(std::string path) {
  path = canonical_path(std::move(path));
  if (const auto known = library_objects_.find(path); known != library_objects_.end()) return known->second;
  Object value;
  if (const std::optional<Object> bound = path.find('.') != std::string::npos ? find_bound(path) : std::nullopt) {
    value = *bound;
  } else if (const Native* native = find_native(path)) {
    value = make(Kind::Native, {.text = path, .native = native});
  } else if (const std::optional<DType> dtype = path.starts_with("tl.") ? dtype_named(path.substr(3)) : std::nullopt) {
    value = type({*dtype});
  } else if (const std::string_view text = library_definition(path); !text.empty()) {
    value = evaluate_text(fmt::format("<{}>", path), text, false);
  } else {
    value = make(Kind::Path, {.text = path});
  }
  return library_objects_[path] = value;
}

bool Evaluator::is_missing(const Object& object) const {
  return object.is(Kind::Path) && !is_library_path(object.text());
}

void Evaluator::require_installed(const Object& imported) {
  if (imported.is(Kind::Unknown) || (imported.is(Kind::Path) && !is_installed(imported.text()))) {
    refuse_unknown(*this, imported);
  }
  if (imported.is(Kind::Deferred) || (imported.is(Kind::Scope) && imported.cell->scope->may_raise)) {
    fail("only Python could tell whether this import succeeds");
  }
}

Object Evaluator::import_module(std::string_view name, const Scope& from) {
  const std::string whole(name);
  const auto take_part = [&] {
    const std::string_view part = name.substr(0, name.find('.'));
    name.remove_prefix(std::min(name.size(), part.size() + 1));
    return part;
  };
  const auto import = [&](const ModulePlace& place) {
    const Object module =
        module_at(place, std::string_view(whole).substr(0, whole.size() - name.size() - !name.empty()));
    Scope& scope = *module.cell->scope;
    const bool may_wait = place.is_in_large_package && (&from != &root() || !name.empty());
    if (scope.state == State::Waiting && !may_wait) run_module(scope, false);
    if (mode_.loading != nullptr) mode_.loading->may_raise |= scope.may_raise;
    return module;
  };
  Object module;
  if (name.starts_with('.')) {
    std::string folder = folder_of(from.place.file);
    for (name.remove_prefix(1); name.starts_with('.'); name.remove_prefix(1)) folder = folder_of(folder);
    module = import(sources_.find_in(folder, ".").value_or(ModulePlace{.folder = folder, .identity = folder}));
  } else {
    // The libraries are never read, even where they are installed.
    const std::string_view first = take_part();
    const std::optional<ModulePlace> place = is_modelled(first) ? std::nullopt : sources_.find(first);
    module = place ? import(*place) : make(Kind::Path, {.text = std::string(first)});
  }
  while (!name.empty()) {
    const std::string_view part = take_part();
    if (module.is(Kind::Path)) {
      module = library_object(fmt::format("{}.{}", module.text(), part));
      continue;
    }
    const bool is_package = module.is(Kind::Scope) && !module.cell->scope->place.folder.empty();
    const auto place = is_package ? sources_.find_in(module.cell->scope->place.folder, part) : std::nullopt;
    if (!place) return make(Kind::Path, {.text = whole});
    module = import(*place);
  }
  return module;
}

Object Evaluator::import_statement(const Stmt& stmt, Scope& from) {
  // Projects wrap these two so that they can be imported where Triton is absent.
  if (stmt.member == "tl" || stmt.member == "triton") return library_object(std::string(stmt.member));
  const Object module = import_module(stmt.module, from);
  const auto checked = [&](const Object& imported) {
    if (is_in_try() && is_absent(imported))
      raise("ModuleNotFoundError", fmt::format("there is no '{}'", imported.text()));
    if (is_in_try()) require_installed(imported);
    if (mode_.loading != nullptr && imported.is(Kind::Path)) mode_.loading->may_raise |= !is_installed(imported.text());
    return imported;
  };
  if (stmt.member.empty()) {
    checked(module);
    if (stmt.is_renamed || stmt.module == stmt.name) return module;
    const std::optional<ModulePlace> top = is_modelled(stmt.name) ? std::nullopt : sources_.find(stmt.name);
    return top ? module_at(*top, stmt.name) : make(Kind::Path, {.text = std::string(stmt.name)});
  }
  const Object absent = make(Kind::Path, {.text = fmt::format("{}.{}", stmt.module, stmt.member)});
  if (!module.is(Kind::Scope)) return checked(find_member(module, stmt.member).value_or(absent));
  Scope& scope = *checked(module).cell->scope;
  if (stmt.member == "tldevice" || stmt.member == "libdevice") {
    const std::optional<Object> wrapped = find_member(module, stmt.member);
    return wrapped && wrapped->is(Kind::Scope) ? *wrapped : library_object("libdevice");
  }

  const Frame& names = *scope.names;
  const auto own = names.variables.find(stmt.member);
  const bool is_own = own != names.variables.end();
  const bool is_bound = bindings_.contains(stmt.member);
  if (is_own && !is_bound && own->second.is(Kind::Deferred)) return checked(own->second);
  const bool is_module = !scope.place.folder.empty() && sources_.find_in(scope.place.folder, stmt.member);
  if (!is_own && !is_bound && (scope.state == State::Waiting || (scope.state == State::Running && !is_module))) {
    return checked(make(Kind::Deferred, {.text = absent.text(), .scope = &scope, .definition = &stmt}));
  }
  if (!is_own && !is_bound && is_module) {
    return checked(
        import_module(fmt::format("{}{}{}", stmt.module, stmt.module.ends_with('.') ? "" : ".", stmt.member), from));
  }
  if (is_in_try()) find_for_certain(*scope.names, stmt.member);
  return checked(find_member(module, stmt.member).value_or(absent));
}

Object Evaluator::resolve(const Object& deferred) {
  const Nesting nesting(loc_);
  Scope& scope = *deferred.cell->scope;
  const std::string_view name = deferred.cell->definition->member;
  if (scope.state == State::Waiting) run_module(scope, true);
  const auto found = scope.exported.find(name);
  if (found != scope.exported.end() && scope.names->doubt.is_none() && found->second.cell != deferred.cell) {
    return found->second.is(Kind::Deferred) ? resolve(found->second) : found->second;
  }
  const std::optional<Object> member = find_member(scope.self, name);
  return member ? *member : make(Kind::Path, {.text = deferred.text()});
}

void Evaluator::import_all(const Stmt& stmt, Frame& frame) {
  const Object module = import_module(stmt.module, *frame.scope);
  if (is_in_try()) require_installed(module);
  if (!module.is(Kind::Scope)) {
    if (!module.is(Kind::Path) || !is_library_path(module.text())) refuse_unknown(*this, module);
    if (fence_ > 0) fail("only Python could tell whether this import is reached");
    // A library may have more names than are modelled here, but none of those is in capitals.
    for (const auto& [name, value] : Variables(frame.variables)) {
      const Object member = library_object(fmt::format("{}.{}", module.text(), name));
      const bool is_lower =
          !name.starts_with('_') && std::ranges::any_of(name, [](char c) { return c >= 'a' && c <= 'z'; });
      if (!is_missing(member)) {
        bind(frame, name, member);
      } else if (is_lower && !value.is(Kind::Path) && !value.is(Kind::Scope) &&
                 !(value.is(Kind::Function) && value.cell->is_jit)) {
        bind(frame, name,
             unknown(fmt::format("{}: error: this import may replace '{}'", to_string(stmt.loc), name), {value}));
      }
    }
    frame.scope->bases.insert(frame.scope->bases.begin(), module);
    return;
  }
  Scope& scope = *module.cell->scope;
  if (const std::optional<Object> listed = find_variable(*scope.names, "__all__")) {
    for (const Object& name : members(*this, *listed)) {
      const std::optional<Object> member = name.is(Kind::String) ? find_member(module, name.text()) : std::nullopt;
      if (!member) fail("'__all__' has {}, which the module lacks", describe(name));
      bind(frame, name.text(), *member);
    }
    return;
  }
  if (!scope.names->doubt.is_none()) refuse_unknown(*this, scope.names->doubt);
  for (const auto& [name, value] : Variables(scope.names->variables)) {
    if (name.starts_with('_')) continue;
    const auto unsure = scope.names->maybe_unbound.find(name);
    const bool may_keep = unsure != scope.names->maybe_unbound.end() && frame.variables.contains(name);
    bind(frame, name, may_keep ? unknown(unsure->second.text(), {frame.variables[name], value}) : value);
  }
  if (&scope != frame.scope)
    frame.scope->bases.insert(frame.scope->bases.begin(), scope.bases.begin(), scope.bases.end());
}

std::optional<Object> Evaluator::find_member(const Object& module, std::string_view name, bool binds) {
  if (module.is(Kind::Path)) return library_object(fmt::format("{}.{}", module.text(), name));
  if (module.is(Kind::Unknown)) return module;
  if (!module.is(Kind::Scope)) return std::nullopt;
  Scope& scope = *module.cell->scope;
  const Loc use = loc_;
  const std::optional<Object> value = find_global(scope, name);
  at(use);
  if (value && binds && value->is_record("classmethod")) {
    return make(
        Kind::Native,
        {.text = std::string(name), .items = {value->items()[0], module}, .native = find_native("method:call")});
  }
  if (value) return value;
  const auto place = scope.place.folder.empty() ? std::nullopt : sources_.find_in(scope.place.folder, name);
  if (place) return module_at(*place, fmt::format("{}.{}", module.text(), name));
  return scope.names->doubt.is_none() ? std::nullopt : std::optional(scope.names->doubt);
}

}  // namespace tw::triton
