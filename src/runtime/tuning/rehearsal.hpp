// A kernel that writes where nothing can be saved, through a raw pointer or one from a table, is timed as a
// *rehearsal*: it computes and accesses all that the kernel does, but each such write puts back what was there.
#pragma once

#include "ir/ir.hpp"

namespace tw::tuning {

/// Why the rehearsal might stray or wait for ever where the kernel would not, or "". `is_raw` is by parameter.
std::string why_no_rehearsal(const ir::Function& function, const std::vector<bool>& is_raw);

/// It has one more parameter, a u64 that must be 0. No compiler may know that, or it would drop the work.
ir::Function rehearsal_of(const ir::Function& function, const std::vector<bool>& is_raw);

}  // namespace tw::tuning
