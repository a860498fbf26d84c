// Operators' temporary memory on the host. Fresh pages each cost a fault, so a thread keeps its last block.
#pragma once

#include <cstddef>

namespace tw::runtime {

/// Aligned to 256 bytes. Null when there is no room.
void* take_spare_memory(std::size_t bytes);
void give_back_spare_memory(void* memory) noexcept;

}  // namespace tw::runtime
