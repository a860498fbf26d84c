// The frame round the roles: which program a block runs, which warps run which role, and the rings' barriers.
#include <algorithm>

#include "cuda/lower/cluster.hpp"
#include "cuda/lower/rings.hpp"

namespace tw::cuda {
namespace {

using namespace ir;
using thread::Special;

constexpr int kRoleBarrier = 1;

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
  if (role.registers > 0)
    emitter.emit({.opcode = is_producer ? Opcode::ShrinkRegisters : Opcode::GrowRegisters, .amount = role.registers});
  start_cursors(lowering, is_producer);
  const int crews = is_producer ? 1 : context.schedule.crews;
  const Operand crew = crews > 1 ? own_warpgroup(context) : imm_u32(0);
  if (crews > 1) emitter.split_into_crews(emitter.apply(Fn::Ne, crew, 0), buffers_of_rings(context));
  const Operand blocks = emitter.special(Special::Blocks);
  const Operand first = emitter.apply(Fn::Add, emitter.special(Special::BlockX), emitter.apply(Fn::Mul, crew, blocks));
  const Operands place = {emitter.variable(first), emitter.variable(imm_u32(0)), emitter.variable(imm_u32(0))};
  emitter.loop([&] {
    carry(emitter, place);
    emitter.break_if(emitter.apply(Fn::Ge, place[2], emitter.grid_extent(2)));
    const ProgramIds ids = {emitter.cast(place[0], i32), emitter.cast(place[1], i32), emitter.cast(place[2], i32)};
    lowering.lower_program(
        ids, is_producer && context.schedule.pairs ? std::optional(partner_of(emitter, ids)) : std::nullopt);
    emitter.set_loc(role.function.loc);
    if (!is_producer) emitter.touch({.kind = thread::Effect::Kind::ProgramEnd});
    emitter.assign(place[0], emitter.apply(Fn::Add, place[0], emitter.apply(Fn::Mul, blocks, crews)));
  });
  // A block must outlive its partner's last arrival on its barriers.
  if (is_producer && context.schedule.pairs) await_free_rings(lowering);
}

void lower_prelude(KernelContext& context, const ProgramIds& ids) {
  RoleLowering(context, *context.schedule.prelude).lower_program(ids);
  context.emitter.set_loc(context.schedule.prelude->function.loc);
}

/// For the block's first program. The consumers run it, so that it never holds up the producer.
void lower_persistent_prelude(KernelContext& context) {
  Emitter& emitter = context.emitter;
  emitter.branch(
      emitter.apply(Fn::Lt, context.uniform_thread, std::int64_t{context.schedule.prelude->warps} * kLanes), [&] {
        const Operands place = {emitter.variable(emitter.special(Special::BlockX)), emitter.variable(imm_u32(0)),
                                emitter.variable(imm_u32(0))};
        carry(emitter, place);
        emitter.branch(emitter.apply(Fn::Lt, place[2], emitter.grid_extent(2)), [&] {
          lower_prelude(context,
                        {emitter.cast(place[0], i32), emitter.cast(place[1], i32), emitter.cast(place[2], i32)});
        });
      });
}

void await_earlier_kernel(KernelContext& context) {
  const Admission admission = context.schedule.admission;
  if (admission == Admission::BeforeWait) context.emitter.emit({.opcode = Opcode::AdmitLaterKernel});
  context.emitter.emit({.opcode = Opcode::AwaitEarlierKernel});
  if (admission == Admission::AfterWait) context.emitter.emit({.opcode = Opcode::AdmitLaterKernel});
}

void lower_roles(KernelContext& context) {
  Emitter& emitter = context.emitter;
  const Schedule& schedule = context.schedule;
  const thread::Builder::Site prefetches = emitter.mark_site();
  // A cluster barrier that also ordered global memory would cost a microsecond.
  if (schedule.pairs) emitter.emit({.opcode = Opcode::ClusterArrive});
  emitter.emit({.opcode = schedule.pairs ? Opcode::ClusterWait : Opcode::Barrier, .amount = schedule.threads()});
  if (schedule.prelude) lower_persistent_prelude(context);
  // A persistent kernel may be started while the one before it still ends, which hides all of the above.
  await_earlier_kernel(context);

  Role& producer = *schedule.roles[1];
  emitter.branch(
      emitter.apply(Fn::Ge, context.uniform_thread, std::int64_t{producer.first_warp} * kLanes),
      [&] { lower_persistent_role(context, producer, true); },
      [&] {
        lower_persistent_role(context, *schedule.roles[0], false);
        if (context.has_tensor_stores) emitter.emit({.opcode = Opcode::TensorStoreWait, .reads_only = true});
      });
  emitter.at_site(prefetches, [&] {
    emitter.branch(emitter.apply(Fn::Eq, emitter.thread_id(), kLanes), [&] {
      for (int map = 0; map < count(context.plan.tensor_maps); ++map)
        emitter.emit({.opcode = Opcode::TensorPrefetch, .index = map});
    });
  });
}

void lower_single_role(KernelContext& context) {
  Emitter& emitter = context.emitter;
  const auto id = [&](Special block, int blocks, Special first) {
    const Operand own = emitter.apply(Fn::Div, emitter.special(block), blocks);
    return emitter.cast(emitter.apply(Fn::Add, own, emitter.special(first)), i32);
  };
  const auto ids = [&]() -> ProgramIds {
    return {emitter.cast(emitter.special(Special::BlockX), i32),
            id(Special::BlockY, context.schedule.blocks, Special::FirstY), id(Special::BlockZ, 1, Special::FirstZ)};
  };
  if (context.schedule.prelude) lower_prelude(context, ids());
  if (context.schedule.is_dependent_launch) await_earlier_kernel(context);
  RoleLowering lowering(context, *context.schedule.roles[0]);
  start_cursors(lowering, false);
  lowering.lower_program(ids());
}

/// Sums whose old values nobody reads give the same memory in either order.
bool commute(const Role& role, const Op& a, const Op& b) {
  const auto only_adds = [&](const Op& op) {
    return op.kind == OpKind::Atomic && op.attrs.atomic == AtomicKind::Add && role.uses.users(op.result()).empty();
  };
  return only_adds(a) && only_adds(b) && a.result()->type.dtype == b.result()->type.dtype;
}

}  // namespace

thread::Instr block_barrier(const Schedule& schedule) {
  return {.opcode = Opcode::Barrier,
          .is_per_crew = schedule.crews > 1,
          .index = schedule.has_producer() ? kRoleBarrier : 0,
          .amount = schedule.roles[0]->warps * kLanes / schedule.blocks};
}

void lower_kernel(const Schedule& schedule, thread::Kernel& kernel, LaunchPlan& plan, Remarks& remarks) {
  Role& first = *schedule.roles[0];
  kernel.name = first.function.name;
  kernel.arch = schedule.target.arch;
  kernel.threads = schedule.threads();
  kernel.min_blocks = schedule.has_producer()
                          ? schedule.blocks_per_multiprocessor
                          : std::min(schedule.min_blocks, schedule.target.blocks_with(0, kernel.threads, 0));
  kernel.blocks = plan.blocks = schedule.blocks;
  plan.pairs = schedule.pairs;
  plan.may_start_early = schedule.has_producer() || schedule.is_dependent_launch;
  for (const Value* argument : first.function.body().args) kernel.params.push_back(argument->type.storage());

  Emitter emitter(kernel, schedule.target);
  emitter.set_loc(first.function.loc);
  for (const SharedTile& buffer : schedule.buffers) {
    emitter.add_buffer(buffer.stages * buffer.layout.bytes(), std::max(128, 8 * buffer.layout.swizzle_bytes()));
  }
  KernelContext context{schedule, emitter, plan, remarks,
                        emitter.shuffle(Opcode::ShuffleIndex, emitter.thread_id(), imm_u32(0))};
  context.counts_groups = std::ranges::any_of(schedule.rings, &Ring::has_thread_copies);
  initialize_rings(context);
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
  thread::place_barriers(kernel, emitter.effects(), conflict, block_barrier(schedule));
  thread::optimize(kernel, schedule.load_budget);
  if (schedule.min_blocks > 0 && !schedule.has_dots) thread::sink_arithmetic(kernel);
  if (schedule.blocks > 1) open_cluster(kernel);
}

}  // namespace tw::cuda
