// Picks a variant for arguments that none was made for.
#pragma once

#include "runtime/compile/variant.hpp"
#include "runtime/kernel/arguments.hpp"

namespace tw::runtime {

using Variants = std::vector<std::shared_ptr<const Variant>>;

/// How much code under `guard` takes for granted. Of two variants that are both right, the one with more is faster.
int assumptions_of(const Guard& guard);

/// Those that are right for such arguments, the most specialized first.
Variants stand_ins(Variants variants, const Knowledge& knowledge);

/// Every question that one of `variants` asks, with the answer of `knowledge`. All arguments that match it have the
/// same stand-ins.
Guard guard_for_all(const Variants& variants, const Knowledge& knowledge);

/// What is wrong with which argument, for the variant that comes closest. `variants` is not empty, and none is right.
std::string why_none_stands_in(const Variants& variants, const Knowledge& knowledge, const ir::Function& kernel);

/// "a multiple of 16", for one of `facts`, which is not empty.
std::string describe_fact(FactSet facts, bool of_pointer);

}  // namespace tw::runtime
