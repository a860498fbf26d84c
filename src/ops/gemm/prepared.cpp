#include "ops/gemm/prepared.hpp"

#include "ops/gemm/product.hpp"
#include "runtime/serving/freeze.hpp"

namespace tw::ops {
namespace {

/// A product may take several launches, and none may be queued unless all can be.
std::exception_ptr find_kernels(const GemmProblem& problem, const GemmConfig& config) {
  try {
    Product(problem, config).prepare();
  } catch (const runtime::Unprepared&) {
    return std::current_exception();
  }
  return nullptr;
}

}  // namespace

GemmConfig prepared_config(const GemmProblem& problem, const GemmOptions& options, const GemmConfig& best) {
  const std::exception_ptr miss = runtime::is_frozen() ? find_kernels(problem, best) : nullptr;
  if (!miss) return best;
  for (const Estimate& estimate : rank_configs(problem, options, options.tune)) {
    if (!find_kernels(problem, estimate.config)) return estimate.config;
  }
  std::rethrow_exception(miss);
}

}  // namespace tw::ops
