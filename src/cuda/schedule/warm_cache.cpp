// Two places where memory would stand idle, and tiles are fetched into L2 ahead of their loads instead.
#include <algorithm>
#include <set>

#include "cuda/schedule/early_values.hpp"
#include "cuda/schedule/steps.hpp"
#include "ir/rewriter.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

int bytes_of(const Op& load) { return load.operands[2]->type.size() * size_of(load.operands[2]->type.storage()); }

/// The steps to the address and the mask of a load of at least that size. Empty for any other operation.
std::optional<Steps> steps_to_warm(const Op& op, int least_bytes, const AtHand& is_at_hand) {
  if ((op.kind != OpKind::Load && !is<action::Copy>(&op)) || op.attrs.is_volatile) return std::nullopt;
  Steps steps;
  const bool can = bytes_of(op) >= least_bytes && list_steps({op.operands[0], op.operands[1]}, is_at_hand, steps);
  return can ? std::optional(steps) : std::nullopt;
}

bool awaits_stages(const Op& op) {
  return op.kind == OpKind::For && std::any_of(op.regions[0]->ops.begin(), op.regions[0]->ops.end(),
                                               [](const Op* inner) { return is<action::Await>(inner); });
}

/// All blocks end their loops at about the same time, and would then wait together for what their epilogues load.
class EpilogueWarmer : public Rewriter {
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
    constexpr int kLeastBytes = 8192;
    for (int arm = 0; op.kind == OpKind::If && arm < 2; ++arm) {
      for (const Op* inner : op.regions[arm]->ops) warm(*inner);
    }
    const bool is_load =
        op.kind == OpKind::Load || (is<action::Copy>(&op) && constant_bits(CopyOperands::of(op).is_wanted));
    if (!is_load || op.operands[0]->type.rank() != 2 || !warmed_.insert(&op).second) return;
    const auto steps = steps_to_warm(op, kLeastBytes, [&](const Value* value) { return mapped(value) != nullptr; });
    if (!steps) return;
    set_loc(op.loc);
    for (const Op* step : *steps) copy(*step);
    build(*this, action::Warm{action::Warm::When::BeforeLoop}, {mapped(op.operands[0]), mapped(op.operands[1])});
  }

  std::set<const Op*> warmed_;
};

/// Each iteration loads, waits for a reduction, and only then stores.
bool works_row_by_row(const Op& op) {
  if (op.kind != OpKind::For) return false;
  const std::vector<Op*>& ops = op.regions[0]->ops;
  const auto fold = std::find_if(ops.begin(), ops.end(), [](const Op* inner) {
    return inner->kind == OpKind::Reduce || inner->kind == OpKind::Scan;
  });
  return std::any_of(fold, ops.end(), [](const Op* inner) { return inner->kind == OpKind::Store; });
}

/// A few of the loads whose addresses follow from the iteration's number.
std::vector<std::pair<const Op*, Steps>> moving_loads(const Block& body) {
  constexpr int kLeastBytes = 1024;
  constexpr int kMostLoads = 8;
  std::vector<std::pair<const Op*, Steps>> loads;
  for (const Op* op : body.ops) {
    bool moves = false;
    const std::optional<Steps> steps = steps_to_warm(*op, kLeastBytes, [&](const Value* value) {
      moves = moves || value == body.args[0];
      return value == body.args[0] || block_of(value) != &body;
    });
    if (steps && moves) loads.emplace_back(op, *steps);
    if (count(loads) == kMostLoads) break;
  }
  return loads;
}

/// Such a loop has no loads under way while it reduces, and often too few blocks to make up for that.
class IterationWarmer : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(const Op& op) override {
    if (!works_row_by_row(op)) return copy(op);
    const Block& body = *op.regions[0];
    Block* warming = region(types_of(body.args), [&](const Values& args) {
      warm(op, apply(Fn::Add, {args[0], integer({i64}, 1)}));
      map(body.args, args);
      return rewrite_ops(body);
    });
    set_loc(op.loc);
    map(op.results, create(op.kind, op.attrs, mapped(op.operands), types_of(op.results), {warming}));
  }

  void warm(const Op& loop, Value* iteration) {
    const Block& body = *loop.regions[0];
    const std::vector<std::pair<const Op*, Steps>> loads = moving_loads(body);
    if (loads.empty()) return;
    int bytes = 0;
    for (const auto& [load, steps] : loads) bytes += bytes_of(*load);
    Value* is_wanted = apply(Fn::And, {apply(Fn::Lt, {iteration, mapped(loop.operands[0])}), is_grid_light(bytes)});
    map(body.args[0], iteration);
    for (const auto& [load, steps] : loads) {
      set_loc(load->loc);
      for (const Op* step : steps) copy(*step);
      Value* mask = mapped(load->operands[1]);
      build(*this, action::Warm{action::Warm::When::IterationAhead},
            {mapped(load->operands[0]), apply(Fn::And, {mask, broadcast(is_wanted, mask->type.shape)})});
    }
  }

  /// A grid that asks for more at once keeps an H100's memory busy as it is, and would lose up to a tenth.
  Value* is_grid_light(int bytes_of_program) {
    constexpr int kMostBytes = 5 << 20;
    Value* programs = integer({i64}, 1);
    for (int axis = 0; axis < 3; ++axis) programs = apply(Fn::Mul, {programs, cast(num_programs(axis), i64)});
    return apply(Fn::Le, {programs, integer({i64}, kMostBytes / bytes_of_program)});
  }
};

}  // namespace

Function warm_epilogues(const Function& consumer) { return EpilogueWarmer(consumer).run(); }

Function warm_next_iterations(const Function& function) { return IterationWarmer(function).run(); }

}  // namespace tw::cuda
