// Registers, control, plain memory accesses and atomics.
#include "sim/cases.hpp"

namespace tw::test {
namespace {

Values noise(DType type, int salt) {
  return [=](int index) { return canonical(type, scramble(salt, index)); };
}

void expect_packing(Writer& w, DType part_type, DType whole_type) {
  const int parts = size_of(whole_type) / size_of(part_type);
  const Values whole = noise(whole_type, parts);
  const Operands pieces = w.regs(part_type, parts);
  w.emit(Opcode::Unpack, pieces, {w.input(whole_type, whole)});
  for (int i = 0; i < parts; ++i) {
    w.expect(fmt::format("unpacked {}", name_of(part_type)), pieces[i],
             [&](int t) { return whole(t) >> (i * bits_of(part_type)); });
  }
  w.expect(fmt::format("packed {}", name_of(part_type)), w.emit(Opcode::Pack, {w.reg(whole_type)}, pieces).out[0],
           whole);
}

/// Even threads copy a vector through shared memory to their neighbour's place. Odd ones keep what they had.
void expect_vector(Writer& w, Operand buffer, DType type, int length, ir::CacheHint cache, bool is_volatile) {
  const int bytes = length * size_of(type);
  const int elements = w.kernel.threads * length;
  const Values source = noise(type, length);
  const int target = w.array(type, elements, [](int) { return 0; });
  const Operand from = w.element(w.array(type, elements, source) + 32, bytes);
  const Operand to = w.element(target, bytes);
  const Operand slot = w.indexed(buffer, w.thread, bytes);
  const Operand even = w.compute(Fn::Eq, {w.compute(Fn::And, {w.thread, word(1)}), word(0)});
  const auto access = [&](Opcode opcode, Operands out, Operands in, int offset) {
    Instr& instr = w.emit(opcode, std::move(out), std::move(in));
    instr.guard = even;
    instr.offset = offset;
    instr.cache = cache;
    instr.is_volatile = is_volatile;
  };
  const auto with = [](Operand address, Operands vector) {
    vector.insert(vector.begin(), address);
    return vector;
  };
  Operands loaded;
  Operands passed;
  for (int i = 0; i < length; ++i) {
    loaded.push_back(w.move(Operand::immediate(type, 0)));
    passed.push_back(w.move(Operand::immediate(type, 9)));
  }
  access(Opcode::LoadGlobal, loaded, {from}, -32);
  access(Opcode::StoreShared, {}, with(slot, loaded), bytes);
  access(Opcode::LoadShared, passed, {slot}, bytes);
  access(Opcode::StoreGlobal, {}, with(to, passed), bytes);
  w.barrier();
  const std::string name = fmt::format("{} of {}", length, name_of(type));
  w.expect_array(name, type, target, elements, [&](int i) { return i / length % 2 == 1 ? source(i - length) : 0; });
  w.expect(name + " under a guard", passed[0], [&](int t) { return t % 2 == 0 ? source(t * length) : 9; });
}

void expect_atomic(Writer& w, ir::AtomicKind kind, DType type, int variant) {
  using ir::AtomicKind;
  constexpr Fn kFunctions[] = {Fn::Add, Fn::Min, Fn::Max, Fn::And, Fn::Or, Fn::Xor};
  const auto numbers = [=](int salt) -> Values {
    if (!is_float(type)) return noise(type, salt);
    return [=](int t) { return from_double(type, static_cast<double>(scramble(salt, t) % 2001) / 8 - 125); };
  };
  const Values before = numbers(1);
  const Values value = numbers(2);
  const int cells = w.array(type, w.kernel.threads, before);
  Operands in = {w.element(cells, size_of(type)), w.input(type, value)};
  if (kind == AtomicKind::CompareExchange) in.push_back(w.input(type, [&](int t) { return before(t) ^ t % 2; }));
  const Operand old = w.move(Operand::immediate(type, 0));
  const Operand active = w.thread_below(50);
  const bool returns = variant % 2 == 0;
  Instr& instr = w.emit(Opcode::Atomic, returns ? Operands{old} : Operands{}, in);
  instr.atomic = kind;
  instr.guard = active;
  instr.memory_order = static_cast<ir::MemoryOrder>(variant / 2 % 4);
  instr.scope = static_cast<ir::MemoryScope>(variant % 3);
  const std::string name = fmt::format("atomic {} of {}", static_cast<int>(kind), name_of(type));
  if (returns) w.expect(name + " returns", old, [&](int t) { return t < 50 ? before(t) : 0; });
  w.expect_array(name, type, cells, w.kernel.threads, [&](int t) {
    if (t >= 50 || (kind == AtomicKind::CompareExchange && t % 2 == 1)) return before(t);
    if (kind >= AtomicKind::Exchange) return value(t);
    return ir::evaluate({kFunctions[static_cast<int>(kind)], type, type}, before(t), value(t));
  });
}

}  // namespace

Writer registers_case() {
  Writer w(80, 64, 3);
  for (const DType type : {i8, u8, e4m3, i16, f16}) expect_packing(w, type, u32);
  for (const DType type : {i32, u32, f32}) expect_packing(w, type, u64);
  for (const DType type : {u32, i32, f32}) {
    const Values values = noise(type, 1);
    const Values lanes = noise(u32, 2);
    const Operand value = w.input(type, values);
    const Operand source = w.input(u32, lanes);
    w.expect("xor shuffle", w.emit(Opcode::ShuffleXor, {w.reg(type)}, {value, word(21)}).out[0],
             [&](int t) { return values(t ^ 21); });
    w.expect("index shuffle", w.emit(Opcode::ShuffleIndex, {w.reg(type)}, {value, source}).out[0],
             [&](int t) { return values(t / 32 * 32 + static_cast<int>(lanes(t) % 32)); });
  }
  const std::pair<Special, Bits> constants[] = {
      {Special::BlockY, 0},      {Special::BlockZ, 0},    {Special::Blocks, 3},    {Special::ClusterRank, 0},
      {Special::ClusterSize, 1}, {Special::ProgramsX, 3}, {Special::ProgramsY, 1}, {Special::ProgramsZ, 1},
      {Special::FirstY, 0},      {Special::FirstZ, 0},    {Special::ValidMaps, 0}};
  for (const auto& [which, value] : constants) {
    w.expect(fmt::format("special {}", static_cast<int>(which)), w.special(which),
             [value = value](int) { return value; });
  }
  return w;
}

Writer control_case() {
  Writer w(80, 128);
  const Operand sum = w.move(word(0));
  const Operand late = w.reg(u32);
  w.repeat(w.compute(Fn::Rem, {w.thread, word(7)}), [&](Operand outer) {
    w.repeat(word(5), [&](Operand inner) {
      w.when(
          w.compute(Fn::Gt, {inner, outer}), [&] { w.when(w.thread_below(70), [&] { w.emit(Opcode::Break); }); },
          [&] { w.emit(Opcode::Move, {late}, {w.add(inner, outer)}); });
      w.emit(Opcode::Move, {sum}, {w.add(sum, late)});
    });
  });
  const Values expected = [](int t) {
    int total = 0;
    int kept = 0;
    for (int outer = 0; outer < t % 7; ++outer) {
      for (int inner = 0; inner < 5 && (inner <= outer || t >= 70); ++inner) {
        if (inner <= outer) kept = inner + outer;
        total += kept;
      }
    }
    return total;
  };
  w.expect("divergent loops", sum, expected);

  const Operand buffer = w.shared(4 * 128);
  w.emit(Opcode::StoreShared, {}, {w.indexed(buffer, w.thread, 4), sum});
  w.emit(Opcode::WarpSync);
  const auto neighbour = [&](int flip) {
    return w.load_shared(u32, w.indexed(buffer, w.compute(Fn::Xor, {w.thread, word(flip)}), 4));
  };
  w.expect("warp sync", neighbour(3), [&](int t) { return expected(t ^ 3); });
  w.when(
      w.thread_below(64), [&] { w.emit(Opcode::Barrier, {}, {}, 64).index = 1; },
      [&] { w.emit(Opcode::Barrier, {}, {}, 64).index = 15; });
  w.expect("named barriers", neighbour(33), [&](int t) { return expected(t ^ 33); });
  return w;
}

Writer memory_case() {
  Writer w(80, 64);
  const Operand buffer = w.shared(64 * 16);
  int variant = 0;
  for (const DType type : kAllDTypes) {
    for (const int length : {1, 2, 4}) {
      if (type == boolean || (length > 1 && (size_of(type) < 4 || length * size_of(type) > 16))) continue;
      expect_vector(w, buffer, type, length, static_cast<ir::CacheHint>(variant % 5), variant % 7 == 6);
      ++variant;
    }
  }
  w.emit(Opcode::PrefetchL2, {}, {w.address(1 << 30)});
  for (const auto scope : {ir::MemoryScope::Program, ir::MemoryScope::Device, ir::MemoryScope::System}) {
    w.emit(Opcode::Fence).scope = scope;
  }
  return w;
}

Writer atomics_case(int arch) {
  using ir::AtomicKind;
  Writer w(arch, 64);
  int variant = 0;
  const auto both_ways = [&](AtomicKind kind, DType type) {
    for (int i = 0; i < 2; ++i) expect_atomic(w, kind, type, variant++);
  };
  for (const DType type : {i32, u32, i64, u64}) {
    for (int kind = 0; kind <= static_cast<int>(AtomicKind::CompareExchange); ++kind) {
      both_ways(static_cast<AtomicKind>(kind), type);
    }
  }
  for (const DType type : {f16, bf16, f32, f64}) {
    both_ways(AtomicKind::Add, type);
    const int total = w.array(type, 1, [](int) { return 0; });
    w.emit(Opcode::Atomic, {}, {w.address(total), Operand::immediate(type, from_double(type, 2))});
    w.expect_array("contended add", type, total, 1, [&](int) { return from_double(type, 128); });
    if (size_of(type) < 4) continue;
    both_ways(AtomicKind::Exchange, type);
    both_ways(AtomicKind::CompareExchange, type);
  }
  const int tiny = w.array(f32, 1, [](int) { return 0; });
  w.emit(Opcode::Atomic, {}, {w.address(tiny), Operand::immediate(f32, 1)});
  w.expect_array("an f32 add flushes subnormals", f32, tiny, 1, [](int) { return 0; });
  return w;
}

}  // namespace tw::test
