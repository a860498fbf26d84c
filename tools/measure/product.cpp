#include "measure/product.hpp"

#include <algorithm>
#include <utility>

#include "support/scalar.hpp"

namespace tw::measure {
namespace {

Stored stored(const TensorView& tensor, bool transpose) {
  const int first = tensor.shape().rank() - 2;
  const int down = first + (transpose ? 1 : 0);
  const int across = first + (transpose ? 0 : 1);
  const Dims& shape = tensor.shape();
  const Dims& strides = tensor.strides();
  for (const auto& [fast, slow] : {std::pair(down, across), std::pair(across, down)}) {
    if (strides[fast] != 1 || (strides[slow] < shape[fast] && shape[slow] > 1)) continue;
    return {tensor.dtype(),
            fast != down,
            shape[fast],
            shape[slow],
            std::max(strides[slow], shape[fast]),
            first > 0 ? strides[0] : 0};
  }
  throw Unsupported("a BLAS needs matrices in row-major or column-major order");
}

}  // namespace

ByColumns::ByColumns(const Product& product)
    : is_swapped(stored(product.d, false).is_transposed),
      left(stored(is_swapped ? product.b : product.a, is_swapped)),
      right(stored(is_swapped ? product.a : product.b, is_swapped)),
      result(stored(product.d, is_swapped)),
      batches(product.d.shape().rank() > 2 ? product.d.shape()[0] : 1) {
  if (product.c && (product.c->strides() != product.d.strides() || product.c->dtype() != product.d.dtype())) {
    throw Unsupported("a BLAS needs C and D to have one type and layout");
  }
}

Scalar scalar_of(DType type, std::complex<double> value) {
  Scalar room{};
  const DType part = real_type_of(type);
  write_scalar(part, room.data(), from_double(part, value.real()));
  write_scalar(part, reinterpret_cast<char*>(room.data()) + size_of(part), from_double(part, value.imag()));
  return room;
}

}  // namespace tw::measure
