#include "ir/elementwise.hpp"

#include "support/bits.hpp"

namespace tw::ir {

std::optional<Fn> find_fn(std::string_view name) {
  for (int i = 0; i < count(kFnTable); ++i) {
    if (kFnTable[i].name == name) return static_cast<Fn>(i);
  }
  return std::nullopt;
}

bool accepts(Fn fn, DType type) {
  switch (info(fn).domain) {
    case Domain::Number: return type != boolean;
    case Domain::Integer: return is_integer(type);
    case Domain::Logical: return !is_float(type);
    case Domain::Float: return is_float(type);
    default: return true;
  }
}

}  // namespace tw::ir
