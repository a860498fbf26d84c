// The steps of scheduling, in the order in which schedule.cpp takes them.
#pragma once

#include "cuda/schedule/schedule.hpp"

namespace tw::cuda {

/// Transposes the dots that suit wgmma better that way, and widens fp8 where there is no instruction for it.
ir::Function orient_dots(const ir::Function& function, const Target& target);

/// A load that feeds a dot in each iteration of a loop, and can be started ahead of that iteration.
struct Stream {
  const ir::Op* load;
  const ir::Op* first_dot;
  const ir::Op* first_use;  ///< These two stand directly in the load's block, or are null for none.
  const ir::Op* last_use;
  OperandLayout layout;
  int buffer = -1;
};

struct Pipeline {
  const ir::Op* loop;
  std::vector<Stream> streams;
};

/// Who works out the addresses of later iterations.
enum class Fetcher : std::uint8_t {
  Producer,  ///< Other warps, which must be able to follow the program from its start on their own.
  Self,      ///< The same threads, from the iteration's number alone.
};

struct Pipelines {
  std::vector<Pipeline> loops;
  /// Loaded before one of the loops, for its dots alone. A producer fetches these too, while the program before ends.
  std::vector<Stream> residents;
  /// Later writes that may overwrite what a producer reads to find its addresses.
  std::vector<const ir::Op*> late_writes;
  Remarks refusals;

  /// Null if the loop has none.
  const Pipeline* of(const ir::Op* loop) const;
};

Pipelines find_pipelines(const ir::Function& function, analysis::IndexAnalysis& analysis, Fetcher fetcher);

/// The slot of the loop round `dot` that carries its sum, if nothing else looks at that sum before the loop ends.
std::optional<int> private_sum_slot(const ir::Op& dot, const ir::Op& loop, const ir::Uses& uses);

/// Gives each stream a buffer and a ring. Streams that first meet in one dot share a ring, and like loops share theirs.
void assign_rings(Pipelines& pipelines, Schedule& schedule);

struct SplitRoles {
  ir::Function consumer;
  ir::Function producer;
};
SplitRoles split_roles(const ir::Function& function, const Pipelines& pipelines, Schedule& schedule);

/// Pipelines the loops within one role: iteration i starts the copies of iteration i + stages - 1.
ir::Function prefetch_in_place(const ir::Function& function, const Pipelines& pipelines, Schedule& schedule);

/// Sends through shared memory the operands of dots that are neither there already nor fit for registers.
ir::Function stash_operands(const ir::Function& function, Facts& facts, Schedule& schedule);

/// Whether the dot can run beside other work. It must not be one that already does.
bool can_be_launched(const ir::Op& dot, const Target& target);
/// Whether an operand is computed from another dot of its block.
bool follows_another_dot(const ir::Op& dot);

// For consumers with chained dots: these two overlap the products with the work between them.
ir::Function defer_last_dots(const ir::Function& consumer, const Schedule& schedule, int warps);
ir::Function launch_dots(const ir::Function& consumer, Schedule& schedule, int warps);

/// Before a pipelined loop, starts fetching into L2 the large tiles that are loaded after it.
ir::Function warm_epilogues(const ir::Function& consumer);
/// In a loop that loads, reduces and stores, starts fetching into L2 what the next iteration loads.
ir::Function warm_next_iterations(const ir::Function& function);

void assign_layouts(Role& role, const Schedule& schedule);

}  // namespace tw::cuda
