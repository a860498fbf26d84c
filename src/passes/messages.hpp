// How asserts and prints reach the host. They become ordinary atomics and stores on a log of 64-bit words, so no back
// end knows of them. A kernel that has any takes two more arguments: the log, and the number of its first site.
#pragma once

#include "ir/ir.hpp"

namespace tw::passes {

inline constexpr int kMessageArguments = 2;

/// The places of a log's words. It starts as zeros.
namespace message_log {

// A record starts with its site's number, which is not 0, and the three coordinates of its program.
inline constexpr int kSite = 0;
inline constexpr int kProgram = 1;
inline constexpr int kHeaderWords = 4;

inline constexpr int kFailures = 0;  ///< How often a program has failed an assert.
inline constexpr int kFirstFailure =
    1;  ///< A record, then the position of the first false element, then the details there.
inline constexpr int kClaimed = 10;  ///< The words that prints have asked for, whether or not they fitted.
inline constexpr int kDropped = 11;  ///< The prints that did not fit.
inline constexpr int kPrints = 12;   ///< Records, which end with all the elements of each operand in turn.
inline constexpr int kWords = 1 << 19;

}  // namespace message_log

/// The Asserts and Prints, in the order of their numbers.
std::vector<const ir::Op*> message_sites(const ir::Function& function);

/// Replaces them, and ends a program that fails an assert as failures.hpp describes. It follows make_offsets_exact, so
/// that they see the values that the rest of the kernel sees.
ir::Function lower_messages(const ir::Function& function);

}  // namespace tw::passes
