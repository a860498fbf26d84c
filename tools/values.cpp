#include "values.hpp"

#include "front/triton/triton.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw::tool {
namespace {

constexpr int kMaxTupleDepth = 32;

std::optional<DType> parse_type(std::string_view text) {
  return text.starts_with("tl.") ? triton::dtype_named(text.substr(3)) : parse_dtype(text);
}

bool is_quote(char character) { return character == '"' || character == '\''; }

/// Splits at the commas that are in no string and no inner tuple.
std::vector<std::string_view> tuple_items(std::string_view text) {
  std::vector<std::string_view> items;
  std::size_t start = 0;
  int depth = 0;
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (quote != 0) {
      if (text[at] == quote) quote = 0;
    } else if (is_quote(text[at])) {
      quote = text[at];
    } else if (text[at] == '(' || text[at] == ')') {
      depth += text[at] == '(' ? 1 : -1;
      if (depth >= kMaxTupleDepth) refuse("tuples nest at most {} deep", kMaxTupleDepth);
    } else if (text[at] == ',' && depth == 0) {
      items.push_back(text.substr(start, at - start));
      start = at + 1;
    }
  }
  if (!trimmed(text.substr(start)).empty()) items.push_back(text.substr(start));
  return items;
}

std::optional<Constant> parse_constant(std::string_view text) {
  text = trimmed(text);
  if (text == "None") return Constant();
  if (text == "True" || text == "true") return Constant(true);
  if (text == "False" || text == "false") return Constant(false);
  if (const auto integer = parse_number<std::int64_t>(text)) return Constant(*integer);
  if (const auto real = parse_number<double>(text)) return Constant(*real);
  if (const auto type = parse_type(text)) return Constant(*type);
  if (text.size() < 2) return std::nullopt;
  const std::string_view inside = text.substr(1, text.size() - 2);
  if (is_quote(text.front()) && text.back() == text.front()) return Constant(std::string(inside));
  if (text.front() != '(' || text.back() != ')') return std::nullopt;
  std::vector<Constant> items;
  for (const std::string_view item_text : tuple_items(inside)) {
    std::optional<Constant> item = parse_constant(item_text);
    if (!item) return std::nullopt;
    items.push_back(std::move(*item));
  }
  return Constant::tuple(std::move(items));
}

/// Removes a final "+N" from `text` and returns N. The signs in "max:+3" and "max:1e+3" belong to their numbers.
std::int64_t take_offset(std::string_view& text) {
  const std::size_t plus = text.rfind('+');
  if (plus == std::string_view::npos) return 0;
  const std::string_view before = text.substr(0, plus);
  const auto offset = parse_number<std::int64_t>(text.substr(plus));
  if (!offset || before.ends_with(':') || before.ends_with('e') || before.ends_with('E')) return 0;
  text = before;
  return *offset;
}

/// Removes a final "@(32,64)" from `text` and returns its extents.
std::vector<std::int64_t> take_block_shape(std::string_view& text) {
  const std::size_t at = text.rfind("@(");
  const std::optional<Constant> block =
      at != std::string_view::npos ? parse_constant(text.substr(at + 1)) : std::nullopt;
  if (!block) return {};
  text = text.substr(0, at);
  std::vector<std::int64_t> extents;
  for (const Constant& extent : block->items()) extents.push_back(extent.integer());
  return extents;
}

std::optional<BufferValue> parse_buffer(std::string_view text) {
  BufferValue buffer{.block_shape = take_block_shape(text)};
  buffer.offset = take_offset(text);
  if (has_extension(text, ".npy")) {
    const std::size_t colon = text.find(':');
    buffer.dtype = parse_type(text.substr(0, colon));
    buffer.path = buffer.dtype ? text.substr(colon + 1) : text;
    return buffer;
  }
  const std::size_t open = text.find('[');
  const std::size_t close = text.find(']');
  if (close == std::string_view::npos || open > close) return std::nullopt;
  buffer.dtype = parse_type(text.substr(0, open));
  if (!buffer.dtype) {
    refuse("unknown type '{}': the types are {}", text.substr(0, open),
           join(kAllDTypes, [](DType type) { return name_of(type); }));
  }
  for (const std::string_view item : tuple_items(text.substr(open + 1, close - open - 1))) {
    buffer.shape.push_back(parse_number<std::int64_t>(trimmed(item)).value_or(-1));
    if (buffer.shape.back() < 0) refuse("'{}' is not a size", item);
  }
  const std::string_view rest = text.substr(close + 1);
  if (rest.starts_with(':')) buffer.distribution = Distribution::parse(rest.substr(1));
  return rest.empty() || buffer.distribution ? std::optional(buffer) : std::nullopt;
}

}  // namespace

Value parse_value(std::string_view text) {
  if (const auto large = parse_number<std::uint64_t>(text); large && *large > INT64_MAX) {
    return Value(std::in_place_type<std::uint64_t>, *large);
  }
  if (auto constant = parse_constant(text)) return std::move(*constant);
  if (auto buffer = parse_buffer(text)) return std::move(*buffer);
  refuse(
      "'{}' is no value; these are: 781, -0.5, True, None, x.npy, bf16:x.npy, f32[4,8], f32[64]:uniform,min:0, "
      "f32[64]+3, tl.float16, '\"text\"', '(2,3)'",
      text);
}

Config parse_config(std::string_view text) {
  Config config;
  for (const std::string_view item : tuple_items(text)) {
    const std::size_t equals = item.find('=');
    const std::string name(trimmed(item.substr(0, equals)));
    if (equals == std::string_view::npos || name.empty()) refuse("'{}' should be NAME=VALUE", item);
    const std::string value(item.substr(equals + 1));
    if (name != "num_warps" && name != "num_stages") {
      config.constants.push_back({name, parse_constant(value).value_or(Constant::expression(value))});
      continue;
    }
    const std::optional<int> hint = parse_number<int>(trimmed(value));
    if (!hint) refuse("{} is '{}', which is no integer", name, value);
    (name == "num_warps" ? config.num_warps : config.num_stages) = *hint;
  }
  return config;
}

}  // namespace tw::tool
