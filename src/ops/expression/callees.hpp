// What the functions that an expression calls give, found by trying them on scalars.
#pragma once

#include <span>

#include "support/diagnostics.hpp"
#include "support/dtype.hpp"

namespace tw::ops {

/// Whether the user's Tile-C defines a `__device__` function of that name.
bool defines_function(std::string_view functions, std::string_view name);

// These throw a KernelError unless the function takes such numbers and gives one.
DType builtin_result(std::string_view name, std::span<const DType> arguments, const Loc& call);
DType function_result(std::string_view functions, std::string_view name, std::span<const DType> arguments,
                      const Loc& call);

}  // namespace tw::ops
