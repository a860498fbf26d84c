#include "ir/type.hpp"

#include <algorithm>
#include <limits>

namespace tw::ir {

std::int64_t element_count(const Shape& shape) {
  std::int64_t total = 1;
  for (const int extent : shape) total = std::min<std::int64_t>(total * extent, std::numeric_limits<int>::max());
  return total;
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const int extent : shape) text += (text.empty() ? "" : ", ") + std::to_string(extent);
  return "[" + text + "]";
}

std::string to_string(const Type& type) {
  return std::string(name_of(type.dtype)).append(type.indirection, '*') +
         (type.is_scalar() ? "" : to_string(type.shape));
}

}  // namespace tw::ir
