// The state behind `warm_up`.
#pragma once

#include <unordered_set>

#include "runtime/compile/batch.hpp"
#include "runtime/context/thread.hpp"
#include "tilewright/serving.hpp"

namespace tw::runtime {

class WarmUp {
 public:
  WarmUp();

  const std::uint64_t number;
  CompileBatch compiles;
  std::unordered_set<std::uint64_t> planned;  ///< The hashes of operators' calls, which a model's layers repeat.
};

/// Whether this thread's launches are to stop short of running.
inline bool is_warming_up() { return this_thread.warm_up != nullptr; }

/// A tensor that a warm-up makes may be a constant that outlives it. `fill`, `copy` and `map` know one by this owner,
/// which holds `memory`, and do write it.
std::shared_ptr<const void> owner_for_warm_up(std::shared_ptr<const void> memory);
bool is_made_in_this_warm_up(const std::shared_ptr<const void>& owner);

/// Calls `work`, whose launches run.
void outside_warm_up(const std::function<void()>& work);

/// The combinations of sizes that a warm-up takes.
void for_each_sample(const std::vector<SizeRange>& ranges,
                     const std::function<void(std::span<const std::int64_t>)>& work);

}  // namespace tw::runtime
