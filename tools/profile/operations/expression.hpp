// The inputs of an epilogue or a map, and the values that it should give.
#pragma once

#include "profile/operation.hpp"

namespace tw::profile {

/// The names in `expression` that are no function, type or constant, each once.
std::vector<std::string> free_names(std::string_view expression);

/// One input, at each of the sampled places.
struct SampledInput {
  std::string name;
  DType dtype = f32;
  std::vector<double> values;
};

/// By the interpreter, before the rounding to the output's type.
std::vector<double> evaluate(const std::string& expression, const std::vector<SampledInput>& inputs);

/// What fused multiplications and the math functions may add to the error of `value`, at that place.
double slack_of_expression(double value, const std::vector<SampledInput>& inputs, std::size_t place);

}  // namespace tw::profile
