// Variables: which frame has a name, and what may be told of its value.
#include <algorithm>
#include <utility>

#include "front/triton/lowering.hpp"
#include "front/triton/natives.hpp"
#include "front/triton/skipper.hpp"
#include "support/nesting.hpp"

namespace tw::triton {
namespace {

using Kind = Object::Kind;

bool is_among(const std::vector<std::string_view>& names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

/// Code that may have assigned any name is taken to leave these alone, or no binding could make a file load.
bool is_code(const Object& value) {
  return value.is(Kind::Path) || value.is(Kind::Native) || value.is(Kind::Scope) ||
         (value.is(Kind::Function) && value.cell->is_jit);
}

}  // namespace

bool Frame::is_module() const { return scope != nullptr && scope->names == this; }

Evaluator::Evaluator(const Sources& sources, const Bindings& bindings, const DeviceFacts* device)
    : sources_(sources), bindings_(bindings), device_(device), environment_(&frame({})) {
  const ModulePlace& place = sources.root_place();
  loc_ = {sources.root().file.get(), 1, 1};
  module_at(place, "<root>");
  run_module(root(), false);
  renew_allowance(1);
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

Scope& Evaluator::add_scope(std::string name, const Stmt* definition) {
  Scope& scope = scopes_.emplace_back();
  scope.names = &frame({.scope = &scope, .owner = definition});
  scope.self = make(Kind::Scope, {.text = std::move(name), .scope = &scope, .definition = definition});
  return scope;
}

Frame* Evaluator::holder_of(std::string_view name, Frame& frame) {
  for (Frame* holder = &frame; holder != nullptr; holder = holder->parent) {
    if (holder->variables.contains(name)) return holder;
    const Stmt* owner = holder->owner;
    if (owner == nullptr || holder->is_kernel) continue;
    if (is_among(owner->globals, name)) break;
    const bool is_local = owner->kind == Stmt::Kind::Function && !is_among(owner->nonlocals, name) &&
                          std::binary_search(owner->locals.begin(), owner->locals.end(), name);
    if (is_local) return holder;
  }
  return frame.scope != nullptr ? frame.scope->names : nullptr;
}

Frame& Evaluator::target_of(std::string_view name, Frame& frame) {
  const Stmt* owner = frame.owner;
  if (owner == nullptr || (!is_among(owner->globals, name) && !is_among(owner->nonlocals, name))) return frame;
  Frame* holder = holder_of(name, frame);
  return holder != nullptr ? *holder : frame;
}

std::optional<Object> Evaluator::find_variable(Frame& frame, std::string_view name) {
  if (frame.is_module()) {
    if (const std::optional<Object> bound = frame.scope->hosted ? std::nullopt : find_bound(name)) return bound;
    if (frame.scope->state == Scope::State::Waiting) run_module(*frame.scope, true);
  }
  const auto found = frame.variables.find(name);
  if (found != frame.variables.end()) {
    const Object value = found->second.is(Kind::Deferred) ? resolve(Object(found->second)) : found->second;
    if (!frame.doubt.is_none() && !is_code(value)) return frame.doubt;
    return &frame == environment_ && value.is_none() ? std::nullopt : std::optional(value);
  }
  if (&frame != environment_) return std::nullopt;
  const std::string* value = sources_.environment_variable(name);
  if (value == nullptr) return std::nullopt;
  return frame.doubt.is_none() ? string(*value) : frame.doubt;
}

std::optional<Object> Evaluator::find_for_certain(Frame& frame, std::string_view name) {
  const std::optional<Object> value = find_variable(frame, name);
  const auto unsure = frame.maybe_unbound.find(name);
  Object cause = value ? *value : frame.doubt;
  if (unsure != frame.maybe_unbound.end() && !bindings_.contains(name)) cause = unsure->second;
  if (cause.is(Kind::Unknown)) {
    refuse(cause,
           &frame == environment_
               ? fmt::format("the variable '{}' is not known; bind the environment (--bind os.environ=...)", name)
               : fmt::format("'{0}' cannot be evaluated without running Python; bind it (--bind {0}=...)", name));
  }
  if (!value && frame.is_module() && (!frame.scope->bases.empty() || frame.variables.contains("__getattr__"))) {
    fail("only Python could tell whether there is a '{0}'; bind it (--bind {0}=...)", name);
  }
  return value;
}

std::optional<Object> Evaluator::find_global(Scope& scope, std::string_view name) {
  if (const std::optional<Object> own = find_variable(*scope.names, name)) return own;
  if (scope.hosted) {
    const std::optional<Object> value = find_in_host(*scope.hosted, name);
    if (value) scope.names->variables[string(std::string(name)).text()] = *value;
    return value;
  }
  const Nesting nesting(loc_);
  spend(count(scope.bases));
  std::optional<Object> first;
  for (const Object& listed : scope.bases) {
    const Object base = listed.is(Kind::Deferred) ? resolve(listed) : listed;
    const std::optional<Object> inherited = find_member(base, name, false);
    if (!inherited || is_missing(*inherited)) continue;
    // A later base comes before the ancestors that it shares with an earlier one.
    if (first && !are_same(*this, *first, *inherited))
      return unknown(mistake(fmt::format("only Python could tell which base gives '{}'", name)).what(),
                     {*first, *inherited});
    if (first) continue;
    if (scope.names->is_module() || !base.is(Kind::Scope) || base.cell->scope->names->variables.contains(name))
      return inherited;
    first = inherited;
  }
  return first;
}

void Evaluator::bind(Frame& holder, std::string_view name, Object value) {
  if (is_fenced(holder.born) && &holder != mode_.speculated) {
    if (mode_.loading == nullptr) fail("'{}' cannot be assigned to here without running Python", name);
    value = unknown(mode_.cause.text(), {holder.variables[name], value});
  }
  const bool is_iterator = value.is(Kind::List) && value.cell->flavor == Flavor::Iterator;
  if (holder.is_module() && !is_iterator && holder.variables.contains(name)) last_rebinding_ = ++clock_;
  holder.variables[name] = value;
  holder.maybe_unbound.erase(name);
  if (&holder == mode_.speculated) holder.history.emplace_back(name, value);
  if (holder.exposures.contains(name)) expose(holder, name);
}

void Evaluator::expose(Frame& holder, std::string_view name) {
  const Exposure exposure = holder.exposures.at(name);
  if (!exposure.is_assigned && !holder.variables.contains(name)) return;
  const Object value = holder.variables[name];
  if (exposure.is_assigned && !value.is(Kind::Unknown))
    holder.variables[name] = unknown(exposure.cause.text(), {value});
  if (value.cell != nullptr && value.cell->reached < exposure.reach)
    Skipper(*this, exposure.cause).skip(value, exposure.reach);
}

/// An iterator or a view was worked out when it was made, which is right only while nothing has happened since.
Object Evaluator::checked_for_reuse(const Object& value, std::string_view name) {
  if (!value.is(Kind::List) || value.cell->flavor < Flavor::View) return value;
  const bool is_used_up = value.cell->flavor == Flavor::Iterator && std::exchange(value.cell->was_read, true);
  const int last = value.cell->flavor == Flavor::Iterator ? std::max(last_change_, last_rebinding_) : last_change_;
  if (is_used_up || last > value.cell->born) {
    fail("'{0}' is an iterator or a view whose items may have changed; make it a list", name);
  }
  return value;
}

Object Evaluator::lookup(std::string_view name, Frame& frame) {
  Frame* holder = holder_of(name, frame);
  const bool is_global = holder == nullptr || holder->is_module();
  const bool is_dialect = is_global && (name == "tl" || name == "triton");
  const bool is_builtin = is_global && (find_native(name) != nullptr || !library_definition(name).empty());
  if (holder != nullptr) {
    const Loc use = loc_;
    std::optional<Object> value = is_global ? find_global(*holder->scope, name) : find_variable(*holder, name);
    if (is_global) at(use);
    if (value && (is_builtin || is_in_try()) && holder->maybe_unbound.contains(name)) find_for_certain(*holder, name);
    if (value && value->is(Kind::Undefined)) fail("'{}' {}", name, value->text());
    if (value && !(is_dialect && value->is(Kind::Unknown))) {
      return frame.sees_libraries ? *value : checked_for_reuse(*value, name);
    }
  }
  if (is_dialect || is_builtin || (frame.sees_libraries && is_library_path(name))) {
    return library_object(std::string(name));
  }
  if (holder != nullptr && !holder->doubt.is_none()) return holder->doubt;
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

/// While the files run, an expression is evaluated at each use, since the names in it may not be final.
std::optional<Object> Evaluator::find_bound(std::string_view name) {
  const auto bound = bindings_.find(name);
  if (bound == bindings_.end()) return std::nullopt;
  if (const auto known = bound_.find(name); known != bound_.end()) return known->second;
  const Object value = from_constant(bound->second, name);
  if (mode_.loading == nullptr) bound_.emplace(name, value);
  return value;
}

}  // namespace tw::triton
