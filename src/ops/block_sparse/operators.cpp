#include <algorithm>
#include <cmath>

#include "ir/ir.hpp"
#include "ops/block_sparse/layout.hpp"
#include "ops/matrices.hpp"
#include "ops/sources.hpp"
#include "ops/views.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw {
namespace {

using namespace ops;
using namespace ops::sparse;
using Inputs = std::vector<std::pair<std::string_view, TensorView>>;

struct Tile {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k = 1;
};

/// A block's rows are few, so tiles are as wide as the sums allow: the dense operand is what a step reads most of.
Tile product_tile(const CheckedLayout& layout, DType type) {
  const int arch = layout.stream.device().compute_capability();
  if (arch == 0) return {covering(layout.block, 16, 64), 128, 64};
  if (size_of(type) > 2) return {covering(layout.block, 16, 64), 64, 16};
  return {covering(layout.block, 16, 128), arch == 90 ? 256 : 128, 64};
}

Tile softmax_tile(const CheckedLayout& layout) { return {std::min<std::int64_t>(pitch_of(layout.block), 8), 256}; }

std::vector<Arg> arguments(const CheckedLayout& layout, std::initializer_list<TensorView> tensors,
                           bool by_columns = false) {
  std::vector<Arg> args;
  for (const TensorView& tensor : tensors) append_matrices(args, with_usual_strides(tensor));
  layout.append_bands(args, by_columns);
  return args;
}

Kernel kernel_for(std::string_view name, const CheckedLayout& layout, DType type, const Tile& tile,
                  Constants constants = {}) {
  constants.insert(constants.end(), {{"T", type},
                                     {"SUM", ir::dot_result(type)},
                                     {"BLOCK", layout.block},
                                     {"TM", tile.m},
                                     {"TN", tile.n},
                                     {"TK", tile.k}});
  return library_kernel({.file = "block_sparse.tc", .name = name, .constants = std::move(constants)});
}

void plan_sparse_product(const CheckedLayout& layout, const TensorView& out, const TensorView& sparse,
                         const TensorView& dense, bool transposes) {
  require_float_matrices(dense, "dense");
  const DType type = dense.dtype();
  const std::int64_t batches = dense.shape()[0], width = columns_of(dense);
  const auto [bands, places] =
      transposes ? std::pair(layout.columns, layout.rows) : std::pair(layout.rows, layout.columns);
  layout.require_tensor(dense, type, {batches, layout.heads, places * layout.block, width}, "dense");
  layout.require_sparse(sparse, type, batches, "sparse");
  layout.require_tensor(out, type, {batches, layout.heads, bands * layout.block, width}, "out");
  layout.require_output(out, "out", Inputs{{"sparse", sparse}, {"dense", dense}});
  if (out.size() == 0) return;

  Tile tile = product_tile(layout, type);
  tile.k = std::min(tile.k, tile.m);
  if (!runtime::current_attempt(out.device()).is_general)
    tile.n = std::clamp<std::int64_t>(pitch_of(width), 16, tile.n);
  std::vector<Arg> args = arguments(layout, {out, transposes ? transposed(sparse) : sparse, dense}, transposes);
  args.insert(args.end(), {layout.list(List::BlockOfEntry), width});
  kernel_for("sparse_by_dense", layout, type, tile, {{"TRANSPOSES", transposes}})
      .launch(layout.stream, {cdiv(width, tile.n), layout.heads * bands * cdiv(layout.block, tile.m), batches}, args);
}

void plan_sampled_product(const CheckedLayout& layout, const TensorView& out, const TensorView& a,
                          const TensorView& b) {
  require_float_matrices(a, "a");
  const DType type = a.dtype();
  const std::int64_t batches = a.shape()[0], depth = columns_of(a), bands = layout.heads * layout.rows;
  layout.require_tensor(a, type, {batches, layout.heads, layout.rows * layout.block, depth}, "a");
  layout.require_tensor(b, type, {batches, layout.heads, depth, layout.columns * layout.block}, "b");
  layout.require_sparse(out, type, batches, "out");
  layout.require_output(out, "out", Inputs{{"a", a}, {"b", b}});
  if (out.size() == 0) return;

  const Tile tile = product_tile(layout, type);
  const std::int64_t pitch = pitch_of(layout.block), width = run_width(layout.block);
  // Each band may end in a run of one block.
  const std::int64_t runs = std::min(layout.blocks, (layout.blocks + bands * (width / pitch - 1)) / (width / pitch));
  std::vector<Arg> args = arguments(layout, {out, a, b});
  args.insert(args.end(), {layout.list(List::BandOfBlock), layout.list(List::RunStarts), bands, depth});
  kernel_for("sampled", layout, type, tile, {{"PITCH", pitch}})
      .launch(layout.stream, {width / tile.n * cdiv(layout.block, tile.m), runs, batches}, args);
}

/// Checks the sparse tensors of a softmax, of which the first is the result.
void check_softmax(const CheckedLayout& layout, const Inputs& tensors, double scale) {
  const auto& [name, model] = tensors.back();
  require_float_matrices(model, name);
  for (const auto& [own_name, tensor] : tensors)
    layout.require_sparse(tensor, model.dtype(), model.shape()[0], own_name);
  layout.require_output(tensors[0].second, tensors[0].first, std::span(tensors).subspan(1));
  if (!std::isfinite(scale)) refuse("'scale' is {}, but must be finite", scale);
}

void launch_softmax(const CheckedLayout& layout, std::string_view name, const TensorView& result, Constants constants,
                    const std::vector<Arg>& args) {
  if (result.size() == 0) return;
  const Tile tile = softmax_tile(layout);
  kernel_for(name, layout, result.dtype(), tile, std::move(constants))
      .launch(layout.stream, {cdiv(layout.block, tile.m), layout.heads * layout.rows, result.shape()[0]}, args);
}

void plan_softmax(const CheckedLayout& layout, const TensorView& y, const TensorView& x,
                  const BlockSoftmaxOptions& options) {
  check_softmax(layout, {{"y", y}, {"x", x}}, options.scale);
  const Dims dense = {x.shape()[0], layout.heads, layout.rows * layout.block, layout.columns * layout.block};
  std::vector<Arg> args = arguments(layout, {y, x});
  args.emplace_back(options.scale);
  Constants constants;
  for (std::size_t i = 0; i < options.terms.size(); ++i) {
    const std::optional<BlockSoftmaxTerm>& term = options.terms[i];
    constants.push_back({fmt::format("TERM{}", i), term ? term->tensor.dtype() : x.dtype()});
    constants.push_back({fmt::format("KIND{}", i), term ? (term->is_mask ? "kMask" : "kAdded") : "kNoTerm"});
    if (!term) {
      args.insert(args.end(), {nullptr, 0, 0, 0, 0});
      continue;
    }
    const std::string name = fmt::format("terms[{}]", i);
    require_device(layout.stream, term->tensor, name);
    if (is_complex(term->tensor.dtype())) refuse("'{}' is complex, but must be real", name);
    require_disjoint(y, "y", term->tensor, name);
    append_matrices(args, broadcast_to(term->tensor, dense, name));
  }
  launch_softmax(layout, "softmax", y, std::move(constants), args);
}

}  // namespace

void block_sparse_matmul(const Stream& stream, const TensorView& out, const TensorView& sparse, const TensorView& dense,
                         const BlockLayout& layout, bool transposes) {
  const auto describe_call = [&](const auto& add) {
    add("out", out);
    add("sparse", sparse);
    add("dense", dense);
    add("transposes", transposes);
    describe(layout, add);
  };
  runtime::run_operator("block_sparse_matmul", stream, {}, describe_call, [&] {
    plan_sparse_product({stream, layout}, out, sparse, dense, transposes);
  });
}

void block_sampled_matmul(const Stream& stream, const TensorView& out, const TensorView& a, const TensorView& b,
                          const BlockLayout& layout) {
  const auto describe_call = [&](const auto& add) {
    add("out", out);
    add("a", a);
    add("b", b);
    describe(layout, add);
  };
  runtime::run_operator("block_sampled_matmul", stream, {}, describe_call, [&] {
    plan_sampled_product({stream, layout}, out, a, b);
  });
}

void block_sparse_softmax(const Stream& stream, const TensorView& y, const TensorView& x, const BlockLayout& layout,
                          const BlockSoftmaxOptions& options) {
  const auto describe_call = [&](const auto& add) {
    const auto& [scale, terms] = options;
    add("y", y);
    add("x", x);
    add("scale", scale);
    for (const std::optional<BlockSoftmaxTerm>& term : terms) {
      add.count(term ? (term->is_mask ? 2 : 1) : 0);
      if (term) add("a term", term->tensor);
    }
    describe(layout, add);
  };
  runtime::run_operator("block_sparse_softmax", stream, {}, describe_call, [&] {
    plan_softmax({stream, layout}, y, x, options);
  });
}

void block_sparse_softmax_backward(const Stream& stream, const TensorView& dx, const TensorView& dy,
                                   const TensorView& y, const BlockLayout& layout, double scale) {
  const auto describe_call = [&](const auto& add) {
    add("dx", dx);
    add("dy", dy);
    add("y", y);
    add("scale", scale);
    describe(layout, add);
  };
  runtime::run_operator("block_sparse_softmax_backward", stream, {}, describe_call, [&] {
    const CheckedLayout checked(stream, layout);
    check_softmax(checked, {{"dx", dx}, {"dy", dy}, {"y", y}}, scale);
    std::vector<Arg> args = arguments(checked, {dx, dy, y});
    args.emplace_back(scale);
    launch_softmax(checked, "softmax_backward", dx, {}, args);
  });
}

}  // namespace tw
