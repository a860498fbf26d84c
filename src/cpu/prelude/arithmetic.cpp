// Operations of elementwise.hpp that C has no operator for, or none that is safe. Callers wrap small integers.
#include "cpu/prelude/snippet.hpp"

namespace tw::cpu::snippets {
namespace {

using enum Form;

// clang-format off
constexpr Snippet kSnippets[] = {
    {"splat", kAll, Scalar, "$V", "$T a", "return a;"},
    {"splat", kAll, Vector, "$V", "$T a", "return ($V){$[a]};"},
    {"lanes", types(i32), Vector, "$V", "$T first", "return ($V){$[$L]} + first;"},
    {"any", types(i32), Avx512, "int", "$V m", R"c(
        int signs;
        __asm__("vpmovd2m %1, %%k1; kmovw %%k1, %0" : "=r"(signs) : "v"(m) : "k1");
        return signs != 0;)c"},
    {"any", types(i32), Avx2, "int", "$V m", R"c(
        int signs;
        __asm__("vmovmskps %1, %0" : "=r"(signs) : "x"(m));
        return signs != 0;)c"},
    {"any", types(i32), Vector, "int", "$V m", R"c(
        u64 halves[2] = {0};
        __builtin_memcpy(halves, &m, sizeof m);
        return (halves[0] | halves[1]) != 0;)c"},
    {"wrap", kSigned, Any, "$V", "$V a", "return ($V)(($U)a << (32 - $b)) >> (32 - $b);"},
    {"wrap", kUnsigned, Any, "$V", "$V a", "return a & $>;"},

    // `blend` takes what comparing its operands gives, and `select` takes a bool.
    {"blend", kAll, Scalar, "$V", "int m, $V a, $V b", "return m ? a : b;"},
    {"blend", kAll, Vector, "$V", "$I m, $V a, $V b", "return ($V)((($I)a & m) | (($I)b & ~m));"},
    {"select", kAll, Scalar, "$V", "i32 m, $V a, $V b", "return m ? a : b;"},
    {"select", kAll, Vector, "$V", "i32$x m, $V a, $V b", "return @blend(__builtin_convertvector(m, $I), a, b);"},

    // `lesser` and `greater` give b if either is NaN.
    {"lesser", kReals, Avx2, "$V", "$V a, $V b", R"c(
        $V r;
        __asm__("vmin$p %2, %1, %0" : "=v"(r) : "v"(a), "v"(b));
        return r;)c"},
    {"greater", kReals, Avx2, "$V", "$V a, $V b", R"c(
        $V r;
        __asm__("vmax$p %2, %1, %0" : "=v"(r) : "v"(a), "v"(b));
        return r;)c"},
    {"lesser", kReals, Any, "$V", "$V a, $V b", "return @blend(a < b, a, b);"},
    {"greater", kReals, Any, "$V", "$V a, $V b", "return @blend(a > b, a, b);"},
    {"min", types(i32, u32), Avx2, "$V", "$V a, $V b", R"c(
        $V r;
        __asm__("vpmin$sd %2, %1, %0" : "=v"(r) : "v"(a), "v"(b));
        return r;)c"},
    {"max", types(i32, u32), Avx2, "$V", "$V a, $V b", R"c(
        $V r;
        __asm__("vpmax$sd %2, %1, %0" : "=v"(r) : "v"(a), "v"(b));
        return r;)c"},
    {"min", kIntegers, Any, "$V", "$V a, $V b", "return @blend(a < b, a, b);"},
    {"max", kIntegers, Any, "$V", "$V a, $V b", "return @blend(a > b, a, b);"},
    {"min", kReals, Any, "$V", "$V a, $V b", "return @blend(b == b, @lesser(a, b), a);"},
    {"max", kReals, Any, "$V", "$V a, $V b", "return @blend(b == b, @greater(a, b), a);"},
    {"min_nan", kReals, Any, "$V", "$V a, $V b", "return @blend(b == b, @lesser(b, a), b);"},
    {"max_nan", kReals, Any, "$V", "$V a, $V b", "return @blend(b == b, @greater(b, a), b);"},

    {"abs", kSigned, Any, "$V", "$V a", "return @blend(a < 0, -a, a);"},
    {"abs", kUnsigned, Any, "$V", "$V a", "return a;"},
    {"abs", kReals, Vector, "$V", "$V a", "return ($V)(($U)a << 1 >> 1);"},
    {"copysign", kReals, Vector, "$V", "$V a, $V b", "return @blend(($I)@splat(-0.0), b, a);"},

    // A quotient of 32-bit integers is never so near to a whole number that an f64 would round to it.
    {"div", types(i32), Avx2, "$V", "$V a, $V b", R"c(
        const $I is_odd = (b == 0) | (b == -1);
        const f64$x quotient = __builtin_convertvector(a, f64$x) / __builtin_convertvector(@blend(is_odd, @splat(1), b), f64$x);
        return @blend(is_odd, -a & b, __builtin_convertvector(quotient, $V));)c"},
    {"rem", types(i32), Avx2, "$V", "$V a, $V b", "return a - @div(a, b) * b & b != 0;"},
    {"div", kSigned, Scalar, "$V", "$V a, $V b", "return b == 0 ? 0 : b == -1 ? -a : a / b;"},
    {"rem", kSigned, Scalar, "$V", "$V a, $V b", "return b == 0 || b == -1 ? 0 : a % b;"},
    {"div", kUnsigned, Scalar, "$V", "$V a, $V b", "return b == 0 ? 0 : a / b;"},
    {"rem", kUnsigned, Scalar, "$V", "$V a, $V b", "return b == 0 ? 0 : a % b;"},
    {"shl", kIntegers, Any, "$V", "$V a, $V b",
     "return @blend(($U)b < $b, ($V)(($U)a << (($U)b & ($b - 1))), @splat(0));"},
    {"shr", kSigned, Any, "$V", "$V a, $V b", "return a >> @blend(($U)b < $b, b, @splat($b - 1));"},
    {"shr", kUnsigned, Any, "$V", "$V a, $V b", "return @blend(b < $b, a >> (b & ($b - 1)), @splat(0));"},
    {"mul_hi", types(i8, u8, i16, u16), Any, "$V", "$V a, $V b", "return a * b >> $b;"},
    {"mul_hi", types(u32), Avx2, "$V", "$V a, $V b", R"c(
        $V even, odd;
        __asm__("vpmuludq %2, %1, %0" : "=v"(even) : "v"(a), "v"(b));
        a = __builtin_shufflevector(a, a, $[$L | 1]);
        b = __builtin_shufflevector(b, b, $[$L | 1]);
        __asm__("vpmuludq %2, %1, %0" : "=v"(odd) : "v"(a), "v"(b));
        even = __builtin_shufflevector(even, even, $[$L | 1]);
        return __builtin_shufflevector(even, odd, $[$L + $L % 2 * $N]);)c"},
    {"mul_hi", kSigned, Scalar, "$V", "$V a, $V b", "return (__int128)a * b >> $b;"},
    {"mul_hi", kUnsigned, Scalar, "$V", "$V a, $V b", "return (unsigned __int128)a * b >> $b;"},
    {"popcount", kIntegers, Scalar, "$V", "$V a", "return __builtin_popcountl((u64)a << (64 - $b));"},
    {"clz", kIntegers, Scalar, "$V", "$V a", "return a == 0 ? $b : __builtin_clzl((u64)a << (64 - $b));"},

    {"fma", kReals, Avx2, "$V", "$V a, $V b, $V c", R"c(
        __asm__("vfmadd231$p %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
        return c;)c"},
    {"fma", kReals, Neon, "$V", "$V a, $V b, $V c", R"c(
        __asm__("fmla %0.$a, %1.$a, %2.$a" : "+w"(c) : "w"(a), "w"(b));
        return c;)c"},
    // For dots: fused only where that is quicker.
    {"multiply_add", kReals, Neon, "$V", "$V a, $V b, $V c", "return @fma(a, b, c);"},
    {"multiply_add", kReals, Avx2, "$V", "$V a, $V b, $V c", "return @fma(a, b, c);"},
    {"multiply_add", kAll, Vector, "$V", "$V a, $V b, $V c", "return a * b + c;"},
    // For dots of words, by the type of b.
    {"multiply_words", types(i8), Avx512, "i32$x", "u32$x a, u32$x b, i32$x c", R"c(
        __asm__("vpdpbusd %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
        return c;)c"},
    {"multiply_words", types(i8), Avx2, "i32$x", "u32$x a, u32$x b, i32$x c", R"c(
        __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(c) : "x"(a), "x"(b));
        return c;)c"},
    {"multiply_words", types(u8), Avx2, "i32$x", "u32$x a, u32$x b, i32$x c", "return multiply_words_i8$x(b, a, c);"},
    {"multiply_words", types(i8, u8), Neon, "i32$x", "u32$x a, u32$x b, i32$x c", R"c(
        __asm__("$sdot %0.4s, %1.16b, %2.16b" : "+w"(c) : "w"(a), "w"(b));
        return c;)c"},
    {"multiply_words", types(bf16), Neon, "f32$x", "u32$x a, u32$x b, f32$x c", R"c(
        __asm__("bfdot %0.4s, %1.8h, %2.8h" : "+w"(c) : "w"(a), "w"(b));
        return c;)c"},
    {"multiply_words", types(bf16), Avx512, "f32$x", "u32$x a, u32$x b, f32$x c", R"c(
        __asm__("vdpbf16ps %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
        return c;)c"},
    {"sqrt", kReals, Neon, "$V", "$V a", R"c(
        __asm__("fsqrt %0.$a, %0.$a" : "+w"(a));
        return a;)c"},
    {"sqrt", kReals, Avx2, "$V", "$V a", R"c(
        __asm__("vsqrt$p %0, %0" : "+v"(a));
        return a;)c"},
    {"rsqrt", kReals, Any, "$V", "$V a", "return 1 / @sqrt(a);"},

#define TW_ROUNDING(name, mode, on_arm)                                                                             \
    {name, kReals, Neon, "$V", "$V a", "__asm__(\"" on_arm " %0.$a, %0.$a\" : \"+w\"(a));\nreturn a;"},                \
    {name, kReals, Avx512, "$V", "$V a", "__asm__(\"vrndscale$p %1, %0, %0\" : \"+v\"(a) : \"n\"(" #mode "));\nreturn a;"}, \
    {name, kReals, Avx2, "$V", "$V a", "__asm__(\"vround$p %1, %0, %0\" : \"+x\"(a) : \"n\"(" #mode "));\nreturn a;"}
    TW_ROUNDING("rint", 8, "frintn"),
    TW_ROUNDING("floor", 9, "frintm"),
    TW_ROUNDING("ceil", 10, "frintp"),
    TW_ROUNDING("trunc", 11, "frintz"),
#undef TW_ROUNDING
    // Adds the greatest number below a half, so that nothing short of a tie is carried up.
    {"round", kReals, Avx2, "$V", "$V a", "return @trunc(a + @copysign(($V)(($I)@splat(0.5) - 1), a));"},
};
// clang-format on

}  // namespace

std::span<const Snippet> arithmetic() { return kSnippets; }

}  // namespace tw::cpu::snippets
