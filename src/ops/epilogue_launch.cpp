#include "ops/epilogue.hpp"
#include "ops/expression.hpp"
#include "ops/map/reduce.hpp"
#include "ops/matrices.hpp"
#include "ops/views.hpp"
#include "support/bits.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw::ops {
namespace {

int parts_in(DType type) { return is_complex(type) ? 2 : 1; }

TensorView part_of(const TensorView& tensor, int part) {
  return is_complex(tensor.dtype()) ? parts_of(tensor, part) : tensor;
}

/// The shape of the elements that a broadcast tensor has of its own.
Dims own_shape(const TensorView& tensor) {
  std::vector<std::int64_t> shape(tensor.shape().begin(), tensor.shape().end());
  for (int axis = 0; axis < count(shape); ++axis) {
    if (tensor.strides()[axis] == 0) shape[axis] = 1;
  }
  return shape;
}

/// `reduce` would wrap such a result.
bool needs_saturating(DType type) { return is_integer(type) && size_of(type) < 8; }

}  // namespace

EpilogueLaunch::EpilogueLaunch(const Epilogue& epilogue, std::int64_t tile_rows, std::int64_t tile_columns,
                               ScratchLayout& layout)
    : epilogue_(epilogue) {
  for (const EpilogueOutput& output : epilogue.outputs) {
    partials_.emplace_back();
    if (output.reduction)
      partials_.back() = plan_partial(output, tile_rows,
                                      tile_columns / (epilogue.has_complex_sums || epilogue.is_gated ? 2 : 1), layout);
  }
}

EpilogueLaunch::Partial EpilogueLaunch::plan_partial(const EpilogueOutput& output, std::int64_t tile_rows,
                                                     std::int64_t tile_columns, ScratchLayout& layout) const {
  const TensorView& tensor = output.tensor;
  const bool crosses_rows = row_stride_of(tensor) == 0;
  const std::int64_t rows = cdiv(rows_of(tensor), crosses_rows ? tile_rows : 1);
  const std::int64_t columns = cdiv(columns_of(tensor), column_stride_of(tensor) == 0 ? tile_columns : 1);
  const DType type = epilogue_.partial_type(output);
  const auto dense = [&](const Dims& shape) { return TensorView(tensor.device(), nullptr, type, shape); };
  const Dims shape = with_matrix(batch_of(tensor.shape()), rows, columns);
  Partial partial{.type = type, .shape = shape, .kernel_shape = shape, .kernel_strides = dense(shape).strides()};
  if (const auto& groups = epilogue_.groups;
      groups && groups->share_rows && tensor.strides()[1] == 0 && tensor.size() > 0) {
    // A group's tiles start at any row, so its first may lie in the same band of rows as the last of the one before.
    partial.shape = {1, 1, rows + (crosses_rows ? groups->count - 1 : 0), columns};
    partial.kernel_strides = {0, crosses_rows ? columns : 0, columns, 1};
  }
  std::vector<std::int64_t> kept_axes;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (tensor.strides()[axis] != 0) kept_axes.push_back(axis);
    const bool seeks_in_nothing = tensor.strides()[axis] == 0 && shape[axis] == 0 && output.reduction != Reduction::Sum;
    if (seeks_in_nothing) {
      refuse("'{}' is a {} of no elements, since the result is empty", epilogue_.output_name(output),
             name_of(*output.reduction));
    }
  }
  partial.options = {.axes = kept_axes, .exclude = !kept_axes.empty(), .keep_dims = true};
  partial.offset = layout.add(product_of(partial.shape) * size_of(type));
  if (needs_saturating(tensor.dtype())) partial.wide_offset = layout.add(product_of(own_shape(tensor)) * size_of(type));
  return partial;
}

void EpilogueLaunch::start(const Stream& stream, const Scratch& scratch) const {
  for (int i = 0; epilogue_.groups && i < count(partials_); ++i) {
    if (!partials_[i]) continue;
    // A place that no group's tile reaches is reduced with the others.
    const DType type = real_type_of(partials_[i]->type);
    const std::int64_t size = product_of(partials_[i]->shape) * parts_in(partials_[i]->type);
    map(stream, scratch.tensor(partials_[i]->offset, type, {size}), "x",
        {{"x", identity_of(*epilogue_.outputs[i].reduction, type)}});
  }
}

void EpilogueLaunch::append_arguments(std::vector<Arg>& args, const Scratch& scratch, std::int64_t launch) const {
  const bool is_exact = epilogue_.is_exact();
  const auto append_factor = [&](double factor) {
    args.push_back(is_exact ? Arg(static_cast<std::int64_t>(factor)) : Arg(factor));
  };
  append_matrices(args, with_usual_strides(epilogue_.d), launch);
  args.emplace_back(kMinusZero);
  append_factor(epilogue_.alpha);
  if (epilogue_.c) {
    append_matrices(args, *epilogue_.c, launch);
    append_factor(epilogue_.beta.real);
    append_factor(epilogue_.beta.imaginary);
  }
  for (const TensorView& scale : epilogue_.scales) append_matrices(args, scale, launch);
  for (int i = 0; i < count(epilogue_.inputs); ++i) {
    if (const TensorView* tensor = epilogue_.inputs[i].value.tensor()) {
      append_matrices(args, *tensor, launch);
    } else {
      args.push_back(runtime::number_argument(*epilogue_.given_inputs[i].value.number()));
    }
  }
  for (int i = 0; i < count(partials_); ++i) {
    const std::optional<Partial>& partial = partials_[i];
    TensorView tensor = epilogue_.outputs[i].tensor;
    if (partial)
      tensor = {tensor.device(), scratch.tensor(partial->offset, u8, {0}).data(), partial->type, partial->kernel_shape,
                partial->kernel_strides};
    append_matrices(args, with_usual_strides(tensor), launch);
  }
}

void EpilogueLaunch::finish(const Stream& stream, const Scratch& scratch) const {
  for (int i = 0; i < count(partials_); ++i) {
    if (!partials_[i]) continue;
    const Partial& partial = *partials_[i];
    const EpilogueOutput& output = epilogue_.outputs[i];
    const Dims shape = own_shape(output.tensor);
    const ReduceOptions& options = partial.options;
    const TensorView results(output.tensor.device(), output.tensor.data(), output.tensor.dtype(), shape,
                             output.tensor.strides());
    const TensorView terms = scratch.tensor(partial.offset, partial.type, partial.shape);
    if (needs_saturating(results.dtype())) {
      const TensorView wide = scratch.tensor(partial.wide_offset, partial.type, shape);
      reduce(stream, wide, *output.reduction, terms, options);
      const auto size = static_cast<std::int64_t>(greatest_size(results.dtype()));
      const bool has_sign = is_signed(results.dtype());
      map(stream, results, "clip(x, least, greatest)",
          {{"x", wide}, {"least", has_sign ? -size : 0}, {"greatest", has_sign ? size - 1 : size}});
      continue;
    }
    for (int part = 0; part < parts_in(partial.type); ++part) {
      reduce_as_sequel(stream, part_of(results, part), *output.reduction, part_of(terms, part), options);
    }
  }
}

}  // namespace tw::ops
