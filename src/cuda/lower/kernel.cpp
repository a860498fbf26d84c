// The frame round the roles: which program a block runs, which warps run which role, and the rings' barriers.
#include <algorithm>

#include "cuda/lower/cluster.hpp"
#include "cuda/lower/program_order.hpp"
#include "cuda/lower/rings.hpp"

namespace tw::cuda {
namespace {

using namespace ir;
using thread::Special;

constexpr int kRoleBarrier = 1;

void lower_persistent_role(KernelContext& context, Role& role, bool is_producer) {
  Emitter& emitter = context.emitter;
  RoleLowering lowering(context, role);
  if (role.registers > 0)
    emitter.emit({.opcode = is_producer ? Opcode::ShrinkRegisters : Opcode::GrowRegisters, .amount = role.registers});
  start_cursors(lowering, is_producer);
  const int crews = is_producer ? 1 : context.schedule.crews;
  const Operand crew = crews > 1 ? own_warpgroup(context) : imm_u32(0);
  if (crews > 1) emitter.split_into_crews(emitter.apply(Fn::Ne, crew, 0), buffers_of_rings(context));
  ProgramWalk programs(emitter, context.schedule.order, crews, crew);
  emitter.loop([&] {
    emitter.break_if(programs.is_over());
    const ProgramIds ids = programs.ids();
    lowering.lower_program(
        ids, is_producer && context.schedule.pairs ? std::optional(partner_of(emitter, ids)) : std::nullopt);
    emitter.set_loc(role.function.loc);
    if (!is_producer) emitter.touch({.kind = thread::Effect::Kind::ProgramEnd});
    programs.advance();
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
        ProgramWalk programs(emitter, context.schedule.order);
        emitter.branch(emitter.negation(programs.is_over()), [&] { lower_prelude(context, programs.ids()); });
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
