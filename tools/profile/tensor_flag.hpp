// The value of a flag such as --A=f16:row.
#pragma once

#include <optional>
#include <string>

#include "tilewright/dtype.hpp"

namespace tw::profile {

struct ElementType {
  std::string word;   ///< As cutlass_profiler spells it.
  DType dtype = f32;  ///< For a type that is narrower than a byte, that of the bytes.
  int bits = 0;       ///< 0 for void.

  static ElementType of(DType dtype);
  bool is_packed() const { return bits > 0 && bits < 8; }
  bool is_tf32() const { return word == "tf32"; }
};

bool is_element_type(std::string_view word);

struct TensorFlag {
  std::optional<ElementType> type;  ///< None for `*`.
  std::string layout;               ///< "row", "column", an interleaved one such as "nk32", or "" for `*`.

  /// Throws a UsageError that names `flag`. An empty text leaves both open.
  static TensorFlag parse(std::string_view flag, std::string_view text);
  std::string to_string() const;
};

}  // namespace tw::profile
