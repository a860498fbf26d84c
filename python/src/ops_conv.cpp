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

nb::object convolve(nb::handle x, nb::handle w, nb::handle stride, nb::handle padding, nb::handle dilation,
                    nb::handle epilogue, nb::handle functions, nb::handle outputs, bool allow_tf32, nb::handle out,
                    nb::handle out_dtype, const nb::dict& inputs) {
  OperatorCall call;
  const TensorView image = call.input(x, "x");
  const TensorView filters = call.input(w, "w");
  Conv2dOptions options{
      to_pair(stride, "stride"),     to_pair(padding, "padding"),
      to_pair(dilation, "dilation"), epilogue.is_none() ? "" : option_as<std::string>(epilogue, "epilogue", "a string"),
      call.operands(inputs),         option_as<std::string>(functions, "functions", "a string"),
      to_outputs(call, outputs),     allow_tf32};
  refuse_unread_inputs(options, "conv2d");

  const Dims shape = conv2d_shape(image.shape(), filters.shape(), options);
  const std::optional<DType> type = to_optional_dtype(out_dtype, "out_dtype");
  // The result keeps its channels last if x does.
  std::optional<Dims> strides;
  if (image.strides()[1] == 1 && !image.is_contiguous()) {
    strides = Dims{shape[2] * shape[3] * shape[1], 1, shape[3] * shape[1], shape[1]};
  }
  const Result y = out.is_none()
                       ? call.allocate(type.value_or(gemm_result_type(image.dtype(), filters.dtype())), shape, strides)
                       : call.output(out);
  if (type) ops::require_dtype(y.view, *type, "out");
  call.run([&](const Stream& stream) { conv2d(stream, y.view, image, filters, options); });
  return y.object;
}

const Submodule kConv("conv", [](nb::module_& module) {
  using nb::arg;
  module.def("convolve", convolve, arg("x").none(), arg("w").none(), arg("stride").none(), arg("padding").none(),
             arg("dilation").none(), arg("epilogue").none(), arg("functions").none(), arg("outputs"), arg("allow_tf32"),
             arg("out").none(), arg("out_dtype").none(), arg("inputs"));
});

}  // namespace
}  // namespace tw::python
