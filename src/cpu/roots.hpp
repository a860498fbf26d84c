// The operations that become loop nests. Each appends its code to the kernel's, and publishes its results.
#pragma once

#include "cpu/kernel.hpp"

namespace tw::cpu {

void emit_store(Kernel& kernel, const ir::Op& op);
void emit_atomic(Kernel& kernel, const ir::Op& op);
void emit_gather(Kernel& kernel, const ir::Op& op);
void emit_reduce(Kernel& kernel, const ir::Op& op);
void emit_scan(Kernel& kernel, const ir::Op& op);
void emit_dot(Kernel& kernel, const ir::Op& op);

/// An elementwise operation or a load that the schedule stores.
void emit_stored(Kernel& kernel, const ir::Op& op);

/// Publishes a tile, or reads a scalar into its variable.
void deliver(Kernel& kernel, const ir::Value* result, Buffer buffer);

}  // namespace tw::cpu
