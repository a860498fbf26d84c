// Random weights in each published format, beside the numbers that they stand for.
#pragma once

#include "gemm/matrices.hpp"

namespace tw::test {

struct Quantized {
  WeightFormat format;
  std::int64_t k;
  std::int64_t n;
  std::int64_t matrices = 0;  ///< 0 for no batch axis.
  int group = 32;             ///< These four are for GPTQ and AWQ.
  int bits = 4;
  bool is_shuffled = false;
  DType scale_type = f16;
};

class PublishedWeights {
 public:
  PublishedWeights(Device device, const Quantized& kind, std::uint32_t seed = 1);

  const WeightArrays& arrays() const { return arrays_; }
  PackedWeights packed() const { return pack_weights(device_, kind_.format, arrays_); }
  double at(std::int64_t matrix, std::int64_t k, std::int64_t n) const {
    return values_[(matrix * kind_.k + k) * kind_.n + n];
  }

 private:
  int draw(int bound) { return static_cast<int>(random_() % bound); }
  /// Of a few bits, so that every type holds it.
  double draw_scale() { return (4 + draw(4)) / 64.0; }
  double& value(std::int64_t matrix, std::int64_t k, std::int64_t n) {
    return values_[(matrix * kind_.k + k) * kind_.n + n];
  }
  Dims batched(Index shape) const;
  void make_words();
  void make_blocks();
  /// Gives the weights of one block of a GGUF format or of MXFP4, and appends its bytes.
  std::vector<double> make_block(std::vector<std::uint8_t>& bytes, std::vector<std::uint8_t>& exponents);

  Device device_;
  Quantized kind_;
  std::mt19937 random_;
  std::vector<double> values_;
  WeightArrays arrays_;
};

/// A tensor of these numbers, rounded to the type.
TensorView tensor_of(Device device, DType type, const Dims& shape, const std::vector<double>& values);

/// The greatest difference, over the greatest size of what is expected.
double relative_error(const std::vector<double>& found, const std::vector<double>& expected);

}  // namespace tw::test
