#pragma once

#include "profile/operation.hpp"

namespace tw::profile {

std::vector<Operation> gemm_operations();
std::vector<Operation> packed_gemm_operations();
std::vector<Operation> expert_operations();
std::vector<Operation> conv2d_operations();
std::vector<Operation> attention_operations();
std::vector<Operation> block_sparse_operations();
std::vector<Operation> softmax_operations();
std::vector<Operation> norm_operations();
std::vector<Operation> map_operations();
std::vector<Operation> reduce_operations();

inline constexpr std::array kFamilies = {
    gemm_operations,    packed_gemm_operations, expert_operations, conv2d_operations, attention_operations,
    softmax_operations, norm_operations,        map_operations,    reduce_operations, block_sparse_operations};

/// The kernel of the file that --operation names.
Operation kernel_file_operation(const Options& options);

/// --pass=forward,backward.
inline Argument pass_argument() {
  return {"pass", Argument::Kind::Choice, "forward", "Which pass", {"forward", "backward"}};
}
inline bool is_backward(const Problem& problem) { return problem.text("pass") == "backward"; }

}  // namespace tw::profile
