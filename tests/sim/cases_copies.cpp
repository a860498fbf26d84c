// ldmatrix, stmatrix, elect, cp.async and TMA.
#include "sim/cases.hpp"

namespace tw::test {
namespace {

Bits noise_byte(int index) { return scramble(1, index) & 0xFF; }

/// Copies shared memory to a new array, whose offset it returns.
int dump(Writer& w, Operand buffer, int bytes) {
  const int target = w.array(u8, bytes, [](int) { return 0; });
  for (int first = 0; first < bytes; first += 4 * w.kernel.threads) {
    w.when(w.thread_below((bytes - first) / 4), [&] {
      const Operand value = w.load_shared(u32, w.indexed(w.add(buffer, word(first)), w.thread, 4));
      w.emit(Opcode::StoreGlobal, {}, {w.element(target + first, 4), value});
    });
  }
  return target;
}

Operand new_mbarrier(Writer& w, int arrivals) {
  const Operand mbarrier = w.shared(8, 8);
  w.when(w.thread_below(1), [&] {
    w.emit(Opcode::BarrierInit, {}, {mbarrier}, arrivals);
    w.emit(Opcode::BarrierInitFence);
  });
  w.barrier();
  return mbarrier;
}

struct Box {
  int element_bytes;
  int swizzle_bytes;
  std::vector<int> extents;
  std::vector<int> sides;
  std::vector<int> corner;
  int skew = 0;  ///< The box starts this far after a multiple of 1024.
};

/// Loads a box and dumps it, then stores it into another tensor of that shape.
void expect_box(Writer& w, const Box& box) {
  const int rank = count(box.extents);
  std::vector<int> strides = {box.element_bytes};
  int box_bytes = box.element_bytes;
  for (int axis = 0; axis < rank; ++axis) {
    strides.push_back(round_up(strides[axis] * box.extents[axis], 16) + 16);
    box_bytes *= box.sides[axis];
  }
  const int tensor_bytes = strides.back();
  const int source = w.array(u8, tensor_bytes, noise_byte);
  const int target = w.array(u8, tensor_bytes, [](int) { return 0xEE; });
  const auto map_on = [&](int offset) {
    return w.tensor_map(offset, box.element_bytes, box.extents, {strides.begin() + 1, strides.end()}, box.sides,
                        box.swizzle_bytes);
  };

  Bytes in_shared(box_bytes);
  Bytes in_target(tensor_bytes, 0xEE);
  for (int byte = 0; byte < box_bytes; ++byte) {
    int place = byte % box.element_bytes;
    bool inside = true;
    for (int axis = 0, rest = byte / box.element_bytes; axis < rank; rest /= box.sides[axis++]) {
      const int coordinate = box.corner[axis] + rest % box.sides[axis];
      inside = inside && coordinate >= 0 && coordinate < box.extents[axis];
      place += coordinate * strides[axis];
    }
    if (!inside) continue;
    const int pieces = std::max(1, box.swizzle_bytes / 16);
    in_shared[byte ^ (byte + box.skew) / 128 % pieces * 16] = in_target[place] = noise_byte(place);
  }

  const Operand buffer = w.add(w.shared(box_bytes + box.skew, 1024), word(box.skew));
  const Operand full = new_mbarrier(w, 1);
  Operands corner;
  for (const int coordinate : box.corner) corner.push_back(Operand::immediate(i32, coordinate));
  const auto with_corner = [&](Operands in) {
    in.insert(in.end(), corner.begin(), corner.end());
    return in;
  };
  w.when(w.thread_below(1), [&] {
    const int map = map_on(source);
    w.emit(Opcode::TensorPrefetch).index = map;
    w.emit(Opcode::AwaitEarlierKernel);
    w.emit(Opcode::AdmitLaterKernel);
    w.emit(Opcode::BarrierExpect, {}, {full}, box_bytes);
    w.emit(Opcode::BarrierArrive, {}, {full});
    w.emit(Opcode::TensorLoad, {}, with_corner({buffer, full})).index = map;
  });
  w.emit(Opcode::BarrierWait, {}, {full, word(0)});
  const std::string name = fmt::format("box of rank {}, swizzle {}, skew {}", rank, box.swizzle_bytes, box.skew);
  w.expect_array("loaded " + name, u8, dump(w, buffer, box_bytes), box_bytes, [&](int i) { return in_shared[i]; });

  // The card writes whole 16-byte pieces, which the simulator reports where that passes the end of a row.
  const bool overruns = box.extents[0] * box.element_bytes % 16 != 0 && box.corner[0] + box.sides[0] > box.extents[0];
  if (overruns || *std::min_element(box.corner.begin(), box.corner.end()) < 0) return;
  w.when(w.thread_below(1), [&] {
    w.emit(Opcode::TensorStore, {}, with_corner({buffer})).index = map_on(target);
    w.emit(Opcode::TensorStoreCommit);
    w.emit(Opcode::TensorStoreWait).reads_only = rank % 2 == 0;
  });
  w.expect_array("stored " + name, u8, target, tensor_bytes, [&](int i) { return in_target[i]; });
}

}  // namespace

Writer matrices_case() {
  Writer w(90, 32);
  const auto row_of = [](int lane) { return (lane * 5 + 3) % 32; };
  const Operand row = w.input(u32, row_of);
  const Operand source = w.shared(512);
  for (int i = 0; i < 8; ++i) {
    const Operand value = w.input(u16, [&](int t) { return 8 * t + i; });
    w.emit(Opcode::StoreShared, {}, {w.indexed(source, w.thread, 16), value}).offset = 2 * i;
  }
  w.emit(Opcode::WarpSync);
  const int elected = w.array(u32, 1, [](int) { return 0; });
  w.when(w.emit(Opcode::Elect, {w.reg(boolean)}).out[0], [&] {
    w.emit(Opcode::Atomic, {}, {w.address(elected), word(1)});
  });
  w.expect_array("elected lanes", u32, elected, 1, [](int) { return 1; });
  for (const int matrices : {1, 2, 4}) {
    for (const bool transpose : {false, true}) {
      const std::string name = fmt::format(" of {}{}", matrices, transpose ? ", transposed" : "");
      Operands fragments = w.regs(u32, matrices);
      w.emit(Opcode::LoadMatrix, fragments, {w.indexed(source, row, 16)}).transpose_a = transpose;
      for (int m = 0; m < matrices; ++m) {
        w.expect("ldmatrix" + name, fragments[m], [&](int t) {
          const auto at = [&](int r, int c) { return 8 * row_of(8 * m + (transpose ? c : r)) + (transpose ? r : c); };
          return at(t / 4, 2 * (t % 4)) | at(t / 4, 2 * (t % 4) + 1) << 16;
        });
      }
      const Operand target = w.shared(512);
      fragments.insert(fragments.begin(), w.indexed(target, w.thread, 16));
      w.emit(Opcode::StoreMatrix, {}, fragments).transpose_a = transpose;
      w.emit(Opcode::WarpSync);
      w.expect_array("stmatrix" + name, u16, dump(w, target, 128 * matrices), 64 * matrices,
                     [&](int i) { return 8 * row_of(i / 8) + i % 8; });
    }
  }
  return w;
}

Writer copy_async_case() {
  Writer w(90, 64);
  const int source = w.array(u8, 64 * 16, noise_byte);
  const auto start_copy = [&](int size, bool ragged) {
    const Operand buffer = w.shared(64 * size + 16);
    const Operand bytes = ragged ? w.compute(Fn::Rem, {w.thread, word(size + 1)}) : word(size);
    w.emit(Opcode::CopyAsync, {}, {w.indexed(buffer, w.thread, size), w.element(source, size), bytes}, size).offset =
        16;
    return w.add(buffer, word(16));
  };
  const auto expect_copy = [&](Operand buffer, int size, bool ragged) {
    w.expect_array(fmt::format("copy of {}", size), u8, dump(w, buffer, 64 * size), 64 * size,
                   [&](int i) { return !ragged || i % size < i / size % (size + 1) ? noise_byte(i) : 0; });
  };
  for (const int size : {4, 8, 16}) {
    const Operand whole = start_copy(size, false);
    w.emit(Opcode::CopyAsyncCommit);
    const Operand ragged = start_copy(size, true);
    w.emit(Opcode::CopyAsyncCommit);
    for (const int pending : {1, 0}) {
      w.emit(Opcode::CopyAsyncWait, {}, {}, pending);
      w.barrier();
      expect_copy(pending == 1 ? whole : ragged, size, pending == 0);
    }
  }
  const Operand full = new_mbarrier(w, 64);
  for (const int parity : {0, 1}) {
    const Operand buffer = start_copy(16, true);
    w.emit(Opcode::CopyAsyncArrive, {}, {full});
    w.emit(Opcode::BarrierWait, {}, {full, word(parity)});
    expect_copy(buffer, 16, true);
  }
  return w;
}

Writer tma_case() {
  Writer w(90, 128);
  expect_box(w, {4, 0, {52}, {32}, {24}});
  expect_box(w, {2, 128, {100, 20}, {64, 16}, {48, 9}});
  expect_box(w, {2, 128, {104, 20}, {64, 16}, {48, 9}});
  expect_box(w, {1, 64, {77, 30}, {64, 16}, {-16, -3}});
  expect_box(w, {8, 32, {6, 5, 3}, {4, 8, 2}, {4, 0, 2}});
  expect_box(w, {2, 0, {21, 4, 3, 2, 2}, {24, 2, 2, 1, 2}, {0, 3, 1, 1, 0}});
  expect_box(w, {4, 128, {32, 8}, {32, 8}, {0, 0}, 384});
  expect_box(w, {2, 128, {64, 8}, {64, 8}, {64, 1 << 20}});
  const int maps = w.kernel.tensor_maps;
  w.expect("valid maps", w.special(Special::ValidMaps), [&](int) { return (1 << maps) - 1; });
  return w;
}

Writer remote_stores_case(bool awaits_start, bool awaits_words) {
  constexpr int kThreads = 64;
  Writer w(90, kThreads, 2);
  w.pair_blocks();
  const Operand barrier = w.shared(8, 8);
  const Operand own = w.indexed(w.shared(16 * kThreads), w.thread, 16);
  w.when(w.thread_below(1), [&] {
    w.emit(Opcode::BarrierInit, {}, {barrier}, 1);
    w.emit(Opcode::BarrierInitFence);
  });
  w.emit(Opcode::ClusterArrive);
  const Operand narrow = w.input(u32, [](int thread) { return canonical(u32, scramble(1, thread)); });
  const Operand wide = w.input(u64, [](int thread) { return scramble(2, thread); });
  if (awaits_start) w.emit(Opcode::ClusterWait);

  w.when(w.thread_below(1), [&] {
    w.emit(Opcode::BarrierExpect, {}, {barrier}, 12 * kThreads);
    w.emit(Opcode::BarrierArrive, {}, {barrier});
  });
  const Operand peer = w.compute(Fn::Xor, {w.special(Special::ClusterRank), word(1)});
  w.emit(Opcode::StoreRemote, {}, {own, wide, barrier, peer});
  w.emit(Opcode::StoreRemote, {}, {own, narrow, barrier, peer}).offset = 8;
  if (awaits_words) w.emit(Opcode::BarrierWait, {}, {barrier, word(0)});
  w.expect("double words", w.load_shared(u64, own), [](int thread) { return scramble(2, thread ^ kThreads); });
  w.expect("words", w.load_shared(u32, w.add(own, word(8))),
           [](int thread) { return canonical(u32, scramble(1, thread ^ kThreads)); });
  return w;
}

}  // namespace tw::test
