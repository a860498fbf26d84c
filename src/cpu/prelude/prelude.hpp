#pragma once

#include "cpu/compile.hpp"

namespace tw::cpu {

/// The types and helpers that `program` names, as syntax.hpp spells them, and those that they need in turn.
std::string prelude_for(std::string_view program, Isa isa);

}  // namespace tw::cpu
