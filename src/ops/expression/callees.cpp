#include "ops/expression/callees.hpp"

#include "front/tilec/parser.hpp"
#include "front/tilec/preprocessor.hpp"
#include "front/tilec/types.hpp"
#include "support/report.hpp"

namespace tw::ops {
namespace {

constexpr const char* kPath = "<functions>";

[[noreturn]] void refuse_callee(std::string_view name, const Loc& call) {
  fail_at(call, "'{}' does not give a number for each element, so an expression cannot call it", name);
}

}  // namespace

bool defines_function(std::string_view functions, std::string_view name) {
  if (functions.empty()) return false;
  tilec::Program program;
  const tilec::Tokens tokens = tilec::preprocess({kPath, std::string(functions)}, {}, program.text);
  tilec::Parser(tokens, program).parse_file();
  const auto found = program.function_by_name.find(name);
  return found != program.function_by_name.end() && !found->second->is_global;
}

DType builtin_result(std::string_view name, std::span<const DType> arguments, const Loc& call) {
  ir::Function trial;
  for (const DType type : arguments) trial.add_param({}, {type});
  front::Emitter emit(trial);
  emit.set_loc(call);
  const ir::Value* result = front::call_builtin(emit, name, trial.body().args, tilec::kDialect);
  if (result == nullptr || !result->type.is_scalar()) refuse_callee(name, call);
  return result->type.dtype;
}

DType function_result(std::string_view functions, std::string_view name, std::span<const DType> arguments,
                      const Loc& call) {
  const std::string ones = join(arguments, [](DType type) { return fmt::format("({})1", tilec::spell({type})); });
  const std::string text =
      fmt::format("{}\n__global__ void tw_trial(typeof({}({}))* result) {{}}\n", functions, name, ones);
  try {
    const ir::Type result = tilec::Unit({kPath, text}, {}).lower("tw_trial").body().args[0]->type;
    if (result.indirection == 1) return result.dtype;
  } catch (const KernelError& error) {
    // The trial's own line is nothing that the user wrote.
    if (!line_of(text, error.line()).starts_with("__global__ void tw_trial")) throw;
    const std::string_view message = line_of(error.what(), 1);
    fail_at(call, message.substr(message.find("error: ") + 7));
  }
  refuse_callee(name, call);
}

}  // namespace tw::ops
