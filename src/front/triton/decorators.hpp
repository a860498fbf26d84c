// What `triton.autotune` and `triton.heuristics` do at a launch.
#pragma once

#include "front/triton/evaluator.hpp"
#include "front/triton/triton.hpp"

namespace tw::triton {

/// The Records of one class among a kernel's decorators, outermost first: "jit", "autotune" or "heuristics".
Objects decorations(const Object& kernel, std::string_view of_class);

/// Fills in what the kernel's heuristics and its tuner add to `info`, whose parameters are there already.
void describe_decorators(Evaluator& evaluator, const Object& kernel, KernelInfo& info);

/// See Unit::select and Unit::complete.
Selection select_configurations(Evaluator& evaluator, const Object& kernel, const std::vector<Argument>& arguments);
Completed complete_arguments(Evaluator& evaluator, const Object& kernel, std::vector<Argument> arguments,
                             std::optional<int> config);

}  // namespace tw::triton
