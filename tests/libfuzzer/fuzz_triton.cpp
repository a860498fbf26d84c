#include "entry.hpp"
#include "front/triton/triton.hpp"

namespace tw::libfuzzer {
namespace {

using triton::Argument;
using Kind = Argument::Kind;

/// A capital letter is a pointer, a small one a scalar, and a digit a power of two.
Argument argument_for(char letter) {
  const auto type_of = [](int index) { return kAllDTypes[index % std::size(kAllDTypes)]; };
  if (letter >= 'A' && letter <= 'Z')
    return {Kind::Pointer, letter == 'F' ? f32 : letter == 'I' ? i32 : type_of(letter)};
  if (letter >= 'a' && letter <= 'z') return {Kind::Scalar, letter == 'i' ? i32 : type_of(letter), 64};
  if (letter >= '0' && letter <= '9') return {.kind = Kind::Constant, .value = 1 << (letter - '0')};
  if (letter == '(') return {.kind = Kind::Tuple, .items = {argument_for('F'), argument_for('i')}};
  if (letter == '[') {
    const Argument pair{.kind = Kind::Tuple, .items = {argument_for('i'), argument_for('i')}};
    return {Kind::Descriptor, f32, Constant::tuple({16, 16}), {argument_for('F'), pair, pair}};
  }
  if (letter == '.') return {.kind = Kind::Constant, .value = f16};
  return {.kind = letter == '-' ? Kind::Constant : Kind::Omitted};
}

void lower(const triton::Unit& unit, const std::string& kernel, std::string_view letters) {
  const triton::KernelInfo info = unit.describe(kernel);
  std::vector<Argument> arguments;
  for (const triton::ParameterInfo& parameter : info.parameters) {
    Argument argument = argument_for(arguments.size() < letters.size() ? letters[arguments.size()] : ' ');
    if (parameter.is_constexpr && argument.kind > Kind::Constant) argument = argument_for('4');
    arguments.push_back(std::move(argument));
  }
  const bool has_hook = !info.configurations.empty() && info.configurations[0].has_hook;
  const triton::Completed completed = unit.complete(kernel, arguments, has_hook ? std::optional(0) : std::nullopt);
  run_passes(unit.lower(kernel, completed.arguments).function);
}

}  // namespace

/// The first line is a comment with a character for each argument.
void try_input(const std::string& input) {
  const triton::Unit unit({"kernel.py", input}, {});
  const std::string_view first_line = line_of(input, 1);
  unit.check();
  for (const std::string& name : unit.entry_names()) lower(unit, name, first_line.substr(first_line.empty() ? 0 : 1));
}

}  // namespace tw::libfuzzer
