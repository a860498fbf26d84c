// tw::gemm on the CPU, untuned. bench/pytorch/gemm.py has the GPU's rows.
#include <fmt/core.h>

#include <omp.h>

#include <chrono>
#include <cmath>
#include <thread>

#include "harness/checks.hpp"
#include "harness/suite.hpp"
#include "measure/blas.hpp"
#include "support/report.hpp"
#include "tilewright/copy.hpp"
#include "tilewright/gemm.hpp"

namespace tw::bench {
namespace {

struct Shape {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  bool b_by_columns;

  std::string name() const { return fmt::format("{} {}x{}x{}", b_by_columns ? "NT" : "NN", m, n, k); }
};

class Operands {
 public:
  Operands(DType type, const Shape& shape)
      : a(Tensor::filled(Device::cpu(), type, {shape.m, shape.k}, Distribution::gaussian(0, 1), 1)),
        b_memory(Tensor::filled(Device::cpu(), type, {shape.k, shape.n}, Distribution::gaussian(0, 1), 2)),
        b(Device::cpu(), b_memory.data(), type, b_memory.shape(),
          shape.b_by_columns ? Dims{1, shape.k} : Dims{shape.n, 1}),
        d(Tensor::empty(Device::cpu(), type, {shape.m, shape.n})) {
    fill_with_nan(Device::cpu(), d);
  }

  void multiply() const { gemm(Device::cpu(), d, a, b); }

  const Tensor a, b_memory;
  const TensorView b;
  const Tensor d;
};

/// Returns our speed over the peer's. The peer multiplies the same numbers in f32.
double measure(Suite& suite, DType type, const Shape& shape, double target) {
  const Device cpu = Device::cpu();
  const Operands ours(type, shape), theirs(f32, shape);
  copy(cpu, theirs.a, ours.a);
  copy(cpu, theirs.b, ours.b);
  const measure::BlasProduct blas({theirs.d, theirs.a, theirs.b});
  blas.run();
  ours.multiply();
  const Tensor expected = Tensor::like(ours.d);
  copy(cpu, expected, theirs.d);
  // Both sides sum in f32, and the typical element is the root of k.
  check_on_device(cpu, ours.d, expected, {epsilon_of(type), 64 * epsilon_of(f32) * std::sqrt(shape.k)});

  const Work peer = [&](int) { type == f32 ? blas.run() : theirs.multiply(); };
  const Times times = compare(
      cpu, [&](int) { ours.multiply(); }, peer, 1, 6, 0.02);
  const double work = 2e-9 * static_cast<double>(shape.m * shape.n * shape.k);
  suite.report(times.peer / times.ours, "", true, target,
               fmt::format("{:.0f} GFLOP/s; {} {:.0f}; {}", work / times.ours,
                           type == f32 ? measure::BlasProduct::library_name() : "our f32", work / times.peer,
                           GemmPlan(cpu, ours.d, ours.a, ours.b).config().to_string()));
  return times.peer / times.ours;
}

/// The mean of many calls, so that a rare long wait counts.
double mean_seconds(const Operands& operands) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  int calls = 0;
  for (; Clock::now() - start < std::chrono::seconds(2); ++calls) operands.multiply();
  return std::chrono::duration<double>(Clock::now() - start).count() / calls;
}

/// Another thread keeps each core busy, with the team of an OpenMP of its own.
void measure_on_busy_host(Suite& suite, const Shape& shape) {
  const Operands operands(f32, shape);
  operands.multiply();
  const double idle = mean_seconds(operands);
  const std::jthread neighbour([](const std::stop_token& stop) {
#pragma omp parallel num_threads(omp_get_num_procs())
    while (!stop.stop_requested()) continue;
  });
  const double busy = mean_seconds(operands);
  suite.report(busy / idle, "", false, 4, fmt::format("{:.0f} us, and {:.0f} when idle", busy * 1e6, idle * 1e6));
}

void all_rows(Suite& suite) {
  fmt::print("{}\n", Device::cpu().description());
  std::vector<double> ratios;
  for (const bool b_by_columns : {false, true}) {
    for (const std::int64_t side : {256, 512, 1024, 2048, 2049}) {
      const std::int64_t odd = side % 2 * 2;
      const Shape shape{side - odd, side, side + odd, b_by_columns};
      suite.row("f32 " + shape.name(), [&] { ratios.push_back(measure(suite, f32, shape, 0.85)); });
    }
  }
  suite.row("f32 geometric mean", [&] {
    if (ratios.empty()) refuse("it needs the rows above it: pick them with 'f32'");
    suite.report(measure::geometric_mean(ratios), "", true, 0.95, fmt::format("of the {} rows above", ratios.size()));
  });
  for (const Shape& shape :
       {Shape{1, 4096, 4096, true}, {16, 4096, 4096, true}, {16, 4096, 4096, false}, {64, 64, 65536, true}}) {
    suite.row("skinny f32 " + shape.name(), [&] { measure(suite, f32, shape, 0.85); });
  }
  for (const DType type : {f16, bf16}) {
    const Shape shape{2048, 2048, 2048, true};
    suite.row(fmt::format("{} {}", name_of(type), shape.name()), [&] { measure(suite, type, shape, 0.9); });
  }
  for (const std::int64_t side : {64, 256}) {
    const Shape shape{side, side, side, false};
    suite.row("busy over idle, " + shape.name(), [&] { measure_on_busy_host(suite, shape); });
  }
}

}  // namespace
}  // namespace tw::bench

int main(int argc, char** argv) { return tw::bench::Suite::main(argc, argv, tw::bench::all_rows); }
