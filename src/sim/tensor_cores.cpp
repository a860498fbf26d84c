// mma.sync and wgmma. In both, a warp multiplies 16 rows of A, each 32 bytes of k, and lane l holds parts of rows
// l / 4 and l / 4 + 8.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "sim/instructions.hpp"
#include "sim/races.hpp"

namespace tw::sim {
namespace {

constexpr int kRows = 16;
constexpr int kMaxColumns = 256;
constexpr int kDepthBytes = 32;

/// A row of A or a column of B, as it lies in registers or K-major memory.
using Line = std::array<std::uint8_t, kDepthBytes>;

template <DType kType>
const float* value_table() {
  static const auto table = [] {
    std::array<float, std::size_t{1} << (8 * size_of(kType))> values{};
    for (Bits bits = 0; bits < values.size(); ++bits) {
      values[bits] = static_cast<float>(to_double(kType, canonical(kType, bits)));
    }
    return values;
  }();
  return table.data();
}

const float* byte_values(DType type) {
  if (is_integer(type)) return type == i8 ? value_table<i8>() : value_table<u8>();
  return type == e4m3 ? value_table<e4m3>() : value_table<e5m2>();
}

/// Writes element k of each line to out[k * lines.size() + line].
void widen(DType type, std::span<const Line> lines, float* out) {
  const auto each = [&]<class Raw>(Raw, auto convert) {
    for (std::size_t line = 0; line < lines.size(); ++line) {
      const auto raw = std::bit_cast<std::array<Raw, kDepthBytes / sizeof(Raw)>>(lines[line]);
      for (std::size_t k = 0; k < raw.size(); ++k) out[k * lines.size() + line] = convert(raw[k]);
    }
  };
  if (type == f32) {
    each(std::uint32_t{}, [](std::uint32_t raw) { return std::bit_cast<float>(raw & 0xFFFFE000); });
  } else if (type == bf16) {
    each(std::uint16_t{}, [](std::uint32_t raw) { return std::bit_cast<float>(raw << 16); });
  } else if (type == f16) {
    each(std::uint16_t{}, [table = value_table<f16>()](int raw) { return table[raw]; });
  } else {
    each(std::uint8_t{}, [table = byte_values(type)](int raw) { return table[raw]; });
  }
}

/// Assigns a b + c to the warp's outputs. `addend(i)` is the row to add to output i, or null. Sums of 32 products of
/// bytes stay below 2^24, so f32 holds them exactly.
template <class Addend>
void multiply(Warp& warp, std::span<const Line> a, DType a_type, std::span<const Line> b, DType b_type, Addend addend) {
  using Four = float __attribute__((vector_size(16)));
  const int depth = kDepthBytes / size_of(a_type);
  const int columns = count(b);
  std::array<Four, kDepthBytes * kRows / 4> left;
  std::array<float, kDepthBytes * kMaxColumns> right;
  widen(a_type, a, reinterpret_cast<float*>(left.data()));
  widen(b_type, b, right.data());
  for (int first = 0; first < columns; first += 8) {
    std::array<std::array<float, kRows>, 8> product;
    for (int column = 0; column < 8; ++column) {
      Four s0{}, s1{}, s2{}, s3{};
      for (int k = 0; k < depth; ++k) {
        const float factor = right[k * columns + first + column];
        s0 += left[4 * k] * factor;
        s1 += left[4 * k + 1] * factor;
        s2 += left[4 * k + 2] * factor;
        s3 += left[4 * k + 3] * factor;
      }
      product[column] = std::bit_cast<std::array<float, kRows>>(std::array{s0, s1, s2, s3});
    }
    std::array<Row, 4> sums;
    for (int i = 0; i < 4; ++i) {
      static constexpr Row kZeros{};
      const Row* given = addend(first / 2 + i);
      const Row& c = given != nullptr ? *given : kZeros;
      for (unsigned lane = 0; lane < kLanes; ++lane) {
        const float term = product[2 * (lane % 4) + i % 2][lane / 4 + 8 * (i / 2)];
        sums[i][lane] =
            is_integer(a_type)
                ? canonical(i32, c[lane] + static_cast<std::int64_t>(term))
                : std::bit_cast<std::uint32_t>(std::bit_cast<float>(static_cast<std::uint32_t>(c[lane])) + term);
      }
    }
    for (int i = 0; i < 4; ++i) warp.out(first / 2 + i) = sums[i];
  }
}

/// Lane l's word goes to line l / 4, at word l % 4 of half `half`.
void scatter_fragment(const Row& words, Line* lines, int half) {
  for (int lane = 0; lane < kLanes; ++lane) std::memcpy(&lines[lane / 4][16 * half + 4 * (lane % 4)], &words[lane], 4);
}

std::array<Line, kRows> a_from_registers(const Warp& warp) {
  std::array<Line, kRows> lines;
  for (int i = 0; i < 4; ++i) scatter_fragment(warp.in(i), &lines[8 * (i % 2)], i / 2);
  return lines;
}

/// m8n8k4: lane l holds A[l / 4][l % 4], B[l % 4][l / 4], and columns 2 (l % 4) and the next of row l / 4.
void mma_f64(Warp& warp) {
  const int outputs = count(warp.instr().out);
  const int b = outputs / 2;
  std::array<Row, 4> sums;
  for (int i = 0; i < outputs; ++i) {
    for (int lane = 0; lane < kLanes; ++lane) {
      auto sum = std::bit_cast<double>(warp.in(b + 1 + i)[lane]);
      for (int k = 0; k < 4; ++k) {
        sum = std::fma(std::bit_cast<double>(warp.in(i / 2)[lane / 4 * 4 + k]),
                       std::bit_cast<double>(warp.in(b)[(2 * (lane % 4) + i % 2) * 4 + k]), sum);
      }
      sums[i][lane] = std::bit_cast<Bits>(sum);
    }
  }
  for (int i = 0; i < outputs; ++i) warp.out(i) = sums[i];
}

Bits uniform_input(const Warp& warp, int position) {
  const Row& row = warp.in(position);
  if (std::count(row.begin(), row.end(), row[0]) != kLanes) warp.fail("the lanes of a wgmma differ in an operand");
  return row[0];
}

/// A matrix descriptor, and the canonical layouts that it names.
class Descriptor {
 public:
  Descriptor(const Warp& warp, Bits bits)
      : start_(field(bits, 0)), leading_(field(bits, 16)), stride_(field(bits, 32)), swizzle_(kSwizzles[bits >> 62]) {
    if ((bits & 0x3FFFC000C000C000) != 0) {
      warp.fail(fmt::format("the matrix descriptor {:#018x} has a base offset or reserved bits", bits));
    }
  }

  /// The 16 bytes that are half `half` of line `line`.
  Bits k_major(int line, int half) const {
    const Bits within = swizzle_ == 0 ? line % 8 * 16 + half * leading_ : line % 8 * swizzle_ + half * 16;
    return swizzle(start_ + line / 8 * stride_ + within, swizzle_);
  }

  /// The 16 bytes that hold element `k` of the eight lines from `line`.
  Bits mn_major(int line, int k) const {
    if (swizzle_ == 0) return start_ + line / 8 * stride_ + k % 8 * 16 + k / 8 * leading_;
    const int byte = 2 * line;
    return swizzle(start_ + byte / swizzle_ * leading_ + byte % swizzle_ + k % 8 * swizzle_ + k / 8 * stride_,
                   swizzle_);
  }

 private:
  static constexpr int kSwizzles[] = {0, 128, 64, 32};
  static Bits field(Bits bits, int first) { return (bits >> first & 0x3FFF) << 4; }

  Bits start_;
  Bits leading_;
  Bits stride_;
  int swizzle_;
};

void read_operand(const Warp& warp, int input, bool mn_major, int first_line, std::span<Line> lines, Access access) {
  const Descriptor descriptor(warp, uniform_input(warp, input));
  const RaceCheck check(warp, Space::Shared);
  const auto piece_at = [&](Bits address) {
    const int offset = shared_offset(warp, address - Block::kReservedBytes + warp.block.shared_base(), 16, 16);
    check.read(offset, 16, access);
    return &warp.block.shared[offset];
  };
  for (int line = 0; line < count(lines); line += mn_major ? 8 : 1) {
    if (!mn_major) {
      for (int half = 0; half < 2; ++half) {
        std::memcpy(&lines[line][16 * half], piece_at(descriptor.k_major(first_line + line, half)), 16);
      }
      continue;
    }
    for (int k = 0; k < kDepthBytes / 2; ++k) {
      const std::uint8_t* piece = piece_at(descriptor.mn_major(first_line + line, k));
      for (int i = 0; i < 8; ++i) std::memcpy(&lines[line + i][2 * k], piece + 2 * i, 2);
    }
  }
}

/// Marks the current wgmma's sums and fragments as in flight.
void claim_registers(Warp& warp, int fragments) {
  WgmmaState& state = warp.wgmma;
  const Step& step = warp.step();
  for (int i = 0; i < step.outputs + fragments; ++i) {
    const Slot slot = warp.program.slots[step.operands + i];
    if (slot < 0) continue;
    WgmmaState::Register& reg = state.registers[slot];
    const int sums = i < step.outputs ? step.outputs : 0;
    if (reg.fences_at_use >= state.fences) {
      warp.fail("missing wgmma.fence between the last other use of a register and this wgmma");
    }
    if (reg.in_flight_until > state.awaited && reg.sums != sums) {
      warp.fail("a register of a wgmma in flight is used by a wgmma of another shape, or in another role");
    }
    reg.in_flight_until = state.committed + 1;
    reg.sums = sums;
  }
  state.last_used_group = state.committed + 1;
  state.last_step = warp.pc;
}

}  // namespace

void mma(Warp& warp) {
  const DType type = warp.instr().type;
  if (type == f64) return mma_f64(warp);
  std::array<Line, 8> b;
  for (int half = 0; half < 2; ++half) scatter_fragment(warp.in(4 + half), b.data(), half);
  multiply(warp, a_from_registers(warp), type, b, is_fp8(type) ? warp.instr().type_b : type,
           [&](int i) { return &warp.in(6 + i); });
}

void wgmma(Warp& warp) {
  const Instr& instr = warp.instr();
  const int a_inputs = count(instr.in) - 2;
  Warpgroup& group = warpgroup_of(warp);
  if (group.agent == 0) group.agent = warp.block.cluster.add_agent(warp.block, -1);
  claim_registers(warp, a_inputs == 1 ? 0 : a_inputs);
  const Access access = warp.access(group.agent, warp.wgmma.committed + 1, kAllLanes);

  std::array<Line, kRows> a;
  if (a_inputs == 1) {
    read_operand(warp, 0, instr.transpose_a, kRows * (warp.index % kWarpsPerGroup), a, access);
  } else {
    a = a_from_registers(warp);
  }
  std::array<Line, kMaxColumns> room;
  const std::span<Line> b(room.data(), 2 * instr.out.size());
  read_operand(warp, a_inputs, instr.transpose_b, 0, b, access);
  const bool accumulates = uniform_input(warp, a_inputs + 1) != 0;
  multiply(warp, a, instr.type, b, instr.type_b, [&](int i) { return accumulates ? &warp.out(i) : nullptr; });
}

/// A group is complete only when all four warps have issued it, so any of them may then release its operands.
bool wgmma_wait(Warp& warp) {
  const Warpgroup& group = warpgroup_of(warp);
  WgmmaState& state = warp.wgmma;
  const Time complete = state.committed - std::min<Time>(state.committed, warp.instr().amount);
  const int first = warp.index / kWarpsPerGroup * kWarpsPerGroup;
  for (int index = first; index < first + kWarpsPerGroup; ++index) {
    if (warp.block.warps[index].wgmma.committed < complete) return false;
  }
  state.awaited = std::max(state.awaited, complete);
  Knowledge finished;
  finished.ordered.learn(group.agent, complete);
  warp.acquire(kFullMask, finished);
  return true;
}

void check_wgmma_registers(Warp& warp) {
  WgmmaState& state = warp.wgmma;
  const Step& step = warp.step();
  for (int i = 0; i < step.outputs + step.inputs; ++i) {
    const Slot slot = warp.program.slots[step.operands + i];
    if (slot < 0 || slot >= warp.program.wgmma_rows) continue;
    WgmmaState::Register& reg = state.registers[slot];
    const bool writes = i < step.outputs;
    if (!writes && reg.sums == 0) continue;
    if (reg.in_flight_until > state.awaited) {
      warp.fail(fmt::format("a register is {} while a wgmma that uses it is in flight", writes ? "written" : "read"));
    }
    reg.fences_at_use = state.fences;
  }
}

}  // namespace tw::sim
