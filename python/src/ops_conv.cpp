#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include "ops/views.hpp"
#include "options.hpp"
#include "tilewright/conv.hpp"
#include "tilewright/gemm.hpp"

namespace tw::python {
namespace {

HeightWidth to_pair(nb::handle value, std::string_view name) {
  if (std::int64_t both = 0; nb::try_cast(value, both)) return both;
  const auto [height, width] = option_as<std::pair<std::int64_t, std::int64_t>>(value, name, "an integer or two");
  return {height, width};
}

Conv2dOptions options_of(nb::handle stride, nb::handle padding, nb::handle dilation, nb::handle groups,
                         bool allow_tf32) {
  return {.stride = to_pair(stride, "stride"),
          .padding = to_pair(padding, "padding"),
          .dilation = to_pair(dilation, "dilation"),
          .allow_tf32 = allow_tf32,
          .groups = option_as<std::int64_t>(groups, "groups", "an integer")};
}

/// A result keeps its channels last if `model` does.
std::optional<Dims> strides_like(const TensorView& model, const Dims& shape) {
  if (shape.rank() != 4 || model.strides()[1] != 1 || model.is_contiguous()) return std::nullopt;
  return Dims{shape[2] * shape[3] * shape[1], 1, shape[3] * shape[1], shape[1]};
}

nb::object convolve(nb::handle x, nb::handle w, nb::handle stride, nb::handle padding, nb::handle dilation,
                    nb::handle groups, nb::handle epilogue, nb::handle functions, nb::handle outputs, bool allow_tf32,
                    nb::handle out, nb::handle out_dtype, const nb::dict& inputs) {
  OperatorCall call;
  const TensorView image = call.input(x, "x");
  const TensorView filters = call.input(w, "w");
  Conv2dOptions options = options_of(stride, padding, dilation, groups, allow_tf32);
  if (!epilogue.is_none()) options.epilogue = option_as<std::string>(epilogue, "epilogue", "a string");
  options.inputs = call.operands(inputs);
  options.functions = option_as<std::string>(functions, "functions", "a string");
  options.outputs = to_outputs(call, outputs);
  refuse_unread_inputs(options, "conv2d");

  const Dims shape = conv2d_shape(image.shape(), filters.shape(), options);
  const std::optional<DType> type = to_optional_dtype(out_dtype, "out_dtype");
  const std::optional<Dims> strides = strides_like(image, shape);
  const Result y = out.is_none()
                       ? call.allocate(type.value_or(gemm_result_type(image.dtype(), filters.dtype())), shape, strides)
                       : call.output(out);
  if (type) ops::require_dtype(y.view, *type, "out");
  call.run([&](const Stream& stream) { conv2d(stream, y.view, image, filters, options); });
  return y.object;
}

/// That of x, given w as the `factor`, or else that of w. It has the type, the shape and the order of `like`.
nb::object gradient(bool is_of_x, nb::handle like, nb::handle dy, nb::handle factor, nb::handle stride,
                    nb::handle padding, nb::handle dilation, nb::handle groups, bool allow_tf32) {
  OperatorCall call;
  const TensorView model = call.input(like, is_of_x ? "x" : "w");
  const TensorView slope = call.input(dy, "dy");
  const TensorView other = call.input(factor, is_of_x ? "w" : "x");
  const Conv2dOptions options = options_of(stride, padding, dilation, groups, allow_tf32);
  const Result result = call.allocate(model.dtype(), model.shape(), strides_like(model, model.shape()));
  const auto pass = is_of_x ? conv2d_input_gradient : conv2d_filter_gradient;
  call.run([&](const Stream& stream) { pass(stream, result.view, slope, other, options); });
  return result.object;
}

const Submodule kConv("conv", [](nb::module_& module) {
  using nb::arg;
  module.def("convolve", convolve, arg("x").none(), arg("w").none(), arg("stride").none(), arg("padding").none(),
             arg("dilation").none(), arg("groups").none(), arg("epilogue").none(), arg("functions").none(),
             arg("outputs"), arg("allow_tf32"), arg("out").none(), arg("out_dtype").none(), arg("inputs"));
  module.def("gradient", gradient);
});

}  // namespace
}  // namespace tw::python
