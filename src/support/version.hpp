#pragma once

namespace tw {

/// The library's release, such as "0.1.0".
const char* release();

}  // namespace tw
