// Floats to integers, and narrow floats to f32 (`widen`) and back (`narrow`).
#include "cpu/prelude/snippet.hpp"

namespace tw::cpu::snippets {
namespace {

using enum Form;

constexpr std::string_view kSaturate = R"c(
    $F$x least = splat_$F$x($<), beyond = splat_$F$x(($F)2 * ($> / 2 + 1));
    $V r = __builtin_convertvector(blend_$F$x(a < beyond, greater_$F$x(a, least), splat_$F$x(0)), $V);
    return @blend(__builtin_convertvector(a >= beyond, $I), @splat($>), r);)c";

// clang-format off
constexpr Snippet kSnippets[] = {
    {"from_f32", kIntegers, Vector, "$V", "f32$x a", kSaturate},
    {"from_f64", kIntegers, Vector, "$V", "f64$x a", kSaturate},

    {"widen", types(bf16), Vector, "f32$x", "$V a", "return (f32$x)(a << 16);"},
    {"narrow", types(bf16), Vector, "$V", "f32$x a", R"c(
        $V bits = ($V)a;
        return @blend(a == a, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16, @splat(0x7FC0));)c"},

    // Four f16 lanes are half of the least register. Joined through memory, the halves would stall the load.
    {"widen", types(f16), Avx2, "f32$x", "$V a", R"c(
#if $N < 8
        u64x2 whole = {(u64)a, 0};
#else
        $V whole = a;
#endif
        f32$x r;
        __asm__("vcvtph2ps %1, %0" : "=v"(r) : "v"(whole));
        return r;)c"},
    {"narrow", types(f16), Avx2, "$V", "f32$x a", R"c(
        u16 r __attribute__((vector_size($N < 8 ? 16 : 2 * $N)));
        __asm__("vcvtps2ph %2, %1, %0" : "=v"(r) : "v"(a), "n"(0));
        return __builtin_shufflevector(r, r, $[$L]);)c"},
    {"widen", types(f16), Neon, "f32$x", "$V a", R"c(
        f32$x r;
        __asm__("fcvtl %0.4s, %1.4h" : "=w"(r) : "w"(a));
        return r;)c"},
    {"narrow", types(f16), Neon, "$V", "f32$x a", R"c(
        $V r;
        __asm__("fcvtn %0.4h, %1.4s" : "=w"(r) : "w"(a));
        return r;)c"},
    {"widen", types(f16), Vector, "f32$x", "$V a", R"c(
        i32$x bits = __builtin_convertvector(a, i32$x), size = bits & 0x7FFF;
        i32$x normal = (size << 13) + (112 << 23) + ((size >= 0x7C00) & (112 << 23));
        f32$x subnormal = __builtin_convertvector(size, f32$x) * 0x1p-24f;
        return (f32$x)(blend_i32$x(size < 0x400, (i32$x)subnormal, normal) | (i32$x)((u32$x)(bits ^ size) << 16));)c"},
    {"narrow", types(f16), Vector, "$V", "f32$x a",
     "return __builtin_convertvector(round_off_f32$x(a, 15, 10, 15, 0x7C00, 0x7E00), $V);"},

    // Both fp8 types fit into the high bits of an f16.
    {"widen", types(e5m2), Vector, "f32$x", "$V a", "return widen_f16$x(__builtin_convertvector(a << 8, u16$x));"},
    {"widen", types(e4m3), Vector, "f32$x", "$V a", R"c(
        $V size = a & 0x7F;
        $V bits = (a ^ size) << 8 | size << 7 | (($V)(size == 0x7F) & 0x7E00);
        return widen_f16$x(__builtin_convertvector(bits, u16$x)) * 256;)c"},
    {"narrow", types(e5m2), Vector, "$V", "f32$x a", "return round_off_f32$x(a, 7, 2, 15, 0x7B, 0x7F);"},
    {"narrow", types(e4m3), Vector, "$V", "f32$x a", "return round_off_f32$x(a, 7, 3, 7, 0x7E, 0x7F);"},

    {"round_off", types(f32), Vector, "$U", "$V a, int sign, int fraction, int bias, int overflow, int nan", R"c(
        $I size = ($I)a & 0x7FFFFFFF;
        const int dropped = 23 - fraction;
        $I normal = (size - ((127 - bias) << 23) + (1 << (dropped - 1)) - 1 + (size >> dropped & 1)) >> dropped;
        // The last bit of this sum is worth the least subnormal, so the addition does the rounding.
        $I anchor = splat_i32$x((128 - bias + dropped) << 23);
        $I subnormal = ($I)(($V)size + ($V)anchor) - anchor;
        $I r = min_i32$x(blend_i32$x(size < (128 - bias) << 23, subnormal, normal), splat_i32$x(overflow));
        return ($U)blend_i32$x(a == a, r, splat_i32$x(nan)) | ($U)a >> 31 << sign;)c"},
};
// clang-format on

}  // namespace

std::span<const Snippet> conversions() { return kSnippets; }

}  // namespace tw::cpu::snippets
