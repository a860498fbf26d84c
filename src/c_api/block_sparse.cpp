#include "tilewright/block_sparse.hpp"

#include <algorithm>

#include "c_api/boundary.hpp"

using namespace tw;
using namespace tw::c_api;

namespace {

BlockLayout layout_of(const tw_block_layout* layout, const Stream& stream) {
  const tw_block_layout given = read_sized(non_null(layout, "layout"), "layout");
  return {view_of(given.table, stream, "table"), {given.shape[0], given.shape[1], given.shape[2]}, given.block};
}

}  // namespace

tw_status tw_block_table(const uint8_t* kept, size_t kept_count, const tw_block_layout* layout, int32_t* table,
                         size_t* count) {
  return guarded([&] {
    const tw_block_layout given = read_sized(non_null(layout, "layout"), "layout");
    const std::size_t room = table != nullptr ? *non_null(count, "count") : 0;
    const std::vector<std::int32_t> made =
        block_table(items_of(kept, kept_count, "kept"), {given.shape[0], given.shape[1], given.shape[2]}, given.block);
    *non_null(count, "count") = made.size();
    if (table == nullptr) return;
    if (room < made.size()) refuse("'table' has room for {} elements, but needs {}", room, made.size());
    std::ranges::copy(made, table);
  });
}

tw_status tw_block_sparse_matmul(const tw_stream* stream, const tw_tensor* out, const tw_tensor* sparse,
                                 const tw_tensor* dense, const tw_block_layout* layout, int32_t transposes) {
  return guarded([&] {
    const Stream& queue = stream_of(stream);
    block_sparse_matmul(queue, view_of(out, queue, "out"), view_of(sparse, queue, "sparse"),
                        view_of(dense, queue, "dense"), layout_of(layout, queue), transposes != 0);
  });
}

tw_status tw_block_sampled_matmul(const tw_stream* stream, const tw_tensor* out, const tw_tensor* a, const tw_tensor* b,
                                  const tw_block_layout* layout) {
  return guarded([&] {
    const Stream& queue = stream_of(stream);
    block_sampled_matmul(queue, view_of(out, queue, "out"), view_of(a, queue, "a"), view_of(b, queue, "b"),
                         layout_of(layout, queue));
  });
}

tw_status tw_block_sparse_softmax(const tw_stream* stream, const tw_tensor* y, const tw_tensor* x,
                                  const tw_block_layout* layout, double scale, const tw_block_terms* terms) {
  return guarded([&] {
    const Stream& queue = stream_of(stream);
    const tw_block_terms given = read_sized(terms, "terms");
    BlockSoftmaxOptions options{scale};
    for (std::size_t i = 0; i < options.terms.size(); ++i) {
      if (given.tensors[i] != nullptr)
        options.terms[i] = {view_of(given.tensors[i], queue, "terms"), given.is_mask[i] != 0};
    }
    block_sparse_softmax(queue, view_of(y, queue, "y"), view_of(x, queue, "x"), layout_of(layout, queue), options);
  });
}

tw_status tw_block_sparse_softmax_backward(const tw_stream* stream, const tw_tensor* dx, const tw_tensor* dy,
                                           const tw_tensor* y, const tw_block_layout* layout, double scale) {
  return guarded([&] {
    const Stream& queue = stream_of(stream);
    block_sparse_softmax_backward(queue, view_of(dx, queue, "dx"), view_of(dy, queue, "dy"), view_of(y, queue, "y"),
                                  layout_of(layout, queue), scale);
  });
}
