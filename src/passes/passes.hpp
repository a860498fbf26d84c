// Each pass returns a new function. pipeline.cpp puts them in order.
#pragma once

#include "analysis/facts.hpp"
#include "ir/ir.hpp"

namespace tw::passes {

/// Redoes in 64 bits the signed sums and products that flow into an address, and, for each access, the comparisons of
/// its mask that bound a term of its address. Other uses of the same values still wrap. Afterwards every AddPtr takes
/// an i64.
ir::Function make_offsets_exact(const ir::Function& function);

/// Computes on f16, bf16 and fp8 in f32, with explicit casts.
ir::Function promote_narrow_floats(const ir::Function& function);

/// Folds constants and identities, delays broadcasts, merges equal operations and hoists invariant ones.
ir::Function simplify(const ir::Function& function);

/// Folds the comparisons and divisions whose outcome the ranges of their operands decide.
ir::Function fold_by_ranges(const ir::Function& function);

/// Where an index such as `program_id * 1024 + iota` is divided, it matters that it cannot wrap and turn negative. This
/// asks whether the grid is short enough for that, and bounds the ProgramIds. Empty if it changes nothing.
std::optional<ir::Function> bound_program_ids(const ir::Function& function, Facts& facts);

/// Drops the operations and carried values that no store, atomic or other effect depends on.
ir::Function remove_dead_code(const ir::Function& function);

/// Turns each While that steps a counter evenly towards an unchanging bound into a For.
ir::Function raise_counted_loops(const ir::Function& function);

/// Rewrites the integers and pointers that a For advances evenly as start + iteration x step. A tile that advances by
/// uneven scalar steps becomes its start plus a carried scalar.
ir::Function solve_inductions(const ir::Function& function);

/// Where a tile of indices or pointers passes through control flow, and is always one of a few formulas, passes the
/// formulas' scalars instead.
ir::Function carry_formulas(const ir::Function& function);

/// Where each iteration of a For loads a matrix for the next one, has each load its own instead.
ir::Function undo_prefetches(const ir::Function& function);

}  // namespace tw::passes
