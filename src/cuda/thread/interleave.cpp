#include <algorithm>

#include "cuda/thread/passes.hpp"
#include "cuda/thread/traits.hpp"

namespace tw::cuda::thread {
namespace {

bool is_read(const Instr& instr) { return instr.opcode == Opcode::LoadMatrix || instr.opcode == Opcode::LoadShared; }
bool is_copy(const Instr& instr) { return instr.opcode == Opcode::CopyAsync; }

/// None of these assigns to an operand of a copy, which is a temporary.
bool is_work(const Instr& instr) {
  return is_read(instr) || instr.opcode == Opcode::Mma || is_arithmetic(instr.opcode);
}

/// In a loop that waits for its copies, starts more, and then only multiplies.
void delay_copies(Code& body) {
  const auto wait = std::ranges::find(body, Opcode::CopyAsyncWait, &Instr::opcode);
  const auto commit = std::ranges::find(body, Opcode::CopyAsyncCommit, &Instr::opcode);
  if (wait >= commit || commit == body.end() || !std::all_of(commit + 1, body.end(), is_work)) return;
  auto first = commit;
  while (is_copy(first[-1]) || is_arithmetic(first[-1].opcode)) --first;
  auto target = commit + 1;
  // A group that the very next iteration waits for has no time to lose.
  const int quarters = wait->amount == 0 ? 1 : 3;
  for (auto reads = std::count_if(commit, body.end(), is_read) * quarters / 4; reads > 0; ++target)
    reads -= is_read(*target) ? 1 : 0;
  std::stable_partition(first, target, is_work);
}

}  // namespace

void interleave_copies(Code& code) {
  for (Instr& instr : code) {
    interleave_copies(instr.body);
    interleave_copies(instr.otherwise);
    if (instr.opcode == Opcode::For) delay_copies(instr.body);
  }
}

}  // namespace tw::cuda::thread
