#pragma once

#include <span>
#include <string>

namespace tw {

/// The name that a slip or two of typing would turn into `word`, or "" if there is none.
std::string_view nearest_spelling(std::string_view word, std::span<const std::string> names);

}  // namespace tw
