// All blocks end their loops at about the same time, and would then wait together for what their epilogues load. So
// those tiles are fetched into L2 before the loop, while memory has time to spare.
#include <algorithm>
#include <set>

#include "cuda/schedule/steps.hpp"
#include "ir/rewriter.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

constexpr int kLeastBytes = 8192;

bool awaits_stages(const Op& op) {
  return op.kind == OpKind::For && std::any_of(op.regions[0]->ops.begin(), op.regions[0]->ops.end(),
                                               [](const Op* inner) { return is_action(inner, Action::Await); });
}

class CacheWarmer : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(const Op& op) override {
    if (awaits_stages(op)) {
      const std::vector<Op*>& ops = op.parent->ops;
      std::for_each(std::find(ops.begin(), ops.end(), &op) + 1, ops.end(), [&](const Op* later) { warm(*later); });
      set_loc(op.loc);
    }
    copy(op);
  }

  void warm(const Op& op) {
    for (int arm = 0; op.kind == OpKind::If && arm < 2; ++arm) {
      for (const Op* inner : op.regions[arm]->ops) warm(*inner);
    }
    if (op.kind != OpKind::Load || op.attrs.is_volatile || !warmed_.insert(&op).second) return;
    const Type& type = op.result()->type;
    std::vector<const Op*> steps;
    if (type.rank() != 2 || type.size() * size_of(type.storage()) < kLeastBytes || !list_steps(op.operands[0], steps) ||
        !list_steps(op.operands[1], steps)) {
      return;
    }
    set_loc(op.loc);
    for (const Op* step : steps) copy(*step);
    build_action(*this, Action::Warm, 0, {mapped(op.operands[0]), mapped(op.operands[1])});
  }

  /// Lists what must be computed early to have the value here. False if it takes more than arithmetic.
  bool list_steps(const Value* value, std::vector<const Op*>& steps, int depth = 0) const {
    constexpr int kMostSteps = 128;
    const Op* op = value->def;
    if (mapped(value) != nullptr || std::find(steps.begin(), steps.end(), op) != steps.end()) return true;
    if (op == nullptr || !is_formula_step(*op) || count(steps) + depth > kMostSteps) return false;
    const bool can = std::all_of(op->operands.begin(), op->operands.end(),
                                 [&](const Value* operand) { return list_steps(operand, steps, depth + 1); });
    steps.push_back(op);
    return can;
  }

  std::set<const Op*> warmed_;
};

}  // namespace

Function warm_cache(const Function& consumer) { return CacheWarmer(consumer).run(); }

}  // namespace tw::cuda
