#include <cmath>

#include "tilec/cases.hpp"

namespace tw::test {

std::vector<Case> operation_cases() {
  const std::string nan = "#define NAN (in[0] * F32_INFINITY)";
  return {
      {"permute and flip",
       R"(auto t = reshape(in[0 ... 6], 1, 2, 3); PUT(permute(t, 2, 0, 1)); PUT(flip(t)); PUT(flip(t, 1));
          PUT(*flip(in + 0 ... 4));)",
       {0, 3, 1, 4, 2, 5, 2, 1, 0, 5, 4, 3, 3, 4, 5, 0, 1, 2, 3, 2, 1, 0}},
      {"join, split and interleave",
       R"(auto a = in[0 ... 3]; auto pairs = join(a, 7); PUT(pairs); PUT(extent(pairs, 1)); PUT(split(pairs, 0));
          PUT(split(reshape((half)-in[0 ... 4], 2, 2), 1)); PUT(interleave(a, a + 0.5f)); PUT(interleave(in[8], 9));
          PUT(*split(join(in + 4, in + 5), 1)); PUT(split(join(a > 0, a > 1), 1));)",
       {0, 7, 1, 7, 2, 7, 2, 0, 1, 2, -1, -3, 0, 0.5, 1, 1.5, 2, 2.5, 8, 9, 5, 0, 0, 1}},
      {"cat",
       R"(auto t = reshape(in[0 ... 4], 2, 2); PUT(cat(t, t + 4, 0)); PUT(cat(t, t + 4)); PUT(cat(in[0 ... 3], in[8 ... 10]));
          PUT(cat(in[0 ... 3], in[5 ... 8]));)",
       {0, 1, 2, 3, 4, 5, 6, 7, 0, 1, 4, 5, 2, 3, 6, 7, 0, 1, 2, 8, 9, 0, 1, 2, 5, 6, 7}},
      {"sorts put NaN last and -0 first",
       R"(auto v = cat(join(-NAN, 0.f), join(-0.f, in[1] * -F32_INFINITY)); PUT(sort(v)); PUT(1 / sort((half)v));
          PUT(sort_descending(v)); PUT(topk(in[0 ... 7] * 3 % 7, 3)); PUT(sort(in[0 ... 3] != 2)); PUT(sort(in[4 ... 5]));)",
       {-INFINITY, 0, 0, NAN, 0, -INFINITY, INFINITY, NAN, NAN, 0, 0, -INFINITY, 6, 5, 4, 0, 1, 1, 4},
       nan},
      {"argmax and argmin take the first of equals and skip NaN",
       R"(auto v = in[0 ... 200] % 70; PUT(argmax(v)); PUT(argmin(-v)); PUT(argmin(v < 5 ? NAN : v)); PUT(argmax(v + NAN));
          PUT(argmax(reshape((half)(in[0 ... 6] % 4), 2, 3), 0)); PUT(argmax(v > 9)); PUT(xor_sum(in[1 ... 7]));)",
       {69, 69, 5, 0, 1, 0, 0, 10, 7},
       nan},
      {"histogram",
       R"(auto v = in[0 ... 10] % 5 - 1; PUT(histogram(v, 3)); PUT(histogram(v, 4, 0 ... 10 < 7));
          PUT(histogram((long)v << 32, 2)); PUT(histogram((char)v, 256)[+]);)",
       {2, 2, 2, 2, 1, 1, 1, 2, 0, 8}},
      // The first two are the known answers that come with Philox's reference code.
      {"Philox",
       R"(PUT(randint4x(in[0], in[0]));
          PUT(philox(0x299f31d0a4093822 + in[0], 0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344));
          PUT(randint(in[0], 0)); PUT(rand(in[0], 0)); PUT(rand4x(in[0], 0) == (rand(0, 0)));
          PUT(randint(5, (long)in[3] << 32 | 2) == gather(philox(5, 2, 3, 0, 0), 0));)",
       {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8, 0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1, 0x6627e8d5,
        static_cast<float>(0x6627e8d5) * 4.6566127342e-10F, 1, 0, 0, 0, 1}},
      {"integer functions of libdevice",
       R"(int one = in[1]; PUT(brev(one * 6u)); PUT(brev((long)one << 60)); PUT(ffs(in[0 ... 5])); PUT(ffs((long)one << 40));
          PUT(byte_perm(0x03020100 * one, 0x07060504, 0x1705)); PUT(mul24(0x1FFFFFF * one, 3)); PUT(sad(-one, 4, 10));
          PUT(hadd(0x7FFFFFFF * one, 0x7FFFFFFE)); PUT(rhadd(-3 * one, 0)); PUT(popc(-one)); PUT(mulhi(one << 30, 8));)",
       {0x60000000, 8, 0, 1, 2, 1, 3, 41, 0x01070005, -3, 15, 0x7FFFFFFE, -1, 32, 2}},
      {"floats as bits",
       R"(float one = in[1]; PUT(float_as_int(-one)); PUT(uint_as_float(in[1] << 30)); PUT(double2hiint(one * 1.));
          PUT(double2loint(1 + one * 0x1p-52)); PUT(hiloint2double(in[1] << 30, 1)); PUT(saturatef(one * (0 ... 4 - 1) * .75f));
          PUT(saturatef(NAN)); PUT(finitef(NAN)); PUT(isfinited(one * 1e300));)",
       {-0x40800000, 2, 0x3FF00000, 1, 2 + 0x1p-51, 0, 0, 0.75, 1, 0, 0, 1},
       nan},
      {"reductions and scans by a function",
       R"(auto t = reshape(in[1 ... 7], 2, 3); PUT(reduce(t, times)); PUT(reduce((char)t, times, 0)); PUT(scan(t, later));
          PUT(reverse_scan(t - 3, later, 1)); PUT(scan(t, times, -2)); PUT(reduce(0 ... 90, in[0 ... 90] % 40, place, top));)",
       {6, 120, 4, 10, 18, 1, 2, 3, 4, 5, 6, -2, -1, 0, 1, 2, 3, 1, 2, 3, 4, 10, 18, 79},
       R"(const int kNone = 0;
          __device__ auto times(auto a, auto b) { return a * b; }
          __device__ int later(int a, int b) { if (b == kNone) return a; return b; }
          __device__ int top(int i, int a, int j, int b) { return max(a, b); }
          __device__ int place(int i, int a, int j, int b) { return a > b || (a == b && i > j) ? i : j; })"},
      {"atomics with an order and a scope",
       R"(atomic_add(work + 0 ... 4 % 2, 3, "acq_rel"); atomic_max(work + 0 ... 2, 9, 0 ... 2 == 1, "release", "sys");
          PUT(atomic_cas(work, 6, 1, "acquire", "cta")); PUT(atomic_xchg(work + 1, 0, "relaxed")); PUT(work[0]);)",
       {6, 9, 1}},
      {"casts with a rounding",
       R"(float x[2] = join(1, -1) * (in[1] + 0x1.8p-11f); PUT(cast_rz<half>(x)); PUT(cast_rd<half>(x)); PUT(cast_ru<bf16>(x));
          PUT(cast_rz<half>(in[1] * 1e9f)); PUT(cast_rz<e5m2>(x * 1.9f)); PUT(cast_ru<e4m3>(x * 1000)); PUT(cast_rz<e4m3>((half)x * 31));)",
       {1, -1, 1, -1 - 0x1p-10, 1 + 0x1p-7, -1, 65504, 1.75, -1.75, 448, -448, 30, -30}},
      {"conversions with a rounding",
       R"(float x[2] = join(2.5f, -2.5f) * in[1]; PUT(float2int_rn(x)); PUT(float2int_rd(x)); PUT(float2ll_ru(x));
          PUT(float2uint_rz(x)); PUT(int2float_ru(in[1] + (1 << 24))); PUT(ll2double_rz((1L << 60) - in[1]));
          PUT(ull2float_rd(-(unsigned long)in[1])); PUT(double2float_rd(in[1] * -1e-60));
          PUT(double2float_rz(in[1] * 1e60));)",
       {2, -2, 2, -3, 3, -2, 2, 0, 0x1p24 + 2, 0x1p60 - 128, 0x1p64 - 0x1p40, -0x1p-149, 0x1.fffffep127}},
  };
}

}  // namespace tw::test
