// The one table of elementwise operations. Every device gives them these meanings:
//  - Integers wrap. x / 0 and x % 0 are 0; MIN / -1 is MIN and MIN % -1 is 0. Division truncates. Float `rem` is fmod.
//  - A shift count is read as unsigned; from the width up it gives 0, or the sign for a signed `shr`.
//  - `min` and `max` skip a NaN operand, `min_nan` and `max_nan` keep it. Which of two zeros they return is open.
//  - f16, bf16 and fp8 compute in f32 and round the result.
//  - `cast`: to bool tests for nonzero. Float to integer truncates and saturates, and NaN gives 0. To a float it rounds
//    once, to nearest even (a 64-bit integer bound for a narrow float rounds to f64 first). fp8 saturates at its
//    largest finite value, infinities included. Which NaN an operation returns is open.
//  - On f32, `div`, `rsqrt`, `exp`, `exp2`, `log` and `log2` may be the hardware's approximations.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "support/dtype.hpp"

namespace tw::ir {

/// The types that an operation's operands may have. Apart from Special, all its operands have one type.
enum class Domain : std::uint8_t {
  Number,   ///< Integers and floats.
  Integer,  ///< Integers.
  Logical,  ///< Integers and bool.
  Float,
  Compare,  ///< Integers, floats and bool; the result is bool.
  Special,  ///< See the operation's own comment.
};

// X(enumerator, name, operands, domain, the C library's function for double, or "")
#define TW_ELEMENTWISE(X)                                                                      \
  X(Add, "add", 2, Number, "")                                                                 \
  X(Sub, "sub", 2, Number, "")                                                                 \
  X(Mul, "mul", 2, Number, "")                                                                 \
  X(Div, "div", 2, Number, "")                                                                 \
  X(Rem, "rem", 2, Number, "fmod")                                                             \
  X(Neg, "neg", 1, Number, "")                                                                 \
  X(Abs, "abs", 1, Number, "fabs")                                                             \
  X(Min, "min", 2, Number, "fmin")                                                             \
  X(Max, "max", 2, Number, "fmax")                                                             \
  X(MinNan, "min_nan", 2, Float, "")                                                           \
  X(MaxNan, "max_nan", 2, Float, "")                                                           \
  X(And, "and", 2, Logical, "")                                                                \
  X(Or, "or", 2, Logical, "")                                                                  \
  X(Xor, "xor", 2, Logical, "")                                                                \
  X(Not, "not", 1, Logical, "")                                                                \
  X(Shl, "shl", 2, Integer, "")                                                                \
  X(Shr, "shr", 2, Integer, "")                                                                \
  X(MulHi, "mul_hi", 2, Integer, "")                                                           \
  X(Popcount, "popcount", 1, Integer, "")                                                      \
  X(Clz, "clz", 1, Integer, "")                                                                \
  X(Eq, "eq", 2, Compare, "")                                                                  \
  X(Ne, "ne", 2, Compare, "")                                                                  \
  X(Lt, "lt", 2, Compare, "")                                                                  \
  X(Le, "le", 2, Compare, "")                                                                  \
  X(Gt, "gt", 2, Compare, "")                                                                  \
  X(Ge, "ge", 2, Compare, "")                                                                  \
  X(Select, "select", 3, Special, "")   /* (bool, a, b): a and b of any one type */            \
  X(Cast, "cast", 1, Special, "")       /* between numbers and bool */                         \
  X(Bitcast, "bitcast", 1, Special, "") /* between types of one size, pointers too; no bool */ \
  X(AddPtr, "add_ptr", 2, Special, "")  /* (pointer, any integer): advances by elements */     \
  X(Fma, "fma", 3, Float, "fma")                                                               \
  X(DivExact, "div_exact", 2, Float, "")                                                       \
  X(Sqrt, "sqrt", 1, Float, "sqrt")                                                            \
  X(Rsqrt, "rsqrt", 1, Float, "")                                                              \
  X(Cbrt, "cbrt", 1, Float, "cbrt")                                                            \
  X(Exp, "exp", 1, Float, "exp")                                                               \
  X(ExpExact, "exp_exact", 1, Float, "exp")                                                    \
  X(Exp2, "exp2", 1, Float, "exp2")                                                            \
  X(Expm1, "expm1", 1, Float, "expm1")                                                         \
  X(Log, "log", 1, Float, "log")                                                               \
  X(LogExact, "log_exact", 1, Float, "log")                                                    \
  X(Log2, "log2", 1, Float, "log2")                                                            \
  X(Log10, "log10", 1, Float, "log10")                                                         \
  X(Log1p, "log1p", 1, Float, "log1p")                                                         \
  X(Pow, "pow", 2, Float, "pow")                                                               \
  X(Sin, "sin", 1, Float, "sin")                                                               \
  X(Cos, "cos", 1, Float, "cos")                                                               \
  X(Tan, "tan", 1, Float, "tan")                                                               \
  X(Asin, "asin", 1, Float, "asin")                                                            \
  X(Acos, "acos", 1, Float, "acos")                                                            \
  X(Atan, "atan", 1, Float, "atan")                                                            \
  X(Atan2, "atan2", 2, Float, "atan2")                                                         \
  X(Sinh, "sinh", 1, Float, "sinh")                                                            \
  X(Cosh, "cosh", 1, Float, "cosh")                                                            \
  X(Tanh, "tanh", 1, Float, "tanh")                                                            \
  X(Asinh, "asinh", 1, Float, "asinh")                                                         \
  X(Acosh, "acosh", 1, Float, "acosh")                                                         \
  X(Atanh, "atanh", 1, Float, "atanh")                                                         \
  X(Erf, "erf", 1, Float, "erf")                                                               \
  X(Erfc, "erfc", 1, Float, "erfc")                                                            \
  X(Tgamma, "tgamma", 1, Float, "tgamma")                                                      \
  X(Lgamma, "lgamma", 1, Float, "lgamma")                                                      \
  X(Hypot, "hypot", 2, Float, "hypot")                                                         \
  X(Remainder, "remainder", 2, Float, "remainder")                                             \
  X(Copysign, "copysign", 2, Float, "copysign")                                                \
  X(Floor, "floor", 1, Float, "floor")                                                         \
  X(Ceil, "ceil", 1, Float, "ceil")                                                            \
  X(Trunc, "trunc", 1, Float, "trunc")                                                         \
  X(Round, "round", 1, Float, "round")                                                         \
  X(Rint, "rint", 1, Float, "rint")

enum class Fn : std::uint8_t {
#define TW_ENUMERATOR(id, ...) id,
  TW_ELEMENTWISE(TW_ENUMERATOR)
#undef TW_ENUMERATOR
};

struct FnInfo {
  std::string_view name;
  int operands;
  Domain domain;
  std::string_view c_function;  ///< Append "f" for float.
};

inline constexpr FnInfo kFnTable[] = {
#define TW_ROW(id, name, operands, domain, c_function) {name, operands, Domain::domain, c_function},
    TW_ELEMENTWISE(TW_ROW)
#undef TW_ROW
};

constexpr const FnInfo& info(Fn fn) { return kFnTable[static_cast<int>(fn)]; }

std::optional<Fn> find_fn(std::string_view name);

/// Whether operands of `type` lie in the domain of `fn`, which is not Special.
bool accepts(Fn fn, DType type);

}  // namespace tw::ir
