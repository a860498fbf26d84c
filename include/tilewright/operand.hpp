#pragma once

#include <variant>

#include "tilewright/constant.hpp"
#include "tilewright/tensor.hpp"

namespace tw {

/// An input of an expression: a tensor, or a number. A number is passed at launch, so another value compiles nothing.
class Operand {
 public:
  Operand(const TensorView& tensor) : value_(tensor) {}
  template <std::integral T>
  Operand(T number) : value_(Constant(number)) {}
  Operand(std::uint64_t number)
      : value_(number <= INT64_MAX ? Constant(number) : Constant::expression(std::to_string(number))) {}
  Operand(unsigned long long number) : Operand(std::uint64_t{number}) {}
  Operand(double number) : value_(Constant(number)) {}

  /// Null for a number.
  const TensorView* tensor() const { return std::get_if<TensorView>(&value_); }
  /// A bool, an integer or a real; or the digits, as an expression, of a u64 beyond i64. Null for a tensor.
  const Constant* number() const { return std::get_if<Constant>(&value_); }

 private:
  std::variant<TensorView, Constant> value_;
};

struct NamedOperand {
  std::string name;
  Operand value;
};

/// Device memory of the caller's, aligned to 16 bytes, that an operator may use until its work has run. What it holds
/// before and after is of no account. An operator that is given none takes memory in stream order.
struct Workspace {
  void* data = nullptr;
  std::size_t bytes = 0;
};

}  // namespace tw
