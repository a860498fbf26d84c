#include "cpu/syntax.hpp"

#include <gnu/libc-version.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstring>

namespace tw::cpu {
namespace {

using ir::Fn;

std::string with_lanes(std::string_view name, int lanes) {
  return lanes == 1 ? std::string(name) : fmt::format("{}x{}", name, lanes);
}

/// Brings a small integer back into its range.
std::string wrap(DType type, int lanes, const std::string& value) {
  return is_integer(type) && size_of(type) < 4 ? call("wrap", type, lanes, {value}) : value;
}

std::string compare(DType type, int lanes, const std::string& test) {
  return lanes == 1 ? fmt::format("-({})", test) : convert(test, size_of(type) == 8 ? i64 : i32, i32, lanes);
}

std::string cast(DType from, DType to, int lanes, const std::string& value) {
  if (from == to) return value;
  if (is_narrow_float(from) || is_narrow_float(to)) {
    ensure(from == f32 || to == f32, "a narrow float is cast from or to another type than f32");
    return to == f32 ? call("widen", from, lanes, {value}) : call("narrow", to, lanes, {value});
  }
  if (to == boolean) return compare(from, lanes, value + " != 0");
  if (from == boolean) return convert(fmt::format("({} & 1)", value), i32, to, lanes);
  if (is_float(from) && is_integer(to)) return call(from == f32 ? "from_f32" : "from_f64", to, lanes, {value});
  // Small unsigned integers fit i32, which every instruction set converts.
  if (size_of(from) < 4 && is_float(to)) return convert(convert(value, from, i32, lanes), i32, to, lanes);
  return wrap(to, lanes, convert(value, from, to, lanes));
}

std::string bitcast(DType from, DType to, int lanes, const std::string& value) {
  if (size_of(from) < 4) {
    const std::string bits = convert(value, from, to, lanes);
    return to == f16 ? bits : wrap(is_float(to) ? unsigned_of_size(size_of(to)) : to, lanes, bits);
  }
  if (lanes > 1) return fmt::format("({}){}", c_type(to, lanes), value);
  return fmt::format("(union {{ {} from; {} to; }}){{{}}}.to", c_type(from, 1), c_type(to, 1), value);
}

std::string_view operator_of(Fn fn) {
  switch (fn) {
    case Fn::Add: return "+";
    case Fn::Sub: return "-";
    case Fn::Mul: return "*";
    case Fn::Div:
    case Fn::DivExact: return "/";
    case Fn::Rem: return "%";
    case Fn::And: return "&";
    case Fn::Or: return "|";
    case Fn::Xor: return "^";
    case Fn::Eq: return "==";
    case Fn::Ne: return "!=";
    case Fn::Lt: return "<";
    case Fn::Le: return "<=";
    case Fn::Gt: return ">";
    case Fn::Ge: return ">=";
    default: return "";
  }
}

}  // namespace

bool has_vector_math_library(Isa isa) {
  return isa.has(Feature::X86) && strverscmp(gnu_get_libc_version(), "2.35") >= 0;
}

DType lane_type(DType type) {
  if (type == f16) return u16;
  if (size_of(type) >= 4) return type;
  return is_signed(type) || type == boolean ? i32 : u32;
}

std::string c_type(DType type, int lanes) { return with_lanes(name_of(lane_type(type)), lanes); }

std::string call(std::string_view helper, DType type, int lanes, const std::vector<std::string>& arguments) {
  return fmt::format("{}_{}({})", helper, with_lanes(name_of(type), lanes), join(arguments, ", "));
}

std::string literal(DType type, Bits bits) {
  if (type == boolean) return bits != 0 ? "(-1)" : "0";
  if (type == f32 || type == f64) {
    const double value = to_double(type, bits);
    if (std::isfinite(value)) return fmt::format("({:#}{})", value, type == f32 ? "f" : "");
    const DType raw = unsigned_of_size(size_of(type));
    return bitcast(raw, type, 1, literal(raw, bits));
  }
  const auto number = static_cast<std::int64_t>(bits);
  if (!is_signed(type)) return fmt::format("{}{}", bits, size_of(type) == 8 ? "ul" : "u");
  // C has no literal for the least integer.
  if (number == INT64_MIN || number == INT32_MIN) return fmt::format("(({}){}ul)", c_type(type, 1), bits);
  const std::string digits = fmt::format("{}{}", number, type == i64 ? "l" : "");
  return number < 0 ? "(" + digits + ")" : digits;
}

std::string convert(const std::string& value, DType from, DType to, int lanes) {
  if (lane_type(from) == lane_type(to)) return value;
  if (lanes == 1) return fmt::format("({})({})", c_type(to, 1), value);
  return fmt::format("__builtin_convertvector({}, {})", value, c_type(to, lanes));
}

std::string shuffle(const std::string& a, const std::string& b, int lanes, const std::function<int(int)>& source) {
  std::vector<std::string> arguments = {a, b};
  for (int lane = 0; lane < lanes; ++lane) arguments.push_back(std::to_string(source(lane)));
  return fmt::format("__builtin_shufflevector({})", join(arguments, ", "));
}

std::string expression(ir::TypedFn typed, const std::vector<std::string>& in, int lanes, std::optional<Bits> divisor) {
  const auto [fn, type, result] = typed;
  if (fn == Fn::Cast) return cast(type, result, lanes, in[0]);
  if (fn == Fn::Bitcast) return bitcast(type, result, lanes, in[0]);
  if (fn == Fn::Select) return call("select", type, lanes, in);
  ensure(!is_narrow_float(type), "arithmetic on a narrow float reached the CPU back end");
  if (fn == Fn::Neg || fn == Fn::Not) return wrap(type, lanes, (fn == Fn::Neg ? "-" : "~") + in[0]);

  const bool divides_safely = is_integer(type) && divisor.value_or(0) != 0 && divisor != ~Bits{0};
  const bool may_trap = fn == Fn::Rem || (fn == Fn::Div && is_integer(type));
  const std::string_view symbol = may_trap && !divides_safely ? "" : operator_of(fn);
  if (symbol.empty()) return wrap(type, lanes, call(ir::info(fn).name, type, lanes, in));
  if (ir::info(fn).domain != ir::Domain::Compare)
    return wrap(type, lanes, fmt::format("{} {} {}", in[0], symbol, in[1]));
  // True is -1, which reverses the order of bools.
  const int first = type == boolean ? 1 : 0;
  return compare(type, lanes, fmt::format("{} {} {}", in[first], symbol, in[1 - first]));
}

std::string prefetch(const std::string& address, Cache level) {
  return fmt::format("__builtin_prefetch((void*)({}), 0, {})", address, level == Cache::First ? 3 : 2);
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string joined;
  for (const std::string& part : parts) {
    if (&part != &parts.front()) joined += separator;
    joined += part;
  }
  return joined;
}

std::string_view next_token(std::string_view& text) {
  const auto is_word = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
  };
  const auto length = std::find_if_not(text.begin(), text.end(), is_word) - text.begin();
  const std::string_view token = text.substr(0, std::max<std::size_t>(length, 1));
  text.remove_prefix(token.size());
  return token;
}

std::string indent(std::string_view source) {
  std::string result;
  int depth = 0;
  while (!source.empty()) {
    std::string_view line = source.substr(0, source.find('\n'));
    source.remove_prefix(std::min(source.size(), line.size() + 1));
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(' ')));
    if (line.starts_with('}')) --depth;
    if (!line.empty()) result.append(2 * depth, ' ').append(line);
    result += '\n';
    if (line.ends_with('{')) ++depth;
  }
  return result;
}

}  // namespace tw::cpu
