#pragma once

#include "measure/product.hpp"

namespace tw::measure {

/// cuBLASLt's first choice for a product, with a workspace that all products share. The library is loaded when it is
/// first needed, and expects the GPU's context to be current.
class CublasProduct {
 public:
  /// Such as "cuBLASLt 13.0.2". Throws an Error if the library is absent.
  static std::string library_name();

  /// Throws Unsupported if cuBLASLt has no kernel for it.
  CublasProduct(const Stream& stream, const Product& product);

  void run() const { run(product_.d, product_.a, product_.b, product_.c); }
  /// On other matrices that are laid out alike.
  void run(const TensorView& d, const TensorView& a, const TensorView& b,
           const std::optional<TensorView>& c = {}) const;

 private:
  /// cublasLtMatmulHeuristicResult_t.
  struct Choice {
    std::array<std::uint64_t, 8> algorithm;
    std::size_t workspace_bytes;
    std::array<int, 6> others;
  };

  void choose();

  Stream stream_;
  Product product_;
  ByColumns form_;
  Scalar alpha_{};
  Scalar beta_{};
  std::shared_ptr<void> operation_;
  std::shared_ptr<void> left_;
  std::shared_ptr<void> right_;
  std::shared_ptr<void> result_;
  Choice choice_{};
};

}  // namespace tw::measure
