#pragma once

#include <unordered_map>

#include "ir/ir.hpp"

namespace tw::interp {

/// For an operation, the large tiles of its block that nothing needs once it has run. Small ones are left out, since
/// they are cheaper to keep than to allocate again.
using LastUses = std::unordered_map<const ir::Op*, std::vector<const ir::Value*>>;

LastUses last_uses(const ir::Function& function);

inline bool is_large(const ir::Value& value) { return value.type.size() >= 8192; }

}  // namespace tw::interp
