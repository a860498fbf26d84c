#include "sim/races.hpp"

#include <algorithm>
#include <cstring>

namespace tw::sim {
namespace {

bool is_async_proxy(Opcode opcode) {
  return opcode == Opcode::TensorLoad || opcode == Opcode::TensorStore || opcode == Opcode::Wgmma;
}

bool is_async(Opcode opcode) {
  return is_async_proxy(opcode) || opcode == Opcode::CopyAsync || opcode == Opcode::StoreRemote;
}

std::string_view noun_for(Opcode opcode) {
  switch (opcode) {
    case Opcode::LoadGlobal:
    case Opcode::LoadShared: return "load";
    case Opcode::StoreGlobal:
    case Opcode::StoreShared: return "store";
    case Opcode::LoadMatrix: return "ldmatrix";
    case Opcode::StoreMatrix: return "stmatrix";
    case Opcode::CopyAsync: return "cp.async";
    case Opcode::StoreRemote: return "st.async";
    case Opcode::TensorLoad: return "TMA load";
    case Opcode::TensorStore: return "TMA store";
    case Opcode::Wgmma: return "wgmma";
    case Opcode::BarrierInit: return "mbarrier.init";
    default: return "mbarrier operation";
  }
}

/// Global accesses must be in order within a program, which may span its cluster.
Block& first_of_program(Block& block) {
  return block.cluster.launch.kernel.blocks > 1 ? block.cluster.blocks[0] : block;
}

/// Neighbours that are alike stay alike, so `update` sees only the first of each run.
template <class Update>
void for_each_cell(std::span<Cell> cells, Update update) {
  for (std::size_t first = 0, end = 1; first < cells.size(); first = end++) {
    while (end < cells.size() && cells[end] == cells[first]) ++end;
    update(cells[first]);
    for (std::size_t i = first + 1; i < end; ++i) cells[i] = cells[first];
  }
}

}  // namespace

std::string describe(const Warp& observer, Access access) {
  const Step& step = observer.program.steps[access.step];
  const Agent& agent = observer.block.cluster.agents[access.agent];
  std::string text = fmt::format("the {}", noun_for(step.opcode));
  if (agent.warp >= 0) {
    text += access.lane == kAllLanes
                ? fmt::format(" by warp {}", agent.warp)
                : fmt::format(" by thread {}", agent.warp * kLanes + static_cast<int>(access.lane));
  }
  if (agent.block != &observer.block) text += fmt::format(" in the block of rank {}", agent.block->rank);
  return text + fmt::format(" at line {}", step.instr->loc.line);
}

RaceCheck::RaceCheck(const Warp& warp, Space space, Block& owner)
    : warp_(warp),
      space_(space),
      shadow_(space == Space::Shared ? owner.shared_shadow : first_of_program(owner).global_shadow),
      is_async_proxy_(is_async_proxy(warp.step().opcode)) {}

bool RaceCheck::sees_value(const Cell& cell, Access access) const {
  if (is_after(cell.write, access) || cell.lost_a_repeat) return true;
  return cell.is_repeated && std::any_of(cell.reads.begin(), cell.reads.end(),
                                         [&](Access other) { return other.exists() && is_after(other, access); });
}

/// One store of the tile program becomes many instructions, and of its elements bound for one address any may land.
bool RaceCheck::is_same_store(Access earlier) const {
  if (space_ != Space::Global) return false;
  const Loc& ours = warp_.instr().loc;
  const Instr& other = *warp_.program.steps[earlier.step].instr;
  return &other == &warp_.instr() || (ours.line != 0 && ours.file == other.loc.file && ours.line == other.loc.line &&
                                      ours.column == other.loc.column);
}

void RaceCheck::check_proxy(const Cell& cell, Bits address, Access access) const {
  if (!cell.write.exists() || cell.is_repeated || is_async_proxy(warp_.program.steps[cell.write.step].opcode)) return;
  // Thread IR's proxy fence covers shared memory alone.
  if (space_ == Space::Shared && warp_.knowledge(mask_of(access.lane)).fenced.knows(cell.write)) return;
  fail("missing proxy fence", address, access, cell.write);
}

void RaceCheck::remember(Cell& cell, Bits address, Access access) const {
  Access* stale = nullptr;
  for (Access& other : cell.reads) {
    if (other.agent == access.agent) {
      if (other.lane != access.lane && !is_after(other, access)) access.lane = kAllLanes;
      other = access;
      return;
    }
    if (stale == nullptr && is_after(other, access)) stale = &other;
  }
  if (stale == nullptr) {
    stale = &cell.reads[(address / Shadow::kMaxBytes + access.agent) % cell.reads.size()];
    cell.lost_a_repeat = cell.is_repeated;
  }
  *stale = access;
}

void RaceCheck::read(Bits address, int bytes, Access access) const {
  for_each_cell(shadow_.cells(address, bytes), [&](Cell& cell) {
    if (space_ == Space::Shared && !cell.write.exists()) {
      warp_.fail(fmt::format("read of shared memory that nothing wrote: {} reads offset {}", describe(warp_, access),
                             address));
    }
    if (!sees_value(cell, access)) fail_race(address, access, cell.write);
    if (is_async_proxy_) check_proxy(cell, address, access);
    remember(cell, address, access);
  });
}

void RaceCheck::write(Bits address, int bytes, Access access, const std::uint8_t* before,
                      const std::uint8_t* after) const {
  for_each_cell(shadow_.cells(address, bytes), [&](Cell& cell) {
    const bool is_ordered = is_after(cell.write, access);
    const bool may_repeat = before != nullptr && (!is_ordered || cell.is_repeated);
    if (may_repeat && std::memcmp(before, after, bytes) == 0 &&
        !is_async(warp_.program.steps[cell.write.step].opcode)) {
      cell.is_repeated = true;
      // Lanes of one warp share an entry, which cannot say that each of them stored the value.
      cell.lost_a_repeat |= std::any_of(cell.reads.begin(), cell.reads.end(), [&](Access other) {
        return other.agent == access.agent && other.lane != access.lane;
      });
      return remember(cell, address, access);
    }
    const bool overrides = cell.write.exists() && is_same_store(cell.write);
    if (!is_ordered && !overrides) fail_race(address, access, cell.write);
    if (is_async_proxy_ && !overrides) check_proxy(cell, address, access);
    for (const Access other : cell.reads) {
      if (is_after(other, access)) continue;
      const bool is_store = warp_.program.steps[other.step].opcode == Opcode::StoreGlobal;
      if (!is_store || !is_same_store(other)) fail_race(address, access, other);
    }
    cell = {.write = access};
  });
}

void RaceCheck::fail(std::string_view fault, Bits address, Access access, Access earlier) const {
  const std::string place =
      space_ == Space::Shared ? fmt::format("shared offset {}", address) : fmt::format("global address {:#x}", address);
  warp_.fail(fmt::format("{}: at {}, {} is not ordered after {}", fault, place, describe(warp_, access),
                         describe(warp_, earlier)));
}

void RaceCheck::fail_race(Bits address, Access access, Access earlier) const {
  const std::string race = space_ == Space::Shared ? "race on shared memory" : "race on global memory";
  const bool unawaited = is_async(warp_.program.steps[earlier.step].opcode);
  fail(unawaited ? race + " with an asynchronous operation that was not awaited" : race, address, access, earlier);
}

}  // namespace tw::sim
