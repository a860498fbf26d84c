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
std::vector<Definition> find_definitions(Evaluator& evaluator);

/// Throws a CallError if there is none of that name, and a KernelError if it cannot be evaluated.
Object find_kernel(Evaluator& evaluator, const std::string& name);

std::optional<ir::Type> annotated_type(Evaluator& evaluator, const Object& kernel, const Formal& parameter);

/// Whether the annotation is `tl.const`, or a signature's "*kfp32".
bool is_annotated_const(Evaluator& evaluator, const Object& kernel, const Formal& parameter);

KernelInfo describe_kernel(Evaluator& evaluator, const Object& kernel);

/// Visits every expression of the statements, each before its parts.
void for_each_expression(const Suite& suite, const std::function<void(const Expr&)>& visit);

Constant to_constant(Heap& heap, const Object& object);

}  // namespace tw::triton
