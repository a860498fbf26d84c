// One launch of kernels/reduce.tc. In each space here the reduced axes are marked, and no kept one is empty.
#pragma once

#include "ops/map/form.hpp"

namespace tw::ops {

/// Among how many programs the terms of each result should be shared. It takes a space of inputs alone, so that a
/// call's workspace does not depend on its output.
std::int64_t choose_splits(Device device, Space inputs);

struct FoldArguments {
  std::int64_t splits = 1;   ///< With more than 1, the outputs are dense, and each split writes its own copy of them.
  std::int64_t divisor = 1;  ///< Of a mean.
  double order = 2;          ///< Of a norm.
  std::string_view functions;
};

/// `fold` need not say what follows from the space.
void run_fold(const Stream& stream, Space& space, const FoldForm& fold, const FoldArguments& arguments);

}  // namespace tw::ops
