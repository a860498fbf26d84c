#include "ops/gemm/lookups.hpp"

#include <numeric>

namespace tw::ops {
namespace {

bool orders_k_in_loop(const GemmProblem& problem) {
  return problem.packed && problem.packed->order && !problem.reorders_a();
}

}  // namespace

Constants lookup_constants(const GemmProblem& problem, int columns) {
  Constants constants;
  if (problem.a_rows) constants.push_back({"GATHERS_ROWS", true});
  if (orders_k_in_loop(problem)) constants.push_back({"ORDERS_K", true});
  if (const std::optional<BlockScales>& scales = problem.block_scales) {
    const std::int64_t second_half = !problem.epilogue.is_gated ? 0 : (problem.attempt.is_general ? 1 : problem.n / 2);
    constants.insert(constants.end(), {{"A_SCALE_TYPE", scales->a.dtype()},
                                       {"B_SCALE_TYPE", scales->b.dtype()},
                                       {"SCALED_COLUMNS", scales->columns},
                                       {"SCALE_SPAN", std::gcd(std::gcd(scales->columns, columns), second_half)}});
  }
  return constants;
}

void append_lookups(std::vector<Arg>& args, const GemmProblem& problem, std::int64_t launch) {
  if (problem.a_rows) args.insert(args.end(), {*problem.a_rows, rows_of(problem.a.view)});
  if (orders_k_in_loop(problem)) append_matrices(args, *problem.packed->order, launch);
  if (!problem.block_scales) return;
  append_matrices(args, problem.block_scales->a, launch);
  append_matrices(args, problem.block_scales->b, launch);
}

}  // namespace tw::ops
