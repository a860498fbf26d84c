#include "runtime/compile/size_limit.hpp"

#include "ir/flow.hpp"

namespace tw::runtime {

void require_compilable_size(const ir::Function& optimized) {
  using enum ir::OpKind;
  constexpr int kMostPasses = 2048;
  constexpr int kMostArithmetic = 20'000;
  int passes = 0;
  int arithmetic = 0;
  ir::walk(optimized.body(), [&](const ir::Op& op) {
    const auto count_against = [&](int& total, int limit, std::string_view what) {
      if (++total <= limit) return;
      fail_at(op.loc, "the kernel is too long to compile: the limit is {} {}; use a loop that is not unrolled", limit,
              what);
    };
    if (ir::is_access(op) || op.kind == Reduce || op.kind == Scan || op.kind == Dot)
      count_against(passes, kMostPasses, "loads, stores, atomics, reductions, scans and dots");
    if (op.kind == Elementwise) count_against(arithmetic, kMostArithmetic, "elementwise operations");
  });
}

}  // namespace tw::runtime
