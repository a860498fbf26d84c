#pragma once

#include <string>
#include <string_view>

namespace tw::profile {

/// For the text and the attributes of HTML, SVG and XML. Bytes that those cannot hold become U+FFFD.
std::string escaped(std::string_view text);

}  // namespace tw::profile
