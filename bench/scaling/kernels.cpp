#include "scaling/kernels.hpp"

#include <fmt/core.h>

namespace tw::bench {
namespace {

/// `pattern` once for each number from 1 to `last`, which is its {0}.
std::string series(const char* pattern, int last) {
  std::string text;
  for (int i = 1; i <= last; ++i) text += fmt::format(fmt::runtime(pattern), i) + '\n';
  return text;
}

/// `body` works on `v`, a masked tile of x, which is then stored.
std::string tilec(const std::string& body, const std::string& functions = "", int tile = 1024) {
  return fmt::format(R"({1}
__global__ void k(float* y, float* x, int n) {{
  int i[{2}] = get_program_id(0) * {2} + 0 ... {2};
  float v[{2}] = *?(i < n)(x + i);
  {0}
  *?(i < n)(y + i) = v;
}})",
                     body, functions, tile);
}

std::string triton(const std::string& body, const std::string& functions = "") {
  return fmt::format(R"(import triton, triton.language as tl
{1}
@triton.jit
def k(y, x, n):
  i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
  v = tl.load(x + i, mask=i < n)
{0}
  tl.store(y + i, v, mask=i < n)
)",
                     body, functions);
}

/// `loops` products of `rows` x 64 halves by 64 x 64, each in a loop of its own.
std::string products(int loops, int rows) {
  return fmt::format(
      R"(__global__ void k(float* y, float* x, int n) {{
  half *a = (half*)x, *b = a + n * n;
  int i[{0}, 1] = (get_program_id(0) * {0} + 0 ... {0})[:, newaxis], j[1, 64] = (0 ... 64)[newaxis, :];
  int d[64, 1] = (0 ... 64)[:, newaxis];
  float sum[{0}, 64] = 0;
  {1}
  y[i * n + j] = sum;
}})",
      rows,
      series("for (int at = 0; at < n; at += 64) sum += a[(i + {0} * 64) * n + at + j] @ b[(at + d) * n + j];", loops));
}

}  // namespace

std::vector<Direction> directions() {
  const auto repeated = [](const char* statement) { return [=](int size) { return tilec(series(statement, size)); }; };
  return {
      {"arithmetic statements", 100, repeated("v = v * {0}.5f + exp(v);")},
      {"loads", 30, repeated("v += *?(i < n)(x + i + {0} * n);")},
      {"loads and stores", 30, repeated("*?(i < n)(y + i + {0} * n) = v + *?(i < n)(x + i + {0} * n);")},
      {"steps of two pointers", 30, repeated("x += n; y += n; *?(i < n)(y + i) = v + *?(i < n)(x + i);")},
      {"reductions", 20, repeated("v -= (v * {0})[max];")},
      {"branches", 30, repeated("if (x[{0}] > 0) v = v * {0} + 1;")},
      {"loops", 10, repeated("for (int j = 0; j < n; j += {0}) v += *?(i < n)(x + i + j * n);")},
      {"loops with a dot", 2, [](int size) { return products(size, 64); }},
      {"variables that a loop carries", 20,
       [](int size) {
         return tilec(series("float s{0} = {0};", size) + "for (int j = 0; j < n; ++j) {" +
                      series("s{0} = s{0} * x[j] + 1;", size) + "}" + series("v += s{0};", size));
       }},
      {"inlined calls", 30,
       [](int size) {
         return tilec(series("v = step(v, n + {0});", size),
                      "__device__ auto step(auto v, int n) { if (n < 0) return v; return v > n ? sqrt(v) : v * n; }");
       }},
      {"elements of a reduced tile", 1024, [](int size) { return tilec("v = exp(v - v[max]); v /= v[+];", "", size); }},
      {"rows of a dot", 64, [](int size) { return products(1, size); }},
      {"Triton: unrolled iterations", 30,
       [](int size) {
         return triton(
             fmt::format("  for j in tl.static_range({}):\n    x += n\n    v += tl.load(x + i, mask=i < n - j)", size));
       },
       "kernel.py"},
      {"Triton: branches", 30,
       [](int size) { return triton(series("  v{0} = v + {0}\n  if n > {0}: v = v * v{0}", size)); }, "kernel.py"},
      {"Triton: inlined calls", 30,
       [](int size) {
         return triton(series("  v = step{0}(v, n)", size),
                       series("@triton.jit\ndef step{0}(v, n): return tl.where(v > n, tl.sqrt(v), v * {0})", size));
       },
       "kernel.py"},
  };
}

}  // namespace tw::bench
