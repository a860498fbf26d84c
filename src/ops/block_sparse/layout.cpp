#include "ops/block_sparse/layout.hpp"

#include <algorithm>

#include "ops/matrices.hpp"
#include "ops/views.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw {
namespace ops::sparse {
namespace {

constexpr std::int64_t kListsOfBlocks = 5;
constexpr std::int64_t kMaxCount = std::int64_t{1} << 30;

void check_sizes(const Dims& shape, std::int64_t block) {
  constexpr std::int64_t kLongestBlock = 1 << 15;
  if (block < 1 || block > kLongestBlock) refuse("'block' is {}, but must be from 1 to {}", block, kLongestBlock);
  if (shape.rank() != 3 || std::ranges::min(shape) < 0) {
    refuse("'layout' has the shape {}, but must be [head, block row, block column]", to_string(shape));
  }
  const std::int64_t longer = std::max(shape[1], shape[2]);
  if (std::ranges::max(shape) > kMaxCount || shape[0] * longer > kMaxCount / block || product_of(shape) > kMaxCount) {
    refuse("'layout' has the shape {}, and the limit on its blocks, and on all heads' rows or columns, is {}",
           to_string(shape), kMaxCount);
  }
}

}  // namespace

std::int64_t pitch_of(std::int64_t block) { return static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(block)); }

std::int64_t run_width(std::int64_t block) { return std::max<std::int64_t>(pitch_of(block), 256); }

CheckedLayout::CheckedLayout(const Stream& its_stream, const BlockLayout& layout)
    : stream(its_stream), table(layout.table), block(layout.block) {
  check_sizes(layout.shape, block);
  heads = layout.shape[0];
  rows = layout.shape[1];
  columns = layout.shape[2];
  require_device(stream, table, "table");
  require_dtype(table, i32, "table");
  const std::int64_t listed = table.size() - heads * (rows + columns) - 2;
  blocks = listed / kListsOfBlocks;
  if (!table.is_contiguous() || listed < 0 || listed % kListsOfBlocks != 0 || blocks > heads * rows * columns) {
    refuse("'table' is not the contiguous table of a layout of the shape {}", to_string(layout.shape));
  }
}

Arg CheckedLayout::list(List which) const {
  const int place = static_cast<int>(which);
  const std::int64_t of_blocks = std::max(place - static_cast<int>(List::ColumnOfBlock), 0) * blocks;
  const std::int64_t offset = (place > 0 ? heads * rows + 1 : 0) + (place > 1 ? heads * columns + 1 : 0) + of_blocks;
  // A list of no blocks would lie past the table's end.
  return {table, std::min(offset, table.size() - 1)};
}

void CheckedLayout::append_bands(std::vector<Arg>& args, bool are_columns) const {
  if (are_columns) {
    args.insert(args.end(), {list(List::ColumnStarts), list(List::RowOfEntry), columns, rows, blocks});
  } else {
    args.insert(args.end(), {list(List::RowStarts), list(List::ColumnOfBlock), rows, columns, blocks});
  }
}

void CheckedLayout::require_tensor(const TensorView& tensor, DType type, const Dims& shape,
                                   std::string_view name) const {
  require_device(stream, tensor, name);
  require_dtype(tensor, type, name);
  require_shape(tensor, shape, name);
}

void CheckedLayout::require_output(const TensorView& output, std::string_view name,
                                   std::span<const std::pair<std::string_view, TensorView>> inputs) const {
  require_writable(output, name);
  require_disjoint(output, name, table, "table");
  for (const auto& [other_name, other] : inputs) require_disjoint(output, name, other, other_name);
}

void require_float_matrices(const TensorView& tensor, std::string_view name) {
  require_wide_float(tensor, name);
  if (tensor.shape().rank() != 4)
    refuse("'{}' has the shape {}, but must have four axes", name, to_string(tensor.shape()));
  if (std::max(rows_of(tensor), columns_of(tensor)) > kMaxCount) {
    refuse("'{}' has the shape {}, and a side's limit is {}", name, to_string(tensor.shape()), kMaxCount);
  }
}

}  // namespace ops::sparse

std::vector<std::int32_t> block_table(std::span<const std::uint8_t> kept, const Dims& shape, std::int64_t block) {
  using namespace ops::sparse;
  check_sizes(shape, block);
  if (std::ssize(kept) != ops::product_of(shape)) {
    refuse("'kept' has {} elements, but the layout has the shape {}", kept.size(), to_string(shape));
  }
  std::array<std::vector<std::int32_t>, 2 + kListsOfBlocks> lists;
  const auto add = [&](List which, std::int64_t value) {
    lists[static_cast<int>(which)].push_back(static_cast<std::int32_t>(value));
  };
  const std::int64_t rows = shape[1], columns = shape[2], blocks_of_run = run_width(block) / pitch_of(block);
  std::vector<std::int32_t> number_at(kept.size());
  std::int32_t blocks = 0;
  for (std::int64_t band = 0; band < shape[0] * rows; ++band) {
    add(List::RowStarts, blocks);
    for (std::int64_t column = 0, first = blocks; column < columns; ++column) {
      if (kept[band * columns + column] == 0) continue;
      if ((blocks - first) % blocks_of_run == 0) add(List::RunStarts, blocks);
      add(List::ColumnOfBlock, column);
      add(List::BandOfBlock, band);
      number_at[band * columns + column] = blocks++;
    }
  }
  add(List::RowStarts, blocks);
  lists[static_cast<int>(List::RunStarts)].resize(blocks, -1);

  std::int32_t entries = 0;
  for (std::int64_t band = 0; band < shape[0] * columns; ++band) {
    add(List::ColumnStarts, entries);
    for (std::int64_t row = 0; row < rows; ++row) {
      const std::int64_t at = (band / columns * rows + row) * columns + band % columns;
      if (kept[at] == 0) continue;
      add(List::RowOfEntry, row);
      add(List::BlockOfEntry, number_at[at]);
      ++entries;
    }
  }
  add(List::ColumnStarts, entries);

  std::vector<std::int32_t> table;
  for (const std::vector<std::int32_t>& list : lists) table.insert(table.end(), list.begin(), list.end());
  return table;
}

}  // namespace tw
