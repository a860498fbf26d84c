#include <set>

#include "cuda/schedule/dot_plan.hpp"
#include "cuda/schedule/steps.hpp"
#include "ir/flow.hpp"
#include "ir/rewriter.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

/// The whole tiles that an operand is made from, element by element.
struct Sources {
  bool has_dot = false;
  bool has_upright_dot = false;  ///< One that is not transposed on the way.
  bool has_state = false;        ///< Such a dot's result in an earlier iteration.
  bool has_function = false;     ///< Such as exp, which costs more than a trip through shared memory.
  bool has_other = false;        ///< Neither a dot's result nor in shared memory.
  const Op* load = nullptr;      ///< Or a View.
  std::vector<int> load_axes;    ///< The operand's axis for each axis of that.
};

/// Whether a loop carries, as that tile, the sums of a dot with the axes of `operand`.
bool carries_upright_dot(const analysis::Atom& start, const Value* operand) {
  std::set<const Value*> seen;
  for (std::vector<analysis::Atom> pending = {start}; !pending.empty();) {
    const analysis::Atom atom = pending.back().before_shape_ops();
    pending.pop_back();
    if (atom.value->type.size() < operand->type.size() || !seen.insert(atom.value).second) continue;
    if (defined_by(atom.value, OpKind::Dot) != nullptr && atom.axes == analysis::Atom::of(operand).axes) return true;
    if (const std::optional<Slot> slot = slot_of(atom.value)) {
      for (const Value* input : slot->inputs()) pending.push_back({input, atom.axes});
    } else if (const Op* op = defined_by(atom.value, OpKind::Elementwise)) {
      for (const Value* input : op->operands) pending.push_back({input, atom.axes});
    }
  }
  return false;
}

Sources find_sources(const Value* operand) {
  Sources sources;
  std::set<const Value*> seen;
  std::vector<analysis::Atom> pending = {analysis::Atom::of(operand)};
  while (!pending.empty()) {
    const analysis::Atom atom = pending.back().before_shape_ops();
    pending.pop_back();
    const Op* op = atom.value->def;
    if (atom.is_scalar() || atom.value->type.size() < operand->type.size() || !seen.insert(atom.value).second) continue;
    if (op != nullptr && op->kind == OpKind::Elementwise) {
      sources.has_function = sources.has_function || info(op->attrs.fn).domain == Domain::Float;
      for (const Value* input : op->operands) pending.push_back({input, atom.axes});
    } else if (op != nullptr && (op->kind == OpKind::InlinePtx || op->kind == OpKind::If)) {
      // Their results have a layout of their own, which is that of a dot's sums if they take any.
      sources.has_other = true;
      for (const Value* input : op->kind == OpKind::If ? slot_of(atom.value)->inputs() : op->operands)
        pending.push_back({input, atom.axes});
    } else if (op != nullptr && is_shape_op(*op) && operand_index_map(*op)) {
      // A reshape that only renames bits, as when packed words are spread out. None of its axes is the operand's.
      pending.push_back({op->operands[0], std::vector<int>(op->operands[0]->type.rank(), -1)});
    } else if (op != nullptr && op->kind == OpKind::Dot) {
      sources.has_dot = true;
      sources.has_upright_dot = sources.has_upright_dot || atom.axes == analysis::Atom::of(operand).axes;
    } else {
      sources.has_state = sources.has_state || (op == nullptr && carries_upright_dot(atom, operand));
      sources.has_other = sources.has_other || !is<action::View>(op);
      if (op == nullptr || (op->kind != OpKind::Load && !is<action::View>(op))) continue;
      sources.load = op;
      sources.load_axes = atom.axes;
    }
  }
  return sources;
}

class OperandStasher : public Rewriter {
 public:
  OperandStasher(const Function& function, Facts& facts, Schedule& schedule, const Choice& choice)
      : Rewriter(function),
        analysis_(function, facts),
        schedule_(schedule),
        warps_(choice.warps),
        has_producer_(choice.fetcher == Fetcher::Producer) {
    walk(function.body(), [&](const Op& op) {
      for (int side = 0; side < 2 && op.kind == OpKind::Dot; ++side) {
        const std::optional<int> inner_axis = stash_axis(op, side);
        if (inner_axis) wanted_[{&op, side}] = {op.operands[side]->id, *inner_axis};
      }
    });
  }

 private:
  using Form = std::pair<int, int>;  ///< A value's id and an inner axis.

  /// The inner axis of the buffer that the operand needs, if it needs one.
  std::optional<int> stash_axis(const Op& dot, int side) {
    const Value* operand = dot.operands[side];
    const DType type = operand->type.dtype;
    const DotUnit unit = choose_unit(dot, schedule_.target);
    const std::optional<SharedOperand> shared = shared_operand(operand, side, schedule_.buffers);
    if (shared && (unit != DotUnit::Wgmma || suits_wgmma(*shared, type))) return std::nullopt;
    const Sources sources = find_sources(operand);
    // The assembler of CUDA 13.0 can crash on Hopper's f64 mma when an operand is the same in every lane.
    const bool takes_registers = (unit == DotUnit::Mma && type != f64) || (unit == DotUnit::Wgmma && side == 0);
    // The layout of a dot's sums is that of the next one's a, and whatever meets the sums takes it too.
    const bool follows_sums = side == 0 && (sources.has_upright_dot || (sources.has_state && has_producer_));
    const bool is_in_place = !sources.has_other && !sources.has_dot;
    const bool is_repeated =
        !shared && loop_depth(dot) > 0 && operand->def != nullptr && loop_depth(*operand->def) < loop_depth(dot);
    const int own_side = dot.result()->type.shape[operand->type.rank() - 2 + side];
    const bool is_shared_by_warps = unit == DotUnit::Mma && own_side < warps_ * (side == 0 ? 16 : 8);
    const bool is_costly = is_repeated || (sources.has_function && is_shared_by_warps);
    if (takes_registers && (follows_sums || (is_in_place && !is_costly))) return std::nullopt;

    const int rank = operand->type.rank();
    const int k_axis = rank - 1 - side;
    if (sources.load == nullptr || (unit != DotUnit::Fma && size_of(type) != 2)) return k_axis;
    const int axis = sources.load_axes[inner_axis_of(*sources.load)];
    return axis >= rank - 2 ? axis : k_axis;
  }

  int inner_axis_of(const Op& load) {
    if (const std::optional<int> buffer = buffer_of(load.result())) return schedule_.buffers[*buffer].layout.inner_axis;
    return fast_axis(analysis_, analysis_.access(load, analysis::Reach::Certain), load.result()->type.shape);
  }

  /// An operand that a loop does not change is written once, before the loop. Any other is written when it is needed.
  void stash_for_dots_in(const Op& op) {
    for (const auto& [use, form] : wanted_) {
      const auto [dot, side] = use;
      const Value* operand = dot->operands[side];
      const bool is_invariant = is_loop(op) && is_inside(dot->parent, op) && !is_inside(block_of(operand), op);
      if ((dot != &op && !is_invariant) || stashes_.contains(use)) continue;
      Value*& stash = in_block_[{&block(), form}];
      if (stash == nullptr) {
        const int buffer = count(schedule_.buffers);
        schedule_.buffers.push_back({operand_layout(operand->type.shape, size_of(operand->type.dtype), form.second)});
        stash = build(*this, action::Stash{buffer}, {mapped(operand)}, {operand->type})[0];
      }
      stashes_[use] = stash;
    }
  }

  void rewrite(const Op& op) override {
    if (op.kind == OpKind::Dot || is_loop(op)) stash_for_dots_in(op);
    if (op.kind != OpKind::Dot) return copy(op);
    Values operands = mapped(op.operands);
    for (int side = 0; side < 2; ++side) {
      if (const auto stash = stashes_.find({&op, side}); stash != stashes_.end()) operands[side] = stash->second;
    }
    map(op.results, create(op.kind, op.attrs, operands, types_of(op.results), {}));
  }

  /// A dot and a side, in program order.
  struct Use {
    const Op* dot;
    int side;
    bool operator<(const Use& other) const {
      return std::pair(dot->result()->id, side) < std::pair(other.dot->result()->id, other.side);
    }
  };

  analysis::IndexAnalysis analysis_;
  Schedule& schedule_;
  int warps_;
  bool has_producer_;
  std::map<Use, Form> wanted_;
  std::map<Use, Value*> stashes_;
  std::map<std::pair<const Block*, Form>, Value*> in_block_;
};

}  // namespace

Function stash_operands(const Function& function, Facts& facts, Schedule& schedule, const Choice& choice) {
  return OperandStasher(function, facts, schedule, choice).run();
}

}  // namespace tw::cuda
