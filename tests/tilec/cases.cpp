#include "tilec/cases.hpp"

namespace tw::test {

std::vector<Case> all_cases() {
  std::vector<Case> cases;
  for (const auto family : {operator_cases, tile_cases, control_cases, builtin_cases, operation_cases}) {
    for (Case& one : family()) cases.push_back(std::move(one));
  }
  return cases;
}

std::string source_of(const Case& one) {
  return R"(
    __device__ double* put(double* at, auto v) {
      const int n = sizeof((char)v);
      at[0 ... n] = reshape((double)v, n);
      return at + n;
    }
    #define PUT(...) out = put(out, __VA_ARGS__)
  )" + one.preamble +
         "\n__global__ void k(double* out, const int* in, int* work) {\n" + one.body + "\n}\n";
}

}  // namespace tw::test
