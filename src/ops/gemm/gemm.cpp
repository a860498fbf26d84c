#include "tilewright/gemm.hpp"

#include <algorithm>

#include "ops/gemm/prepared.hpp"
#include "ops/gemm/product.hpp"
#include "ops/gemm/tuning.hpp"
#include "ops/views.hpp"
#include "runtime/report.hpp"
#include "support/dtype.hpp"

namespace tw {
namespace {

using runtime::refuse;

GemmConfig config_for(const Stream& stream, const ops::GemmProblem& problem, const GemmOptions& options) {
  if (options.config) return ops::fit_config(problem, *options.config);
  return options.tune ? ops::tuned_config(stream, problem, options) : ops::choose_config(problem, options);
}

void require_like(const TensorView& tensor, const TensorView& planned, std::string_view name) {
  ops::require_dtype(tensor, planned.dtype(), name);
  ops::require_shape(tensor, planned.shape(), name);
  if (tensor.strides() == planned.strides()) return;
  refuse("'{}' has the strides {}, but the plan is for {}", name, ops::to_string(tensor.strides()),
         ops::to_string(planned.strides()));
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
  const ops::GemmProblem problem = ops::make_problem(stream, d, a, b, options);
  ops::launch_prepared(stream, problem, options, config_for(stream, problem, options));
}

struct GemmPlan::State {
  State(const Stream& stream, const TensorView& d_view, const TensorView& a_view, const TensorView& b_view,
        const GemmOptions& given)
      : d(d_view),
        a(a_view),
        b(b_view),
        options(given),
        problem(ops::make_problem(stream, d, a, b, options)),
        product(problem, ops::prepared_config(problem, options, config_for(stream, problem, options))) {}

  void check_stream(const Stream& stream) const {
    if (stream.device() == problem.device) return;
    refuse("the stream is on {}, but the plan is for {}", stream.device().name(), problem.device.name());
  }

  const Workspace& workspace_or_own(const Workspace& given) const {
    return given.data != nullptr ? given : options.workspace;
  }

  TensorView d;
  TensorView a;
  TensorView b;
  GemmOptions options;
  ops::GemmProblem problem;
  ops::Product product;
};

GemmPlan::GemmPlan(const Stream& stream, const TensorView& d, const TensorView& a, const TensorView& b,
                   const GemmOptions& options)
    : state_(std::make_shared<const State>(stream, d, a, b, options)) {}

const GemmConfig& GemmPlan::config() const { return state_->product.config(); }

std::vector<GemmConfig> GemmPlan::candidates() const {
  std::vector<GemmConfig> configs;
  for (const ops::Estimate& estimate : ops::rank_configs(state_->problem, state_->options, true)) {
    configs.push_back(estimate.config);
  }
  return configs;
}

std::size_t GemmPlan::workspace_bytes() const { return state_->product.workspace_bytes(); }

void GemmPlan::prepare() const { state_->product.prepare(); }

std::size_t GemmPlan::prepare_fewer_rows() const {
  const ops::GemmProblem& whole = state_->problem;
  GemmOptions untuned = state_->options;
  untuned.tune = false;
  prepare();
  std::size_t most = workspace_bytes();
  for (std::int64_t rows = ops::rows_of(whole.is_transposed ? whole.b.view : whole.a.view); rows > 0; --rows) {
    const ops::GemmProblem problem = whole.with_rows(rows);
    const ops::Product product(problem, config_for(whole.device, problem, untuned));
    product.prepare();
    most = std::max(most, product.workspace_bytes());
  }
  return most;
}

void GemmPlan::launch(const Stream& stream, const Workspace& workspace) const {
  state_->check_stream(stream);
  state_->product.launch(stream, state_->workspace_or_own(workspace));
}

void GemmPlan::launch(const Stream& stream, const TensorView& d, const TensorView& a, const TensorView& b,
                      const Workspace& workspace) const {
  state_->check_stream(stream);
  require_like(d, state_->d, "out");
  require_like(a, state_->a, "a");
  require_like(b, state_->b, "b");
  GemmOptions options = state_->options;
  if (options.c && ops::same_view(*options.c, state_->d)) options.c = d;
  options.config = config();
  options.workspace = state_->workspace_or_own(workspace);
  gemm(stream, d, a, b, options);
}

}  // namespace tw
