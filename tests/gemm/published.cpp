#include "gemm/published.hpp"

#include <algorithm>

#include "support/scalar.hpp"

namespace tw::test {
namespace {

void append_half(std::vector<std::uint8_t>& bytes, double value) {
  const Bits bits = from_double(f16, value);
  bytes.insert(bytes.end(), {static_cast<std::uint8_t>(bits), static_cast<std::uint8_t>(bits >> 8)});
}

}  // namespace

TensorView tensor_of(Device device, DType type, const Dims& shape, const std::vector<double>& values) {
  std::vector<std::uint8_t> bytes;
  for (const double value : values) {
    for (int byte = 0; byte < size_of(type); ++byte) bytes.push_back(from_double(type, value) >> 8 * byte);
  }
  Tensor tensor = Tensor::empty(device, type, shape);
  tensor.write(device, bytes.data(), bytes.size());
  return tensor;
}

double relative_error(const std::vector<double>& found, const std::vector<double>& expected) {
  double most = 1e-30, error = found.size() == expected.size() ? 0 : INFINITY;
  for (std::size_t i = 0; i < std::min(found.size(), expected.size()); ++i) {
    most = std::max(most, std::abs(expected[i]));
    error = std::isnan(found[i]) ? INFINITY : std::max(error, std::abs(found[i] - expected[i]));
  }
  return error / most;
}

PublishedWeights::PublishedWeights(Device device, const Quantized& kind, std::uint32_t seed)
    : device_(device), kind_(kind), random_(seed), values_(std::max<std::int64_t>(kind.matrices, 1) * kind.k * kind.n) {
  kind.format == WeightFormat::Gptq || kind.format == WeightFormat::Awq ? make_words() : make_blocks();
}

Dims PublishedWeights::batched(Index shape) const {
  if (kind_.matrices > 0) shape.insert(shape.begin(), kind_.matrices);
  return shape;
}

void PublishedWeights::make_words() {
  constexpr std::array kAwqNibble = {0, 4, 1, 5, 2, 6, 3, 7};
  const auto [format, k, n, matrices, length, bits, is_shuffled, scale_type] = kind_;
  const bool is_gptq = format == WeightFormat::Gptq;
  const std::int64_t in_word = 32 / bits, groups = cdiv(k, length), across = cdiv(n, in_word);
  const auto place = [&, bits = bits](std::int64_t i) { return bits * (is_gptq ? i % in_word : kAwqNibble[i % 8]); };
  std::vector<std::uint32_t> all_words, all_zeros;
  std::vector<std::int32_t> all_groups;
  std::vector<double> all_scales;
  for (std::int64_t matrix = 0; matrix < std::max<std::int64_t>(matrices, 1); ++matrix) {
    std::vector<std::uint32_t> words(k * n / in_word), zeros(groups * across);
    std::vector<std::int32_t> group_of(k);
    for (std::int64_t row = 0; row < k; ++row) group_of[row] = static_cast<int>(row / length);
    if (is_shuffled) std::ranges::shuffle(group_of, random_);
    std::vector<double> scales(groups * n), true_zeros(groups * n);
    for (std::int64_t i = 0; i < groups * n; ++i) {
      const std::uint32_t stored = draw(1 << bits);
      zeros[i / n * across + i % n / in_word] |= stored << place(i % n);
      true_zeros[i] = stored + (is_gptq ? 1 : 0);
      scales[i] = draw_scale() / (bits == 8 ? 16 : 1);
    }
    for (std::int64_t i = 0; i < k * n; ++i) {
      const std::int64_t row = i / n, column = i % n, at = group_of[row] * n + column;
      const std::uint32_t code = draw(1 << bits);
      (is_gptq ? words[row / in_word * n + column] : words[i / 8]) |= code << place(is_gptq ? row : column);
      value(matrix, row, column) = (code - true_zeros[at]) * scales[at];
    }
    all_words.insert(all_words.end(), words.begin(), words.end());
    all_zeros.insert(all_zeros.end(), zeros.begin(), zeros.end());
    all_groups.insert(all_groups.end(), group_of.begin(), group_of.end());
    all_scales.insert(all_scales.end(), scales.begin(), scales.end());
  }
  arrays_.qweight =
      Tensor::from(device_, all_words).reshape(batched(is_gptq ? Index{k / in_word, n} : Index{k, n / 8}));
  arrays_.qzeros = Tensor::from(device_, all_zeros).reshape(batched({groups, across}));
  arrays_.scales = tensor_of(device_, scale_type, batched({groups, n}), all_scales);
  if (is_gptq && (is_shuffled || k % length != 0))
    arrays_.g_idx = Tensor::from(device_, all_groups).reshape(batched({k}));
}

std::vector<double> PublishedWeights::make_block(std::vector<std::uint8_t>& bytes,
                                                 std::vector<std::uint8_t>& exponents) {
  const auto draw_bytes = [&](int count) {
    std::vector<int> drawn(count);
    for (int& byte : drawn) bytes.push_back(byte = draw(256));
    return drawn;
  };
  const double d = draw_scale() / 16;
  std::vector<double> weights;
  if (kind_.format == WeightFormat::Mxfp4) {
    constexpr std::array kE2m1 = {0., .5, 1., 1.5, 2., 3., 4., 6., -0., -.5, -1., -1.5, -2., -3., -4., -6.};
    const double scale = std::ldexp(1, exponents.emplace_back(122 + draw(4)) - 127);
    for (const int byte : draw_bytes(16))
      weights.insert(weights.end(), {kE2m1[byte & 15] * scale, kE2m1[byte >> 4] * scale});
  } else if (kind_.format == WeightFormat::Q8_0) {
    append_half(bytes, d);
    for (const int byte : draw_bytes(32)) weights.push_back(static_cast<std::int8_t>(byte) * d);
  } else if (kind_.format == WeightFormat::Q4_0) {
    append_half(bytes, 16 * d);
    const std::vector<int> codes = draw_bytes(16);
    for (const int shift : {0, 4}) {
      for (const int byte : codes) weights.push_back(((byte >> shift & 15) - 8) * 16 * d);
    }
  } else if (kind_.format == WeightFormat::Q4_K) {
    append_half(bytes, d / 4);
    append_half(bytes, d);
    const std::vector<int> s = draw_bytes(12), codes = draw_bytes(128);
    for (int j = 0; j < 8; ++j) {
      const int scale = j < 4 ? s[j] & 63 : (s[j + 4] & 15) | (s[j - 4] >> 6) << 4;
      const int least = j < 4 ? s[j + 4] & 63 : s[j + 4] >> 4 | (s[j] >> 6) << 4;
      for (int i = 0; i < 32; ++i)
        weights.push_back(d / 4 * scale * (codes[j / 2 * 32 + i] >> j % 2 * 4 & 15) - d * least);
    }
  } else {
    const std::vector<int> low = draw_bytes(128), high = draw_bytes(64), scales = draw_bytes(16);
    append_half(bytes, d / 32);
    for (int i = 0; i < 256; ++i) {
      const int half = i / 128, x = i % 128;
      const int code = (low[64 * half + x % 64] >> x / 64 * 4 & 15) | (high[32 * half + x % 32] >> x / 32 * 2 & 3) << 4;
      weights.push_back(d / 32 * static_cast<std::int8_t>(scales[i / 16]) * (code - 32));
    }
  }
  return weights;
}

void PublishedWeights::make_blocks() {
  const std::int64_t k = kind_.k, n = kind_.n;
  std::vector<std::uint8_t> bytes, exponents;
  for (std::int64_t line = 0; line < std::max<std::int64_t>(kind_.matrices, 1) * n; ++line) {
    for (std::int64_t row = 0; row < k;) {
      for (const double weight : make_block(bytes, exponents)) value(line / n, row++, line % n) = weight;
    }
  }
  arrays_.blocks =
      Tensor::from(device_, bytes).reshape(batched(exponents.empty() ? Index{n, -1} : Index{n, k / 32, 16}));
  if (!exponents.empty()) arrays_.scales = Tensor::from(device_, exponents).reshape(batched({n, k / 32}));
}

}  // namespace tw::test
