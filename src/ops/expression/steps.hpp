#pragma once

#include "front/tilec/ast.hpp"
#include "ops/expression.hpp"

namespace tw::ops {

std::vector<ExpressionStep> steps_of(const tilec::Expr& root, std::string_view functions);

}  // namespace tw::ops
