#include "cuda/schedule/dot_plan.hpp"

#include <algorithm>

#include "ir/flow.hpp"

namespace tw::cuda {
namespace {

int padded(int extent) { return 1 << ceil_log2(extent); }

bool has_tensor_cores(const ir::Op& dot) {
  const DType type = dot.operands[0]->type.dtype;
  return is_narrow_float(type) || size_of(type) == 1 || type == f64 || (type == f32 && dot.attrs.allow_tf32);
}

bool is_deep_enough(const ir::Op& dot) {
  const ir::Type& a = dot.operands[0]->type;
  return padded(a.shape.back()) * size_of(a.dtype) >= kDotStepBytes;
}

bool fits_warpgroup(const ir::Op& dot) {
  const ir::Type& result = dot.result()->type;
  return result.rank() == 2 && result.dtype != f64 && padded(result.shape[0]) >= kWgmmaRows &&
         padded(result.shape[1]) >= 16;
}

/// Gives warps free bits of the batch, and then of whichever side leaves each warp's part more nearly
/// square.
void spread_warps(Layout& layout, Index fixed, bool rows_first, bool columns_first = false) {
  const IndexSpace& space = layout.space;
  const int m = space.rank() - 2;
  const int n = m + 1;
  for (Index& entry : layout.warp) {
    const Index free = layout.register_bits() & ~fixed;
    const auto held = [&](int axis) { return std::popcount(space.mask(axis) & ~span(layout.warp)); };
    Index choice = m > 0 ? free & space.mask(0) : 0;
    if (choice == 0) choice = free & space.mask(rows_first || (!columns_first && held(m) >= held(n)) ? m : n);
    if (choice == 0) choice = free;
    // High bits leave each warp whole rows to store; low ones share a ragged extent evenly.
    const bool is_ragged = choice != 0 && !is_power_of_two(space.shape()[space.axis_of(choice & -choice)]);
    entry = is_ragged ? choice & -choice : std::bit_floor(choice);
  }
}

Layout fma_layout(const ir::Op& dot, const Schedule& schedule, int warps) {
  Layout layout = Layout::replicated(dot.result()->type.shape, warps);
  const IndexSpace& space = layout.space;
  const int m = space.rank() - 2;
  const int spare = std::max(0, space.bits() - kLaneBits - count(layout.warp));
  // An operand is read in vectors along its inner axis. Where that is k, lanes take neighbouring rows of the buffer,
  // which the swizzle keeps in different banks.
  Index fixed = 0;
  for (int side = 1; side >= 0; --side) {
    const std::optional<SharedOperand> operand = shared_operand(dot.operands[side], side, schedule.buffers);
    const int run_bits = std::min(2, spare - std::popcount(fixed));
    if (operand && !operand->is_k_major) fixed |= space.at(m + side, (1 << run_bits) - 1);
  }
  for (int i = 0; i < kLaneBits; ++i) {
    const Index free = layout.register_bits() & ~fixed;
    const Index wanted = free & space.mask(i < 3 ? m + 1 : m);
    const Index choice = wanted != 0 ? wanted : free;
    layout.lane[i] = choice & -choice;
  }
  spread_warps(layout, fixed, schedule.rows_stay_in_warps);
  return layout;
}

bool only_feeds_wgmma(const Schedule& schedule, const ir::Value* tile) {
  return std::ranges::all_of(schedule.roles[0]->uses.users(tile), [&](const ir::Op* user) {
    if (user->kind == ir::OpKind::Permute) return only_feeds_wgmma(schedule, user->result());
    if (user->kind != ir::OpKind::Dot || choose_unit(*user, schedule.target) != DotUnit::Wgmma) return false;
    const auto reads_in_place = [&](int side) {
      return user->operands[side] != tile ||
             suits_wgmma(*shared_operand(tile, side, schedule.buffers), tile->type.dtype);
    };
    return user->operands[2] != tile && reads_in_place(0) && reads_in_place(1);
  });
}

}  // namespace

DotUnit choose_unit(const ir::Op& dot, const Target& target) {
  if (!has_tensor_cores(dot) || !is_deep_enough(dot)) return DotUnit::Fma;
  return target.has_wgmma && fits_warpgroup(dot) ? DotUnit::Wgmma : DotUnit::Mma;
}

std::string explain_unit(const ir::Op& dot, const Target& target) {
  const DType type = dot.operands[0]->type.dtype;
  if (type == f32 && !dot.attrs.allow_tf32)
    return "tensor cores would round f32 to tf32, which this dot does not allow";
  if (!has_tensor_cores(dot)) return fmt::format("tensor cores do not multiply {}", name_of(type));
  if (!is_deep_enough(dot)) return fmt::format("tensor cores need {} elements of k", kDotStepBytes / size_of(type));
  if (target.has_wgmma && type != f64 && !fits_warpgroup(dot))
    return "wgmma needs a result of 64 x 16 or more, with no batch";
  return "";
}

bool is_loaded(const ir::Value* operand) {
  while (ir::defined_by(operand, ir::OpKind::Permute) != nullptr) operand = operand->def->operands[0];
  return ir::defined_by(operand, ir::OpKind::Load) != nullptr;
}

bool adds_outside(const ir::Op& dot) {
  return is_fp8(dot.operands[0]->type.dtype) && ir::constant_bits(dot.operands[2]) != Bits{0};
}

std::vector<const ir::Op*> scaling_of(const ir::Op& dot, const ir::Uses& uses) {
  using ir::Fn;
  std::vector<const ir::Op*> steps;
  for (const ir::Value* value = dot.result(); uses.has_one_use(value); value = steps.back()->result()) {
    const ir::Op* step = steps.emplace_back(uses.users(value)[0]);
    if (step->parent != dot.parent) break;
    if (step->is(Fn::Add) || step->is(Fn::Fma)) return steps;
    if (!step->is(Fn::Mul) && !step->is(Fn::Cast)) break;
  }
  return {};
}

bool is_read_by_wgmma(const Schedule& schedule, int buffer) {
  bool found = false;
  ir::walk(schedule.roles[0]->function.body(), [&](const ir::Op& op) {
    for (int side = 0; side < 2 && op.kind == ir::OpKind::Dot && choose_unit(op, schedule.target) == DotUnit::Wgmma;
         ++side) {
      const std::optional<SharedOperand> operand = shared_operand(op.operands[side], side, schedule.buffers);
      found = found || (operand && operand->buffer == buffer);
    }
  });
  return found;
}

std::optional<SharedOperand> shared_operand(const ir::Value* operand, int side,
                                            const std::vector<SharedTile>& buffers) {
  const IndexSpace space(operand->type.shape);
  BitMap map = bits_in(space.all());
  const ir::Value* view = operand;
  for (; ir::defined_by(view, ir::OpKind::Permute) != nullptr; view = view->def->operands[0]) {
    map = compose(*operand_index_map(*view->def), map);
  }
  const std::optional<int> buffer = buffer_of(view);
  if (!buffer) return std::nullopt;
  const OperandLayout& layout = buffers[*buffer].layout;
  const Index k_bits = space.mask(space.rank() - 1 - side);
  const bool is_k_major = (span(compose(map, bits_in(k_bits))) & layout.space.mask(layout.inner_axis)) != 0;
  return SharedOperand{view, *buffer, compose(layout.offset, map), is_k_major};
}

bool suits_wgmma(const SharedOperand& operand, DType type) { return operand.is_k_major || size_of(type) == 2; }

bool only_wgmma_reads(const Schedule& schedule, int buffer) {
  bool is_alone = true;
  ir::walk(schedule.roles[0]->function.body(), [&](const ir::Op& op) {
    if (is<action::View>(&op) && buffer_of(op.result()) == buffer)
      is_alone = is_alone && only_feeds_wgmma(schedule, op.result());
  });
  return is_alone;
}

Layout result_layout(const ir::Op& dot, const Schedule& schedule, int warps) {
  const DotUnit unit = choose_unit(dot, schedule.target);
  if (unit == DotUnit::Fma) return fma_layout(dot, schedule, warps);
  Layout layout = Layout::replicated(dot.result()->type.shape, warps);
  const IndexSpace& space = layout.space;
  const int m = space.rank() - 2;
  const int n = m + 1;
  layout.lane = {space.at(n, 2), space.at(n, 4), space.at(m, 1), space.at(m, 2), space.at(m, 4)};
  if (unit == DotUnit::Mma) {
    const Index second_row = dot.result()->type.dtype == f64 && !schedule.target.has_sm90_basics ? 0 : space.at(m, 8);
    // Warps that shared an operand's registers would each compute them.
    const auto is_computed = [&](int side) { return !shared_operand(dot.operands[side], side, schedule.buffers); };
    const bool is_alone = !schedule.chains_dots && is_computed(0) != is_computed(1);
    spread_warps(layout, space.at(n, 1) | second_row, schedule.rows_stay_in_warps || (is_alone && is_computed(0)),
                 is_alone);
    return layout;
  }
  // Warpgroups split the rows, or else the columns down to 64, which is a whole slab of any operand.
  int rows = 16;
  int columns = padded(space.shape()[n]);
  for (Index& entry : layout.warp) {
    entry = space.at(m, rows);
    rows *= 2;
    if (entry == 0 && columns > 64) entry = space.at(n, columns /= 2);
  }
  return layout;
}

Layout fragment_layout(const ir::Op& dot, DotUnit unit, const Layout& result, int side) {
  const ir::Type& type = dot.operands[side]->type;
  const int rank = type.rank();
  const int k = rank - 1 - side;
  const int kept = rank - 2 + side;
  std::vector<int> axes(rank);
  for (int axis = 0; axis < rank; ++axis) axes[axis] = axis == k ? -1 : axis;
  Layout layout = result.image(result.space.projection(type.shape, axes), type.shape);
  const IndexSpace& space = layout.space;
  if (unit == DotUnit::Fma) {
    layout.step = bits_in(space.mask(k) & ~space.at(k, kFmaUnroll - 1));
    return layout;
  }
  const int word = std::max(1, 4 / size_of(type.dtype));
  layout.lane = {space.at(k, word), space.at(k, 2 * word), space.at(kept, 1), space.at(kept, 2), space.at(kept, 4)};
  return layout;
}

}  // namespace tw::cuda
