// Holds docs/tile-c.md to the compiler.
#include <fstream>
#include <map>
#include <sstream>

#include "front/builtins/builtins.hpp"
#include "tilec/harness.hpp"

namespace tw::test {
namespace {

using testing::Each;
using testing::ElementsAre;

std::string manual() {
  const std::ifstream file("docs/tile-c.md");
  if (!file) throw std::runtime_error("cannot read docs/tile-c.md; run the tests from the root of the repository");
  std::stringstream text;
  text << file.rdbuf();
  return text.str();
}

/// The source of each example, by the name of its kernel.
std::map<std::string, std::string> examples() {
  const std::string text = manual();
  std::map<std::string, std::string> found;
  for (std::size_t at = text.find("```c\n"); at != std::string::npos; at = text.find("```c\n", at)) {
    at += 5;
    const std::string source = text.substr(at, text.find("```", at) - at);
    found[lower(source).name] = source;
  }
  return found;
}

class Manual : public OnEachDevice {};
TW_ON_EACH_DEVICE(Manual);

TEST_P(Manual, ExamplesWork) {
  constexpr std::uint16_t kHalfOne = 0x3C00;
  constexpr std::uint16_t kHalfQuarter = 0x3400;
  const auto sources = examples();
  ASSERT_EQ(sources.size(), 6U) << "each example is run below";

  std::vector<float> x = {1, 2, 3};
  std::vector<float> y(3);
  run(device(), sources.at("scale"), 1, {y, x, 2.f, 3});
  EXPECT_THAT(y, ElementsAre(2, 4, 6));

  std::vector<std::uint16_t> ones(64 * 64, kHalfOne);
  std::vector<std::uint16_t> shares(8);
  run(device(), sources.at("softmax"), 2, {shares, ones, 4});
  EXPECT_THAT(shares, Each(kHalfQuarter));

  std::vector<float> products(64 * 64);
  run(device(), sources.at("matmul"), 1, {products, ones, ones, 64, 64});
  EXPECT_THAT(products, Each(64));

  std::vector<float> total(256);
  std::vector<int> lock(1);
  run(device(), sources.at("accumulate"), 16, {total, lock, products});
  EXPECT_THAT(total, Each(16 * 64));

  std::vector<float> values(96, -4);
  run(device(), sources.at("activate"), 1, {values, 0.25f});
  EXPECT_THAT(values, Each(-1));

  std::vector<float> inputs(256, 1);
  std::vector<float> decays(256, 0.5);
  inputs[0] = 2;
  run(device(), sources.at("recur"), 1, {total, inputs, decays});
  EXPECT_THAT(total, Each(2));
}

TEST(Nvrtc, CompilesTheManualsExamples) {
  TW_SKIP_IF(why_no_nvrtc());
  for (const auto& [name, source] : examples()) compile_for_gpus(source);
}

TEST(Builtins, AreAllInTheManualAndDistinct) {
  const std::string text = manual();
  const std::vector<std::string_view> names = front::builtin_names();
  EXPECT_EQ(std::adjacent_find(names.begin(), names.end()), names.end());
  for (std::string_view name : names) {
    for (const std::string_view rounding : {"_rn", "_rz", "_rd", "_ru"}) {
      if (name.ends_with(rounding)) name.remove_suffix(rounding.size());
    }
    const auto has = [&](const char* end) { return text.find(fmt::format("`{}{}", name, end)) != std::string::npos; };
    EXPECT_TRUE(has("`") || has("(")) << name;
  }
}

}  // namespace
}  // namespace tw::test
