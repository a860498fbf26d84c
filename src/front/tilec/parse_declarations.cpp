#include <algorithm>

#include "front/tilec/limits.hpp"
#include "front/tilec/parser.hpp"
#include "support/bits.hpp"

namespace tw::tilec {
namespace {

bool can_come_from_host(const Variable* parameter) {
  return !parameter->type.is_auto && parameter->type.extents.empty();
}

}  // namespace

void Parser::declaration(std::vector<const Stmt*>& statements) {
  const Specifiers shared = specifiers();
  if (accept(";")) return;
  do {
    Variable variable = declarator(shared);
    if (variable.name.empty()) fail_expecting("a name");
    if (shared.is_typedef) {
      declare(variable.name, variable.loc, {.type = &program_.types.emplace_back(variable.type)});
    } else if (peek().is("(")) {
      return function(variable, shared);
    } else {
      const Variable* defined = define_variable(std::move(variable), shared);
      Stmt& statement = make(Stmt::Kind::Declaration, defined->loc);
      statement.variable = defined;
      statements.push_back(&statement);
    }
  } while (accept(","));
  expect(";");
}

const Expr* Parser::initializer() {
  if (!accept("{")) return assignment();
  const Expr* value = assignment();
  if (accept(",") && !peek().is("}")) {
    fail_at(peek().loc, "initializer lists are not supported; a tile is initialized by one expression");
  }
  expect("}");
  return value;
}

const Variable* Parser::define_variable(Variable declared, const Specifiers& specifiers) {
  Variable& variable = program_.variables.emplace_back(std::move(declared));
  if (function_ != nullptr) variable.index = function_->variable_count++;
  declare(variable.name, variable.loc, {.variable = &variable});
  if (accept("=")) variable.initializer = initializer();

  if (variable.type.is_void()) fail_at(variable.loc, "the variable '{}' cannot be void", variable.name);
  if (variable.type.is_auto && variable.initializer == nullptr) {
    fail_at(variable.loc, "'{}' is auto, so it needs an initializer", variable.name);
  }
  const bool outlives_program = function_ == nullptr || specifiers.is_static;
  if (outlives_program && (!variable.type.is_constant() || variable.initializer == nullptr)) {
    fail_at(variable.loc, "'{}' must be const and have an initializer: memory that lasts is passed as a parameter",
            variable.name);
  }
  return &variable;
}

void Parser::parameters(FunctionDef& function) {
  expect("(");
  if (peek().is("void") && peek(1).is(")")) take();
  if (accept(")")) return;
  do {
    if (count(function.parameters) == kMaxParameters) fail_at(peek().loc, "the limit is {} parameters", kMaxParameters);
    Variable& parameter = program_.variables.emplace_back(declarator(specifiers()));
    if (parameter.type.is_void()) fail_at(parameter.loc, "a parameter cannot be void");
    parameter.index = function.variable_count++;
    if (!parameter.name.empty()) declare(parameter.name, parameter.loc, {.variable = &parameter});
    function.parameters.push_back(&parameter);
  } while (accept(","));
  expect(")");
}

void Parser::function(const Variable& head, const Specifiers& specifiers) {
  FunctionDef parsed{.name = head.name, .loc = head.loc, .result = head.type, .is_global = specifiers.is_global};
  open_scope();
  parameters(parsed);
  // A prototype says nothing that is needed: a call finds its function anywhere in the file.
  if (accept(";")) return close_scope();
  if (function_ != nullptr) fail_expecting("';', as a function cannot be defined inside another");

  FunctionDef& function = program_.functions.emplace_back(std::move(parsed));
  if (!program_.function_by_name.emplace(function.name, &function).second) {
    fail_at(function.loc, "the function '{}' is already defined", function.name);
  }
  if (function.is_global && !function.result.is_void()) fail_at(function.loc, "a kernel must return void");
  function.is_kernel =
      function.is_global || (!specifiers.is_helper && !specifiers.is_static && function.result.is_void() &&
                             std::all_of(function.parameters.begin(), function.parameters.end(), can_come_from_host));
  function_ = &function;
  function.body = block();
  function_ = nullptr;
  close_scope();
}

const Stmt* Parser::static_assertion() {
  const Loc loc = take().loc;
  expect("(");
  Stmt& assertion = make(Stmt::Kind::StaticAssert, loc, conditional());
  if (accept(",")) {
    if (peek().kind != Token::Kind::String) fail_expecting("a message in quotes");
    assertion.message = primary()->text;
  }
  expect(")");
  expect(";");
  return &assertion;
}

}  // namespace tw::tilec
