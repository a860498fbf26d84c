#include "tilec/cases.hpp"

namespace tw::test {

std::vector<Case> control_cases() {
  return {
      {"conditions of any scalar type",
       R"(if (in[2]) PUT(1); if (in[1] * 0.5f) PUT(2); if (work) PUT(3); if ((long)in[1] << 32) PUT(4);
          if (in[0]) PUT(5); else if (!in[1]) PUT(6); else PUT(7);)",
       {1, 2, 3, 4, 7}},
      {"an arm that is not taken does nothing",
       R"(int n = 0; const int* far = in + (1L << 40);
          PUT(in[0] && ++n); PUT(in[1] || ++n); PUT(in[1] && ++n); PUT(in[0] ? n++ : n--); PUT(n);
          PUT(in[0] && *far); PUT(in[1] ? 4 : *far); PUT(in[0] ? far[0 ... 2] : 5); PUT(0 && ++n); PUT(1 ? n : ++n);
          in[0] && atomic_add(work, 1); in[1] ? (void)(work[1] = 2) : (void)(work[0] = 3); PUT(work[0 ... 2]);)",
       {0, 1, 1, 1, 0, 0, 4, 5, 5, 0, 0, 0, 2}},
      {"loops nest, and scopes end",
       R"(int sum[2] = 0 ... 2; int weight = 1000;
          for (int i = 0; i < in[3]; i++)
            for (int j = 40; j >= 0; j -= in[8]) {
              int weight = i + 1;
              if (j == 16) continue;
              sum += weight * j;
            }
          PUT(sum + weight);)",
       {1624, 1625}},
      {"while, do and break",
       R"(int n = 0; while (n * n < in[50]) n++; PUT(n);
          do n += 10; while (n < in[0]); PUT(n);
          for (;;) { if (++n % 7 == 0) break; } PUT(n);
          do { if (in[1]) break; n = 0; } while (0); PUT(n);
          n = 0; do { if (n++ < 2) continue; n += 10; } while (n < in[20]); PUT(n);)",
       {8, 18, 21, 21, 24}},
      {"a test with effects runs once for each iteration, and not after break",
       R"(int n = in[3], runs = 0; while (n--) runs++; PUT(n); PUT(runs);
          for (n = 0; atomic_add(work, 1) < 9; n++) if (n == in[2]) break;
          PUT(n); PUT(*work);)",
       {-1, 3, 2, 3}},
      {"switch",
       R"(for (int i = 0; i < in[6]; i++) {
            int r = 0;
            switch (i) {
              int shared;
              case 0: shared = 5; r += 1;
              case 1: case 2: r += 10 + shared; break;
              default: r = 7;
              case 4: if (i == 5) continue; r += 100;
            }
            PUT(r);
          })",
       {16, 10, 10, 107, 100}},
      {"a kernel returns early",
       R"(PUT(1); if (in[0]) return; PUT(2);
          for (int i = 0; i < in[9]; i++) for (int j = 0; j < 2; j++) { if (i == 1) return; PUT(3); }
          PUT(4);)",
       {1, 2, 3, 3}},
      {"functions",
       R"(int v[2] = in[1 ... 3];
          PUT(first_above(in, 41, 100)); PUT(first_above(in, 41, 9)); PUT(twice(v)); PUT(v); PUT(twice(1.25f));
          PUT(pick(v, in[0])); PUT(pick(v, in[1])); PUT(halve(7.9)); PUT(total(v)); PUT(total(3));
          set(work, in[0]); set(work + 1, in[4]); PUT(work[0 ... 2]);)",
       {42, -1, 2, 4, 1, 2, 2.5, 1, 2, -1, -1, 3, 3, 3, 0, 4},
       R"(__device__ auto twice(auto v);
          __device__ int first_above(const int* p, int limit, int n) {
            for (int i = 0; i < n; i++) if (p[i] > limit) return i;
            return -1;
          }
          __device__ auto twice(auto v) { v *= 2; return v; }
          typedef float pair[2];
          static inline pair pick(float v[2], bool other) { if (other) return -1; else return v; }
          char halve(int v) { return v / 2; }
          __device__ auto total(auto v) {
            if constexpr (sizeof v > sizeof(int)) return v[+];
            else if constexpr (false) return undeclared;
            else return v;
          }
          void set(int* p, int v) { if (v == 0) return; *p = v; })"},
      {"tiles of pointers go round loops and through branches",
       R"(const int* p[2] = in + 0 ... 2; int sum[2] = 0;
          for (int i = 0; i < in[4]; i++) { sum += *p; if (i % 2) p += 10; else p++; }
          PUT(sum); PUT(*p);)",
       {24, 28, 22, 23}},
  };
}

}  // namespace tw::test
