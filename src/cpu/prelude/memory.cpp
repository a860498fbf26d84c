// Addresses are integers. A mask has 0 or -1 in each i32 lane; lanes that it turns off touch nothing and load as zero.
#include "cpu/prelude/snippet.hpp"

namespace tw::cpu::snippets {
namespace {

using enum Form;

// clang-format off
constexpr Snippet kSnippets[] = {
    {"load", types(boolean), Scalar, "$V", "u64 p", "return -(*(u8*)p != 0);"},
    {"load", types(boolean), Vector, "$V", "u64 p", "return load_u8$x(p) != 0;"},
    {"load", kAll, Scalar, "$V", "u64 p", "return *($E*)p;"},
    {"load", kWidened, Avx2, "$V", "u64 p", R"c(
        $V r;
        __asm__("vpmov$zx$wd %1, %0" : "=v"(r) : "m"(*(const char(*)[$N * $B])p));
        return r;)c"},
    // The load is not in the assembly, which GCC's scheduler for Arm would lift over the test of a mask.
    {"load", kWidened, Neon, "$V", "u64 p", R"c(
        $V r;
#if $B == 1
        __asm__("$sxtl %0.8h, %1.8b; $sxtl %0.4s, %0.4h" : "=w"(r) : "w"(*(const f32*)p));
#else
        __asm__("$sxtl %0.4s, %1.4h" : "=w"(r) : "w"(*(const f64*)p));
#endif
        return r;)c"},
    {"load", kAll, Vector, "$V", "u64 p", R"c(
        $S r;
        __builtin_memcpy(&r, (void*)p, sizeof r);
        return __builtin_convertvector(r, $V);)c"},

    {"store", types(boolean), Any, "void", "u64 p, $V v", "store_u8$x(p, ($U)v & 1);"},
    {"store", kAll, Scalar, "void", "u64 p, $V v", "*($E*)p = v;"},
    {"store", kWidened, Avx512, "void", "u64 p, $V v", R"c(
        __asm__("vpmovd$w %1, %0" : "=m"(*(char(*)[$N * $B])p) : "v"(v));)c"},
    {"store", kWidened, Avx2, "void", "u64 p, $V v", R"c(
        // The first bytes of each half of the register collect its lanes, and then the halves meet.
        const u32 order = $B == 1 ? 0x0C080400 : 0x05040100;
        const $U bytes = {$[$L % 2 ? 0x0D0C0908 : order]};
        __asm__("vpshufb %1, %0, %0" : "+x"(v) : "x"(bytes));
        v = __builtin_shufflevector(v, v, $[($L < $B ? $L : $L + 4 - $B) % $N]);
        __builtin_memcpy((void*)p, &v, $N * $B);)c"},
    {"store", kWidened, Neon, "void", "u64 p, $V v", R"c(
        __asm__("xtn %0.4h, %0.4s" : "+w"(v));
        if ($B == 1) __asm__("xtn %0.8b, %0.8h" : "+w"(v));
        __builtin_memcpy((void*)p, &v, $N * $B);)c"},
    {"store", kAll, Vector, "void", "u64 p, $V v", R"c(
        $S r = __builtin_convertvector(v, $S);
        __builtin_memcpy((void*)p, &r, sizeof r);)c"},

    {"store_past_cache", kAll, Avx2, "void", "u64 p, $V v", R"c(
        __asm__("vmovntdq %1, %0" : "=m"(*(char(*)[$N * $B])p) : "v"(__builtin_convertvector(v, $S)));)c"},

    {"load_masked", types(boolean), Vector, "$V", "u64 p, i32$x m", "return load_masked_u8$x(p, m) != 0;"},
    {"load_masked", types(f16), Avx512, "$V", "u64 p, i32$x m",
     "return __builtin_convertvector(load_masked_u16$x(p, m), $V);"},
    {"load_masked", kWidened, Avx512, "$V", "u64 p, i32$x m", R"c(
        $V r;
        __asm__("vpmovd2m %2, %%k1; vpmov$zx$wd %1, %0%{%%k1%}%{z%}"
                : "=v"(r) : "m"(*(const char(*)[$N * $B])p), "v"(m) : "k1");
        return r;)c"},
    {"load_masked", kWords, Avx512, "$V", "u64 p, i32$x m", R"c(
        $V r;
        __asm__("vpmovd2m %2, %%k1; vmovu$p %1, %0%{%%k1%}%{z%}"
                : "=v"(r) : "m"(*(const char(*)[$N * $B])p), "v"(m) : "k1");
        return r;)c"},
    {"load_masked", kWords, Avx2, "$V", "u64 p, i32$x m", R"c(
        $V r;
        __asm__("vmaskmov$p %1, %2, %0"
                : "=x"(r) : "m"(*(const char(*)[$N * $B])p), "x"(__builtin_convertvector(m, $I)));
        return r;)c"},
    {"load_masked", kAll, Vector, "$V", "u64 p, i32$x m",
     "return !any_i32$x(~m) ? @load(p) : @load_strided_masked(p, $B, m);"},

    {"load_bytes", types(u32), Avx512, "$V", "u64 p, i64 count", R"c(
        $V r;
        const u64 m = count >= $N * $B ? -1 : count <= 0 ? 0 : (1UL << count) - 1;
        __asm__("kmovq %2, %%k1; vmovdqu8 %1, %0%{%%k1%}%{z%}"
                : "=v"(r) : "m"(*(const char(*)[$N * $B])p), "r"(m) : "k1");
        return r;)c"},
    {"load_bytes", types(u32), Vector, "$V", "u64 p, i64 count", R"c(
        if (count >= $N * $B) return @load(p);
        $V r = {0};
        if (count > 0) __builtin_memcpy(&r, (void*)p, count);
        return r;)c"},

    {"store_masked", types(boolean), Vector, "void", "u64 p, $V v, i32$x m", "store_masked_u8$x(p, ($U)v & 1, m);"},
    {"store_masked", types(f16), Avx512, "void", "u64 p, $V v, i32$x m",
     "store_masked_u16$x(p, __builtin_convertvector(v, u32$x), m);"},
    {"store_masked", kWidened, Avx512, "void", "u64 p, $V v, i32$x m", R"c(
        __asm__("vpmovd2m %2, %%k1; vpmovd$w %1, %0%{%%k1%}" : "+m"(*(char(*)[$N * $B])p) : "v"(v), "v"(m) : "k1");)c"},
    {"store_masked", kWords, Avx512, "void", "u64 p, $V v, i32$x m", R"c(
        __asm__("vpmovd2m %2, %%k1; vmovu$p %1, %0%{%%k1%}" : "+m"(*(char(*)[$N * $B])p) : "v"(v), "v"(m) : "k1");)c"},
    {"store_masked", kWords, Avx2, "void", "u64 p, $V v, i32$x m", R"c(
        __asm__("vmaskmov$p %1, %2, %0"
                : "+m"(*(char(*)[$N * $B])p) : "x"(v), "x"(__builtin_convertvector(m, $I)));)c"},
    {"store_masked", kAll, Vector, "void", "u64 p, $V v, i32$x m", R"c(
        if (!any_i32$x(~m)) @store(p, v);
        else @store_strided_masked(p, $B, v, m);)c"},

    // GCC builds such a vector of f16 lane by lane.
    {"load_repeated", types(f16), Avx2, "$V", "u64 p", R"c(
        u16 r __attribute__((vector_size($N < 8 ? 16 : 2 * $N)));
        __asm__("vpbroadcastw %1, %0" : "=v"(r) : "m"(*(const u16*)p));
        return __builtin_shufflevector(r, r, $[$L]);)c"},
    {"load_repeated", kAll, Vector, "$V", "u64 p", "return @splat(load_$D(p));"},
    {"load_strided", kAll, Vector, "$V", "u64 p, i64 step", "return ($V){$[load_$D(p + $L * step)]};"},
    {"store_strided", kAll, Vector, "void", "u64 p, i64 step, $V v", "$[store_$D(p + $L * step, v[$L])];"},
    {"load_strided_masked", kAll, Vector, "$V", "u64 p, i64 step, i32$x m", R"c(
        $V r = {0};
        for (int l = 0; l < $N; ++l) if (m[l]) r[l] = load_$D(p + l * step);
        return r;)c"},
    {"store_strided_masked", kAll, Vector, "void", "u64 p, i64 step, $V v, i32$x m",
     "for (int l = 0; l < $N; ++l) if (m[l]) store_$D(p + l * step, v[l]);"},

    {"gather", kAll, Vector, "$V", "u64$x p", "return ($V){$[load_$D(p[$L])]};"},
    {"scatter", kAll, Vector, "void", "u64$x p, $V v", "$[store_$D(p[$L], v[$L])];"},
    // Lanes that are off go to a spare element, which costs less than a branch that cannot be predicted.
    {"gather_masked", kAll, Vector, "$V", "u64$x p, i32$x m", R"c(
        static const $E zero;
        return @gather(select_u64$x(m, p, splat_u64$x((u64)&zero)));)c"},
    {"scatter_masked", kAll, Vector, "void", "u64$x p, $V v, i32$x m", R"c(
        $E spare;
        @scatter(select_u64$x(m, p, splat_u64$x((u64)&spare)), v);)c"},
    {"pick", kAll, Scalar, "$V", "u64 p, i32$x index", "return @load(p + (i64)index * $B);"},
    // In a table of 16, by the four lowest bits.
    {"look_up", types(f32), Avx2, "$V", "u64 p, i32$x index", R"c(
        $V r, upper;
#if $N == 16
        __asm__("vpermps %2, %1, %0" : "=v"(r) : "v"(index), "m"(*(const char(*)[64])p));
        return r;
#elif $N == 8
        __asm__("vpermps %2, %1, %0" : "=x"(r) : "x"(index), "m"(*(const char(*)[32])p));
        __asm__("vpermps %2, %1, %0" : "=x"(upper) : "x"(index), "m"(*(const char(*)[32])(p + 32)));
        return @select((index & 8) != 0, upper, r);
#else
        return @pick(p, index & 15);
#endif
        )c"},
    {"look_up", types(f32), Any, "$V", "u64 p, i32$x index", "return @pick(p, index & 15);"},
    {"pick", kAll, Vector, "$V", "u64 p, i32$x index", "return ($V){$[pick_$D(p, index[$L])]};"},
};
// clang-format on

}  // namespace

std::span<const Snippet> memory() { return kSnippets; }

}  // namespace tw::cpu::snippets
