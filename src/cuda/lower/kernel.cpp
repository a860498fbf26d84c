// The frame round the roles: which program a block runs, which warps run which role, and the rings' barriers.
#include <algorithm>

#include "cuda/lower/cluster.hpp"
#include "cuda/lower/rings.hpp"
#include "cuda/schedule/ring_depth.hpp"
#include "cuda/thread/interleave.hpp"

namespace tw::cuda {
namespace {

using namespace ir;
using thread::Special;

constexpr int kRegistersPerMultiprocessor = 65536;
constexpr int kRoleBarrier = 1;

/// Two blocks can share a ring if they take the same path through the producer, and each can tell what the other
/// fetches from program ids alone. Blocks that wait for other programs must stay free of each other.
bool can_pair(const Schedule& schedule) {
  int stage_bytes = 0;
  for (const SharedTile& buffer : schedule.buffers) stage_bytes += buffer.ring >= 0 ? buffer.layout.bytes() : 0;
  bool can = is_worth_pairing(stage_bytes, schedule.roles[0]->warps) && schedule.blocks_per_multiprocessor == 1;
  walk(schedule.roles[0]->function.body(), [&](const Op& op) { can = can && op.kind != OpKind::While; });
  const Function& producer = schedule.roles[1]->function;
  std::vector<bool> varies(producer.value_count());
  walk(producer.body(), [&](const Op& op) {
    const bool has_varying =
        std::any_of(op.operands.begin(), op.operands.end(), [&](const Value* v) { return varies[v->id]; });
    for (const Value* result : op.results) varies[result->id] = has_varying || op.kind == OpKind::ProgramId;
    if (is_control_flow(op)) can = can && op.kind != OpKind::While && !has_varying && op.results.empty();
    if (op.kind == OpKind::Load) can = can && !op.result()->type.is_scalar();
  });
  return can;
}

/// Brings x back inside the grid by carrying into y and z, as in a sum, which keeps everything in 32 bits.
void carry(Emitter& emitter, const Operands& place) {
  const Operand x = emitter.variable(place[0]);
  emitter.branch(emitter.apply(Fn::Ge, x, emitter.grid_extent(0)), [&] {
    Operand value = x;
    for (int axis = 0; axis < 2; ++axis) {
      const Operand over = emitter.apply(Fn::Div, value, emitter.grid_extent(axis));
      emitter.assign(place[axis],
                     emitter.apply(Fn::Sub, value, emitter.apply(Fn::Mul, over, emitter.grid_extent(axis))));
      value = emitter.apply(Fn::Add, place[axis + 1], over);
    }
    emitter.assign(place[2], value);
  });
}

/// The program just after `own` for the first block of a pair, and the one just before it for the second.
ProgramIds partner_of(Emitter& emitter, const ProgramIds& own) {
  const Operand is_first = emitter.apply(Fn::Eq, emitter.special(Special::ClusterRank), 0);
  Operand change = emitter.select(is_first, imm32(1), imm32(-1));
  ProgramIds partner;
  for (int axis = 0; axis < 3; ++axis) {
    const Operand moved = emitter.apply(Fn::Add, own[axis], change);
    const Operand wraps = emitter.apply(Fn::Ge, emitter.cast(moved, u32), emitter.grid_extent(axis));
    const Operand last = emitter.cast(emitter.apply(Fn::Sub, emitter.grid_extent(axis), 1), i32);
    partner[axis] = emitter.select(wraps, emitter.select(is_first, imm32(0), last), moved);
    change = emitter.select(wraps, change, imm32(0));
  }
  return partner;
}

/// A block runs the program of its own number, and then every `Blocks`-th, x fastest.
void lower_persistent_role(KernelContext& context, Role& role, bool is_producer) {
  Emitter& emitter = context.emitter;
  RoleLowering lowering(context, role);
  // The producer starts on the other parity, so that its first lap finds every stage free.
  for (int ring = 0; ring < count(context.rings); ++ring) {
    lowering.cursors.push_back(
        {emitter.variable(imm32(0)), emitter.variable(imm_u32(is_producer ? 1 : 0)), emitter.variable(imm32(0))});
  }
  const Operands place = {emitter.variable(emitter.special(Special::BlockX)), emitter.variable(imm_u32(0)),
                          emitter.variable(imm_u32(0))};
  emitter.loop([&] {
    carry(emitter, place);
    emitter.break_if(emitter.apply(Fn::Ge, place[2], emitter.grid_extent(2)));
    const ProgramIds ids = {emitter.cast(place[0], i32), emitter.cast(place[1], i32), emitter.cast(place[2], i32)};
    lowering.lower_program(ids,
                           is_producer && context.plan.pairs ? std::optional(partner_of(emitter, ids)) : std::nullopt);
    emitter.set_loc(role.function.loc);
    if (!is_producer) emitter.touch({.kind = thread::Effect::Kind::ProgramEnd});
    emitter.assign(place[0], emitter.apply(Fn::Add, place[0], emitter.special(Special::Blocks)));
  });
  // A block must outlive its partner's last arrival on its barriers.
  if (is_producer && context.plan.pairs) await_free_rings(lowering);
}

void initialize_rings(KernelContext& context) {
  Emitter& emitter = context.emitter;
  const Schedule& schedule = context.schedule;

  emitter.branch(emitter.apply(Fn::Eq, emitter.thread_id(), 0), [&] {
    const Operand is_paired =
        context.plan.pairs ? emitter.apply(Fn::Eq, emitter.special(Special::ClusterSize), 2) : kFalse;
    for (int ring = 0; ring < count(schedule.rings); ++ring) {
      const int stages = schedule.rings[ring].stages;
      const auto initialize = [&](int position, int arrivals, Operand guard) {
        emitter.emit({.opcode = Opcode::BarrierInit,
                      .in = {emitter.buffer_address(context.rings[ring].barriers)},
                      .guard = guard,
                      .amount = arrivals,
                      .offset = 8 * position});
      };
      // One lane of each warp arrives.
      if (schedule.rings[ring].passes_turns) {
        for (int group = 0; group < 2; ++group) initialize(group, schedule.roles[0]->warps / 2, kTrue);
        continue;
      }
      for (int stage = 0; stage < stages; ++stage) {
        initialize(stage, schedule.roles[1]->warps * (context.rings[ring].has_thread_copies ? 1 + kLanes : 1), kTrue);
        initialize(stages + stage, schedule.roles[0]->warps, emitter.negation(is_paired));
        initialize(stages + stage, 2 * schedule.roles[0]->warps, is_paired);
      }
    }
    emitter.emit({.opcode = Opcode::BarrierInitFence});
  });
  emitter.branch(emitter.apply(Fn::Eq, emitter.thread_id(), kLanes), [&] {
    for (int map = 0; map < count(context.plan.tensor_maps); ++map) {
      emitter.emit({.opcode = Opcode::TensorPrefetch, .index = map});
    }
  });
  // A cluster barrier that also ordered global memory would cost a microsecond.
  if (context.plan.pairs) emitter.emit({.opcode = Opcode::ClusterArrive});
  emitter.emit(
      {.opcode = context.plan.pairs ? Opcode::ClusterWait : Opcode::Barrier, .amount = emitter.kernel().threads});
  // A persistent kernel may be started while the one before it still ends, which hides all of the above.
  emitter.emit({.opcode = Opcode::AwaitEarlierKernel});
  context.plan.may_start_early = true;
}

void lower_roles(KernelContext& context) {
  Emitter& emitter = context.emitter;
  thread::Kernel& kernel = emitter.kernel();
  Role& consumer = *context.schedule.roles[0];
  Role& producer = *context.schedule.roles[1];
  kernel.min_blocks = context.schedule.blocks_per_multiprocessor;
  context.plan.pairs = can_pair(context.schedule);
  for (const Ring& ring : context.schedule.rings) context.rings.push_back({emitter.add_buffer(2 * 8 * ring.stages, 8)});
  const thread::Builder::Site opening = emitter.mark_site();

  // With two warpgroups of consumers an even share of the registers is too little for them.
  const bool moves_registers = consumer.warps > producer.warps;
  const auto produce = [&] {
    const thread::Builder::Site start = emitter.mark_site();
    lower_persistent_role(context, producer, true);
    if (moves_registers)
      emitter.at_site(start,
                      [&] { emitter.emit({.opcode = Opcode::ShrinkRegisters, .amount = context.producer_registers}); });
  };
  const auto consume = [&] {
    const int pool = kRegistersPerMultiprocessor / kernel.threads / 8 * 8 * (consumer.warps + producer.warps);
    const int share = (pool - context.producer_registers * producer.warps) / consumer.warps / 8 * 8;
    if (moves_registers) emitter.emit({.opcode = Opcode::GrowRegisters, .amount = share});
    lower_persistent_role(context, consumer, false);
    if (context.has_tensor_stores) emitter.emit({.opcode = Opcode::TensorStoreWait, .reads_only = true});
  };
  emitter.branch(emitter.apply(Fn::Ge, context.uniform_thread, std::int64_t{producer.first_warp} * kLanes), produce,
                 consume);
  // Only now is it known what fills each ring.
  emitter.at_site(opening, [&] { initialize_rings(context); });
  for (const KernelContext::RingMemory& ring : context.rings) {
    for (const auto& handover : ring.handovers) {
      if (ring.has_thread_copies)
        emitter.at_site(handover.first,
                        [&] { emitter.emit({.opcode = Opcode::CopyAsyncArrive, .in = {handover.second}}); });
    }
  }
}

void lower_single_role(KernelContext& context) {
  Emitter& emitter = context.emitter;
  const auto id = [&](Special block, int blocks, Special first) {
    const Operand own = emitter.apply(Fn::Div, emitter.special(block), blocks);
    return emitter.cast(emitter.apply(Fn::Add, own, emitter.special(first)), i32);
  };
  RoleLowering(context, *context.schedule.roles[0])
      .lower_program({emitter.cast(emitter.special(Special::BlockX), i32),
                      id(Special::BlockY, context.schedule.blocks, Special::FirstY),
                      id(Special::BlockZ, 1, Special::FirstZ)});
}

/// Sums whose old values nobody reads give the same memory in either order.
bool commute(const Role& role, const Op& a, const Op& b) {
  const auto only_adds = [&](const Op& op) {
    return op.kind == OpKind::Atomic && op.attrs.atomic == AtomicKind::Add && role.uses.users(op.result()).empty();
  };
  return only_adds(a) && only_adds(b) && a.result()->type.dtype == b.result()->type.dtype;
}

}  // namespace

void lower_kernel(const Schedule& schedule, thread::Kernel& kernel, LaunchPlan& plan, Remarks& remarks) {
  Role& first = *schedule.roles[0];
  kernel.name = first.function.name;
  kernel.arch = schedule.target.arch;
  kernel.threads = (schedule.roles.back()->first_warp + schedule.roles.back()->warps) * kLanes / schedule.blocks;
  kernel.blocks = plan.blocks = schedule.blocks;
  for (const Value* argument : first.function.body().args) kernel.params.push_back(argument->type.storage());

  Emitter emitter(kernel);
  emitter.set_loc(first.function.loc);
  for (const SharedTile& buffer : schedule.buffers) {
    emitter.add_buffer(buffer.stages * buffer.layout.bytes(), std::max(128, 8 * buffer.layout.swizzle_bytes()));
  }
  KernelContext context{schedule, emitter, plan, remarks,
                        emitter.shuffle(Opcode::ShuffleIndex, emitter.thread_id(), imm_u32(0))};
  if (schedule.has_producer()) {
    lower_roles(context);
  } else {
    lower_single_role(context);
  }
  emitter.finish();
  kernel.tensor_maps = count(plan.tensor_maps);

  thread::allocate_shared(kernel, emitter.effects());
  const auto conflict = [&](const Op& earlier, const Op& later) {
    return !commute(first, earlier, later) && first.analysis.may_alias(earlier.operands[0], later.operands[0]);
  };
  const thread::Instr barrier{.opcode = Opcode::Barrier,
                              .index = schedule.has_producer() ? kRoleBarrier : 0,
                              .amount = first.warps * kLanes / schedule.blocks};
  thread::place_barriers(kernel, emitter.effects(), conflict, barrier);
  thread::interleave_copies(kernel.code);
  if (schedule.blocks > 1) open_cluster(kernel);
}

}  // namespace tw::cuda
