#include "front/triton/skipper.hpp"

#include <algorithm>
#include <utility>

#include "front/triton/natives.hpp"

namespace tw::triton {
namespace {

using Kind = Object::Kind;
using Names = std::initializer_list<std::string_view>;

bool is_among(std::string_view name, Names names) { return std::ranges::find(names, name) != names.end(); }

/// The ways to change a list, a dict, a set or a record through an attribute.
bool changes_in_place(std::string_view attribute) {
  return attribute.starts_with("__") || attribute.ends_with("update") ||
         is_among(attribute, {"add", "append", "clear", "discard", "extend", "insert", "pop", "popitem", "remove",
                              "reverse", "setdefault", "sort"});
}

/// What a function of Python or of a library may do to an argument, or let its caller do through its result.
Reach reach_of_call(std::string_view path, int argument, int arguments) {
  if (is_among(path, {"bool", "callable", "float", "hasattr", "int", "isinstance", "issubclass", "len", "print",
                      "range", "repr", "str", "json.dumps", "warnings.warn"})) {
    return Reach::None;
  }
  const auto is_within = [&](std::string_view library) { return path.starts_with(library); };
  const bool only_reads =
      is_among(path, {"all", "any", "enumerate", "filter", "frozenset", "list", "map", "reversed", "set", "sorted",
                      "sum", "tuple", "zip", "copy.copy", "copy.deepcopy"}) ||
      (is_among(path, {"min", "max", "dict"}) && arguments == 1) || (path == "getattr" && argument == 0) ||
      (std::ranges::any_of(Names{"itertools.", "math.", "numpy.", "torch."}, is_within) && !path.ends_with("shuffle"));
  return only_reads ? Reach::Items : Reach::Whole;
}

/// Of a container, when `reach` is that of what is taken out of it.
Reach through(Reach reach) { return std::min(reach, Reach::Items); }
/// Of an item, when `reach` is that of the container that it is put in.
Reach within(Reach reach) { return reach == Reach::None ? Reach::None : Reach::Whole; }

bool is_module(const Object& value) { return value.is(Kind::Scope) && value.cell->definition == nullptr; }

}  // namespace

void Skipper::skip(const Stmt& stmt, Frame& frame) {
  tasks_.push_back({&stmt, &frame});
  finish();
}

void Skipper::skip_header(const Stmt& stmt, Frame& frame) {
  frame_ = &frame;
  header(stmt);
  finish();
}

void Skipper::skip(const Expr& expr, Frame& frame, Reach reach) {
  tasks_.push_back({&expr, &frame, reach});
  finish();
}

void Skipper::skip(const Object& object, Reach reach) {
  add(object, reach);
  finish();
}

void Skipper::finish() {
  // A call that failed halfway may have put anything in its variables, so its body is read again with them.
  for (Frame* abandoned : std::exchange(evaluator_.abandoned_, {})) {
    for (const Stmt* stmt : abandoned->owner->body) tasks_.push_back({stmt, abandoned});
  }
  for (const Object& container : std::exchange(evaluator_.refilled_, {})) add(container, Reach::Items);
  // In order, so that an import is seen before the uses of its name.
  for (std::size_t next = 0; next < tasks_.size(); ++next) {
    const Task task = tasks_[next];
    frame_ = task.frame;
    is_later_ = task.is_later;
    if (const auto* stmt = std::get_if<const Stmt*>(&task.subject)) {
      statement(**stmt);
    } else if (const auto* expr = std::get_if<const Expr*>(&task.subject)) {
      expression(**expr, task.reach);
    } else {
      object(std::get<Object>(task.subject), task.reach);
    }
  }
  evaluator_.charge(count(std::exchange(tasks_, {})));
}

void Skipper::doubt(Cell& cell) {
  if (doubt_ == nullptr) {
    const Loc& loc = evaluator_.loc();
    doubt_ = &evaluator_.doubts_.emplace_back(cause_.text(), loc.file->path, loc.line, loc.column);
  }
  if (cell.doubt == nullptr) cell.doubt = doubt_;
}

void Skipper::doubt(Frame& frame) {
  if (!frame.doubt.is_none()) return;
  frame.doubt = cause_;
  for (const auto& [name, value] : frame.variables) {
    if (!is_module(value)) add(value, Reach::Whole);
  }
}

/// Host code hands functions and kernels about freely, so one is in doubt only where a part that shapes its calls is
/// named.
void Skipper::doubt_function(const Expr& attribute) {
  if (is_among(attribute.text, {"__code__", "__defaults__", "__kwdefaults__", "cache_clear"})) {
    const Object function = peek(*attribute.operands[0], *frame_).value;
    if (function.is(Kind::Function)) doubt(*function.cell);
  }
  if (!is_among(attribute.text, {"configs", "values", "keys", "debug", "src", "pre_hook", "post_hook", "pre_run_hooks",
                                 "add_pre_run_hook", "early_config_prune", "perf_model", "configs_top_k",
                                 "reset_to_zero", "restore_value", "_unsafe_update_src", "fn", "run"})) {
    return;
  }
  const Expr* base = attribute.operands[0];
  while (base->kind == Expr::Kind::Attribute && base->text == "fn") base = base->operands[0];
  const Object kernel = peek(*base, *frame_).value;
  if (kernel.is(Kind::Function) && kernel.cell->is_jit) doubt(*kernel.cell);
}

void Skipper::use(Frame& holder, std::string_view name, Reach reach) {
  if (reach == Reach::None) return;
  if (const auto found = holder.variables.find(name); found != holder.variables.end()) add(found->second, reach);
  const bool has_not_run = holder.scope != nullptr && holder.scope->state == Scope::State::Waiting;
  if (!is_later_ && !has_not_run) return;
  Exposure& exposure = holder.exposures[name];
  exposure.reach = std::max(exposure.reach, reach);
  exposure.cause = cause_;
}

void Skipper::forget(Frame& holder, std::string_view name) {
  Object& variable = holder.variables[name];
  variable = variable.cell == nullptr ? cause_ : evaluator_.unknown(cause_.text(), {variable});
  if (&holder == evaluator_.mode_.speculated) holder.history.emplace_back(name, variable);
  const bool has_not_run = holder.scope != nullptr && holder.scope->state == Scope::State::Waiting;
  if (!is_later_ && !has_not_run) return;
  Exposure& exposure = holder.exposures[name];
  exposure.is_assigned = true;
  exposure.cause = cause_;
}

Object Skipper::peek_variable(Frame& holder, std::string_view name) {
  const auto found = holder.variables.find(name);
  Object value = found != holder.variables.end() ? found->second : Object();
  constexpr int kMostLinks = 64;
  for (int links = 0; value.is(Kind::Deferred) && links < kMostLinks; ++links) {
    const Scope& module = *value.cell->scope;
    const auto next = module.names->variables.find(value.cell->definition->member);
    if (next == module.names->variables.end()) break;
    value = next->second;
  }
  return value;
}

Skipper::Peeked Skipper::peek(const Expr& expr, Frame& frame) {
  constexpr std::size_t kMostLinks = 16;
  Exprs links{&expr};
  while (links.back()->kind == Expr::Kind::Attribute && links.size() < kMostLinks)
    links.push_back(links.back()->operands[0]);
  const std::string& first = links.back()->text;
  if (links.back()->kind != Expr::Kind::Name) return {};
  Frame* holder = evaluator_.holder_of(first, frame);
  const bool is_global = holder == nullptr || holder->is_module();
  Peeked found;
  if (is_global && (holder == nullptr || !holder->variables.contains(first))) found.path = first;
  for (auto link = links.rbegin(); link != links.rend(); ++link) {
    if (link != links.rbegin()) {
      holder = found.value.is(Kind::Scope) ? found.value.cell->scope->names : nullptr;
      if (!found.path.empty()) found.path = canonical_path(found.path + '.' + (*link)->text);
    }
    found.value = holder != nullptr ? peek_variable(*holder, (*link)->text) : Object();
    const bool is_library =
        found.value.is(Kind::Path) || (found.value.is(Kind::Native) && found.value.cell->items.empty());
    if (is_library) found = {{}, found.value.text()};
  }
  return found;
}

bool Skipper::names_module(const Expr& expr, Frame& frame) { return is_module(peek(expr, frame).value); }

/// Of `os.environ`, `globals()`, or a name for one of them.
Frame* Skipper::namespace_named(const Expr& expr) {
  if (expr.kind == Expr::Kind::Call && path_of(*expr.operands[0], *frame_) == "globals" && frame_->scope != nullptr) {
    return frame_->scope->names;
  }
  const Peeked found = peek(expr, *frame_);
  if (found.path == "os.environ") return &evaluator_.environment();
  return found.value.is_record("namespace") ? found.value.cell->closure : nullptr;
}

void Skipper::body(const Stmt& definition, Frame& outer) {
  Frame* parent = &outer;
  while (parent->owner != nullptr && parent->owner->kind == Stmt::Kind::Class) parent = parent->parent;
  Frame& own = evaluator_.frame({outer.scope, &definition, parent});
  for (const Formal& formal : definition.formals) own.variables[formal.name] = cause_;
  for (const Stmt* stmt : definition.body) tasks_.push_back({stmt, &own, Reach::None, true});
}

void Skipper::import(const Stmt& stmt) {
  Object imported = cause_;
  try {
    // The module may run, though it is not certain to.
    const Evaluator::ModeGuard guard(evaluator_);
    evaluator_.fence_ = ++evaluator_.clock_;
    evaluator_.mode_ = {.loading = evaluator_.mode_.loading, .cause = cause_};
    if (stmt.member != "*") imported = evaluator_.import_statement(stmt, *frame_->scope);
  } catch (const KernelError&) {
    imported = cause_;
  }
  if (stmt.member == "*") {
    for (const auto& [name, value] : Variables(frame_->variables)) {
      const bool stays = value.is(Kind::Path) || is_module(value) || (value.is(Kind::Function) && value.cell->is_jit);
      if (!stays && !name.starts_with("__")) forget(*frame_, name);
    }
    return frame_->scope->bases.push_back(Object());
  }
  Frame& holder = evaluator_.target_of(stmt.name, *frame_);
  if (is_later_ && &holder == frame_ && !holder.variables.contains(stmt.name)) {
    holder.variables[stmt.name] = imported;
  } else if (const auto old = holder.variables.find(stmt.name);
             old == holder.variables.end() || old->second.cell != imported.cell) {
    forget(holder, stmt.name);
    holder.variables[stmt.name] = evaluator_.unknown(cause_.text(), {holder.variables[stmt.name], imported});
  }
}

void Skipper::header(const Stmt& stmt) {
  using enum Stmt::Kind;
  const bool only_reads =
      stmt.kind == Expression || stmt.kind == If || stmt.kind == While || stmt.kind == Assert || stmt.kind == Except;
  if (stmt.value != nullptr)
    add(stmt.value, only_reads ? Reach::None : (stmt.kind == For ? Reach::Items : Reach::Whole));
  for (const Expr* assigned : stmt.targets) {
    if (stmt.is_augmented) add(assigned, Reach::Whole);
    target(*assigned);
  }
}

void Skipper::statement(const Stmt& stmt) {
  using enum Stmt::Kind;
  if (stmt.kind == Import) return import(stmt);
  const bool defines = stmt.kind == Function || stmt.kind == Class;
  if (defines || (stmt.kind == Except && !stmt.name.empty()))
    forget(evaluator_.target_of(stmt.name, *frame_), stmt.name);
  if (!defines) {
    header(stmt);
    for (const Suite* suite : {&stmt.body, &stmt.handler, &stmt.orelse}) {
      for (const Stmt* inner : *suite) add(inner);
    }
    return;
  }
  for (const Exprs* parts : {&stmt.decorators, &stmt.targets}) {
    for (const Expr* part : *parts) add(part, Reach::Whole);
  }
  for (const Formal& formal : stmt.formals) {
    if (formal.default_value != nullptr) add(formal.default_value, Reach::Whole);
  }
  const auto is_jit = [&](const Expr* decorator) {
    return path_of(decorator->kind == Expr::Kind::Call ? *decorator->operands[0] : *decorator, *frame_) == "triton.jit";
  };
  if (std::ranges::none_of(stmt.decorators, is_jit)) body(stmt, *frame_);
}

void Skipper::target(const Expr& whole) {
  using enum Expr::Kind;
  for (Exprs parts{&whole}; !parts.empty();) {
    const Expr& expr = *parts.back();
    parts.pop_back();
    if (expr.kind == Name) {
      forget(evaluator_.target_of(expr.text, *frame_), expr.text);
    } else if (expr.kind == Attribute) {
      const Peeked base = peek(*expr.operands[0], *frame_);
      doubt_function(expr);
      if (base.value.is(Kind::Scope)) {
        forget(*base.value.cell->scope->names, expr.text);
      } else if (!base.path.empty() && is_library_path(base.path)) {
        const std::string path = canonical_path(base.path + '.' + expr.text);
        if (!evaluator_.bindings_.contains(path)) evaluator_.library_objects_[path] = cause_;
      } else {
        add(expr.operands[0], Reach::Whole);
      }
    } else if (expr.kind == Subscript) {
      Frame* names = expr.operands[1]->kind == String ? namespace_named(*expr.operands[0]) : nullptr;
      if (names != nullptr) forget(*names, expr.operands[1]->text);
      if (names == nullptr) add(expr.operands[0], Reach::Whole);
      add(expr.operands[1], Reach::Whole);
    } else {
      parts.insert(parts.end(), expr.operands.begin(), expr.operands.end());
    }
  }
}

void Skipper::name(const Expr& expr, Reach reach) {
  Frame* holder = evaluator_.holder_of(expr.text, *frame_);
  if (holder == nullptr) return;
  if (!holder->variables.contains(expr.text) && holder->is_module() && is_among(expr.text, {"exec", "eval"}))
    doubt(*holder);
  use(*holder, expr.text, reach);
}

void Skipper::attribute(const Expr& expr, Reach reach) {
  if (reach != Reach::None && expr.text != "fn" && expr.text != "run") doubt_function(expr);
  const Peeked base = peek(*expr.operands[0], *frame_);
  if (!base.path.empty() && reach == Reach::Whole) {
    const std::string path = base.path + '.' + expr.text;
    if (path == "os.environ" || path.starts_with("dotenv.")) doubt(evaluator_.environment());
  }
  if (!base.value.is(Kind::Scope)) {
    return add(expr.operands[0], reach != Reach::None && changes_in_place(expr.text) && expr.text != "__name__"
                                     ? Reach::Whole
                                     : through(reach));
  }
  Frame& names = *base.value.cell->scope->names;
  use(names, expr.text, reach);
  if (reach == Reach::None) return;
  const bool is_inherited = !is_module(base.value) && !names.variables.contains(expr.text);
  if (expr.text == "__dict__" || is_inherited || peek_variable(names, expr.text).is_record("classmethod")) {
    add(base.value, Reach::Whole);
  } else if (!names.variables.contains(expr.text) && !base.value.cell->scope->place.folder.empty()) {
    // It may be a module of this package.
    const auto place = evaluator_.sources_.find_in(base.value.cell->scope->place.folder, expr.text);
    const auto module = place ? evaluator_.modules_.find(place->identity) : evaluator_.modules_.end();
    if (module != evaluator_.modules_.end() && !place->is_in_large_package) add(module->second, reach);
  }
}

void Skipper::call(const Expr& expr, Reach reach) {
  const Expr& callee = *expr.operands[0];
  const std::string path = path_of(callee, *frame_);
  const int arguments = count(expr.operands) - 1;
  const bool is_at_top = frame_->scope != nullptr && frame_ == frame_->scope->names;
  const bool gives_globals = path == "globals" || (is_at_top && arguments == 0 && (path == "locals" || path == "vars"));
  if (frame_->scope != nullptr && (gives_globals || path == "sys._getframe" || path == "inspect.currentframe")) {
    const bool may_assign = reach == Reach::Whole || !gives_globals;
    if (may_assign && (gives_globals || !is_later_)) doubt(*frame_->scope->names);
    add(frame_->scope->self, gives_globals ? through(reach) : Reach::None);
  }
  const bool names_one = callee.kind == Expr::Kind::Attribute && is_among(callee.text, {"pop", "setdefault"}) &&
                         arguments > 0 && expr.operands[1]->kind == Expr::Kind::String;
  if (Frame* names = names_one ? namespace_named(*callee.operands[0]) : nullptr) {
    forget(*names, expr.operands[1]->text);
    use(*names, expr.operands[1]->text, reach);
  } else {
    add(&callee, Reach::Whole);
  }
  for (int i = 0; i < arguments; ++i) {
    const Expr* argument = expr.operands[i + 1];
    add(argument, argument->kind == Expr::Kind::Keyword && reach_of_call(path, i, arguments) != Reach::None
                      ? Reach::Whole
                      : reach_of_call(path, i, arguments));
  }
}

void Skipper::comprehension(const Expr& expr, Reach reach) {
  add(expr.operands[1]->operands[1], Reach::Items);
  frame_ = &evaluator_.frame({frame_->scope, nullptr, frame_});
  for (const Expr* clause : expr.operands) {
    if (clause->kind != Expr::Kind::Loop) continue;
    target(*clause->operands[0]);
    add(clause->operands[1], Reach::Items);
  }
  // A generator may be drawn from at any later time.
  is_later_ |= expr.bracket == '(' && reach == Reach::Whole;
  for (const Expr* part : expr.operands) {
    if (part->kind != Expr::Kind::Loop) add(part, part == expr.operands[0] ? within(reach) : Reach::None);
  }
}

void Skipper::expression(const Expr& expr, Reach reach) {
  using enum Expr::Kind;
  const auto add_all = [&](Reach of_each) {
    for (const Expr* operand : expr.operands) add(operand, of_each);
  };
  switch (expr.kind) {
    case Name: return name(expr, reach);
    case Attribute: return attribute(expr, reach);
    case Call: return call(expr, reach);
    case Comprehension: return comprehension(expr, reach);
    case Subscript: {
      if (path_of(*expr.operands[0], *frame_) == "sys.modules" && frame_->scope != nullptr &&
          expr.operands[1]->text == "__name__") {
        add(frame_->scope->self, reach);
      }
      add(expr.operands[0], through(reach));
      return add(expr.operands[1], Reach::None);
    }
    case Lambda:
      for (const Formal& formal : expr.function->formals) {
        if (formal.default_value != nullptr) add(formal.default_value, Reach::Whole);
      }
      return body(*expr.function, *frame_);
    case Walrus: {
      Frame* own = frame_;
      while (own->owner == nullptr && own->parent != nullptr) own = own->parent;
      forget(evaluator_.target_of(expr.text, *own), expr.text);
      return add_all(Reach::Whole);
    }
    case Format:
    case Field:
    case Slice:
    case Unary: return add_all(Reach::None);
    case Binary: return add_all(expr.op >= Operator::Eq ? Reach::None : through(reach));
    case Star:
    case DoubleStar: return add_all(through(reach));
    case Conditional:
      add(expr.operands[0], Reach::None);
      add(expr.operands[1], reach);
      return add(expr.operands[2], reach);
    case Keyword:
    case And:
    case Or: return add_all(reach);
    case Unsupported: return add_all(Reach::Whole);
    default: return add_all(within(reach));
  }
}

void Skipper::scope(Scope& scope, Reach reach) {
  // The members of an enumeration cannot be replaced.
  if (reach == Reach::Whole && scope.members == Scope::Members::Plain) doubt(*scope.names);
  for (const auto& [name, value] : scope.names->variables) {
    if (!is_module(value)) add(value, Reach::Whole);
  }
  for (const Object& base : scope.bases) add(base, reach);
}

void Skipper::object(const Object& value, Reach reach) {
  if (value.cell == nullptr || reach <= value.cell->reached) return;
  Cell& cell = *value.cell;
  const bool is_first = std::exchange(cell.reached, reach) == Reach::None;
  // What may be either of two objects lets as much be done to each, and no more.
  if (value.is(Kind::Unknown)) {
    for (const Object& candidate : cell.items) add(candidate, reach);
    return;
  }
  if (value.is(Kind::Deferred)) return use(*cell.scope->names, cell.definition->member, reach);
  if (value.is(Kind::Scope)) return scope(*cell.scope, reach);
  if (value.is(Kind::Path) && cell.text.starts_with("dotenv.")) doubt(evaluator_.environment());
  if (value.is_record("namespace")) {
    if (reach == Reach::Whole) doubt(*cell.closure);
    if (cell.closure->scope != nullptr) add(cell.closure->scope->self, Reach::Items);
    return;
  }
  if (value.is(Kind::Function)) {
    if (cell.is_jit || !is_first) return;
    for (const Object& preset : cell.defaults) add(preset, Reach::Whole);
    if (cell.memo != nullptr) add(Object{Kind::Tuple, cell.memo}, Reach::Items);
    return body(*cell.definition, *cell.closure);
  }
  if (reach == Reach::Whole && is_mutable(value)) doubt(cell);
  const bool changes_self = !value.is(Kind::Native) || changes_in_place(cell.text) || cell.items.size() > 1;
  for (const Object& item : cell.items) add(item, changes_self ? Reach::Whole : Reach::Items);
}

}  // namespace tw::triton
