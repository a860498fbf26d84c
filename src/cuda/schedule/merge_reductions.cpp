// A reduction across warps costs a barrier, and one across blocks a round of messages, however little it carries. So
// sums that do not depend on each other become one reduction of several tiles.
#include <algorithm>
#include <set>

#include "cuda/schedule/steps.hpp"
#include "ir/rewriter.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

constexpr int kMostMerged = 4;
constexpr int kFarthest = 128;

bool is_float_sum(const Op& op) {
  if (op.kind != OpKind::Reduce || count(op.operands) != 1 || op.result()->type.dtype != f32) return false;
  const Block& combiner = *op.regions[0];
  return count(combiner.ops) == 1 && combiner.ops[0]->is(Fn::Add) && combiner.ops[0]->operands == combiner.args &&
         combiner.yields == combiner.ops[0]->results;
}

class ReductionMerger : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(const Op& op) override {
    if (is_float_sum(op) && sums_.empty()) gather(op);
    if (std::ranges::count(sums_, &op) > 0) {
      if (&op == sums_.back()) merge();
    } else if (dependents_.contains(&op)) {
      waiting_.push_back(&op);
    } else {
      copy(op);
    }
  }

  /// Finds the later sums that `first` can wait for, and what has to wait with it.
  void gather(const Op& first) {
    const std::vector<Op*>& ops = first.parent->ops;
    std::vector<const Op*> sums = {&first};
    std::set<const Op*> later = {&first};
    const auto start = std::ranges::find(ops, &first) + 1;
    for (auto at = start; at != ops.end() && at - start < kFarthest && count(sums) < kMostMerged; ++at) {
      const Op& op = **at;
      const bool depends = std::ranges::any_of(op.operands, [&](const Value* in) { return later.contains(in->def); });
      const bool is_alike =
          is_float_sum(op) && op.attrs == first.attrs && op.operands[0]->type == first.operands[0]->type;
      if (is_alike && !depends) {
        sums.push_back(&op);
        dependents_ = later;
      } else if (!is_formula_step(op) && (op.kind != OpKind::Load || depends || op.attrs.is_volatile)) {
        break;
      }
      if (depends || is_alike) later.insert(&op);
    }
    if (count(sums) > 1) sums_ = std::move(sums);
  }

  void merge() {
    Values tiles;
    for (const Op* sum : sums_) tiles.push_back(mapped(sum->operands[0]));
    const Values totals = reduce(tiles, sums_[0]->attrs.axis, [&](const Values& left, const Values& right) {
      Values added;
      for (int i = 0; i < count(left); ++i) added.push_back(apply(Fn::Add, {left[i], right[i]}));
      return added;
    });
    for (int i = 0; i < count(sums_); ++i) map(sums_[i]->result(), totals[i]);
    for (const Op* op : waiting_) {
      set_loc(op->loc);
      copy(*op);
    }
    sums_.clear();
    dependents_.clear();
    waiting_.clear();
  }

  std::vector<const Op*> sums_;
  std::set<const Op*> dependents_;
  std::vector<const Op*> waiting_;
};

}  // namespace

Function merge_reductions(const Function& function) { return ReductionMerger(function).run(); }

}  // namespace tw::cuda
