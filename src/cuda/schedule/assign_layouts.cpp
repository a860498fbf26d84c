// Dots and large loads fix their layouts, and these flow forwards. Index tiles, broadcasts and small loads get none:
// each user has them made in its own. So a tile is converted only where two anchors really meet.
#include <algorithm>
#include <set>

#include "cuda/schedule/dot_plan.hpp"
#include "cuda/schedule/steps.hpp"
#include "ir/flow.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

/// Tiles without a home are evaluated by recursion, so a long chain of them gets one now and then.
constexpr int kMaxFormulaDepth = 96;
constexpr int kCheapFormulaDepth = 16;
constexpr int kLineBytes = 128;

Values lazy_operands(const Value& value) {
  const Op* op = value.def;
  return op != nullptr && is_lazy(*op) && !value.type.is_scalar() ? op->operands : Values{};
}

class LayoutAssigner {
 public:
  LayoutAssigner(Role& role, const Schedule& schedule)
      : role_(role), schedule_(schedule), from_dot_(role.from_dot), depths_(role.function.value_count()) {}

  void run() {
    from_dot_.assign(role_.function.value_count(), false);
    survey();
    assign_all();
    // A tile with a home is worked out where it stands, while its stage is still there.
    const Values late = find_late_reads(role_);
    held_.insert(late.begin(), late.end());
    if (!late.empty()) assign_all();
  }

 private:
  void assign_all() {
    role_.homes.assign(role_.function.value_count(), std::nullopt);
    // A carried tile takes the layout of what the body yields, which is known after a first round.
    for (const bool is_last : {false, false, true}) {
      is_last_round_ = is_last;
      assign(role_.function.body());
    }
  }

  void survey() {
    const Block& body = role_.function.body();
    // Each round takes a sum out through one more loop or branch.
    for (std::vector<bool> before; before != from_dot_;) {
      before = from_dot_;
      walk(body, [&](const Op& op) { trace_dots(op); });
    }
    Values beside_anchors;
    Values addresses;
    walk(body, [&](const Op& op) {
      const bool meets_dot = op.kind == OpKind::Elementwise && from_dot_[op.result()->id];
      if (op.kind == OpKind::Broadcast || meets_dot)
        beside_anchors.insert(beside_anchors.end(), op.operands.begin(), op.operands.end());
      if (op.kind == OpKind::Dot) beside_anchors.push_back(op.operands[2]);
      if (is<action::Copy>(&op)) addresses.insert(addresses.end(), op.operands.begin(), op.operands.end());
      if (op.kind == OpKind::Reduce || op.kind == OpKind::Scan)
        folded_axes_.try_emplace(op.operands[0]->type.shape, op.attrs.axis);
      if (op.kind == OpKind::Reduce && defined_by(op.operands[0], OpKind::For) != nullptr)
        summed_shapes_.insert(op.operands[0]->type.shape);
    });
    follows_users_ = mark_backwards(role_.function, beside_anchors, lazy_operands);
    is_spread_ = mark_backwards(role_.function, beside_anchors, [](const Value& value) {
      return defined_by(&value, OpKind::Load) != nullptr ? value.def->operands : lazy_operands(value);
    });
    in_copy_address_ = mark_backwards(role_.function, addresses, [](const Value& value) {
      return defined_by(&value, OpKind::Load) != nullptr && !value.type.is_scalar() ? value.def->operands
                                                                                    : lazy_operands(value);
    });
    choose_runs();
  }

  /// The longest vector among the accesses, but no more than fills the 16 bytes of a store: in a longer run each of
  /// its instructions would write halves of sectors, which costs far more than loading short vectors. The
  /// stores in the innermost loops decide.
  void choose_runs() {
    // By shape and axis: minus the depth in loops of the store that sets the limit, and the limit.
    std::map<std::pair<Shape, int>, std::pair<int, int>> limits;
    walk(role_.function.body(), [&](const Op& op) {
      if (!is_access(op) || op.operands[0]->type.is_scalar() || (op.kind == OpKind::Load && is_repeatable(op))) return;
      const VectorPlan plan = vectors_of(op);
      const std::pair key(op.operands[0]->type.shape, plan.axis);
      runs_[key] = std::max(runs_[key], plan.length);
      if (op.kind == OpKind::Load || plan.length * size_of(op.operands[1]->type.storage()) != kVectorBytes) return;
      const std::pair limit(-loop_depth(op), plan.length);
      auto& least = limits.try_emplace(key, limit).first->second;
      least = std::min(least, limit);
    });
    for (const auto& [key, limit] : limits) runs_[key] = std::min(runs_[key], limit.second);
    if (!schedule_.has_dots) add_runs_of_folded_loads();
  }

  /// A matrix that is loaded for each of its users still comes in vectors for a fold, unless another access decides.
  void add_runs_of_folded_loads() {
    walk(role_.function.body(), [&](const Op& op) {
      if (op.kind != OpKind::Load || op.result()->type.rank() != 2 || is_few(op.result()->type)) return;
      const Shape& shape = op.result()->type.shape;
      const auto other = runs_.lower_bound({shape, 0});
      if (!folded_axes_.contains(shape) || (other != runs_.end() && other->first.first == shape)) return;
      if (const VectorPlan plan = vectors_of(op); plan.length > 1) runs_[{shape, plan.axis}] = plan.length;
    });
  }

  void trace_dots(const Op& op) {
    const auto any_from_dot = [&](const Values& values) {
      return std::any_of(values.begin(), values.end(), [&](const Value* value) { return from_dot_[value->id]; });
    };
    for (const Value* result : op.results) {
      const std::optional<Slot> slot = slot_of(result);
      const Values inputs = slot ? slot->inputs() : op.kind == OpKind::InlinePtx ? op.operands : lazy_operands(*result);
      const bool is_from_dot = op.kind == OpKind::Dot || (op.kind != OpKind::Broadcast && any_from_dot(inputs));
      for (const Value* output : slot ? slot->outputs() : op.results) from_dot_[output->id] = is_from_dot;
    }
  }

  bool is_repeatable(const Op& load) const {
    const int id = load.result()->id;
    return !load.attrs.is_volatile && (follows_users_[id] || in_copy_address_[id] || is_few(load.result()->type));
  }

  /// In the layout of a dot's sums such a matrix would come 4 bytes a thread, in half sectors, while the loop waits.
  bool is_awaited_in_loop(const Op& load) {
    constexpr int kLeastElements = 64 * 64;
    const Type& type = load.result()->type;
    const auto is_stashed = [](const Op* user) { return is<action::Stash>(user); };
    return schedule_.has_dots && !schedule_.has_producer() && loop_depth(load) > 0 && type.rank() == 2 &&
           type.size() >= kLeastElements && size_of(type.storage()) == 2 && !in_copy_address_[load.result()->id] &&
           std::ranges::none_of(role_.uses.users(load.result()), is_stashed) &&
           vectors_of(load).length == kVectorBytes / 2;
  }

  /// Its addresses are data, so no layout makes it coalesce.
  bool is_lookup(const Op& load) {
    if (!role_.homes[load.operands[0]->id] || follows_users_[load.result()->id]) return false;
    const analysis::Access access = role_.analysis.access(load, analysis::Reach::Certain);
    const VectorPlan plan = vectors_of(load);
    const auto is_coordinate = [](const analysis::Term& term) {
      return std::ranges::any_of(term.factors, &analysis::Atom::is_coordinate);
    };
    return plan.length == 1 && std::ranges::none_of(access.offset.terms(), is_coordinate);
  }

  /// A vector with at most one element for each thread loads as well in any layout, so it is not worth a conversion.
  bool is_few(const Type& type) const {
    return type.size() <= role_.warps * kLanes && std::ranges::count(type.shape, 1) + 1 >= type.rank();
  }

  VectorPlan vectors_of(const Op& op) {
    const Shape& shape = op.operands[0]->type.shape;
    // Vectors are not worth idle threads.
    const int share = std::max(1, (1 << IndexSpace(shape).bits()) / (role_.warps * kLanes));
    const analysis::Access access = role_.analysis.access(op, analysis::Reach::Certain);
    // Shifting costs about as many instructions as loading 2-byte elements singly, so only bytes ask for it.
    if (op.kind == OpKind::Load && !op.attrs.is_volatile && element_bytes(access) == 1) {
      return plan_load(role_.analysis, access, shape, share);
    }
    if (op.kind != OpKind::Atomic) return plan_vectors(role_.analysis, access, shape, share);
    // An atomic on less than a word is a loop of exchanges.
    const int wanted = std::max(share, 4 / element_bytes(access));
    return plan_vectors(role_.analysis, access, shape, std::min(wanted, longest_atomic(op, schedule_.target)));
  }

  Layout blocked(const Shape& shape, int axis, int run) const {
    const auto folded = folded_axes_.find(shape);
    const int avoided = folded == folded_axes_.end() ? -1 : folded->second;
    const int blocks = schedule_.blocks;
    // Each block takes a band of a matrix, whose columns are then long enough to be stored in whole sectors.
    if (blocks == 1 || count(shape) != 2 || shape[1 - axis] % (kSectorBytes * blocks) != 0 ||
        !is_power_of_two(shape[1 - axis]))
      return blocked_layout(shape, axis, run, role_.warps, avoided);
    Shape band = shape;
    band[1 - axis] /= blocks;
    const IndexSpace space(shape);
    const Index ranks = space.at(1 - axis, shape[1 - axis] - band[1 - axis]);
    Layout layout =
        blocked_layout(band, axis, run, role_.warps / blocks, avoided).image(bits_in(space.all() & ~ranks), shape);
    std::ranges::copy(bits_in(ranks), std::back_inserter(layout.warp));
    return layout;
  }

  /// Accesses of one shape and direction agree on the longest run among them, so that nothing is converted between.
  Layout coalesced(const Shape& shape, int axis) const {
    const auto run = runs_.find({shape, axis});
    return blocked(shape, axis, run == runs_.end() ? 1 : run->second);
  }

  Layout unanchored(const Shape& shape) const {
    const auto access = runs_.lower_bound({shape, 0});
    if (access != runs_.end() && access->first.first == shape) return coalesced(shape, access->first.second);
    // A tile that is made of vectors, and added up for long before it is folded, is best split among warps along
    // that fold, or they would all make the same elements of the longer vector.
    return summed_shapes_.contains(shape) ? blocked_layout(shape, count(shape) - 1, 1, role_.warps)
                                          : coalesced(shape, count(shape) - 1);
  }

  std::optional<Layout> best_home(const Values& values) const {
    const Value* best = nullptr;
    for (const Value* value : values) {
      if (role_.homes[value->id] && (best == nullptr || (from_dot_[value->id] && !from_dot_[best->id]))) best = value;
    }
    return best != nullptr ? role_.homes[best->id] : std::nullopt;
  }

  Layout home_or_default(const Values& values) const {
    const std::optional<Layout> home = best_home(values);
    return home ? *home : unanchored(values[0]->type.shape);
  }

  void assign(const Block& block) {
    for (const Op* op : block.ops) {
      if (is_control_flow(*op)) {
        assign_slots(*op);
      } else if (op->kind == OpKind::Store && !op->operands[0]->type.is_scalar()) {
        if (is_last_round_) role_.operand_layouts.insert_or_assign(op, store_layout(*op));
      } else if (op->kind == OpKind::Reduce || op->kind == OpKind::Scan) {
        assign_fold(*op);
      } else if (op->kind == OpKind::InlinePtx && !op->result()->type.is_scalar()) {
        for (const Value* result : op->results) role_.homes[result->id] = home_or_default(op->operands);
      } else if (!op->results.empty() && !op->result()->type.is_scalar()) {
        role_.homes[op->result()->id] = home_of(*op);
      }
    }
  }

  void assign_slots(const Op& op) {
    const auto settle = [&](bool needs_home) {
      for (const Value* result : op.results) {
        if (result->type.is_scalar()) continue;
        const Slot slot{&op, result->position};
        Values inputs = slot.inputs();
        std::reverse(inputs.begin(), inputs.end());
        const std::optional<Layout> home = needs_home ? home_or_default(inputs) : best_home(inputs);
        for (const Value* output : slot.outputs()) role_.homes[output->id] = home;
      }
    };
    if (is_loop(op)) settle(is_last_round_);
    for (const Block* region : op.regions) assign(*region);
    if (!is_loop(op) || !is_last_round_) settle(is_last_round_);
  }

  void assign_fold(const Op& op) {
    const Layout layout = home_or_default(op.operands);
    role_.operand_layouts.insert_or_assign(&op, layout);
    const Shape& shape = op.result()->type.shape;
    std::vector<int> axes;
    for (int axis = 0; axis < layout.space.rank(); ++axis) {
      if (op.kind == OpKind::Scan || axis != op.attrs.axis) axes.push_back(axis);
    }
    const bool is_anchored = is_last_round_ || best_home(op.operands);
    if (shape.empty() || !is_anchored) return;
    const Layout folded = layout.image(layout.space.projection(shape, axes), shape);
    // Totals that are never broadcast again need no copies, and dealing them out saves most of the shuffles.
    const auto is_spread = [&](const Value* result) { return is_spread_[result->id]; };
    const bool scatters = op.kind == OpKind::Reduce && std::ranges::none_of(op.results, is_spread);
    for (const Value* result : op.results) role_.homes[result->id] = scatters ? compact(folded) : folded;
  }

  std::optional<Layout> home_of(const Op& op) {
    const Value* result = op.result();
    const Shape& shape = result->type.shape;
    int& depth = depths_[result->id];
    for (const Value* operand : op.operands)
      depth = std::max(depth, role_.homes[operand->id] ? 0 : depths_[operand->id] + 1);
    switch (op.kind) {
      case OpKind::Dot: return result_layout(op, schedule_, role_.warps);
      case OpKind::Load:
        if (is_few(result->type) && !op.attrs.is_volatile && !in_copy_address_[result->id] && best_home(op.operands))
          return best_home(op.operands);
        if (is_awaited_in_loop(op)) return coalesced(shape, vectors_of(op).axis);
        if (is_lookup(op)) return role_.homes[op.operands[0]->id];
        if (is_repeatable(op) && (depth < kMaxFormulaDepth || in_copy_address_[result->id])) return std::nullopt;
        return coalesced(shape, vectors_of(op).axis);
      case OpKind::Atomic: return store_layout(op);
      case OpKind::Gather: return home_or_default({op.operands[1]});
      case OpKind::Reshape:
      case OpKind::Permute: {
        const std::optional<BitMap> map = operand_index_map(op);
        const std::optional<Layout>& home = role_.homes[op.operands[0]->id];
        if (!map) return unanchored(shape);
        return home ? std::optional(home->image(invert(*map), shape)) : std::nullopt;
      }
      case OpKind::Elementwise:
      case OpKind::MultipleOf:
        if (in_copy_address_[result->id]) return std::nullopt;
        return depth < kMaxFormulaDepth && !held_.contains(result) ? best_home(op.operands)
                                                                   : home_or_default(op.operands);
      default: return std::nullopt;
    }
  }

  /// The value's own layout if its lanes fill whole sectors from there; else it is worth a conversion.
  Layout store_layout(const Op& op) {
    const Shape& shape = op.operands[0]->type.shape;
    const VectorPlan plan = vectors_of(op);
    const std::optional<Layout> home = best_home({op.operands[1], op.operands[0], op.operands[2]});
    // Other users of a long formula, such as random numbers, must not need it in another layout.
    if (!home && depths_[op.operands[1]->id] > kCheapFormulaDepth) return coalesced(shape, plan.axis);
    if (!home) return blocked(shape, plan.axis, plan.length);
    const IndexSpace& space = home->space;
    const int bytes = size_of(op.operands[1]->type.storage());
    const int run = std::min(home->run_length(plan.axis), plan.length);
    const Index together = span(home->lane) | space.at(plan.axis, run - 1);
    // Where a tile is transposed, each sector of a line would come from another instruction.
    const bool is_transposed = !from_dot_[op.operands[1]->id] && op.kind == OpKind::Store &&
                               home->run_length(plan.axis) == 1 && (home->lane[0] & space.mask(plan.axis)) == 0 &&
                               home->lane[0] != 0;
    const Index sector = space.at(plan.axis, (is_transposed ? kLineBytes : kSectorBytes) / bytes - 1);
    const bool is_small = op.operands[1]->type.size() <= role_.warps * kLanes;
    const bool is_efficient = (together & sector) == sector || run * bytes == kVectorBytes;
    const bool splits_words = op.kind == OpKind::Atomic && run * bytes < 4 && plan.length > run;
    if ((is_small || is_efficient) && !splits_words) return *home;
    if (schedule_.blocks > 1) return blocked_within_blocks(*home, plan);
    const bool fills_sectors = shape[plan.axis] * bytes >= kSectorBytes;
    return is_transposed && fills_sectors ? transposed(*home, plan, bytes) : blocked(shape, plan.axis, plan.length);
  }

  /// Neighbours that a thread holds before and after a transposition pass through shared memory as one vector.
  Layout transposed(const Layout& home, const VectorPlan& plan, int bytes) const {
    const int axis = home.space.axis_of(home.lane[0]);
    const Index neighbours = home.space.at(axis, std::min(home.run_length(axis), kVectorBytes / bytes) - 1);
    return blocked_layout(home.shape(), plan.axis, plan.length, role_.warps, -1, neighbours);
  }

  /// Each block of the cluster keeps the part that it has, since a tile cannot be dealt out among them anew.
  Layout blocked_within_blocks(const Layout& home, const VectorPlan& plan) const {
    const BitMap ranks(home.warp.end() - ceil_log2(schedule_.blocks), home.warp.end());
    const IndexSpace& space = home.space;
    const BitMap own_bits = bits_in(space.all() & ~span(ranks));
    Shape part;
    for (int axis = 0; axis < space.rank(); ++axis) part.push_back(1 << std::popcount(space.mask(axis) & ~span(ranks)));
    Layout layout =
        blocked_layout(part, plan.axis, plan.length, role_.warps / schedule_.blocks).image(own_bits, space.shape());
    layout.warp.insert(layout.warp.end(), ranks.begin(), ranks.end());
    return layout;
  }

  Role& role_;
  const Schedule& schedule_;
  std::vector<bool>& from_dot_;
  std::vector<bool> follows_users_;
  std::vector<bool> is_spread_;  ///< By value: whether it, or what it addresses, is broadcast or meets a dot.
  std::vector<bool> in_copy_address_;
  std::set<const Value*> held_;
  std::vector<int> depths_;
  std::map<std::pair<Shape, int>, int> runs_;
  std::map<Shape, int> folded_axes_;
  std::set<Shape> summed_shapes_;
  bool is_last_round_ = false;
};

}  // namespace

void assign_layouts(Role& role, const Schedule& schedule) { LayoutAssigner(role, schedule).run(); }

}  // namespace tw::cuda
