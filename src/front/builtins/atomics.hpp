#pragma once

#include "front/builtins/builtins.hpp"

namespace tw::front {

/// As call_builtin for one of the `atomic_` names, whose arguments are (pointer, [expected,] value[, mask]), but with
/// this order and scope. Minima and maxima take floats too.
ir::Value* call_atomic(Emitter& emit, std::string_view name, ir::Values arguments, ir::MemoryOrder order,
                       ir::MemoryScope scope, const Dialect& dialect);

/// "relaxed", "acquire", "release" or "acq_rel". Any other word is reported at the emitter's place.
ir::MemoryOrder memory_order_named(const Emitter& emit, std::string_view word);

/// "cta", "gpu" or "sys". Likewise.
ir::MemoryScope memory_scope_named(const Emitter& emit, std::string_view word);

}  // namespace tw::front
