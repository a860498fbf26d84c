#include "front/ptx/machine.hpp"

#include <algorithm>
#include <bit>
#include <charconv>

namespace tw::front::ptx {
namespace {

constexpr Type kTypes[] = {{"pred", boolean},   {"b8", u8},          {"b16", u16},      {"b32", u32},
                           {"b64", u64},        {"u8", u8},          {"u16", u16},      {"u32", u32},
                           {"u64", u64},        {"s8", i8},          {"s16", i16},      {"s32", i32},
                           {"s64", i64},        {"f16", f16},        {"bf16", bf16},    {"f32", f32},
                           {"f64", f64},        {"tf32", f32},       {"f16x2", f16, 2}, {"bf16x2", bf16, 2},
                           {"e4m3x2", e4m3, 2}, {"e5m2x2", e5m2, 2}, {"e2m1x2", u8, 2}, {"ue8m0x2", u8, 2}};

template <class Number, class... Base>
std::optional<Number> parsed(std::string_view text, Base... base) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base...);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

/// "0f" and "0d" come before the bits of an f32 and of an f64.
std::optional<Bits> immediate(std::string_view text, DType type) {
  const bool is_negative = text.starts_with('-');
  text.remove_prefix(is_negative ? 1 : 0);
  if (text.ends_with('U')) text.remove_suffix(1);
  const char form = text.size() > 1 && text[0] == '0' ? static_cast<char>(text[1] | 0x20) : ' ';
  const bool has_prefix = std::string_view("xbfd").find(form) != std::string_view::npos;
  const std::optional<Bits> whole =
      has_prefix ? parsed<Bits>(text.substr(2), form == 'b' ? 2 : 16) : parsed<Bits>(text, form == ' ' ? 10 : 8);
  if (whole && !is_float(type)) return canonical(type, is_negative ? -*whole : *whole);
  if (whole && !is_negative && form == (type == f64 ? 'd' : 'f')) return whole;
  std::optional<double> real = parsed<double>(text);
  if (whole && (form == 'f' || form == 'd')) real = to_double(form == 'f' ? f32 : f64, *whole);
  return real && is_float(type) ? std::optional(from_double(type, is_negative ? -*real : *real)) : std::nullopt;
}

}  // namespace

Num packed(const Nums& parts) {
  const DType part = unsigned_of_size(size_of(parts[0].dtype()));
  const DType word = unsigned_of_size(std::bit_ceil(parts.size()) * size_of(part));
  const auto widened = [&](Num value) { return (value.dtype() == boolean ? value : value.bitcast(part)).to(word); };
  Num all = widened(parts[0]);
  for (int i = 1; i < count(parts); ++i) all = all | (widened(parts[i]) << (i * bits_of(part)));
  return all;
}

Nums unpacked(Num word, DType part, int parts) {
  const DType bits = unsigned_of_size(size_of(part));
  word = word.to(unsigned_of_size(std::bit_ceil<unsigned>(parts) * size_of(part)));
  Nums all;
  for (int i = 0; i < parts; ++i) {
    const Num one = (i == 0 ? word : word >> (i * bits_of(bits))).to(bits);
    all.push_back(part == boolean ? one != 0 : one.bitcast(part));
  }
  return all;
}

Num flushed(Num value) {
  return select(abs(value) < std::numeric_limits<float>::min(), apply(ir::Fn::Copysign, value.like(0), value), value);
}

Instruction::Instruction(Emitter& emit, const ir::Shape& shape, Registers& registers, const Statement& statement)
    : emit_(emit), shape_(shape), registers_(registers), statement_(statement) {
  for (const std::string& suffix : statement.suffixes) {
    if (const Type* type = std::ranges::find(kTypes, suffix, &Type::name); type != std::end(kTypes)) {
      types_.push_back(type);
    } else {
      suffixes_.emplace_back(suffix);
    }
  }
}

void Instruction::refuse() const {
  fail_at(emit_.loc(), "this inline PTX runs only on a CUDA GPU, because of '{}'", statement_.text);
}

bool Instruction::takes(std::string_view suffix) { return std::erase(suffixes_, suffix) > 0; }

const Type& Instruction::type(int which) const {
  if (which >= count(types_)) refuse();
  return *types_[which];
}

Num Instruction::read(std::string_view name, DType type) const {
  if (type == boolean && name.starts_with('!')) return !read(name.substr(1), type);
  if (const auto held = registers_.find(name); held != registers_.end()) return unpacked(held->second, type, 1)[0];
  const std::optional<Bits> bits = immediate(name, type);
  if (!bits) refuse();
  return {emit_, emit_.constant({type, shape_}, *bits)};
}

Num Instruction::read(int operand, DType type) const {
  if (operand > sources()) refuse();
  const std::vector<std::string>& names = statement_.operands[operand];
  if (names.size() == 1) return read(names[0], type);
  if (size_of(type) % count(names) != 0) refuse();
  Nums parts;
  for (const std::string& name : names) parts.push_back(read(name, unsigned_of_size(size_of(type) / count(names))));
  return packed(parts).bitcast(type);
}

Nums Instruction::read_lanes(int operand, const Type& type) const {
  if (type.lanes == 1) return {read(operand, type.element)};
  return unpacked(read(operand, unsigned_of_size(type.lanes * size_of(type.element))), type.element, type.lanes);
}

void Instruction::write(const std::string& name, Num value) {
  if (name.find_first_of("[|") != std::string::npos) refuse();
  // A register may be wider than the type, and then has its sign.
  const Num bits = is_signed(value.dtype()) ? value.to(i64).bitcast(u64) : packed({value});
  const auto [held, is_new] = registers_.try_emplace(name, bits);
  if (is_new) return;
  held->second =
      statement_.guard.empty() ? bits : select(read(statement_.guard, boolean), bits, held->second.to(bits.dtype()));
}

void Instruction::write(Num value) {
  if (!suffixes_.empty() || sources() < 0) refuse();
  const std::vector<std::string>& names = statement_.operands[0];
  if (names.size() == 1) return write(names[0], value);
  if (size_of(value.dtype()) % count(names) != 0) refuse();
  const Nums parts = unpacked(packed({value}), unsigned_of_size(size_of(value.dtype()) / count(names)), count(names));
  for (int i = 0; i < count(names); ++i) write(names[i], parts[i]);
}

}  // namespace tw::front::ptx
