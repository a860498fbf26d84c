// Scheduled IR: one function of tile IR for each role, a range of warps with a job of its own. It adds operations on
// shared buffers, a layout for each tile that is held in registers, and a feed for each copy.
#pragma once

#include <map>
#include <memory>

#include "analysis/order.hpp"
#include "cuda/layout/shared_layout.hpp"
#include "cuda/schedule/access_plan.hpp"
#include "cuda/schedule/actions.hpp"
#include "cuda/schedule/tensor_map.hpp"
#include "cuda/target.hpp"
#include "cuda/thread/passes.hpp"
#include "ir/flow.hpp"

namespace tw::cuda {

struct SharedTile {
  OperandLayout layout;
  int stages = 1;
  int ring = kNoRing;
};

struct Ring {
  int stages = 1;
  bool is_resident = false;   ///< Its tile is loaded once for the work that uses it, not for each iteration of a loop.
  bool passes_turns = false;  ///< It has no data and no producer: its two barriers are two warpgroups'.
  bool has_tensor_copies = false;
  bool has_thread_copies = false;  ///< cp.async may fill it.
  bool needs_proxy_fence = false;  ///< cp.async may fill a buffer of it that TMA or wgmma touches too.
  /// Each consumer thread releases a stage, not one lane for its warp. That is where threads both write and read it:
  /// compute-sanitizer does not carry the order of a warp's own barrier on through an mbarrier.
  bool is_released_by_threads = false;
};

/// How a Copy fills its stage. Each way falls back on the next, tile by tile, where its provisos fail.
struct Feed {
  /// How often the threads' way runs, which decides how much code and how many registers it may take.
  enum class Use : std::uint8_t { Seldom, AtEdges, Always };

  std::optional<TensorAccess> tensor;
  Use use = Use::Always;
  VectorPlan vectors;
  RowRuns rows;                    ///< For cp.async.
  bool is_async = false;           ///< The threads' way is cp.async. Else it is through their registers.
  bool meets_async_proxy = false;  ///< TMA or wgmma touches the buffer, so what threads write needs a proxy fence.
  std::string description;
};

/// When a kernel lets the next one start.
enum class Admission : std::uint8_t { BeforeWait, AfterWait, AtEnd };

/// How the blocks of a persistent kernel share out its programs, in rounds.
enum class ProgramOrder : std::uint8_t {
  Plain,         ///< A block runs the program of its own number, and then every `Blocks`-th, x fastest.
  BackAndForth,  ///< Every other round is dealt out backwards.
  InBands,       ///< That, and a round takes a few values of x from many rows of the grid.
};

struct Role {
  Role(std::string role_name, ir::Function code, Facts& facts, int first, int warp_count);

  std::string name;
  ir::Function function;
  analysis::IndexAnalysis analysis;
  ir::Uses uses;
  int first_warp;
  int warps;          ///< In all the blocks of the program.
  int registers = 0;  ///< What its threads ask for when they start; 0 to keep what they have.
  /// By value. A tile that has none is computed, or loaded, in the layout of each of its users.
  std::vector<std::optional<Layout>> homes;
  /// By value: whether it takes its layout from a dot.
  std::vector<bool> from_dot;
  /// The layout in which a Store, Reduce or Scan takes its operands.
  std::map<const ir::Op*, Layout> operand_layouts;
  std::map<const ir::Op*, Feed> feeds;
};

struct Schedule {
  Target target;
  /// The consumers, or the only role, first; then the producer. With a producer the kernel is persistent.
  std::vector<std::unique_ptr<Role>> roles;
  /// What the warps of the first role run before they wait for the earlier kernel. It only prefetches. It may be null.
  std::unique_ptr<Role> prelude;
  std::vector<SharedTile> buffers;
  std::vector<Ring> rings;
  int stages = 0;  ///< Those of the deepest ring; 0 if there is none.
  /// The compiled code must let this many share a multiprocessor; 0 leaves that to the assembler.
  int blocks_per_multiprocessor = 0;
  int blocks = 1;      ///< Those of a cluster that run each program together.
  int crews = 1;       ///< Copies of the consumers, which take a block's programs in turn.
  bool pairs = false;  ///< Two persistent blocks share the tiles that both need.
  ProgramOrder order = ProgramOrder::Plain;
  bool is_dependent_launch = false;
  Admission admission = Admission::AtEnd;
  std::vector<std::string> constant_tensors;  ///< The parameters that it may read before it waits.
  int min_blocks = 0;                         ///< The author's hint.
  /// Dots put all their warps on rows, because a result is reduced along its rows or feeds another dot.
  bool rows_stay_in_warps = false;
  bool has_dots = false;
  bool chains_dots = false;
  thread::LoadBudget load_budget;
  Remarks remarks;
  std::string candidates;  ///< A line for each, with its traits.

  bool has_producer() const { return roles.size() > 1; }
  int threads() const { return (roles.back()->first_warp + roles.back()->warps) * kLanes / blocks; }
};

/// `max_stages` caps the depth of rings; 0 turns them off.
Schedule make_schedule(const ir::Function& function, Facts& facts, const CodegenOptions& options, const Target& target,
                       int max_stages);

/// Whether a load of `function` reads only the schedule's constant tensors.
bool reads_constant_tensor(const Schedule& schedule, const ir::Function& function, analysis::IndexAnalysis& analysis,
                           const ir::Op& load);

std::string print(const Schedule& schedule);

}  // namespace tw::cuda
