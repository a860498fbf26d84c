// Decides where each tile is computed. A *root* is an operation that becomes a loop nest; most tiles are computed a
// vector at a time inside the nest of the root that uses them, and never exist as a whole.
#pragma once

#include <unordered_map>

#include "analysis/index_analysis.hpp"

namespace tw::cpu {

enum class Placement : std::uint8_t {
  Inline,  ///< Computed wherever it is used.
  Kept,    ///< Computed in the nest of its first user, and kept in scratch for the later ones.
  Stored,  ///< Put into scratch where it is defined.
};

class Schedule {
 public:
  Schedule(const ir::Function& function, analysis::IndexAnalysis& analysis);

  Placement placement(const ir::Value* tile) const { return tiles_[tile->id].placement; }

  /// The tiles that the nest of `root` keeps. Apart from extents of 1, each has the nest's shape.
  std::vector<const ir::Value*> kept_by(const ir::Op& root) const;

  /// Whether it follows from coordinates and scalars alone, and so can be computed anywhere.
  bool is_index(const ir::Value* tile) const { return tiles_[tile->id].is_index; }

 private:
  /// Any number of uses, told from the earliest root among them.
  struct Use {
    int root = 0;           ///< Its position in the block that defines the tile.
    bool once = false;      ///< Its nest reads each element once, so it can compute it there.
    bool straight = false;  ///< And at the nest's own coordinates.
    bool shared = false;    ///< Later roots use the tile too.
    int unrolled = -1;      ///< An axis of the tile that each step goes through wholly.

    Use merged(const std::optional<Use>& other) const;
  };

  struct Tile {
    Placement placement = Placement::Inline;
    bool is_index = false;
    bool is_table = false;
    int cost = 0;    ///< Of computing one element of an index tile afresh.
    int height = 0;  ///< Of the chain of operations that computes it.
    std::optional<Use> data;
    std::optional<Use> address;  ///< As pointers or a mask, whose forms may name any integer that they derive from.
  };
  using Role = std::optional<Use> Tile::*;

  void measure(const ir::Op& op);
  void plan(const ir::Block& block);
  bool is_read_through(const ir::Op& op) const;
  void place(const ir::Op& op, int position, const std::vector<int>& effects);
  void pass_through(const ir::Op& op, Role role);
  void use_operands(const ir::Op& op, Role role, const Use& by);
  void use(const ir::Value* value, const ir::Block& block, Role role, Use by);
  bool can_delay(const ir::Op& load, const Use& use, const std::vector<int>& effects);
  bool overwrites(const ir::Op& op, const ir::Op& load);
  bool updates_in_place(const ir::Op& store, const ir::Op& load);

  analysis::IndexAnalysis& analysis_;
  std::vector<Tile> tiles_;
  std::unordered_map<const ir::Block*, int> cursors_;  ///< The position being planned in each open block.
  std::unordered_map<const ir::Op*, std::vector<const ir::Value*>> kept_;
};

inline constexpr int kLookupEntries = 16;

/// The table of a Gather that is a *lookup*: one among so many floats, which fit in registers. Null for any other.
const ir::Value* table_of_lookup(const ir::Op& op);

/// Whether `op` only renames the coordinates of its operand.
bool is_view(const ir::Op& op);

}  // namespace tw::cpu
