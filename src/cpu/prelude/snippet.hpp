// A snippet is a C function written once for many element types and lane counts. In its text:
//   $V  the lanes as registers hold them     $T  one such lane       $I, $U  signed and unsigned lanes of that width
//   $S  the lanes as memory holds them       $E  one such element    $B, $b  an element's bytes and bits
//   $D  the element type's name              $N  the lane count      $x      "x8" for 8 lanes, nothing for one
//   $<, $>  the least and greatest integer   $F  the type that ends the snippet's name
//   $p  "ps" or "pd"     $w  the element's size as "b", "w", "d" or "q"     $z  "s" or "z", for how it extends
//   $a  "4s" or "2d", as Arm names a register's lanes            $s  "s" or "u", for whether it is signed
//   $[text]  the text for each lane $L, with commas between       @name  that helper, for the same type and lanes
// Instructions are inline assembly wherever GCC and Clang have no builtin in common.
#pragma once

#include <span>
#include <string_view>

#include "cpu/compile.hpp"

namespace tw::cpu::snippets {

using TypeSet = unsigned;

template <class... Types>
constexpr TypeSet types(Types... each) {
  return ((1U << static_cast<int>(each)) | ...);
}

inline constexpr TypeSet kSigned = types(i8, i16, i32, i64);
inline constexpr TypeSet kUnsigned = types(u8, u16, u32, u64);
inline constexpr TypeSet kIntegers = kSigned | kUnsigned;
inline constexpr TypeSet kReals = types(f32, f64);
inline constexpr TypeSet kWords = types(i32, u32, f32, i64, u64, f64);
inline constexpr TypeSet kWidened = types(i8, u8, i16, u16, bf16, e4m3, e5m2);
inline constexpr TypeSet kAll = ~0U;

/// Where a snippet applies. A helper with no scalar form uses one lane of a vector, and one with no vector form goes
/// lane by lane. The rest stand for vectors where there is that feature, and Neon for those that fill a register.
enum class Form : std::uint8_t { Any, Scalar, Vector, Avx2, Avx512, Neon };

struct Snippet {
  std::string_view name;
  TypeSet types;
  Form form;
  std::string_view result;
  std::string_view parameters;
  std::string_view body;
};

// Of several that apply, the first is taken.
std::span<const Snippet> memory();
std::span<const Snippet> arithmetic();
std::span<const Snippet> conversions();
std::span<const Snippet> math();

}  // namespace tw::cpu::snippets
