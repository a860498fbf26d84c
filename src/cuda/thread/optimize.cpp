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

/// Left to itself, the assembler saves registers by putting loads off until their uses. That is worst in a loop that
/// does little else, and in blocks so small that their number, not their registers, fills a multiprocessor.
bool needs_its_registers(const Instr& loop, int threads) {
  constexpr int kFewRegisters = 8;
  constexpr int kManyRegisters = 32;
  constexpr int kLittleWork = 10;
  constexpr int kSmallBlock = 64;
  int registers = 0;
  for (const Instr& instr : loop.body) registers += instr.opcode == Opcode::LoadGlobal ? registers_in(instr.out) : 0;
  if (threads <= kSmallBlock && registers >= kFewRegisters) return true;
  return registers >= kManyRegisters && length_of(loop) <= kLittleWork * registers;
}

/// Such a loop has few addresses to compute, and no register to spare for running ones.
bool is_consumers(const Instr& loop) { return has(loop, Opcode::Wgmma) && !has(loop, Opcode::CopyAsync); }

}  // namespace

void optimize(Kernel& kernel, const LoadBudget& budget) {
  for_each_loop(kernel.code, hoist_divisions);
  for_each_loop(kernel.code, [&](Instr& loop) {
    Code unrolled = unroll(kernel, loop, budget.together);
    const bool has_large_loads = budget.may_cost_blocks && loads_in_branch(loop);
    if (unrolled.empty())
      return load_ahead(kernel, loop, has_large_loads ? budget.ahead / 2 : budget.ahead, budget.warms_cache);
    loop.body.clear();
    return unrolled;
  });
  remove_dead_code(kernel);
  for_each_loop(kernel.code, [&](Instr& loop) { return is_consumers(loop) ? Code{} : reduce_strength(kernel, loop); });
  start_early_loads(kernel.code);
  if (budget.together > 0) issue_loads_together(kernel.code, budget.together);
  for_each_loop(kernel.code, [&](const Instr& loop) {
    if (budget.may_cost_blocks && kernel.min_blocks == 0 && needs_its_registers(loop, kernel.threads))
      kernel.min_blocks = 1;
    return Code{};
  });
  interleave_copies(kernel.code);
  for_each_loop(kernel.code, [&](Instr& loop) { return turn_into_loop(kernel, loop); });
  remove_dead_code(kernel);
}

}  // namespace tw::cuda::thread
