// Lowering makes one whole tile after another, so all of each is live at once. The assembler mends that only in short
// code.
#include <unordered_map>
#include <utility>

#include "cuda/thread/passes.hpp"
#include "cuda/thread/walk.hpp"

namespace tw::cuda::thread {
namespace {

/// Reorders one piece of code. `writes` counts, for each register, the instructions that set it.
class Sinker {
 public:
  Sinker(Code code, const std::vector<int>& writes) : old_(std::move(code)), writes_(writes), is_held_(old_.size()) {}

  Code run() {
    for (int at = 0; at < count(old_); ++at) {
      Instr& instr = old_[at];
      if (can_sink(instr)) {
        hold(at);
        continue;
      }
      const Traits traits = traits_of(instr.opcode);
      if (traits.is_structured || instr.opcode == Opcode::Break || (traits.orders_global && traits.is_warp_wide)) {
        release_before(at);
        instr.body = Sinker(std::move(instr.body), writes_).run();
        instr.otherwise = Sinker(std::move(instr.otherwise), writes_).run();
      }
      for_each_read(instr, [&](int reg) { release(writer_of(reg)); });
      for_each_write(instr, [&](int reg) {
        for (const int reader : std::exchange(readers_[reg], {})) release(reader);
      });
      new_.push_back(std::move(instr));
    }
    release_before(count(old_));
    return std::move(new_);
  }

 private:
  bool can_sink(const Instr& instr) const {
    return is_arithmetic(instr.opcode) && !keeps_out(instr) &&
           std::ranges::all_of(instr.out, [&](const Operand& out) { return writes_[out.reg] == 1; });
  }

  void hold(int at) {
    is_held_[at] = true;
    for_each_read(old_[at], [&](int reg) { readers_[reg].push_back(at); });
    for_each_write(old_[at], [&](int reg) { writers_[reg] = at; });
  }

  /// The held instruction that sets a register, or -1.
  int writer_of(int reg) const {
    const auto found = writers_.find(reg);
    return found != writers_.end() && is_held_[found->second] ? found->second : -1;
  }

  /// Emits a held instruction after those that it needs, depth first.
  void release(int at) {
    if (at < 0 || !is_held_[at]) return;
    for (std::vector<int> path = {at}; !path.empty();) {
      const int last = path.back();
      int needed = -1;
      for_each_read(old_[last], [&](int reg) {
        if (needed < 0 && writer_of(reg) < last) needed = writer_of(reg);
      });
      if (needed >= 0) {
        path.push_back(needed);
        continue;
      }
      is_held_[last] = false;
      new_.push_back(std::move(old_[last]));
      path.pop_back();
    }
  }

  /// The latest go first, since they draw in the others as they need them.
  void release_before(int end) {
    for (int at = end - 1; at >= first_held_; --at) release(at);
    first_held_ = end;
  }

  Code old_;
  Code new_;
  const std::vector<int>& writes_;
  std::vector<bool> is_held_;
  int first_held_ = 0;
  std::unordered_map<int, int> writers_;
  std::unordered_map<int, std::vector<int>> readers_;
};

}  // namespace

void sink_arithmetic(Kernel& kernel) {
  std::vector<int> writes(kernel.registers);
  for (const Instr& instr : kernel.code) for_each_write(instr, [&](int reg) { ++writes[reg]; });
  kernel.code = Sinker(std::move(kernel.code), writes).run();
}

}  // namespace tw::cuda::thread
