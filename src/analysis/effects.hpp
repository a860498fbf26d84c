#pragma once

#include "ir/ir.hpp"

namespace tw::analysis {

struct Effect {
  bool reads = false;
  bool writes = false;
};

/// What a kernel may do to memory, on any path.
struct MemoryEffects {
  std::vector<Effect> of_params;
  Effect elsewhere;  ///< Through pointers that it loads, or makes from numbers.
};

MemoryEffects memory_effects(const ir::Function& function);

}  // namespace tw::analysis
