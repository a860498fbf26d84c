// A dot leaves each lane short pieces of many rows. Each warp gathers its part of the tile in shared memory, a box at
// a time, and TMA or the warp's own lanes write the box out in whole rows. No warp waits for another.
#include <algorithm>

#include "cuda/lower/shared_access.hpp"
#include "cuda/lower/tensor_copy.hpp"
#include "cuda/schedule/access_plan.hpp"

namespace tw::cuda {
namespace {

using namespace ir;
using thread::Effect;

constexpr int kBoxBytes = 2048;
constexpr int kBoxesPerWarp = 2;

/// The shape of the largest box at the corner of a warp's part.
std::optional<Shape> choose_box(const Layout& layout, int inner, int bytes) {
  const IndexSpace& space = layout.space;
  const auto own_side = [&](int axis) {
    return 1 << std::countr_one(static_cast<Index>(space.coordinate(~span(layout.warp), axis)));
  };
  Shape box(2);
  box[inner] = std::min(own_side(inner), 128 / bytes);
  box[1 - inner] = std::min(own_side(1 - inner), kBoxBytes / bytes / box[inner]);
  const Index box_bits = space.at(0, box[0] - 1) | space.at(1, box[1] - 1);
  const bool holds_lanes = layout.copy_bits() == 0 && (span(layout.lane) & ~box_bits) == 0;
  if (!holds_lanes || box[inner] * bytes < 32 || box[1 - inner] < 8) return std::nullopt;
  return box;
}

/// A TMA store ends at no known time, so nothing in the program may depend on its having ended.
std::string find_dependent_access(Role& role, const Op& store) {
  std::string found;
  bool is_later = loop_depth(store) > 0;
  walk(role.function.body(), [&](const Op& op) {
    is_later = is_later || &op == &store;
    const bool orders = op.kind == OpKind::Barrier || analysis::orders_memory(op);
    const bool matters = &op != &store && is_access(op) && (is_later || op.kind != OpKind::Load);
    if (found.empty() && (orders || (matters && role.analysis.may_alias(op.operands[0], store.operands[0])))) {
      found = fmt::format("it must keep its order with line {}", op.loc.line);
    }
  });
  return found;
}

class StagedStore {
 public:
  StagedStore(RoleLowering& lowering, const Op& store, const Layout& layout, const VectorPlan& plan, const Shape& box)
      : lowering_(lowering),
        emitter_(lowering.emitter),
        context_(lowering.context),
        store_(store),
        layout_(layout),
        plan_(plan),
        type_(store.operands[1]->type.storage()),
        box_(operand_layout(box, size_of(type_), plan.axis)),
        box_bits_(layout.space.at(0, box[0] - 1) | layout.space.at(1, box[1] - 1)),
        corner_bits_(bits_in(layout.register_bits() & ~box_bits_)) {}

  void run(const std::optional<TensorAccess>& raised) {
    const Shape& box = box_.space.shape();
    std::optional<TensorCopy> tensor;
    if (raised) tensor.emplace(lowering_, *raised, box[plan_.axis], box[1 - plan_.axis], box_.swizzle_bytes());
    context_.has_tensor_stores = context_.has_tensor_stores || raised;
    if (tensor && loop_depth(store_) > 0)
      emitter_.branch(may_meet_earlier_run(), [&] { emitter_.emit({.opcode = Opcode::TensorStoreWait}); });

    // TMA reads a box long after this code has ended, so with a producer the buffer lives throughout.
    const bool is_lasting = context_.schedule.has_producer();
    int buffer = context_.output_boxes;
    if (buffer < 0) buffer = emitter_.add_buffer(lowering_.role.warps * kBoxesPerWarp * kBoxBytes, 1024);
    if (is_lasting) context_.output_boxes = buffer;
    if (!is_lasting) emitter_.touch({.writes = true, .buffer = buffer, .is_warp_private = true});
    // This comes last, since a barrier for the buffer would seem to order the stores that follow it.
    emitter_.touch({.kind = Effect::Kind::Global, .writes = true, .access = &store_});
    const Operand warp =
        emitter_.apply(Fn::And, emitter_.apply(Fn::Shr, context_.uniform_thread, kLaneBits), lowering_.role.warps - 1);
    const Operand own_boxes = emitter_.apply(Fn::Add, emitter_.buffer_address(buffer),
                                             emitter_.apply(Fn::Mul, warp, kBoxesPerWarp * kBoxBytes));

    // Only filling a box names registers, so the rest is written once, in a loop.
    std::vector<Index> corners = subsets(span(corner_bits_));
    while (!layout_.space.contains(corners.back())) corners.pop_back();
    if (is_lasting) wait_for_box(0);
    emitter_.repeat(count(corners), [&](Operand number) {
      const Operand slot = emitter_.apply(Fn::And, number, kBoxesPerWarp - 1);
      const Operand address = emitter_.apply(Fn::Add, own_boxes, emitter_.apply(Fn::Mul, slot, kBoxBytes));
      if (tensor) wait_for_box(kBoxesPerWarp - 1);
      emitter_.emit({.opcode = Opcode::WarpSync});
      fill_box(corners, number, address);
      if (tensor) emitter_.emit({.opcode = Opcode::ProxyFence});
      emitter_.emit({.opcode = Opcode::WarpSync});
      emitter_.branch(
          tensor ? tensor->is_possible() : kFalse, [&] { send_box(*tensor, number, address); },
          [&] { write_box(number, address, raised && raised->provisos.empty()); });
    });
    if (!is_lasting) emitter_.touch({.buffer = buffer, .is_warp_private = true});
  }

 private:
  /// Whether an earlier iteration's store may have gone to the same place.
  Operand may_meet_earlier_run() {
    const Op& loop = *store_.parent->parent;
    if (loop.kind != OpKind::For) return kTrue;
    const analysis::Poly offset = lowering_.role.analysis.access(store_, analysis::Reach::Certain).offset;
    const std::optional<analysis::Poly> step = step_of(offset.uniform_part(), Iterations::of(loop));
    const std::optional<analysis::Poly> pitch = offset.stride(1 - plan_.axis);
    if (!step || !pitch || changes_in(*pitch, Iterations::of(loop)) || offset.stride(plan_.axis) != analysis::Poly(1))
      return kTrue;
    const Shape& shape = layout_.shape();
    const Operand span = lowering_.evaluate(*pitch * (shape[1 - plan_.axis] - 1) + shape[plan_.axis]);
    const Operand overlaps = emitter_.apply(Fn::Lt, emitter_.compute(Fn::Abs, {lowering_.evaluate(*step)}, i64), span);
    return emitter_.either(overlaps, emitter_.apply(Fn::Eq, lowering_.scalar(Iterations::of(loop).current), 0));
  }

  void wait_for_box(int in_flight) {
    emitter_.emit({.opcode = Opcode::TensorStoreWait, .reads_only = true, .amount = in_flight});
  }

  void fill_box(const std::vector<Index>& corners, Operand number, Operand address) {
    const Layout in_box = layout_.image(layout_.space.projection(box_.space.shape(), {0, 1}), box_.space.shape());
    const BitMap widen = bits_in(box_bits_);
    SharedAccess writer(emitter_, in_box, box_.offset, type_, address, SharedAccess::Purpose::Write);
    for (int i = 0; i < count(corners); ++i) {
      const auto source = [&](Index at) {
        return lowering_.element(store_.operands[1], layout_, corners[i] | map_bits(widen, at));
      };
      emitter_.branch(emitter_.apply(Fn::Eq, number, i), [&] { writer.write_all(source); });
    }
  }

  void send_box(const TensorCopy& tensor, Operand number, Operand address) {
    const auto corner = [&](int axis) {
      const BitMap coordinate = layout_.space.coordinate_map(axis);
      BitMap by_warp = compose(coordinate, layout_.threads());
      std::fill_n(by_warp.begin(), kLaneBits, 0);
      const Operand of_warp = emitter_.spread(context_.uniform_thread, by_warp);
      return emitter_.cast(emitter_.apply(Fn::Or, of_warp, emitter_.spread(number, compose(coordinate, corner_bits_))),
                           i32);
    };
    Operands in = tensor.coordinates(corner(plan_.axis), corner(1 - plan_.axis));
    in.insert(in.begin(), address);
    Operand is_real = kTrue;
    for (int axis = 0; axis < 2; ++axis) {
      const int extent = layout_.shape()[axis];
      if (!is_power_of_two(extent)) is_real = emitter_.both(is_real, emitter_.apply(Fn::Lt, corner(axis), extent));
    }
    emitter_.in_one_lane(
        [&] { emitter_.emit({.opcode = Opcode::TensorStore, .in = in, .guard = is_real, .index = tensor.map()}); });
    emitter_.emit({.opcode = Opcode::TensorStoreCommit});
  }

  void write_box(Operand number, Operand address, bool is_seldom) {
    const Shape& box = box_.space.shape();
    const int run = is_seldom ? 1 : std::min({plan_.length, box[plan_.axis], box[0] * box[1] / kLanes});
    const Layout in_box =
        rolled(blocked_layout(box, plan_.axis, run, 1), plan_.axis, ceil_log2(run) + (is_seldom ? 0 : 2));
    const BitMap widen = bits_in(box_bits_);
    Layout layout{layout_.space, compose(widen, in_box.lane), layout_.warp, compose(widen, in_box.step)};
    layout.step.insert(layout.step.end(), corner_bits_.begin(), corner_bits_.end());
    const auto write_part = [&] {
      const Tile values =
          SharedAccess(emitter_, in_box, box_.offset, type_, address, SharedAccess::Purpose::Read).read_all();
      store_tile(lowering_, store_, layout, [&](Index at) { return values[rank_among(at, box_bits_)]; });
    };
    emitter_.repeat(1 << count(in_box.step), [&](Operand part) {
      emitter_.at_step(emitter_.apply(Fn::Or, part, emitter_.apply(Fn::Shl, number, count(in_box.step))), write_part);
    });
  }

  RoleLowering& lowering_;
  Emitter& emitter_;
  KernelContext& context_;
  const Op& store_;
  const Layout& layout_;
  const VectorPlan& plan_;
  DType type_;
  OperandLayout box_;
  Index box_bits_;
  BitMap corner_bits_;  ///< These tell a warp's boxes apart.
};

}  // namespace

bool try_staged_store(RoleLowering& lowering, const Op& store) {
  Role& role = lowering.role;
  const Value* value = store.operands[1];
  const std::optional<Layout>& layout = role.homes[value->id];
  if (!layout || value->type.rank() != 2 || !role.from_dot[value->id] || value->type.storage() == boolean) return false;
  if (!lowering.is_formula(store.operands[0]) || !lowering.is_formula(store.operands[2])) return false;
  const Shape& shape = value->type.shape;
  const analysis::Access access = role.analysis.access(store, analysis::Reach::Certain);
  const VectorPlan plan = plan_vectors(role.analysis, access, shape, kVectorBytes);
  const std::optional<Shape> box = choose_box(*layout, plan.axis, size_of(value->type.storage()));
  if (!box) return false;

  std::string refusal;
  std::optional<TensorAccess> raised;
  if (lowering.context.schedule.has_producer() && count(lowering.context.plan.tensor_maps) < kMaxTensorMaps) {
    const bool has_whole_boxes = shape[0] % (*box)[0] == 0 && shape[1] % (*box)[1] == 0;
    refusal =
        has_whole_boxes ? find_dependent_access(role, store) : "its sides are no multiples of " + ir::to_string(*box);
    if (refusal.empty())
      raised = raise_to_tensor_map(role.analysis, store.operands[0], store.operands[2], plan.axis, true, refusal);
  }
  if (!raised && role.operand_layouts.at(&store) == *layout) return false;
  StagedStore(lowering, store, *layout, plan, *box).run(raised);
  const std::string how = raised ? "TMA" : fmt::format("{} bytes a thread", plan.length * element_bytes(access));
  lowering.remark(fmt::format("store: through shared memory, then {}{}", how,
                              refusal.empty() ? "" : "; no TMA, because " + refusal));
  return true;
}

}  // namespace tw::cuda
