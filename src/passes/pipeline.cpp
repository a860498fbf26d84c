#include "passes/pipeline.hpp"

#include <chrono>
#include <span>

#include "ir/verify.hpp"
#include "passes/messages.hpp"
#include "passes/passes.hpp"
#include "support/stack.hpp"

namespace tw::passes {
namespace {

struct Pass {
  std::string_view name;
  ir::Function (*run)(const ir::Function&);
};

constexpr Pass kFinishing[] = {{"make-offsets-exact", make_offsets_exact}, {"lower-messages", lower_messages}};

constexpr Pass kOptimizing[] = {
    {"promote-narrow-floats", promote_narrow_floats},
    // Loops are recognized only once their bounds and steps stand outside them.
    {"simplify", simplify},
    {"raise-counted-loops", raise_counted_loops},
    {"solve-inductions", solve_inductions},
    {"simplify", simplify},
    {"remove-dead-code", remove_dead_code},
    {"carry-formulas", carry_formulas},
    // What an inner loop adds in all is now an even step of the loop round it.
    {"solve-inductions", solve_inductions},
    {"remove-dead-code", remove_dead_code},
    {"undo-prefetches", undo_prefetches},
    {"fold-by-ranges", fold_by_ranges},
    {"simplify", simplify},
    {"remove-dead-code", remove_dead_code},
};

ir::Function run_here(std::span<const Pass> passes, const ir::Function& input, const PassObserver& observer) {
  ir::Function output;
  const ir::Function* current = &input;
  for (const Pass& pass : passes) {
    const auto start = std::chrono::steady_clock::now();
    output = pass.run(*current);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    current = &output;
    if (observer) observer(pass.name, output, took.count());
    ir::verify(output, pass.name);
  }
  return output;
}

ir::Function run(std::span<const Pass> passes, const ir::Function& input, const PassObserver& observer) {
  ir::Function output;
  with_stack_for(input, [&] { output = run_here(passes, input, observer); });
  return output;
}

}  // namespace

void with_stack_for(const ir::Function& function, const std::function<void()>& work) {
  constexpr std::size_t kBytesPerValue = 4 << 10;
  constexpr std::size_t kBytesForAny = 128 << 10;
  with_stack_of(kBytesForAny + kBytesPerValue * function.value_count(), work);
}

ir::Function finish(const ir::Function& function, const PassObserver& observer) {
  return run(kFinishing, function, observer);
}

ir::Function optimize(const ir::Function& function, const PassObserver& observer) {
  return run(kOptimizing, function, observer);
}

}  // namespace tw::passes
