#include "ops/expression/promotion.hpp"

#include <utility>

#include "ops/expression.hpp"

namespace tw::ops {
namespace {

int category_of(DType type) {
  if (type == boolean) return 0;
  return is_integer(type) ? 1 : 2;
}

}  // namespace

DType promote(DType a, DType b) {
  if (a == b) return a;
  if (category_of(a) != category_of(b)) return category_of(a) > category_of(b) ? a : b;
  const DType wider = size_of(a) > size_of(b) ? a : b;
  if (is_float(a)) return size_of(a) == size_of(b) ? f32 : wider;
  if (is_signed(a) == is_signed(b)) return wider;
  const DType with_sign = is_signed(a) ? a : b;
  const DType without = is_signed(a) ? b : a;
  if (size_of(with_sign) > size_of(without)) return with_sign;
  if (without == u8) return i16;
  return without == u16 ? i32 : i64;
}

NumberType promote(NumberType a, NumberType b) {
  const auto strength = [](NumberType type) { return type.is_weak ? 0 : (type.is_scalar ? 1 : 2); };
  if (strength(a) > strength(b)) std::swap(a, b);
  if (strength(a) == strength(b)) {
    b.dtype = promote(a.dtype, b.dtype);
  } else if (category_of(a.dtype) > category_of(b.dtype)) {
    b.dtype = default_type(a);
  }
  return b;
}

DType default_type(NumberType type) { return type.is_weak && type.dtype == f64 ? f32 : type.dtype; }

}  // namespace tw::ops
