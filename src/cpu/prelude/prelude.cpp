#include "cpu/prelude/prelude.hpp"

#include <algorithm>
#include <charconv>
#include <unordered_set>

#include "cpu/prelude/snippet.hpp"
#include "cpu/syntax.hpp"

namespace tw::cpu {
namespace {

using snippets::Form;
using snippets::Snippet;

constexpr std::string_view kScalarTypes = R"(typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long u64;
typedef float f32;
typedef double f64;
#define HELPER static inline __attribute__((always_inline))
)";

/// What an identifier such as "exp_f32x8" asks for. A vector type has no helper's name.
struct Request {
  std::string_view helper;
  DType type;
  int lanes;

  Request with_lanes(int other) const { return {helper, type, other}; }
};

std::optional<Request> parse_request(std::string_view identifier) {
  const std::size_t split = identifier.rfind('_') + 1;
  const std::string_view suffix = identifier.substr(split);
  const std::size_t times = suffix.find('x');
  const std::optional<DType> type = parse_dtype(suffix.substr(0, times));
  if (!type || (split == 0 && times == std::string_view::npos)) return std::nullopt;
  Request request{identifier.substr(0, split == 0 ? 0 : split - 1), *type, 1};
  if (times != std::string_view::npos) std::from_chars(&suffix[times] + 1, &suffix.back() + 1, request.lanes);
  return request;
}

std::string token(char letter, const Request& request) {
  const DType type = request.type;
  const std::string lanes = request.lanes == 1 ? "" : fmt::format("x{}", request.lanes);
  const int lane_bits = bits_of(lane_type(type));
  const DType element = is_narrow_float(type) || type == boolean ? unsigned_of_size(size_of(type)) : type;
  switch (letter) {
    case 'V': return c_type(type, request.lanes);
    case 'T': return c_type(type, 1);
    case 'I': return fmt::format("i{}{}", lane_bits, lanes);
    case 'U': return fmt::format("u{}{}", lane_bits, lanes);
    case 'S': return fmt::format("{}{}", name_of(element), lanes);
    case 'E': return std::string(name_of(element));
    case 'B': return std::to_string(size_of(type));
    case 'b': return std::to_string(bits_of(type));
    case 'D': return std::string(name_of(type));
    case 'N': return std::to_string(request.lanes);
    case 'x': return lanes;
    case '<': return literal(type, from_double(type, -1e30));
    case '>': return literal(type, from_double(type, 1e30));
    case 'F': return std::string(request.helper.substr(request.helper.rfind('_') + 1));
    case 'p': return size_of(type) == 8 ? "pd" : "ps";
    case 'w': return {"bwdq"[ceil_log2(size_of(type))]};
    case 'z': return is_signed(type) ? "s" : "z";
    case 'a': return size_of(type) == 8 ? "2d" : "4s";
    case 's': return is_signed(type) ? "s" : "u";
    default: internal_error("a snippet has an unknown token");
  }
}

std::size_t closing_bracket(std::string_view text, std::size_t position) {
  for (int depth = 0;; ++position) {
    if (text[position] == '[') ++depth;
    if (text[position] == ']' && --depth == 0) return position;
  }
}

std::string expand(std::string_view text, const Request& request, int lane = 0) {
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '@') {
      std::string_view rest = text.substr(i + 1);
      const std::string_view name = next_token(rest);
      result.append(name).append(expand("_$D$x", request));
      i += name.size();
    } else if (text[i] != '$') {
      result += text[i];
    } else if (text[++i] == '[') {
      const std::size_t end = closing_bracket(text, i);
      for (int each = 0; each < request.lanes; ++each) {
        result.append(each > 0 ? ", " : "").append(expand(text.substr(i + 1, end - i - 1), request, each));
      }
      i = end;
    } else {
      result += text[i] == 'L' ? std::to_string(lane) : token(text[i], request);
    }
  }
  return result;
}

std::string function(std::string_view result, std::string_view parameters, std::string_view body,
                     const Request& request) {
  if (body.starts_with('\n')) body.remove_prefix(1);
  return expand(fmt::format("HELPER {} @{}({}) {{\n{}\n}}\n", result, request.helper, parameters, body), request);
}

/// The arguments that pass each of `parameters` on. Those with lanes go through `pattern`, with their type and name.
std::string forwarded(std::string_view parameters, std::string_view pattern) {
  std::vector<std::string> arguments;
  while (!parameters.empty()) {
    const std::string_view parameter = parameters.substr(0, parameters.find(','));
    parameters.remove_prefix(std::min(parameters.size(), parameter.size() + 2));
    const std::string_view type = parameter.substr(0, parameter.find(' '));
    const std::string_view name = parameter.substr(type.size() + 1);
    const bool has_lanes = type.find('$') != std::string_view::npos;
    arguments.push_back(has_lanes ? fmt::format(fmt::runtime(pattern), type, name) : std::string(name));
  }
  return join(arguments, ", ");
}

std::string lane_by_lane(std::string_view result, std::string_view parameters, const Request& request) {
  const std::string body = fmt::format("{} r;\nfor (int l = 0; l < $N; ++l) r[l] = {}_$D({});\nreturn r;", result,
                                       request.helper, forwarded(parameters, "{1}[l]"));
  return function(result, parameters, body, request);
}

class Prelude {
 public:
  explicit Prelude(Isa isa) : isa_(isa) {}

  void provide_for(std::string_view text) {
    while (!text.empty()) {
      const std::string_view word = next_token(text);
      const std::optional<Request> request = word.size() > 3 ? parse_request(word) : std::nullopt;
      if (!request || !provided_.emplace(word).second) continue;
      if (request->helper.empty()) {
        types_ += fmt::format("typedef {} {} __attribute__((vector_size({})));\n", name_of(request->type), word,
                              size_of(request->type) * request->lanes);
        continue;
      }
      const std::string definition = define(*request);
      provide_for(definition);
      helpers_ += definition;
    }
  }

  std::string text() const { return fmt::format("{}{}\n{}", kScalarTypes, types_, helpers_); }

 private:
  bool suits(Form form, const Request& request) const {
    if (form == Form::Any || request.lanes == 1) return form == Form::Any || form == Form::Scalar;
    if (form == Form::Neon) return isa_.has(Feature::Neon) && request.lanes * std::max(size_of(request.type), 4) == 16;
    if (form == Form::Avx512) return isa_.has(Feature::Avx512);
    return form == Form::Avx2 ? isa_.has(Feature::Avx2) : form == Form::Vector;
  }

  const Snippet* find(const Request& request) const {
    for (const auto table : {snippets::memory(), snippets::arithmetic(), snippets::conversions(), snippets::math()}) {
      for (const Snippet& snippet : table) {
        const bool has_type = (snippet.types & snippets::types(request.type)) != 0;
        if (has_type && snippet.name == request.helper && suits(snippet.form, request)) return &snippet;
      }
    }
    return nullptr;
  }

  std::string define(const Request& request) const {
    if (const Snippet* own = find(request)) return function(own->result, own->parameters, own->body, request);
    const Request other = request.with_lanes(request.lanes == 1 ? least_lanes(isa_) : 1);
    const Snippet* snippet = find(other);
    if (snippet == nullptr) return from_library(request);
    if (request.lanes > 1) return lane_by_lane(snippet->result, snippet->parameters, request);
    const std::string body =
        fmt::format("return @{}({})[0];", request.helper, forwarded(snippet->parameters, "({}){{{}}}"));
    return function(snippet->result, snippet->parameters, expand(body, other), request);
  }

  std::string from_library(const Request& request) const {
    const std::optional<ir::Fn> fn = ir::find_fn(request.helper);
    ensure(fn && !ir::info(*fn).c_function.empty() && is_float(request.type), "generated C names an unknown helper");
    const int operands = ir::info(*fn).operands;
    const std::string_view parameters = std::string_view("$V a, $V b, $V c").substr(0, 6 * operands - 2);
    const std::string arguments = forwarded(parameters, "{1}");
    const std::string name = fmt::format("{}{}", ir::info(*fn).c_function, request.type == f32 ? "f" : "");
    if (request.lanes == 1) {
      return function("$V", parameters, fmt::format("return __builtin_{}({});", name, arguments), request);
    }
    const int bytes = request.lanes * size_of(request.type);
    if (bytes < 16 || !is_in_vector_library(*fn)) return lane_by_lane("$V", parameters, request);
    // The x86-64 vector ABI names SSE, AVX2 and AVX-512 by these letters.
    const std::string symbol =
        fmt::format("_ZGV{}N{}{}_{}", "bde"[bytes / 32], request.lanes, std::string(operands, 'v'), name);
    const std::string body =
        fmt::format("extern $V {0}({1}) __attribute__((const));\nreturn {0}({2});", symbol, parameters, arguments);
    return fmt::format("#ifdef {}\n{}#else\n{}#endif\n", kVectorMathMacro, function("$V", parameters, body, request),
                       lane_by_lane("$V", parameters, request));
  }

  bool is_in_vector_library(ir::Fn fn) const {
    return fn >= ir::Fn::Cbrt && (fn <= ir::Fn::Erfc || fn == ir::Fn::Hypot) && has_vector_math_library(isa_);
  }

  Isa isa_;
  std::unordered_set<std::string> provided_;
  std::string types_;
  std::string helpers_;
};

}  // namespace

std::string prelude_for(std::string_view program, Isa isa) {
  Prelude prelude(isa);
  prelude.provide_for(program);
  return prelude.text();
}

}  // namespace tw::cpu
