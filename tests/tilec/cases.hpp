// Small kernels with the values that they must give, on every device.
#pragma once

#include <string>
#include <vector>

namespace tw::test {

/// The body of `k(double* out, const int* in, int* work)`. `in[i]` is i for i below 256, which the compiler cannot
/// know, and `work` is 256 zeros. `PUT(v)` appends a scalar, or a tile in row-major order, to `out`.
struct Case {
  std::string name;
  std::string body;
  std::vector<double> expected;
  std::string preamble;  ///< At file scope.
};

std::vector<Case> operator_cases();
std::vector<Case> tile_cases();
std::vector<Case> control_cases();
std::vector<Case> builtin_cases();
std::vector<Case> operation_cases();
std::vector<Case> all_cases();

/// The whole file.
std::string source_of(const Case& one);

}  // namespace tw::test
