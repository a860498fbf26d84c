// Instructions that work on several values at once.
#include "ir/evaluate.hpp"
#include "sim/cases.hpp"

namespace tw::test {
namespace {

Values numbers(DType type, int salt) {
  return [=](int t) { return from_double(type, static_cast<double>(scramble(salt, t) % 4001) / 64 - 31); };
}

Operand pair_of(Writer& w, DType type, const Values& values) {
  const int bits = bits_of(type);
  return w.input(bits == 8 ? u16 : u32, [&](int t) { return values(2 * t) | values(2 * t + 1) << bits; });
}

void expect_pair(Writer& w, const std::string& name, Operand pair, DType type, const Values& values) {
  w.expect(name, pair, [&](int t) { return values(2 * t) | values(2 * t + 1) << bits_of(type); });
}

void expect_vector_atomic(Writer& w, DType type, int words) {
  const int length = words * 4 / size_of(type);
  const Values before = numbers(type, 1);
  const Values added = numbers(type, 2);
  const int cells = w.array(type, w.kernel.threads * length, before);
  Operands in = {w.element(cells, 4 * words)};
  for (int i = 0; i < words; ++i) {
    const Values own = [&](int half) { return added(half / 2 * length + 2 * i + half % 2); };
    in.push_back(type == f32 ? w.input(f32, [&](int t) { return added(t * length + i); }) : pair_of(w, type, own));
  }
  w.emit(Opcode::Atomic, {}, in).type = type;
  w.expect_array(fmt::format("add of {} {}", length, name_of(type)), type, cells, w.kernel.threads * length,
                 [&](int i) { return from_double(type, to_double(type, before(i)) + to_double(type, added(i))); });
}

}  // namespace

Writer words_case() {
  Writer w(90, 64);
  for (const DType type : {f16, bf16}) {
    const Values a = numbers(type, 1);
    const Values b = numbers(type, 2);
    for (const Fn fn : {Fn::Add, Fn::Sub, Fn::Mul}) {
      const Operand result = w.reg(u32);
      Instr& instr = w.emit(Opcode::ComputePair, {result}, {pair_of(w, type, a), pair_of(w, type, b)});
      instr.fn = fn;
      instr.type = type;
      expect_pair(w, fmt::format("paired {} of {}", ir::info(fn).name, name_of(type)), result, type, [&](int i) {
        return ir::evaluate({fn, type, type}, a(i), b(i));
      });
    }
  }
  for (const DType type : {e4m3, e5m2}) {
    const Values wide = numbers(f32, 3);
    const Values narrow = [&](int i) { return ir::evaluate({Fn::Cast, f32, type}, wide(i)); };
    const Operands both = {w.input(f32, [&](int t) { return wide(2 * t); }),
                           w.input(f32, [&](int t) { return wide(2 * t + 1); })};
    const Operand rounded = w.reg(u16);
    const Operand widened = w.reg(u32);
    w.emit(Opcode::CastPair, {rounded}, both).type = type;
    w.emit(Opcode::WidenPair, {widened}, {rounded}).type = type;
    expect_pair(w, "rounded pair", rounded, type, narrow);
    expect_pair(w, "widened pair", widened, f16, [&](int i) { return from_double(f16, to_double(type, narrow(i))); });
  }
  for (const Fn fn : {Fn::Or, Fn::Xor}) {
    const auto word = [](int seed) -> Values { return [=](int t) { return canonical(u32, scramble(seed, t)); }; };
    const Operand result = w.reg(u32);
    w.emit(Opcode::MaskAndSet, {result}, {w.input(u32, word(5)), w.input(u32, word(6)), w.input(u32, word(7))}).fn = fn;
    w.expect(fmt::format("and, then {}", ir::info(fn).name), result, [&](int t) {
      const Bits masked = word(5)(t) & word(6)(t);
      return fn == Fn::Or ? masked | word(7)(t) : masked ^ word(7)(t);
    });
  }
  for (const DType type : {f16, bf16, f32}) {
    for (const int words : {1, 2, 4}) expect_vector_atomic(w, type, words);
  }
  for (const DType type : {i32, u32}) {
    const Values values = [=](int t) { return canonical(type, scramble(4, t)); };
    for (const Fn fn : {Fn::Add, Fn::Min, Fn::Max}) {
      const Operand total = w.reg(type);
      w.emit(Opcode::ReduceLanes, {total}, {w.input(type, values)}).fn = fn;
      w.expect(fmt::format("{} of all lanes", ir::info(fn).name), total, [&](int t) {
        Bits all = values(t);
        for (int lane = 1; lane < 32; ++lane) all = ir::evaluate({fn, type, type}, all, values(t ^ lane));
        return all;
      });
    }
  }
  return w;
}

}  // namespace tw::test
