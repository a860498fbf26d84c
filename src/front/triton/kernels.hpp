// Finding a file's kernels and reading their decorators.
#pragma once

#include "front/triton/evaluator.hpp"
#include "front/triton/triton.hpp"

namespace tw::triton {

struct Definition {
  std::string_view name;
  Loc loc;
};

/// The top-level names of the root file that are, or on some path may be, @triton.jit functions.
std::vector<Definition> find_definitions(Evaluator& evaluator, const Suite& body);

/// Throws a CallError if there is none of that name.
Object find_kernel(Evaluator& evaluator, const std::string& name);

/// The "jit", "autotune" and "heuristics" Records of a kernel's decorators, outermost first. Only those of one class
/// are evaluated. What cannot be, or is none of these, goes to `notices`.
Objects decorations(Evaluator& evaluator, const Object& kernel, std::string_view of_class,
                    std::vector<std::string>* notices = nullptr);

std::optional<ir::Type> annotated_type(Evaluator& evaluator, const Object& kernel, const Formal& parameter);

KernelInfo describe_kernel(Evaluator& evaluator, const Object& kernel);

/// Visits every expression of the statements, each before its parts.
void for_each_expression(const Suite& suite, const std::function<void(const Expr&)>& visit);

Constant to_constant(Heap& heap, const Object& object);

}  // namespace tw::triton
