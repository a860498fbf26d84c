#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "ops/map/space.hpp"
#include "ops/views.hpp"
#include "options.hpp"
#include "support/report.hpp"
#include "tilewright/reduce.hpp"

namespace tw::python {
namespace {

std::string to_text(nb::handle value, std::string_view name) {
  std::string text;
  if (!nb::try_cast(value, text)) refuse("'{}' must be a string, not {}", name, class_of(value));
  return text;
}

/// Whether the strides only put the axes of a dense tensor in another order.
bool is_permuted(const TensorView& tensor) {
  if (tensor.is_contiguous()) return false;
  std::vector<std::pair<std::int64_t, std::int64_t>> axes;
  for (int axis = 0; axis < tensor.shape().rank(); ++axis)
    axes.emplace_back(tensor.strides()[axis], tensor.shape()[axis]);
  std::ranges::sort(axes);
  std::int64_t expected = 1;
  for (const auto& [stride, extent] : axes) {
    if (stride != expected) return false;
    expected *= extent;
  }
  return true;
}

/// As in NumPy and PyTorch, a result keeps an order of axes that the inputs of its shape share.
std::optional<Dims> shared_order(const std::vector<NamedOperand>& inputs, const Dims& shape) {
  std::optional<Dims> strides;
  for (const NamedOperand& input : inputs) {
    const TensorView* tensor = input.value.tensor();
    if (tensor == nullptr || tensor->shape() != shape) continue;
    if (strides ? *strides != tensor->strides() : !is_permuted(*tensor)) return std::nullopt;
    strides = tensor->strides();
  }
  return strides;
}

/// Each of `wanted` is (expression, out, accumulate, out_dtype).
nb::list apply(const nb::tuple& wanted, nb::handle functions, bool any_layout, const nb::dict& values) {
  OperatorCall call;
  const std::vector<NamedOperand> inputs = call.operands(values);
  const MapOptions options = {to_text(functions, "functions"), any_layout};
  const auto name_at = [&](std::size_t i) { return wanted.size() == 1 ? "out" : fmt::format("out[{}]", i); };

  std::vector<std::optional<Result>> results(wanted.size());
  std::optional<Dims> shape;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const nb::handle item = wanted[i];
    if (!item[0].is_none() && !item[1].is_none())
      shape = results[i].emplace(call.output(item[1], name_at(i))).view.shape();
  }

  std::vector<MapOutput> outputs;
  nb::list objects;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const nb::handle item = wanted[i];
    if (item[0].is_none()) {
      objects.append(item[1]);
      continue;
    }
    std::string expression = to_text(item[0], "expression");
    const bool accumulates = item[2].is(Py_True);
    const std::optional<DType> type = to_optional_dtype(item[3], "out_dtype");
    if (!results[i]) {
      if (accumulates) refuse("there is nothing to accumulate into, since '{}' is None", name_at(i));
      const ResultType made = map_result(expression, inputs, options);
      if (!shape) shape = made.shape;
      results[i] = call.allocate(type.value_or(made.dtype), *shape, shared_order(inputs, *shape));
    }
    if (type) ops::require_dtype(results[i]->view, *type, name_at(i));
    outputs.push_back({results[i]->view, std::move(expression), accumulates ? Write::Accumulate : Write::Overwrite});
    objects.append(results[i]->object);
  }
  if (!outputs.empty()) call.run([&](const Stream& stream) { map(stream, outputs, inputs, options); });
  return objects;
}

/// None is every axis, and an empty tuple is none.
void set_axes(ReduceOptions& options, nb::handle axis, int rank) {
  if (axis.is_none()) return;
  std::vector<std::int64_t> axes(1);
  if (!nb::try_cast(axis, axes[0]) && !nb::try_cast(axis, axes)) {
    refuse("'axis' must be None, an integer or a tuple of integers, not {}", nb::repr(axis).c_str());
  }
  options.exclude = axes.empty();
  for (int each = 0; options.exclude && each < rank; ++each) axes.push_back(each);
  options.axes = axes;
}

nb::object fold(nb::handle kind, nb::handle expression, nb::handle axis, bool keepdims, nb::handle order,
                nb::handle out, bool accumulate, nb::handle out_dtype, nb::handle functions, const nb::dict& values) {
  OperatorCall call;
  const Reduction reduction = parse_reduction(to_text(kind, "kind"));
  const Reducible x(to_text(expression, "expression"), call.operands(values));
  ReduceOptions options = {.keep_dims = keepdims,
                           .order = option_as<double>(order, "order", "a number"),
                           .write = accumulate ? Write::Accumulate : Write::Overwrite,
                           .functions = to_text(functions, "functions")};
  set_axes(options, axis, ops::broadcast_shape(x.inputs).rank());
  if (accumulate && out.is_none()) refuse("there is nothing to accumulate into, since 'out' is None");

  const ResultType made = reduce_result(reduction, x, options);
  const std::optional<DType> type = to_optional_dtype(out_dtype, "out_dtype");
  const Result result = call.output_or_new(out, type.value_or(made.dtype), made.shape);
  if (type) ops::require_dtype(result.view, *type, "out");
  call.run([&](const Stream& stream) { reduce(stream, result.view, reduction, x, options); });
  return result.object;
}

/// Of a map, or else of a reduction of that kind. In place of a tensor there is its type and whether it has axes.
nb::str result_type(nb::handle kind, nb::handle expression, nb::handle functions, const nb::dict& values) {
  std::vector<NamedOperand> inputs;
  for (const auto& [key, value] : values) {
    const std::string name = nb::str(key).c_str();
    inputs.push_back({name, PyTuple_CheckExact(value.ptr())
                                ? TensorView(Device::cpu(), &inputs, to_dtype(value[0], name),
                                             value[1].is(Py_True) ? Dims{1} : Dims{})
                                : OperatorCall().operand(value, name)});
  }
  const std::string text = to_text(expression, "expression");
  if (kind.is_none()) return to_str(name_of(map_result(text, inputs, {to_text(functions, "functions")}).dtype));
  const Reduction reduction = parse_reduction(to_text(kind, "kind"));
  return to_str(
      name_of(reduce_result(reduction, {text, inputs}, {.functions = to_text(functions, "functions")}).dtype));
}

nb::tuple derivative(const std::string& expression, const std::vector<std::string>& inputs,
                     const std::string& functions, const std::string& by, const std::string& seed) {
  const auto [text, obstacle] = ops::differentiate(expression, {inputs.begin(), inputs.end()}, functions, by, seed);
  return nb::make_tuple(text, obstacle);
}

const Submodule kMap("map", [](nb::module_& module) {
  module.def("apply", apply, nb::arg("wanted"), nb::arg("functions").none(), nb::arg("any_layout"), nb::arg("inputs"));
  module.def("derivative", derivative);
  module.def("result_type", result_type, nb::arg().none(), nb::arg().none(), nb::arg().none(), nb::arg());
  module.def("fold", fold, nb::arg("kind").none(), nb::arg("expression").none(), nb::arg("axis").none(),
             nb::arg("keepdims"), nb::arg("order").none(), nb::arg("out").none(), nb::arg("accumulate"),
             nb::arg("out_dtype").none(), nb::arg("functions").none(), nb::arg("inputs"));
});

}  // namespace
}  // namespace tw::python
