#pragma once

#include "cpu/kernel.hpp"

namespace tw::cpu {

/// A coordinate on `axis` from which on no element of the result of `op` can reach memory, because all stores that it
/// flows into are masked there. The limit can be evaluated where `op` stands.
std::optional<analysis::Poly> demanded_extent(Kernel& kernel, const ir::Op& op, int axis);

}  // namespace tw::cpu
