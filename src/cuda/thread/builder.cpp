#include "cuda/thread/builder.hpp"

#include <algorithm>
#include <utility>

#include "cuda/thread/passes.hpp"
#include "ir/evaluate.hpp"

namespace tw::cuda::thread {
namespace {

using ir::Fn;

bool equals(Operand operand, std::int64_t value) {
  return !is_float(operand.type) && operand == Operand::immediate(operand.type, static_cast<Bits>(value));
}

std::optional<Operand> fold_identity(Fn fn, Operand a, Operand b) {
  const bool adds = fn == Fn::Add || fn == Fn::Sub || fn == Fn::Xor || fn == Fn::Or || fn == Fn::Shl || fn == Fn::Shr;
  if (adds && equals(b, 0)) return a;
  if (((fn == Fn::Mul || fn == Fn::Div) && equals(b, 1)) || (fn == Fn::And && equals(b, -1))) return a;
  if (((fn == Fn::Mul || fn == Fn::And) && equals(b, 0)) || (fn == Fn::Or && equals(b, -1))) return b;
  if ((fn == Fn::And || fn == Fn::Or) && a == b) return a;
  return std::nullopt;
}

Builder::Key key_of(const Instr& instr, DType result) {
  Builder::Key key{};
  key[0] = static_cast<Bits>(instr.opcode) | static_cast<Bits>(instr.fn) << 8 | static_cast<Bits>(instr.special) << 16 |
           static_cast<Bits>(instr.type) << 22 | static_cast<Bits>(result) << 27 | static_cast<Bits>(instr.index) << 32;
  for (int i = 0; i < count(instr.in); ++i) {
    const Operand& operand = instr.in[i];
    key[1] = key[1] << 8 | static_cast<Bits>(operand.type) << 1 | (operand.is_immediate() ? 1 : 0);
    key[2 + i] = operand.is_immediate() ? operand.bits : operand.reg;
  }
  return key;
}

void splice_sites(Code& code, std::deque<Code>& sites) {
  Code flat;
  flat.reserve(code.size());
  for (Instr& instr : code) {
    if (instr.opcode == Opcode::Group) {
      Code& added = sites[instr.index];
      splice_sites(added, sites);
      std::move(added.begin(), added.end(), std::back_inserter(flat));
    } else {
      splice_sites(instr.body, sites);
      splice_sites(instr.otherwise, sites);
      flat.push_back(std::move(instr));
    }
  }
  code = std::move(flat);
}

}  // namespace

std::size_t Builder::KeyHash::operator()(const Key& key) const {
  Bits hash = 0;
  for (const Bits word : key) hash = std::rotl((hash ^ word) * 0x9E3779B97F4A7C15, 29);
  return hash;
}

Builder::Builder(Kernel& kernel, const Target& target)
    : kernel_(kernel), target_(target), code_(&kernel.code), scopes_(1) {}

void Builder::finish() {
  splice_sites(kernel_.code, sites_);
  remove_dead_code(kernel_);
}

Operands Builder::fresh(DType type, int number) {
  Operands registers(number);
  for (Operand& operand : registers) operand = fresh(type);
  return registers;
}

void Builder::emit(Instr instr) {
  if (instr.guard == kFalse) return;
  // Tiles are unrolled, so a short kernel can become more code than there is time or memory for.
  constexpr int kMaxInstructions = 500'000;
  if (++emitted_ > kMaxInstructions) {
    fail_at(loc_, "the kernel is too large for a GPU: the limit is {} instructions; use smaller tiles, or unroll less",
            kMaxInstructions);
  }
  instr.loc = loc_;
  code_->push_back(std::move(instr));
}

Operand Builder::variable(Operand value) {
  const Operand result = fresh(value.type);
  assign(result, value);
  return result;
}

void Builder::assign(Operand variable, Operand value) {
  if (variable != value) emit({.opcode = Opcode::Move, .out = {variable}, .in = {value}});
}

const Operand* Builder::recall(const Key& key) const {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto found = scope->find(key); found != scope->end()) return &found->second;
  }
  return nullptr;
}

Operand Builder::numbered(Instr instr, DType result) {
  const Key key = key_of(instr, result);
  if (const Operand* known = recall(key)) return *known;
  const Operand out = fresh(result);
  instr.out = {out};
  emit(std::move(instr));
  remember(key, out);
  return out;
}

Operand Builder::compute(Fn fn, Operands operands, DType result) {
  if (std::all_of(operands.begin(), operands.end(), [](const Operand& operand) { return operand.is_immediate(); })) {
    const auto bits = [&](int i) { return i < count(operands) ? operands[i].bits : 0; };
    return Operand::immediate(result, ir::evaluate({fn, operands.back().type, result}, bits(0), bits(1), bits(2)));
  }
  if (fn == Fn::Select && (operands[0].is_immediate() || operands[1] == operands[2])) {
    return operands[operands[0] == kTrue ? 1 : 2];
  }
  if (count(operands) == 2) {
    const bool commutes = fn == Fn::Add || fn == Fn::Mul || fn == Fn::And || fn == Fn::Or || fn == Fn::Xor;
    if (commutes && operands[0].is_immediate()) std::swap(operands[0], operands[1]);
    if (const std::optional<Operand> same = fold_identity(fn, operands[0], operands[1])) return *same;
  }
  const Operand first = operands[0];
  const Operand last = operands.back();
  if (fn == Fn::Cast && is_narrow_float(first.type) && result == f32) return widen(first);
  if (fn == Fn::Cast && first.type == f32 && is_narrow_float(result)) return round(first, result);
  if (fn == Fn::Rem && is_integer(result) && !last.is_immediate()) return remainder(first, last);
  if (fn == Fn::Bitcast && is_float(result) &&
      (origin_of(first, Origin::Kind::Truncated) != nullptr || origin_of(first, Origin::Kind::Set) != nullptr))
    return as_floats(first, result);
  const Operand out = numbered({.opcode = Opcode::Compute, .in = std::move(operands), .fn = fn}, result);
  note_bits_of_word(fn, first, last, out);
  const auto may_be_narrow = [&](Operand x) { return x.is_immediate() || origin_of(x, Origin::Kind::Widened); };
  if ((fn == Fn::Add || fn == Fn::Sub || fn == Fn::Mul) && result == f32 && may_be_narrow(first) && may_be_narrow(last))
    origins_[out.reg] = {Origin::Kind::Arithmetic, first, last, fn};
  return out;
}

/// From the quotient, which is often wanted too.
Operand Builder::remainder(Operand dividend, Operand divisor) {
  const Operand rest = apply(Fn::Sub, dividend, apply(Fn::Mul, apply(Fn::Div, dividend, divisor), divisor));
  return select(apply(Fn::Eq, divisor, 0), Operand::immediate(dividend.type, 0), rest);
}

Operand Builder::apply(Fn fn, Operand a, Operand b) {
  return compute(fn, {a, cast(b, a.type)}, ir::info(fn).domain == ir::Domain::Compare ? boolean : a.type);
}

Operand Builder::shuffle(Opcode opcode, Operand value, Operand lanes) {
  if (value.is_immediate()) return value;
  if (value.type == boolean) return cast(shuffle(opcode, cast(value, u32), lanes), boolean);
  const DType bits = unsigned_of_size(size_of(value.type));
  if (size_of(bits) == 8) {
    Operands halves = unpack(bitcast(value, u64), u32);
    for (Operand& half : halves) half = shuffle(opcode, half, lanes);
    return bitcast(pack(halves), value.type);
  }
  if (size_of(bits) < 4)
    return bitcast(cast(shuffle(opcode, cast(bitcast(value, bits), u32), lanes), bits), value.type);
  const Operand out = fresh(value.type);
  emit({.opcode = opcode, .out = {out}, .in = {value, lanes}});
  return out;
}

Code Builder::nested(const Action& action) {
  Code inner;
  Code* outer = std::exchange(code_, &inner);
  const Loc outer_loc = loc_;
  scopes_.emplace_back();
  if (action) action();
  scopes_.pop_back();
  code_ = outer;
  loc_ = outer_loc;
  return inner;
}

void Builder::branch(Operand condition, const Action& then, const Action& otherwise) {
  if (condition.is_immediate()) {
    const Action& taken = condition == kTrue ? then : otherwise;
    if (taken) taken();
    return;
  }
  emit({.opcode = Opcode::If, .in = {condition}, .body = nested(then), .otherwise = nested(otherwise)});
}

void Builder::loop(const Action& body) { emit({.opcode = Opcode::Loop, .body = nested(body)}); }

void Builder::for_loop(Operand count, const std::function<void(Operand)>& body) {
  const Operand counter = fresh(i64);
  emit({.opcode = Opcode::For, .out = {counter}, .in = {count}, .body = nested([&] { body(counter); })});
}

void Builder::break_if(Operand condition) {
  branch(condition, [&] { emit({.opcode = Opcode::Break}); });
}

Builder::Site Builder::mark_site() {
  emit({.opcode = Opcode::Group, .index = count(sites_)});
  sites_.emplace_back();
  return count(sites_) - 1;
}

void Builder::at_site(Site site, const Action& action) {
  // What has been computed since then is not yet there.
  std::vector<Scope> later = std::exchange(scopes_, {});
  Code added = nested(action);
  scopes_ = std::move(later);
  std::move(added.begin(), added.end(), std::back_inserter(sites_[site]));
}

}  // namespace tw::cuda::thread
