// Going on after code that cannot be evaluated: past it, or along each path that it may choose.
#include <algorithm>

#include "front/triton/evaluator.hpp"
#include "front/triton/skipper.hpp"

namespace tw::triton {

using Kind = Object::Kind;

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

Object Evaluator::without_effects(const Object& since, const std::function<Object()>& action) {
  const ModeGuard guard(*this);
  fence_ = since.cell->born;
  return action();
}

Object Evaluator::cause_of(const KernelError& error) {
  if (mode_.loading != nullptr) mode_.loading->may_raise = true;
  const auto* use = dynamic_cast<const Unevaluable*>(&error);
  // Each use of an unknown adds to the chain of causes, of which a reader needs only the first few.
  constexpr std::size_t kLongestChain = 1000;
  return unknown(use != nullptr && use->cause.size() > kLongestChain ? use->cause : error.what());
}

Object Evaluator::excuse(const KernelError& error) {
  if (!may_skip() || is_exhausted() || dynamic_cast<const Raised*>(&error) != nullptr) throw;
  return cause_of(error);
}

Object Evaluator::evaluate_or_skip(const Expr& expr, Frame& frame) {
  if (!may_skip()) return evaluate(expr, frame);
  try {
    return evaluate_unchecked(expr, frame);
  } catch (const KernelError& error) {
    const Object cause = excuse(error);
    Skipper(*this, cause).skip(expr, frame, Reach::Whole);
    return cause;
  }
}

void Evaluator::execute_or_skip(const Stmt& stmt, Frame& frame) {
  try {
    Object unused;
    execute(stmt, frame, unused);
  } catch (const KernelError& error) {
    Skipper(*this, excuse(error)).skip(stmt, frame);
  }
}

Evaluator::Signal Evaluator::execute_if(const Stmt& stmt, Frame& frame, Object& result) {
  bool holds = false;
  try {
    holds = is_true(*this, evaluate(*stmt.value, frame));
  } catch (const KernelError& error) {
    if (stmt.jumps_out()) throw;
    const Object cause = excuse(error);
    Skipper(*this, cause).skip(*stmt.value, frame, Reach::None);
    take_any({[&] { execute(stmt.body, frame, result); }, [&] { execute(stmt.orelse, frame, result); }}, frame, cause);
    return Signal::None;
  }
  return execute(holds ? stmt.body : stmt.orelse, frame, result);
}

/// Python takes one of the paths. A variable keeps its value if that is the same on all that bind it and do not raise.
/// Behind the fence, whatever else a path changes becomes unknown.
void Evaluator::take_any(const std::vector<std::function<void()>>& paths, Frame& frame, const Object& cause) {
  const Variables before = frame.variables;
  const Variables unsure_before = frame.maybe_unbound;
  std::optional<Variables> joined;
  Variables unsure;
  // A function that one path has handed to skipped code is not read again for the others.
  const auto expose_all = [&] {
    for (const auto& [name, exposure] : frame.exposures) expose(frame, name);
  };
  for (const std::function<void()>& path : paths) {
    spend(count(before) / 8);
    const ModeGuard guard(*this);
    fence_ = ++clock_;
    mode_.speculated = &frame;
    mode_.cause = cause;
    frame.variables = before;
    frame.maybe_unbound = unsure_before;
    expose_all();
    try {
      path();
    } catch (const Raised&) {
      continue;
    }
    unsure.merge(frame.maybe_unbound);
    if (!joined) joined = frame.variables;
    for (const auto& [name, value] : *joined) {
      if (!frame.variables.contains(name)) unsure.emplace(name, cause);
    }
    for (const auto& [name, value] : frame.variables) {
      const auto [entry, is_new] = joined->emplace(name, value);
      if (is_new) unsure.emplace(name, cause);
      if (!are_same(*this, entry->second, value)) entry->second = unknown(cause.text(), {entry->second, value});
    }
  }
  frame.variables = joined.value_or(before);
  frame.maybe_unbound = std::move(unsure);
  expose_all();
  if (!joined) raise("", "every path through this statement raises an exception");
}

}  // namespace tw::triton
