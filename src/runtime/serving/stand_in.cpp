#include "runtime/serving/stand_in.hpp"

#include <algorithm>
#include <bit>

#include "support/report.hpp"

namespace tw::runtime {
namespace {

/// What code under `guard` takes for granted, and `knowledge` does not give.
Guard unmet(const Guard& guard, const Knowledge& knowledge) {
  Guard missing;
  for (const auto& [param, asked, answers] : guard.arguments) {
    const auto lacking = static_cast<FactSet>(answers & ~knowledge.facts(param));
    if (lacking != 0) missing.arguments.push_back({param, asked, lacking});
  }
  for (const Guard::Pair& pair : guard.pairs) {
    if (pair.disjoint && !knowledge.are_disjoint(pair.first, pair.second)) missing.pairs.push_back(pair);
  }
  for (const Guard::GridLimit& limit : guard.grid_limits) {
    if (limit.holds && knowledge.longest_side > limit.programs) missing.grid_limits.push_back(limit);
  }
  return missing;
}

}  // namespace

int assumptions_of(const Guard& guard) {
  int assumptions = 0;
  for (const Guard::Argument& argument : guard.arguments) assumptions += std::popcount(argument.answers);
  for (const Guard::Pair& pair : guard.pairs) assumptions += pair.disjoint ? 1 : 0;
  for (const Guard::GridLimit& limit : guard.grid_limits) assumptions += limit.holds ? 1 : 0;
  return assumptions;
}

Variants stand_ins(Variants variants, const Knowledge& knowledge) {
  std::erase_if(variants, [&](const auto& one) { return assumptions_of(unmet(one->plan.guard, knowledge)) > 0; });
  std::ranges::stable_sort(variants, std::greater(), [](const auto& one) { return assumptions_of(one->plan.guard); });
  return variants;
}

Guard guard_for_all(const Variants& variants, const Knowledge& knowledge) {
  Facts facts(knowledge.known, knowledge.are_disjoint, knowledge.longest_side);
  for (const auto& variant : variants) {
    for (const Guard::Argument& argument : variant->plan.guard.arguments) {
      facts.ask(argument.param, static_cast<Fact>(argument.asked));
    }
    for (const Guard::Pair& pair : variant->plan.guard.pairs) facts.are_disjoint(pair.first, pair.second);
    for (const Guard::GridLimit& limit : variant->plan.guard.grid_limits) facts.is_grid_within(limit.programs);
  }
  return facts.guard();
}

std::string why_none_stands_in(const Variants& variants, const Knowledge& knowledge, const ir::Function& kernel) {
  const auto distance = [&](const auto& variant) { return assumptions_of(unmet(variant->plan.guard, knowledge)); };
  const Guard missing = unmet(std::ranges::min(variants, {}, distance)->plan.guard, knowledge);
  const auto blame = [&](int param, const std::string& need) {
    return fmt::format("argument '{}' of {}: compiling is frozen, and the closest variant needs it {}",
                       kernel.params[param].name, kernel.name, need);
  };
  if (!missing.grid_limits.empty()) {
    return fmt::format("compiling is frozen, and the closest variant of {} needs a grid with no side above {}",
                       kernel.name, missing.grid_limits.front().programs);
  }
  if (missing.arguments.empty()) {
    const Guard::Pair& pair = missing.pairs.front();
    return blame(pair.first, fmt::format("to be a tensor that does not overlap '{}'", kernel.params[pair.second].name));
  }
  const auto& [param, asked, lacking] = missing.arguments.front();
  return blame(param, "to be " + describe_fact(lacking, kernel.body().args[param]->type.is_pointer()));
}

std::string describe_fact(FactSet facts, bool of_pointer) {
  if ((facts & kIsOne) != 0) return "1";
  if ((facts & kIsZero) != 0) return of_pointer ? "null" : "0";
  if ((facts & kIsPositive) != 0) return of_pointer ? "non-null" : "positive";
  const int divisor = 2 * std::bit_floor(facts);
  return of_pointer ? fmt::format("aligned to {} bytes", divisor) : fmt::format("a multiple of {}", divisor);
}

}  // namespace tw::runtime
