// A matrix product, as the libraries that we are timed against take it.
#pragma once

#include <complex>
#include <optional>

#include "tilewright/error.hpp"
#include "tilewright/tensor.hpp"

namespace tw::measure {

/// A sound problem that a provider has no way to run.
class Unsupported : public Error {
 public:
  using Error::Error;
};

/// d = alpha a b + beta c. Each is a matrix in row-major or column-major order, with or without one batch axis.
struct Product {
  TensorView d;
  TensorView a;
  TensorView b;
  std::optional<TensorView> c;  ///< Laid out as d. None means d itself.
  std::complex<double> alpha = 1;
  std::complex<double> beta = 0;
  bool allow_tf32 = false;
};

/// How a matrix is stored, for a library that thinks in columns.
struct Stored {
  DType dtype;
  bool is_transposed;  ///< The rows and columns here are then those of the transpose.
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t pitch;
  std::int64_t batch_stride;
};

/// A product whose result is in column-major order: for a d in row-major order, the transposed one.
struct ByColumns {
  /// Throws Unsupported for other strides than a BLAS takes.
  explicit ByColumns(const Product& product);

  bool is_swapped;  ///< The left factor is b.
  Stored left;
  Stored right;
  Stored result;
  std::int64_t batches;

  std::int64_t depth() const { return left.is_transposed ? left.rows : left.columns; }
};

/// Room for a scalar of any type, in the form that a BLAS reads.
using Scalar = std::array<double, 2>;
Scalar scalar_of(DType type, std::complex<double> value);

}  // namespace tw::measure
