#pragma once

#include "runtime/devices/backend.hpp"

namespace tw::runtime {

/// `loaded` itself if the kernel has no assert or print. Otherwise an executable that passes it a log.
std::unique_ptr<Executable> with_message_log(std::unique_ptr<Executable> loaded, Backend& backend,
                                             const ir::Function& lowered);

}  // namespace tw::runtime
