// The steps of scheduling, in the order in which schedule.cpp takes them.
#pragma once

#include "cuda/schedule/choice.hpp"

namespace tw::cuda {

/// Loads once what neighbouring elements of a tile would each load.
ir::Function thin_loads(const ir::Function& function, Facts& facts);
/// Makes one reduction of several sums that do not depend on each other.
ir::Function merge_reductions(const ir::Function& function);
/// Masks the loads of matrices where their indices wrap or are clamped, if nothing that is stored comes from there.
ir::Function mask_wrapped_edges(const ir::Function& function, Facts& facts);
/// Transposes the dots that suit wgmma better that way, and widens fp8 where there is no instruction for it.
ir::Function orient_dots(const ir::Function& function, const Target& target);

/// Gives each stream a buffer and a ring, and each ring its depth.
void plan_rings(Choice& choice, const Census& census, int hint, int max_stages, Schedule& schedule);

struct SplitRoles {
  ir::Function consumer;
  ir::Function producer;
};
SplitRoles split_roles(const ir::Function& function, const Pipelines& pipelines, Schedule& schedule);
ir::Function fetch_in_place(const ir::Function& function, analysis::IndexAnalysis& analysis, const Pipelines& pipelines,
                            const Schedule& schedule);

/// Sends through shared memory the operands of dots that are neither there already nor fit for registers.
ir::Function stash_operands(const ir::Function& function, Facts& facts, Schedule& schedule, const Choice& choice);

/// Whether the dot can run beside other work. It must not be one that already does.
bool can_be_launched(const ir::Op& dot, const Target& target);
/// Whether the loop's only dot starts from zero, on operands that it takes straight from the stages.
bool has_scaled_dot(const Pipeline& pipeline, const Target& target);
/// Whether a loop's body has so many sums, and a mask beside them, that two dots under way would spill registers.
bool is_crowded(const ir::Block& block, int warps);
/// Whether an operand is computed from another dot of its block.
bool follows_another_dot(const ir::Op& dot);

// These overlap the products with the work between them. The first three are for a producer's consumers.
ir::Function advance_dots(const ir::Function& consumer, const Schedule& schedule, int warps);
ir::Function defer_last_dots(const ir::Function& consumer, const Schedule& schedule, int warps);
ir::Function pair_scaled_dots(const ir::Function& consumer, const Target& target);
ir::Function launch_dots(const ir::Function& function, Schedule& schedule, Fetcher fetcher, int warps);
/// Has each of two crews wait for its turn at the rings, and pass it on.
ir::Function alternate_crews(const ir::Function& consumer, Schedule& schedule);

/// Before a pipelined loop, starts fetching into L2 the large tiles that are loaded after it.
ir::Function warm_epilogues(const ir::Function& consumer);
/// In a loop that loads, reduces and stores, starts fetching into L2 what the next iteration loads.
ir::Function warm_next_iterations(const ir::Function& function);
/// A function that only prefetches the first tiles that a program loads from constant tensors, where no load decides
/// their addresses. Empty if there are none.
std::optional<ir::Function> plan_prelude(const ir::Function& function, analysis::IndexAnalysis& analysis,
                                         Schedule& schedule);

void assign_layouts(Role& role, const Schedule& schedule);

/// Decides how each Copy goes, and what follows from that for the rings, the roles' registers and pairs.
void choose_feeds(Schedule& schedule);

ProgramOrder choose_program_order(const Schedule& schedule);

/// The tiles without a home that would read a stage after it has been given up.
ir::Values find_late_reads(const Role& role);
/// Throws an InternalError if a role breaks the protocol of the rings, or the prelude does more than prefetch.
void verify(const Schedule& schedule);

}  // namespace tw::cuda
