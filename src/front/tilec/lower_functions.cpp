#include <algorithm>

#include "front/builtins/atomics.hpp"
#include "front/builtins/folds.hpp"
#include "front/tilec/limits.hpp"
#include "front/tilec/lowering.hpp"

namespace tw::tilec {

namespace {

/// Whether a function from numbers to a number is being given a tile.
bool applies_to_elements(const FunctionDef& function, const ir::Values& arguments) {
  const auto is_number = [](const TypeSpec& type) {
    return !type.is_auto && type.model == nullptr && type.indirection == 0 && type.extents.empty() && !type.is_void();
  };
  return (function.result.is_auto || is_number(function.result)) &&
         std::all_of(function.parameters.begin(), function.parameters.end(),
                     [&](const Variable* parameter) { return is_number(parameter->type); }) &&
         std::any_of(arguments.begin(), arguments.end(), [](const ir::Value* value) { return value->type.size() > 1; });
}

}  // namespace

const FunctionDef* find_callee(const Program& program, std::string_view name) {
  const auto found = program.function_by_name.find(name);
  if (found == program.function_by_name.end()) return nullptr;
  return found->second->is_global && (front::is_builtin(name) || is_intrinsic(name)) ? nullptr : found->second;
}

void Lowering::lower_kernel(const FunctionDef& kernel) {
  Frame own{.function = &kernel};
  frames_.push_back(&own);
  for (const Stmt* assertion : program_.assertions) static_assertion(*assertion);
  for (const Variable* parameter : kernel.parameters) {
    const Loc& loc = parameter->loc;
    if (parameter->name.empty()) fail_at(loc, "a kernel's parameter needs a name");
    if (parameter->type.is_auto) fail_at(loc, "a kernel's parameter cannot be auto");
    emit_.set_loc(loc);
    const CType type = resolve(parameter->type);
    if (!type.ir.is_scalar()) fail_at(loc, "a kernel's parameter is a scalar or a pointer, not {}", spell(type.ir));
    const ir::Param param{std::string(parameter->name), parameter->noalias && type.ir.is_pointer(),
                          divisor_of(*parameter, type.ir)};
    bind(*parameter, {emit_.function().add_param(param, type.ir), type.qualifiers});
  }
  function_body();
  frames_.pop_back();
}

Operand Lowering::call(const Expr& expr) {
  std::string_view name = expr.text;
  const FunctionDef* function = find_callee(program_, name);
  if (expr.type != nullptr || (function == nullptr && is_intrinsic(name))) return intrinsic(expr);
  if (function == nullptr) {
    if (name.starts_with("atomic_add")) name = "atomic_add";
    if (name == "calloc") fail_at(expr.loc, "calloc is not supported; pass the table to the kernel as a pointer");
    if (!front::is_builtin(name)) fail_at(expr.loc, "there is no function '{}'", name);
  }
  std::vector<Operand> arguments;
  std::vector<std::string_view> words;  // The order and the scope that may end an atomic's arguments.
  for (const Expr* argument : expr.operands) {
    const bool is_word = function == nullptr && name.starts_with("atomic_") && argument->kind == Expr::Kind::String;
    if (is_word ? count(words) == 2 : !words.empty())
      fail_at(argument->loc, "an atomic ends with its order and its scope");
    if (is_word) {
      words.push_back(argument->text);
    } else {
      arguments.push_back(value(*argument));
    }
  }
  emit_.set_loc(expr.loc);
  ir::Values values;
  for (const Operand& argument : arguments) values.push_back(argument.value);
  if (function != nullptr) {
    if (!applies_to_elements(*function, values)) return inline_call(*function, expr, arguments);
    return {front::map_elements(emit_, values, [&](const ir::Values& elements) {
      for (int i = 0; i < count(elements); ++i) arguments[i].value = elements[i];
      return ir::Values{require_value(inline_call(*function, expr, arguments), expr).value};
    })[0]};
  }
  if (name.starts_with("atomic_") && !values.empty() && values[0]->type.is_pointer() &&
      (arguments[0].qualifiers.constant >> (values[0]->type.indirection - 1) & 1) != 0) {
    fail_at(expr.loc, "cannot write through a pointer to const");
  }
  Operand result{words.empty() ? front::call_builtin(emit_, name, values, kDialect)
                               : front::call_atomic(
                                     emit_, name, values, front::memory_order_named(emit_, words[0]),
                                     front::memory_scope_named(emit_, count(words) > 1 ? words[1] : "gpu"), kDialect)};
  for (const Operand& argument : arguments) {
    if (result.value != nullptr && result.type().is_pointer() && argument.type().is_pointer()) {
      result.qualifiers.constant |= argument.qualifiers.constant;
      result.qualifiers.is_volatile |= argument.qualifiers.is_volatile;
    }
  }
  return result;
}

Operand Lowering::inline_call(const FunctionDef& function, const Expr& expr, const std::vector<Operand>& arguments) {
  if (arguments.size() != function.parameters.size()) {
    fail_at(expr.loc, "'{}' takes {} argument{}, not {}", function.name, function.parameters.size(),
            function.parameters.size() == 1 ? "" : "s", arguments.size());
  }
  for (const Frame* caller : frames_) {
    if (caller->function == &function) {
      fail_at(expr.loc, "'{}' calls itself; functions are inlined, so recursion is not supported", function.name);
    }
  }
  if (count(frames_) > kMaxInliningDepth)
    fail_at(expr.loc, "calls nest too deeply: the limit is {}", kMaxInliningDepth);

  Frame own{.function = &function};
  frames_.push_back(&own);
  for (int i = 0; i < count(arguments); ++i) {
    const Variable& parameter = *function.parameters[i];
    // The arguments that a reduction or a scan passes are written nowhere.
    const Loc& loc = expr.text == function.name ? expr.operands[i]->loc : expr.loc;
    bind(parameter, initial_value(parameter, &arguments[i], loc));
  }
  try {
    const Operand result = function_body();
    frames_.pop_back();
    return result;
  } catch (const KernelError& error) {
    // With auto, the mistake may lie in what was passed.
    throw KernelError(
        fmt::format("{}\n{}: note: in this call of '{}'", error.what(), to_string(expr.loc), function.name),
        error.file(), error.line(), error.column());
  }
}

Operand Lowering::function_body() {
  Frame& own = frame();
  const FunctionDef& function = *own.function;
  if (!function.result.is_auto) own.result = resolve(function.result);
  ir::Value* result = flow_.with_exit([&](Exit exit) {
    own.on_return = exit;
    statements(function.body->children, 0, count(function.body->children));
  });
  if (!own.result || own.result->is_void()) return {};
  if (result == nullptr) fail_at(function.loc, "'{}' ends without returning a value", function.name);
  return {result, own.result->qualifiers};
}

void Lowering::return_statement(const Stmt& stmt) {
  const FunctionDef& function = *frame().function;
  Operand result = stmt.value != nullptr ? expression(*stmt.value) : Operand{};
  std::optional<CType>& type = frame().result;
  emit_.set_loc(stmt.loc);
  if (function.result.is_auto) {
    const CType own = result.value != nullptr ? resolve(function.result, &result) : CType{{}, {.is_void = true}};
    if (type && !type->is_void() && !own.is_void() && type->ir != own.ir) {
      fail_at(stmt.loc, "'{}' returns {} here, but {} before", function.name, spell(own.ir), spell(type->ir));
    }
    if (!type) type = own;
  }
  if (type->is_void() != (result.value == nullptr)) {
    fail_at(stmt.loc, "'{}' must return {} value", function.name, type->is_void() ? "no" : "a");
  }
  if (result.value != nullptr) result = convert(emit_, result, *type, Conversion::Implicit);
  flow_.jump(frame().on_return, result.value);
}

}  // namespace tw::tilec
