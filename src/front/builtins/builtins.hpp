// The built-in functions, which all front ends share. They report mistakes at the emitter's place.
#pragma once

#include "front/emitter.hpp"

namespace tw::front {

/// What a built-in needs to know of the language that calls it.
struct Dialect {
  /// The type in which two numbers meet. Of one number it is asked with that type twice.
  DType (*common_type)(DType, DType);
  /// For messages.
  std::string (*spell)(const ir::Type&);
};

bool is_builtin(std::string_view name);

/// Without the forms that add an `f` to the name of a real function.
std::vector<std::string_view> builtin_names();

/// Checks, converts and broadcasts the arguments. The result is null if the function has none.
ir::Value* call_builtin(Emitter& emit, std::string_view name, ir::Values arguments, const Dialect& dialect);

/// [M, K, batch...] by [K, N, batch...].
ir::Value* matrix_product(Emitter& emit, ir::Value* a, ir::Value* b, bool allow_tf32, const Dialect& dialect);

/// Shl or Shr in the type of `value`, by a count of any integer type.
ir::Value* shift(Emitter& emit, ir::Fn fn, ir::Value* value, ir::Value* count);

}  // namespace tw::front
