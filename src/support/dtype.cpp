#include "support/dtype.hpp"

namespace tw {

std::string_view name_of(DType type) {
  if (is_complex(type)) return type == cf32 ? "cf32" : "cf64";
  static constexpr std::array<std::string_view, kAllDTypes.size()> kNames = {
      "bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32", "f64", "e4m3", "e5m2"};
  return kNames[static_cast<int>(type)];
}

std::optional<DType> parse_dtype(std::string_view name) {
  for (const DType type : {cf32, cf64}) {
    if (name == name_of(type)) return type;
  }
  for (const DType type : kAllDTypes) {
    const std::string_view own = name_of(type);
    if (name == own) return type;
    if (is_signed(type) && name.starts_with('s') && name.substr(1) == own.substr(1)) return type;
    if (is_fp8(type) && name.starts_with('f') && name.substr(1) == own) return type;
  }
  return std::nullopt;
}

}  // namespace tw
