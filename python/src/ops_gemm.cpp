#include <nanobind/stl/complex.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "matrix_list.hpp"
#include "ops/matrices.hpp"
#include "ops/views.hpp"
#include "options.hpp"
#include "packed_weights.hpp"
#include "support/report.hpp"
#include "tilewright/gemm.hpp"

namespace tw::python {
namespace {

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
  refuse("'{}' is '{}', but must be one of {}", name, word, join(choices, [](auto& one) { return one.first; }));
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
  if (name == "scale_block") options.scale_block = option_as<int>(value, name, "an integer");
  if (name == "gated") options.gated = flag();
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
  if (name == "constant_b") options.constant_b = flag();
}

Dims result_shape(const TensorView& a, const TensorView& b, const GemmOptions& options) {
  ops::require_matrices(a, "a");
  ops::require_matrices(b, "b");
  const Dims batch = options.group_sizes ? Dims{} : ops::broadcast_batch(a, b);
  return ops::with_matrix(batch, ops::rows_of(a), ops::columns_of(b) / (options.gated ? 2 : 1));
}

bool is_list(nb::handle value) { return nb::isinstance<nb::list>(value) || nb::isinstance<nb::tuple>(value); }

void require_list(nb::handle value, std::string_view name, std::size_t length) {
  if (!is_list(value) || nb::len(value) != length)
    refuse("'a' is a list of {} matrices, so '{}' must be one too", length, name);
}

void take_list(OperatorCall& call, MatrixList& list, nb::handle value, std::string_view name, std::size_t length) {
  require_list(value, name, length);
  for (const nb::handle item : value) list.add(call.input(item, list.next_name()));
}

/// `lists` already has a and b.
nb::list multiply_lists(OperatorCall& call, MatrixLists& lists, nb::handle c, nb::handle out, std::optional<DType> type,
                        GemmOptions& options) {
  if (!c.is_none()) take_list(call, lists.c, c, "c", lists.a.size());
  if (!out.is_none()) require_list(out, "out", lists.a.size());
  nb::list results;
  for (std::size_t i = 0; i < lists.a.size(); ++i) {
    const TensorView& a = lists.a[i];
    const TensorView& b = lists.b[i];
    const Result d = out.is_none() ? call.allocate(type.value_or(gemm_result_type(a.dtype(), b.dtype())),
                                                   {ops::rows_of(a), ops::columns_of(b)})
                                   : call.output(out[i], lists.d.next_name());
    if (type) ops::require_dtype(d.view, *type, lists.d.next_name());
    lists.d.add(d.view);
    results.append(d.object);
  }
  if (lists.a.size() == 0) return results;
  const auto [d, a, b] = lists.describe(call, options);
  call.run([&, d = d, a = a, b = b](const Stream& stream) { gemm(stream, d, a, b, options); });
  return results;
}

nb::object multiply(nb::handle a, nb::handle b, nb::handle c, nb::handle alpha, nb::handle beta, nb::handle epilogue,
                    nb::handle out, nb::handle out_dtype, nb::handle split_k, const nb::dict& settings,
                    const nb::dict& inputs) {
  OperatorCall call;
  // They are read after a and b, since the first tensor decides the framework.
  const auto read_options = [&] {
    static constinit FromPackage unstated("_config", "Unstated");
    GemmOptions options;
    if (!alpha.type().is(unstated.get())) options.alpha = to_scalar(alpha, "alpha");
    if (!beta.type().is(unstated.get())) options.beta = to_scalar(beta, "beta");
    if (!epilogue.is_none()) options.epilogue = option_as<std::string>(epilogue, "epilogue", "a string");
    if (!split_k.is_none()) options.split_k = option_as<int>(split_k, "split_k", "an integer");
    options.inputs = call.operands(inputs);
    for (const auto [name, value] : settings) {
      if (!value.is_none()) set_option(call, options, nb::cast<std::string>(name), value);
    }
    refuse_unread_inputs(options, "gemm");
    return options;
  };
  const std::optional<DType> type = to_optional_dtype(out_dtype, "out_dtype");
  if (is_list(a)) {
    MatrixLists lists;
    take_list(call, lists.a, a, "a", nb::len(a));
    take_list(call, lists.b, b, "b", nb::len(a));
    GemmOptions options = read_options();
    return multiply_lists(call, lists, c, out, type, options);
  }

  const TensorView left = call.input(a, "a");
  const std::optional<PackedWeights> packed = to_packed(call, b, "b");
  if (packed) ops::require_matrices(packed->codes, "b.codes");
  const TensorView right = packed ? ops::transposed(packed->codes) : call.input(b, "b");
  GemmOptions options = read_options();
  options.c = call.optional_input(c, "c");
  const Result d = call.output_or_new(out, type.value_or(gemm_result_type(left.dtype(), right.dtype())),
                                      result_shape(left, right, options));
  if (type) ops::require_dtype(d.view, *type, "out");
  call.run([&](const Stream& stream) {
    packed ? gemm(stream, d.view, left, *packed, options) : gemm(stream, d.view, left, right, options);
  });
  return d.object;
}

const Submodule kGemm("gemm", [](nb::module_& module) {
  module.def("result_type", [](nb::handle a, nb::handle b) {
    return to_str(name_of(gemm_result_type(to_dtype(a, "a"), to_dtype(b, "b"))));
  });
  module.def("multiply", multiply, nb::arg("a").none(), nb::arg("b").none(), nb::arg("c").none(),
             nb::arg("alpha").none(), nb::arg("beta").none(), nb::arg("epilogue").none(), nb::arg("out").none(),
             nb::arg("out_dtype").none(), nb::arg("split_k").none(), nb::arg("settings"), nb::arg("inputs"));
});

}  // namespace
}  // namespace tw::python
