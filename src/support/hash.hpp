#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tw {

/// XXH3's 128 bits, as 32 hex digits. Stored files hold it, so it never changes.
std::string digest(std::string_view bytes);

/// For tables that compare whole keys.
std::uint64_t quick_hash(std::string_view bytes);

/// The 64-bit hash that version 1 of tuning files and of bundles holds.
std::uint64_t checksum_of_version_1(std::string_view bytes);

}  // namespace tw
