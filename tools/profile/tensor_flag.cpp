#include "profile/tensor_flag.hpp"

#include <algorithm>

#include "profile/problem.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw::profile {
namespace {

const std::vector<ElementType>& other_types() {
  static const std::vector<ElementType> types = {{"tf32", f32, 32}, {"s4", i8, 4}, {"u4", u8, 4},   {"s2", i8, 2},
                                                 {"u2", u8, 2},     {"b1", u8, 1}, {"void", f32, 0}};
  return types;
}

std::optional<ElementType> find_type(std::string_view word) {
  if (const std::optional<DType> dtype = parse_dtype(word)) return ElementType::of(*dtype);
  const auto found = std::ranges::find(other_types(), word, &ElementType::word);
  return found != other_types().end() ? std::optional(*found) : std::nullopt;
}

ElementType parse_type(std::string_view flag, std::string_view word) {
  if (const std::optional<ElementType> type = find_type(word)) return *type;
  reject(flag, fmt::format("unknown type '{}'; the types are {}, cf32, cf64, {}", word,
                           join(kAllDTypes, [](DType type) { return ElementType::of(type).word; }),
                           join(other_types(), [](const ElementType& type) { return type.word; })));
}

std::string parse_layout(std::string_view flag, std::string_view word) {
  if (word == "*") return "";
  if (word == "column" || word == "col" || word == "n") return "column";
  if (word == "row" || word == "t") return "row";
  if (word == "nhwc" || word == "nchw") return std::string(word);
  for (const int group : {2, 4, 16, 32, 64}) {
    if (word == fmt::format("nk{}", group) || word == fmt::format("tk{}", group)) return std::string(word);
  }
  reject(flag, fmt::format("unknown layout '{}'; the layouts are row (t) and column (col, n), or nhwc and nchw", word));
}

}  // namespace

ElementType ElementType::of(DType dtype) {
  std::string word(name_of(dtype));
  if (is_signed(dtype)) word.front() = 's';
  return {is_fp8(dtype) ? 'f' + word : word, dtype, bits_of(dtype)};
}

bool is_element_type(std::string_view word) { return find_type(word).has_value(); }

TensorFlag TensorFlag::parse(std::string_view flag, std::string_view text) {
  if (text.empty()) return {};
  const std::vector<std::string_view> fields = split(text, ':');
  // cutlass_profiler reads strides after the layout, and its GEMM does not use them either.
  for (std::size_t stride = 2; stride < fields.size(); ++stride) {
    if (!parse_number<std::int64_t>(fields[stride])) reject(flag, fmt::format("'{}' should be TYPE[:LAYOUT]", text));
  }
  return {fields[0] == "*" ? std::nullopt : std::optional(parse_type(flag, fields[0])),
          fields.size() > 1 ? parse_layout(flag, fields[1]) : ""};
}

std::string TensorFlag::to_string() const { return (type ? type->word : "*") + (layout.empty() ? "" : ':' + layout); }

}  // namespace tw::profile
