#include "cpu/schedule.hpp"

#include <algorithm>

#include "cpu/few_rows.hpp"
#include "ir/flow.hpp"

namespace tw::cpu {
namespace {

using namespace ir;

/// An index tile of at most this many operations is cheaper to compute again than to keep.
constexpr int kMaxRecomputedCost = 16;
/// Longer chains are cut, which bounds the size of a loop and the depth of our own recursion.
constexpr int kMaxHeight = 96;

bool is_fusible(const Op& op) {
  if (op.results.empty() || op.result()->type.is_scalar()) return false;
  return is_view(op) || op.kind == OpKind::Iota || op.kind == OpKind::Elementwise || table_of_lookup(op) != nullptr ||
         (op.kind == OpKind::Load && !op.attrs.is_volatile);
}

bool is_integral(const Op& op) {
  const auto is_whole = [](const Value* value) { return !is_float(value->type.storage()); };
  return op.kind != OpKind::Load && is_whole(op.result()) &&
         std::all_of(op.operands.begin(), op.operands.end(), is_whole);
}

bool is_costly(const Op& op) {
  if (op.kind != OpKind::Elementwise) return false;
  return op.attrs.fn >= Fn::DivExact || ((op.is(Fn::Div) || op.is(Fn::Rem)) && !constant_bits(op.operands[1]));
}

bool has_effects(const Op& op) { return op.kind == OpKind::Load ? op.attrs.is_volatile : !is_pure(op); }

}  // namespace

const Value* table_of_lookup(const Op& op) {
  if (op.kind != OpKind::Gather || op.result()->type.storage() != f32) return nullptr;
  const Value* table = op.operands[0];
  if (table->type.shape[op.attrs.axis] != kLookupEntries) return nullptr;
  while (const Op* broadcast = defined_by(table, OpKind::Broadcast)) table = broadcast->operands[0];
  // Such a tile gets dense memory of its own.
  const bool is_computed = table->def != nullptr && is_fusible(*table->def);
  const bool is_line = table->type.size() == kLookupEntries && table->type.shape[op.attrs.axis] == kLookupEntries;
  return is_computed && is_line ? table : nullptr;
}

bool is_view(const Op& op) { return op.kind == OpKind::MultipleOf || (is_shape_op(op) && axis_map(op)); }

Schedule::Schedule(const Function& function, analysis::IndexAnalysis& analysis)
    : analysis_(analysis), tiles_(function.value_count()) {
  walk(function.body(), [&](const Op& op) { measure(op); });
  plan(function.body());
}

std::vector<const Value*> Schedule::kept_by(const Op& root) const {
  const auto found = kept_.find(&root);
  return found == kept_.end() ? std::vector<const Value*>{} : found->second;
}

void Schedule::measure(const Op& op) {
  if (!is_fusible(op)) return;
  Tile& tile = tiles_[op.result()->id];
  tile.is_index = op.kind != OpKind::Load && op.kind != OpKind::Gather;
  if (op.kind == OpKind::Elementwise) tile.cost = is_costly(op) ? kMaxRecomputedCost + 1 : 1;
  for (const Value* operand : op.operands) {
    if (operand->type.is_scalar()) continue;
    const Tile& source = tiles_[operand->id];
    tile.is_index &= source.is_index;
    tile.cost = std::min(tile.cost + source.cost, kMaxRecomputedCost + 1);
    tile.height = std::max(tile.height, source.height % kMaxHeight + (is_view(op) ? 0 : 1));
  }
}

// Users come later than what they use, so going backwards knows all of a tile's uses when it is placed.
void Schedule::plan(const Block& block) {
  std::vector<int> effects;  // Their positions, the nearest last.
  int& cursor = cursors_[&block] = count(block.ops);
  for (const Value* value : block.yields) use(value, block, &Tile::data, {.root = cursor});
  while (--cursor >= 0) {
    const Op& op = *block.ops[cursor];
    if (is_fusible(op)) {
      place(op, cursor, effects);
      continue;
    }
    if (is_read_through(op)) continue;
    if (is_control_flow(op)) {
      for (const Block* region : op.regions) plan(*region);
    }
    for (const Value* result : op.results) tiles_[result->id].placement = Placement::Stored;
    if (const Value* b = b_in_parts(op)) {
      use(b, block, &Tile::data, {.root = cursor, .once = true, .unrolled = 1});
      for (const int other : {0, 2}) use(op.operands[other], block, &Tile::data, {.root = cursor, .once = true});
      continue;
    }
    const bool is_one_nest = op.kind == OpKind::Store || op.kind == OpKind::Reduce || op.kind == OpKind::Scan;
    // Atomics and volatile accesses go element by element, so their operands are best made beforehand.
    const bool fuses = op.kind != OpKind::Atomic && op.kind != OpKind::Gather && !op.attrs.is_volatile;
    use_operands(op, &Tile::data, {.root = cursor, .once = fuses, .straight = fuses && is_one_nest});
    if (has_effects(op)) effects.push_back(cursor);
  }
}

/// A reshape whose only user reads through it.
bool Schedule::is_read_through(const Op& op) const {
  if (op.kind != OpKind::Reshape || op.result()->type.is_scalar()) return false;
  return !tiles_[op.result()->id].data && !tiles_[op.result()->id].address;
}

void Schedule::place(const Op& op, int position, const std::vector<int>& effects) {
  Tile& tile = tiles_[op.result()->id];
  if (!tile.data && !tile.address) return;
  // A transposed tile is read lane by lane, which is worth doing only once.
  const bool is_reread =
      op.kind == OpKind::Permute && op.attrs.order.back() != count(op.attrs.order) - 1 && tile.data && !tile.data->once;
  const bool is_free = (is_view(op) && !is_reread) || (tile.is_index && tile.cost <= kMaxRecomputedCost);
  // An access mostly needs its integers once a row, if at all.
  const bool suits_address = !tile.address || (is_integral(op) && (tile.address->once || !is_costly(op)));
  const bool suits_data = !tile.data || (tile.data->once && !tile.data->shared);
  const bool can_inline = (is_free || (suits_address && suits_data)) && tile.height < kMaxHeight;
  const bool can_keep = tile.data && tile.data->straight && tile.height < kMaxHeight &&
                        (!tile.address || tile.address->root > tile.data->root);
  const bool can_move =
      !tile.is_table && (can_inline || can_keep) && (op.kind != OpKind::Load || can_delay(op, *tile.data, effects));

  if (can_inline || is_integral(op)) pass_through(op, &Tile::address);
  if (!can_move) {
    tile.placement = Placement::Stored;
    use_operands(op, &Tile::data, {position, true, op.kind != OpKind::Permute});
  } else if (can_inline) {
    pass_through(op, &Tile::data);
  } else {
    tile.placement = Placement::Kept;
    kept_[op.parent->ops[tile.data->root]].push_back(op.result());
    use_operands(op, &Tile::data, {tile.data->root, true, op.kind != OpKind::Permute});
  }
}

void Schedule::pass_through(const Op& op, Role role) {
  std::optional<Use> by = tiles_[op.result()->id].*role;
  if (!by) return;
  if (op.kind == OpKind::Broadcast) {
    const Type& from = op.operands[0]->type;
    const Type& to = op.result()->type;
    const bool repeats_in_step = by->unrolled >= 0 && !from.is_scalar() && from.shape[by->unrolled] == 1;
    by->once &= from.size() * (repeats_in_step ? to.shape[by->unrolled] : 1) == to.size();
  } else if (is_shape_op(op)) {
    by->unrolled = -1;
  }
  by->straight &= by->once && op.kind != OpKind::Permute;
  use_operands(op, role, *by);
}

void Schedule::use_operands(const Op& op, Role role, const Use& by) {
  const Value* table = table_of_lookup(op);
  if (table != nullptr) {
    tiles_[table->id].is_table = true;
    use(table, *op.parent, &Tile::data, {.root = by.root});
  }
  for (int i = table != nullptr ? 1 : 0; i < count(op.operands); ++i) {
    const bool is_address = is_access(op) && (i == 0 || i == (op.kind == OpKind::Load ? 1 : 2));
    use(op.operands[i], *op.parent, is_address ? &Tile::address : role, by);
  }
}

void Schedule::use(const Value* value, const Block& block, Role role, Use by) {
  if (value->type.is_scalar()) return;
  if (block_of(value) != &block) by = {.root = cursors_.at(block_of(value))};
  std::optional<Use>& uses = tiles_[value->id].*role;
  uses = by.merged(uses);
}

Schedule::Use Schedule::Use::merged(const std::optional<Use>& other) const {
  if (!other) return *this;
  if (root == other->root) {
    return {root, once && other->once, straight && other->straight, shared || other->shared,
            unrolled == other->unrolled ? unrolled : -1};
  }
  const Use& first = root < other->root ? *this : *other;
  return {first.root, first.once, first.straight, true};
}

bool Schedule::can_delay(const Op& load, const Use& use, const std::vector<int>& effects) {
  for (auto effect = effects.rbegin(); effect != effects.rend() && *effect <= use.root; ++effect) {
    const Op& op = *load.parent->ops[*effect];
    if (*effect == use.root && use.straight && updates_in_place(op, load)) continue;
    if (overwrites(op, load)) return false;
  }
  return true;
}

bool Schedule::overwrites(const Op& op, const Op& load) {
  for (const Block* region : op.regions) {
    if (std::any_of(region->ops.begin(), region->ops.end(),
                    [&](const Op* inner) { return overwrites(*inner, load); })) {
      return true;
    }
  }
  if (op.kind == OpKind::Barrier || op.attrs.is_volatile || op.attrs.memory_order != MemoryOrder::Relaxed) return true;
  return is_access(op) && op.kind != OpKind::Load && analysis_.may_alias(op.operands[0], load.operands[0]);
}

/// Each element is stored where it was loaded, and no two share an address.
bool Schedule::updates_in_place(const Op& store, const Op& load) {
  if (store.kind != OpKind::Store || store.operands[0] != load.operands[0]) return false;
  const analysis::Access access = analysis_.access(store, analysis::Reach::Certain);
  const Shape& shape = load.result()->type.shape;
  std::int64_t spanned = 1;
  for (int axis = count(shape) - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    const std::optional<analysis::Poly> stride = access.offset.stride(axis);
    const std::int64_t step = stride ? stride->as_constant().value_or(0) : 0;
    if (step < spanned || step > INT32_MAX || access.base.varies_along(axis)) return false;
    spanned = step * shape[axis];
  }
  return true;
}

}  // namespace tw::cpu
