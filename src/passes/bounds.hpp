// Checked mode. Each access is masked by the bounds of the argument that its pointer comes from, and follows an Assert,
// so no back end knows of it. The kernel takes two more arguments for each pointer: its first byte, and its end.
#pragma once

#include "ir/ir.hpp"

namespace tw::passes {

/// The bounds of a pointer whose buffer is not known. They leave out the page of the null pointer and the top of the
/// address space.
inline constexpr std::int64_t kLowestAddress = 4096;
inline constexpr std::int64_t kEndOfAddresses = std::int64_t{1} << 56;

/// The details of such an Assert, in order. Its `text` names the kind of access, and its `bits` are the bytes of one.
struct StrayAccess {
  std::int64_t param;  ///< Negative if the pointer comes from none; the others then count from the address 0.
  // In bytes from where that argument points.
  std::int64_t offset;
  std::int64_t first;
  std::int64_t end;
};

/// It takes a front end's output, and `finish` takes its own.
ir::Function check_accesses(const ir::Function& function);

}  // namespace tw::passes
