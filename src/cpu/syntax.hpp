// How the generated C spells types, constants and elementwise operations. One lane is a plain scalar.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cpu/compile.hpp"

namespace tw::cpu {

inline constexpr int kCacheLine = 64;

/// The fewest lanes of any vector. With AVX2, vectors of 32-bit lanes always fill some register.
inline int least_lanes(Isa isa) { return isa.has(Feature::Avx2) ? 4 : 2; }

/// Whether the running glibc's libmvec has vector forms of the whole math library.
bool has_vector_math_library(Isa isa);

/// The type of a lane in registers. Small types widen to 32 bits, so that one lane count suits them all: integers by
/// value, bf16 and fp8 as bits, bool as 0 or -1. f16 stays packed, which is how the hardware converts it.
DType lane_type(DType type);

/// "f32" or "f32x8": the C type of that many lanes.
std::string c_type(DType type, int lanes);

/// A call of a helper, such as "exp_f32x8(t1)". The prelude defines whichever helpers a program names.
std::string call(std::string_view helper, DType type, int lanes, const std::vector<std::string>& arguments);

std::string literal(DType type, Bits bits);

/// Converts each lane as C does.
std::string convert(const std::string& value, DType from, DType to, int lanes);

/// Lane i of the result is lane `source(i)` of the lanes of `a` followed by those of `b`.
std::string shuffle(const std::string& a, const std::string& b, int lanes, const std::function<int(int)>& source);

/// The operands are names or calls. `divisor` is the second operand, where that is a constant.
std::string expression(ir::TypedFn fn, const std::vector<std::string>& operands, int lanes,
                       std::optional<Bits> divisor = std::nullopt);

enum class Cache : std::uint8_t { First, Second };

/// Starts to bring a line into that level of cache. Any address will do.
std::string prefetch(const std::string& address, Cache level);

std::string join(const std::vector<std::string>& parts, std::string_view separator);

/// Takes an identifier, a number or else one character off the front of `text`.
std::string_view next_token(std::string_view& text);

/// Lines of C. Indentation is added at the very end.
class Code {
 public:
  template <class... Arguments>
  void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    text_ += fmt::format(format, std::forward<Arguments>(arguments)...);
    text_ += '\n';
  }
  void close() { text_ += "}\n"; }
  void append(const Code& other) { text_ += other.text_; }

  bool empty() const { return text_.empty(); }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

/// Indents each line by the depth of its braces.
std::string indent(std::string_view source);

}  // namespace tw::cpu
