#include "ops/expression/translate.hpp"

#include <algorithm>
#include <cmath>

#include "front/builtins/table.hpp"
#include "front/tilec/types.hpp"
#include "ops/expression/callees.hpp"
#include "ops/expression/complex_rules.hpp"
#include "ops/expression/promotion.hpp"
#include "support/nesting.hpp"
#include "support/report.hpp"

namespace tw::ops {
namespace {

using tilec::Expr;
using Operator = tilec::BinaryOperator::Kind;

/// A part of the expression. Its text is a name or a literal, of the working type.
struct Term {
  std::string text;
  NumberType type;
  bool fits_int = false;  ///< A literal that an `int` holds.
  std::string imaginary;  ///< Of a complex number, whose `text` and `type` are its real part's.

  bool is_complex() const { return !imaginary.empty(); }
  Term imaginary_part() const {
    return {is_complex() ? imaginary : fmt::format("({})0", name_of(working_type(type.dtype))), type};
  }
};

bool any_complex(std::span<const Term> terms) { return std::ranges::any_of(terms, &Term::is_complex); }

std::string spell(DType type) { return tilec::spell({type}); }

/// As an operand of arithmetic in `type`. Small integers compute in `int`, so that `min(bytes, 300)` keeps its 300.
std::string operand(const Term& term, DType type) {
  const DType wanted = type == boolean ? type : tilec::promoted(working_type(type));
  return wanted == working_type(term.type.dtype) ? term.text : fmt::format("({}){}", spell(wanted), term.text);
}

NumberType common_type(std::span<const Term> terms) {
  NumberType type{boolean, true};
  for (const Term& term : terms) type = promote(type, term.type);
  return type;
}

/// The type to compare in: one that holds a weak or scalar integer exactly.
DType comparison_type(std::span<const Term> terms) {
  const DType type = common_type(terms).dtype;
  const auto may_not_fit = [&](const Term& term) {
    return term.type.is_scalar || (term.type.is_weak && (!term.fits_int || type == u32));
  };
  return is_integer(type) && type != u64 && std::any_of(terms.begin(), terms.end(), may_not_fit) ? i64 : type;
}

Term real_literal(double value) {
  if (std::isfinite(value)) return {Constant(value).to_string(), {f64, true}};
  return {fmt::format("bitcast<double>({:#x}UL)", std::bit_cast<Bits>(value)), {f64, true}};
}

Term literal(const tilec::Literal& value) {
  if (is_float(value.type)) return real_literal(to_double(value.type, value.bits));
  const auto number = static_cast<std::int64_t>(value.bits);
  if (value.type == u64 && number < 0) return {fmt::format("{}UL", value.bits), {u64, true}};
  return {fmt::format("({}L)", number), {i64, true}, number >= INT32_MIN && number <= INT32_MAX};
}

class Translator {
 public:
  Translator(std::span<const ExpressionInput> inputs, std::string_view functions)
      : inputs_(inputs), functions_(functions), reads_(inputs.size()) {}

  Expression function(const Expr& root, std::string_view name) {
    const Term result = term(root);
    std::vector<std::string> parameters = {"float minus_zero_"};
    for (int i = 0; i < count(inputs_); ++i) {
      parameters.push_back(fmt::format("auto v{}", i));
      if (is_complex(inputs_[i].dtype)) parameters.push_back(fmt::format("auto v{}_imaginary", i));
    }
    const auto returning = [&](std::string_view suffix, const std::string& value) {
      return fmt::format("__device__ auto {}{}({}) {{\n{}  return {};\n}}\n", name, suffix, join(parameters), body_,
                         value);
    };
    if (!result.is_complex()) return {returning("", result.text), default_type(result.type), reads_};
    return {returning("", result.text) + returning("_imaginary", result.imaginary),
            result.type.dtype == f64 ? cf64 : cf32, reads_};
  }

 private:
  /// Names `value`, as the working type of `type`. One line for each step keeps long expressions from nesting.
  Term define(NumberType type, const std::string& value) {
    Term named{fmt::format("t{}_", steps_++), type};
    body_ += fmt::format("  auto {} = ({})({});\n", named.text, spell(working_type(type.dtype)), value);
    return named;
  }

  /// For a step that may end in a product, which a compiler would fuse with a later sum. It fuses with this one
  /// instead.
  Term define_rounded(NumberType type, const std::string& value) {
    return define(type, is_float(type.dtype) ? value + " + minus_zero_" : value);
  }

  /// An operator or a function, with a complex operand.
  Term complex_step(const Expr& expr, std::string_view name, std::span<const Term> operands) {
    const ComplexRule* rule = find_complex_rule(name, count(operands));
    if (rule == nullptr) {
      fail_at(expr.loc, "'{}' cannot take these complex operands; those that take any are: {}", name,
              complex_rule_names());
    }
    const DType type = promote(common_type(operands), {f32}).dtype;
    std::array<std::string, 4> parts;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      parts[2 * i] = operand(operands[i], type);
      parts[2 * i + 1] = operand(operands[i].imaginary_part(), type);
    }
    const auto part = [&](std::string_view format) {
      const std::string value = fmt::format(fmt::runtime(format), parts[0], parts[1], parts[2], parts[3]);
      return define_rounded({rule->gives_bool ? boolean : type}, fmt::format("({})", value));
    };
    Term result = part(rule->real);
    if (!rule->imaginary.empty()) result.imaginary = part(rule->imaginary).text;
    return result;
  }

  static const Term& real_only(const Expr& expr, const Term& term, std::string_view use) {
    if (term.is_complex()) fail_at(expr.loc, "{} cannot take a complex number; real, imag and abs give real ones", use);
    return term;
  }

  Term term(const Expr& expr) {
    // A chain such as a + b + c leans left, and is walked without recursion.
    std::vector<const Expr*> chain;
    const Expr* first = &expr;
    for (; first->kind == Expr::Kind::Binary; first = first->operands[0]) chain.push_back(first);
    const Nesting nesting(expr.loc);
    Term result = single(*first);
    for (auto step = chain.rbegin(); step != chain.rend(); ++step) {
      result = binary(**step, result, term(*(*step)->operands[1]));
    }
    return result;
  }

  Term single(const Expr& expr) {
    switch (expr.kind) {
      case Expr::Kind::Literal: return literal(expr.literal);
      case Expr::Kind::Name: return name(expr);
      case Expr::Kind::Unary: return unary(expr, term(*expr.operands[0]));
      case Expr::Kind::Conditional: return choice(expr, terms(expr));
      case Expr::Kind::Call: return call(expr, terms(expr));
      case Expr::Kind::Cast:
      case Expr::Kind::Bitcast: return cast(expr, real_only(expr, term(*expr.operands[0]), "a cast"));
      case Expr::Kind::Assign:
      case Expr::Kind::PostAssign: fail_at(expr.loc, "an expression cannot assign");
      case Expr::Kind::Dereference: fail_at(expr.loc, "an expression has no pointers; for a power, write power(x, y)");
      default: fail_at(expr.loc, "an expression may hold only numbers, inputs, operators, casts and calls");
    }
  }

  std::vector<Term> terms(const Expr& expr) {
    std::vector<Term> all;
    all.reserve(expr.operands.size());
    for (const Expr* each : expr.operands) all.push_back(term(*each));
    return all;
  }

  Term name(const Expr& expr) {
    for (int i = 0; i < count(inputs_); ++i) {
      if (inputs_[i].name != expr.text) continue;
      reads_[i] = true;
      Term input =
          define({real_type_of(inputs_[i].dtype), inputs_[i].is_weak, inputs_[i].is_scalar}, fmt::format("v{}", i));
      if (is_complex(inputs_[i].dtype)) input.imaginary = fmt::format("v{}_imaginary", i);
      return input;
    }
    if (expr.text == "true" || expr.text == "false") return define({boolean, true}, std::string(expr.text));
    if (expr.text == "INFINITY" || expr.text == "F32_INFINITY") return real_literal(INFINITY);
    if (expr.text == "NAN") return real_literal(NAN);
    fail_at(expr.loc, "there is no input '{}'; the inputs are: {}", expr.text,
            inputs_.empty() ? "none" : join(inputs_, [](const ExpressionInput& input) { return input.name; }));
  }

  Term unary(const Expr& expr, const Term& x) {
    const auto [dtype, is_weak, is_scalar] = x.type;
    if (expr.text == "+") return x;
    if (x.is_complex()) return complex_step(expr, expr.text, {&x, 1});
    if (expr.text == "!" || (expr.text == "~" && dtype == boolean)) return define({boolean, is_weak}, "!" + x.text);
    if (expr.text != "-" && (expr.text != "~" || is_float(dtype))) {
      fail_at(expr.loc, "'{}' cannot take {}", expr.text, spell(dtype));
    }
    Term result = define(dtype == boolean ? NumberType{i32} : x.type, std::string(expr.text) + x.text);
    result.fits_int = x.fits_int;
    return result;
  }

  Term binary(const Expr& expr, const Term& left, const Term& right) {
    const tilec::BinaryOperator& op = *expr.op;
    const std::array both{left, right};
    if (any_complex(both)) return complex_step(expr, op.spelling, both);
    NumberType type = common_type(both);
    const auto applied = [&](DType in) {
      return fmt::format("{} {} {}", operand(left, in), op.spelling, operand(right, in));
    };
    if (op.kind == Operator::Logical) return define({boolean, type.is_weak}, applied(boolean));
    if (op.kind == Operator::Comparison) return define({boolean, type.is_weak}, applied(comparison_type(both)));
    if (op.kind > Operator::Logical) fail_at(expr.loc, "an expression cannot use '{}'", op.spelling);
    if (is_float(type.dtype) && (op.kind != Operator::Arithmetic || op.fn == ir::Fn::Rem)) {
      fail_at(expr.loc, "'{}' cannot take {} and {}{}", op.spelling, spell(left.type.dtype), spell(right.type.dtype),
              op.fn == ir::Fn::Rem ? "; mod and fmod take floats" : "");
    }
    // PyTorch has no difference of bools, and C's is an int.
    if (type.dtype == boolean && (op.fn == ir::Fn::Sub || op.kind == Operator::Shift)) type = {i32};
    const bool is_product = op.fn == ir::Fn::Mul || op.fn == ir::Fn::Div;
    return is_product ? define_rounded(type, applied(type.dtype)) : define(type, applied(type.dtype));
  }

  Term choice(const Expr& expr, const std::vector<Term>& parts) {
    real_only(expr, parts[0], "a condition");
    NumberType type = common_type(std::span(parts).subspan(1));
    if (type.is_weak && !parts[0].type.is_weak) type = {default_type(type)};
    const auto chosen = [&](const Term& first, const Term& second) {
      return define(type, fmt::format("select({}, {}, {})", operand(parts[0], boolean), operand(first, type.dtype),
                                      operand(second, type.dtype)));
    };
    Term result = chosen(parts[1], parts[2]);
    if (any_complex(parts)) result.imaginary = chosen(parts[1].imaginary_part(), parts[2].imaginary_part()).text;
    return result;
  }

  Term cast(const Expr& expr, const Term& x) {
    const tilec::TypeSpec& to = *expr.type;
    if (to.is_auto || to.model != nullptr || to.indirection > 0 || !to.extents.empty() || to.is_void()) {
      fail_at(expr.loc, "an expression can convert only to a type of number");
    }
    if (expr.kind == Expr::Kind::Cast) return define({to.dtype}, fmt::format("({}){}", spell(to.dtype), x.text));
    DType from = x.type.dtype;
    if (x.type.is_weak && size_of(to.dtype) < 8) from = is_float(from) ? f32 : unsigned_of_size(size_of(to.dtype));
    if (size_of(from) != size_of(to.dtype)) {
      fail_at(expr.loc, "bitcast needs types of one size, not {} and {}", spell(to.dtype), spell(from));
    }
    return define({to.dtype}, fmt::format("bitcast<{}>(({}){})", spell(to.dtype), spell(from), x.text));
  }

  /// Functions such as `complex` and `conj` exist only where an input is complex.
  bool is_on_complex_numbers(std::string_view name, std::span<const Term> arguments) const {
    if (any_complex(arguments)) return true;
    return front::find_builtin(name) == nullptr && find_complex_rule(name, count(arguments)) != nullptr &&
           std::ranges::any_of(inputs_, [](const ExpressionInput& input) { return is_complex(input.dtype); });
  }

  Term call(const Expr& expr, const std::vector<Term>& arguments) {
    const bool is_users = defines_function(functions_, expr.text);
    const front::Builtin* builtin = is_users || expr.type != nullptr ? nullptr : front::find_builtin(expr.text);
    if (!is_users && count(arguments) == 3 && (expr.text == "select" || expr.text == "where"))
      return choice(expr, arguments);
    if (!is_users && is_on_complex_numbers(expr.text, arguments)) return complex_step(expr, expr.text, arguments);
    if (!is_users && builtin == nullptr) fail_at(expr.loc, "there is no function '{}'", expr.text);
    for (const Term& argument : arguments) real_only(expr, argument, "a function of your own");

    NumberType common = common_type(arguments);
    // So that sqrt(2) is as exact, and as weak, as a literal.
    if (common.is_weak && !is_users && builtin->takes == front::Takes::Reals) common.dtype = f64;
    const bool converts = !is_users && builtin->takes != front::Takes::Raw;
    std::vector<DType> types;
    std::vector<std::string> texts;
    for (const Term& argument : arguments) {
      const bool follows =
          converts || (argument.type.is_weak && is_float(argument.type.dtype) == is_float(common.dtype));
      const DType type = follows ? common.dtype : default_type(argument.type);
      types.push_back(type == boolean ? type : tilec::promoted(working_type(type)));
      texts.push_back(operand(argument, type));
    }
    const DType result =
        is_users ? function_result(functions_, expr.text, types, expr.loc) : builtin_result(expr.text, types, expr.loc);
    const bool keeps_type = result == tilec::promoted(working_type(common.dtype));
    return define_rounded(keeps_type ? common : NumberType{result, common.is_weak && result == boolean},
                          fmt::format("{}({})", expr.text, join(texts)));
  }

  std::span<const ExpressionInput> inputs_;
  std::string_view functions_;
  std::vector<bool> reads_;
  std::string body_;
  int steps_ = 0;
};

}  // namespace

Expression translate(const Expr& root, std::span<const ExpressionInput> inputs, std::string_view name,
                     std::string_view functions) {
  return Translator(inputs, functions).function(root, name);
}

}  // namespace tw::ops
