#include "cuda/thread/interleave.hpp"

#include <algorithm>

namespace tw::cuda::thread {
namespace {

bool is_read(const Instr& instr) { return instr.opcode == Opcode::LoadMatrix || instr.opcode == Opcode::LoadShared; }
bool is_copy(const Instr& instr) { return instr.opcode == Opcode::CopyAsync; }

/// None of these assigns to an operand of a copy, which is a temporary.
bool is_arithmetic(const Instr& instr) { return instr.opcode == Opcode::Mma || instr.opcode <= Opcode::BufferAddress; }

void delay_group(Code& code, Code::iterator commit) {
  const auto end =
      std::find_if_not(commit + 1, code.end(), [](const Instr& i) { return is_read(i) || is_arithmetic(i); });
  if (end == code.end() || end->opcode != Opcode::CopyAsyncWait) return;
  auto first = commit;
  while (first != code.begin() && (is_copy(first[-1]) || is_arithmetic(first[-1]))) --first;
  auto target = commit + 1;
  // A group that this very iteration waits for has no time to lose.
  const int quarters = end->amount == 0 ? 1 : 3;
  for (auto reads = std::count_if(commit, end, is_read) * quarters / 4; reads > 0; ++target)
    reads -= is_read(*target) ? 1 : 0;
  std::stable_partition(first, target, [](const Instr& i) { return is_read(i) || is_arithmetic(i); });
}

}  // namespace

void interleave_copies(Code& code) {
  // Backwards, so that a group that has moved is not met again.
  for (auto instr = code.rbegin(); instr != code.rend(); ++instr) {
    interleave_copies(instr->body);
    interleave_copies(instr->otherwise);
    if (instr->opcode == Opcode::CopyAsyncCommit) delay_group(code, instr.base() - 1);
  }
}

}  // namespace tw::cuda::thread
