#include <cmath>

#include "tilec/cases.hpp"

namespace tw::test {

std::vector<Case> operator_cases() {
  return {
      {"literals",
       R"(PUT(0x1F); PUT(017); PUT(0b101); PUT('a'); PUT('\n'); PUT('\xff'); PUT(1.5e2); PUT(.25f); PUT(0x1.8p1);
          PUT(0.1f == 0.1); PUT(sizeof 1L); PUT(sizeof 2147483648); PUT(sizeof 0x80000000); PUT(-1 < 0u);
          PUT(-1 < 0x80000000); PUT(-1L < 0u); PUT(18446744073709551615ULL == -1);)",
       {31, 15, 5, 97, 10, -1, 150, 0.25, 3, 0, 8, 8, 4, 0, 0, 1, 1}},
      {"integer arithmetic follows C",
       R"(int v[4] = in[0 ... 4] * 5 - 8;
          PUT(v / 3); PUT(v % 3); PUT(v >> 1); PUT((unsigned)v >> 30); PUT(~v); PUT(!(v - 2)); PUT(+v ^ 1);)",
       {-2, -1, 0, 2, -2, 0, 2, 1, -4, -2, 1, 3, 3, 3, 0, 0, 7, 2, -3, -8, 0, 0, 1, 0, -7, -4, 3, 6}},
      {"nothing traps",
       R"(int lowest = in[1] << 31;
          PUT(in[7] / in[0]); PUT(in[7] % in[0]); PUT(lowest / -in[1]); PUT(in[1] << in[32]); PUT(-in[9] >> in[40]);
          PUT(in[1] << ((long)in[1] << 32)); PUT((int)(in[1] * 1e20f)); PUT((unsigned char)(in[3] * -1.f));
          PUT((int)(in[0] * F32_INFINITY)); PUT(lowest - 1);)",
       {0, 0, -2147483648.0, 0, -1, 0, 2147483647, 0, 0, 2147483647}},
      {"conversions keep the sign",
       R"(int n = -in[7]; long long wide = n; float real = n; bool truth = in[2]; char byte = in[200];
          PUT(wide); PUT(real); PUT((int)(real / 2)); PUT(truth); PUT(byte); PUT((unsigned)n + 0.5);
          PUT(in[3] * 1u + 0.5f); PUT((uint8)byte + (uint8)byte); PUT(-(uint16)in[1]); PUT((bool)(in[1] * 0.25f));)",
       {-7, -7, -3, 1, -56, 4294967289.5, 3.5, 400, -1, 1}},
      {"promotion of floats",
       R"(half h = in[1] * 2048; bf16 b = in[1] * 256; e4m3 e = in[18]; e5m2 big = in[100] * 1e4f;
          PUT(h + 1); PUT(h + 1L); PUT(h + 1.f); PUT(b + 1); PUT(h + b + 1); PUT(e + e + 1); PUT(big);
          PUT(sizeof(h * 0.5)); PUT(sizeof(in[0] ? e : 0)); PUT(sizeof(exp(h))); PUT(sizeof(max(h, 0)));)",
       {2048, 2048, 2049, 256, 2305, 37, 57344, 8, 1, 4, 2}},
      {"NaN is unequal to everything",
       R"(float nan = in[0] * F32_INFINITY;
          PUT(nan != nan); PUT(nan == nan); PUT(nan < 1); PUT(nan >= 1); PUT(!nan); PUT(-F16_INFINITY);)",
       {1, 0, 0, 0, 0, -INFINITY}},
      {"precedence",
       R"(PUT(in[2] * 4 + 0 ... 2); PUT(0 ... 2 * 3); PUT(-2 ... (1 + 0)); PUT(1 + in[2] * 3 << 1 | 1);
          PUT(in[0] ? 1 : in[1] ? 2 : 3); PUT((float[2]) - in[1]); PUT((float[2]) * (in + 5)); PUT(*?(true)in + 1);)",
       {8, 9, 0, 3, -2, -1, 0, 15, 2, -1, -1, 5, 5, 1}},
      {"assignments are expressions",
       R"(int a = in[5], b, c; char narrow;
          PUT(a++); PUT(++a); PUT(a--); PUT(b); b = c = a; PUT(b + c); PUT((a += 2, a * 2)); PUT(narrow = 300);
          a <<= 2; a |= 1; a %= 7; a ^= 6; a &= 6; a *= 1.75; a -= 9; a /= 2; a >>= 1; PUT(a);
          int at = 0; work[at++] += 4; work[0]++; PUT(at); PUT(--*work);)",
       {5, 7, 7, 0, 12, 16, 44, -2, 1, 4}},
      {"pointers",
       R"(const int* p = in + 10; const int* q[2] = p + 0 ... 2 * 3;
          PUT(p[-1]); PUT(*(2 + p)); PUT(*(q - 2u)); PUT(q - in); PUT(in - p); PUT(q > p); PUT(*&p[4]); PUT(*p++);
          PUT(*(const int*)((long)p + 8)); PUT(*(const char*)(const void*)p); PUT(p != 0); PUT(!p);
          PUT(*(in[0 ... 2] == 0 ? p : q)); PUT(p[in[1] > 0]);)",
       {9, 12, 8, 11, 10, 13, -10, 0, 1, 14, 10, 13, 11, 1, 0, 11, 13, 12}},
      {"pointers in memory",
       R"(const int** table = (const int**)work;
          table[0 ... 2] = in + 7 * 1 ... 3;
          PUT(**table); PUT(table[1][1]); PUT(*table[0 ... 2]);)",
       {7, 15, 7, 14}},
      {"offsets do not wrap",
       R"(int big = in[1] << 30;
          PUT((in + big * 4 + 3) - in); PUT((in + 65536 * 65536) - in); PUT(65536 * 65536);)",
       {4294967299.0, 4294967296.0, 0}},
      {"bitcast",
       R"(PUT(bitcast<int>(in[1] * 1.f)); PUT(bitcast<float[2]>((127 + in[0 ... 2]) << 23));
          PUT(bitcast<uint8[4]>(in[1] * 0x04030201)); PUT(bitcast<short[2]>((char)(in[1 ... 5] - 3)));
          PUT(bitcast<unsigned>(-in[1 ... 3]));)",
       {0x3F800000, 1, 2, 1, 2, 3, 4, -2, 256, 4294967295.0, 4294967294.0}},
      {"constants",
       R"(const int twice = 2 * kWidth; enum { kLocal = twice + 1 };
          row r = kBlue; float t[kLocal] = 0; typeof(r) same = r + kHalf;
          static_assert(sizeof t == 20, "five floats");
          PUT(kRed); PUT(kGreen); PUT(same); PUT(extent(t));)",
       {0, 5, 6.5, 6.5, 5},
       R"(enum Colour { kRed, kGreen = 5, kBlue, };
          constexpr int kWidth = 2;
          static const float kHalf = 1.f / kWidth;
          typedef float row[kWidth];)"},
      {"an enumerator belongs to its call",
       "PUT(width('a')); PUT(width(1L));",
       {4, 8},
       "int width(auto v) { enum { kBytes = sizeof v }; return kBytes; }"},
      {"a kernel's own names win",
       R"(int half = in[8] / 2, bf16 = 1; float exp = exp2(in[0]); int v[4] = in[0 ... 4]; int max = v[max];
          PUT(half + bf16); PUT(exp); PUT(max(max, 1)); PUT(in[max]); PUT(gelu(3));)",
       {5, 1, 3, 3, 30},
       "__device__ int gelu(int x) { return 10 * x; }"},
      {"attributes",
       R"(int base __multipleof(8) = in[16]; const int* __restrict__ p __aligned(16) __readonly = in + base;
          volatile int* flag = work; *flag = 3; PUT(p[0 ... 2] + *flag);)",
       {19, 20}},
  };
}

}  // namespace tw::test
