#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/bits.hpp"
#include "support/dtype.hpp"

namespace tw::ir {

/// The extents of a tile, each positive. Empty for a scalar. Elements are numbered in row-major order.
using Shape = std::vector<int>;

inline constexpr int kMaxTileElements = 1 << 20;
inline constexpr int kMaxRank = 8;

/// Saturates instead of overflowing, so that it can vet a shape that a user wrote.
std::int64_t element_count(const Shape& shape);

/// "[32, 8]".
std::string to_string(const Shape& shape);

/// A scalar or a tile, of numbers or of pointers into global memory.
struct Type {
  DType dtype = i32;
  Shape shape;
  int indirection = 0;  ///< 1 for a pointer to `dtype`, 2 for a pointer to such pointers, and so on.

  bool is_pointer() const { return indirection > 0; }
  bool is_scalar() const { return shape.empty(); }
  int rank() const { return count(shape); }
  int size() const { return static_cast<int>(element_count(shape)); }

  /// How one element is held: a pointer is a u64 address.
  DType storage() const { return is_pointer() ? u64 : dtype; }
  Type pointee() const { return {dtype, shape, indirection - 1}; }
  Type with_shape(Shape other) const { return {dtype, std::move(other), indirection}; }
  Type with_dtype(DType other) const { return {other, shape}; }

  bool operator==(const Type&) const = default;
};

/// "i32", "f16*[32, 8]".
std::string to_string(const Type& type);

}  // namespace tw::ir
