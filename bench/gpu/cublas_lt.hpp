#pragma once

#include "tilewright/tensor.hpp"

namespace tw::bench {

/// c[m, n] = a[m, k] b[k, n], with a and c in row-major order.
struct Product {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  bool b_by_columns;  ///< NT: k is contiguous in b too. Otherwise NN: b is in row-major order.

  std::int64_t b_stride_k() const { return b_by_columns ? 1 : n; }
  std::int64_t b_stride_n() const { return b_by_columns ? k : 1; }
};

/// cuBLASLt's first choice for a product in bf16 that sums in f32, with a workspace. It is loaded when first needed.
class CublasProduct {
 public:
  CublasProduct(const Stream& stream, const Product& product);

  void run(const TensorView& c, const TensorView& a, const TensorView& b) const;

 private:
  /// cublasLtMatmulHeuristicResult_t.
  struct Choice {
    std::array<std::uint64_t, 8> algorithm;
    std::size_t workspace_bytes;
    std::array<int, 6> others;
  };

  Stream stream_;
  Tensor workspace_;
  std::shared_ptr<void> operation_;
  std::shared_ptr<void> a_layout_;
  std::shared_ptr<void> b_layout_;
  std::shared_ptr<void> c_layout_;
  Choice choice_{};
};

}  // namespace tw::bench
