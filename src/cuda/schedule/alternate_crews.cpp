// Two crews of consumers take a block's programs in turn. Stages are used in order, so one crew at a time has the
// rings. It hands them on after its last wait for a stage, and its epilogue then runs beside the other's products.
#include <algorithm>

#include "cuda/schedule/steps.hpp"
#include "ir/rewriter.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

bool awaits(const Op* op) {
  const auto has_await = [](const Block* region) { return std::ranges::any_of(region->ops, awaits); };
  return is<action::Await>(op) || std::ranges::any_of(op->regions, has_await);
}

class CrewAlternator : public Rewriter {
 public:
  CrewAlternator(const Function& function, int turns) : Rewriter(function), turns_(turns) {}

 private:
  void rewrite_body() override {
    first_ = *std::ranges::find_if(source().body().ops, awaits);
    rewrite_and_pass(source().body());
  }

  /// Passes the turn once, on every path through the block.
  Values rewrite_and_pass(const Block& block) {
    const auto last = std::find_if(block.ops.rbegin(), block.ops.rend(), awaits);
    if (last == block.ops.rend()) build(*this, action::PassTurn{turns_});
    for (const Op* op : block.ops) {
      set_loc(op->loc);
      if (op == first_) build(*this, action::TakeTurn{turns_});
      const bool is_last = last != block.ops.rend() && op == *last;
      if (is_last && op->kind == OpKind::If) {
        const auto arm = [&](int side) {
          return region({}, [&](const Values&) { return rewrite_and_pass(*op->regions[side]); });
        };
        Block* taken = arm(0);
        map(op->results, branch(mapped(op->operands[0]), taken, arm(1)));
        continue;
      }
      copy(*op);
      if (is_last) build(*this, action::PassTurn{turns_});
    }
    return mapped(block.yields);
  }

  int turns_;
  const Op* first_ = nullptr;
};

}  // namespace

Function alternate_crews(const Function& consumer, Schedule& schedule) {
  schedule.rings.push_back({.passes_turns = true});
  return CrewAlternator(consumer, count(schedule.rings) - 1).run();
}

}  // namespace tw::cuda
