#include "cuda/knob.hpp"
#include "cuda/thread/loop_edit.hpp"
#include "cuda/thread/passes.hpp"

namespace tw::cuda::thread {
namespace {

using ir::Fn;

/// Calls `pass` on each For, the inner ones first. It gives the code to put before the loop, and may empty the loop.
/// The kernel is whole during each call.
void for_each_loop(Code& code, const std::function<Code(Instr&)>& pass) {
  for (std::size_t at = 0; at < code.size(); ++at) {
    for_each_loop(code[at].body, pass);
    for_each_loop(code[at].otherwise, pass);
    if (code[at].opcode != Opcode::For) continue;
    Code before = pass(code[at]);
    code.insert(code.begin() + static_cast<std::ptrdiff_t>(at), std::move_iterator(before.begin()),
                std::move_iterator(before.end()));
    at += before.size();
  }
  std::erase_if(code, [](const Instr& instr) { return instr.opcode == Opcode::For && instr.body.empty(); });
}

Code turn_into_loop(Kernel& kernel, Instr& loop) {
  const Operand counter = loop.out[0];
  Code start;
  Appender(kernel, start, loop.loc).assign(counter, imm64(0));
  Code test;
  const Operand is_over = Appender(kernel, test, loop.loc).apply(Fn::Ge, counter, loop.in[0]);
  test.push_back({.opcode = Opcode::If, .in = {is_over}, .body = {{.opcode = Opcode::Break}}, .loc = loop.loc});
  Code body = std::move(loop.body);
  body.insert(body.begin(), test.begin(), test.end());
  Appender(kernel, body, loop.loc).assign(counter, Fn::Add, counter, imm64(1));
  loop = {.opcode = Opcode::Loop, .body = std::move(body), .loc = loop.loc};
  return start;
}

}  // namespace

void optimize(Kernel& kernel, const LoadBudget& budget) {
  for_each_loop(kernel.code, hoist_divisions);
  for_each_loop(kernel.code, [&](Instr& loop) {
    Code unrolled = unroll(kernel, loop, budget.together);
    if (unrolled.empty()) return load_ahead(kernel, loop, budget.ahead);
    loop.body.clear();
    return unrolled;
  });
  remove_dead_code(kernel);
  if (knob("strength", 1)) for_each_loop(kernel.code, [&](Instr& loop) { return reduce_strength(kernel, loop); });
  if (budget.together > 0 && knob("issue", 1)) issue_loads_together(kernel.code, budget.together);
  interleave_copies(kernel.code);
  for_each_loop(kernel.code, [&](Instr& loop) { return turn_into_loop(kernel, loop); });
  remove_dead_code(kernel);
}

}  // namespace tw::cuda::thread
