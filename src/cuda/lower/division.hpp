#pragma once

#include "cuda/lower/emitter.hpp"

namespace tw::cuda {

/// A Div or a Rem whose divisor many elements share, so that its reciprocal is worked out once. Empty where that is no
/// gain.
std::optional<Operand> divide_by_shared(Emitter& emitter, ir::Fn fn, Operand dividend, Operand divisor);

}  // namespace tw::cuda
