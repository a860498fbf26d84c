#pragma once

#include "front/tilec/ast.hpp"
#include "ops/expression.hpp"

namespace tw::ops {

/// Types a parsed expression by the rules of expressions, and writes it as Tile-C with every conversion spelt out.
Expression translate(const tilec::Expr& root, std::span<const ExpressionInput> inputs, std::string_view name,
                     std::string_view functions);

}  // namespace tw::ops
