// The format of a stored variant: a tag with the format's version, a checksum of the rest, the whole key, the plan and
// the binary. Since the key is there in full, an entry is never taken for another whose name hashes alike.
#pragma once

#include "runtime/variant.hpp"

namespace tw::runtime {

/// A 64-bit hash that guards against accidents, not against attacks. Bundles hold it, so it never changes.
std::uint64_t checksum(std::string_view bytes);

std::string encode_entry(std::string_view key, const Variant& variant);

/// Empty if `bytes` is damaged, of another version, or for another key.
std::optional<Variant> decode_entry(std::string_view key, std::string_view bytes);

/// Equal for guards that ask the same questions and hold the same answers.
std::uint64_t checksum(const Guard& guard);

}  // namespace tw::runtime
