#include "cuda/thread/passes.hpp"
#include "cuda/thread/walk.hpp"

namespace tw::cuda::thread {
namespace {

/// Backwards, so that a whole chain goes in one sweep.
void drop_unread(Code& code, std::vector<int>& reads) {
  auto kept = code.end();
  for (auto instr = code.rbegin(); instr != code.rend(); ++instr) {
    drop_unread(instr->otherwise, reads);
    drop_unread(instr->body, reads);
    const auto is_read = [&](const Operand& out) { return reads[out.reg] > 0; };
    if (traits_of(instr->opcode).is_pure && std::ranges::none_of(instr->out, is_read)) {
      for_each_read(*instr, [&](int reg) { --reads[reg]; });
    } else if (&*--kept != &*instr) {
      *kept = std::move(*instr);
    }
  }
  code.erase(code.begin(), kept);
}

}  // namespace

void remove_dead_code(Kernel& kernel) {
  std::vector<int> reads(kernel.registers);
  for (const Instr& instr : kernel.code) for_each_read(instr, [&](int reg) { ++reads[reg]; });
  drop_unread(kernel.code, reads);
}

}  // namespace tw::cuda::thread
