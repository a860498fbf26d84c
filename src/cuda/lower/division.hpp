#pragma once

#include "cuda/lower/emitter.hpp"

namespace tw::cuda {

/// A Div or a Rem whose divisor many elements share, so that its reciprocal is worked out once. Empty where that is no
/// gain.
std::optional<Operand> divide_by_shared(Emitter& emitter, ir::Fn fn, Operand dividend, Operand divisor);

/// Emits some code in a place of its choice.
using Placer = std::function<void(const Emitter::Action&)>;

/// The same for 32-bit integers alone. `place_shared` gets the work that depends only on the divisor.
std::optional<Operand> divide_by_reciprocal(Emitter& emitter, ir::Fn fn, Operand dividend, Operand divisor,
                                            const Placer& place_shared);

}  // namespace tw::cuda
