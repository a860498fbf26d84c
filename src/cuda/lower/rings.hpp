#pragma once

#include "cuda/lower/lowering.hpp"

namespace tw::cuda {

/// For the producer: waits until the consumers have released every stage.
void await_free_rings(RoleLowering& lowering);

}  // namespace tw::cuda
