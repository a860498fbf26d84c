// From scheduled IR to thread IR. RoleLowering walks one role's function and answers for its values; the functions
// below it each lower one family of operations.
#pragma once

#include "cuda/lower/exchange.hpp"
#include "cuda/schedule/schedule.hpp"
#include "target/launch_plan.hpp"

namespace tw::cuda {

/// What the roles of one kernel share.
struct KernelContext {
  const Schedule& schedule;
  Emitter& emitter;
  LaunchPlan& plan;
  Remarks& remarks;
  /// The number of the warp's first thread, got in a way that lets the assembler keep it in a uniform register.
  Operand uniform_thread;
  /// By ring: the buffer with the "full" mbarrier of each stage and then the "empty" ones, or -1. The schedule's buffer
  /// i is the kernel's buffer i.
  std::vector<int> ring_barriers;
  int handover = -1;           ///< The buffer in which a crew leaves the other its places in the rings.
  bool counts_groups = false;  ///< Some ring without a producer is filled by cp.async.
  int output_boxes = -1;       ///< The buffer through which warps store, once there is one.
  bool has_tensor_stores = false;
};

/// In a pair of blocks, whose program a scalar belongs to.
enum class Whose : std::uint8_t { Own, Partner };

using ProgramIds = std::array<Operand, 3>;

/// What is known of a comparison of integers.
struct Comparison {
  /// It tells whether the coordinate on an axis is that one.
  struct Match {
    int axis;
    analysis::Poly coordinate;
  };

  std::optional<analysis::Bound> bound;
  std::optional<Match> match;
};

/// The bits of a register's index along which an integer or a bool stays the same, and counts up by one.
struct RegisterRuns {
  Index constant = 0;
  Index counting = 0;
};

class RoleLowering {
 public:
  RoleLowering(KernelContext& shared, Role& lowered);

  KernelContext& context;
  Role& role;
  Emitter& emitter;

  /// Emits one program. Pure scalars are also worked out for the partner's, if one is given.
  void lower_program(const ProgramIds& ids, const std::optional<ProgramIds>& partner = {});

  /// Binds the arguments of a region of scalars, emits it, and gives its yields.
  Operands call(const ir::Block& region, const Operands& arguments);

  Operand scalar(const ir::Value* value, Whose whose = Whose::Own) const;
  /// This thread's element `at` of a tile in `layout`, converting or recomputing it if need be.
  Operand element(const ir::Value* value, const Layout& layout, Index at);
  Operand element(const analysis::Atom& atom, const Layout& layout, Index at);
  Tile tile(const ir::Value* value, const Layout& layout);
  /// The layout of a value that has a home; for a scalar, a copy in each thread.
  Layout layout_of(const ir::Value* value) const;
  /// Whether any element can be computed on its own, from scalars.
  bool is_formula(const ir::Value* value) const;

  /// Whether nothing changes what the load reads while the kernel runs.
  bool reads_constants(const ir::Op& load);

  void define(const ir::Value* value, Tile tile);
  void define(const ir::Value* value, Operand scalar);

  /// A uniform polynomial, as an i64.
  Operand evaluate(const analysis::Poly& poly, Whose whose = Whose::Own);
  /// A bound's limit as an i32 from 0 to `extent`.
  Operand clamped_limit(const analysis::Bound& bound, int extent);
  Operand holds(const std::vector<analysis::Proviso>& provisos, Whose whose = Whose::Own);

  /// Whether this is the role's warp of that number.
  Operand is_warp(int number);

  /// The address of a stage of one of the schedule's buffers.
  Operand stage_address(int buffer, Operand stage);
  /// The address of what a View or a Stash gives.
  Operand view_address(const ir::Value* view) const { return states_[view->id].scalar; }

  /// Add code before the innermost For, and after it for when it has run at all.
  void before_loop(const Emitter::Action& action) { emitter.at_site(loops_.back().start, action); }
  void after_loop(Emitter::Action action) { loops_.back().endings.push_back(std::move(action)); }

  void remark(std::string text);

  /// Variables that keep this role's places in a ring.
  struct Cursor {
    Operand stage;
    Operand parity;
    Operand other_end;  ///< The next stage to release; or, with no producer, the next to fill.
    Operands awaited;   ///< The barrier and the parity of the last Await.
  };
  std::vector<Cursor> cursors;
  /// While it is set, this lowers each Copy.
  std::function<void(const ir::Op&)> make_copy;
  /// Elements are being asked for as a tensor core's a. It decides only the order in which they are read.
  bool reads_left_operand = false;

 private:
  struct State {
    Operand scalar;
    std::optional<Operand> partner;  ///< Where it differs from `scalar`.
    /// The tile in its home, then in each other layout that was asked for.
    std::deque<Tile> tiles;
    thread::Builder::Site site = -1;  ///< Just after its definition.
    bool divides = false;             ///< A tile with no home that takes a division to work out.
    bool reads_stage = false;         ///< One that is worked out from shared memory.
    bool is_loaded_in_loop = false;
    int cost = 0;  ///< Of working out an element of one.
  };

  struct Loop {
    const ir::Op* op;
    thread::Builder::Site start;
    std::vector<Emitter::Action> endings;
  };

  void lower_block(const ir::Block& block);
  void lower(const ir::Op& op);
  void lower_scalar(const ir::Op& op);
  Operand compute(const ir::Op& op, Operands operands);
  /// False unless `op` is a step in the scaling of a dot in parts. The last step emits them all.
  bool try_scaling_in_parts(const ir::Op& op);
  Operand compute_element(const ir::Op& op, const Layout& layout, Index at);
  Operand compare_element(const ir::Op& op, const Layout& layout, Index at);
  Operand divide_element(const ir::Op& op, const Layout& layout, Index at);
  /// The bits of a register's index along which a tile of any type stays the same.
  Index uniform_bits(const ir::Value* value, const Layout& layout) const;
  const RegisterRuns& runs_of(const ir::Value* value, const Layout& layout);
  /// Worked out once. Unlike `element`, it may be asked for while the same tile is being put into registers.
  Operand formula_element(const ir::Value* value, const Layout& layout, Index at);
  Operand derive_element(const ir::Value* value, const Layout& layout, Index at);
  /// An element of a tile that is being broadcast.
  Operand spread_element(const ir::Value* value, const Layout& layout, Index at);
  void leave_to_users(const ir::Op& op);
  void note_cost(const ir::Op& op);
  /// Whether the innermost For leaves it as it is.
  bool is_invariant(const ir::Value* value) const;
  /// Adds code at an earlier place, as the user of the values that it asks for.
  void at_site(thread::Builder::Site site, const Emitter::Action& action);
  const Tile& held(const ir::Value* value, const Layout& layout);
  thread::Builder::Key key_of(const ir::Value* value, const Layout& layout, Index at);

  void lower_for(const ir::Op& op);
  void lower_while(const ir::Op& op);
  void lower_if(const ir::Op& op);
  std::vector<Tile> make_slots(const ir::Op& op);
  void bind_slots(const ir::Values& values, const std::vector<Tile>& slots);
  void assign_slots(const std::vector<Tile>& slots, const ir::Values& values);

  std::vector<State> states_;
  std::vector<unsigned> varying_axes_;
  std::vector<Loop> loops_;
  const ir::Op* dot_in_parts_ = nullptr;  ///< Until the end of its scaling.
  thread::Builder::Site user_site_ = -1;  ///< Just before the operation that is being lowered.
  std::optional<analysis::AccessOrder> order_;
  std::map<const ir::Op*, bool> constant_loads_;
  std::map<Layout, int> layout_numbers_;
  std::map<const ir::Value*, Comparison> comparisons_;
  std::map<std::pair<const ir::Value*, Index>, RegisterRuns> runs_;  ///< By value and a layout's register bits.
  ProgramIds ids_;
  std::optional<ProgramIds> partner_ids_;
};

// memory.cpp. `load` is a Load, or a Copy, whose first three operands are the same.
Tile load_tile(RoleLowering& lowering, const ir::Op& load, const Layout& layout);
/// The same where no bound along its rows is known to reach into the tile.
Tile load_uncut_tile(RoleLowering& lowering, const ir::Op& load, const Layout& layout);
/// Announces the load, makes it, and remarks on it.
Tile lower_load(RoleLowering& lowering, const ir::Op& load, const Layout& layout);
void store_tile(RoleLowering& lowering, const ir::Op& store, const Layout& layout, const Tile::Source& source);
void lower_store(RoleLowering& lowering, const ir::Op& store);

// atomics.cpp
void lower_atomic(RoleLowering& lowering, const ir::Op& atomic);

// staged_store.cpp. False, with nothing emitted, if the store does not suit that way.
bool try_staged_store(RoleLowering& lowering, const ir::Op& store);

// folds.cpp
void lower_reduce(RoleLowering& lowering, const ir::Op& op);
void lower_scan(RoleLowering& lowering, const ir::Op& op);

// rearrange.cpp: a Gather, or a Reshape that moves padding.
void lower_rearrangement(RoleLowering& lowering, const ir::Op& op);

// inline_ptx.cpp
void lower_inline_ptx(RoleLowering& lowering, const ir::Op& op);

// dot.cpp and wgmma.cpp
void lower_dot(RoleLowering& lowering, const ir::Op& dot);
/// The word of a tensor-core operand that starts at `at`, with zeros for the padding of k.
Operand fragment_word(RoleLowering& lowering, const ir::Op& dot, int side, const Layout& layout, Index at);
Tile lower_wgmma(RoleLowering& lowering, const ir::Op& dot);
/// Hands each element of the product to `take`, which has had one part before the next is started. Before a part,
/// `ready` is told of its first elements.
void lower_wgmma_in_parts(RoleLowering& lowering, const ir::Op& dot, const std::function<void(Index)>& ready,
                          const std::function<void(Index, Operand)>& take);
/// Announces that the dot reads those of its operands that were stashed.
void touch_stashes(RoleLowering& lowering, const ir::Op& dot);
/// Starts the dots of a Launch. It calls `in_turn` with the code that issues them, once their registers are ready.
void launch_wgmmas(RoleLowering& lowering, const ir::Op& launch, const std::function<void(Emitter::Action)>& in_turn);

// masked_sums.cpp. False, with nothing emitted, unless `op` masks a dot's sums in a way that scalars can test.
bool try_masking_sums(RoleLowering& lowering, const ir::Op& op);

// copy.cpp
void lower_copy(RoleLowering& lowering, const ir::Op& copy);

// steady_loop.cpp. It calls `emit_loop` for each version of a producer's For. False, with nothing emitted, if there is
// only one.
bool try_steady_loop(RoleLowering& lowering, const ir::Op& loop, const Emitter::Action& emit_loop);

// actions.cpp
void lower_action(RoleLowering& lowering, const ir::Op& op);

// kernel.cpp
/// The barrier for the threads that compute.
thread::Instr block_barrier(const Schedule& schedule);
void lower_kernel(const Schedule& schedule, thread::Kernel& kernel, LaunchPlan& plan, Remarks& remarks);

}  // namespace tw::cuda
