// The operations that scheduling adds: shared buffers, rings and groups of copies.
#include "cuda/lower/global_access.hpp"
#include "cuda/lower/rings.hpp"
#include "cuda/lower/shared_access.hpp"
#include "cuda/schedule/access_plan.hpp"
#include "cuda/schedule/dot_plan.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

constexpr int kBarrierBytes = 8;

Operand empty_barrier(RoleLowering& lowering, int ring, Operand stage) {
  const int stages = lowering.context.schedule.rings[ring].stages;
  return lowering.emitter.apply(Fn::Add, full_barrier(lowering, ring, stage), std::int64_t{stages} * kBarrierBytes);
}

/// Moves a variable on to the next stage, and tells whether it came round to the first.
Operand advance(RoleLowering& lowering, int ring, Operand variable) {
  Emitter& emitter = lowering.emitter;
  const Operand next = emitter.apply(Fn::Add, emitter.variable(variable), 1);
  const Operand wraps = emitter.apply(Fn::Eq, next, lowering.context.schedule.rings[ring].stages);
  emitter.assign(variable, emitter.select(wraps, imm32(0), next));
  return wraps;
}

void advance_cursor(RoleLowering& lowering, int ring) {
  Emitter& emitter = lowering.emitter;
  const RoleLowering::Cursor& cursor = lowering.cursors[ring];
  const Operand wraps = advance(lowering, ring, cursor.stage);
  emitter.assign(cursor.parity, emitter.apply(Fn::Xor, emitter.variable(cursor.parity), wraps));
}

Operand wait_for_stage(RoleLowering& lowering, int ring, bool until_full) {
  Emitter& emitter = lowering.emitter;
  const Operand stage = emitter.variable(lowering.cursors[ring].stage);
  const Operand barrier = until_full ? full_barrier(lowering, ring, stage) : empty_barrier(lowering, ring, stage);
  lowering.cursors[ring].awaited = {barrier, emitter.variable(lowering.cursors[ring].parity)};
  emitter.emit({.opcode = Opcode::BarrierWait, .in = lowering.cursors[ring].awaited});
  return stage;
}

void publish(RoleLowering& lowering, int ring) {
  Emitter& emitter = lowering.emitter;
  const Operand barrier = full_barrier(lowering, ring, emitter.variable(lowering.cursors[ring].stage));
  lowering.context.rings[ring].handovers.emplace_back(emitter.mark_site(), barrier);
  emitter.emit({.opcode = Opcode::WarpSync});
  emitter.emit({.opcode = Opcode::BarrierArrive, .in = {barrier}, .guard = emitter.is_first_lane()});
  advance_cursor(lowering, ring);
}

void release(RoleLowering& lowering, int ring) {
  Emitter& emitter = lowering.emitter;
  const Operand oldest = lowering.cursors[ring].oldest;
  const Operand barrier = empty_barrier(lowering, ring, emitter.variable(oldest));
  emitter.emit({.opcode = Opcode::WarpSync});
  if (lowering.context.plan.pairs) {
    // Either block's producer may write this stage, so lane i tells block i.
    const Operand lane = emitter.apply(Fn::And, emitter.thread_id(), kLanes - 1);
    const Operand has_block = emitter.apply(Fn::Lt, lane, emitter.special(thread::Special::ClusterSize));
    emitter.emit({.opcode = Opcode::BarrierArrive, .in = {barrier, lane}, .guard = has_block});
  } else {
    emitter.emit({.opcode = Opcode::BarrierArrive, .in = {barrier}, .guard = emitter.is_first_lane()});
  }
  advance(lowering, ring, oldest);
}

void stash(RoleLowering& lowering, const Op& op) {
  Emitter& emitter = lowering.emitter;
  const int buffer = op.attrs.axis;
  const OperandLayout& shared = lowering.context.schedule.buffers[buffer].layout;
  const Value* value = op.operands[0];
  const DType type = value->type.dtype;
  const Layout layout = lowering.role.homes[value->id].value_or(
      blocked_layout(value->type.shape, shared.inner_axis, kVectorBytes / size_of(type), lowering.role.warps));
  const Tile tile = lowering.tile(value, layout);
  emitter.touch_buffer(buffer, true);
  SharedAccess writer(emitter, layout, shared.offset, type, emitter.buffer_address(buffer),
                      SharedAccess::Purpose::Write, emitter.thread_lacks(layout.copy_bits()));
  writer.write_all([&](Index at) { return emitter.select(emitter.is_inside(layout, at), tile[at], zero_of(type)); });
  if (lowering.context.schedule.target.is_hopper) emitter.emit({.opcode = Opcode::ProxyFence});
  // One barrier here spares each later dot its own.
  emitter.touch_buffer(buffer, false);
  lowering.define(op.result(), emitter.buffer_address(buffer));
}

void warm(RoleLowering& lowering, const Op& op) {
  constexpr int kLineBytes = 128;
  Emitter& emitter = lowering.emitter;
  analysis::IndexAnalysis& analysis = lowering.role.analysis;
  const analysis::Access access = analysis.access(op.operands[0], op.operands[1], analysis::Reach::Certain);
  const Shape& shape = op.operands[0]->type.shape;
  const int axis = fast_axis(analysis, access, shape);
  // One request brings a whole line, but it is quicker when every block of a cluster asks for its own part.
  const int share = (element_bytes(access) << IndexSpace(shape).bits()) / (lowering.role.warps * kLanes);
  const int line = std::clamp(share, kSectorBytes, kLineBytes) / element_bytes(access);
  if (shape[axis] < line || !analysis.is_contiguous(access.offset, axis, line, nullptr)) return;
  const Layout layout = blocked_layout(shape, axis, line, lowering.role.warps);
  GlobalAccess lines(lowering, access, layout, axis, line);
  for (const Index first : lines.vectors()) {
    const Address where = lines.address(first);
    const Operand guard = emitter.both(emitter.thread_lacks(layout.copy_bits()), lines.is_live(first, 0));
    emitter.emit({.opcode = Opcode::PrefetchL2, .in = {where.base}, .guard = guard, .offset = where.offset});
  }
  lowering.remark(op.attrs.axis == kBeforeLoop ? "load: fetched into L2 before the loop"
                                               : "load: fetched into L2 an iteration ahead");
}

void settle(RoleLowering& lowering, const Op& op) {
  Operands sums;
  for (const Value* value : op.operands) {
    const Layout layout = lowering.layout_of(value);
    for (const Index at : layout.registers()) sums.push_back(lowering.element(value, layout, at));
  }
  lowering.emitter.emit({.opcode = Opcode::WgmmaWait, .out = sums, .amount = op.attrs.axis});
  for (const Value* value : op.operands) {
    if (defined_by(value, OpKind::Dot) != nullptr) touch_stashes(lowering, *value->def);
    // A conversion goes where its tile was defined, which must be after the wait.
    lowering.define(value, lowering.tile(value, lowering.layout_of(value)));
  }
}

/// Each warpgroup waits on its own barrier, and then arrives on the other's. The first starts on the parity that
/// passes.
void in_turn(RoleLowering& lowering, int ring, const Emitter::Action& action) {
  if (ring == kNoRing) return action();
  Emitter& emitter = lowering.emitter;
  const Operand own = emitter.apply(Fn::Shr, lowering.context.uniform_thread, ceil_log2(kWarpgroupWarps * kLanes));
  const Operand other = emitter.apply(Fn::Xor, own, 1);
  const Operand parity = emitter.variable(lowering.cursors[ring].parity);
  emitter.emit({.opcode = Opcode::BarrierWait,
                .in = {full_barrier(lowering, ring, own), emitter.apply(Fn::Xor, parity, other)}});
  action();
  emitter.emit(
      {.opcode = Opcode::BarrierArrive, .in = {full_barrier(lowering, ring, other)}, .guard = emitter.is_first_lane()});
  emitter.assign(lowering.cursors[ring].parity, emitter.apply(Fn::Xor, parity, 1));
}

}  // namespace

Operand full_barrier(RoleLowering& lowering, int ring, Operand stage) {
  Emitter& emitter = lowering.emitter;
  return emitter.apply(Fn::Add, emitter.buffer_address(lowering.context.rings[ring].barriers),
                       emitter.apply(Fn::Mul, stage, kBarrierBytes));
}

void await_free_rings(RoleLowering& lowering) {
  const std::vector<Ring>& rings = lowering.context.schedule.rings;
  for (int ring = 0; ring < count(rings); ++ring) {
    if (rings[ring].passes_turns) continue;
    lowering.emitter.repeat(rings[ring].stages, [&](Operand) {
      wait_for_stage(lowering, ring, false);
      advance_cursor(lowering, ring);
    });
  }
}

void lower_action(RoleLowering& lowering, const Op& op) {
  Emitter& emitter = lowering.emitter;
  const int number = op.attrs.axis;
  switch (static_cast<Action>(op.attrs.code)) {
    case Action::Stash: return stash(lowering, op);
    case Action::View:
      return lowering.define(op.result(), lowering.stage_address(number, lowering.scalar(op.operands[0])));
    case Action::Copy: return lowering.make_copy ? lowering.make_copy(op) : lower_copy(lowering, op);
    case Action::Acquire: return lowering.define(op.result(), wait_for_stage(lowering, number, false));
    case Action::Warm: return warm(lowering, op);
    case Action::Publish: return publish(lowering, number);
    case Action::Await:
      lowering.define(op.result(), wait_for_stage(lowering, number, true));
      if (lowering.context.rings[number].has_thread_copies) emitter.emit({.opcode = Opcode::ProxyFence});
      return advance_cursor(lowering, number);
    case Action::Peek: wait_for_stage(lowering, number, true); return;
    case Action::Recheck: return emitter.emit({.opcode = Opcode::BarrierWait, .in = lowering.cursors[number].awaited});
    case Action::Release: return release(lowering, number);
    case Action::Reserve:
      emitter.touch({.kind = thread::Effect::Kind::Ordering});
      return emitter.touch_buffer(number, true);
    case Action::Commit: return emitter.emit({.opcode = Opcode::CopyAsyncCommit});
    case Action::Collect:
      emitter.emit({.opcode = Opcode::CopyAsyncWait, .amount = number});
      if (lowering.context.schedule.target.is_hopper) emitter.emit({.opcode = Opcode::ProxyFence});
      return emitter.emit({.opcode = Opcode::Barrier, .amount = lowering.role.warps * kLanes});
    case Action::Retire: return emitter.touch_buffer(number, false);
    case Action::Launch:
      return launch_wgmmas(lowering, op, [&](const Emitter::Action& issue) { in_turn(lowering, number, issue); });
    case Action::Settle: return settle(lowering, op);
  }
}

}  // namespace tw::cuda
