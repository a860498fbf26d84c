// Matrices of which only some square blocks are kept. A sparse tensor is [batch, block, row, column], with the kept
// blocks in the row-major order of their layout. A dense one is [batch, head, row, column]. Strides may be any, and
// the types are f16, bf16, f32 or f64. The work follows the blocks that are kept, and no call needs a workspace.
#pragma once

#include <optional>

#include "tilewright/tensor.hpp"

namespace tw {

struct BlockLayout {
  TensorView table;    ///< What `block_table` gave, as a contiguous i32 tensor on the device.
  Dims shape;          ///< [head, block row, block column].
  std::int64_t block;  ///< The side of a block.
};

/// Lists the kept blocks for the kernels. `kept` has that shape in row-major order, and is not 0 where a block is kept.
TW_API std::vector<std::int32_t> block_table(std::span<const std::uint8_t> kept, const Dims& shape, std::int64_t block);

/// out = sparse x dense, or with `transposes` sparse^T x dense. All have one type.
TW_API void block_sparse_matmul(const Stream& stream, const TensorView& out, const TensorView& sparse,
                                const TensorView& dense, const BlockLayout& layout, bool transposes = false);
/// The kept blocks of a x b, where both are dense. All have one type.
TW_API void block_sampled_matmul(const Stream& stream, const TensorView& out, const TensorView& a, const TensorView& b,
                                 const BlockLayout& layout);

/// Broadcasts to the dense shape, and has any real type.
struct BlockSoftmaxTerm {
  TensorView tensor;
  bool is_mask = false;  ///< Then a 0 hides its element. Otherwise it is added.
};

struct BlockSoftmaxOptions {
  double scale = 1;  ///< Multiplies x, before the terms.
  std::array<std::optional<BlockSoftmaxTerm>, 3> terms;
};

/// Over each row of the sparse x, of which absent blocks are no part. y has its type.
TW_API void block_sparse_softmax(const Stream& stream, const TensorView& y, const TensorView& x,
                                 const BlockLayout& layout, const BlockSoftmaxOptions& options = {});
/// From the result y and the `scale` of the forward pass.
TW_API void block_sparse_softmax_backward(const Stream& stream, const TensorView& dx, const TensorView& dy,
                                          const TensorView& y, const BlockLayout& layout, double scale = 1);

}  // namespace tw
