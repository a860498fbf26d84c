// The expressions of maps, reductions and epilogues.
#pragma once

#include <span>

#include "tilewright/argument.hpp"
#include "tilewright/operand.hpp"

namespace tw::ops {

struct ExpressionInput {
  std::string name;
  DType dtype = f32;
  /// A number, which takes the type of the tensors that it meets. Its `dtype` is bool, i64, u64 or f64.
  bool is_weak = false;
  /// A tensor of no axes among others that have some. It yields to those of its own kind.
  bool is_scalar = false;
};

ExpressionInput expression_input(const NamedOperand& operand);

inline constexpr float kMinusZero = -0.0F;

struct Expression {
  /// `__device__ auto NAME(float minus_zero, auto v0, auto v1, ...)`, with a parameter for each input, in order. An
  /// argument is a scalar or a tile of the input's type. The result is a `float` where `type` is narrower.
  /// `minus_zero` must come from an argument of the launch, `kMinusZero`, so that no compiler knows it. Adding it
  /// changes no number, but keeps a product from being fused with a sum, at no cost where the two become one
  /// multiply-add. A complex input has two parameters, for its parts. For a complex result there is also
  /// `NAME_imaginary`.
  std::string function;
  DType type = f32;         ///< By PyTorch's promotion.
  std::vector<bool> reads;  ///< For each input.
};

/// Checks `text`, and turns it into a Tile-C function called `name`. None of the user's text is copied into that.
/// `functions` is the user's Tile-C, whose `__device__` functions `text` may call; the caller puts it before the
/// result. A mistake is a KernelError with its column. The context remembers the result.
std::shared_ptr<const Expression> compile_expression(std::string_view text, std::span<const ExpressionInput> inputs,
                                                     std::string_view name, std::string_view functions = {});

struct Derivative {
  std::string text;      ///< An expression, or "" if it is 0 everywhere.
  std::string obstacle;  ///< If there is none, what kind of expression this is, as in "an expression that calls 'f'".
};

/// `seed`, an expression, times the derivative of one that compiles by the input `by`. Slopes go from the root down, so
/// an inner function that is level stops an infinite one. An arm of a choice that is not taken adds nothing, even NaN.
Derivative differentiate(std::string_view text, const std::vector<std::string_view>& inputs, std::string_view functions,
                         std::string_view by, std::string_view seed);

/// The type that PyTorch gives an operation on tensors of these two types.
DType promote(DType a, DType b);

}  // namespace tw::ops
