// cp.async and TMA.
#include <algorithm>
#include <cstring>

#include "sim/instructions.hpp"
#include "sim/races.hpp"

namespace tw::sim {
namespace {

constexpr int kPieceBytes = 16;
constexpr int kBoxAlignment = 128;

Time issue(Warp& warp, AsyncQueue& queue, Mask lanes) {
  if (queue.agent == 0) queue.agent = warp.block.cluster.add_agent(warp.block, warp.index);
  return queue.issue(lanes, warp.pc);
}

/// Sixteen bytes of a box. The first `bytes` of them lie inside the tensor, at `global`.
struct Piece {
  int shared = 0;
  Bits global = 0;
  int bytes = 0;
};

/// What cuTensorMapEncodeTiled demands of a box.
const TensorMap& checked_map(const Warp& warp, int rank) {
  const int index = warp.instr().index;
  const std::optional<TensorMap>& map = warp.launch.maps[index];
  if (!map) warp.fail(fmt::format("tensor map {} is used, but these arguments cannot be encoded in it", index));
  if (map->rank != rank) warp.fail(fmt::format("{} coordinates index a tensor map of rank {}", rank, map->rank));
  const int row_bytes = static_cast<int>(map->box[0]) * map->element_bytes;
  const bool sides_fit = std::all_of(map->box.begin(), map->box.begin() + rank,
                                     [](std::uint32_t side) { return side >= 1 && side <= 256; });
  if (!sides_fit || row_bytes % kPieceBytes != 0 || (map->swizzle_bytes != 0 && row_bytes != map->swizzle_bytes)) {
    warp.fail("a box needs sides from 1 to 256, and rows of a multiple of 16 bytes that fill the swizzle");
  }
  return *map;
}

/// The box that one lane copies. Its coordinates are the inputs from `first_coordinate` on.
std::vector<Piece> pieces_of(const Warp& warp, int lane, int first_coordinate) {
  const TensorMap& map = checked_map(warp, warp.step().inputs - first_coordinate);
  std::array<std::int64_t, kMaxMapRank> corner{};
  int rows = 1;
  for (int axis = 0; axis < map.rank; ++axis) {
    corner[axis] = static_cast<std::int32_t>(warp.in(first_coordinate + axis)[lane]);
    if (axis > 0) rows *= static_cast<int>(map.box[axis]);
    if (corner[axis] < 0 && warp.step().opcode == Opcode::TensorStore) warp.fail("a TMA store starts below zero");
  }
  const std::int64_t first_byte = corner[0] * map.element_bytes;
  if (first_byte % kPieceBytes != 0) {
    warp.fail(
        fmt::format("misaligned access: a box starts {} bytes into a row, which is no multiple of 16", first_byte));
  }
  const int row_bytes = static_cast<int>(map.box[0]) * map.element_bytes;
  const auto tensor_row_bytes = static_cast<std::int64_t>(map.extents[0]) * map.element_bytes;
  const int start = shared_offset(warp, warp.in(0)[lane] + warp.instr().offset, rows * row_bytes, kBoxAlignment);

  std::vector<Piece> pieces;
  pieces.reserve(rows * row_bytes / kPieceBytes);
  for (int row = 0; row < rows; ++row) {
    Bits row_address = map.base;
    bool is_inside = true;
    for (int axis = 1, rest = row; axis < map.rank; rest /= static_cast<int>(map.box[axis++])) {
      const auto coordinate = static_cast<Bits>(corner[axis] + rest % map.box[axis]);
      is_inside = is_inside && coordinate < map.extents[axis];
      row_address += coordinate * map.strides[axis];
    }
    for (int column = 0; column < row_bytes; column += kPieceBytes) {
      const std::int64_t at = first_byte + column;
      const auto bytes = is_inside && at >= 0 ? std::clamp<std::int64_t>(tensor_row_bytes - at, 0, kPieceBytes) : 0;
      const Bits swizzled = swizzle(start + row * row_bytes + column, map.swizzle_bytes);
      pieces.push_back({shared_offset(warp, warp.block.shared_base() + swizzled, kPieceBytes, kPieceBytes),
                        row_address + at, static_cast<int>(bytes)});
    }
  }
  return pieces;
}

void load_box(Warp& warp, int lane, const std::vector<Piece>& pieces, Block& target) {
  MBarrier& barrier = find_mbarrier(warp, lane, target, warp.in(1)[lane]);
  if (barrier.agent == 0) barrier.agent = target.cluster.add_agent(target, -1);
  const Access access = warp.access(barrier.agent, ++barrier.loads, lane);
  const RaceCheck shared(warp, Space::Shared, target);
  const RaceCheck global(warp, Space::Global);
  for (const Piece& piece : pieces) {
    shared.write(piece.shared, kPieceBytes, access);
    std::memset(&target.shared[piece.shared], 0, kPieceBytes);
    warp.launch.counters.filled_bytes += kPieceBytes - piece.bytes;
    if (piece.bytes == 0) continue;
    std::memcpy(&target.shared[piece.shared], global_pointer(warp, piece.global, piece.bytes, 1), piece.bytes);
    if (&target == &warp.block) global.read(piece.global, piece.bytes, access);
  }
  target.incoming[barrier.agent] = access;
  target.cluster.completions.push_back([&barrier, access, bytes = count(pieces) * kPieceBytes] {
    barrier.gathered.ordered.learn(access.agent, access.time);
    barrier.pending_bytes -= bytes;
    end_phase_if_complete(barrier);
  });
}

}  // namespace

Bits swizzle(Bits address, int swizzle_bytes) {
  return swizzle_bytes == 0 ? address : address ^ (address >> 3 & (swizzle_bytes - kPieceBytes));
}

void copy_async(Warp& warp, Mask lanes) {
  const int size = warp.instr().amount;
  const Row targets = addresses_of(warp);
  const Row& sources = warp.in(1);
  const Time time = issue(warp, warp.copies, lanes);
  const RaceCheck shared(warp, Space::Shared);
  const RaceCheck global(warp, Space::Global);
  Mask reading = 0;
  for_each_lane(lanes, [&](int lane) {
    const Bits bytes = warp.in(2)[lane];
    if (bytes > static_cast<Bits>(size)) warp.fail(fmt::format("a cp.async of {} bytes reads {}", size, bytes));
    // The hardware checks the alignment even of an address from which it reads nothing.
    if (sources[lane] % size != 0) {
      warp.fail(fmt::format("misaligned access: global address {:#x} is no multiple of {}", sources[lane], size));
    }
    const Access access = warp.access(warp.copies.agent, time, lane);
    const int offset = shared_offset(warp, targets[lane], size, size);
    std::array<std::uint8_t, kPieceBytes> data{};
    if (bytes > 0) {
      std::memcpy(data.data(), global_pointer(warp, sources[lane], static_cast<int>(bytes), size), bytes);
      global.read(sources[lane], static_cast<int>(bytes), access);
      reading |= mask_of(lane);
    }
    shared.write(offset, size, access);
    std::memcpy(&warp.block.shared[offset], data.data(), size);
  });
  count_shared_request(warp.launch.counters, targets, lanes, size);
  if (reading != 0) count_global_request(warp.launch.counters, sources, reading, size);
}

void tensor_load(Warp& warp, Mask lanes) {
  const Mask ranks = warp.instr().amount != 0 ? warp.instr().amount : mask_of(warp.block.rank);
  for_each_lane(lanes, [&](int lane) {
    const std::vector<Piece> pieces = pieces_of(warp, lane, 2);
    for_each_lane(ranks, [&](int rank) { load_box(warp, lane, pieces, peer_of(warp, rank)); });
  });
}

void tensor_store(Warp& warp, Mask lanes) {
  const Time time = issue(warp, warp.store_reads, lanes);
  issue(warp, warp.store_writes, lanes);
  const RaceCheck shared(warp, Space::Shared);
  const RaceCheck global(warp, Space::Global);
  for_each_lane(lanes, [&](int lane) {
    for (const Piece& piece : pieces_of(warp, lane, 1)) {
      if (piece.bytes == 0) continue;
      if (piece.bytes < kPieceBytes) warp.fail("a TMA store writes past a row that does not end on 16 bytes");
      global_pointer(warp, piece.global, piece.bytes, 1);
      shared.read(piece.shared, piece.bytes, warp.access(warp.store_reads.agent, time, lane));
      global.write(piece.global, piece.bytes, warp.access(warp.store_writes.agent, time, lane));
      PendingStore& store = warp.pending_stores.emplace_back(PendingStore{time, lane, piece.global, piece.bytes});
      std::memcpy(store.data.data(), &warp.block.shared[piece.shared], piece.bytes);
    }
  });
}

void tensor_store_wait(Warp& warp, Mask lanes) {
  warp.store_reads.wait(lanes, warp.instr().amount);
  if (warp.instr().reads_only) return;
  warp.store_writes.wait(lanes, warp.instr().amount);
  land_stores(warp, false);
}

void land_stores(Warp& warp, bool all) {
  std::erase_if(warp.pending_stores, [&](const PendingStore& store) {
    if (!all && store.time > warp.store_writes.awaited(store.lane)) return false;
    std::memcpy(reinterpret_cast<void*>(store.address), store.data.data(), store.bytes);
    ++warp.launch.global_changes;
    return true;
  });
}

}  // namespace tw::sim
