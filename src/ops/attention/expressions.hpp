// The `score` and `mask` of a call, as the "generated.tc" that kernels/attention_scores.tc describes.
#pragma once

#include "ops/attention/problem.hpp"

namespace tw::ops::attn {

struct Expressions {
  /// A mistake in an expression is a KernelError, and one in an input a CallError. The backward pass needs the slope.
  Expressions(const Problem& problem, bool needs_slope);

  std::string source;
  std::vector<Operand> inputs;  ///< Tensors have the shape [batch, head, query, key].
  bool mask_differs_by_batch = false;
  bool mask_differs_by_head = false;
};

}  // namespace tw::ops::attn
