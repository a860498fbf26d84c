// A layout's table, and the checks that the block-sparse operators share.
#pragma once

#include "runtime/plans/operator.hpp"
#include "tilewright/block_sparse.hpp"

namespace tw::ops::sparse {

/// The lists of a table, in order. kernels/block_sparse.tc has the terms.
enum class List : std::uint8_t {
  RowStarts,
  ColumnStarts,
  ColumnOfBlock,  ///< By rows, an entry is its block.
  BandOfBlock,
  RowOfEntry,  ///< This and the next go by columns.
  BlockOfEntry,
  RunStarts,  ///< The first block of each run, and then -1.
};

/// How far apart the blocks of a run lie, and how many columns it has.
std::int64_t pitch_of(std::int64_t block);
std::int64_t run_width(std::int64_t block);

/// A layout whose table has a size that fits it.
class CheckedLayout {
 public:
  CheckedLayout(const Stream& its_stream, const BlockLayout& layout);

  const Stream& stream;
  TensorView table;
  std::int64_t block;
  std::int64_t heads = 0;
  std::int64_t rows = 0;  ///< Of blocks, as are the columns.
  std::int64_t columns = 0;
  std::int64_t blocks = 0;

  Arg list(List which) const;
  /// The arguments for BANDS.
  void append_bands(std::vector<Arg>& args, bool are_columns) const;

  /// Each of these throws a CallError that names the tensor.
  void require_tensor(const TensorView& tensor, DType type, const Dims& shape, std::string_view name) const;
  void require_sparse(const TensorView& tensor, DType type, std::int64_t batches, std::string_view name) const {
    require_tensor(tensor, type, {batches, blocks, block, block}, name);
  }
  void require_output(const TensorView& output, std::string_view name,
                      std::span<const std::pair<std::string_view, TensorView>> inputs) const;
};

/// It must have four axes, sides that the kernels can count, and a type that they take.
void require_float_matrices(const TensorView& tensor, std::string_view name);

/// Lists it for `run_operator`.
template <class Add>
void describe(const BlockLayout& layout, const Add& add) {
  const auto& [table, shape, block] = layout;
  add("table", table);
  add("the layout's shape", shape);
  add("block", block);
}

}  // namespace tw::ops::sparse
