#pragma once

#include "front/tilec/ast.hpp"
#include "ops/expression.hpp"

namespace tw::ops {

/// `differentiate`, for an expression that is parsed.
Derivative derivative_of(const tilec::Expr& root, std::string_view functions, std::string_view by,
                         std::string_view seed);

}  // namespace tw::ops
