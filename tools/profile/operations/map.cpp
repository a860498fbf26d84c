// Elementwise expressions, and copies between types and layouts.
#include "tilewright/map.hpp"

#include "profile/operations/expression.hpp"
#include "profile/operations/rows.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"
#include "tilewright/copy.hpp"

namespace tw::profile {
namespace {

constexpr std::int64_t kSampledElements = 1 << 17;

/// The output follows the inputs.
Reference map_reference(const std::string& expression, const std::vector<std::string>& names,
                        const HostTensors& tensors) {
  const std::vector<std::int64_t> places = sample(tensors.back().view().size(), kSampledElements);
  std::vector<SampledInput> inputs;
  for (const std::string& name : names) {
    const HostTensor& tensor = tensors[inputs.size()];
    SampledInput& input = inputs.emplace_back(SampledInput{name, tensor.dtype()});
    for (const std::int64_t place : places) input.values.push_back(tensor[place]);
  }
  const Line values = evaluate(expression, inputs);
  const bool is_exact = !is_float(tensors.back().dtype());
  Reference reference;
  for (std::size_t i = 0; i < places.size(); ++i) {
    reference.push_back({names.size(), places[i], values[i], is_exact ? 0 : slack_of_expression(values[i], inputs, i)});
  }
  return reference;
}

Workload make_map(const Problem& problem, const Setting& setting) {
  const std::string& expression = problem.text("expression");
  const std::vector<std::string> names = free_names(expression);
  const DType type = setting.dtype(problem, "type");
  if (names.empty()) refuse("the expression '{}' has no input", expression);
  if (is_complex(type)) throw Unsupported("an expression takes no complex tensor");
  const auto inputs_of = [names](const Views& views) {
    std::vector<NamedOperand> inputs;
    for (const std::string& name : names) inputs.push_back({name, views[inputs.size()]});
    return inputs;
  };
  std::vector<Buffer> buffers;
  for (const std::string& name : names)
    buffers.push_back(setting.input(name, type, {problem.integer("n")}, static_cast<int>(buffers.size())));
  const ResultType result = map_result(expression, inputs_of(imagined_views(setting.device, buffers)));
  buffers.push_back({"result", result.dtype, result.shape});

  Workload workload = streaming(buffers, 1);
  workload.job = [=](const Site& site, const Views& views) {
    return Job{[=, inputs = inputs_of(views)] { map(site.stream, views.back(), expression, inputs); }};
  };
  workload.reference = std::bind_front(map_reference, expression, names);
  return workload;
}

Reference copy_reference(const HostTensors& tensors) {
  const HostTensor& from = tensors[0];
  const HostTensor& to = tensors[1];
  const int from_parts = is_complex(from.dtype()) ? 2 : 1, to_parts = is_complex(to.dtype()) ? 2 : 1;
  Reference reference;
  for (const std::int64_t place : sample(from.view().size(), kSampledElements)) {
    const std::int64_t row = place / from.shape()[1], column = place % from.shape()[1];
    for (int part = 0; part < to_parts; ++part) {
      const double value = part < from_parts ? from[from.offset({row, column}) * from_parts + part] : 0;
      reference.push_back(
          {1, to.offset({row, column}) * to_parts + part, is_integer(to.dtype()) ? std::trunc(value) : value});
    }
  }
  return reference;
}

Workload make_copy(const Problem& problem, const Setting& setting) {
  const DType type = setting.dtype(problem, "from");
  Workload workload = streaming({setting.input("from", type, row_shape(problem), 0),
                                 {"to", setting.dtype(problem, "to", type), row_shape(problem)}},
                                0);
  workload.choices.clear();
  for (Buffer& buffer : workload.buffers) {
    const std::string layout = TensorFlag::parse(buffer.name, problem.text(buffer.name)).layout;
    if (layout == "column") buffer.order = {1, 0};
    if (layout.find('k') != std::string::npos) throw Unsupported("the profiler makes no interleaved matrix");
    workload.choices.emplace_back(
        buffer.name, TensorFlag{ElementType::of(buffer.dtype), layout.empty() ? "row" : layout}.to_string());
  }
  workload.job = [](const Site& site, const Views& v) { return Job{[=] { copy(site.stream, v[1], v[0]); }}; };
  workload.reference = copy_reference;
  return workload;
}

}  // namespace

std::vector<Operation> map_operations() {
  const Argument expression{.name = "expression",
                            .kind = Argument::Kind::Text,
                            .fallback = "x + y",
                            .help = "Each name in it is an input",
                            .is_essential = true};
  return {{"map",
           "An expression of each element",
           {size_argument("n", 1 << 24, "Elements"), type_argument("type", "Of the inputs"), expression},
           make_map},
          {"copy",
           "A matrix, to another type or layout",
           {size_argument("rows", 4096, "Rows"), size_argument("columns", 4096, "Columns"),
            type_argument("from", "TYPE[:row|column]; by rows"), type_argument("to", "Likewise")},
           make_copy}};
}

}  // namespace tw::profile
