// The words of the IR's text form, in the order of their enumerators.
#pragma once

#include <array>
#include <string_view>

#include "ir/ir.hpp"

namespace tw::ir::spelling {

inline constexpr auto kOpKinds = std::to_array<std::string_view>(
    {"const",   "program_id", "num_programs", "iota",       "elementwise", "multiple_of", "broadcast", "reshape",
     "permute", "gather",     "reduce",       "scan",       "dot",         "load",        "store",     "atomic",
     "barrier", "assert",     "print",        "inline_ptx", "for",         "while",       "if",        "target"});
static_assert(count(kOpKinds) == static_cast<int>(OpKind::Target) + 1);

inline constexpr auto kAtomicKinds =
    std::to_array<std::string_view>({"add", "min", "max", "and", "or", "xor", "exchange", "compare_exchange"});
inline constexpr auto kMemoryOrders =
    std::to_array<std::string_view>({"relaxed", "acquire", "release", "acquire_release"});
inline constexpr auto kMemoryScopes = std::to_array<std::string_view>({"program", "device", "system"});
inline constexpr auto kCacheHints =
    std::to_array<std::string_view>({"none", "bypass_l1", "streaming", "evict_first", "evict_last"});

inline constexpr auto kHints = std::to_array<std::string_view>({"none", "aligned", "contiguous"});

/// An elementwise operation goes by the name of its function.
inline std::string_view name_of(const Op& op) {
  return op.kind == OpKind::Elementwise ? info(op.attrs.fn).name : kOpKinds[static_cast<int>(op.kind)];
}

constexpr bool has_axis(OpKind kind) {
  return kind == OpKind::ProgramId || kind == OpKind::NumPrograms || kind == OpKind::Gather || kind == OpKind::Reduce ||
         kind == OpKind::Scan;
}

}  // namespace tw::ir::spelling
