// The CPU's speed targets.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "cpu/peers.hpp"
#include "harness/checks.hpp"
#include "harness/compile_times.hpp"
#include "harness/tiny_calls.hpp"
#include "measure/blas.hpp"

namespace tw::bench {
namespace {

Tensor normal(const Dims& shape, std::uint64_t seed) {
  return Tensor::filled(Device::cpu(), f32, shape, Distribution::gaussian(0, 1), seed);
}

float* floats(const Tensor& tensor) { return static_cast<float*>(tensor.data()); }

void measure_add(Suite& suite, std::int64_t n) {
  const Tensor x = normal({n}, 1), y = normal({n}, 2), z = Tensor::like(x);
  const KernelOptions options{.configs = {{{{"BLOCK", 1024}}}, {{{"BLOCK", 8192}}}}};
  suite.run(Device::cpu(), {.kernel = suite.module("add.tc", {{"TYPE", f32}}).kernel({}, options),
                            .arguments = {{z, x, y, n}},
                            .grid = [&](const Config& config) { return Grid(cdiv(n, config.at("BLOCK").integer())); },
                            .output = z,
                            .check = [&] { check_add(Device::cpu(), z, x, y); },
                            .peer_name = "C loop",
                            .peer = [&](int) { threaded_add(floats(z), floats(x), floats(y), n); },
                            .target = 0.95,
                            .amount = 3e-9 * static_cast<double>(n * sizeof(float)),
                            .unit = "GB/s"});
}

void measure_softmax(Suite& suite, std::int64_t rows, std::int64_t width, std::int64_t block) {
  const Tensor x = normal({rows, width}, 1), y = Tensor::like(x);
  suite.run(Device::cpu(), {.kernel = suite.module("softmax.tc", {{"TYPE", f32}, {"BLOCK", block}}).kernel(),
                            .arguments = {{y, x, width}},
                            .grid = [&](const Config&) { return Grid(rows); },
                            .output = y,
                            .check = [&] { check_softmax(Device::cpu(), y, x); },
                            .peer_name = "memcpy",
                            .peer = [&](int) { threaded_copy(floats(y), floats(x), x.size()); },
                            .target = 0.65,
                            .amount = 2e-9 * static_cast<double>(x.size() * sizeof(float)),
                            .unit = "GB/s"});
}

Config tile(int tm, int tn, int tk) { return {{{"TM", tm}, {"TN", tn}, {"TK", tk}}}; }

void measure_matmul(Suite& suite, int size, bool b_by_columns) {
  const Tensor a = normal({size, size}, 1), b = normal({size, size}, 2), c = Tensor::like(a),
               expected = Tensor::like(a);
  const TensorView right(b.device(), b.data(), f32, b.shape(), b_by_columns ? Dims{1, size} : Dims{size, 1});
  const measure::BlasProduct blas({expected, a, right});
  blas.run();
  // Both sides sum in f32, and the typical element is the root of the size.
  const Tolerance tolerance{0, 64 * epsilon_of(f32) * std::sqrt(size)};
  const KernelOptions options{
      .configs = {tile(256, 256, 128), tile(512, 512, 128), tile(512, 1024, 64), tile(512, 1024, 128)}};
  const auto grid = [&](const Config& config) {
    return Grid(cdiv(size, config.at("TM").integer()) * cdiv(size, config.at("TN").integer()));
  };
  suite.run(Device::cpu(),
            {.kernel = suite.module("matmul.tc", {{"TYPE", f32}, {"OUT", f32}}).kernel({}, options),
             .arguments = {{c, a, b, size, size, size, size, 1, b_by_columns ? 1 : size, b_by_columns ? size : 1}},
             .grid = grid,
             .output = c,
             .check = [&] { check_on_device(Device::cpu(), c, expected, tolerance); },
             .peer_name = measure::BlasProduct::library_name(),
             .peer = [&](int) { blas.run(); },
             .target = 0.85,
             .amount = 2e-9 * std::pow(size, 3),
             .unit = "GFLOP/s"});
}

void measure_call(Suite& suite, const TinyCall& call, double most_microseconds) {
  constexpr int kCallsInBurst = 1000;
  std::vector<double> bursts(201);
  for (double& seconds : bursts) {
    seconds = seconds_of([&] {
      for (int i = 0; i < kCallsInBurst; ++i) call.run();
    });
  }
  std::ranges::sort(bursts);
  suite.report(bursts[bursts.size() / 2] * 1e6 / kCallsInBurst, "us", false, most_microseconds, "with its kernel");
}

void all_rows(Suite& suite) {
  fmt::print("{}\n", Device::cpu().description());
  compile_time_rows(suite, Device::cpu());
  const std::vector<TinyCall> calls = tiny_calls(Device::cpu());
  for (std::size_t index = 0; const double target : {1.26, 1.72, 0.82, 1.2, 0.5}) {
    const TinyCall& call = calls.at(index++);
    suite.row("warm call of " + call.name, [&] { measure_call(suite, call, target); });
  }
  suite.row("add f32 2^25", [&] { measure_add(suite, 1 << 25); });
  suite.row("softmax f32 4096x4096", [&] { measure_softmax(suite, 4096, 4096, 4096); });
  suite.row("softmax f32 21504x781", [&] { measure_softmax(suite, 21504, 781, 1024); });
  for (const int size : {1024, 2048}) {
    for (const bool b_by_columns : {false, true}) {
      suite.row(fmt::format("matmul f32 {} {}^3", b_by_columns ? "NT" : "NN", size),
                [&] { measure_matmul(suite, size, b_by_columns); });
    }
  }
}

}  // namespace
}  // namespace tw::bench

int main(int argc, char** argv) { return tw::bench::Suite::main(argc, argv, tw::bench::all_rows); }
