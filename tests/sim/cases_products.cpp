// mma.sync and wgmma, alone and in a ring.
#include <cstring>

#include "sim/cases.hpp"

namespace tw::test {
namespace {

/// Small whole numbers, so that every sum is exact.
struct Matrix {
  DType type;
  int salt;

  int value(int line, int k) const {
    const auto noise = static_cast<int>(scramble(salt, line * 1000 + k) % 256);
    if (is_integer(type)) return type == i8 ? noise - 128 : noise;
    return noise % 7 - 3;
  }
  /// The tensor cores must ignore the low bits that an f32 gets here.
  Bits bits(int line, int k) const {
    return from_integer(type, value(line, k)) | (type == f32 && value(line, k) != 0 ? 0x1FFF : 0);
  }
  /// The 32-bit word that starts at element `k`.
  Bits packed(int line, int k) const {
    Bits result = 0;
    for (int i = 0; i < 4 / size_of(type); ++i) {
      result |= canonical(unsigned_of_size(size_of(type)), bits(line, k + i)) << (i * bits_of(type));
    }
    return result;
  }
};

int product(const Matrix& a, const Matrix& b, int row, int column, int depth) {
  int sum = 0;
  for (int k = 0; k < depth; ++k) sum += a.value(row, k) * b.value(column, k);
  return sum;
}

int row_of(int thread, bool lower_half) { return thread / 32 * 16 + thread % 32 / 4 + (lower_half ? 8 : 0); }

Operands a_fragments(Writer& w, const Matrix& a, int first_k) {
  const int per_word = 4 / size_of(a.type);
  Operands fragments;
  for (int i = 0; i < 4; ++i) {
    fragments.push_back(
        w.input(u32, [&](int t) { return a.packed(row_of(t, i % 2 == 1), first_k + (t % 4 + i / 2 * 4) * per_word); }));
  }
  return fragments;
}

void expect_sums(Writer& w, const std::string& name, const Operands& sums,
                 const std::function<int(int, int, int)>& at) {
  const int threads = w.kernel.threads * w.grid[0];
  const DType type = sums[0].type;
  const int offset = w.array(type, threads * count(sums), [](int) { return 0; });
  const Operand address = w.element(offset, size_of(type) * count(sums));
  for (int i = 0; i < count(sums); i += 2) {
    w.emit(Opcode::StoreGlobal, {}, {address, sums[i], sums[i + 1]}).offset = size_of(type) * i;
  }
  w.expect_array(name, type, offset, threads * count(sums), [&](int index) {
    const int t = index / count(sums);
    const int i = index % count(sums);
    return from_integer(type, at(t, row_of(t % 128, i % 4 >= 2), i / 4 * 8 + t % 4 * 2 + i % 2));
  });
  w.probes.back().tolerance.ignores_sign_of_zero = true;
}

Operand descriptor(Writer& w, Operand address, int leading, int stride, int swizzle_bytes) {
  const Bits mode = swizzle_bytes == 0 ? 0 : 8 - ceil_log2(swizzle_bytes);
  const Operand start = w.compute(Fn::Shr, {w.compute(Fn::And, {address, word(0x3FFFF)}), word(4)});
  const Bits fields = static_cast<Bits>(leading / 16) << 16 | static_cast<Bits>(stride / 16) << 32 | mode << 62;
  return w.compute(Fn::Or, {w.compute(Fn::Cast, {start}, u64), Operand::immediate(u64, fields)});
}

constexpr int kSteps = 4;

struct Arrangement {
  int swizzle_bytes;
  bool mn_major;
};

/// Puts `lines` of a matrix in `buffer` as slabs that are one swizzle wide, and returns each step's descriptor.
Operands stage(Writer& w, Operand buffer, const Matrix& matrix, int lines, Arrangement how) {
  const int size = size_of(matrix.type);
  const int depth = kSteps * 32 / size;
  const int width = std::max(how.swizzle_bytes, 16);
  const int slab = (how.mn_major ? depth : lines) * width;
  const auto place = [&](int line, int k) {
    const int byte = (how.mn_major ? line : k) * size;
    return byte / width * slab + (how.mn_major ? k : line) * width + byte % width;
  };
  Bytes bytes(lines * depth * size);
  for (int line = 0; line < lines; ++line) {
    for (int k = 0; k < depth; ++k) {
      const int at = place(line, k);
      write_scalar(matrix.type, &bytes[at ^ at / 128 % (width / 16) * 16], matrix.bits(line, k));
    }
  }
  const Operand from = w.element(w.array(u8, count(bytes), [&](int i) { return bytes[i]; }), 16);
  const Operand to = w.indexed(buffer, w.thread, 16);
  w.repeat(word(count(bytes) / 2048), [&](Operand i) {
    w.emit(Opcode::CopyAsync, {}, {w.indexed(to, i, 2048), w.indexed(from, i, 2048), word(16)}, 16);
  });
  const bool trades = how.mn_major && how.swizzle_bytes == 0;
  Operands descriptors;
  for (int step = 0; step < kSteps; ++step) {
    descriptors.push_back(descriptor(w, w.add(buffer, word(place(0, step * 32 / size))), trades ? 8 * width : slab,
                                     trades ? slab : 8 * width, how.swizzle_bytes));
  }
  return descriptors;
}

}  // namespace

Writer mma_case(int arch) {
  Writer w(arch, 32);
  for (const DType type : arch == 80 ? std::vector{f16, bf16, f32, i8, u8} : std::vector{e4m3, e5m2}) {
    const Matrix a{type, 1};
    const Matrix b{is_fp8(type) ? e4m3 : type, 2};
    const DType sum = is_integer(type) ? i32 : f32;
    Operands in = a_fragments(w, a, 0);
    for (int i = 0; i < 2; ++i) {
      in.push_back(w.input(u32, [&](int t) { return b.packed(t / 4, (t % 4 + 4 * i) * 4 / size_of(type)); }));
    }
    for (int i = 0; i < 4; ++i) in.push_back(w.input(sum, [&](int t) { return from_integer(sum, t); }));
    const Operands sums = w.regs(sum, 4);
    Instr& mma = w.emit(Opcode::Mma, sums, in);
    mma.type = type;
    mma.type_b = is_fp8(type) ? e4m3 : type;
    expect_sums(w, fmt::format("mma of {}", name_of(type)), sums,
                [&](int t, int row, int column) { return t + product(a, b, row, column, 32 / size_of(type)); });
  }
  const Matrix a{f64, 1};
  const Matrix b{f64, 2};
  const Operands sums = w.regs(f64, 2);
  const Operand addend = Operand::immediate(f64, from_integer(f64, 100));
  const Operands in = {w.input(f64, [&](int t) { return a.bits(t / 4, t % 4); }),
                       w.input(f64, [&](int t) { return b.bits(t / 4, t % 4); }), addend, addend};
  w.emit(Opcode::Mma, sums, in).type = f64;
  for (int i = 0; i < 2; ++i) {
    w.expect("mma of f64", sums[i],
             [&](int t) { return from_integer(f64, 100 + product(a, b, t / 4, t % 4 * 2 + i, 4)); });
  }
  return w;
}

Writer tall_mma_case() {
  Writer w(90, 32);
  const Matrix a{f64, 1};
  const Matrix b{f64, 2};
  Operands in = {w.input(f64, [&](int t) { return a.bits(t / 4, t % 4); }),
                 w.input(f64, [&](int t) { return a.bits(t / 4 + 8, t % 4); }),
                 w.input(f64, [&](int t) { return b.bits(t / 4, t % 4); })};
  in.resize(7, Operand::immediate(f64, from_integer(f64, 100)));
  const Operands sums = w.regs(f64, 4);
  w.emit(Opcode::Mma, sums, in).type = f64;
  expect_sums(w, "m16 mma of f64", sums, [&](int, int row, int column) { return 100 + product(a, b, row, column, 4); });
  return w;
}

Writer wgmma_case(DType a_type, DType b_type) {
  Writer w(90, 128);
  const Matrix a{a_type, 1};
  const Matrix b{b_type, 2};
  const Operand a_buffer = w.shared(64 * 128, 1024);
  const Operand b_buffer = w.shared(128 * 128, 1024);
  const auto multiply = [&](std::optional<Arrangement> a_how, Arrangement b_how) {
    const int columns = b_how.mn_major ? 128 : 48;
    std::vector<Operands> a_inputs;
    if (a_how) {
      for (const Operand& step : stage(w, a_buffer, a, 64, *a_how)) a_inputs.push_back({step});
    } else {
      for (int step = 0; step < kSteps; ++step) a_inputs.push_back(a_fragments(w, a, step * 32 / size_of(a_type)));
    }
    const Operands b_inputs = stage(w, b_buffer, b, columns, b_how);
    w.emit(Opcode::CopyAsyncCommit);
    w.emit(Opcode::CopyAsyncWait);
    w.emit(Opcode::ProxyFence);
    w.barrier();
    const Operands sums = w.regs(is_integer(a_type) ? i32 : f32, columns / 2);
    w.emit(Opcode::WgmmaFence, sums);
    for (int step = 0; step < kSteps; ++step) {
      Operands in = a_inputs[step];
      in.insert(in.end(), {b_inputs[step], Operand::immediate(boolean, step > 0)});
      Instr& instr = w.emit(Opcode::Wgmma, sums, in);
      instr.type = a_type;
      instr.type_b = b_type;
      instr.transpose_a = a_how && a_how->mn_major;
      instr.transpose_b = b_how.mn_major;
    }
    w.emit(Opcode::WgmmaCommit);
    w.emit(Opcode::WgmmaWait, sums);
    w.barrier();
    expect_sums(w,
                fmt::format("A {}, B with swizzle {}{}", a_how ? "shared" : "in registers", b_how.swizzle_bytes,
                            b_how.mn_major ? ", N-major" : ""),
                sums,
                [&](int, int row, int column) { return product(a, b, row, column, kSteps * 32 / size_of(a_type)); });
  };
  multiply(std::nullopt, {128, size_of(a_type) == 2});
  for (const int swizzle_bytes : {0, 32, 64, 128}) {
    multiply(Arrangement{swizzle_bytes, false}, {swizzle_bytes, false});
    if (a_type == f16) multiply(Arrangement{swizzle_bytes, true}, {swizzle_bytes, true});
  }
  return w;
}

Writer ring_case(RingFault fault) {
  constexpr int kDepth = 5 * 64;
  constexpr int kTileBytes = 64 * 128;
  Writer w(90, 384, 2);
  w.pair_blocks();
  w.kernel.min_blocks = 1;
  const Matrix a{bf16, 1};
  const Matrix b{bf16, 2};
  const auto map_of = [&](const Matrix& matrix, int lines, int box_lines) {
    const int offset = w.array(bf16, lines * kDepth, [&](int i) { return matrix.bits(i / kDepth, i % kDepth); });
    return w.tensor_map(offset, 2, {kDepth, lines}, {2 * kDepth}, {64, box_lines}, 128);
  };
  const int a_map = map_of(a, 256, 128);
  const int b_map = map_of(b, 64, 32);
  const Operand stages = w.shared(2 * 3 * kTileBytes, 1024);
  const Operand full = w.shared(16, 8);
  const Operand empty = w.shared(16, 8);
  const Operand rank = w.special(Special::ClusterRank);
  const auto slot = [&](Operand base, Operand step, int bytes) {
    return w.indexed(base, w.compute(Fn::Rem, {step, word(2)}), bytes);
  };
  const auto lap = [&](Operand step) { return w.compute(Fn::And, {w.compute(Fn::Div, {step, word(2)}), word(1)}); };
  const auto coordinate = [&](Operand index, int side) {
    return w.compute(Fn::Cast, {w.indexed(word(0), index, side)}, i32);
  };

  w.when(w.thread_below(2), [&] {
    w.emit(Opcode::BarrierInit, {}, {slot(full, w.thread, 8)}, 1);
    w.emit(Opcode::BarrierInit, {}, {slot(empty, w.thread, 8)}, 4);
    w.emit(Opcode::BarrierInitFence);
  });
  w.emit(fault == RingFault::NoStartSync ? Opcode::Barrier : Opcode::ClusterSync, {}, {}, 384);

  const auto produce = [&](Operand step) {
    const Operand stage = slot(stages, step, 3 * kTileBytes);
    const Operand signal = slot(full, step, 8);
    if (fault != RingFault::NoEmptyWait) {
      w.emit(Opcode::BarrierWait, {}, {slot(empty, step, 8), w.compute(Fn::Xor, {lap(step), word(1)})});
    }
    w.emit(Opcode::BarrierExpect, {}, {signal}, (fault == RingFault::TooFewBytes ? 2 : 3) * kTileBytes);
    w.emit(Opcode::BarrierArrive, {}, {signal});
    w.emit(Opcode::TensorLoad, {}, {stage, signal, coordinate(step, 64), coordinate(rank, 128)}).index = a_map;
    const Operand half = w.indexed(w.add(stage, word(2 * kTileBytes)), rank, kTileBytes / 2);
    w.emit(Opcode::TensorLoad, {}, {half, signal, coordinate(step, 64), coordinate(rank, 32)}, 3).index = b_map;
  };
  const Operands sums = w.regs(f32, 32);
  const Operand member = w.compute(Fn::Rem, {w.thread, word(128)});
  const Operand group = w.compute(Fn::Sub, {w.compute(Fn::Div, {w.thread, word(128)}), word(1)});
  const auto consume = [&](Operand step) {
    const Operand stage = slot(stages, step, 3 * kTileBytes);
    const auto release = [&] {
      const Operand signals = w.compute(Fn::Lt, {member, word(2)});
      w.emit(Opcode::BarrierArrive, {}, {slot(empty, step, 8), member}).guard = signals;
    };
    if (fault != RingFault::NoFullWait) w.emit(Opcode::BarrierWait, {}, {slot(full, step, 8), lap(step)});
    w.emit(Opcode::WgmmaFence, sums);
    for (int k = 0; k < 4; ++k) {
      const Operand at = w.add(stage, word(32 * k));
      Instr& instr = w.emit(Opcode::Wgmma, sums,
                            {descriptor(w, w.indexed(at, group, kTileBytes), 0, 1024, 128),
                             descriptor(w, w.add(at, word(2 * kTileBytes)), 0, 1024, 128), cuda::thread::kTrue});
      instr.type = instr.type_b = bf16;
    }
    w.emit(Opcode::WgmmaCommit);
    if (fault == RingFault::EarlyRelease) release();
    w.emit(Opcode::WgmmaWait, sums);
    if (fault != RingFault::EarlyRelease) release();
  };
  w.when(
      w.thread_below(128),
      [&] {
        w.emit(Opcode::ShrinkRegisters, {}, {}, 40);
        w.when(w.thread_below(1), [&] { w.repeat(word(kDepth / 64), produce); });
      },
      [&] {
        w.emit(Opcode::GrowRegisters, {}, {}, fault == RingFault::GreedyConsumer ? 240 : 232);
        for (const Operand& sum : sums) w.emit(Opcode::Move, {sum}, {Operand::immediate(f32, 0)});
        w.repeat(word(kDepth / 64), consume);
        expect_sums(w, "ring", sums, [&](int t, int row, int column) {
          return t % 384 < 128 ? 0 : product(a, b, t / 384 * 128 + (t % 384 / 128 - 1) * 64 + row, column, kDepth);
        });
      });
  if (fault != RingFault::NoExitSync) w.emit(Opcode::ClusterSync);
  return w;
}

}  // namespace tw::test
