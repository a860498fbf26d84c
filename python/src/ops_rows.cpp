#include "ops/views.hpp"
#include "options.hpp"
#include "tilewright/rows.hpp"

namespace tw::python {
namespace {

int to_axis(nb::handle axis) { return option_as<int>(axis, "axis", "an integer"); }

SoftmaxOptions softmax_options(OperatorCall& call, nb::handle axis, nb::handle temperature, nb::handle lengths) {
  return {to_axis(axis), option_as<double>(temperature, "temperature", "a number"),
          call.optional_input(lengths, "lengths")};
}

NormOptions norm_options(OperatorCall& call, nb::handle weight, nb::handle bias, nb::handle eps, nb::handle axis) {
  return {call.optional_input(weight, "weight"), call.optional_input(bias, "bias"),
          option_as<double>(eps, "eps", "a number"), to_axis(axis)};
}

CrossEntropyOptions loss_options(nb::handle axis, nb::handle ignore_index, nb::handle smoothing) {
  return {to_axis(axis), option_as<std::int64_t>(ignore_index, "ignore_index", "an integer"),
          option_as<double>(smoothing, "label_smoothing", "a number")};
}

/// The three forms of softmax share their signatures, and so do the two norms.
template <auto kForward>
nb::object softmax_of(nb::handle x, nb::handle axis, nb::handle temperature, nb::handle lengths, nb::handle out) {
  OperatorCall call;
  const TensorView input = call.input(x, "x");
  const SoftmaxOptions options = softmax_options(call, axis, temperature, lengths);
  const Result y = call.output_or_new(out, input.dtype(), input.shape());
  call.run([&](const Stream& stream) { kForward(stream, y.view, input, options); });
  return y.object;
}

template <auto kBackward>
nb::object softmax_gradient(nb::handle dy, nb::handle y, nb::handle axis, nb::handle temperature, nb::handle lengths) {
  OperatorCall call;
  const TensorView result = call.input(y, "y");
  const TensorView incoming = call.input(dy, "dy");
  const SoftmaxOptions options = softmax_options(call, axis, temperature, lengths);
  const Result dx = call.allocate(result.dtype(), result.shape());
  call.run([&](const Stream& stream) { kBackward(stream, dx.view, incoming, result, options); });
  return dx.object;
}

template <auto kForward>
nb::object norm_of(nb::handle x, nb::handle weight, nb::handle bias, nb::handle eps, nb::handle axis, nb::handle out) {
  OperatorCall call;
  const TensorView input = call.input(x, "x");
  const NormOptions options = norm_options(call, weight, bias, eps, axis);
  const Result y = call.output_or_new(out, input.dtype(), input.shape());
  call.run([&](const Stream& stream) { kForward(stream, y.view, input, options); });
  return y.object;
}

/// The gradients of x, the weight and the bias. Those that are not wanted are None.
template <auto kBackward>
nb::tuple norm_gradients(nb::handle dy, nb::handle x, nb::handle weight, nb::handle bias, nb::handle eps,
                         nb::handle axis, bool wants_weight, bool wants_bias) {
  OperatorCall call;
  const TensorView input = call.input(x, "x");
  const TensorView incoming = call.input(dy, "dy");
  const NormOptions options = norm_options(call, weight, bias, eps, axis);
  const Result dx = call.allocate(input.dtype(), input.shape());
  NormGradients gradients{dx.view};
  const auto allocate = [&](bool is_wanted, const std::optional<TensorView>& like,
                            std::optional<TensorView>& view) -> nb::object {
    if (!is_wanted || !like) return nb::none();
    const Result made = call.allocate(like->dtype(), like->shape());
    view = made.view;
    return made.object;
  };
  const nb::object dweight = allocate(wants_weight, options.weight, gradients.dweight);
  const nb::object dbias = allocate(wants_bias, options.bias, gradients.dbias);
  call.run([&](const Stream& stream) { kBackward(stream, gradients, incoming, input, options); });
  return nb::make_tuple(dx.object, dweight, dbias);
}

nb::object losses_of(nb::handle logits, nb::handle labels, nb::handle axis, nb::handle ignore_index,
                     nb::handle smoothing, nb::handle dtype) {
  OperatorCall call;
  const TensorView scores = call.input(logits, "logits");
  const TensorView classes = call.input(labels, "labels");
  const CrossEntropyOptions options = loss_options(axis, ignore_index, smoothing);
  std::vector<std::int64_t> shape(scores.shape().begin(), scores.shape().end());
  shape.erase(shape.begin() + checked_axis(options.axis, scores.shape().rank()));
  const Result losses = call.allocate(to_optional_dtype(dtype, "out_dtype").value_or(scores.dtype()), shape);
  call.run([&](const Stream& stream) { cross_entropy(stream, losses.view, scores, classes, options); });
  return losses.object;
}

nb::object loss_gradient(nb::handle dlosses, nb::handle logits, nb::handle labels, nb::handle axis,
                         nb::handle ignore_index, nb::handle smoothing) {
  OperatorCall call;
  const TensorView scores = call.input(logits, "logits");
  const TensorView classes = call.input(labels, "labels");
  const CrossEntropyOptions options = loss_options(axis, ignore_index, smoothing);
  const TensorView incoming = call.input(dlosses, "dlosses");
  const Result dlogits = call.allocate(scores.dtype(), scores.shape());
  call.run(
      [&](const Stream& stream) { cross_entropy_backward(stream, dlogits.view, incoming, scores, classes, options); });
  return dlogits.object;
}

/// Lets every argument be None, so that a missing tensor gets the operator's own message.
template <class Return, class... Params>
void define(nb::module_& module, const char* name, Return (*function)(Params...)) {
  module.def(name, function, (static_cast<void>(sizeof(Params)), nb::arg().none())...);
}

const Submodule kRows("rows", [](nb::module_& module) {
  define(module, "softmax", softmax_of<softmax>);
  define(module, "log_softmax", softmax_of<log_softmax>);
  define(module, "softmin", softmax_of<softmin>);
  define(module, "softmax_backward", softmax_gradient<softmax_backward>);
  define(module, "log_softmax_backward", softmax_gradient<log_softmax_backward>);
  define(module, "softmin_backward", softmax_gradient<softmin_backward>);
  define(module, "layer_norm", norm_of<layer_norm>);
  define(module, "rms_norm", norm_of<rms_norm>);
  define(module, "layer_norm_backward", norm_gradients<layer_norm_backward>);
  define(module, "rms_norm_backward", norm_gradients<rms_norm_backward>);
  define(module, "cross_entropy", losses_of);
  define(module, "cross_entropy_backward", loss_gradient);
});

}  // namespace
}  // namespace tw::python
