// The f32 functions that kernels use most. The polynomials are weighted minimax fits; the results are within 2 ulp,
// subnormal ones included. Every other function comes from the C library.
#include "cpu/prelude/snippet.hpp"

namespace tw::cpu::snippets {
namespace {

using enum Form;

constexpr TypeSet kF32 = types(f32);

// clang-format off
constexpr Snippet kSnippets[] = {
    // An exponential is (1 + p) * 2^n. Adding 1.5 * 2^23 + 127 rounds to n, and leaves its biased form in the low
    // bits of `shifted`. The polynomials go two terms at a time, as the length of the chain limits the speed.
    {"scale_normal", kF32, Vector, "$V", "$V p, $V shifted", R"c(
        $V power = ($V)(($U)shifted << 23);
        return p * power + power;)c"},
    // The same for any x. The result is 0 from `low` down, where it is not computed: underflow is slow.
    {"scale", kF32, Avx512, "$V", "$V p, $V shifted, $V x, f32 low, f32 high", R"c(
        $V factor = @blend(x <= low, @splat(0), @blend(x >= high, @splat(2), p + 1));
        $V n = @lesser(@splat(129), shifted - 0x1.8000FEp23f);
        __asm__("vscalefps %1, %2, %0" : "=v"(p) : "v"(n), "v"(factor));
        return p;)c"},
    {"scale", kF32, Vector, "$V", "$V p, $V shifted, $V x, f32 low, f32 high", R"c(
        if (__builtin_expect(!any_i32$x(@abs(x) > high * 0.96f), 1)) return @scale_normal(p, shifted);
        $I outside = (x <= low) | (x >= high);
        $U n = ($U)(($I)shifted - 0x4B40007F & ~outside), half = ($U)(($I)n >> 1);
        $V r = (p + 1) * ($V)(half + 127 << 23) * ($V)(n - half + 127 << 23);
        return @blend(outside, ($V)((x > 0) & 0x7F800000), r);)c"},
    {"exp_fraction", kF32, Vector, "$V", "$V a, $V shifted", R"c(
        $V n = shifted - 0x1.8000FEp23f;
        $V r = a - n * 0x1.62E4p-1f - n * 0x1.7F7D1Cp-20f, s = r * r;
        $V p = (0.00138204684f * s + (0.00836925022f * r + 0.0416682847f)) * s + (0.166665167f * r + 0.49999994f);
        return p * s + r;)c"},
    {"exp2_fraction", kF32, Vector, "$V", "$V a, $V shifted", R"c(
        $V r = a - (shifted - 0x1.8000FEp23f), s = r * r;
        $V p = (0.000153264613f * s + (0.00133908063f * r + 0.00961850584f)) * s + (0.0555035993f * r + 0.240226477f);
        return p * s + 0.693147182f * r;)c"},
    {"exp", kF32, Vector, "$V", "$V a", R"c(
        $V shifted = a * 1.44269504f + 0x1.8000FEp23f;
        return @scale(@exp_fraction(a, shifted), shifted, a, -104, 89);)c"},
    {"exp_exact", kF32, Vector, "$V", "$V a", "return @exp(a);"},
    // vreduceps gives 0 for an infinity, and vscalefps then does the rest.
    {"exp2", kF32, Avx512, "$V", "$V a", R"c(
        $V r, result;
        __asm__("vreduceps %2, %1, %0" : "=v"(r) : "v"(a), "i"(0));
        $V p = ((0.000153264613f * r + 0.00133908063f) * r + 0.00961850584f) * r + 0.0555035993f;
        p = @blend(a <= -150, @splat(0), ((p * r + 0.240226477f) * r + 0.693147182f) * r + 1);
        __asm__("vscalefps %1, %2, %0" : "=v"(result) : "v"(a - r), "v"(p));
        return result;)c"},
    {"exp2", kF32, Vector, "$V", "$V a", R"c(
        $V shifted = a + 0x1.8000FEp23f;
        return @scale(@exp2_fraction(a, shifted), shifted, a, -150, 129);)c"},

    // For a = 2^n m with m within sqrt(2) of 1: log(m) times `unit`, plus n times (`high` + `low`).
    {"logarithm", kF32, Vector, "$V", "$V a, f32 unit, f32 high, f32 low", R"c(
        $I tiny = a < 0x1p-126f;
        $I bits = ($I)@blend(tiny, a * 0x1p23f, a) - 0x3F3504F3;
        $V n = __builtin_convertvector((bits >> 23) - (tiny & 23), $V);
        $V f = ($V)((bits & 0x7FFFFF) + 0x3F3504F3) - 1;
        $V p = (((-0.0762317032f * f + 0.129147291f) * f - 0.132475004f) * f + 0.141805962f) * f - 0.166084304f;
        p = (((p * f + 0.200020134f) * f - 0.250016093f) * f + 0.333333254f) * f - 0.499999881f;
        $V r = n * high + (f * unit + (p * (f * f) * unit + n * low));
        r = @blend(a < __builtin_inff(), r, a);
        return ($V)(($I)@blend(a == 0, @splat(-__builtin_inff()), r) | (a < 0));)c"},
    {"log", kF32, Vector, "$V", "$V a", "return @logarithm(a, 1, 0x1.62E4p-1f, 0x1.7F7D1Cp-20f);"},
    {"log_exact", kF32, Vector, "$V", "$V a", "return @log(a);"},
    {"log2", kF32, Vector, "$V", "$V a", "return @logarithm(a, 1.44269504f, 1, 0);"},

    {"tanh", kF32, Vector, "$V", "$V a", R"c(
        $V x = @lesser(@splat(10), @abs(a)), s = x * x;
        $V p = (((-0.0056922962f * s + 0.0206281673f) * s - 0.0537365153f) * s + 0.133314058f) * s - 0.333332807f;
        $V shifted = x * 2.88539008f + 0x1.8000FEp23f, e = @scale_normal(@exp_fraction(x + x, shifted), shifted);
        return @copysign(@blend(x < 0.625f, p * s * x + x, 1 - 2 / (e + 1)), a);)c"},
    // From 1 up, the polynomial is log2(erfc(x)).
    {"erf", kF32, Vector, "$V", "$V a", R"c(
        $V x = @lesser(@splat(4), @abs(a)), s = x * x, t = x - 1;
        $V p = ((7.80690316e-05f * s - 0.00079978531f) * s + 0.0051871622f) * s - 0.0268533472f;
        p = ((p * s + 0.112835787f) * s - 0.37612626f) * s + 0.128379166f;
        $V q = (((0.000126981089f * t - 0.000335718534f) * t - 0.00156819378f) * t + 0.013389986f) * t - 0.0595247895f;
        q = ((q * t - 1.21642339f) * t - 3.8072207f) * t - 2.66841674f;
        $V shifted = q + 0x1.8000FEp23f, complement = @scale_normal(@exp2_fraction(q, shifted), shifted);
        return @copysign(@blend(x < 1, p * x + x, 1 - complement), a);)c"},
};
// clang-format on

}  // namespace

std::span<const Snippet> math() { return kSnippets; }

}  // namespace tw::cpu::snippets
