#include "profile/operations/expression.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "support/scalar.hpp"
#include "tilewright/map.hpp"

namespace tw::profile {
namespace {

constexpr std::string_view kNoInputs[] = {
    "true",  "false",    "bool",   "char",   "uchar",    "short",    "ushort", "int",          "uint",  "long",
    "ulong", "unsigned", "signed", "half",   "bfloat16", "float",    "double", "int8",         "int16", "int32",
    "int64", "uint8",    "uint16", "uint32", "uint64",   "INFINITY", "NAN",    "F32_INFINITY", "M_PI"};

bool is_in_word(unsigned char character) {
  return std::isalnum(character) != 0 || character == '_' || character == '.';
}

}  // namespace

std::vector<std::string> free_names(std::string_view expression) {
  std::vector<std::string> names;
  for (auto at = expression.begin(); at != expression.end();) {
    const auto start = std::find_if(at, expression.end(), is_in_word);
    at = std::find_if_not(start, expression.end(), is_in_word);
    const std::string word(start, at);
    const auto next = std::find_if(at, expression.end(), [](char character) { return character != ' '; });
    const bool is_name = !word.empty() && (std::isalpha(static_cast<unsigned char>(word[0])) != 0 || word[0] == '_');
    const bool is_input =
        is_name && (next == expression.end() || *next != '(') && std::ranges::count(kNoInputs, word) == 0;
    if (is_input && std::ranges::count(names, word) == 0) names.push_back(word);
  }
  return names;
}

std::vector<double> evaluate(const std::string& expression, const std::vector<SampledInput>& inputs) {
  const Device interpreter = Device::named("interp");
  const auto size = inputs.empty() ? 1 : std::ssize(inputs.front().values);
  std::vector<Tensor> tensors;
  std::vector<NamedOperand> operands;
  for (const auto& [name, dtype, values] : inputs) {
    const Tensor& tensor =
        tensors.emplace_back(Tensor::empty(interpreter, is_narrow_float(dtype) ? f32 : dtype, {size}));
    for (std::int64_t i = 0; i < size; ++i) {
      write_scalar(tensor.dtype(), static_cast<char*>(tensor.data()) + i * size_of(tensor.dtype()),
                   from_double(tensor.dtype(), values[i]));
    }
    operands.push_back({name, tensor});
  }
  const Tensor results = Tensor::empty(interpreter, f64, {size});
  map(interpreter, results, expression, operands);
  return results.to_vector<double>();
}

double slack_of_expression(double value, const std::vector<SampledInput>& inputs, std::size_t place) {
  double size = std::abs(value);
  bool is_wide = false;
  for (const SampledInput& input : inputs) {
    size += std::abs(input.values[place]);
    is_wide |= input.dtype == f64;
  }
  return 16 * epsilon_of(is_wide ? f64 : f32) * size;
}

}  // namespace tw::profile
