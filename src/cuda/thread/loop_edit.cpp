#include "cuda/thread/loop_edit.hpp"

namespace tw::cuda::thread {

Formulas::Formulas(const Instr& loop) : loop_(loop) {
  for (int at = 0; at < count(loop.body); ++at)
    for_each_write(loop.body[at], [&](int reg) { writers_[reg].push_back(at); });
}

bool Formulas::add(int reg, int user, std::set<int>& positions) const {
  constexpr int kMostSteps = 512;
  for (std::vector<std::pair<int, int>> pending = {{reg, user}}; !pending.empty();) {
    const auto [wanted, reader] = pending.back();
    pending.pop_back();
    const auto found = writers_.find(wanted);
    if (found == writers_.end()) continue;
    const auto later = std::ranges::lower_bound(found->second, reader);
    if (later == found->second.begin()) return false;
    const int at = later[-1];
    const Instr& writer = loop_.body[at];
    if (!is_arithmetic(writer.opcode) || writer.guard != kTrue || count(positions) > kMostSteps) return false;
    if (positions.insert(at).second) for_each_read(writer, [&](int read) { pending.emplace_back(read, at); });
  }
  return true;
}

void Formulas::copy(Kernel& kernel, int position, Renaming& names, Code& into) const {
  const Instr& original = loop_.body[position];
  Instr& made = into.emplace_back(renamed(original, names));
  for (int i = 0; i < count(original.out); ++i)
    made.out[i] = names[original.out[i].reg] = fresh(kernel, original.out[i].type);
}

}  // namespace tw::cuda::thread
