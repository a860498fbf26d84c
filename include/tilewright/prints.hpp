#pragma once

#include <functional>
#include <string_view>

#include "tilewright/export.hpp"

namespace tw {

using PrintHandler = std::function<void(std::string_view line)>;

/// The lines that kernels print go to `handler` from now on, without their endings, on the thread that waits for the
/// kernel. With none, as at the start, they go to standard output. Returns the handler that was in force.
TW_API PrintHandler set_print_handler(PrintHandler handler);

}  // namespace tw
