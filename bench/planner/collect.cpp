#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "harness/turns.hpp"
#include "measure/cublas_lt.hpp"
#include "planner/timings.hpp"
#include "runtime/compile/parallel.hpp"

namespace tw::bench {
namespace {

constexpr std::size_t kMostCandidates = 40;
constexpr int kMostCopies = 48;
constexpr int kTurns = 3;
constexpr double kBurstOperations = 2e11;

std::vector<GemmPlan> prepared_candidates(const Stream& stream, const Matrices& matrices) {
  const GemmPlan chosen(stream, matrices.d, matrices.a, matrices.b);
  std::vector<GemmConfig> configs = chosen.candidates();
  std::erase(configs, chosen.config());
  configs.resize(std::min(configs.size(), kMostCandidates - 1));
  std::vector<GemmPlan> plans{chosen};
  for (const GemmConfig& config : configs) {
    GemmOptions options;
    options.config = config;
    plans.emplace_back(stream, matrices.d, matrices.a, matrices.b, options);
  }
  runtime::in_parallel(plans.size(), [&](std::size_t i) { plans[i].prepare(); });
  return plans;
}

void time_candidates(const Stream& stream, const Shape& shape) {
  const bool is_gpu = !stream.device().uses_host_memory();
  const double bytes = 2.0 * static_cast<double>(shape.elements());
  const int copies = is_gpu ? std::min(copies_to_outrun_cache(stream.device(), bytes), kMostCopies) : 1;
  const Tensor memory = Tensor::filled(stream, bf16, {copies * shape.elements()}, Distribution::gaussian(0, 1));
  std::vector<Matrices> matrices;
  matrices.reserve(copies);
  for (int copy = 0; copy < copies; ++copy) matrices.emplace_back(memory, copy * shape.elements(), shape);

  const std::vector<GemmPlan> plans = prepared_candidates(stream, matrices[0]);
  std::int64_t workspace_bytes = 1;
  for (const GemmPlan& plan : plans)
    workspace_bytes = std::max(workspace_bytes, static_cast<std::int64_t>(plan.workspace_bytes()));
  const Tensor workspace = Tensor::empty(stream, u8, {workspace_bytes});

  const double wanted = kBurstOperations / (2.0 * static_cast<double>(shape.m * shape.n * shape.k));
  const int calls = is_gpu ? copies * static_cast<int>(std::ceil(std::clamp(wanted, 2.0, 24.0) / copies)) : 1;
  std::vector<std::string> names;
  std::vector<Burst> bursts;
  const auto add = [&](std::string name, const std::function<void(const Matrices&)>& multiply) {
    const Work work = [&matrices, multiply](int call) { multiply(matrices[call % matrices.size()]); };
    work(0);
    names.push_back(std::move(name));
    bursts.push_back(measure::make_burst(stream, work, calls, is_gpu, false));
  };
  for (const GemmPlan& plan : plans) {
    add(plan.config().to_string(), [&](const Matrices& each) {
      plan.launch(stream, each.d, each.a, each.b, {workspace.data(), static_cast<std::size_t>(workspace_bytes)});
    });
  }
  if (is_gpu) {
    const measure::CublasProduct peer(stream, {matrices[0].d, matrices[0].a, matrices[0].b});
    add(std::string(kPeer), [peer](const Matrices& each) { peer.run(each.d, each.a, each.b); });
  }
  const std::vector<double> seconds = measure::take_turns(bursts, kTurns);
  for (std::size_t i = 0; i < names.size(); ++i) fmt::print("{} {:.3f} {}\n", shape.name(), seconds[i] * 1e6, names[i]);
}

}  // namespace

void list_shapes(int count, unsigned seed) {
  static constexpr std::int64_t kWidths[] = {256,  512,  768,  1024, 1280, 1536, 2048,  2304,  2560,  3072,
                                             3584, 4096, 5120, 6144, 7168, 8192, 11008, 12288, 13824, 14336};
  // Larger products run in many waves, where the choice matters little and timing takes long.
  constexpr double kMostProducts = 1.5e11;
  std::mt19937 random(seed);
  const auto between = [&](double low, double high) { return low * std::pow(high / low, random() / 0x1p32); };
  const auto width = [&] {
    return random() % 5 == 0 ? std::llround(between(16, 1024)) * 8 : kWidths[random() % std::size(kWidths)];
  };
  while (count > 0) {
    const std::int64_t m = random() % 2 == 0 ? 8 << random() % 11 : std::llround(between(16, 8192));
    const Shape shape{m, width(), width(), random() % 3 != 0};
    if (static_cast<double>(shape.m * shape.n * shape.k) > kMostProducts) continue;
    fmt::print("{}\n", shape.name());
    --count;
  }
}

void collect(Device device, std::istream& shapes) {
  const Stream stream = Stream::create(device);
  while (const std::optional<Shape> shape = Shape::read(shapes)) time_candidates(stream, *shape);
}

}  // namespace tw::bench
