#include "front/sweep.hpp"

#include <algorithm>

namespace tw::front {
namespace {

class Sweeper {
 public:
  explicit Sweeper(const ir::Function& function) : used_(function.value_count()) {}

  /// Goes backwards, so that every use of a value is seen before its definition.
  void sweep(ir::Block& block) {
    use(block.yields);
    std::vector<ir::Op*> kept;
    for (auto at = block.ops.rbegin(); at != block.ops.rend(); ++at) {
      if (!keep(**at)) continue;
      use((*at)->operands);
      kept.push_back(*at);
    }
    block.ops.assign(kept.rbegin(), kept.rend());
  }

 private:
  void use(const ir::Values& values) {
    for (const ir::Value* value : values) used_[value->id] = true;
  }

  bool keep(ir::Op& op) {
    const auto is_used = [&](const ir::Value* value) -> bool { return used_[value->id]; };
    if (ir::is_pure(op) && std::none_of(op.results.begin(), op.results.end(), is_used)) return false;
    if (op.kind == ir::OpKind::If) drop_unused_results(op);
    for (ir::Block* region : op.regions) sweep(*region);
    return op.kind != ir::OpKind::If || !op.results.empty() || !op.regions[0]->ops.empty() ||
           !op.regions[1]->ops.empty();
  }

  void drop_unused_results(ir::Op& branch) {
    int kept = 0;
    for (ir::Value* result : branch.results) {
      if (!used_[result->id]) continue;
      for (ir::Block* region : branch.regions) region->yields[kept] = region->yields[result->position];
      result->position = kept;
      branch.results[kept++] = result;
    }
    branch.results.resize(kept);
    for (ir::Block* region : branch.regions) region->yields.resize(kept);
  }

  std::vector<bool> used_;
};

}  // namespace

void sweep(ir::Function& function) { Sweeper(function).sweep(function.body()); }

}  // namespace tw::front
