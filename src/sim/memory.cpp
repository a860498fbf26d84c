// Loads, stores and atomics.
#include <algorithm>
#include <cstring>

#include "sim/instructions.hpp"
#include "sim/races.hpp"

namespace tw::sim {
namespace {

constexpr int kMatrixRowBytes = 16;

/// The registers of a vector, as bytes in memory.
class Vector {
 public:
  static Vector loaded(Warp& warp) {
    Vector vector(warp.instr().out[0].type, warp.step().outputs);
    for (int i = 0; i < vector.length_; ++i) vector.targets_[i] = &warp.out(i);
    return vector;
  }

  static Vector stored(const Warp& warp) {
    Vector vector(warp.instr().in[1].type, warp.step().inputs - 1);
    for (int i = 0; i < vector.length_; ++i) vector.sources_[i] = &warp.in(i + 1);
    return vector;
  }

  int bytes() const { return length_ * size_; }

  void load(int lane, const std::uint8_t* from) const {
    std::array<std::uint8_t, kRoom> padded{};
    std::memcpy(padded.data(), from, bytes());
    for (int i = 0; i < length_; ++i) {
      Bits raw = 0;
      std::memcpy(&raw, &padded[i * size_], sizeof raw);
      (*targets_[i])[lane] = canonical(type_, raw);
    }
  }

  /// Returns whether memory changed.
  bool store(int lane, std::uint8_t* to, const RaceCheck* check, Bits address, Access access) const {
    std::array<std::uint8_t, kRoom> padded;
    for (int i = 0; i < length_; ++i) std::memcpy(&padded[i * size_], &(*sources_[i])[lane], sizeof(Bits));
    if (check != nullptr) check->write(address, bytes(), access, to, padded.data());
    const bool changes = std::memcmp(to, padded.data(), bytes()) != 0;
    std::memcpy(to, padded.data(), bytes());
    return changes;
  }

 private:
  /// Lets every element move as eight bytes.
  static constexpr int kRoom = 16 + sizeof(Bits);

  Vector(DType type, int length) : type_(type), size_(size_of(type)), length_(length) {}

  DType type_;
  int size_;
  int length_;
  std::array<Row*, 4> targets_{};
  std::array<const Row*, 4> sources_{};
};

/// Notes a read that may be a spin's, and lets the other warps run if it is.
void note_poll(Warp& warp, Bits address) {
  Poll& poll = warp.poll;
  const bool is_repeat = poll.address == address && poll.global_changes == warp.launch.global_changes;
  poll = {address, warp.pc, warp.launch.global_changes, is_repeat ? poll.repeats + 1 : 0};
  warp.wants_to_yield = true;
}

/// Leaves rubbish in the other bytes, and does not look at their memory.
void load_wanted_bytes(const Warp& warp, int lane, const Vector& vector, Bits address, const RaceCheck& check) {
  const Bits wanted = warp.in(1)[lane];
  const int first = std::countr_zero(wanted);
  const int end = static_cast<int>(std::bit_width(wanted));
  if (wanted == 0 || end > vector.bytes() || address % vector.bytes() != 0) {
    warp.fail(fmt::format("a load wants the bytes {:#b} of {} at {:#x}", wanted, vector.bytes(), address));
  }
  std::array<std::uint8_t, 16> bytes;
  bytes.fill(0xA5);
  std::memcpy(&bytes[first], global_pointer(warp, address + first, end - first, 1), end - first);
  check.read(address + first, end - first, warp.access(lane));
  vector.load(lane, bytes.data());
}

bool overlaps_earlier_kernel(const Warp& warp) { return warp.launch.may_start_early && !warp.has_awaited_kernel; }

Bits flush_subnormal(Bits value) { return (value & 0x7F800000) == 0 ? value & 0x80000000 : value; }

Bits combine(ir::AtomicKind kind, DType type, Bits old, Bits value, Bits expected) {
  using ir::Fn;
  if (kind == ir::AtomicKind::Exchange) return value;
  if (kind == ir::AtomicKind::CompareExchange) return old == expected ? value : old;
  constexpr Fn kFunctions[] = {Fn::Add, Fn::Min, Fn::Max, Fn::And, Fn::Or, Fn::Xor};
  const ir::TypedFn fn{kFunctions[static_cast<int>(kind)], type, type};
  // atom.add.f32 on global memory flushes its operands and its result.
  if (type == f32) return flush_subnormal(ir::evaluate(fn, flush_subnormal(old), flush_subnormal(value)));
  return ir::evaluate(fn, old, value);
}

/// The offset in shared memory of the 16-bit element that a lane holds as half `half` of matrix `matrix`.
int matrix_element(const std::array<int, kLanes>& rows, int matrix, int lane, int half, bool transpose) {
  const int major = lane / 4;
  const int minor = 2 * (lane % 4) + half;
  return rows[8 * matrix + (transpose ? minor : major)] + 2 * (transpose ? major : minor);
}

/// Lanes 8 i to 8 i + 7 name the rows of matrix i.
std::array<int, kLanes> matrix_rows(Warp& warp, int matrices) {
  const Row addresses = addresses_of(warp);
  const Mask lanes = kFullMask >> (kLanes - 8 * matrices);
  std::array<int, kLanes> rows{};
  for_each_lane(lanes,
                [&](int lane) { rows[lane] = shared_offset(warp, addresses[lane], kMatrixRowBytes, kMatrixRowBytes); });
  count_shared_request(warp.launch.counters, addresses, lanes, kMatrixRowBytes);
  return rows;
}

}  // namespace

int shared_offset(const Warp& warp, Bits address, int bytes, int alignment) {
  const std::int64_t offset = static_cast<std::int32_t>(address - warp.block.shared_base());
  if (offset < 0 || offset + bytes > count(warp.block.shared)) {
    warp.fail(fmt::format("an access of {} bytes at offset {} lies outside the block's {} bytes of shared memory",
                          bytes, offset, warp.block.shared.size()));
  }
  if ((offset & (alignment - 1)) != 0) {
    warp.fail(fmt::format("misaligned access: shared offset {} is no multiple of {}", offset, alignment));
  }
  return static_cast<int>(offset);
}

std::uint8_t* global_pointer(const Warp& warp, Bits address, int bytes, int alignment) {
  if (overlaps_earlier_kernel(warp)) warp.launch.counters.early_loads.push_back(address);
  if (overlaps_earlier_kernel(warp) && !warp.instr().may_start_early)
    warp.fail("an access to global memory comes before the wait for the earlier kernel");
  constexpr Window kUserSpace{4096, Bits{1} << 56};
  const auto holds = [&](const Window& window) {
    return address >= window.first && address < window.last && window.last - address >= static_cast<Bits>(bytes);
  };
  const std::vector<Window>& windows = warp.launch.options.memory;
  if (windows.empty() ? !holds(kUserSpace) : std::none_of(windows.begin(), windows.end(), holds)) {
    warp.fail(fmt::format("an access of {} bytes at {:#x} lies outside global memory", bytes, address));
  }
  if ((address & (alignment - 1)) != 0) {
    warp.fail(fmt::format("misaligned access: global address {:#x} is no multiple of {}", address, alignment));
  }
  return reinterpret_cast<std::uint8_t*>(address);
}

Row addresses_of(const Warp& warp) {
  Row addresses = warp.in(0);
  const std::int64_t offset = warp.instr().offset;
  for (Bits& address : addresses) address += offset;
  return addresses;
}

void load_global(Warp& warp, Mask lanes) {
  const Vector vector = Vector::loaded(warp);
  const Row addresses = addresses_of(warp);
  const RaceCheck check(warp, Space::Global);
  const bool is_volatile = warp.instr().is_volatile;
  for_each_lane(lanes, [&](int lane) {
    if (warp.step().inputs > 1) return load_wanted_bytes(warp, lane, vector, addresses[lane], check);
    vector.load(lane, global_pointer(warp, addresses[lane], vector.bytes(), vector.bytes()));
    if (!is_volatile) check.read(addresses[lane], vector.bytes(), warp.access(lane));
  });
  count_global_request(warp.launch.counters, addresses, lanes, vector.bytes());
  if (is_volatile) note_poll(warp, addresses[first_lane(lanes)]);
}

void prefetch(Warp& warp, Mask lanes) {
  if (!overlaps_earlier_kernel(warp)) return;
  const Row addresses = addresses_of(warp);
  for_each_lane(lanes, [&](int lane) { warp.launch.counters.early_prefetches.push_back(addresses[lane]); });
}

void store_global(Warp& warp, Mask lanes) {
  const Vector vector = Vector::stored(warp);
  const Row addresses = addresses_of(warp);
  const RaceCheck check(warp, Space::Global);
  for_each_lane(lanes, [&](int lane) {
    std::uint8_t* target = global_pointer(warp, addresses[lane], vector.bytes(), vector.bytes());
    if (vector.store(lane, target, warp.instr().is_volatile ? nullptr : &check, addresses[lane], warp.access(lane))) {
      ++warp.launch.global_changes;
    }
  });
  count_global_request(warp.launch.counters, addresses, lanes, vector.bytes());
}

void atomic(Warp& warp, Mask lanes) {
  const Instr& instr = warp.instr();
  const DType word = instr.in[1].type;
  const DType type = word == u32 && is_narrow_float(instr.type) ? instr.type : word;
  const int words = instr.atomic == ir::AtomicKind::CompareExchange ? 1 : count(instr.in) - 1;
  const int bytes = words * size_of(word);
  const Row addresses = addresses_of(warp);
  for_each_lane(lanes, [&](int lane) {
    std::uint8_t* target = global_pointer(warp, addresses[lane], bytes, bytes);
    for (int i = 0; i < words; ++i) {
      const Bits old_word = read_scalar(word, target);
      for (int shift = 0; shift < bits_of(word); shift += bits_of(type), target += size_of(type)) {
        const Bits old = read_scalar(type, target);
        const Bits value = canonical(type, warp.in(1 + i)[lane] >> shift);
        const Bits result = combine(instr.atomic, type, old, value, warp.in(count(instr.in) - 1)[lane]);
        write_scalar(type, target, result);
        if (result != old) ++warp.launch.global_changes;
      }
      if (!instr.out.empty()) warp.out(i)[lane] = old_word;
    }
  });
  count_global_request(warp.launch.counters, addresses, lanes, bytes);
  if (!instr.out.empty()) note_poll(warp, addresses[first_lane(lanes)]);
}

void load_shared(Warp& warp, Mask lanes) {
  const Vector vector = Vector::loaded(warp);
  const Row addresses = addresses_of(warp);
  const RaceCheck check(warp, Space::Shared);
  for_each_lane(lanes, [&](int lane) {
    const int offset = shared_offset(warp, addresses[lane], vector.bytes(), vector.bytes());
    check.read(offset, vector.bytes(), warp.access(lane));
    vector.load(lane, &warp.block.shared[offset]);
  });
  count_shared_request(warp.launch.counters, addresses, lanes, vector.bytes());
}

void store_shared(Warp& warp, Mask lanes) {
  const Vector vector = Vector::stored(warp);
  const Row addresses = addresses_of(warp);
  const RaceCheck check(warp, Space::Shared);
  for_each_lane(lanes, [&](int lane) {
    const int offset = shared_offset(warp, addresses[lane], vector.bytes(), vector.bytes());
    vector.store(lane, &warp.block.shared[offset], &check, offset, warp.access(lane));
  });
  count_shared_request(warp.launch.counters, addresses, lanes, vector.bytes());
}

void load_matrix(Warp& warp) {
  const int matrices = warp.step().outputs;
  const std::array<int, kLanes> rows = matrix_rows(warp, matrices);
  const RaceCheck check(warp, Space::Shared);
  for (int row = 0; row < 8 * matrices; ++row) check.read(rows[row], kMatrixRowBytes, warp.access(kAllLanes));
  const std::uint8_t* shared = warp.block.shared.data();
  const bool transpose = warp.instr().transpose_a;
  for (int matrix = 0; matrix < matrices; ++matrix) {
    Row& result = warp.out(matrix);
    for (int lane = 0; lane < kLanes; ++lane) {
      std::array<std::uint16_t, 2> pair;
      for (int half = 0; half < 2; ++half) {
        std::memcpy(&pair[half], shared + matrix_element(rows, matrix, lane, half, transpose), sizeof pair[half]);
      }
      result[lane] = std::bit_cast<std::uint32_t>(pair);
    }
  }
}

void store_matrix(Warp& warp) {
  const int matrices = warp.step().inputs - 1;
  const std::array<int, kLanes> rows = matrix_rows(warp, matrices);
  std::array<int, kLanes> staged_rows;
  for (int row = 0; row < kLanes; ++row) staged_rows[row] = row * kMatrixRowBytes;
  std::array<std::uint8_t, kLanes * kMatrixRowBytes> staged;
  for (int matrix = 0; matrix < matrices; ++matrix) {
    for (int lane = 0; lane < kLanes; ++lane) {
      for (int half = 0; half < 2; ++half) {
        const auto element = static_cast<std::uint16_t>(warp.in(1 + matrix)[lane] >> (16 * half));
        std::memcpy(&staged[matrix_element(staged_rows, matrix, lane, half, warp.instr().transpose_a)], &element, 2);
      }
    }
  }
  const RaceCheck check(warp, Space::Shared);
  for (int row = 0; row < 8 * matrices; ++row) {
    std::uint8_t* target = &warp.block.shared[rows[row]];
    const bool is_repeated = std::count(rows.begin(), rows.begin() + row, rows[row]) > 0;
    if (is_repeated && std::memcmp(target, &staged[staged_rows[row]], kMatrixRowBytes) != 0) {
      warp.fail(fmt::format("race on shared memory: two different rows of this stmatrix go to offset {}", rows[row]));
    }
    check.write(rows[row], kMatrixRowBytes, warp.access(kAllLanes), target, &staged[staged_rows[row]]);
    std::memcpy(target, &staged[staged_rows[row]], kMatrixRowBytes);
  }
}

}  // namespace tw::sim
