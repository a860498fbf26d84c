#include "tilewright/reduce.hpp"

#include <utility>

#include "ops/map/fold.hpp"
#include "ops/map/reduce.hpp"
#include "ops/map/reducer.hpp"
#include "ops/scratch.hpp"
#include "ops/views.hpp"
#include "runtime/plans/operator.hpp"
#include "support/report.hpp"

namespace tw {
namespace {

using namespace ops;

using Numbers = std::array<std::int64_t, Dims::kMaxRank>;

/// A Reducible that owns nothing.
struct Terms {
  std::string_view expression;
  std::span<const NamedOperand> inputs;
};

/// What follows from a call's inputs.
class Problem {
 public:
  Problem(Reduction kind, const Terms& x, const ReduceOptions& options)
      : x_(x),
        options_(options),
        term_(compile_expression(x.expression, expression_inputs(x.inputs), function_name(0), options.functions)),
        shape_(broadcast_shape(x.inputs)) {
    mark_axes();
    for (int axis = 0; axis < shape_.rank(); ++axis) {
      std::int64_t& product = is_reduced_[axis] ? terms_ : results_;
      if (__builtin_mul_overflow(product, shape_[axis], &product))
        refuse("the shape {} is too large", to_string(shape_));
    }
    reducer_ = choose_reducer(kind, term_->type, options.order, terms_);
    if (terms_ == 0 && reducer_.needs_elements) {
      refuse("there is no {} of no elements, and the shape {} is empty along a reduced axis", name_of(kind),
             to_string(shape_));
    }
  }

  ResultType result() const {
    Numbers extents{};
    std::size_t rank = 0;
    for (int axis = 0; axis < shape_.rank(); ++axis) {
      if (!is_reduced_[axis] || options_.keep_dims) extents[rank++] = is_reduced_[axis] ? 1 : shape_[axis];
    }
    return {reducer_.result, std::span<const std::int64_t>(extents.data(), rank)};
  }

  std::size_t workspace_bytes(Device device) const {
    return results_ == 0 ? 0 : partials_for(choose_splits(device, input_space(device))).bytes;
  }

  void plan(const Stream& stream, const TensorView& out, bool is_sequel = false) const {
    Space space = input_space(stream);
    check_output(stream, out);
    if (results_ == 0) return;
    // The general plan always splits, so that one pair of kernels serves every size.
    const std::int64_t least_splits = runtime::current_attempt(stream.device()).is_general ? 2 : 1;
    const std::int64_t splits = std::max(choose_splits(stream.device(), space), least_splits);
    const FoldArguments arguments = {splits, terms_, options_.order, options_.functions};
    const FoldForm fold = {reducer_.kind, {term_.get()}, reducer_.first, reducer_.second.value_or(i32), is_sequel};
    if (splits == 1) return finish(stream, space, out, fold, arguments);

    const Partials partials = partials_for(splits);
    const Scratch scratch(stream, partials.bytes);
    const Dims shape = {splits, results_};
    const TensorView first = scratch.tensor(0, fold.accumulator, shape);
    const TensorView second = scratch.tensor(partials.second, fold.second, shape);
    add_results(space, Role::Output, first, dense_strides(false), "first");
    if (reducer_.second) add_results(space, Role::Output, second, dense_strides(false), "second");
    run_fold(stream, space, fold, arguments);
    merge(stream, out, fold, first, reducer_.second ? second : first);
  }

 private:
  /// Where the splits leave their results.
  struct Partials {
    std::size_t second = 0;
    std::size_t bytes = 0;
  };

  Partials partials_for(std::int64_t splits) const {
    if (splits == 1) return {};
    ScratchLayout layout;
    layout.add(splits * results_ * size_of(reducer_.first));
    const std::size_t second = reducer_.second ? layout.add(splits * results_ * size_of(*reducer_.second)) : 0;
    return {second, layout.bytes()};
  }

  void mark_axes() {
    for (const std::int64_t given : options_.axes) {
      const int axis = checked_axis(given, shape_.rank());
      if (std::exchange(is_reduced_[axis], true))
        refuse("the axis {} is named twice in {}", axis, to_string(options_.axes));
    }
    if (!options_.exclude && options_.axes.rank() > 0) return;
    for (bool& is_reduced : is_reduced_) is_reduced = !is_reduced;
  }

  void check_output(const Stream& stream, const TensorView& out) const {
    require_device(stream, out, "out");
    require_shape(out, result().shape, "out");
    require_writable(out, "out");
    require_real(out, "out");
    for (const auto& [name, value] : x_.inputs) {
      if (value.tensor() != nullptr) require_disjoint(out, "out", *value.tensor(), name);
    }
  }

  /// Row-major over the reduced axes or over the kept ones, and 0 along the others. They are in a Space's order.
  PerAxis<std::int64_t> dense_strides(bool of_reduced) const {
    PerAxis<std::int64_t> strides{};
    std::int64_t stride = 1;
    for (int axis = shape_.rank() - 1; axis >= 0; --axis) {
      if (is_reduced_[axis] != of_reduced) continue;
      strides[shape_.rank() - 1 - axis] = stride;
      stride *= shape_[axis];
    }
    return strides;
  }

  Space empty_space() const {
    Space space(shape_);
    for (int axis = 0; axis < space.rank; ++axis) space.axes[space.rank - 1 - axis].is_reduced = is_reduced_[axis];
    return space;
  }

  Space input_space(const Stream& stream) const {
    Space space = empty_space();
    space.add_inputs(stream, x_.inputs, term_->reads);
    if (reducer_.reads_index)
      space.ports.push_back({.role = Role::Index, .dtype = i64, .strides = dense_strides(true)});
    return space;
  }

  static void add_results(Space& space, Role role, const TensorView& tensor, const PerAxis<std::int64_t>& strides,
                          std::string_view value) {
    space.ports.push_back(
        {.role = role, .dtype = tensor.dtype(), .tensor = &tensor, .formula = {.text = value}, .strides = strides});
  }

  void finish(const Stream& stream, Space& space, const TensorView& out, const FoldForm& fold,
              const FoldArguments& arguments) const {
    PerAxis<std::int64_t> strides{};
    for (int axis = 0, own = 0; axis < shape_.rank(); ++axis) {
      if (!is_reduced_[axis]) strides[shape_.rank() - 1 - axis] = out.strides()[own];
      if (!is_reduced_[axis] || options_.keep_dims) ++own;
    }
    add_results(space, options_.write == Write::Accumulate ? Role::Accumulated : Role::Output, out, strides, "result");
    run_fold(stream, space, fold, arguments);
  }

  /// The splits take the place of the reduced axes.
  void merge(const Stream& stream, const TensorView& out, FoldForm fold, const TensorView& first,
             const TensorView& second) const {
    Space space = empty_space();
    PerAxis<std::int64_t> strides = dense_strides(false);
    std::int64_t splits = first.shape()[0];
    for (int axis = 0; axis < space.rank; ++axis) {
      if (!space.axes[axis].is_reduced) continue;
      space.axes[axis].extent = std::exchange(splits, 1);
      strides[axis] = results_;
    }
    for (const TensorView* partial : {&first, &second}) {
      space.ports.push_back({.role = Role::Input, .dtype = partial->dtype(), .tensor = partial, .strides = strides});
    }
    fold.term = {.text = "v0"};
    fold.merges = true;
    // Nothing bounds the number of splits, and there are few enough of them for slow types.
    if (fold.accumulator == f32) fold.accumulator = f64;
    if (fold.accumulator == i32) fold.accumulator = i64;
    if (fold.second == f32) fold.second = f64;
    finish(stream, space, out, fold, {1, terms_, options_.order});
  }

  Terms x_;
  const ReduceOptions& options_;
  std::shared_ptr<const Expression> term_;
  Dims shape_;
  std::array<bool, Dims::kMaxRank> is_reduced_{};
  std::int64_t results_ = 1;
  std::int64_t terms_ = 1;
  Reducer reducer_;
};

void run(const Stream& stream, const TensorView& out, Reduction kind, const Terms& x, const ReduceOptions& options) {
  if (options.write == Write::Skip) return;
  const auto describe = [&](const auto& add) {
    const auto& [axes, exclude, keep_dims, order, write, functions, workspace] = options;
    add("kind", name_of(kind));
    add("expression", x.expression);
    add("out", out);
    add.inputs(x.inputs);
    add("axes", axes);
    add("exclude", exclude);
    add("keep_dims", keep_dims);
    add("order", order);
    add("write", write);
    add("functions", functions);
  };
  runtime::run_operator("reduce", stream, options.workspace, describe,
                        [&] { Problem(kind, x, options).plan(stream, out); });
}

}  // namespace

void ops::reduce_as_sequel(const Stream& stream, const TensorView& out, Reduction kind, const TensorView& terms,
                           const ReduceOptions& options) {
  const NamedOperand input{"x", terms};
  Problem(kind, {"x", {&input, 1}}, options).plan(stream, out, terms.size() > 0);
}

void reduce(const Stream& stream, const TensorView& out, Reduction kind, const Reducible& x,
            const ReduceOptions& options) {
  run(stream, out, kind, {x.expression, x.inputs}, options);
}

void reduce(const Stream& stream, const TensorView& out, Reduction kind, const TensorView& x,
            const ReduceOptions& options) {
  const NamedOperand input{"x", x};
  run(stream, out, kind, {"x", {&input, 1}}, options);
}

Tensor reduce(const Stream& stream, Reduction kind, const Reducible& x, const ReduceOptions& options) {
  if (options.write != Write::Overwrite)
    refuse("a new tensor can only be overwritten: pass 'out' to accumulate or skip");
  const ResultType result = reduce_result(kind, x, options);
  Tensor out = Tensor::empty(stream, result.dtype, result.shape);
  reduce(stream, out, kind, x, options);
  return out;
}

ResultType reduce_result(Reduction kind, const Reducible& x, const ReduceOptions& options) {
  return Problem(kind, {x.expression, x.inputs}, options).result();
}

std::size_t reduce_workspace(Device device, Reduction kind, const Reducible& x, const ReduceOptions& options) {
  return Problem(kind, {x.expression, x.inputs}, options).workspace_bytes(device);
}

}  // namespace tw
