// What can be told of a kernel without its arguments: whether each name resolves, and each construct is supported.
#include <algorithm>

#include "front/triton/kernels.hpp"
#include "front/triton/natives.hpp"
#include "support/nesting.hpp"

namespace tw::triton {
namespace {

using Kind = Expr::Kind;

bool is_method(std::string_view name) {
  const auto has_it = [&](const auto& entry) {
    const std::string_view full = entry.first;
    return full.ends_with(name) && full.size() > name.size() &&
           (full[full.size() - name.size() - 1] == ':' || full.substr(0, full.size() - name.size()) == "tl.");
  };
  return std::any_of(natives().begin(), natives().end(), has_it);
}

/// Checks a function, and then those that it names.
class Checker {
 public:
  Checker(Evaluator& evaluator, std::vector<std::string>& problems) : evaluator_(evaluator), problems_(problems) {
    for (const auto& [name, value] : evaluator.root().names->variables) {
      if (!value.is_record(kAggregateClass) || value.cell->doubt != nullptr) continue;
      for (const auto& member : value.find("__wrapped__")->cell->scope->names->variables) methods_.insert(member.first);
    }
  }

  const std::set<const Stmt*>& seen() const { return seen_; }

  void run(const Object& kernel) {
    enqueue(kernel);
    for (int next = 0; next < count(functions_); ++next) {
      const Object function = functions_[next];
      frame_ = &evaluator_.frame_for(function);
      locals_.clear();
      declare(*function.cell->definition);
      statements(function.cell->definition->body);
    }
  }

 private:
  void enqueue(const Object& function) {
    if (seen_.insert(function.cell->definition).second) functions_.push_back(function);
  }

  void declare(const Stmt& function) {
    for (const Formal& formal : function.formals) locals_.insert(formal.name);
    for (const Stmt* stmt : function.body) locals_.insert(stmt->changes.begin(), stmt->changes.end());
  }

  std::optional<Object> reporting(const Loc& loc, const std::function<Object()>& action) {
    std::string mistake;
    evaluator_.at(loc);
    const std::optional<Object> value = evaluator_.attempt(action, &mistake);
    if (!value && std::find(problems_.begin(), problems_.end(), mistake) == problems_.end())
      problems_.push_back(mistake);
    return value;
  }

  void report(const Loc& loc, const std::string& cause) {
    reporting(loc, [&]() -> Object { fail_at(loc, cause); });
  }

  /// The truth of a test that depends on no argument.
  std::optional<Object> decide(const Expr& test) {
    if (test.kind == Kind::And || test.kind == Kind::Or) {
      const auto settles = [&](const Expr* operand) { return is_decided_as(*operand, test.kind == Kind::Or); };
      if (std::ranges::any_of(test.operands, settles)) return Object::of_bool(test.kind == Kind::Or);
    }
    bool is_global = true;
    const Stmt holder{.value = &test};
    for_each_expression(
        {&holder}, [&](const Expr& part) { is_global &= part.kind != Kind::Name || !locals_.contains(part.text); });
    if (!is_global) return std::nullopt;
    return evaluator_.attempt([&] { return Object::of_bool(is_true(evaluator_, evaluator_.evaluate(test, *frame_))); });
  }

  bool is_decided_as(const Expr& test, bool truth) {
    const std::optional<Object> known = decide(test);
    return known && (known->integer != 0) == truth;
  }

  void statements(const Suite& suite) {
    for (const Stmt* stmt : suite) statement(*stmt);
  }

  void statement(const Stmt& stmt) {
    using enum Stmt::Kind;
    const Nesting nesting(stmt.loc);
    for (const Stmt::Kind kind : {Import, Try, Finally, With, Delete, Declaration, Function, Class, Unsupported}) {
      if (stmt.kind != kind) continue;
      report(stmt.loc, "a kernel cannot have this kind of statement");
      if (kind == Function || kind == Class) return;
      statements(stmt.body);
      return statements(stmt.orelse);
    }
    if (stmt.kind == Raise) return;
    if (const std::optional<Object> known = stmt.kind == If ? decide(*stmt.value) : std::nullopt) {
      return statements(known->integer != 0 ? stmt.body : stmt.orelse);
    }
    if (stmt.kind != If && !stmt.orelse.empty()) report(stmt.loc, "'else' after a loop is not supported in a kernel");
    if (stmt.value != nullptr && !is_ellipsis(stmt)) expression(*stmt.value);
    statements(stmt.body);
    statements(stmt.orelse);
  }

  bool is_global_path(const Expr* expr) const {
    while (expr->kind == Kind::Attribute) expr = expr->operands[0];
    return expr->kind == Kind::Name && !locals_.contains(expr->text);
  }

  std::optional<Object> resolve(const Expr& path) {
    const std::optional<Object> value = reporting(path.loc, [&] {
      const Object found = evaluator_.evaluate(path, *frame_);
      if (evaluator_.is_missing(found)) refuse_unknown(evaluator_, found);
      return found;
    });
    if (value && value->is(Object::Kind::Function) && value->cell->is_jit) enqueue(*value);
    if (value && value->is_record(kAggregateClass)) add_methods(*value->find("__wrapped__")->cell->scope);
    return value;
  }

  void add_methods(const Scope& of_class) {
    for (const auto& [name, member] : of_class.names->variables) {
      methods_.insert(name);
      if (member.is(Object::Kind::Function) && member.cell->is_jit) enqueue(member);
    }
  }

  void expression(const Expr& expr) {
    const Nesting nesting(expr.loc);
    if (is_global_path(&expr)) return static_cast<void>(resolve(expr));
    if (const std::optional<Object> known = expr.kind == Kind::Conditional ? decide(*expr.operands[0]) : std::nullopt) {
      return expression(*expr.operands[known->integer != 0 ? 1 : 2]);
    }
    if (expr.kind == Kind::Unsupported) report(expr.loc, expr.text + " is not supported");
    if (expr.kind == Kind::Walrus) report(expr.loc, "':=' is not supported in a kernel");
    if (expr.kind == Kind::Binary && expr.op == Operator::MatMul) report(expr.loc, "'@' is not supported; use tl.dot");
    if (expr.kind == Kind::Call) call(expr);
    if (expr.kind == Kind::Lambda) {
      declare(*expr.function);
      statements(expr.function->body);
    }
    for (const Expr* clause : expr.operands) {
      if (clause->kind != Kind::Loop) continue;
      const Stmt holder{.value = clause->operands[0]};
      for_each_expression({&holder}, [&](const Expr& target) { locals_.insert(target.text); });
    }
    for (const Expr* operand : expr.operands) {
      expression(*operand);
      if ((expr.kind == Kind::And || expr.kind == Kind::Or) && is_decided_as(*operand, expr.kind == Kind::Or)) return;
    }
  }

  void call(const Expr& expr) {
    const Expr& callee = *expr.operands[0];
    if (!is_global_path(&callee)) {
      if (callee.kind == Kind::Attribute && !is_method(callee.text) && !methods_.contains(callee.text)) {
        report(callee.loc,
               fmt::format("the method '{}' is not supported{}", callee.text, suggestion_for("tl." + callee.text)));
      }
      return;
    }
    const std::optional<Object> function = resolve(callee);
    if (!function || !function->is(Object::Kind::Native)) return;
    Arguments arguments{function->items()};
    for (int i = 1; i < count(expr.operands); ++i) {
      const Expr& argument = *expr.operands[i];
      if (argument.kind == Kind::Star || argument.kind == Kind::DoubleStar) return;
      if (argument.kind == Kind::Keyword) {
        arguments.keywords.emplace_back(argument.text, Object());
      } else {
        arguments.positional.emplace_back();
      }
    }
    reporting(expr.loc, [&] {
      check_arguments(evaluator_, *function->cell->native, function->text(), arguments);
      return Object();
    });
  }

  Evaluator& evaluator_;
  std::vector<std::string>& problems_;
  Objects functions_;
  std::set<const Stmt*> seen_;
  Frame* frame_ = nullptr;
  std::set<std::string_view> locals_;
  std::set<std::string_view> methods_;  ///< Of the aggregates that have been named.
};

/// Reports the kernels that have no top-level name, and those in Gluon, Triton's lower-level language.
void add_unlisted(const Suite& suite, bool is_inner, const std::set<const Stmt*>& checked,
                  std::vector<Finding>& findings) {
  for (const Stmt* stmt : suite) {
    const Nesting nesting(stmt->loc);
    for (const Expr* decorator : stmt->decorators) {
      const Expr& name = decorator->kind == Kind::Call ? *decorator->operands[0] : *decorator;
      if (name.kind != Kind::Attribute || name.text != "jit" || checked.contains(stmt)) continue;
      const std::string& language = name.operands[0]->text;
      if (language != "gluon" && (language != "triton" || !is_inner)) continue;
      const std::string place = to_string(stmt->loc);
      const char* cause =
          language == "gluon"
              ? "Gluon is not supported"
              : "this is defined in a function or a class, so it is not checked; to load it, bind a name to it";
      findings.push_back({std::string(stmt->name), place, true, {fmt::format("{}: error: {}", place, cause)}});
    }
    const bool opens_scope = stmt->kind == Stmt::Kind::Function || stmt->kind == Stmt::Kind::Class;
    for (const Suite* inner : {&stmt->body, &stmt->orelse, &stmt->handler}) {
      add_unlisted(*inner, is_inner || opens_scope, checked, findings);
    }
  }
}

}  // namespace

std::vector<Finding> Unit::check() const {
  const std::vector<std::string> entries = entry_names();
  std::vector<Finding> findings;
  std::set<const Stmt*> checked;
  Evaluator evaluator(*sources_, bindings_, device());
  for (const Definition& definition : find_definitions(evaluator)) {
    Finding finding{std::string(definition.name), to_string(definition.loc)};
    finding.is_entry = std::find(entries.begin(), entries.end(), finding.kernel) != entries.end();
    try {
      evaluator.renew_allowance(1);
      // The file may define it only under a test that is false here.
      const std::optional<Object> value = evaluator.find_global(evaluator.root(), definition.name);
      if (!value || !(value->is(Object::Kind::Function) || value->is(Object::Kind::Unknown))) continue;
      const Object kernel = find_kernel(evaluator, finding.kernel);
      finding.place = to_string(kernel.cell->definition->loc);
      if (finding.is_entry) finding.notices = describe_kernel(evaluator, kernel).notices;
      Checker checker(evaluator, finding.problems);
      checker.run(kernel);
      checked.insert(checker.seen().begin(), checker.seen().end());
    } catch (const KernelError& error) {
      finding.problems.emplace_back(error.what());
    }
    findings.push_back(std::move(finding));
  }
  add_unlisted(sources_->root().body, false, checked, findings);
  return findings;
}

}  // namespace tw::triton
