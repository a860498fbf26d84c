#pragma once

#include "cuda/lower/tensor_copy.hpp"

namespace tw::cuda {

/// Fills a stage of a ring by TMA. Each way of fetching is for one whole warp to run, where `is_possible`.
class TensorLoad {
 public:
  /// Adds a map to the launch plan. `copy` is a Copy whose feed is TMA.
  TensorLoad(RoleLowering& lowering, const ir::Op& copy);

  const TensorAccess& access() const { return whole_.access(); }
  Operand is_possible(Whose whose = Whose::Own) const { return whole_.is_possible(whose); }
  void fetch_whole() const;

  /// Whether the blocks of a pair can each fetch half of a tile for both.
  bool can_share() const { return can_share_; }
  /// Whether this block has a partner, and `values` are the same for it.
  Operand partner_agrees(const std::vector<analysis::Poly>& values) const;
  void fetch_half() const;

  /// TMA takes over twice as long to fill in zeros as to fetch. So where an edge cuts the tile alike throughout `loop`,
  /// the tile may come in pieces, without those past the edge. This may add a map.
  void find_edge(const ir::Op& loop);
  /// Whether that leaves out a piece of this tile.
  Operand is_short() const;
  void fetch_to_edge() const;
  /// For `threads` threads, of which this is the u32 `own`.
  void clear_past_edge(Operand own, int threads) const;

 private:
  /// A corner within the tile.
  struct Box {
    int column;
    int row;
  };

  struct Edge {
    analysis::Bound bound;
    int piece;  ///< Along the bound's axis.
    TensorCopy tensor;
  };

  int rows() const { return shared_.space.shape()[1 - shared_.inner_axis]; }
  int columns() const { return shared_.space.shape()[shared_.inner_axis]; }
  int slabs() const { return ceil_div(columns(), shared_.slab_elements()); }
  std::vector<Box> boxes_of(const TensorCopy& tensor) const;
  int offset_of(Box box) const;

  bool cuts_columns() const { return edge_->bound.axis == shared_.inner_axis; }
  int side_at_edge() const { return cuts_columns() ? columns() : rows(); }
  Operand inside() const { return lowering_.clamped_limit(edge_->bound, side_at_edge()); }

  Operand destination() const;
  Operand barrier() const;
  void expect(int rows_of_slabs) const;
  thread::Instr load(const TensorCopy& tensor, Box box) const;

  RoleLowering& lowering_;
  Emitter& emitter_;
  const ir::Value* stage_;
  int buffer_;
  const OperandLayout& shared_;
  bool can_share_;
  TensorCopy whole_;
  std::optional<Edge> edge_;
};

/// Makes a Copy by `tensor` where that is possible, with no multicast, and else by threads.
void lower_copy_alone(RoleLowering& lowering, const ir::Op& copy, const TensorLoad& tensor);

}  // namespace tw::cuda
