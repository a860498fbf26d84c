// Sorts, histograms and directed roundings against the standard library, at sizes that span lanes and warps.
#include <algorithm>
#include <cfenv>
#include <cmath>
#include <numeric>
#include <random>

#include "tilec/harness.hpp"

namespace tw::test {
namespace {

class Operations : public OnEachDevice {};
TW_ON_EACH_DEVICE(Operations);

template <class T>
std::vector<T> random_numbers(int size, int least, int most) {
  std::mt19937 random(size);
  std::vector<T> numbers(size);
  for (T& number : numbers) number = static_cast<T>(least + static_cast<int>(random() % (most - least + 1)));
  return numbers;
}

/// Keeps the `keep` greatest of each of the lines, which lie along rows or along columns.
template <class T>
void check_topk(Device device, const char* type, int lines, int length, int keep, bool along_rows) {
  std::vector<T> in = random_numbers<T>(lines * length, -120, 120);
  std::vector<T> out(static_cast<std::size_t>(lines) * keep);
  const std::string source = fmt::format(
      "__global__ void k({0}* out, {0}* in) {{ auto t = reshape(in[0 ... {1}], {2}, {3});\n"
      "  out[0 ... {4}] = topk(t, {5}, {6}); }}",
      type, in.size(), along_rows ? lines : length, along_rows ? length : lines, out.size(), keep, along_rows ? 1 : 0);
  run(device, source, 1, {out, in});
  std::vector<T> expected(out.size());
  for (int line = 0; line < lines; ++line) {
    const auto at = [&](int i, int extent) { return along_rows ? line * extent + i : i * lines + line; };
    std::vector<T> sorted(length);
    for (int i = 0; i < length; ++i) sorted[i] = in[at(i, length)];
    std::sort(sorted.rbegin(), sorted.rend());
    for (int i = 0; i < keep; ++i) expected[at(i, keep)] = sorted[i];
  }
  EXPECT_EQ(out, expected) << source;
}

TEST_P(Operations, Sort) {
  check_topk<float>(device(), "float", 1, 1024, 1024, true);
  check_topk<float>(device(), "float", 8, 128, 8, true);
  check_topk<double>(device(), "double", 3, 100, 100, true);
  check_topk<std::int8_t>(device(), "char", 5, 37, 6, false);
  check_topk<std::uint32_t>(device(), "unsigned", 16, 32, 32, false);
  check_topk<std::int64_t>(device(), "long", 2, 64, 1, true);
}

/// The numbers repeat, and with a large `unit` they reach the highest bits.
template <class T>
void check_argtopk(Device device, const char* type, T unit, int length, int keep) {
  std::vector<T> in = random_numbers<T>(length * 2, -7, 7);
  for (T& number : in) number *= unit;
  std::vector<int> out(keep * 2);
  const std::string source = fmt::format(
      "__global__ void k(int* out, {}* in) {{ out[0 ... {}] = argtopk(reshape(in[0 ... {}], {}, 2), {}, 0); }}", type,
      out.size(), in.size(), length, keep);
  run(device, source, 1, {out, in});
  for (int column = 0; column < 2; ++column) {
    std::vector<int> order(length);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](int row) { return in[row * 2 + column]; });
    for (int i = 0; i < keep; ++i) EXPECT_EQ(out[i * 2 + column], order[i]) << source;
  }
}

TEST_P(Operations, IndicesOfTheGreatest) {
  check_argtopk<float>(device(), "float", 0.5F, 50, 6);
  check_argtopk<std::uint32_t>(device(), "unsigned", 1 << 28, 7, 7);
  check_argtopk<std::int64_t>(device(), "long", std::int64_t{1} << 60, 20, 4);
}

TEST_P(Operations, Histogram) {
  for (const auto& [size, bins] : {std::pair{512, 16}, {300, 7}, {512, 256}, {100, 1000}}) {
    std::vector<int> in = random_numbers<int>(size, -3, bins + 3);
    std::vector<int> out(bins);
    run(device(),
        fmt::format("__global__ void k(int* out, int* in) {{ auto i = 0 ... {0};\n"
                    "  out[0 ... {1}] = histogram(in[i], {1}, i % 5 != 0); }}",
                    size, bins),
        1, {out, in});
    std::vector<int> expected(bins);
    for (int i = 0; i < size; ++i) {
      if (i % 5 != 0 && in[i] >= 0 && in[i] < bins) ++expected[in[i]];
    }
    EXPECT_EQ(out, expected) << size << " into " << bins;
  }
}

TEST_P(Operations, NormalNumbersComeFromTheUniformOnes) {
  std::vector<float> uniform(256);
  std::vector<float> normal(256);
  run(device(), R"(__global__ void k(float* uniform, float* normal, long seed) {
    uniform[0 ... 256] = rand4x(seed, 0 ... 64);
    normal[0 ... 256] = randn4x(seed, 0 ... 64);
  })",
      1, {uniform, normal, 1234});
  for (int i = 0; i < 256; i += 2) {
    const double radius = std::sqrt(-2 * std::log(static_cast<double>(uniform[i])));
    EXPECT_NEAR(normal[i], radius * std::cos(2 * M_PI * uniform[i + 1]), 1e-5);
    EXPECT_NEAR(normal[i + 1], radius * std::sin(2 * M_PI * uniform[i + 1]), 1e-5);
  }
}

template <class T>
void check_roundings(Device device, const char* type) {
  constexpr int kSize = 128;
  const char* const calls[] = {"add_{}(x, y)", "sub_{}(x, y)", "mul_{}(x, y)",
                               "div_{}(x, y)", "rcp_{}(y)",    "sqrt_{}(x)"};
  const std::pair<const char*, int> roundings[] = {{"rz", FE_TOWARDZERO}, {"rd", FE_DOWNWARD}, {"ru", FE_UPWARD}};
  std::vector<T> xs = {0, 1, -1, std::numeric_limits<T>::max(), std::numeric_limits<T>::lowest(), INFINITY, 4, 3};
  std::vector<T> ys = {1, -1, -1, 3, 0.25, 2, 0, INFINITY};
  std::mt19937 random(5);
  const auto draw = [&] {
    return static_cast<T>(std::ldexp(static_cast<int>(random()) / 3.0, static_cast<int>(random() % 120) - 90));
  };
  while (count(xs) < kSize) {
    xs.push_back(draw());
    ys.push_back(draw());
  }

  std::string source = fmt::format(
      "__global__ void k({0}* out, {0}* xs, {0}* ys) {{ auto i = 0 ... {1}; auto x = xs[i], y = ys[i];\n", type, kSize);
  std::vector<T> expected;
  for (const auto& [suffix, mode] : roundings) {
    for (int which = 0; which < count(calls); ++which) {
      source += fmt::format("out[{} + i] = {};\n", expected.size(), fmt::format(fmt::runtime(calls[which]), suffix));
      for (int i = 0; i < kSize; ++i) {
        std::fesetround(mode);
        const volatile T x = xs[i];
        const volatile T y = ys[i];
        const volatile T results[] = {x + y, x - y, x * y, x / y, 1 / y, std::sqrt(x)};
        std::fesetround(FE_TONEAREST);
        expected.push_back(static_cast<T>(results[which]));
      }
    }
  }
  std::vector<T> out(expected.size());
  run(device, source + "}", 1, {out, xs, ys});
  for (int i = 0; i < count(out); ++i) {
    const bool is_same = std::isnan(expected[i])
                             ? std::isnan(out[i])
                             : out[i] == expected[i] && std::signbit(out[i]) == std::signbit(expected[i]);
    ASSERT_TRUE(is_same) << fmt::format("{} in {} of {} and {} is {}, not {}", calls[i / kSize % count(calls)],
                                        roundings[i / kSize / count(calls)].first, xs[i % kSize], ys[i % kSize], out[i],
                                        expected[i]);
  }
}

TEST_P(Operations, DirectedRoundings) {
  check_roundings<float>(device(), "float");
  check_roundings<double>(device(), "double");
}

}  // namespace
}  // namespace tw::test
