#pragma once

#include <optional>
#include <span>
#include <string>

namespace tw::ops {

/// The slope of one of a step's operands, as an expression, given the step's own text and `slope`. It is "" where that
/// is 0 everywhere, and empty if there is no rule for the operation.
std::optional<std::string> slope_of_operand(std::string_view operation, std::span<const std::string> operands,
                                            int which, std::string_view text, std::string_view slope);

}  // namespace tw::ops
