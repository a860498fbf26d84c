// The elementwise table as CUDA. It is plain C wherever that is exact, so that NVVM can optimize it.
#include "cuda/thread/printer_syntax.hpp"

namespace tw::cuda::thread::printing {
namespace {

using ir::Fn;

class ComputePrinter {
 public:
  ComputePrinter(const Instr& instr, const Target& target, Helpers& helpers)
      : instr_(instr), target_(target), helpers_(helpers), type_(instr.in.back().type), result_(instr.out[0].type) {
    a_ = text(instr.in[0]);
    if (count(instr.in) > 1) b_ = text(instr.in[1]);
  }

  std::string expression() {
    switch (instr_.fn) {
      case Fn::Eq: return infix("==");
      case Fn::Ne: return infix("!=");
      case Fn::Lt: return infix("<");
      case Fn::Le: return infix("<=");
      case Fn::Gt: return infix(">");
      case Fn::Ge: return infix(">=");
      case Fn::And: return infix("&");
      case Fn::Or: return infix("|");
      case Fn::Xor: return infix("^");
      case Fn::Not: return (type_ == boolean ? "!" : "~") + a_;
      case Fn::Select: return fmt::format("{} ? {} : {}", a_, b_, text(instr_.in[2]));
      case Fn::Cast: return cast();
      case Fn::Bitcast: return bitcast();
      default: break;
    }
    ensure(!is_narrow_float(type_), "thread IR computes on a narrow float");
    return is_float(type_) ? float_function() : integer_function();
  }

 private:
  std::string infix(std::string_view symbol) const { return fmt::format("{} {} {}", a_, symbol, b_); }

  /// The unsigned type, of 32 bits at least, in which arithmetic on `type_` wraps.
  DType wide() const { return size_of(type_) == 8 ? u64 : u32; }

  std::string as(DType type, int position) const {
    const Operand& operand = instr_.in[position];
    if (operand.is_immediate()) return text(Operand::immediate(type, operand.bits));
    return operand.type == type ? text(operand) : fmt::format("({}){}", c_type(type), text(operand));
  }

  std::string zero_extended(int position) const { return as(unsigned_of_size(size_of(type_)), position); }
  std::string wrapping(char symbol) const { return fmt::format("{} {} {}", as(wide(), 0), symbol, as(wide(), 1)); }
  std::string negated() const { return fmt::format("({})(0 - {})", c_type(type_), as(wide(), 0)); }

  std::string integer_function() const {
    const std::string_view long_suffix = size_of(type_) == 8 ? "ll" : "";
    switch (instr_.fn) {
      case Fn::Add: return wrapping('+');
      case Fn::Sub: return wrapping('-');
      case Fn::Mul: return wrapping('*');
      case Fn::Div: return division("/", negated());
      case Fn::Rem: return division("%", "0");
      case Fn::Neg: return negated();
      case Fn::Abs: return is_signed(type_) ? fmt::format("{} < 0 ? {} : {}", a_, negated(), a_) : a_;
      case Fn::Min: return fmt::format("{0} < {1} ? {0} : {1}", a_, b_);
      case Fn::Max: return fmt::format("{0} > {1} ? {0} : {1}", a_, b_);
      case Fn::Shl: return shift(as(wide(), 0) + " << ", "0");
      case Fn::Shr: return shift(a_ + " >> ", is_signed(type_) ? fmt::format("{} >> {}", a_, bits_of(type_) - 1) : "0");
      case Fn::MulHi: return high_product();
      case Fn::Popcount: return fmt::format("__popc{}({})", long_suffix, zero_extended(0));
      case Fn::Clz:
        if (size_of(type_) >= 4) return fmt::format("__clz{}({})", long_suffix, a_);
        return fmt::format("__clz({}) - {}", zero_extended(0), 32 - bits_of(type_));
      default: internal_error(fmt::format("thread IR has no {} of {}", ir::info(instr_.fn).name, name_of(type_)));
    }
  }

  std::string division(std::string_view symbol, const std::string& by_minus_one) const {
    const Operand& divisor = instr_.in[1];
    // Narrower operands are promoted to int, where no quotient overflows.
    const bool may_overflow = is_signed(type_) && size_of(type_) >= 4;
    if (divisor.is_immediate()) {
      if (divisor.bits == 0) return "0";
      return may_overflow && divisor.bits == ~Bits{0} ? by_minus_one : infix(symbol);
    }
    if (!may_overflow) return fmt::format("{} == 0 ? 0 : {}", b_, infix(symbol));
    // C leaves these two divisors undefined, and tests of them become branches. The magnitudes need none.
    if (type_ == i32 && instr_.fn == Fn::Div) {
      helpers_["quotient"] =
          "DEVICE i32 quotient(i32 a, i32 b) {\n"
          "  const u32 size = (a < 0 ? 0u - a : a) / max(b < 0 ? 0u - b : b, 1u);\n"
          "  return b == 0 ? 0 : (a ^ b) < 0 ? 0u - size : size;\n"
          "}";
      return fmt::format("quotient({}, {})", a_, b_);
    }
    return fmt::format("{0} == 0 ? 0 : {0} == -1 ? {1} : {2}", b_, by_minus_one, infix(symbol));
  }

  std::string shift(const std::string& shifted, const std::string& beyond_width) const {
    const Operand& amount = instr_.in[1];
    if (amount.is_immediate()) {
      return amount.bits < static_cast<Bits>(bits_of(type_)) ? shifted + std::to_string(amount.bits) : beyond_width;
    }
    return fmt::format("{} < {} ? {}{} : {}", zero_extended(1), bits_of(type_), shifted, b_, beyond_width);
  }

  std::string high_product() const {
    if (size_of(type_) < 4) return fmt::format("({}) >> {}", wrapping('*'), bits_of(type_));
    return fmt::format("__{}mul{}hi({}, {})", is_signed(type_) ? "" : "u", size_of(type_) == 8 ? "64" : "", a_, b_);
  }

  /// Defines `name` as one PTX instruction on one or two values of `from`, and returns the name.
  std::string wrap_ptx(const std::string& name, std::string_view ptx, DType from, DType to, int operands = 1) {
    const auto constraint = [](DType type) { return type == f32 ? 'f' : 'h'; };
    helpers_[name] = fmt::format(
        "DEVICE {0} {1}({2} a{3}) {{ {0} d; asm(\"{4} %0, %1{5};\" : \"={6}\"(d) : \"{7}\"(a){8}); return d; }}",
        c_type(to), name, c_type(from), operands == 2 ? ", f32 b" : "", ptx, operands == 2 ? ", %2" : "",
        constraint(to), constraint(from), operands == 2 ? ", \"f\"(b)" : "");
    return name;
  }

  std::string unary_ptx(const std::string& name, std::string_view ptx, const std::string& argument) {
    return fmt::format("{}({})", wrap_ptx(name, ptx, f32, f32), argument);
  }

  std::string binary_ptx(const std::string& name, std::string_view ptx) {
    return fmt::format("{}({}, {})", wrap_ptx(name, ptx, f32, f32, 2), a_, b_);
  }

  std::string float_function() {
    if (type_ == f32) {
      switch (instr_.fn) {
        case Fn::Div: return binary_ptx("div_approx", "div.full.f32");
        case Fn::MinNan: return binary_ptx("min_nan", "min.NaN.f32");
        case Fn::MaxNan: return binary_ptx("max_nan", "max.NaN.f32");
        case Fn::Rsqrt: return unary_ptx("rsqrt_approx", "rsqrt.approx.f32", a_);
        case Fn::Exp: return unary_ptx("exp2_approx", "ex2.approx.ftz.f32", a_ + " * 1.44269504f");
        case Fn::Exp2: return unary_ptx("exp2_approx", "ex2.approx.ftz.f32", a_);
        case Fn::Log: return unary_ptx("log2_approx", "lg2.approx.f32", a_) + " * 0.693147181f";
        case Fn::Log2: return unary_ptx("log2_approx", "lg2.approx.f32", a_);
        default: break;
      }
    }
    switch (instr_.fn) {
      case Fn::Add: return infix("+");
      case Fn::Sub: return infix("-");
      case Fn::Mul: return infix("*");
      case Fn::Div:
      case Fn::DivExact: return infix("/");
      case Fn::Neg: return "-" + a_;
      // For f64, fmin and fmax also quiet NaNs, in twice the instructions.
      case Fn::Min: return type_ == f64 ? fmt::format("{1} != {1} || {0} < {1} ? {0} : {1}", a_, b_) : library_call();
      case Fn::Max: return type_ == f64 ? fmt::format("{1} != {1} || {0} > {1} ? {0} : {1}", a_, b_) : library_call();
      case Fn::MinNan: return fmt::format("{0} != {0} || {0} < {1} ? {0} : {1}", a_, b_);
      case Fn::MaxNan: return fmt::format("{0} != {0} || {0} > {1} ? {0} : {1}", a_, b_);
      case Fn::Rsqrt: return fmt::format("1.0 / sqrt({})", a_);
      // CUDA's rounds up past the largest number, even where the smaller side counts for nothing.
      case Fn::Hypot:
        if (type_ != f64) return library_call();
        return fmt::format("fmin({0}) < fmax({0}) * 0x1p-27 ? fmax({0}) : {1}",
                           fmt::format("fabs({}), fabs({})", a_, b_), library_call());
      default: return library_call();
    }
  }

  std::string library_call() const {
    const ir::FnInfo& info = ir::info(instr_.fn);
    if (info.c_function.empty()) internal_error(fmt::format("thread IR has no {} of {}", info.name, name_of(type_)));
    std::string call = fmt::format("{}{}({}", info.c_function, type_ == f32 ? "f" : "", a_);
    for (int i = 1; i < info.operands; ++i) call += ", " + text(instr_.in[i]);
    return call + ")";
  }

  std::string bitcast() const {
    if (type_ == result_) return a_;
    if (type_ == f32) return fmt::format("__float_as_uint({})", a_);
    if (type_ == f64) return fmt::format("__double_as_longlong({})", a_);
    if (result_ == f32) return fmt::format("__uint_as_float({})", a_);
    return result_ == f64 ? fmt::format("__longlong_as_double({})", a_) : a_;
  }

  std::string cast() {
    if (type_ == result_) return a_;
    if (is_narrow_float(type_) || is_narrow_float(result_)) {
      ensure(type_ == f32 || result_ == f32, "thread IR casts a narrow float from or to something other than f32");
      return type_ == f32 ? narrow() : widen();
    }
    if (result_ == boolean) return a_ + " != 0";
    if (is_float(type_) && is_integer(result_)) return truncate();
    return fmt::format("({}){}", c_type(result_), a_);
  }

  /// cvt.rzi saturates at 32 or 64 bits. It turns NaN into 0 only on the way from f32 to 32 bits.
  std::string truncate() const {
    const bool is_long = size_of(result_) == 8;
    std::string value = fmt::format("__{}2{}{}_rz({})", type_ == f32 ? "float" : "double",
                                    is_signed(result_) ? "" : "u", is_long ? "ll" : "int", a_);
    if (size_of(result_) < 4) {
      const int values = 1 << bits_of(result_);
      value = is_signed(result_) ? fmt::format("max(min({}, {}), {})", value, values / 2 - 1, -values / 2)
                                 : fmt::format("min({}, {}u)", value, values - 1);
    }
    return type_ == f64 || is_long ? fmt::format("{0} != {0} ? 0 : {1}", a_, value) : value;
  }

  std::string widen() {
    if (type_ == bf16) return fmt::format("__uint_as_float((u32){} << 16)", a_);
    const std::string from_half = wrap_ptx("f16_to_f32", "cvt.f32.f16", f16, f32);
    if (type_ == f16) return fmt::format("{}({})", from_half, a_);
    if (type_ == e5m2) return fmt::format("{}({} << 8)", from_half, a_);
    if (target_.has_fp8) {
      helpers_["e4m3_to_f16"] =
          "DEVICE u16 e4m3_to_f16(u16 a) { u32 d; asm(\"cvt.rn.f16x2.e4m3x2 %0, %1;\" : \"=r\"(d) : \"h\"(a)); "
          "return d; }";
      return fmt::format("{}(e4m3_to_f16({}))", from_half, a_);
    }
    helpers_["e4m3_to_scaled_f16"] =
        "DEVICE u16 e4m3_to_scaled_f16(u32 a) { return (a & 127) == 127 ? 0x7fff : (a & 128) << 8 | (a & 127) << 7; }";
    return fmt::format("{}(e4m3_to_scaled_f16({})) * 256.0f", from_half, a_);
  }

  std::string narrow() {
    const std::string name = fmt::format("f32_to_{}", name_of(result_));
    if (result_ == bf16) {
      // The instruction for a single value runs at a quarter of this one's rate.
      helpers_[name] =
          "DEVICE u16 f32_to_bf16(f32 a) { u32 d; asm(\"cvt.rn.bf16x2.f32 %0, %1, %1;\" : \"=r\"(d) : \"f\"(a)); "
          "return d; }";
    } else if (!is_fp8(result_)) {
      wrap_ptx(name, fmt::format("cvt.rn.{}.f32", name_of(result_)), f32, result_);
    } else if (target_.has_fp8) {
      helpers_[name] = fmt::format(
          "DEVICE u8 {}(f32 a) {{ u16 d; asm(\"cvt.rn.satfinite.{}x2.f32 %0, %1, %1;\" : \"=h\"(d) : \"f\"(a)); "
          "return d; }}",
          name, name_of(result_));
    } else {
      helpers_[name] = fp8_in_software(name);
    }
    return fmt::format("{}({})", name, a_);
  }

  std::string fp8_in_software(const std::string& name) const {
    const int fraction_bits = result_ == e4m3 ? 3 : 2;
    const int bias = result_ == e4m3 ? 7 : 15;
    const int dropped = 23 - fraction_bits;
    return fmt::format(
        "DEVICE u8 {0}(f32 a) {{\n"
        "  const f32 size = fminf(fabsf(a), {1}.0f);\n"
        "  const u32 bits = __float_as_uint(size);\n"
        "  const u32 normal = ((bits + {2:#x} + (bits >> {3} & 1)) >> {3}) - {4};\n"
        "  const u32 code = size < 0x1p{5}f ? __float2uint_rn(size * 0x1p{6}f) : normal;\n"
        "  return a != a ? 0x7f : code | (__float_as_uint(a) >> 24 & 0x80);\n"
        "}}",
        name, result_ == e4m3 ? 448 : 57344, (1 << (dropped - 1)) - 1, dropped, (127 - bias) << fraction_bits, 1 - bias,
        bias - 1 + fraction_bits);
  }

  const Instr& instr_;
  const Target& target_;
  Helpers& helpers_;
  DType type_;
  DType result_;
  std::string a_;
  std::string b_;
};

}  // namespace

std::string print_compute(const Instr& instr, const Target& target, Helpers& helpers) {
  const DType type = instr.out[0].type;
  if (is_narrow_float(type) && ir::info(instr.fn).domain == ir::Domain::Number)
    return Asm(instr).pure(fmt::format("{}.rn.{} %0, %1, %2", ir::info(instr.fn).name, name_of(type)));
  return fmt::format("{} = {};", text(instr.out[0]), ComputePrinter(instr, target, helpers).expression());
}

}  // namespace tw::cuda::thread::printing
