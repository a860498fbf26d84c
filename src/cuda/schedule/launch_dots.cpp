// Lets the dots of a block run beside its other work: each is launched where it stands, with its neighbours, and waited
// for where its sum is first needed. A stage is released once no dot under way reads it.
#include <algorithm>
#include <utility>

#include "cuda/schedule/dot_plan.hpp"
#include "cuda/schedule/steps.hpp"
#include "ir/rewriter.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

/// A branch that only computes and loads, as one that masks some tiles does. It counts as a single step.
bool is_plain_branch(const Op* op) {
  const auto is_plain = [](const Op* inner) { return is_formula_step(*inner) || inner->kind == OpKind::Load; };
  return op != nullptr && op->kind == OpKind::If &&
         std::ranges::all_of(op->regions, [&](const Block* arm) { return std::ranges::all_of(arm->ops, is_plain); });
}

bool uses_result(const Op& op, const Op* dot) {
  const auto arm_uses = [&](const Block* arm) {
    return std::ranges::count(arm->yields, dot->result()) > 0 ||
           std::ranges::any_of(arm->ops, [&](const Op* inner) { return uses_result(*inner, dot); });
  };
  return std::ranges::count(op.operands, dot->result()) > 0 ||
         (is_plain_branch(&op) && std::ranges::any_of(op.regions, arm_uses));
}

/// It may stand between dots that are launched together.
bool is_preparation(const Op& op) {
  return is_formula_step(op) || is<action::Await, action::View, action::Release>(&op);
}

/// Such as a mask of two indices.
bool compares_vectors(const Op& op) {
  const auto is_spread = [](const Value* value) {
    const Op* broadcast = defined_by(value, OpKind::Broadcast);
    return broadcast != nullptr && broadcast->operands[0]->type.size() > 1;
  };
  return op.kind == OpKind::Elementwise && info(op.attrs.fn).domain == Domain::Compare &&
         std::ranges::any_of(op.operands, is_spread);
}

class DotLauncher : public Rewriter {
 public:
  DotLauncher(const Function& function, Schedule& schedule, Fetcher fetcher, int warps)
      : Rewriter(function),
        uses_(function),
        schedule_(schedule),
        has_producer_(fetcher == Fetcher::Producer),
        warps_(warps) {}

 private:
  using Position = std::vector<Op*>::const_iterator;

  void rewrite(const Op& op) override {
    if (op.parent->parent != nullptr && !is_control_flow(*op.parent->parent)) return copy(op);
    if (is_plain_branch(op.parent->parent)) return copy(op);
    const std::vector<Op*>& ops = op.parent->ops;
    if (const Op* end = op.kind == OpKind::Dot && batch_.empty() ? end_of_parts(op) : nullptr) {
      settle(count(under_way_));
      copy(op);
      set_mode(*mapped(op.result())->def, DotMode::InParts);
      parts_end_ = end;
    } else if (op.kind == OpKind::Dot && can_be_launched(op, schedule_.target)) {
      is_crowded(*op.parent, warps_) ? settle(count(under_way_)) : settle_for(op);
      copy(op);
      set_mode(*mapped(op.result())->def, DotMode::Launched);
      batch_.push_back(&op);
      const auto next = std::find(ops.begin(), ops.end(), &op) + 1;
      if (!batch_goes_on(next, ops.end())) launch(next, ops.end());
    } else if (const auto release = as<action::Release>(&op)) {
      releases_.push_back(release->ring);
      release_free_stages();
    } else {
      const bool runs_beside = is_preparation(op) || op.kind == OpKind::Reduce || op.kind == OpKind::Load ||
                               (op.kind == OpKind::InlinePtx && !op.attrs.is_volatile) || is_plain_branch(&op) ||
                               is<action::Acquire, action::Copy, action::Publish>(&op);
      runs_beside ? settle_for(op) : settle(count(under_way_));
      has_worked_ = has_worked_ || (op.kind == OpKind::Elementwise && op.result()->type.rank() > 1 &&
                                    is_float(op.result()->type.dtype));
      copy(op);
    }
    if (&op == parts_end_) {
      parts_end_ = nullptr;
      release_free_stages();
    }
    if (&op == ops.back()) settle(count(under_way_));
  }

  /// The addition of a scaled product that would not fit in the registers beside its sums. Else null.
  const Op* end_of_parts(const Op& dot) const {
    constexpr int kLeastSums = 128;
    const bool is_large = dot.result()->type.size() >= kLeastSums * kLanes * warps_;
    if (!is_large || !can_be_launched(dot, schedule_.target) || constant_bits(dot.operands[2]) != Bits{0})
      return nullptr;
    const std::vector<const Op*> steps = scaling_of(dot, uses_);
    if (steps.empty()) return nullptr;
    const std::vector<Op*>& ops = dot.parent->ops;
    const auto leaves_operands = [](const Op* op) {
      return is_formula_step(*op) || op->kind == OpKind::Load || is<action::View, action::Release>(op);
    };
    const bool may_wait =
        std::all_of(std::ranges::find(ops, &dot) + 1, std::ranges::find(ops, steps.back()), leaves_operands);
    return may_wait ? steps.back() : nullptr;
  }

  /// Whether another dot follows before anything waits for a dot.
  bool batch_goes_on(Position next, Position end) const {
    if (is_crowded(*batch_[0]->parent, warps_) && follows_another_dot(*batch_[0])) return false;
    for (; next != end; ++next) {
      const auto is_needed = [&](const Op* dot) { return uses_result(**next, dot); };
      if (std::any_of(batch_.begin(), batch_.end(), is_needed)) return false;
      if (std::any_of(under_way_.begin(), under_way_.end(), is_needed)) return false;
      if ((*next)->kind == OpKind::Dot) return can_be_launched(**next, schedule_.target);
      if (!is_preparation(**next)) return false;
    }
    return false;
  }

  void launch(Position next, Position end) {
    // Dots finish in order, so the one that is needed soonest goes first.
    const auto first_use = [&](const Op* dot) {
      return std::find_if(next, end, [&](const Op* op) { return uses_result(*op, dot); });
    };
    std::stable_sort(batch_.begin(), batch_.end(),
                     [&](const Op* a, const Op* b) { return first_use(a) < first_use(b); });
    build(*this, action::Launch{schedule_.chains_dots ? turn_ring(*batch_[0]->parent) : kNoRing}, sums_of(batch_));
    under_way_.insert(under_way_.end(), batch_.begin(), batch_.end());
    batch_.clear();
    has_worked_ = false;
    release_free_stages();
  }

  /// Two warpgroups take turns at the first launch of each iteration. One's products then run while the other computes.
  /// Between lone dots there is too little work for that to pay.
  int turn_ring(const Block& block) {
    const bool is_first_in_loop = block.parent != nullptr && is_loop(*block.parent) && &block != last_launching_;
    last_launching_ = &block;
    if (!is_first_in_loop || !has_producer_ || warps_ != 2 * kWarpgroupWarps) return kNoRing;
    if (turns_ == kNoRing) {
      turns_ = count(schedule_.rings);
      schedule_.rings.push_back({.passes_turns = true});
    }
    return turns_;
  }

  void settle_for(const Op& op) {
    const auto last =
        std::find_if(under_way_.rbegin(), under_way_.rend(), [&](const Op* dot) { return uses_result(op, dot); });
    settle(static_cast<int>(under_way_.rend() - last));
  }

  void settle(int oldest) {
    if (oldest == 0) return;
    const std::vector<const Op*> finished(under_way_.begin(), under_way_.begin() + oldest);
    under_way_.erase(under_way_.begin(), under_way_.begin() + oldest);
    // The assembler moves a wait for dots to the top of its basic block, above the work that was to run beside them.
    // A wait on a barrier ends the block.
    const int ring = ring_of(*finished.back(), 1);
    if (std::exchange(has_worked_, false) && ring != kNoRing && has_producer_) build(*this, action::Recheck{ring});
    build(*this, action::Settle{count(under_way_)}, sums_of(finished));
    release_free_stages();
  }

  void release_free_stages() {
    // A dot reads its other operands when it is launched, and they may come from any ring.
    if (!batch_.empty() || parts_end_ != nullptr) return;
    std::erase_if(releases_, [&](int ring) {
      const auto reads = [&](const Op* dot) { return ring_of(*dot, 0) == ring || ring_of(*dot, 1) == ring; };
      if (std::any_of(under_way_.begin(), under_way_.end(), reads)) return false;
      build(*this, action::Release{ring});
      return true;
    });
  }

  int ring_of(const Op& dot, int side) const {
    const std::optional<SharedOperand> operand = shared_operand(dot.operands[side], side, schedule_.buffers);
    return operand ? schedule_.buffers[operand->buffer].ring : kNoRing;
  }

  Values sums_of(const std::vector<const Op*>& dots) const {
    Values sums;
    for (const Op* dot : dots) sums.push_back(mapped(dot->result()));
    return sums;
  }

  Uses uses_;
  Schedule& schedule_;
  bool has_producer_;
  int warps_;
  int turns_ = kNoRing;
  bool has_worked_ = false;        ///< On tiles, since the last launch or wait.
  const Op* parts_end_ = nullptr;  ///< That of a dot in parts, which has been passed.
  const Block* last_launching_ = nullptr;
  std::vector<const Op*> batch_;      ///< Dots that have been passed, and are yet to be launched.
  std::vector<const Op*> under_way_;  ///< The oldest first.
  std::vector<int> releases_;         ///< Rings whose release is put off.
};

}  // namespace

bool can_be_launched(const Op& dot, const Target& target) {
  return mode_of(dot) == DotMode::InPlace && choose_unit(dot, target) == DotUnit::Wgmma && !adds_outside(dot);
}

bool is_crowded(const Block& block, int warps) {
  constexpr int kMostSums = 192;
  if (block.parent == nullptr || !is_loop(*block.parent) || sums_in(*block.parent) < kMostSums * kLanes * warps)
    return false;
  bool has_mask = false;
  walk(block, [&](const Op& op) { has_mask = has_mask || compares_vectors(op); });
  return has_mask;
}

bool follows_another_dot(const Op& dot) {
  std::vector<const Value*> pending = {dot.operands[0], dot.operands[1]};
  std::vector<const Op*> seen;
  while (!pending.empty()) {
    const Op* op = pending.back()->def;
    pending.pop_back();
    if (op == nullptr || std::find(seen.begin(), seen.end(), op) != seen.end()) continue;
    const Op* owner = op->parent->parent;
    if (op->parent != dot.parent && (!is_plain_branch(owner) || owner->parent != dot.parent)) continue;
    if (op->kind == OpKind::Dot) return true;
    seen.push_back(op);
    pending.insert(pending.end(), op->operands.begin(), op->operands.end());
    if (!is_plain_branch(op)) continue;
    for (const Block* arm : op->regions) pending.insert(pending.end(), arm->yields.begin(), arm->yields.end());
  }
  return false;
}

Function launch_dots(const Function& function, Schedule& schedule, Fetcher fetcher, int warps) {
  return DotLauncher(function, schedule, fetcher, warps).run();
}

}  // namespace tw::cuda
