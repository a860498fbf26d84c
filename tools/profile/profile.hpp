#pragma once

#include <string>
#include <vector>

namespace tw::profile {

/// `tilewright profile WORDS...`. Tells whether something ran, and nothing was wrong. Throws as the other commands do.
bool profile(const std::vector<std::string>& words);

}  // namespace tw::profile
