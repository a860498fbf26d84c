#pragma once

#include "front/tilec/token.hpp"

namespace tw::tilec {

/// Evaluates the expanded condition of an `#if`, in 64-bit arithmetic. Names that remain count as 0.
bool evaluate_condition(Tokens tokens, const Loc& directive);

}  // namespace tw::tilec
