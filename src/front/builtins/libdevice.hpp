// The functions of CUDA's libdevice, under the names that Triton gives them, are in the table of built-ins: call them
// with call_builtin. Only what a name cannot say is here.
#pragma once

#include "front/emitter.hpp"

namespace tw::front {

enum class Rounding : std::uint8_t { Nearest, TowardZero, Down, Up };

/// Converts floats or integers to the float type `to`. Rounding toward zero never gives an infinity from a finite
/// number.
ir::Value* round_to_float(Emitter& emit, ir::Value* value, DType to, Rounding rounding);

/// The nearest f32 with 10 bits of fraction. Ties go to the even one.
ir::Value* round_to_tf32(Emitter& emit, ir::Value* value);

}  // namespace tw::front
