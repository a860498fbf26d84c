// The device's limits, as two plain kernels reach them: a copy, and products of tiles that never leave the chip.
#include "profile/roofline.hpp"

#include <algorithm>

#include "ir/ir.hpp"
#include "runtime/access.hpp"
#include "runtime/compile/parallel.hpp"
#include "runtime/timing/turns.hpp"
#include "support/report.hpp"
#include "tilewright/tuning.hpp"

namespace tw::profile {
namespace {

constexpr const char* kCopy = R"(
__global__ void copy(int* to, int* from) {
  long i[BLOCK] = (long)get_program_id(0) * BLOCK + 0 ... BLOCK;
  *(to + i) = *(from + i);
})";

constexpr const char* kProducts = R"(
__global__ void products(SUM* c, TYPE* a, int steps) {
  int m[TM, 1] = (0 ... TM)[:, newaxis];
  int n[1, TN] = (0 ... TN)[newaxis, :];
  TYPE left[TM, TK] = *(a + m * TK + (0 ... TK)[newaxis, :]);
  TYPE right[TK, TN] = *(a + (0 ... TK)[:, newaxis] * B_K + n * B_N);
  SUM sum[TM, TN] = 0;
  for (int step = 0; step < steps; ++step) sum += PRODUCT;
  *(c + (get_program_id(0) * TM + m) * TN + n) = sum;
})";

struct Tile {
  int m;
  int n;
  int k;
  int num_warps = 0;
};

/// A limit is the best that was seen, not the usual.
double least_seconds(const Stream& stream, const std::function<void()>& launch, int calls) {
  const measure::Burst burst = measure::make_burst(
      stream, [&](int) { launch(); }, calls, false, false);
  return std::min({burst(), burst(), burst()});
}

double measure_bandwidth(const Stream& stream) {
  const bool is_gpu = stream.device().kind() == Device::Kind::Cuda;
  const int block = is_gpu ? 1024 : 16384;
  const std::int64_t programs =
      (is_gpu ? 8 : 2) * runtime::backend_of(stream).traits.cache_bytes / (block * size_of(i32));
  const Tensor from = Tensor::zeros(stream, i32, {programs, block});
  const Tensor to = Tensor::like(from);
  const Kernel copy = Module::parse(kCopy, {{"BLOCK", block}}).kernel();
  const double seconds = least_seconds(
      stream, [&] { copy.launch(stream, programs, to, from); }, is_gpu ? 8 : 1);
  return 2.0 * size_of(i32) * static_cast<double>(from.size()) / seconds;
}

std::vector<Tile> tiles_for(Device device, const ElementType& type) {
  if (device.kind() == Device::Kind::Cpu) return {{192, 192, 128}, {384, 384, 128}};
  if (type.bits > 16 && !type.is_tf32()) return {{128, 128, 16, 8}, {64, 64, 32, 4}, {64, 128, 16, 4}};
  const int k = 2048 / type.bits;
  return {{128, 256, k, 8}, {128, 128, k, 8}, {64, 256, k, 4}};
}

Kernel products_kernel(Device device, const ElementType& type, const Tile& tile) {
  const bool b_by_columns = device.kind() == Device::Kind::Cuda;
  const Constants constants = {{"TYPE", type.dtype},
                               {"SUM", ir::dot_result(type.dtype)},
                               {"TM", tile.m},
                               {"TN", tile.n},
                               {"TK", tile.k},
                               {"B_K", b_by_columns ? 1 : tile.n},
                               {"B_N", b_by_columns ? tile.k : 1},
                               {"PRODUCT", type.is_tf32() ? "dot_tf32(left, right)" : "left @ right"}};
  return Module::parse(kProducts, constants).kernel({}, {.num_warps = tile.num_warps});
}

double measure_peak(const Stream& stream, const ElementType& type) {
  constexpr double kSecondsOfRun = 0.004;
  constexpr int kLongestSide = 384;
  constexpr int kShortestStep = 32;
  const Device device = stream.device();
  const int programs = device.multiprocessors() * (device.kind() == Device::Kind::Cuda ? 12 : 2);
  const Tensor a = Tensor::filled(stream, type.dtype, {kLongestSide, kLongestSide}, Distribution::uniform(0, 1, 0));
  std::vector<Tile> tiles = tiles_for(device, type);
  int area = 0;
  for (const Tile& tile : tiles) area = std::max(area, tile.m * tile.n);
  const Tensor c = Tensor::empty(stream, ir::dot_result(type.dtype), {programs, area});

  std::vector<std::optional<Call>> calls(tiles.size());
  runtime::in_parallel(tiles.size(), [&](std::size_t index) {
    // A tile that is too large for the device's shared memory takes shorter steps.
    for (Tile& tile = tiles[index];; tile.k /= 2) {
      calls[index] = products_kernel(device, type, tile).bind({{"c", c}, {"a", a}, {"steps", 16}});
      try {
        calls[index]->prepare(stream);
        return;
      } catch (const OutOfResources&) {
        if (tile.k <= kShortestStep) throw;
      }
    }
  });
  double peak = 0;
  for (std::size_t index = 0; index < tiles.size(); ++index) {
    Call& call = *calls[index];
    const auto launch = [&] { call.launch(stream, programs); };
    const int steps = 16 * static_cast<int>(std::clamp(kSecondsOfRun / least_seconds(stream, launch, 1), 1.0, 1e4));
    call.set("steps", steps);
    const Tile& tile = tiles[index];
    peak = std::max(peak, 2.0 * tile.m * tile.n * tile.k * steps * programs / least_seconds(stream, launch, 1));
  }
  return peak;
}

double or_nothing(std::string_view what, const std::function<double()>& measure) {
  try {
    return measure();
  } catch (const Error& error) {
    warn(fmt::format("cannot measure the {}: {}", what, error.what()));
    return 0;
  }
}

}  // namespace

std::string measure_roofs(const Stream& stream, const std::optional<ElementType>& type, Roofs& roofs) {
  if (!roofs.bytes_per_second)
    roofs.bytes_per_second = or_nothing("bandwidth", [&] { return measure_bandwidth(stream); });
  if (!type) return "";
  const ElementType real = type->is_tf32() ? *type : ElementType::of(real_type_of(type->dtype));
  if (!roofs.flops_per_second.contains(real.word)) {
    roofs.flops_per_second[real.word] = or_nothing("peak of " + real.word, [&] { return measure_peak(stream, real); });
  }
  return real.word;
}

}  // namespace tw::profile
