#include "options.hpp"
#include "tilewright/attention.hpp"

namespace tw::python {
namespace {

std::optional<double> to_scale(nb::handle scale) {
  return scale.is_none() ? std::nullopt : std::optional(option_as<double>(scale, "scale", "a number"));
}

/// Gives the result, and each query's log-sum-exp or None.
nb::tuple forward(nb::handle q, nb::handle k, nb::handle v, bool causal, nb::handle scale, nb::handle lengths,
                  nb::handle page_table, bool keeps_log_sum_exp, nb::handle out) {
  OperatorCall call;
  const TensorView query = call.input(q, "q");
  const TensorView key = call.input(k, "k");
  const TensorView value = call.input(v, "v");
  AttentionOptions options{causal, to_scale(scale), call.optional_input(lengths, "lengths"),
                           call.optional_input(page_table, "page_table")};
  // Its check says what is wrong with the shapes that are read below.
  if (query.shape().rank() != 4 || value.shape().rank() != 4)
    attention_workspace(query.device(), query, key, value, options);
  const Dims& shape = query.shape();
  const Result o = call.output_or_new(out, query.dtype(), {shape[0], shape[1], shape[2], value.shape()[3]});
  nb::object log_sum_exp = nb::none();
  if (keeps_log_sum_exp) {
    const Result kept = call.allocate(f32, {shape[0], shape[1], shape[2]});
    log_sum_exp = kept.object;
    options.log_sum_exp = kept.view;
  }
  call.run([&](const Stream& stream) { attention(stream, o.view, query, key, value, options); });
  return nb::make_tuple(o.object, log_sum_exp);
}

nb::tuple backward(nb::handle d_o, nb::handle o, nb::handle log_sum_exp, nb::handle q, nb::handle k, nb::handle v,
                   bool causal, nb::handle scale, nb::handle lengths) {
  OperatorCall call;
  const TensorView query = call.input(q, "q");
  const TensorView key = call.input(k, "k");
  const TensorView value = call.input(v, "v");
  const TensorView slope = call.input(d_o, "d_o");
  const TensorView result = call.input(o, "o");
  AttentionOptions options{.causal = causal,
                           .scale = to_scale(scale),
                           .lengths = call.optional_input(lengths, "lengths"),
                           .log_sum_exp = call.input(log_sum_exp, "log_sum_exp")};
  const Result dq = call.allocate(query.dtype(), query.shape());
  const Result dk = call.allocate(key.dtype(), key.shape());
  const Result dv = call.allocate(value.dtype(), value.shape());
  call.run([&](const Stream& stream) {
    attention_backward(stream, {dq.view, dk.view, dv.view}, slope, result, query, key, value, options);
  });
  return nb::make_tuple(dq.object, dk.object, dv.object);
}

const Submodule kAttention("attention", [](nb::module_& module) {
  using nb::arg;
  module.def("forward", forward, arg("q").none(), arg("k").none(), arg("v").none(), arg("causal"), arg("scale").none(),
             arg("lengths").none(), arg("page_table").none(), arg("keeps_log_sum_exp"), arg("out").none());
  module.def("backward", backward, arg("d_o"), arg("o"), arg("log_sum_exp"), arg("q"), arg("k"), arg("v"),
             arg("causal"), arg("scale").none(), arg("lengths").none());
});

}  // namespace
}  // namespace tw::python
