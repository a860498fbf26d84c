#include "tilewright/map.hpp"

#include <algorithm>

#include "ops/map/elementwise.hpp"
#include "ops/map/form.hpp"
#include "ops/views.hpp"
#include "runtime/plans/operator.hpp"
#include "runtime/serving/warm_up.hpp"
#include "support/report.hpp"

namespace tw {
namespace {

using namespace ops;

struct Output {
  const TensorView* tensor;
  std::string_view expression;
  Write write;
  std::string name;
};

void check_overlaps(std::span<const Output> outputs, std::size_t which, std::span<const NamedOperand> inputs,
                    const std::vector<bool>& reads) {
  const Output& output = outputs[which];
  require_writable(*output.tensor, output.name);
  for (const Output& earlier : outputs.first(which)) {
    require_disjoint(*output.tensor, output.name, *earlier.tensor, earlier.name);
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const TensorView* input = inputs[i].value.tensor();
    if (input == nullptr || !reads[i] || same_view(*input, *output.tensor)) continue;
    if (!same_view(broadcast_to(*input, output.tensor->shape(), inputs[i].name), *output.tensor)) {
      require_disjoint(*output.tensor, output.name, *input, inputs[i].name);
    }
  }
}

/// An output that is given by itself.
struct LoneOutput {
  const TensorView& tensor;
  std::string_view expression;
  Write write = Write::Overwrite;
};

/// Whether it only sets tensors that the warm-up has made, from memory that exists, and updates none.
template <class Outputs>
bool makes_constants(const Outputs& outputs, std::span<const NamedOperand> inputs) {
  return runtime::is_warming_up() && std::ranges::all_of(outputs, [&](const auto& output) {
           const auto hinders = [&](const NamedOperand& input) {
             const TensorView* tensor = input.value.tensor();
             return tensor != nullptr && (tensor->data() == nullptr || tensor->data() == output.tensor.data());
           };
           return output.write == Write::Skip ||
                  (runtime::is_made_in_this_warm_up(output.tensor.owner()) && output.write == Write::Overwrite &&
                   std::ranges::none_of(inputs, hinders));
         });
}

void plan(const Stream& stream, std::span<const Output> outputs, std::span<const NamedOperand> inputs,
          const MapOptions& options) {
  if (outputs.empty()) return;
  const std::vector<ExpressionInput> described = expression_inputs(inputs);
  std::vector<std::shared_ptr<const Expression>> expressions;
  std::vector<bool> reads(inputs.size());
  for (const Output& output : outputs) {
    const std::string name = function_name(static_cast<int>(expressions.size()));
    expressions.push_back(compile_expression(output.expression, described, name, options.functions));
    for (std::size_t i = 0; i < inputs.size(); ++i) reads[i] = reads[i] || expressions.back()->reads[i];
  }

  const Dims& shape = outputs[0].tensor->shape();
  Space space(shape);
  space.add_inputs(stream, inputs, reads);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Output& output = outputs[i];
    require_device(stream, *output.tensor, output.name);
    require_shape(*output.tensor, shape, output.name);
    check_overlaps(outputs, i, inputs, reads);
    const Role role = output.write == Write::Accumulate ? Role::Accumulated : Role::Output;
    space.add(role, *output.tensor, output.name).formula = {expressions[i].get()};
  }
  if (outputs[0].tensor->size() > 0) run_elementwise(stream, space, options.functions, options.any_layout);
}

template <class Outputs>
void run(const Stream& stream, const Outputs& outputs, std::span<const NamedOperand> inputs,
         const MapOptions& options) {
  const auto describe = [&](const auto& add) {
    add.count(outputs.size());
    for (const auto& [tensor, expression, write] : outputs) {
      add("write", write);
      if (write == Write::Skip) continue;
      add("expression", expression);
      add("out", tensor);
    }
    add.inputs(inputs);
    const auto& [functions, any_layout] = options;
    add("functions", functions);
    add("any_layout", any_layout);
  };
  runtime::run_operator("map", stream, {}, describe, [&] {
    std::vector<Output> written;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const auto& [tensor, expression, write] = outputs[i];
      if (write == Write::Skip) continue;
      written.push_back({&tensor, expression, write, outputs.size() == 1 ? "out" : fmt::format("out[{}]", i)});
    }
    plan(stream, written, inputs, options);
  });
  if (makes_constants(outputs, inputs)) runtime::outside_warm_up([&] { run(stream, outputs, inputs, options); });
}

}  // namespace

void map(const Stream& stream, const std::vector<MapOutput>& outputs, const std::vector<NamedOperand>& inputs,
         const MapOptions& options) {
  run(stream, outputs, inputs, options);
}

void map(const Stream& stream, const TensorView& out, std::string_view expression,
         const std::vector<NamedOperand>& inputs, const MapOptions& options) {
  run(stream, std::array{LoneOutput{out, expression}}, inputs, options);
}

void map(const Stream& stream, const TensorView& out, std::string_view expression,
         std::initializer_list<NamedOperand> inputs, const MapOptions& options) {
  run(stream, std::array{LoneOutput{out, expression}}, {inputs.begin(), inputs.size()}, options);
}

Tensor map(const Stream& stream, std::string_view expression, const std::vector<NamedOperand>& inputs,
           const MapOptions& options) {
  const ResultType result = map_result(expression, inputs, options);
  Tensor out = Tensor::empty(stream, result.dtype, result.shape);
  map(stream, out, expression, inputs, options);
  return out;
}

ResultType map_result(std::string_view expression, const std::vector<NamedOperand>& inputs, const MapOptions& options) {
  return {compile_expression(expression, expression_inputs(inputs), function_name(0), options.functions)->type,
          broadcast_shape(inputs)};
}

}  // namespace tw
