#include "harness/checks.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "runtime/access.hpp"
#include "support/report.hpp"

namespace tw::bench {
namespace {

constexpr int kCompareBlock = 2048;
constexpr const char* kCompareSource = R"(
__global__ void compare(long* wrong, TYPE* got, TYPE* expected, long n, float relative, float absolute) {
  long i[BLOCK] = (long)get_program_id(0) * BLOCK + 0 ... BLOCK;
  float a[BLOCK] = *?(i < n)(got + i);
  float b[BLOCK] = *?(i < n)(expected + i);
  long last = (fabs(a - b) <= absolute + relative * fabs(b) ? (long[BLOCK])-1 : i)[max];
  if (last >= 0) *wrong = last;
})";

}  // namespace

double epsilon_of(DType type) { return to_double(type, from_double(type, 1) + 1) - 1; }

void fill_with_nan(const Stream& stream, const TensorView& tensor) {
  // All bits set is a NaN in every float type.
  runtime::backend_of(stream).set_bytes(stream.native(), tensor.data(), 0xFF, tensor.size() * size_of(tensor.dtype()));
}

TensorView slice(const TensorView& tensor, std::int64_t first, std::int64_t count) {
  return {
      tensor.device(), static_cast<char*>(tensor.data()) + first * size_of(tensor.dtype()), tensor.dtype(), {count}};
}

std::vector<std::int64_t> sample_below(std::int64_t limit, int count) {
  std::vector<std::int64_t> sample(std::min<std::int64_t>(limit, count));
  std::iota(sample.begin(), sample.end(), 0);
  if (limit <= count) return sample;
  std::mt19937_64 random(limit);
  for (std::int64_t& number : sample) number = static_cast<std::int64_t>(random() % limit);
  sample.front() = 0;
  sample.back() = limit - 1;
  return sample;
}

void check_element(std::int64_t index, double got, double expected, Tolerance tolerance) {
  if (std::abs(got - expected) <= tolerance.absolute + tolerance.relative * std::abs(expected)) return;
  throw Error(fmt::format("wrong result: element {} is {}, not {}", index, got, expected));
}

void check_on_device(const Stream& stream, const TensorView& got, const TensorView& expected, Tolerance tolerance) {
  const Tensor wrong = Tensor::from(stream, std::vector<std::int64_t>{-1});
  Module::parse(kCompareSource, {{"TYPE", got.dtype()}, {"BLOCK", kCompareBlock}})
      .kernel()
      .launch(stream, cdiv(got.size(), kCompareBlock), wrong, got, expected, got.size(), tolerance.relative,
              tolerance.absolute);
  stream.synchronize();
  const std::int64_t index = wrong.to_vector<std::int64_t>().front();
  if (index < 0) return;
  const auto element = [&](const TensorView& tensor) { return slice(tensor, index, 1).to_vector<double>().front(); };
  throw Error(fmt::format("wrong result: element {} is {}, beside {}", index, element(got), element(expected)));
}

void check_add(const Stream& stream, const TensorView& z, const TensorView& x, const TensorView& y) {
  constexpr std::int64_t kRun = 8192;
  check_on_device(stream, z, z);
  for (const std::int64_t run : sample_below(cdiv(z.size(), kRun), 16)) {
    const std::int64_t first = run * kRun;
    const std::int64_t count = std::min(kRun, z.size() - first);
    const auto part = [&](const TensorView& tensor) { return slice(tensor, first, count).to_vector<double>(); };
    const std::vector<double> got = part(z), left = part(x), right = part(y);
    for (std::int64_t i = 0; i < count; ++i) {
      check_element(first + i, got[i], to_double(z.dtype(), from_double(z.dtype(), left[i] + right[i])), {});
    }
  }
}

void check_softmax(const Stream& stream, const TensorView& y, const TensorView& x) {
  check_on_device(stream, y, y);
  const std::int64_t width = x.shape()[1];
  const Tolerance tolerance{.relative = epsilon_of(y.dtype()) / 2 + 1e-5};
  for (const std::int64_t row : sample_below(x.shape()[0], 32)) {
    const std::vector<double> got = slice(y, row * width, width).to_vector<double>();
    std::vector<double> weights = slice(x, row * width, width).to_vector<double>();
    for (double& weight : weights) weight = std::exp(weight);
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (std::int64_t i = 0; i < width; ++i) check_element(row * width + i, got[i], weights[i] / total, tolerance);
  }
}

}  // namespace tw::bench
