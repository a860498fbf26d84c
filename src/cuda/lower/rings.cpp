// With a producer each stage has a "full" and an "empty" mbarrier. Without one, a barrier of the block frees stages and
// shows what cp.async has written, and only a ring that TMA fills has the "full" ones.
#include "cuda/lower/rings.hpp"

#include "cuda/schedule/dot_plan.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

constexpr int kBarrierBytes = 8;
/// A stage and a parity.
constexpr int kPlaceBytes = 8;

const Ring& ring_at(const RoleLowering& lowering, int ring) { return lowering.context.schedule.rings[ring]; }
bool has_producer(const RoleLowering& lowering) { return lowering.context.schedule.has_producer(); }
bool has_barriers(const RoleLowering& lowering, int ring) { return lowering.context.ring_barriers[ring] >= 0; }

Operand empty_barrier(RoleLowering& lowering, int ring, Operand stage) {
  const std::int64_t stages = ring_at(lowering, ring).stages;
  return lowering.emitter.apply(Fn::Add, full_barrier(lowering, ring, stage), stages * kBarrierBytes);
}

/// The stage that a variable names now.
Operand stage_in(RoleLowering& lowering, int ring, Operand variable) {
  return ring_at(lowering, ring).stages == 1 ? imm32(0) : lowering.emitter.variable(variable);
}

/// Moves a variable on to the next stage, and tells whether it came round to the first.
Operand advance(RoleLowering& lowering, int ring, Operand variable) {
  Emitter& emitter = lowering.emitter;
  const Operand next = emitter.apply(Fn::Add, stage_in(lowering, ring, variable), 1);
  const Operand wraps = emitter.apply(Fn::Eq, next, ring_at(lowering, ring).stages);
  emitter.assign(variable, emitter.select(wraps, imm32(0), next));
  return wraps;
}

void advance_cursor(RoleLowering& lowering, int ring) {
  Emitter& emitter = lowering.emitter;
  const RoleLowering::Cursor& cursor = lowering.cursors[ring];
  const Operand wraps = advance(lowering, ring, cursor.stage);
  if (has_barriers(lowering, ring))
    emitter.assign(cursor.parity, emitter.apply(Fn::Xor, emitter.variable(cursor.parity), wraps));
}

Operand wait_for_stage(RoleLowering& lowering, int ring, bool until_full) {
  Emitter& emitter = lowering.emitter;
  RoleLowering::Cursor& cursor = lowering.cursors[ring];
  const Operand stage = stage_in(lowering, ring, cursor.stage);
  if (!has_barriers(lowering, ring)) return stage;
  const Operand barrier = until_full ? full_barrier(lowering, ring, stage) : empty_barrier(lowering, ring, stage);
  cursor.awaited = {barrier, emitter.variable(cursor.parity)};
  emitter.emit({.opcode = Opcode::BarrierWait, .in = cursor.awaited});
  return stage;
}

void arrive_for_warp(Emitter& emitter, Operand barrier) {
  emitter.emit({.opcode = Opcode::WarpSync});
  emitter.emit({.opcode = Opcode::BarrierArrive, .in = {barrier}, .guard = emitter.is_first_lane()});
}

void touch_buffers(RoleLowering& lowering, int ring, thread::Effect effect) {
  const std::vector<SharedTile>& buffers = lowering.context.schedule.buffers;
  for (effect.buffer = 0; effect.buffer < count(buffers); ++effect.buffer) {
    if (buffers[effect.buffer].ring == ring) lowering.emitter.touch(effect);
  }
}

/// One lane of each warp arrives, and with cp.async each of the producer's threads too.
void initialize_ring(KernelContext& context, int number, Operand is_paired) {
  Emitter& emitter = context.emitter;
  const Schedule& schedule = context.schedule;
  const Ring& ring = schedule.rings[number];
  const int consumers = schedule.roles[0]->warps;
  const auto initialize = [&](int position, int arrivals, Operand guard = kTrue) {
    emitter.emit({.opcode = Opcode::BarrierInit,
                  .in = {emitter.buffer_address(context.ring_barriers[number])},
                  .guard = guard,
                  .amount = arrivals,
                  .offset = kBarrierBytes * position});
  };
  for (int stage = 0; stage < ring.stages; ++stage) {
    if (!schedule.has_producer()) {
      initialize(stage, 1);
    } else if (ring.passes_turns) {
      for (int group = 0; group < 2; ++group) initialize(group, kWarpgroupWarps);
    } else {
      initialize(stage, schedule.roles[1]->warps * (ring.has_thread_copies ? 1 + kLanes : 1));
      const int own_releases = consumers * (ring.is_released_by_threads ? kLanes : 1);
      initialize(ring.stages + stage, own_releases, emitter.negation(is_paired));
      initialize(ring.stages + stage, own_releases + consumers, is_paired);
    }
  }
}

// Each warpgroup waits for its turn on its own barrier, and later arrives on the other's.

Operand other_warpgroup(RoleLowering& lowering) {
  return lowering.emitter.apply(Fn::Xor, own_warpgroup(lowering.context), 1);
}

/// The first wait passes at once where `head_start` is 1.
void wait_for_turn(RoleLowering& lowering, int ring, Operand head_start) {
  Emitter& emitter = lowering.emitter;
  const Operand parity = emitter.variable(lowering.cursors[ring].parity);
  emitter.emit({.opcode = Opcode::BarrierWait,
                .in = {full_barrier(lowering, ring, own_warpgroup(lowering.context)),
                       emitter.apply(Fn::Xor, parity, head_start)}});
  emitter.assign(lowering.cursors[ring].parity, emitter.apply(Fn::Xor, parity, 1));
}

/// The ring of turns is the last.
void pass_turn(RoleLowering& lowering, int turns) {
  Emitter& emitter = lowering.emitter;
  for (int ring = 0; ring < turns; ++ring) {
    const RoleLowering::Cursor& cursor = lowering.cursors[ring];
    emitter.emit({.opcode = Opcode::StoreShared,
                  .in = {emitter.buffer_address(lowering.context.handover),
                         emitter.cast(emitter.variable(cursor.stage), u32), cursor.parity},
                  .guard = emitter.thread_lacks(kWarpgroupWarps * kLanes - 1),
                  .offset = kPlaceBytes * ring});
  }
  arrive_for_warp(emitter, full_barrier(lowering, turns, other_warpgroup(lowering)));
}

}  // namespace

void initialize_rings(KernelContext& context) {
  Emitter& emitter = context.emitter;
  const Schedule& schedule = context.schedule;
  std::vector<int> with_barriers;
  for (const Ring& ring : schedule.rings) {
    const bool needs_them = schedule.has_producer() || ring.has_tensor_copies;
    if (needs_them) with_barriers.push_back(count(context.ring_barriers));
    context.ring_barriers.push_back(needs_them ? emitter.add_buffer(2 * kBarrierBytes * ring.stages, kBarrierBytes)
                                               : -1);
  }
  if (with_barriers.empty()) return;
  if (schedule.crews > 1) context.handover = emitter.add_buffer(kPlaceBytes * count(schedule.rings));
  emitter.branch(emitter.apply(Fn::Eq, emitter.thread_id(), 0), [&] {
    const Operand is_paired =
        schedule.pairs ? emitter.apply(Fn::Eq, emitter.special(thread::Special::ClusterSize), 2) : kFalse;
    for (const int ring : with_barriers) initialize_ring(context, ring, is_paired);
    emitter.emit({.opcode = schedule.has_producer() ? Opcode::BarrierInitFence : Opcode::ProxyFence});
  });
  // The first warp issues TMA at once. The others wait on a barrier only after the block has met.
  if (!schedule.has_producer()) emitter.emit({.opcode = Opcode::WarpSync});
}

std::vector<int> buffers_of_rings(const KernelContext& context) {
  std::vector<int> buffers = context.ring_barriers;
  buffers.push_back(context.handover);
  for (int buffer = 0; buffer < count(context.schedule.buffers); ++buffer) {
    if (context.schedule.buffers[buffer].ring != kNoRing) buffers.push_back(buffer);
  }
  return buffers;
}

Operand own_warpgroup(const KernelContext& context) {
  return context.emitter.apply(Fn::Shr, context.uniform_thread, ceil_log2(kWarpgroupWarps * kLanes));
}

void start_cursors(RoleLowering& lowering, bool is_producer) {
  Emitter& emitter = lowering.emitter;
  // The producer starts on the other parity, so that its first lap finds every stage free.
  for (int ring = 0; ring < count(lowering.context.schedule.rings); ++ring) {
    lowering.cursors.push_back(
        {emitter.variable(imm32(0)), emitter.variable(imm_u32(is_producer ? 1 : 0)), emitter.variable(imm32(0))});
  }
  if (is_producer || lowering.context.schedule.crews == 1) return;
  // The second crew gives the first its first turn.
  emitter.branch(emitter.apply(Fn::Ne, own_warpgroup(lowering.context), 0),
                 [&] { pass_turn(lowering, count(lowering.cursors) - 1); });
}

Operand full_barrier(RoleLowering& lowering, int ring, Operand stage) {
  Emitter& emitter = lowering.emitter;
  return emitter.apply(Fn::Add, emitter.buffer_address(lowering.context.ring_barriers[ring]),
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

void lower(RoleLowering& lowering, const Op& op, action::Acquire acquire) {
  const int ring = acquire.ring;
  lowering.define(op.result(), has_producer(lowering) ? wait_for_stage(lowering, ring, false)
                                                      : stage_in(lowering, ring, lowering.cursors[ring].other_end));
}

void lower(RoleLowering& lowering, const Op& op, action::Publish publish) {
  Emitter& emitter = lowering.emitter;
  const int ring = publish.ring;
  const RoleLowering::Cursor& cursor = lowering.cursors[ring];
  if (has_producer(lowering)) {
    const Operand barrier = full_barrier(lowering, ring, stage_in(lowering, ring, cursor.stage));
    if (ring_at(lowering, ring).has_thread_copies) emitter.emit({.opcode = Opcode::CopyAsyncArrive, .in = {barrier}});
    arrive_for_warp(emitter, barrier);
    return advance_cursor(lowering, ring);
  }
  // An empty group keeps the count that each Meet waits by.
  if (lowering.context.counts_groups) emitter.emit({.opcode = Opcode::CopyAsyncCommit});
  if (has_barriers(lowering, ring)) {
    emitter.branch(emitter.both(lowering.is_warp(0), lowering.scalar(op.operands[0])), [&] {
      arrive_for_warp(emitter, full_barrier(lowering, ring, stage_in(lowering, ring, cursor.other_end)));
    });
  }
  advance(lowering, ring, cursor.other_end);
}

void lower(RoleLowering& lowering, const Op& op, action::Await await) {
  const Ring& ring = ring_at(lowering, await.ring);
  lowering.define(op.result(), wait_for_stage(lowering, await.ring, true));
  if (has_producer(lowering) && ring.needs_proxy_fence) lowering.emitter.emit({.opcode = Opcode::ProxyFence});
  advance_cursor(lowering, await.ring);
}

void lower(RoleLowering& lowering, const Op&, action::Peek peek) { wait_for_stage(lowering, peek.ring, true); }

void lower(RoleLowering& lowering, const Op&, action::Recheck recheck) {
  lowering.emitter.emit({.opcode = Opcode::BarrierWait, .in = lowering.cursors[recheck.ring].awaited});
}

void lower(RoleLowering& lowering, const Op&, action::Release release) {
  Emitter& emitter = lowering.emitter;
  const int ring = release.ring;
  const Operand oldest = lowering.cursors[ring].other_end;
  const Operand barrier = empty_barrier(lowering, ring, stage_in(lowering, ring, oldest));
  const bool is_by_threads = ring_at(lowering, ring).is_released_by_threads;
  if (is_by_threads) emitter.emit({.opcode = Opcode::BarrierArrive, .in = {barrier}});
  if (lowering.context.schedule.pairs) {
    // Either block's producer may write this stage, so lane i tells block i, unless all threads have.
    const Operand lane = emitter.apply(Fn::And, emitter.thread_id(), kLanes - 1);
    Operand tells = emitter.apply(Fn::Lt, lane, emitter.special(thread::Special::ClusterSize));
    if (is_by_threads)
      tells = emitter.apply(Fn::And, tells, emitter.apply(Fn::Ne, lane, emitter.special(thread::Special::ClusterRank)));
    emitter.emit({.opcode = Opcode::WarpSync});
    emitter.emit({.opcode = Opcode::BarrierArrive, .in = {barrier, lane}, .guard = tells});
  } else if (!is_by_threads) {
    arrive_for_warp(emitter, barrier);
  }
  advance(lowering, ring, oldest);
}

void lower(RoleLowering& lowering, const Op&, action::Open open) {
  Emitter& emitter = lowering.emitter;
  const RoleLowering::Cursor& cursor = lowering.cursors[open.ring];
  // Threads may have written that memory as another buffer.
  if (ring_at(lowering, open.ring).has_tensor_copies) emitter.emit({.opcode = Opcode::ProxyFence});
  touch_buffers(lowering, open.ring, {.writes = true});
  // Only mbarriers remember how far the ring got before.
  if (!has_barriers(lowering, open.ring)) emitter.assign(cursor.stage, imm32(0));
  emitter.assign(cursor.other_end, cursor.stage);
}

void lower(RoleLowering& lowering, const Op&, action::Meet meet) {
  Emitter& emitter = lowering.emitter;
  const Ring& ring = ring_at(lowering, meet.ring);
  if (ring.has_thread_copies) {
    emitter.emit({.opcode = Opcode::CopyAsyncWait, .amount = meet.pending});
    if (ring.needs_proxy_fence) emitter.emit({.opcode = Opcode::ProxyFence});
  }
  emitter.emit(block_barrier(lowering.context.schedule));
}

void lower(RoleLowering& lowering, const Op& op, action::Land land) {
  if (ring_at(lowering, land.ring).has_thread_copies) lower(lowering, op, action::Meet{land.ring, land.pending});
}

void lower(RoleLowering& lowering, const Op&, action::Free) {
  lowering.emitter.emit(block_barrier(lowering.context.schedule));
}

void lower(RoleLowering& lowering, const Op&, action::Close close) {
  touch_buffers(lowering, close.ring, {.is_past = true});
}

void lower(RoleLowering& lowering, const Op&, action::TakeTurn take) {
  Emitter& emitter = lowering.emitter;
  wait_for_turn(lowering, take.turns, imm_u32(0));
  for (int ring = 0; ring < take.turns; ++ring) {
    const RoleLowering::Cursor& cursor = lowering.cursors[ring];
    const Operands place = emitter.fresh(u32, 2);
    emitter.emit({.opcode = Opcode::LoadShared,
                  .out = place,
                  .in = {emitter.buffer_address(lowering.context.handover)},
                  .offset = kPlaceBytes * ring});
    // The assembler then knows that they are uniform.
    const auto agreed = [&](Operand value) { return emitter.shuffle(Opcode::ShuffleIndex, value, imm_u32(0)); };
    emitter.assign(cursor.stage, emitter.cast(agreed(place[0]), i32));
    emitter.assign(cursor.other_end, cursor.stage);
    emitter.assign(cursor.parity, agreed(place[1]));
  }
  // All must have read the places before the first thread writes the next.
  emitter.emit(block_barrier(lowering.context.schedule));
}

void lower(RoleLowering& lowering, const Op&, action::PassTurn pass) { pass_turn(lowering, pass.turns); }

void lower(RoleLowering& lowering, const Op& op, action::Launch launch) {
  const int ring = launch.turns;
  launch_wgmmas(lowering, op, [&](const Emitter::Action& issue) {
    if (ring == kNoRing) return issue();
    wait_for_turn(lowering, ring, other_warpgroup(lowering));
    issue();
    lowering.emitter.emit({.opcode = Opcode::BarrierArrive,
                           .in = {full_barrier(lowering, ring, other_warpgroup(lowering))},
                           .guard = lowering.emitter.is_first_lane()});
  });
}

}  // namespace tw::cuda
