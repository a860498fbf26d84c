#include <cmath>

#include "tilec/cases.hpp"

namespace tw::test {

std::vector<Case> builtin_cases() {
  const std::string nan = "#define NAN (in[0] * F32_INFINITY)";
  return {
      {"the grid",
       "PUT(get_program_id(0)); PUT(get_program_id(1 + 1)); PUT(get_num_programs(1)); __debug_barrier();",
       {0, 0, 1}},
      {"min and max",
       R"(int n = in[3]; PUT(max(n++, 0 ... 2 * 5)); PUT(n); PUT(min(-in[1], 1u)); PUT(max(NAN, 1)); PUT(min(1, NAN));
          PUT(fmax(NAN, 1)); PUT(fminf(2, NAN)); PUT(relu(NAN)); PUT(relu(in[1 ... 3] * 3 - 4));
          PUT(clip(in[0 ... 4], 1, 2.5f)); PUT(select(in[0 ... 2], 1.5f, 4)); PUT(*where(in[0], in, in + 6));)",
       {3, 5, 4, 1, NAN, NAN, 1, 2, NAN, 0, 2, 1, 1, 2, 2.5, 4, 1.5, 6},
       nan},
      {"division and its remainders",
       R"(int a[4] = in[7] * (1 - 0 ... 4 % 2 * 2), b[4] = in[2] * (1 - 0 ... 4 / 2 * 2);
          PUT(mod(a, b)); PUT(floor_divide(a, b)); PUT(fmod(a, b)); PUT(mod(a * 1.f, b)); PUT(floor_divide(a * 1., b));
          PUT(mod(in[1], 0)); PUT(mod(in[1] * 1.f, 0)); PUT(fmod(in[1] * 1.f, 0)); PUT(floor_divide(in[1], 0));
          PUT(floor_divide(in[1] * 1., 0.1)); PUT(floor_divide(in[1] * -1.f, 0)); PUT(rmod(in[5], -1));)",
       {1, 1, -1, -1, 3, -4, -4, 3, 1, -1, 1, -1, 1, 1, -1, -1, 3, -4, -4, 3, 0, 0, NAN, 0, 9, -INFINITY, 4}},
      {"64-bit integers stay exact",
       R"(long big = ((long)in[1] << 62) + 1;
          PUT(abs(-big) - big); PUT(mod(-big, 10)); PUT(floor_divide(-big, 2) + big / 2); PUT(floor(big) % 2);
          PUT(power((long)in[3], 39) - 4052555153018976267); PUT(gcd(big - 1, 48L)); PUT(llabs(-big) & 3);
          PUT(mul_hi(big, 12L)); PUT(popcount(big)); PUT(clz(big));)",
       {0, 5, -1, 1, 0, 16, 1, 3, 2, 1}},
      {"functions of integers",
       R"(int v[4] = in[0 ... 4] * 2 - 3;
          PUT(power(v, 3)); PUT(power(v, -3)); PUT(rpow(in[0 ... 4], 2)); PUT(gcd(v * 4, 18)); PUT(lcm(v, -6));
          PUT(sign(v + 1)); PUT(gcd(in[0], 0)); PUT(lcm(in[0], 5)); PUT(mul_hi(-in[1] * 1u, 6u)); PUT(clz(in[0]));
          PUT(left_shift(in[3], 2L)); PUT(right_shift(-in[8], 1)); PUT(square(in[9])); PUT(sign(in[4] * 1u));)",
       {-27, -1, 1, 27, 0, -1, 1, 0, 1, 2, 4, 8, 6, 2, 2, 6, 6, 6, 6, 6, -1, 0, 1, 1, 0, 0, 5, 32, 12, -4, 81, 1}},
      {"operators by name",
       R"(int a = in[6], b = in[3];
          PUT(add(a, b)); PUT(sub(a, b)); PUT(mul(a, b)); PUT(div(a, b)); PUT(rsub(a, b)); PUT(rdiv(b, a));
          PUT(negation(a)); PUT(identity(a)); PUT(bitwise_and(a, b)); PUT(bitwise_or(a, b)); PUT(bitwise_xor(a, b));
          PUT(bitwise_not(a)); PUT(logical_and(a, 0.5)); PUT(logical_or(0, in[0])); PUT(logical_xor(a, b));
          PUT(logical_not(a)); PUT(equal(a, b)); PUT(not_equal(a, b)); PUT(less(a, b)); PUT(less_equal(b, b));
          PUT(greater(a, b)); PUT(greater_equal(b, a)); PUT(labs(-a)); PUT(fabs(-a * 0.25));)",
       {9, 3, 18, 2, -3, 2, -6, 6, 2, 7, 5, -7, 1, 0, 0, 0, 0, 1, 0, 1, 1, 0, 6, 1.5}},
      {"classes of floats",
       R"(int i[5] = in[0 ... 5];
          float v[5] = i == 0 ? NAN : i == 1 ? F32_INFINITY : i == 2 ? -F32_INFINITY : i == 3 ? -0.f : 3;
          PUT(isnan(v) + 2 * isinf(v) + 4 * isposinf((half)v) + 8 * isneginf((double)v) + 16 * isfinite(v) +
              32 * isnormal(v) + 64 * (i > 0 && signbit(v)));
          PUT(sign(v)); PUT(ilogb(v)); PUT(isnan(i)[max] + isinf(i)[max] + isfinite(i)[+]);
          PUT(lround(in[5] * -0.5f)); PUT(llround(in[5] * 0.5)); PUT(lrint(in[5] * 0.5f)); PUT(llrintf(in[7] * 0.5));)",
       {1, 6, 74, 80, 48, NAN, 1, -1, 0, 1, INT32_MIN, INT32_MAX, INT32_MAX, INT32_MIN, 1, 5, -3, 3, 2, 4},
       nan},
      {"ldexp reaches the whole range",
       R"(float one = in[1];
          PUT(ldexp(one * 0x1p-149f, 276)); PUT(ldexpf(one * 0x1.8p127, -276)); PUT(scalbn(one, 1L << 40));
          PUT(ldexp(one * 0x1p1023, -2097)); PUT(ldexp(one * 0, 500)); PUT(ldexp(one * 3, 2.f)); PUT(ldexp(one, NAN));)",
       {0x1p127, 0x1p-148, INFINITY, 0x1p-1074, 0, 12, NAN},
       nan},
      {"scans, gather and reshape",
       R"(auto t = reshape(in[1 ... 7], 2, 3);
          PUT(cumsum(t)); PUT(cumprod((half)t, 0)); PUT(cumsum(in[0 ... 3] > 0)); PUT(gather(t, 2 - 0 ... 2 * 9));
          PUT(gather(t, in[0 ... 3] % 2, 0)); PUT(gather(in[4 ... 8], (long)in[1] << 32)); PUT(extent(t, -2));)",
       {1, 3, 6, 4, 9, 15, 1, 2, 3, 4, 10, 18, 0, 1, 2, 3, 1, 6, 4, 1, 5, 3, 7, 2}},
      {"scalar atomics happen once",
       R"(PUT(atomic_add(work, 6)); PUT(atomic_sub(work, 1)); PUT(atomic_or(work, 8)); PUT(atomic_and(work, 12));
          PUT(atomic_xor(work, 5)); PUT(atomic_max(work, 20)); PUT(atomic_min(work, -3)); PUT(atomic_cas(work, 0, 1));
          PUT(atomic_cas(work, -3, 2)); PUT(atomic_xchg(work, 7)); PUT(atomic_add(work, 1, in[0] > 0)); PUT(*work);)",
       {0, 6, 5, 13, 12, 9, 20, -3, -3, 2, 0, 7}},
      {"atomics on tiles",
       R"(int i[8] = in[0 ... 8]; float* real = (float*)work + 8; half* narrow = (half*)(work + 16);
          atomic_add(work + i % 2, i, i < 7); PUT(work[0 ... 2]);
          atomic_add(float, 8, 1)(real + i / 4, 0.5f, true); atomic_add_half_1x1(narrow + 1, 1.5f, true);
          PUT(real[0 ... 2]); PUT(narrow[0 ... 2]); PUT(atomic_cas(work + 0 ... 2, 12, 1)); PUT(work[0 ... 2]);)",
       {12, 9, 2, 2, 0, 1.5, 12, 9, 1, 9},
       "DECLARATION(float, 8, 1);\nextern void atomic_add_half_1x1(half*, half, bool);"},
      {"atomic min and max of floats",
       R"(float* p[4] = (float*)work + 0 ... 4; float v[4] = 2 - in[0 ... 4] / 2 * 4, w[4] = 3 - in[0 ... 4] % 2 * 6;
          *p = v; PUT(atomic_max(p, w)); PUT(*p); *p = v; atomic_min(p, w); atomic_max(p, NAN); atomic_min(p, -NAN); PUT(*p);
          double* wide = (double*)(work + 8); atomic_min(wide, -1.5); atomic_max(wide, -2.5); PUT(*wide);)",
       {2, 2, -2, -2, 3, 2, 3, -2, 2, -3, -2, -3, -1.5},
       nan},
  };
}

}  // namespace tw::test
