#include "cuda/thread/builder.hpp"

#include <algorithm>
#include <utility>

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

void count_reads(const Code& code, std::vector<int>& reads, int change);

void count_reads(const Instr& instr, std::vector<int>& reads, int change) {
  const auto note = [&](const Operand& operand) {
    if (!operand.is_immediate()) reads[operand.reg] += change;
  };
  std::for_each(instr.in.begin(), instr.in.end(), note);
  if (instr.opcode == Opcode::Wgmma) std::for_each(instr.out.begin(), instr.out.end(), note);
  note(instr.guard);
  count_reads(instr.body, reads, change);
  count_reads(instr.otherwise, reads, change);
}

void count_reads(const Code& code, std::vector<int>& reads, int change) {
  for (const Instr& instr : code) count_reads(instr, reads, change);
}

/// Backwards, so that a whole chain goes in one sweep.
void drop_unread(Code& code, std::vector<int>& reads) {
  auto kept = code.end();
  for (auto instr = code.rbegin(); instr != code.rend(); ++instr) {
    drop_unread(instr->otherwise, reads);
    drop_unread(instr->body, reads);
    const auto is_read = [&](const Operand& out) { return reads[out.reg] > 0; };
    if (instr->opcode <= Opcode::ShuffleIndex && std::none_of(instr->out.begin(), instr->out.end(), is_read)) {
      count_reads(*instr, reads, -1);
    } else if (&*--kept != &*instr) {
      *kept = std::move(*instr);
    }
  }
  code.erase(code.begin(), kept);
}

}  // namespace

std::size_t Builder::KeyHash::operator()(const Key& key) const {
  Bits hash = 0;
  for (const Bits word : key) hash = std::rotl((hash ^ word) * 0x9E3779B97F4A7C15, 29);
  return hash;
}

Builder::Builder(Kernel& kernel) : kernel_(kernel), code_(&kernel.code), scopes_(1) {}

void Builder::finish() {
  splice_sites(kernel_.code, sites_);
  std::vector<int> reads(kernel_.registers);
  count_reads(kernel_.code, reads, 1);
  drop_unread(kernel_.code, reads);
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
  const Operand out = numbered({.opcode = Opcode::Compute, .in = std::move(operands), .fn = fn}, result);
  if (fn == Fn::Cast && (result == f16 || result == bf16)) origins_[out.reg] = {first};
  return out;
}

Operand Builder::apply(Fn fn, Operand a, Operand b) {
  return compute(fn, {a, cast(b, a.type)}, ir::info(fn).domain == ir::Domain::Compare ? boolean : a.type);
}

/// The word that `parts` were unpacked from, or one instruction that rounds both.
std::optional<Operand> Builder::repack(const Operands& parts) {
  Operands sources;
  bool same_word = true;
  bool rounded = true;
  for (int i = 0; i < count(parts); ++i) {
    const auto origin = origins_.find(parts[i].reg);
    if (origin == origins_.end()) return std::nullopt;
    sources.push_back(origin->second.source);
    same_word = same_word && origin->second.position == i && sources[i] == sources[0];
    rounded = rounded && origin->second.position < 0;
  }
  if (same_word) return sources[0];
  if (rounded) return numbered({.opcode = Opcode::CastPair, .in = sources, .type = parts[0].type}, u32);
  return std::nullopt;
}

Operand Builder::pack(const Operands& parts) {
  const int part_bits = bits_of(parts[0].type);
  const DType word = unsigned_of_size(count(parts) * part_bits / 8);
  if (count(parts) == 1) return bitcast(parts[0], word);
  if (std::all_of(parts.begin(), parts.end(), [](const Operand& part) { return part.is_immediate(); })) {
    Bits bits = 0;
    for (int i = 0; i < count(parts); ++i)
      bits |= canonical(unsigned_of_size(part_bits / 8), parts[i].bits) << i * part_bits;
    return Operand::immediate(word, bits);
  }
  if (const std::optional<Operand> known = repack(parts)) return *known;
  return numbered({.opcode = Opcode::Pack, .in = parts}, word);
}

Operands Builder::unpack(Operand word, DType part) {
  const int number = size_of(word.type) / size_of(part);
  if (number == 1) return {bitcast(word, part)};
  Operands parts = fresh(part, number);
  for (int i = 0; i < number; ++i) origins_[parts[i].reg] = {word, i};
  emit({.opcode = Opcode::Unpack, .out = parts, .in = {word}});
  return parts;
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
