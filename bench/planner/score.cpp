#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "measure/figures.hpp"
#include "planner/timings.hpp"
#include "runtime/access.hpp"
#include "support/report.hpp"

namespace tw::bench {
namespace {

/// Microseconds, by configuration.
using Timings = std::map<std::string, double, std::less<>>;

struct Verdict {
  Shape shape;
  std::string chosen;
  std::string fastest;
  double of_fastest = 0;
  double of_peer = 0;  ///< 0 if the peer was not timed.
};

std::map<Shape, Timings> read_timings(std::istream& input) {
  std::map<Shape, Timings> timings;
  while (const std::optional<Shape> shape = Shape::read(input)) {
    double microseconds = 0;
    std::string config;
    if (!std::getline(input >> microseconds >> std::ws, config) || microseconds <= 0)
      refuse("a line for {} lacks its time or its configuration", shape->name());
    timings[*shape][config] = microseconds;
  }
  return timings;
}

std::string choice_for(const Shape& shape) {
  // Planning touches no element.
  const Device device = runtime::Access::device(runtime::h100_simulator_backend());
  const Tensor memory = Tensor::empty(device, bf16, {shape.elements()});
  const Matrices matrices(memory, 0, shape);
  return GemmPlan(device, matrices.d, matrices.a, matrices.b).config().to_string();
}

/// Nothing if the choice was not timed.
std::optional<Verdict> judge(const Shape& shape, Timings timings) {
  const auto peer = timings.extract(std::string(kPeer));
  const auto chosen = timings.find(choice_for(shape));
  if (chosen == timings.end()) return std::nullopt;
  const auto fastest = std::min_element(timings.begin(), timings.end(),
                                        [](const auto& a, const auto& b) { return a.second < b.second; });
  return Verdict{shape, chosen->first, fastest->first, fastest->second / chosen->second,
                 peer ? peer.mapped() / chosen->second : 0};
}

void print_worst(std::vector<Verdict> verdicts, std::string_view rival, double Verdict::*ratio) {
  constexpr std::size_t kMostShown = 12;
  std::erase_if(verdicts, [&](const Verdict& verdict) { return verdict.*ratio == 0; });
  if (verdicts.empty()) return;
  std::sort(verdicts.begin(), verdicts.end(), [&](const Verdict& a, const Verdict& b) { return a.*ratio < b.*ratio; });
  std::vector<double> ratios(verdicts.size());
  std::ranges::transform(verdicts, ratios.begin(), ratio);
  fmt::print("\nAgainst {}: a geometric mean of {:.3f} over {} shapes. The worst:\n", rival,
             measure::geometric_mean(ratios), verdicts.size());
  verdicts.resize(std::min(verdicts.size(), kMostShown));
  for (const Verdict& verdict : verdicts) {
    fmt::print("  {:.2f}  {:<22} takes {}; the fastest is {}\n", verdict.*ratio, verdict.shape.name(), verdict.chosen,
               verdict.fastest);
  }
}

}  // namespace

void score(std::istream& timings) {
  std::vector<Verdict> verdicts;
  for (const auto& [shape, times] : read_timings(timings)) {
    if (const std::optional<Verdict> verdict = judge(shape, times)) {
      verdicts.push_back(*verdict);
    } else {
      fmt::print("{} takes {}, which was not timed\n", shape.name(), choice_for(shape));
    }
  }
  print_worst(verdicts, "the fastest candidate", &Verdict::of_fastest);
  print_worst(verdicts, kPeer, &Verdict::of_peer);
}

}  // namespace tw::bench
