#pragma once

#include "support/dtype.hpp"

namespace tw::ops {

/// The type of a part of an expression. A weak one comes from literals and scalars alone.
struct NumberType {
  DType dtype = f32;
  bool is_weak = false;
  bool is_scalar = false;  ///< It comes from tensors of no axes, and perhaps from numbers.
};

/// A weak type yields to any other of its own kind or a higher one: bool, integer, real. A scalar one yields likewise
/// to a tensor's.
NumberType promote(NumberType a, NumberType b);

/// What a type becomes when there is no tensor to yield to.
DType default_type(NumberType type);

/// The type in which values of `type` are held while an expression runs.
constexpr DType working_type(DType type) { return is_narrow_float(type) ? f32 : type; }

}  // namespace tw::ops
