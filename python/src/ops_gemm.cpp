#include <nanobind/stl/complex.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "ops/matrices.hpp"
#include "ops/views.hpp"
#include "options.hpp"
#include "runtime/report.hpp"
#include "tilewright/gemm.hpp"

namespace tw::python {
namespace {

using runtime::refuse;

GemmScalar to_scalar(nb::handle value, std::string_view name) {
  const auto number = option_as<std::complex<double>>(value, name, "a number");
  return {number.real(), number.imag()};
}

template <class Enum>
Enum to_choice(nb::handle value, std::string_view name,
               std::initializer_list<std::pair<std::string_view, Enum>> choices) {
  const auto word = option_as<std::string>(value, name, "a string");
  for (const auto& [spelling, choice] : choices) {
    if (spelling == word) return choice;
  }
  refuse("'{}' is '{}', but must be one of {}", name, word,
         runtime::join(choices, [](auto& one) { return one.first; }));
}

GemmPacking to_packing(nb::handle value, std::string_view name) {
  return to_choice<GemmPacking>(value, name, {{"nibbles", GemmPacking::Nibbles}, {"bits", GemmPacking::Bits}});
}

void set_option(OperatorCall& call, GemmOptions& options, const std::string& name, nb::handle value) {
  const auto flag = [&] { return option_as<bool>(value, name, "True or False"); };
  if (name == "functions") options.functions = option_as<std::string>(value, name, "a string");
  if (name == "outputs") options.outputs = to_outputs(call, value);
  if (name == "a_scale") options.a_scale = call.input(value, name);
  if (name == "b_scale") options.b_scale = call.input(value, name);
  if (name == "b_zero") options.b_zero = call.input(value, name);
  if (name == "b_group") options.b_group = option_as<std::int64_t>(value, name, "an integer");
  if (name == "a_packing") options.a_packing = to_packing(value, name);
  if (name == "b_packing") options.b_packing = to_packing(value, name);
  if (name == "bit_product") {
    options.bit_product = to_choice<BitProduct>(value, name, {{"and", BitProduct::And}, {"xor", BitProduct::Xor}});
  }
  if (name == "conjugate_a") options.conjugate_a = flag();
  if (name == "conjugate_b") options.conjugate_b = flag();
  if (name == "allow_tf32") options.allow_tf32 = flag();
  if (name == "group_sizes") options.group_sizes = call.input(value, name);
  if (name == "split_k_mode") {
    options.split_k_mode =
        to_choice<SplitKMode>(value, name, {{"parallel", SplitKMode::Parallel}, {"serial", SplitKMode::Serial}});
  }
  if (name == "row_invariant") options.row_invariant = flag();
  if (name == "tune") options.tune = flag();
}

Dims result_shape(const TensorView& a, const TensorView& b, const GemmOptions& options) {
  ops::require_matrices(a, "a");
  ops::require_matrices(b, "b");
  const Dims batch = options.group_sizes ? Dims{} : ops::broadcast_batch(a, b);
  return ops::with_matrix(batch, ops::rows_of(a), ops::columns_of(b));
}

nb::object multiply(nb::handle a, nb::handle b, nb::handle c, nb::handle alpha, nb::handle beta, nb::handle epilogue,
                    nb::handle out, nb::handle out_dtype, nb::handle split_k, const nb::dict& settings,
                    const nb::dict& inputs) {
  OperatorCall call;
  const TensorView left = call.input(a, "a");
  const TensorView right = call.input(b, "b");
  GemmOptions options{
      .alpha = to_scalar(alpha, "alpha"), .beta = to_scalar(beta, "beta"), .c = call.optional_input(c, "c")};
  if (!epilogue.is_none()) options.epilogue = option_as<std::string>(epilogue, "epilogue", "a string");
  if (!split_k.is_none()) options.split_k = option_as<int>(split_k, "split_k", "an integer");
  options.inputs = call.operands(inputs);
  for (const auto [name, value] : settings) {
    if (!value.is_none()) set_option(call, options, nb::cast<std::string>(name), value);
  }
  refuse_unread_inputs(options, "gemm");

  const std::optional<DType> type = to_optional_dtype(out_dtype, "out_dtype");
  const Result d = call.output_or_new(out, type.value_or(gemm_result_type(left.dtype(), right.dtype())),
                                      result_shape(left, right, options));
  if (type) ops::require_dtype(d.view, *type, "out");
  std::optional<GemmPlan> plan;
  call.run([&](const Stream& stream) {
    plan.emplace(stream, d.view, left, right, options);
    if (plan->workspace_bytes() == 0) plan->launch(stream);
  });
  if (plan->workspace_bytes() == 0) return d.object;
  const Workspace workspace = call.workspace(plan->workspace_bytes());
  call.run([&](const Stream& stream) { plan->launch(stream, workspace); });
  return d.object;
}

const Submodule kGemm("gemm", [](nb::module_& module) {
  module.def("multiply", multiply, nb::arg("a").none(), nb::arg("b").none(), nb::arg("c").none(),
             nb::arg("alpha").none(), nb::arg("beta").none(), nb::arg("epilogue").none(), nb::arg("out").none(),
             nb::arg("out_dtype").none(), nb::arg("split_k").none(), nb::arg("settings"), nb::arg("inputs"));
});

}  // namespace
}  // namespace tw::python
