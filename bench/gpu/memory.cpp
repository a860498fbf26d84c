#include <fmt/core.h>

#include "gpu/rows.hpp"
#include "harness/checks.hpp"
#include "runtime/access.hpp"

namespace tw::bench {
namespace {

Config block_config(std::int64_t block, int num_warps) { return {{{"BLOCK", block}}, num_warps}; }

Tensor normal(const Stream& stream, DType type, const Dims& shape, std::uint64_t seed) {
  return Tensor::filled(stream, type, shape, Distribution::gaussian(0, 1), seed);
}

void copy(const Stream& stream, const Tensor& to, const Tensor& from) {
  runtime::backend_of(stream).copy(stream.native(), to.data(), from.data(), from.size() * size_of(from.dtype()));
}

void measure_add(Suite& suite, const Stream& stream, DType type, std::int64_t n) {
  const Tensor x = normal(stream, type, {n}, 1), y = normal(stream, type, {n}, 2), z = Tensor::like(x);
  // The copy moves as many bytes, rounded to a size at which it is fastest.
  const Tensor from = normal(stream, type, {round_up<std::int64_t>(3 * n / 2, 1024)}, 3), to = Tensor::like(from);
  const std::int64_t per_warp = 32 * 16 / size_of(type);
  const KernelOptions options{.configs = {block_config(4 * per_warp, 4), block_config(8 * per_warp, 4),
                                          block_config(8 * per_warp, 8), block_config(16 * per_warp, 4),
                                          block_config(16 * per_warp, 8), block_config(1024, 0)}};
  suite.run(stream, {.kernel = suite.module("add.tc", {{"TYPE", type}}).kernel({}, options),
                     .arguments = {{z, x, y, n}},
                     .grid = [&](const Config& config) { return Grid(cdiv(n, config.at("BLOCK").integer())); },
                     .output = z,
                     .check = [&] { check_add(stream, z, x, y); },
                     .peer_name = "copy",
                     .peer = [&](int) { copy(stream, to, from); },
                     .target = 0.97,
                     .amount = 3e-9 * static_cast<double>(n * size_of(type)),
                     .unit = "GB/s"});
}

std::vector<Config> softmax_configs(std::int64_t width) {
  const std::int64_t power_of_two = std::int64_t{1} << ceil_log2(width);
  std::vector<Config> configs = {block_config(power_of_two, 0)};
  for (int warps = 1; warps <= 32; warps *= 2) {
    const std::int64_t per_thread = power_of_two / (32 * warps);
    if (per_thread < 8 || per_thread > 128) continue;
    configs.push_back(block_config(power_of_two, warps));
    // A tile need not be a power of two.
    if (width < power_of_two) configs.push_back(block_config(round_up(width, std::int64_t{32}), warps));
  }
  return configs;
}

void measure_softmax(Suite& suite, const Stream& stream, DType type, std::int64_t width) {
  constexpr std::int64_t kRows = 4096;
  const auto bytes = static_cast<double>(kRows * width * size_of(type));
  const int copies = copies_to_outrun_cache(stream.device(), bytes);
  std::vector<Tensor> xs;
  std::vector<Tensor> ys;
  std::vector<std::vector<Arg>> arguments;
  for (int i = 0; i < copies; ++i) {
    xs.push_back(normal(stream, type, {kRows, width}, i));
    ys.push_back(Tensor::like(xs.back()));
    arguments.push_back({ys.back(), xs.back(), width});
  }
  suite.run(stream,
            {.kernel = suite.module("softmax.tc", {{"TYPE", type}}).kernel({}, {.configs = softmax_configs(width)}),
             .arguments = arguments,
             .grid = [](const Config&) { return Grid(kRows); },
             .output = ys.front(),
             .check = [&] { check_softmax(stream, ys.front(), xs.front()); },
             .peer_name = "copy",
             .peer = [&](int call) { copy(stream, ys[call % copies], xs[call % copies]); },
             .target = type == bf16 && width == 781 ? 0.88 : 0.93,
             .amount = 2e-9 * bytes,
             .unit = "GB/s"});
}

}  // namespace

void memory_rows(Suite& suite, const Stream& stream) {
  for (const DType type : {f32, f16}) {
    for (const int short_by : {0, 1}) {
      suite.row(fmt::format("add {} 2^27{}", name_of(type), short_by == 0 ? "" : "-1"),
                [&] { measure_add(suite, stream, type, (1 << 27) - short_by); });
    }
  }
  for (const DType type : {f32, bf16}) {
    for (const int width : {781, 4096, 12672}) {
      suite.row(fmt::format("softmax {} 4096x{}", name_of(type), width),
                [&] { measure_softmax(suite, stream, type, width); });
    }
  }
}

}  // namespace tw::bench
