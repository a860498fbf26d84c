// Scheduled IR: one function of tile IR for each role, a range of warps with a job of its own. It adds operations on
// shared buffers, and a layout for each tile that is held in registers.
#pragma once

#include <map>
#include <memory>

#include "analysis/index_analysis.hpp"
#include "cuda/layout/shared_layout.hpp"
#include "ir/builder.hpp"
#include "ir/flow.hpp"
#include "target/options.hpp"

namespace tw::cuda {

/// The `code` of a Target operation. `axis` holds the number of its buffer or ring.
enum class Action : std::uint8_t {
  Stash,  ///< (tile): writes a buffer, with zeros in the padding. The result is the tile, in shared memory.
  View,   ///< (i32 stage): the tile that is in that stage of a buffer.
  Copy,   ///< (pointer, mask, other, i32 stage, bool): if that is true, starts a Load into that stage of a buffer.

  // A ring hands stages from the producer to the consumers and back, in order. Each side keeps its own place in it.
  Acquire,  ///< Waits until the next stage is free, and gives its number.
  Publish,  ///< Hands that stage over, to be used once its copies have landed.
  Await,    ///< Waits until the next stage is full, and gives its number.
  Peek,     ///< Waits likewise, but stays where it is.
  Recheck,  ///< Waits again for the stage that was awaited last, which passes at once.
  Release,  ///< Frees the oldest stage that was awaited.

  // Without roles, every thread copies and every thread computes.
  Reserve,  ///< Starts the life of a buffer, and orders the program's earlier writes before the copies.
  Commit,   ///< Closes a group of copies.
  Collect,  ///< Waits until at most `axis` groups are under way in every thread, and orders all earlier reads.
  Retire,   ///< Ends the life of a buffer.

  /// (tiles...): starts the dots whose sums these are, in this order. With a ring, warpgroups take turns at it.
  Launch,
  /// (tiles...): waits until at most `axis` dots are under way. The tiles are their sums.
  Settle,

  Warm,  ///< (pointer, mask): asks for those elements to be brought into L2.
};

/// The `code` of a Dot that runs in the background, on its own accumulator.
inline constexpr int kBackgroundDot = 1;
/// The `code` of a Dot that does nothing until its Launch.
inline constexpr int kLaunchedDot = 2;

/// The `axis` of a Warm, which says where it stands.
inline constexpr int kBeforeLoop = 0;
inline constexpr int kIterationAhead = 1;

inline constexpr int kNoRing = -1;

inline bool is_action(const ir::Op* op, Action action) {
  return op != nullptr && op->kind == ir::OpKind::Target && op->attrs.code == static_cast<int>(action);
}

ir::Values build_action(ir::Builder& builder, Action action, int number, ir::Values operands = {},
                        const std::vector<ir::Type>& results = {});

struct SharedTile {
  OperandLayout layout;
  int stages = 1;
  int ring = kNoRing;
};

struct Ring {
  int stages = 1;
  bool is_resident = false;   ///< Its tile stays for a whole loop, so it needs two stages at most.
  bool passes_turns = false;  ///< It has no data and no producer: its two barriers are two warpgroups'.
};

struct Role {
  Role(std::string role_name, ir::Function code, Facts& facts, int first, int warp_count);

  std::string name;
  ir::Function function;
  analysis::IndexAnalysis analysis;
  ir::Uses uses;
  int first_warp;
  int warps;  ///< In all the blocks of the program.
  /// By value. A tile that has none is computed, or loaded, in the layout of each of its users.
  std::vector<std::optional<Layout>> homes;
  /// By value: whether it takes its layout from a dot.
  std::vector<bool> from_dot;
  /// The layout in which a Store, Reduce or Scan takes its operands.
  std::map<const ir::Op*, Layout> operand_layouts;
};

struct Target {
  int arch = 80;
  bool is_hopper = false;  ///< May use TMA, wgmma and roles.
  int shared_limit = 0;    ///< For one block.

  static Target of(int arch, const CodegenOptions& options);
};

struct Schedule {
  Target target;
  /// The consumers, or the only role, first; then the producer. With a producer the kernel is persistent.
  std::vector<std::unique_ptr<Role>> roles;
  std::vector<SharedTile> buffers;
  std::vector<Ring> rings;
  int stages = 0;  ///< 0 if no loop is pipelined.
  int blocks_per_multiprocessor = 1;
  int blocks = 1;  ///< Those of a cluster that run each program together.
  /// Dots put all their warps on rows, because a result is reduced along its rows or feeds another dot.
  bool rows_stay_in_warps = false;
  Remarks remarks;

  bool has_producer() const { return roles.size() > 1; }
};

/// `max_stages` caps the depth of pipelines; 0 turns them off.
Schedule make_schedule(const ir::Function& function, Facts& facts, const CodegenOptions& options, const Target& target,
                       int max_stages);

std::string print(const Schedule& schedule);

}  // namespace tw::cuda
