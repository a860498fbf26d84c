#include "cuda/thread/printer_syntax.hpp"

#include <cmath>

namespace tw::cuda::thread::printing {
namespace {

std::string float_literal(DType type, Bits bits) {
  const bool single = type == f32;
  const double value = single ? std::bit_cast<float>(static_cast<std::uint32_t>(bits)) : std::bit_cast<double>(bits);
  const bool normal = single ? std::isnormal(static_cast<float>(value)) : std::isnormal(value);
  if (!normal && value != 0) {
    return single ? fmt::format("__uint_as_float({:#x}u)", bits)
                  : fmt::format("__longlong_as_double((i64){:#x}ull)", bits);
  }
  std::string digits = single ? fmt::format("{}", static_cast<float>(value)) : fmt::format("{}", value);
  if (digits.find_first_of(".e") == std::string::npos) digits += ".0";
  if (single) digits += 'f';
  return std::signbit(value) ? "(" + digits + ")" : digits;
}

std::string integer_literal(DType type, Bits bits) {
  const auto value = static_cast<std::int64_t>(bits);
  if (is_narrow_float(type)) return fmt::format("({}){:#x}", c_type(type), bits);
  if (size_of(type) < 4) return fmt::format("({}){}", c_type(type), value);
  const std::string_view width = size_of(type) == 8 ? "ll" : "";
  if (is_unsigned(type)) return fmt::format("{}u{}", bits, width);
  if (value >= 0) return fmt::format("{}{}", value, width);
  // C has no literal for the least integer.
  const bool least = bits == canonical(type, Bits{1} << (bits_of(type) - 1));
  return least ? fmt::format("({}{} - 1)", value + 1, width) : fmt::format("({}{})", value, width);
}

char constraint_of(DType type) {
  if (type == f32) return 'f';
  if (type == f64) return 'd';
  if (size_of(type) == 8) return 'l';
  return size_of(type) == 4 || type == boolean ? 'r' : 'h';
}

/// PTX has no 8-bit registers, so such an output passes through a 16-bit variable.
bool has_byte_output(const Instr& instr) { return !instr.out.empty() && size_of(instr.out[0].type) == 1; }

std::string placeholders(int first, int length) {
  std::string list = "{";
  for (int i = 0; i < length; ++i) list += fmt::format("{}%{}", i > 0 ? ", " : "", first + i);
  return list + "}";
}

}  // namespace

std::string_view c_type(DType type) { return name_of(is_narrow_float(type) ? unsigned_of_size(size_of(type)) : type); }

std::string ptx_type(DType type) {
  return is_signed(type) ? fmt::format("s{}", bits_of(type)) : std::string(name_of(type));
}

std::string text(const Operand& operand) {
  if (!operand.is_immediate()) return "r" + std::to_string(operand.reg);
  if (operand.type == boolean) return operand.bits != 0 ? "true" : "false";
  if (operand.type == f32 || operand.type == f64) return float_literal(operand.type, operand.bits);
  return integer_literal(operand.type, operand.bits);
}

std::string guarded(const Instr& instr, const std::string& statement) {
  return instr.guard == kTrue ? statement : fmt::format("if ({}) {}", text(instr.guard), statement);
}

Asm::Asm(const Instr& instr, bool updates) : instr_(instr), operands_(count(instr.out)) {
  const char mode = updates || instr.guard != kTrue ? '+' : '=';
  for (const Operand& operand : instr.out) {
    outputs_ += fmt::format("{}\"{}{}\"({})", outputs_.empty() ? "" : ", ", mode, constraint_of(operand.type),
                            has_byte_output(instr) ? "wide" : text(operand));
  }
  for (const Operand& operand : instr.in) {
    std::string_view widen;
    if (size_of(operand.type) == 1) widen = operand.type == boolean ? "(u32)" : "(u16)";
    extra(constraint_of(operand.type), std::string(widen) + text(operand));
  }
}

std::string Asm::out(int position) const { return fmt::format("%{}", position); }
std::string Asm::in(int position) const { return fmt::format("%{}", count(instr_.out) + position); }
std::string Asm::outs() const { return placeholders(0, count(instr_.out)); }
std::string Asm::ins(int first, int length) const { return placeholders(count(instr_.out) + first, length); }

std::string Asm::address() const {
  return instr_.offset == 0 ? fmt::format("[{}]", in(0)) : fmt::format("[{}+{}]", in(0), instr_.offset);
}

std::string Asm::extra(char constraint, std::string_view expression) {
  inputs_ += fmt::format("{}\"{}\"({})", inputs_.empty() ? "" : ", ", constraint, expression);
  return fmt::format("%{}", operands_++);
}

std::string Asm::effect(std::string_view ptx, std::string setup) {
  if (!setup.empty()) setup += ' ';
  if (instr_.guard != kTrue) {
    setup += fmt::format(".reg .pred on; setp.ne.u32 on, {}, 0; @on ", extra('r', "(u32)" + text(instr_.guard)));
  }
  const std::string whole = setup.empty() ? fmt::format("{};", ptx) : fmt::format("{{{}{};}}", setup, ptx);
  return statement("asm volatile", whole, " : \"memory\"");
}

std::string Asm::pure(std::string_view ptx) const { return statement("asm", fmt::format("{};", ptx), ""); }

std::string Asm::verbatim(std::string_view ptx) const {
  std::string escaped;
  for (const char byte : ptx) {
    const auto code = static_cast<unsigned char>(byte);
    const bool is_plain = code >= ' ' && code <= '~' && byte != '"' && byte != '\\';
    escaped += is_plain ? std::string(1, byte) : fmt::format("\\{:03o}", code);
  }
  return instr_.is_volatile ? statement("asm volatile", escaped, " : \"memory\"") : statement("asm", escaped, "");
}

std::string Asm::statement(std::string_view keyword, std::string_view ptx, std::string_view clobbers) const {
  std::string line = fmt::format("{}(\"{}\" :{}{} :{}{}{});", keyword, ptx, outputs_.empty() ? "" : " ", outputs_,
                                 inputs_.empty() ? "" : " ", inputs_, clobbers);
  if (!has_byte_output(instr_)) return line;
  const Operand& byte = instr_.out[0];
  return fmt::format("{{ u16 wide{}; {} {} = ({})wide; }}", instr_.guard == kTrue ? "" : " = " + text(byte), line,
                     text(byte), c_type(byte.type));
}

}  // namespace tw::cuda::thread::printing
