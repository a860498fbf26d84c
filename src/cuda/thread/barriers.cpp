// Follows, along every path, the effects that no barrier has yet ordered, and synchronizes where a new one clashes.
#include <algorithm>
#include <map>

#include "cuda/thread/effects.hpp"

namespace tw::cuda::thread {
namespace {

enum class Sync : std::uint8_t { None, Warp, Role, Cluster };

/// For each unordered effect, whether at least its own warp has synchronized since.
using Pending = std::map<int, bool>;

/// Each effect is compared with all that are pending. Past this many, a needless barrier is the smaller cost.
constexpr std::size_t kMaxPending = 256;

void merge(Pending& into, const Pending& other) {
  for (const auto& [effect, warp_ordered] : other) {
    bool& merged = into.try_emplace(effect, warp_ordered).first->second;
    merged = merged && warp_ordered;
  }
}

class BarrierPlacer {
 public:
  BarrierPlacer(const Kernel& kernel, const std::vector<Effect>& effects, const Conflict& conflict)
      : buffers_(kernel.buffers),
        effects_(effects),
        conflict_(conflict),
        syncs_(effects.size(), Sync::None),
        global_sync_(kernel.blocks > 1 ? Sync::Cluster : Sync::Role) {
    // Choices only grow stronger and loop entries only gain effects, so this ends.
    do {
      changed_ = false;
      Pending pending;
      Pending exits;
      follow(kernel.code, pending, exits);
    } while (changed_);
  }

  void rewrite(Code& code, const Instr& barrier) const {
    std::erase_if(code, [&](const Instr& i) { return i.opcode == Opcode::Touch && syncs_[i.index] == Sync::None; });
    for (Instr& instr : code) {
      rewrite(instr.body, barrier);
      rewrite(instr.otherwise, barrier);
      if (instr.opcode != Opcode::Touch) continue;
      const Loc loc = instr.loc;
      const Sync sync = syncs_[instr.index];
      instr =
          sync == Sync::Role ? barrier : Instr{.opcode = sync == Sync::Warp ? Opcode::WarpSync : Opcode::ClusterSync};
      instr.loc = loc;
    }
  }

 private:
  using Kind = Effect::Kind;

  Sync needed(const Effect& earlier, bool warp_ordered, const Effect& later) const {
    if ((earlier.kind == Kind::Shared) != (later.kind == Kind::Shared)) return Sync::None;
    if (earlier.kind == Kind::Ordering || later.kind == Kind::Ordering) return global_sync_;
    if (!earlier.writes && !later.writes) return Sync::None;
    if (&earlier == &later && later.orders_itself) return Sync::None;
    if (later.kind == Kind::Global) return conflict_(*earlier.access, *later.access) ? global_sync_ : Sync::None;
    if (earlier.buffer == later.buffer && later.is_warp_private) return warp_ordered ? Sync::None : Sync::Warp;
    const Buffer& a = buffers_[earlier.buffer];
    const Buffer& b = buffers_[later.buffer];
    return a.offset < b.offset + b.bytes && b.offset < a.offset + a.bytes ? Sync::Role : Sync::None;
  }

  /// A block's barrier leaves the global accesses of a cluster unordered.
  void order(Sync sync, Pending& pending) const {
    std::erase_if(
        pending, [&](const auto& entry) { return sync == global_sync_ || effects_[entry.first].kind == Kind::Shared; });
  }

  void touch(int index, Pending& pending) {
    const Effect& effect = effects_[index];
    if (effect.kind == Kind::ProgramEnd) {
      std::erase_if(pending, [&](const auto& entry) { return effects_[entry.first].kind != Kind::Shared; });
      return;
    }
    Sync& sync = syncs_[index];
    if (effect.kind == Kind::Global && pending.size() > kMaxPending && sync != global_sync_) {
      sync = global_sync_;
      changed_ = true;
    }
    for (const auto& [earlier, warp_ordered] : pending) {
      if (sync == global_sync_ || effect.is_past) break;
      const Sync need = needed(effects_[earlier], warp_ordered, effect);
      changed_ = changed_ || need > sync;
      sync = std::max(sync, need);
    }
    if (sync >= Sync::Role) order(sync, pending);
    if (sync == Sync::Warp) {
      for (auto& entry : pending) entry.second = true;
    }
    pending[index] = false;
  }

  void follow(const Code& code, Pending& pending, Pending& exits) {
    for (const Instr& instr : code) {
      if (instr.opcode == Opcode::Touch) {
        touch(instr.index, pending);
      } else if (instr.opcode == Opcode::Barrier) {
        order(Sync::Role, pending);
      } else if (instr.opcode == Opcode::Break) {
        merge(exits, pending);
        pending.clear();
      } else if (instr.opcode == Opcode::If) {
        Pending other = pending;
        follow(instr.body, pending, exits);
        follow(instr.otherwise, other, exits);
        merge(pending, other);
      } else if (instr.opcode == Opcode::Loop || instr.opcode == Opcode::For) {
        follow_loop(instr, pending);
      }
    }
  }

  void follow_loop(const Instr& loop, Pending& pending) {
    Pending& carried = back_edges_[&loop];
    merge(pending, carried);
    Pending exits = loop.opcode == Opcode::For ? pending : Pending{};
    follow(loop.body, pending, exits);
    const Pending before = carried;
    merge(carried, pending);
    changed_ = changed_ || carried != before;
    pending = std::move(exits);
  }

  const std::vector<Buffer>& buffers_;
  const std::vector<Effect>& effects_;
  const Conflict& conflict_;
  std::vector<Sync> syncs_;
  Sync global_sync_;
  std::map<const Instr*, Pending> back_edges_;
  bool changed_ = false;
};

}  // namespace

void place_barriers(Kernel& kernel, const std::vector<Effect>& effects, const Conflict& conflict,
                    const Instr& barrier) {
  BarrierPlacer(kernel, effects, conflict).rewrite(kernel.code, barrier);
}

}  // namespace tw::cuda::thread
