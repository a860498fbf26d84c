// NumPy's .npy files, versions 1 to 3.
#pragma once

#include <string>
#include <vector>

#include "tilewright/dtype.hpp"

namespace tw::tool {

/// An array on the host.
struct Array {
  DType dtype = f32;
  std::vector<std::int64_t> shape;
  bool column_major = false;
  std::string bytes;  ///< In memory order, little-endian.

  /// Throws a CallError if the shape is too large for any memory.
  std::int64_t size() const;
};

/// With `header_only` the bytes stay empty.
Array read_npy(const std::string& path, bool header_only = false);

/// Types that NumPy lacks are widened to f32.
void write_npy(const std::string& path, const Array& array);

/// Casts each element as a kernel would.
Array converted(Array array, DType dtype);

}  // namespace tw::tool
