// A kernel while it is being written. Accesses say how far they reach, and buffers are sized to fit them exactly.
#pragma once

#include "fuzz/engine/sample.hpp"
#include "ir/type.hpp"

namespace tw::fuzz {

using ir::Shape;

/// The least and the greatest value of an integer expression.
struct Range {
  int low = 0;
  int high = 0;

  int span() const { return high - low + 1; }
  Range operator+(Range other) const { return {low + other.low, high + other.high}; }
  Range operator*(int factor) const {
    return factor < 0 ? Range{high * factor, low * factor} : Range{low * factor, high * factor};
  }
};

/// A pointer parameter.
struct Pointer {
  std::string name;
  DType type = i32;
  int buffer = 0;
  int shift = 0;  ///< In elements, from the buffer's first pointer.
};

/// "half", "int8".
std::string_view spelling(DType type);
/// "[4, 8]", or nothing for a scalar.
std::string brackets(const Shape& shape);
/// "(half[4, 8])(value)".
std::string cast(DType type, const Shape& shape, const std::string& value);
/// The subscript that puts a vector on `axis` of a tile: "[:, newaxis]".
std::string along(int axis, int rank);
std::string product(const std::string& a, const std::string& b, bool allows_tf32);

class Draft {
 public:
  explicit Draft(Choices& source) : choices(source) {}

  Choices& choices;
  Sample sample;

  std::string fresh_name(std::string_view prefix) { return fmt::format("{}{}", prefix, names_++); }

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    body_ += std::string(2 * depth_, ' ') + fmt::format(format, std::forward<Args>(args)...) + "\n";
  }
  /// Writes `head { ... }`.
  void block(const std::string& head, const std::function<void()>& body);

  std::string parameter(std::string name, DType type, Bits value);
  /// `value` as a literal, or as a new parameter.
  std::string integer(int value, std::string_view prefix = "n");

  /// A new buffer. If `is_private`, each program has a part of its own, which the pointer starts at.
  Pointer buffer(std::string_view prefix, DType type, Contents contents, bool is_private = false, int skew = 0);
  /// Another parameter that points into the same buffer.
  Pointer alias(const Pointer& pointer, int shift);
  void reach(const Pointer& pointer, Range offsets);

  Sample finish();

 private:
  struct Usage {
    Range offsets;
    bool is_private = false;
    int pointers = 0;
  };

  Pointer add_pointer(std::string_view prefix, int buffer, int shift);
  std::string size_buffers();
  std::string signature();

  std::string body_;
  std::vector<Usage> usages_;
  int depth_ = 1;
  int names_ = 0;
};

}  // namespace tw::fuzz
