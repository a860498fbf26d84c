#include <algorithm>

#include "ir/ir.hpp"
#include "ops/conv/sliding.hpp"
#include "ops/views.hpp"
#include "runtime/plans/operator.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw {
namespace {

using namespace ops;
using namespace ops::conv;

void plan_call(const Stream& stream, const TensorView& y, const TensorView& x, const TensorView& w,
               const Conv2dOptions& options) {
  constexpr std::array kTypes = {f16, bf16, f32, f64, i8, u8};
  if (std::find(kTypes.begin(), kTypes.end(), x.dtype()) == kTypes.end()) {
    refuse("'x' has the type {}, but must have f16, bf16, f32, f64, i8 or u8", name_of(x.dtype()));
  }
  require_dtype(w, x.dtype(), "w");
  check_shapes(stream, {"x", x}, {"w", w}, {"out", y}, options);

  Epilogue epilogue{.d = y,
                    .sum_type = ir::dot_result(x.dtype()),
                    .expression = options.epilogue,
                    .functions = options.functions,
                    .inputs = options.inputs,
                    .outputs = options.outputs,
                    .given_inputs = options.inputs};
  if (is_integer(x.dtype())) {
    epilogue.sum_integers(w.shape()[1] * w.shape()[2] * w.shape()[3], greatest_size(x.dtype()),
                          greatest_size(w.dtype()));
  }
  const std::array<std::pair<std::string_view, TensorView>, 2> factors = {{{"x", x}, {"w", w}}};
  epilogue.check_and_broadcast(stream, factors);
  const Geometry geometry{sides_of(x), sides_of(y), options.stride, options.padding, options.dilation};
  Sliding(stream, Sliding::Over::X, x, w, options)
      .run({geometry, {0, 1, w.shape()[2]}, {0, 1, w.shape()[3]}}, epilogue);
}

}  // namespace

std::size_t conv2d_workspace(Device device, const TensorView& y, const TensorView& x, const TensorView& w,
                             const Conv2dOptions& options) {
  const Stream stream(device);
  return runtime::record_operator(stream, [&] { plan_call(stream, y, x, w, options); }).workspace_bytes;
}

void conv2d(const Stream& stream, const TensorView& y, const TensorView& x, const TensorView& w,
            const Conv2dOptions& options) {
  const auto describe = [&](const auto& add) {
    add("out", y);
    add("x", x);
    add("w", w);
    describe_steps(options, add);
    describe_epilogue(options, add);
  };
  runtime::run_operator("conv2d", stream, options.workspace, describe, [&] { plan_call(stream, y, x, w, options); });
}

}  // namespace tw
