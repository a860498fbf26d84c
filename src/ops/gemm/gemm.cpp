#include "tilewright/gemm.hpp"

#include <algorithm>

#include "ops/gemm/product.hpp"
#include "ops/gemm/tuning.hpp"
#include "ops/views.hpp"
#include "runtime/plans/operator.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"
#include "tilewright/serving.hpp"

namespace tw {
namespace {

GemmConfig config_for(const Stream& stream, const ops::GemmProblem& problem, const GemmOptions& options) {
  if (options.config) return ops::fit_config(problem, *options.config);
  if (const int rank = problem.attempt.alternative) return ops::rank_configs(problem, options, true)[rank - 1].config;
  const bool tunes = options.tune && !problem.attempt.is_general;
  return tunes ? ops::tuned_config(stream, problem, options) : ops::choose_config(problem, options);
}

/// A call's matrices. `c` stands in for that of its options.
struct Matrices {
  const TensorView& d;
  ops::Factors factors;
  const TensorView* c;
};

template <class Add>
void describe_config(const GemmConfig& config, const Add& add) {
  const auto& [tile, split_k, split_k_mode, splits_last_wave, repacks_a, repacks_b] = config;
  const auto& [m, n, k, num_warps, num_stages] = tile;
  add("config", Dims{m, n, k, num_warps, num_stages, split_k, static_cast<int>(split_k_mode)});
  add("config", Dims{splits_last_wave ? 1 : 0, repacks_a ? 1 : 0, repacks_b ? 1 : 0});
}

template <class Add>
void describe_arrays(const GemmArrays& arrays, const Add& add) {
  const auto& [d, a, b, c, sizes, pitches, alignment] = arrays;
  add("arrays.d", d);
  add("arrays.a", a);
  add("arrays.b", b);
  add("arrays.c", c);
  add("arrays.sizes", sizes);
  add("arrays.pitches", pitches);
  add("arrays.alignment", alignment);
}

template <class Add>
void describe(const Matrices& matrices, const GemmOptions& options, const Add& add) {
  // Naming every member makes a new option a compile error here, rather than a hole in the key.
  const auto& [alpha, beta, c, epilogue, inputs, functions, outputs, gated, a_scale, b_scale, b_zero, b_group,
               scale_block, a_packing, b_packing, bit_product, conjugate_a, conjugate_b, allow_tf32, group_sizes,
               arrays, split_k, split_k_mode, row_invariant, tune, config, workspace, constant_b] = options;
  add("out", matrices.d);
  add("a", matrices.factors.a);
  add.count((matrices.c != nullptr ? 1 : 0) | (beta.is_given() ? 2 : 0) | (arrays ? 4 : 0) | (config ? 8 : 0));
  matrices.factors.b.describe("b", add);
  if (matrices.c != nullptr) add("c", *matrices.c);
  if (arrays) describe_arrays(*arrays, add);
  if (config) describe_config(*config, add);
  add("alpha", alpha.real);
  add("alpha's imaginary part", alpha.imaginary);
  add("beta", beta.real);
  add("beta's imaginary part", beta.imaginary);
  ops::describe_epilogue(options, add);
  add("gated", gated);
  add("a_scale", a_scale);
  add("b_scale", b_scale);
  add("b_zero", b_zero);
  add("b_group", b_group);
  add("scale_block", scale_block);
  add("a_packing", a_packing);
  add("b_packing", b_packing);
  add("bit_product", bit_product);
  add("conjugate_a", conjugate_a);
  add("conjugate_b", conjugate_b);
  add("allow_tf32", allow_tf32);
  add("group_sizes", group_sizes);
  add("split_k", split_k);
  add("split_k_mode", split_k_mode);
  add("row_invariant", row_invariant);
  add("tune", tune);
  add("constant_b", constant_b);
}

ops::GemmProblem problem_of(const Stream& stream, const Matrices& matrices, const GemmOptions& options) {
  GemmOptions with_c = options;
  if (matrices.c != nullptr) with_c.c = *matrices.c;
  ops::GemmProblem problem = ops::make_problem(stream, matrices.d, matrices.factors, with_c);
  problem.epilogue.given_inputs = options.inputs;
  return problem;
}

void run(const Stream& stream, const Matrices& matrices, const GemmOptions& options, const Workspace& workspace) {
  const auto plan = [&] {
    const ops::GemmProblem problem = problem_of(stream, matrices, options);
    ops::Product(problem, config_for(stream, problem, options)).queue(stream);
  };
  const auto alternatives = [&] {
    return options.config ? 0 : count(ops::rank_configs(problem_of(stream, matrices, options), options, true));
  };
  runtime::run_operator(
      "gemm", stream, workspace, [&](const auto& add) { describe(matrices, options, add); }, plan, alternatives);
}

void require_like(const TensorView& tensor, const TensorView& planned, std::string_view name) {
  ops::require_dtype(tensor, planned.dtype(), name);
  ops::require_shape(tensor, planned.shape(), name);
  if (tensor.strides() == planned.strides()) return;
  refuse("'{}' has the strides {}, but the plan is for {}", name, to_string(tensor.strides()),
         to_string(planned.strides()));
}

}  // namespace

std::string GemmConfig::to_string() const {
  std::string text = fmt::format("{}x{}x{}", tile.m, tile.n, tile.k);
  if (tile.num_warps > 0) text += fmt::format(", {} warps", tile.num_warps);
  if (tile.num_stages > 0) text += fmt::format(", {} stages", tile.num_stages);
  if (split_k != 1) {
    text += fmt::format(", {}split {} {}", splits_last_wave ? "last wave " : "", split_k,
                        split_k_mode == SplitKMode::Serial ? "serial" : "parallel");
  }
  if (repacks_a || repacks_b) text += fmt::format(", repacks {}", !repacks_b ? "a" : (repacks_a ? "a and b" : "b"));
  return text;
}

DType gemm_result_type(DType a, DType b) { return is_integer(a) && is_integer(b) && size_of(a) < 4 ? i32 : a; }

void gemm(const Stream& stream, const TensorView& d, const TensorView& a, const TensorView& b,
          const GemmOptions& options) {
  run(stream, {d, {a, b}, options.c ? &*options.c : nullptr}, options, options.workspace);
}

void gemm(const Stream& stream, const TensorView& d, const TensorView& a, const PackedWeights& b,
          const GemmOptions& options) {
  run(stream, {d, {a, b}, options.c ? &*options.c : nullptr}, options, options.workspace);
}

struct GemmPlan::State {
  State(const Stream& stream, const TensorView& d_view, const ops::Factors& factors, const GemmOptions& given)
      : d(d_view),
        a(factors.a),
        b(factors.b.tensor),
        packed(factors.b.packed != nullptr ? std::optional(*factors.b.packed) : std::nullopt),
        options(given),
        pinned(given),
        problem(ops::make_problem(stream, d, factors, options)) {
    workspace_bytes = record(stream, problem, options, config).workspace_bytes;
    // After the freeze another configuration may have to stand in.
    if (!context->is_frozen()) pinned.config = config;
  }

  runtime::Recording record(const Stream& stream, const ops::GemmProblem& product, const GemmOptions& choices,
                            GemmConfig& chosen) const {
    const runtime::Override own(runtime::this_thread.context, context.get());
    return runtime::record_operator(stream, [&] {
      chosen = config_for(stream, product, choices);
      ops::Product(product, chosen).queue(stream);
    });
  }

  /// Returns the workspace that it needs.
  std::size_t prepare(const ops::GemmProblem& product, const GemmOptions& choices, runtime::CompileBatch& batch) const {
    GemmConfig chosen;
    const runtime::Recording recording = record(product.device, product, choices, chosen);
    recording.warm_up(runtime::Access::backend(product.device), batch);
    return recording.workspace_bytes;
  }

  void launch(const Stream& stream, const TensorView& result, const ops::Factors& factors,
              const Workspace& workspace) const {
    runtime::require_stream_on(problem.device, stream, "plan");
    if ((factors.b.packed != nullptr) != packed.has_value())
      refuse("the plan is for a 'b' that is {}", packed ? "packed" : "a tensor");
    require_like(result, d, "out");
    require_like(factors.a, a, "a");
    require_like(factors.b.tensor, b, "b");
    const std::optional<TensorView>& c = options.c;
    const Matrices matrices{result, factors, !c ? nullptr : (ops::same_view(*c, d) ? &result : &*c)};
    const runtime::Override own(runtime::this_thread.context, context.get());
    run(stream, matrices, pinned, workspace.data != nullptr ? workspace : options.workspace);
  }

  const std::shared_ptr<runtime::ContextState> context = runtime::current_context().shared_from_this();
  TensorView d;
  TensorView a;
  TensorView b;
  std::optional<PackedWeights> packed;
  GemmOptions options;
  GemmOptions pinned;  ///< With the configuration.
  ops::GemmProblem problem;
  GemmConfig config;
  std::size_t workspace_bytes = 0;
};

GemmPlan::GemmPlan(const Stream& stream, const TensorView& d, const TensorView& a, const TensorView& b,
                   const GemmOptions& options)
    : state_(std::make_shared<const State>(stream, d, ops::Factors{a, b}, options)) {}

GemmPlan::GemmPlan(const Stream& stream, const TensorView& d, const TensorView& a, const PackedWeights& b,
                   const GemmOptions& options)
    : state_(std::make_shared<const State>(stream, d, ops::Factors{a, b}, options)) {}

const GemmConfig& GemmPlan::config() const { return state_->config; }

std::vector<GemmConfig> GemmPlan::candidates() const {
  std::vector<GemmConfig> configs;
  for (const ops::Estimate& estimate : ops::rank_configs(state_->problem, state_->options, true)) {
    configs.push_back(estimate.config);
  }
  return configs;
}

std::size_t GemmPlan::workspace_bytes() const { return state_->workspace_bytes; }

void GemmPlan::prepare() const {
  if (state_->context->is_frozen()) return warm_up([&] { launch(state_->problem.device); });
  runtime::CompileBatch batch;
  state_->prepare(state_->problem, state_->pinned, batch);
  batch.finish();
}

std::size_t GemmPlan::prepare_fewer_rows() const {
  const ops::GemmProblem& whole = state_->problem;
  GemmOptions untuned = state_->options;
  untuned.tune = false;
  runtime::CompileBatch batch;
  std::size_t most = state_->prepare(whole, state_->pinned, batch);
  for (std::int64_t rows = ops::rows_of(whole.is_transposed ? whole.b.view : whole.a.view); rows > 0; --rows) {
    most = std::max(most, state_->prepare(whole.with_rows(rows), untuned, batch));
  }
  batch.finish();
  return most;
}

void GemmPlan::launch(const Stream& stream, const Workspace& workspace) const {
  const State& own = *state_;
  own.launch(stream, own.d, {own.a, own.packed ? ops::TensorOrPacked(*own.packed) : own.b}, workspace);
}

void GemmPlan::launch(const Stream& stream, const TensorView& d, const TensorView& a, const TensorView& b,
                      const Workspace& workspace) const {
  state_->launch(stream, d, {a, b}, workspace);
}

void GemmPlan::launch(const Stream& stream, const TensorView& d, const TensorView& a, const PackedWeights& b,
                      const Workspace& workspace) const {
  state_->launch(stream, d, {a, b}, workspace);
}

}  // namespace tw
