#pragma once

#include "support/diagnostics.hpp"

namespace tw::front {

/// Reads a regular file whose `size` the caller has vetted. A failure is reported at `wanted_at`.
SourceFile read_source(const std::string& path, std::size_t size, const Loc& wanted_at);

}  // namespace tw::front
