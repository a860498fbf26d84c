// A handler runs only for what Python would raise too. If the body cannot be evaluated, any handler may run, or none.
#include <algorithm>

#include "front/triton/evaluator.hpp"
#include "front/triton/skipper.hpp"

namespace tw::triton {
namespace {

using Kind = Object::Kind;

/// Python's usual exceptions, each with its base.
constexpr std::pair<std::string_view, std::string_view> kExceptions[] = {
    {"BaseException", ""},
    {"SystemExit", "BaseException"},
    {"KeyboardInterrupt", "BaseException"},
    {"Exception", "BaseException"},
    {"ArithmeticError", "Exception"},
    {"ZeroDivisionError", "ArithmeticError"},
    {"OverflowError", "ArithmeticError"},
    {"AssertionError", "Exception"},
    {"AttributeError", "Exception"},
    {"ImportError", "Exception"},
    {"ModuleNotFoundError", "ImportError"},
    {"LookupError", "Exception"},
    {"IndexError", "LookupError"},
    {"KeyError", "LookupError"},
    {"NameError", "Exception"},
    {"OSError", "Exception"},
    {"FileNotFoundError", "OSError"},
    {"RuntimeError", "Exception"},
    {"NotImplementedError", "RuntimeError"},
    {"TypeError", "Exception"},
    {"ValueError", "Exception"},
};

std::optional<std::string_view> base_of(std::string_view name) {
  for (const auto& [own, base] : kExceptions) {
    if (own == name) return base;
  }
  return std::nullopt;
}

bool catches(Heap& heap, const Expr* caught, const Raised& raised) {
  if (caught == nullptr) return true;
  for (const Expr* one : caught->kind == Expr::Kind::Tuple ? caught->operands : Exprs{caught}) {
    const bool is_builtin = one->kind == Expr::Kind::Name && base_of(one->text);
    for (std::string_view name = raised.of_class.empty() ? std::string_view("Exception") : raised.of_class;
         is_builtin && !name.empty(); name = *base_of(name)) {
      if (name == one->text) return true;
    }
    if (!is_builtin || raised.of_class.empty()) heap.fail("only Python could tell whether this exception is caught");
  }
  return false;
}

/// A definition or an import, which a path that ends early leaves either as it is or unbound.
bool is_code(const Object& value) {
  return value.is(Kind::Function) || value.is(Kind::Native) || value.is(Kind::Scope) || value.is(Kind::Path) ||
         value.is(Kind::Deferred);
}

}  // namespace

void Evaluator::execute_raise(const Stmt& stmt, Frame& frame) {
  const Expr* raised = stmt.value;
  if (raised != nullptr && is_in_try()) {
    for (int i = 1; raised->kind == Expr::Kind::Call && i < count(raised->operands); ++i)
      evaluate(*raised->operands[i], frame);
  }
  if (raised != nullptr && raised->kind == Expr::Kind::Call) raised = raised->operands[0];
  const bool is_builtin = raised != nullptr && raised->kind == Expr::Kind::Name && base_of(raised->text);
  at(stmt.loc);
  raise(is_builtin ? raised->text : "", "this raises an exception");
}

/// If it throws, `next` is the statement that did.
Evaluator::Signal Evaluator::execute_guarded(const Stmt& stmt, Frame& frame, Object& result, std::size_t& next) {
  const ModeGuard guard(*this);
  ++mode_.tries;
  for (; next < stmt.body.size(); ++next) {
    if (const Signal signal = execute(*stmt.body[next], frame, result); signal != Signal::None) return signal;
  }
  return Signal::None;
}

void Evaluator::take_any_end_of(const Stmt& stmt, std::size_t failed, Frame& frame, const Object& cause) {
  const std::span<const Stmt* const> rest = std::span(stmt.body).subspan(failed);
  Object unused;
  const std::size_t first = frame.history.size();
  std::size_t last = SIZE_MAX;
  const auto finish = [&] {
    // Any other statement may have done part of its work.
    if (rest[0]->kind == Stmt::Kind::Import || rest[0]->kind == Stmt::Kind::Function) {
      execute_or_skip(*rest[0], frame);
    } else {
      Skipper(*this, cause).skip(*rest[0], frame);
    }
    execute(rest.subspan(1), frame, unused);
    last = frame.history.size();
    execute(stmt.orelse, frame, unused);
  };
  // A variable may then have any of the values that the body has given it.
  const auto end_early = [&] {
    last = std::min(last, frame.history.size());
    for (std::size_t entry = first; entry < last; ++entry) {
      const auto [name, value] = frame.history[entry];
      if (frame.variables.contains(name) || !is_code(value)) {
        frame.variables[name] = unknown(cause.text(), {frame.variables[name], value});
      }
    }
  };
  std::vector<std::function<void()>> paths{finish};
  if (stmt.kind == Stmt::Kind::With) paths.emplace_back(end_early);
  for (const Stmt* clause : stmt.handler) {
    paths.emplace_back([&, clause] {
      end_early();
      if (!clause->name.empty()) bind(frame, clause->name, cause);
      execute(clause->body, frame, unused);
    });
  }
  take_any(paths, frame, cause);
}

Evaluator::Signal Evaluator::execute_try(const Stmt& stmt, Frame& frame, Object& result) {
  Signal signal = Signal::None;
  std::size_t next = 0;
  try {
    signal = execute_guarded(stmt, frame, result, next);
  } catch (const Raised& raised) {
    for (const Stmt* clause : stmt.handler) {
      at(clause->loc);
      if (!catches(*this, clause->value, raised)) continue;
      if (!clause->name.empty()) bind(frame, clause->name, unknown(raised.what()));
      return execute(clause->body, frame, result);
    }
    throw;
  } catch (const KernelError& error) {
    if (stmt.jumps_out()) throw;
    take_any_end_of(stmt, next, frame, excuse(error));
    return Signal::None;
  }
  return signal != Signal::None ? signal : execute(stmt.orelse, frame, result);
}

/// The context is never evaluated, so it may swallow any exception.
Evaluator::Signal Evaluator::execute_with(const Stmt& stmt, Frame& frame, Object& result) {
  constexpr std::string_view kCause = "'with' cannot be evaluated without running Python";
  if (!may_skip()) fail("{}", kCause);
  Skipper skipper(*this, cause_of(mistake(kCause)));
  skipper.skip_header(stmt, frame);
  const auto swallows_nothing = [&](const Expr* context) {
    const std::string path = context->kind == Expr::Kind::Call ? skipper.path_of(*context->operands[0], frame) : "";
    return path == "open" || path.starts_with("torch.") || path.starts_with("warnings.");
  };
  if (std::ranges::all_of(stmt.value->operands, swallows_nothing)) return execute(stmt.body, frame, result);
  std::size_t next = 0;
  try {
    return execute_guarded(stmt, frame, result, next);
  } catch (const KernelError& error) {
    if (is_exhausted()) throw;
    if (stmt.jumps_out()) refuse(cause_of(error), kCause);
    take_any_end_of(stmt, next, frame, cause_of(error));
    return Signal::None;
  }
}

Evaluator::Signal Evaluator::execute_finally(const Stmt& stmt, Frame& frame, Object& result) {
  Signal signal = Signal::None;
  try {
    signal = execute(stmt.body, frame, result);
  } catch (const Raised&) {
    if (const Signal instead = execute(stmt.orelse, frame, result); instead != Signal::None) return instead;
    throw;
  }
  const Signal instead = execute(stmt.orelse, frame, result);
  return instead != Signal::None ? instead : signal;
}

}  // namespace tw::triton
