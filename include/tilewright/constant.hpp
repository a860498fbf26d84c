#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <vector>

#include "tilewright/dtype.hpp"

namespace tw {

/// A value that is known when a kernel is compiled.
class TW_API Constant {
 public:
  enum class Kind { None, Bool, Integer, Real, Type, String, Tuple, Expression };

  Constant() = default;
  Constant(std::nullptr_t) {}
  template <std::integral T>
  Constant(T value) : kind_(std::same_as<T, bool> ? Kind::Bool : Kind::Integer), integer_(checked(value)) {}
  Constant(double value) : kind_(Kind::Real), real_(value) {}
  Constant(DType type) : kind_(Kind::Type), type_(type) {}
  Constant(std::string text) : kind_(Kind::String), text_(std::move(text)) {}
  Constant(const char* text) : Constant(std::string(text)) {}
  static Constant tuple(std::vector<Constant> items);
  /// Source text, in the kernel's own language. In Python it sees the file's top-level names, so it can name a
  /// @triton.jit function or a module. `string` gives it back.
  static Constant expression(std::string text);

  Kind kind() const { return kind_; }
  /// Each of these throws a CallError for another kind, except that a bool is an integer and an integer is a real.
  std::int64_t integer() const;
  double real() const;
  DType type() const;
  const std::string& string() const;
  const std::vector<Constant>& items() const;

  /// As the command line spells it.
  std::string to_string() const;

  bool operator==(const Constant& other) const;

 private:
  template <class T>
  static std::int64_t checked(T value) {
    if constexpr (std::unsigned_integral<T>) return from_unsigned(value);
    return static_cast<std::int64_t>(value);
  }
  static std::int64_t from_unsigned(std::uint64_t value);
  void expect(bool fits, const char* wanted) const;

  Kind kind_ = Kind::None;
  DType type_ = i32;
  std::int64_t integer_ = 0;
  double real_ = 0;
  std::string text_;
  std::vector<Constant> items_;
};

/// For Tile-C this is a macro: a type becomes its name, a string its bare text, a tuple its items between commas.
/// For Triton it is the value of the parameter of that name, or else of a top-level name.
struct NamedConstant {
  std::string name;
  Constant value;

  bool operator==(const NamedConstant&) const = default;
};

using Constants = std::vector<NamedConstant>;

}  // namespace tw
