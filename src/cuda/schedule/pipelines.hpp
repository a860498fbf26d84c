// Which loads can be started ahead of their uses, into shared memory.
#pragma once

#include "cuda/schedule/dot_plan.hpp"

namespace tw::cuda {

/// A tile that is loaded into a stage, and read from there.
struct Stream {
  const ir::Op* load;
  const ir::Op* first_dot;  ///< The first that multiplies it, or else the one that it stands nearest to.
  const ir::Op* first_use;  ///< These two stand directly in the load's block.
  const ir::Op* last_use;
  OperandLayout layout;
  const ir::Op* first_read = nullptr;  ///< The first use that is more than a change of shape.
  bool is_multiplied = true;
  /// No write and no acquire comes before it, so it may go by another proxy than the threads' own.
  bool may_use_tma = true;
  int buffer = -1;
};

/// A loop, and the streams of its iterations. They may stand under branches.
struct Pipeline {
  const ir::Op* loop;
  std::vector<Stream> streams;

  int stage_bytes() const;
  /// How many iterations it has, if that is a constant.
  std::optional<std::int64_t> trips() const;
  /// Whether it is known to end before a deep ring would pay.
  bool is_short() const { return trips().value_or(kLongTrips) < kLongTrips; }

  static constexpr std::int64_t kLongTrips = 8;
};

/// Who works out the addresses of later iterations.
enum class Fetcher : std::uint8_t {
  Producer,  ///< Other warps, which must be able to follow the program from its start on their own.
  Self,      ///< The same threads, which run that part of the loop some iterations ahead of the rest.
};

struct Pipelines {
  std::vector<Pipeline> loops;
  /// Operands that no loop can fetch ahead. They go straight to shared memory, as early as can be.
  std::vector<Stream> residents;
  /// Later writes that may overwrite what a producer reads to find its addresses.
  std::vector<const ir::Op*> late_writes;
  Remarks refusals;

  /// Null if the loop has none.
  const Pipeline* of(const ir::Op* loop) const;
  /// Null if the operation is no stream's load, in a loop or resident.
  const Stream* stream_of(const ir::Op* load) const;
  /// The bytes of an iteration of each loop that dots multiply.
  int operand_bytes() const;
};

Pipelines find_pipelines(const ir::Function& function, analysis::IndexAnalysis& analysis, const Target& target,
                         Fetcher fetcher, bool takes_loops);

/// The slot of the loop round `dot` that carries its sum, if nothing else looks at that sum before the loop ends.
std::optional<int> private_sum_slot(const ir::Op& dot, const ir::Op& loop, const ir::Uses& uses);

/// Whether every dot of the loop runs on that unit, straight from the stages.
bool multiplies_stages(const Pipeline& pipeline, DotUnit unit, const Target& target);

/// The slots of the loop's dots, if each can stay in flight across iterations: it reads both operands from a ring, and
/// nothing else looks at its sum until the loop ends. Else none.
std::vector<int> background_sums(const Pipeline& pipeline, const ir::Uses& uses, const Target& target);
/// Whether every loop has such dots.
bool stay_in_flight(const ir::Function& function, const Pipelines& pipelines, const Target& target);
/// If `op` starts the arm of a branch that reads the background dots of `body`: their results.
ir::Values sums_read_from(const ir::Op& op, const ir::Block* body);

}  // namespace tw::cuda
