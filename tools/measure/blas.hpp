#pragma once

#include <string>

#include "measure/product.hpp"

namespace tw::measure {

/// A product by the system's BLAS, on as many threads as our kernels have. The library is loaded when first needed.
class BlasProduct {
 public:
  /// Such as "OpenBLAS 0.3.21 (Zen)". It says "unoptimized" of one that is no fair peer. Throws an Error if there is no
  /// BLAS.
  static std::string library_name();

  /// Throws Unsupported unless all matrices are f32, f64, cf32 or cf64, and of one type.
  explicit BlasProduct(const Product& product);

  /// A BLAS works in place, so this first copies a C that is read to D.
  void run() const;

 private:
  using Gemm = void(const char*, const char*, const int*, const int*, const int*, const void*, const void*, const int*,
                    const void*, const int*, const void*, void*, const int*, std::size_t, std::size_t);

  Product product_;
  ByColumns form_;
  Gemm* gemm_ = nullptr;
};

}  // namespace tw::measure
