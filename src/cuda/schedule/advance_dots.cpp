// A dot of two stages needs nothing that its iteration computes. So it can start with the iteration's first dot, and
// run during the work on that one's sums:
//
//   s = q * k; p = exp(s); t = d * v      becomes      s = q * k; t = d * v; p = exp(s)
#include <algorithm>
#include <set>

#include "cuda/schedule/dot_plan.hpp"
#include "cuda/schedule/steps.hpp"
#include "ir/rewriter.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

/// Of a consumer's 232 registers. A computed operand and the loop's own state take the rest.
constexpr int kMostSums = 192;

class DotAdvancer : public Rewriter {
 public:
  DotAdvancer(const Function& function, const Schedule& schedule, int warps)
      : Rewriter(function), schedule_(schedule), warps_(warps) {}

 private:
  void rewrite(const Op& op) override {
    if (advanced_.contains(&op)) return;
    copy(op);
    const Op* loop = op.parent->parent;
    if (loop == nullptr || loop->kind != OpKind::For || !is_independent(op)) return;
    if (is_crowded(*op.parent, warps_) || sums_in(*loop) > kMostSums * warps_ * kLanes) return;
    const std::vector<Op*>& ops = op.parent->ops;
    for (auto later = std::ranges::find(ops, &op) + 1; later != ops.end(); ++later) {
      if (is_independent(**later)) advance(**later, op);
    }
  }

  bool is_independent(const Op& op) const {
    if (op.kind != OpKind::Dot || !can_be_launched(op, schedule_.target)) return false;
    const auto is_staged = [&](int side) {
      const std::optional<SharedOperand> shared = shared_operand(op.operands[side], side, schedule_.buffers);
      return shared && (is<action::View>(shared->view->def) || block_of(shared->view) != op.parent);
    };
    return constant_bits(op.operands[2]) == Bits{0} && is_staged(0) && is_staged(1);
  }

  /// With what it needs: permutations, the views of stages and the waits for them, and its zeros.
  void advance(const Op& op, const Op& first) {
    const std::vector<Op*>& ops = first.parent->ops;
    const bool is_later = std::find(std::ranges::find(ops, &first), ops.end(), &op) != ops.end();
    if (!is_later || !advanced_.insert(&op).second) return;
    for (const Value* operand : op.operands) {
      if (operand->def != nullptr) advance(*operand->def, first);
    }
    set_loc(op.loc);
    copy(op);
  }

  const Schedule& schedule_;
  int warps_;
  std::set<const Op*> advanced_;
};

}  // namespace

Function advance_dots(const Function& consumer, const Schedule& schedule, int warps) {
  return DotAdvancer(consumer, schedule, warps).run();
}

}  // namespace tw::cuda
