// With 64 columns, a wgmma that reads both operands from shared memory takes all of that memory's bandwidth. So a left
// operand that the loop does not change is read once, into registers, where there are enough of them.
#include <map>

#include "cuda/schedule/dot_plan.hpp"
#include "cuda/schedule/steps.hpp"
#include "ir/rewriter.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

class OperandHolder : public Rewriter {
 public:
  OperandHolder(const Function& function, const Schedule& schedule, int warps)
      : Rewriter(function), schedule_(schedule), warps_(warps) {}

 private:
  void rewrite(const Op& op) override {
    if (op.kind == OpKind::For) hold_for(op);
    const auto held = held_.find(&op);
    if (held == held_.end()) return copy(op);
    Values operands = mapped(op.operands);
    operands[0] = held->second;
    map(op.results, create(op.kind, op.attrs, operands, types_of(op.results), {}));
  }

  void hold_for(const Op& loop) {
    int registers = registers_of_dots(loop, warps_);
    for (const Op* dot : loop.regions[0]->ops) {
      if (dot->kind != OpKind::Dot || !gains(*dot, loop)) continue;
      const Value* a = dot->operands[0];
      registers += registers_of(a->type, warps_);
      if (registers > kMaxDotRegisters) return;
      held_[dot] = build(*this, action::Hold{}, {mapped(a)}, {a->type})[0];
    }
  }

  bool gains(const Op& dot, const Op& loop) const {
    constexpr int kMostColumns = 64;
    const Value* a = dot.operands[0];
    const Shape& shape = dot.result()->type.shape;
    const bool splits_rows = shape[0] >= kWgmmaRows * warps_ / kWarpgroupWarps;
    return can_be_launched(dot, schedule_.target) && size_of(a->type.dtype) == 2 && splits_rows &&
           shape[1] <= kMostColumns && !is_inside(block_of(a), loop) && shared_operand(a, 0, schedule_.buffers);
  }

  const Schedule& schedule_;
  int warps_;
  std::map<const Op*, Value*> held_;  ///< By dot.
};

}  // namespace

Function hold_operands(const Function& consumer, const Schedule& schedule, int warps) {
  return OperandHolder(consumer, schedule, warps).run();
}

}  // namespace tw::cuda
