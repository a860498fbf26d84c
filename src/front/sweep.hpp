#pragma once

#include "ir/ir.hpp"

namespace tw::front {

/// Removes the scaffolding of lowering: pure operations and results of branches that nothing uses. Accesses and loops
/// stay, as the user wrote them.
void sweep(ir::Function& function);

}  // namespace tw::front
