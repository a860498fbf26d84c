#include "ops/epilogue.hpp"

#include <algorithm>
#include <cmath>

#include "ops/matrices.hpp"
#include "ops/views.hpp"
#include "runtime/report.hpp"
#include "support/bits.hpp"
#include "support/dtype.hpp"

namespace tw::ops {
namespace {

using runtime::refuse;

/// Each tensor takes five of a kernel's parameters.
constexpr std::size_t kMostOperands = 40;

using Named = std::pair<std::string, TensorView>;

TensorView with_batch(const TensorView& tensor, std::optional<std::int64_t> batch) {
  return batch ? broadcast_to(tensor, with_matrix({*batch}, rows_of(tensor), columns_of(tensor)), "") : tensor;
}

bool is_whole(double number) { return number == std::trunc(number) && std::abs(number) < 0x1p31; }

void check_reduction(Reduction kind, std::string_view name) {
  for (const Reduction known : {Reduction::Sum, Reduction::Min, Reduction::Max, Reduction::NanMin, Reduction::NanMax}) {
    if (kind == known) return;
  }
  refuse("'{}' asks for the reduction '{}', but an epilogue has sum, min, max, nanmin and nanmax", name, name_of(kind));
}

void check_types(const Epilogue& epilogue) {
  const bool has_expressions = !epilogue.expression.empty() || !epilogue.outputs.empty() || !epilogue.scales.empty();
  if (is_complex(epilogue.d.dtype()) && has_expressions) refuse("a complex product takes no 'epilogue' and no scales");
  if (epilogue.c && is_complex(epilogue.c->dtype()) != is_complex(epilogue.d.dtype())) {
    refuse("'c' has the type {}, but the result has {}", name_of(epilogue.c->dtype()), name_of(epilogue.d.dtype()));
  }
  if (const std::size_t operands = epilogue.inputs.size() + epilogue.outputs.size(); operands > kMostOperands) {
    refuse("the epilogue has {} inputs and outputs, and the most is {}", operands, kMostOperands);
  }
  for (const NamedOperand& input : epilogue.inputs) {
    if (input.name == "acc") refuse("an input is called 'acc', which is the name of the product");
  }
}

}  // namespace

void Epilogue::check_and_broadcast(const Stream& stream,
                                   std::span<const std::pair<std::string_view, TensorView>> factors,
                                   std::string_view d_name, std::optional<std::int64_t> batch) {
  if (beta.real == 0 && beta.imaginary == 0) {
    c.reset();
  } else if (!c) {
    refuse("beta is not 0, but 'c' is missing");
  }
  check_types(*this);

  std::vector<Named> written;
  const auto check_written = [&](std::string name, const TensorView& tensor) {
    require_device(stream, tensor, name);
    require_writable(tensor, name);
    for (const auto& [other_name, other] : factors) require_disjoint(tensor, name, other, other_name);
    for (const auto& [other_name, other] : written) require_disjoint(tensor, name, other, other_name);
    written.emplace_back(std::move(name), tensor);
  };
  check_written(std::string(d_name), d);
  for (EpilogueOutput& output : outputs) {
    const std::string name = fmt::format("outputs[{}]", &output - outputs.data());
    check_written(name, output.tensor);
    if (is_complex(output.tensor.dtype())) refuse("'{}' is complex, but an expression is real", name);
    if (output.reduction) check_reduction(*output.reduction, name);
    if (output.reduction && batch) refuse("'{}' is a reduction, which a product of groups does not have", name);
    if (!output.reduction) require_shape(output.tensor, d.shape(), name);
    output.tensor = with_batch(broadcast_to(output.tensor, d.shape(), name), batch);
  }
  d = with_batch(d, batch);

  // A program loads its inputs before it stores, so an output may be one of them, element for element.
  const auto take_input = [&](const TensorView& tensor, std::string_view name) {
    require_device(stream, tensor, name);
    for (const auto& [output_name, output] : written) {
      if (!same_view(output, tensor)) require_disjoint(output, output_name, tensor, name);
    }
    return broadcast_to(tensor, d.shape(), name);
  };
  if (c) c = take_input(*c, "c");
  for (NamedOperand& input : inputs) {
    if (const TensorView* tensor = input.value.tensor()) input.value = take_input(*tensor, input.name);
  }
}

void Epilogue::for_each_tensor(const std::function<TensorView(const TensorView&)>& change) {
  d = change(d);
  if (c) c = change(*c);
  for (TensorView& scale : scales) scale = change(scale);
  for (NamedOperand& input : inputs) {
    if (const TensorView* tensor = input.value.tensor()) input.value = change(*tensor);
  }
  for (EpilogueOutput& output : outputs) output.tensor = change(output.tensor);
}

bool Epilogue::has_reductions() const {
  return std::any_of(outputs.begin(), outputs.end(), [](const auto& output) { return output.reduction.has_value(); });
}

DType Epilogue::acc_type() const {
  const DType wanted = real_type_of(d.dtype());
  if (is_float(sum_type)) return wanted == f64 ? f64 : sum_type;
  const bool is_exact = scales.empty() && is_whole(alpha) && (!c || (is_whole(beta.real) && !is_float(c->dtype())));
  if (is_exact) return size_of(wanted) == 8 && size_of(sum_type) < 8 ? i64 : sum_type;
  // A float has too few bits for a wide integer.
  return wanted == f64 || (is_integer(wanted) && size_of(wanted) >= 4) ? f64 : f32;
}

DType Epilogue::partial_type(const EpilogueOutput& output) const {
  const DType type = output.tensor.dtype();
  if (is_float(type)) return type == f64 ? f64 : f32;
  return type == u64 ? u64 : i64;
}

EpilogueLaunch::EpilogueLaunch(const Epilogue& epilogue, std::int64_t tile_rows, std::int64_t tile_columns,
                               ScratchLayout& layout)
    : epilogue_(epilogue) {
  for (const EpilogueOutput& output : epilogue.outputs) {
    std::optional<Partial>& partial = partials_.emplace_back();
    if (!output.reduction) continue;
    const TensorView& tensor = output.tensor;
    const Dims shape =
        with_matrix(batch_of(tensor.shape()), cdiv(rows_of(tensor), row_stride_of(tensor) == 0 ? tile_rows : 1),
                    cdiv(columns_of(tensor), column_stride_of(tensor) == 0 ? tile_columns : 1));
    std::vector<std::int64_t> kept_axes;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (tensor.strides()[axis] != 0) kept_axes.push_back(axis);
    }
    const DType type = epilogue.partial_type(output);
    const ReduceOptions options{.axes = kept_axes, .exclude = !kept_axes.empty(), .keep_dims = true};
    const std::size_t offset = layout.add(product_of(shape) * size_of(type));
    const std::size_t bytes = reduce_workspace(tensor.device(), *output.reduction,
                                               TensorView(tensor.device(), nullptr, type, shape), options);
    partial = {type, shape, options, offset, layout.add(bytes), bytes};
  }
}

void EpilogueLaunch::append_arguments(std::vector<Arg>& args, const Scratch& scratch, std::int64_t launch) const {
  const bool is_exact = is_integer(epilogue_.acc_type());
  const auto append_factor = [&](double factor) {
    args.push_back(is_exact ? Arg(static_cast<std::int64_t>(factor)) : Arg(factor));
  };
  append_matrices(args, with_usual_strides(epilogue_.d), launch);
  append_factor(epilogue_.alpha);
  if (epilogue_.c) {
    append_matrices(args, *epilogue_.c, launch);
    append_factor(epilogue_.beta.real);
    append_factor(epilogue_.beta.imaginary);
  }
  for (const TensorView& scale : epilogue_.scales) append_matrices(args, scale, launch);
  for (const NamedOperand& input : epilogue_.inputs) {
    if (const TensorView* tensor = input.value.tensor()) {
      append_matrices(args, *tensor, launch);
    } else {
      args.emplace_back(*input.value.number());
    }
  }
  for (int i = 0; i < count(partials_); ++i) {
    const std::optional<Partial>& partial = partials_[i];
    const TensorView tensor =
        partial ? scratch.tensor(partial->offset, partial->type, partial->shape) : epilogue_.outputs[i].tensor;
    append_matrices(args, with_usual_strides(tensor), launch);
  }
}

void EpilogueLaunch::finish(const Stream& stream, const Scratch& scratch) const {
  for (int i = 0; i < count(partials_); ++i) {
    if (!partials_[i]) continue;
    const Partial& partial = *partials_[i];
    const EpilogueOutput& output = epilogue_.outputs[i];
    std::vector<std::int64_t> shape(partial.shape.begin(), partial.shape.end());
    for (int axis = 0; axis < count(shape); ++axis) {
      if (output.tensor.strides()[axis] == 0) shape[axis] = 1;
    }
    ReduceOptions options = partial.options;
    options.workspace = {scratch.tensor(partial.workspace_offset, u8, {0}).data(), partial.workspace_bytes};
    reduce(stream,
           {output.tensor.device(), output.tensor.data(), output.tensor.dtype(), shape, output.tensor.strides()},
           *output.reduction, scratch.tensor(partial.offset, partial.type, partial.shape), options);
  }
}

}  // namespace tw::ops
