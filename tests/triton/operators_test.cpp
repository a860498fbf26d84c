// Holds each operator, on each pair of types, to what Triton's own compiler gave. See make_operator_table.py.
#include <fmt/core.h>

#include "support/files.hpp"
#include "support/scalar.hpp"
#include "support/text.hpp"
#include "triton/harness.hpp"

namespace tw::triton {
namespace {

/// "TYPE:VALUE", "TYPE" or a literal.
struct Entry {
  std::optional<DType> dtype;
  std::string text;

  explicit Entry(std::string_view word) : dtype(parse_dtype(word.substr(0, word.find(':')))) {
    if (!dtype || word.find(':') != std::string_view::npos) text = word.substr(word.find(':') + 1);
  }

  Bits bits() const {
    if (is_float(*dtype)) return from_double(*dtype, std::stod(text));
    return is_signed(*dtype) ? static_cast<Bits>(std::stoll(text)) : std::stoull(text);
  }
};

/// Typed operands are loaded, so that nothing is folded. Literals stay constants.
constexpr const char* kProbe = R"(
@triton.jit
def apply(a, b):
    return {}

@triton.jit
def probe(out, a, b, A: tl.constexpr, B: tl.constexpr, WANTED: tl.constexpr):
    result = apply(A if a is None else tl.load(a), B if b is None else tl.load(b))
    tl.static_assert(WANTED is None or result.dtype == WANTED, f"the type is {{result.dtype}}")
    tl.store(out.to(tl.pointer_type(result.dtype)), result)
)";

void check(const Kernel& probe, const Entry& left, const Entry& right, std::string_view expected) {
  const Device device = Device::named("interp");
  Bits out = 0;
  std::array<Bits, 2> memory{};
  std::vector<Arg> args = {&out, nullptr, nullptr, nullptr, nullptr, nullptr};
  for (int side = 0; side < 2; ++side) {
    const Entry& operand = side == 0 ? left : right;
    if (operand.dtype) {
      memory[side] = operand.bits();
      args[1 + side] = TensorView(device, &memory[side], *operand.dtype, {1});
    } else {
      args[3 + side] = Constant::expression(operand.text);
    }
  }
  const Entry result(expected);
  if (expected == "!") {
    // Triton cannot make a constant of an fp8 type. Here it takes the tensor's type, as with any other float.
    if ((!left.dtype && is_fp8(*right.dtype)) || (!right.dtype && is_fp8(*left.dtype))) return;
    EXPECT_THROW(probe.launch(device, 1, args), KernelError);
    return;
  }
  args[5] = *result.dtype;
  ASSERT_EQ(test::error_of([&] { probe.launch(device, 1, args); }), "no error");
  if (result.text.empty()) return;
  EXPECT_EQ(format_scalar(*result.dtype, canonical(*result.dtype, out)), format_scalar(*result.dtype, result.bits()));
}

TEST(Operators, GiveTritonsTypesAndValues) {
  const std::string table = read_file("tests/triton/operators.txt").value();
  std::optional<Kernel> probe;
  std::string_view expression;
  std::vector<std::string_view> rights;
  int cases = 0;
  for (const std::string_view line : split(table, '\n')) {
    const std::vector<std::string_view> words = split(line, ' ');
    if (line.empty() || line.starts_with('#')) continue;
    if (words[0] == "=") {
      expression = line.substr(2);
      probe = module_of(fmt::format(kProbe, expression)).kernel("probe");
    } else if (words[0] == "b") {
      rights = words;
    } else {
      for (std::size_t column = 1; column < words.size(); ++column) {
        if (words[column] == "-") continue;
        SCOPED_TRACE(fmt::format("{} with a = {}, b = {}", expression, words[0], rights[column]));
        check(*probe, Entry(words[0]), Entry(rights[column]), words[column]);
        ++cases;
      }
    }
  }
  EXPECT_EQ(cases, 20 * (20 * 20 - 5 * 5) + 3 * 15);
}

}  // namespace
}  // namespace tw::triton
