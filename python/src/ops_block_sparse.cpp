#include <nanobind/stl/vector.h>

#include "ops/block_sparse/layout.hpp"
#include "options.hpp"

namespace tw::python {
namespace {

using Sizes = std::vector<std::int64_t>;

/// From (table, shape, block).
BlockLayout layout_of(OperatorCall& call, const nb::tuple& layout) {
  return {call.input(layout[0], "table"), nb::cast<Sizes>(layout[1]), nb::cast<std::int64_t>(layout[2])};
}

/// Its shape is then safe to read.
TensorView matrices(OperatorCall& call, nb::handle tensor, std::string_view name) {
  TensorView view = call.input(tensor, name);
  ops::sparse::require_float_matrices(view, name);
  return view;
}

nb::bytes table(const nb::bytes& kept, const Sizes& shape, nb::handle block) {
  const std::vector<std::int32_t> made = block_table({static_cast<const std::uint8_t*>(kept.data()), kept.size()},
                                                     shape, option_as<std::int64_t>(block, "block", "an integer"));
  return nb::bytes(made.data(), made.size() * sizeof(std::int32_t));
}

nb::object sparse_product(nb::handle sparse, nb::handle dense, const nb::tuple& layout, bool transposes) {
  OperatorCall call;
  const TensorView right = matrices(call, dense, "dense");
  const TensorView left = call.input(sparse, "sparse");
  const BlockLayout known = layout_of(call, layout);
  const Dims& shape = right.shape();
  const Result out =
      call.allocate(right.dtype(), {shape[0], shape[1], known.shape[transposes ? 2 : 1] * known.block, shape[3]});
  call.run([&](const Stream& stream) { block_sparse_matmul(stream, out.view, left, right, known, transposes); });
  return out.object;
}

nb::object sampled_product(nb::handle a, nb::handle b, const nb::tuple& layout, std::int64_t blocks) {
  OperatorCall call;
  const TensorView left = matrices(call, a, "a");
  const TensorView right = call.input(b, "b");
  const BlockLayout known = layout_of(call, layout);
  const Result out = call.allocate(left.dtype(), {left.shape()[0], blocks, known.block, known.block});
  call.run([&](const Stream& stream) { block_sampled_matmul(stream, out.view, left, right, known); });
  return out.object;
}

/// Each of the three `terms` is None, or a tensor and whether it is a mask.
nb::object softmax(nb::handle x, const nb::tuple& layout, nb::handle scale, const nb::tuple& terms) {
  OperatorCall call;
  const TensorView logits = call.input(x, "x");
  const BlockLayout known = layout_of(call, layout);
  BlockSoftmaxOptions options{option_as<double>(scale, "scale", "a number")};
  for (std::size_t i = 0; i < options.terms.size(); ++i) {
    const nb::object term = terms[i];
    if (!term.is_none()) options.terms[i] = {call.input(term[0], "a term"), nb::cast<bool>(term[1])};
  }
  const Result y = call.allocate(logits.dtype(), logits.shape());
  call.run([&](const Stream& stream) { block_sparse_softmax(stream, y.view, logits, known, options); });
  return y.object;
}

nb::object softmax_backward(nb::handle dy, nb::handle y, const nb::tuple& layout, double scale) {
  OperatorCall call;
  const TensorView result = call.input(y, "y");
  const TensorView slope = call.input(dy, "dy");
  const BlockLayout known = layout_of(call, layout);
  const Result dx = call.allocate(result.dtype(), result.shape());
  call.run([&](const Stream& stream) { block_sparse_softmax_backward(stream, dx.view, slope, result, known, scale); });
  return dx.object;
}

const Submodule kBlockSparse("block_sparse", [](nb::module_& module) {
  module.def("table", table);
  module.def("sparse_product", sparse_product);
  module.def("sampled_product", sampled_product);
  module.def("softmax", softmax);
  module.def("softmax_backward", softmax_backward);
});

}  // namespace
}  // namespace tw::python
