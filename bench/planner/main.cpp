// Judges the GEMM planner's cost model. Timings are collected once on a GPU, and any later model is scored without one.
#include <fmt/core.h>

#include <iostream>
#include <vector>

#include "planner/timings.hpp"
#include "support/report.hpp"

namespace {

constexpr std::string_view kUsage = R"(usage: planner_bench COMMAND
  shapes COUNT [SEED]  lists shapes of products
  collect [DEVICE]     times the candidates for each shape of its input, by default on cuda
  score                judges this build's planner by the timings of its input
)";

int number_in(const std::string& word) {
  const std::optional<int> number = tw::parse_number<int>(word);
  if (!number) tw::refuse("'{}' is no whole number", word);
  return *number;
}

bool run(const std::vector<std::string>& words) {
  using namespace tw::bench;
  const auto is = [&](std::string_view command, std::size_t least, std::size_t most) {
    return words.size() >= least && words.size() <= most && words[0] == command;
  };
  if (is("shapes", 2, 3)) {
    list_shapes(number_in(words[1]), words.size() > 2 ? number_in(words[2]) : 0);
  } else if (is("collect", 1, 2)) {
    collect(tw::Device::named(words.size() > 1 ? words[1] : "cuda"), std::cin);
  } else if (is("score", 1, 1)) {
    score(std::cin);
  } else {
    return false;
  }
  return true;
}

}  // namespace

int main(int argc, char** argv) {
  // A run that is stopped keeps the lines before.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  try {
    if (run({argv + 1, argv + argc})) return 0;
    fmt::print(stderr, "{}", kUsage);
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
  }
  return 1;
}
