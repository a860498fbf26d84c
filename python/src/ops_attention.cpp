#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include "options.hpp"
#include "tilewright/attention.hpp"

namespace tw::python {
namespace {

template <class T>
std::optional<T> unless_none(nb::handle value, std::string_view name, std::string_view wanted) {
  return value.is_none() ? std::nullopt : std::optional(option_as<T>(value, name, wanted));
}

/// `settings` are in the order of `_SETTINGS`, in _attention.py.
AttentionOptions options_of(OperatorCall& call, const nb::tuple& settings) {
  using Side = std::optional<std::int64_t>;
  std::size_t taken = 0;
  const auto next = [&] { return nb::handle(settings[taken++]); };
  const auto next_operand = [&](std::string_view name) {
    const nb::handle value = next();
    return value.is_none() ? std::nullopt : std::optional(call.operand(value, name));
  };
  AttentionOptions options;
  options.causal = next().is(Py_True);
  options.scale = unless_none<double>(next(), "scale", "a number");
  options.lengths = call.optional_input(next(), "lengths");
  options.page_table = call.optional_input(next(), "page_table");
  if (const auto sides =
          unless_none<std::pair<Side, Side>>(next(), "window", "(left, right), each an integer or None")) {
    options.window = {sides->first, sides->second};
  }
  options.softcap = unless_none<double>(next(), "softcap", "a number");
  options.sinks = call.optional_input(next(), "sinks");
  options.score = unless_none<std::string>(next(), "score", "a string").value_or("");
  options.mask = unless_none<std::string>(next(), "mask", "a string").value_or("");
  options.inputs = call.operands(nb::cast<nb::dict>(next()));
  options.query_starts = call.optional_input(next(), "query_starts");
  options.key_starts = call.optional_input(next(), "key_starts");
  options.k_scale = next_operand("k_scale");
  options.v_scale = next_operand("v_scale");
  options.dropout = option_as<double>(next(), "dropout", "a number");
  options.seed = next_operand("seed");
  options.score_buffer_bytes = option_as<std::size_t>(next(), "score_buffer_bytes", "an integer that is not negative");
  return options;
}

/// Gives the result, and each query's log-sum-exp or None.
nb::tuple forward(nb::handle q, nb::handle k, nb::handle v, const nb::tuple& settings, bool keeps_log_sum_exp,
                  nb::handle out) {
  OperatorCall call;
  const TensorView query = call.input(q, "q");
  const TensorView key = call.input(k, "k");
  const TensorView value = call.input(v, "v");
  AttentionOptions options = options_of(call, settings);
  // Its check says what is wrong with the shapes that are read below.
  if (query.shape().rank() != (options.query_starts ? 3 : 4) || value.shape().rank() != (options.key_starts ? 3 : 4))
    attention_workspace(query.device(), query, key, value, options);
  const Dims& shape = query.shape();
  const std::int64_t features = *(value.shape().end() - 1);
  const Result o = call.output_or_new(
      out, query.dtype(),
      options.query_starts ? Dims{shape[0], shape[1], features} : Dims{shape[0], shape[1], shape[2], features});
  nb::object log_sum_exp = nb::none();
  if (keeps_log_sum_exp) {
    const Result kept = call.allocate(f32, std::span(shape.begin(), shape.end() - 1));
    log_sum_exp = kept.object;
    options.log_sum_exp = kept.view;
  }
  call.run([&](const Stream& stream) { attention(stream, o.view, query, key, value, options); });
  return nb::make_tuple(o.object, log_sum_exp);
}

/// Gives the gradients of q, k, v, of any sinks, and if it is asked to of the scores.
nb::list backward(nb::handle d_o, nb::handle d_log_sum_exp, nb::handle o, nb::handle log_sum_exp, nb::handle q,
                  nb::handle k, nb::handle v, const nb::tuple& settings, bool gives_d_scores) {
  OperatorCall call;
  const TensorView query = call.input(q, "q");
  const TensorView key = call.input(k, "k");
  const TensorView value = call.input(v, "v");
  const TensorView slope = call.input(d_o, "d_o");
  const TensorView result = call.input(o, "o");
  AttentionOptions options = options_of(call, settings);
  options.log_sum_exp = call.input(log_sum_exp, "log_sum_exp");
  nb::list made;
  const auto gradient_of = [&](const TensorView& input) {
    const Result gradient = call.allocate(input.dtype(), input.shape());
    made.append(gradient.object);
    return gradient.view;
  };
  AttentionGradients gradients{gradient_of(query), gradient_of(key), gradient_of(value)};
  if (options.sinks) gradients.d_sinks = gradient_of(*options.sinks);
  if (gives_d_scores) {
    const Dims shape = {query.shape()[0], query.shape()[1], query.shape()[2], key.shape()[2]};
    gradients.d_scores = gradient_of({query.device(), nullptr, f32, shape});
  }
  gradients.d_log_sum_exp = call.optional_input(d_log_sum_exp, "d_log_sum_exp");
  call.run(
      [&](const Stream& stream) { attention_backward(stream, gradients, slope, result, query, key, value, options); });
  return made;
}

const Submodule kAttention("attention", [](nb::module_& module) {
  using nb::arg;
  module.def("forward", forward, arg("q").none(), arg("k").none(), arg("v").none(), arg("settings"),
             arg("keeps_log_sum_exp"), arg("out").none());
  module.def("backward", backward, arg("d_o"), arg("d_log_sum_exp").none(), arg("o"), arg("log_sum_exp"), arg("q"),
             arg("k"), arg("v"), arg("settings"), arg("gives_d_scores") = false);
});

}  // namespace
}  // namespace tw::python
