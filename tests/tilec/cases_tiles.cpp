#include "tilec/cases.hpp"

namespace tw::test {

std::vector<Case> tile_cases() {
  // `grid` reads 0, 1, 2, ... in row-major order. An access at FAR from a buffer would fault.
  const std::string helpers = R"(
      __device__ auto grid(const int* in, int rows, int columns) {
        return in[(0 ... rows)[:, newaxis] * columns + 0 ... columns];
      }
      #define FAR(...) ((long)(__VA_ARGS__) << 40)
  )";
  return {
      {"assignment broadcasts and reshapes",
       R"(int v[2] = {in[1 ... 3]}; int rows[2, 2] = v; int column[2, 1] = v; int flat[4] = rows * column;
          int one[1] = in[9]; int scalar = one; float blank[3];
          PUT(rows); PUT(flat); PUT(scalar); PUT(blank); PUT((int[2, 2])column);)",
       {1, 2, 1, 2, 1, 2, 2, 4, 9, 0, 0, 0, 1, 1, 2, 2}},
      {"reductions number the axes of their source",
       R"(auto t = reshape(in[0 ... 24], 2, 3, 4);
          PUT(t[+, :, +]); PUT(t[newaxis, max, min, :]); PUT(t[+, +, +]); PUT(t[:, +, newaxis, max]);
          PUT((t > 20)[+, +, +]); PUT((t > 20)[:, max, max]); PUT((t > 0)[:, min, min]); PUT((-t)[min, min, min]);)",
       {60, 92, 124, 12, 13, 14, 15, 276, 21, 57, 3, 0, 1, 0, 1, -23}},
      {"reductions of floats",
       R"(float v[4] = in[0 ... 4] == 2 ? in[0] * F32_INFINITY : in[0 ... 4] - 5; half h[100] = in[1] + (0 ... 100 == 0) * 2047;
          PUT(v[max]); PUT(v[min]); PUT(h[+]); PUT(sizeof h[+]);)",
       {-2, -5, 2148, 2}},
      {"transpositions",
       R"(auto t = reshape(in[0 ... 12], 2, 3, 2);
          PUT(^grid(in, 2, 3)); PUT(^t); PUT(t[^2, ^1, ^0]);)",
       {0, 3, 1, 4, 2, 5, 0, 6, 1, 7, 2, 8, 3, 9, 4, 10, 5, 11, 0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11},
       helpers},
      {"products",
       R"(auto a = grid(in, 2, 3); auto b = grid(in, 3, 2);
          float acc[2, 2] = 100; acc += (half)a @ (half)b;
          PUT(acc); PUT(2 * (float)a @ (float)b); PUT((double)a @ ^(double)a); PUT(a @ b + 1);)",
       {110, 113, 128, 140, 20, 26, 56, 80, 5, 14, 14, 50, 11, 14, 29, 41},
       helpers},
      {"products of narrow types",
       R"(auto a = grid(in, 2, 3); auto b = grid(in, 3, 2);
          PUT((char)(a * -20) @ (char)b); PUT((uint8)(a * 50) @ (uint8)b); PUT((short)a @ (short)b);
          PUT((bf16)a @ (bf16)b); PUT((e4m3)a @ (e5m2)b); PUT(dot_tf32((float)a, (float)b));)",
       {-200, -260, -560, -800, 500, 650, 1400, 2000, 10, 13, 28, 40, 10, 13, 28, 40, 10, 13, 28, 40, 10, 13, 28, 40},
       helpers},
      {"batch axes of a product come last",
       "PUT((float)reshape(in[0 ... 8], 2, 2, 2) @ (float)reshape(in[1 ... 5], 2, 1, 2));",
       {6, 14, 22, 38}},
      {"masked accesses",
       R"(int i[4] = in[0 ... 4]; bool odd[4] = i % 2;
          PUT(* ? (odd) (in + FAR(!odd) + 10 + i)); PUT(*?(odd)(in + 9)); PUT(*?(in[0] > 0)(in + FAR(1) + i));
          *?(odd & i > 1)(work + i) = 7; *?(!odd)(work + i) += 2; *?(in[0] > 0)work = 9;
          PUT(work[i]);)",
       {0, 11, 0, 13, 0, 9, 0, 9, 0, 0, 0, 0, 2, 0, 2, 7},
       helpers},
      {"each arm of a ternary reads only its own lanes",
       R"(int i[4] = in[0 ... 4];
          PUT(i < 2 ? in[FAR(i >= 2) + i + 10] : -1); PUT(i < 2 ? 0.5f : in[FAR(i < 2) + i]);
          PUT(i > 0 ? (i < 3 ? 2 * in[FAR(i % 3 == 0) + i] : in[FAR(i != 3) + 50]) : in[FAR(i) + 60] + 1);
          PUT(i == 1 ? in[in[FAR(i != 1) + 5] + FAR(i != 1)] : 0); PUT(i > 1 && in[FAR(i <= 1) + i] == 3);
          PUT(i < 2 || in[FAR(i < 2) + i] == 3); PUT(i > 9 ? 1 + in[FAR(1)] : 0); PUT(i > 2 ? 1 : 2);)",
       {10, 11, -1, -1, 0.5, 0.5, 2, 3, 61, 2, 4, 50, 0, 5, 0, 0, 0, 0, 0, 1, 1, 1, 0, 1, 0, 0, 0, 0, 2, 2, 2, 1},
       helpers},
      {"a ternary leaves earlier loads alone",
       R"(int v[2] = in[5 ... 7]; PUT(v > 5 ? v : 0); PUT(v); PUT(v > 5 ? *?(v > 9)(in + v) : 8);)",
       {0, 6, 5, 6, 8, 0}},
      {"the mask of a ternary follows the elements",
       R"(int i[2] = in[0 ... 2]; bool m[2, 2] = i[:, newaxis] == 1 && i == 0;
          PUT(m ? in[FAR(i != 1) + 7][:, newaxis] : 0); PUT(m ? 1 + in[FAR(i != 0) + 7] : 0);
          PUT(m ? ^in[FAR(!^m) + grid(in, 2, 2) + 4] : 0); PUT(m ? grid(in, 2, 2) @ grid(in, 2, 2) : 0);
          PUT(i == 1 ? in[FAR(i[:, newaxis] != 1) + grid(in, 2, 2)][:, +] : 0);
          PUT(i == 1 ? in[FAR(i != 1) + i + 3][+] : 0);)",
       {0, 0, 7, 0, 0, 0, 8, 0, 0, 0, 5, 0, 0, 0, 6, 0, 0, 5, 0, 4},
       helpers},
      {"a ternary masks the functions that it calls",
       R"(int i[4] = in[0 ... 4];
          PUT(i > 1 ? sum_and_mark(in + FAR(i <= 1) + i, in[3], work + i) : -1); PUT(work[i]);)",
       {-1, -1, 9, 12, 0, 0, 1, 1},
       helpers + R"(
          __device__ auto sum_and_mark(auto p, int n, auto mark) {
            typeof(*p + 0) sum = 0;
            for (int j = 0; j < n; j++) sum += p[j];
            *mark = 1;
            return sum;
          })"},
  };
}

}  // namespace tw::test
