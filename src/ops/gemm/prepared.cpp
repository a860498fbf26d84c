#include "ops/gemm/prepared.hpp"

#include "ops/gemm/product.hpp"
#include "runtime/serving/freeze.hpp"

namespace tw::ops {
namespace {

/// Returns the miss, if there is one.
std::exception_ptr find_kernels(const Product& product) {
  try {
    product.prepare();
  } catch (const runtime::Unprepared&) {
    return std::current_exception();
  }
  return nullptr;
}

/// Whether a miss comes before anything but the workspace has changed.
bool writes_only_in_last_launch(const GemmProblem& problem, const GemmConfig& config) {
  return !config.splits_last_wave && !problem.epilogue.has_reductions() && launches_for(problem.epilogue.d) == 1;
}

}  // namespace

GemmConfig prepared_config(const GemmProblem& problem, const GemmOptions& options, const GemmConfig& best) {
  if (!runtime::is_frozen() || options.config) return best;
  const std::exception_ptr miss = find_kernels(Product(problem, best));
  if (!miss) return best;
  for (const Estimate& estimate : rank_configs(problem, options, true)) {
    const Product product(problem, estimate.config);
    const bool fits = options.workspace.data == nullptr || product.workspace_bytes() <= options.workspace.bytes;
    if (fits && !find_kernels(product)) return estimate.config;
  }
  std::rethrow_exception(miss);
}

void launch_prepared(const Stream& stream, const GemmProblem& problem, const GemmOptions& options,
                     const GemmConfig& best) {
  // Looking for the kernels costs half as much as launching them, so it waits for a miss where it can.
  if (runtime::is_frozen() && writes_only_in_last_launch(problem, best)) {
    try {
      return Product(problem, best).launch(stream, options.workspace);
    } catch (const runtime::Unprepared&) {
      // Another configuration may stand in.
    }
  }
  Product(problem, prepared_config(problem, options, best)).launch(stream, options.workspace);
}

}  // namespace tw::ops
