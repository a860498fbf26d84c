// A thread goes on after a load until it needs the value. So loads that stand before one another's uses cost one trip
// to memory, and loads that stand after them cost a trip each.
#include <utility>

#include "cuda/thread/loop_edit.hpp"
#include "cuda/thread/passes.hpp"

namespace tw::cuda::thread {
namespace {

/// These keep the pass linear.
constexpr int kMostInstructions = 4096;
constexpr int kMostRefusals = 16;

/// The loads that join the instruction at `first`: a load, or the wait for the earlier kernel.
class Batch {
 public:
  Batch(Code& code, int first, int load_registers)
      : code_(code), first_(first), budget_(load_registers), is_early_(code[first].opcode != Opcode::LoadGlobal) {}

  /// Gives the position after the batch.
  int gather() {
    note(first_, false);
    int refusals = 0;
    bool has_waited = false;
    int end = first_ + 1;
    for (; end < count(code_) && end - first_ < kMostInstructions && refusals < kMostRefusals; ++end) {
      const Instr& instr = code_[end];
      if (ends_batches(instr)) break;
      const bool is_free = !depends_on_fixed(instr);
      const bool is_load = instr.opcode == Opcode::LoadGlobal;
      const bool joins = is_load && is_free && !instr.is_volatile && (instr.reads_constants || !is_ordered_) &&
                         (instr.may_start_early || !is_early_);
      // Loads that already stand together cost nothing more.
      if (joins && has_waited && (budget_ -= registers_in(instr.out)) < 0) break;
      note(end, is_free && is_arithmetic(instr.opcode));
      if (joins) take(end);
      refusals += is_load && !joins ? 1 : 0;
      has_waited = has_waited || (!is_free && !is_load);
      is_ordered_ = is_ordered_ || has_any(instr, [](const Instr& i) { return traits_of(i.opcode).orders_global; });
    }
    return reorder(end);
  }

 private:
  struct Mentions {
    int writer = -1;
    std::vector<int> readers;  ///< Since that write.
  };

  static bool ends_batches(const Instr& instr) {
    return has_any(instr, [](const Instr& each) {
      constexpr std::array kOpcodes = {Opcode::Loop, Opcode::For, Opcode::Break, Opcode::AwaitEarlierKernel};
      return each.is_volatile || std::ranges::find(kOpcodes, each.opcode) != kOpcodes.end();
    });
  }

  template <class Visit>
  void for_each_dependence(const Instr& instr, const Visit& visit) {
    for_each_read(instr, [&](int reg) {
      if (const auto found = mentions_.find(reg); found != mentions_.end() && found->second.writer >= 0)
        visit(found->second.writer);
    });
    for_each_write(instr, [&](int reg) {
      const auto found = mentions_.find(reg);
      if (found == mentions_.end()) return;
      if (found->second.writer >= 0) visit(found->second.writer);
      for (const int reader : found->second.readers) visit(reader);
    });
  }

  bool depends_on_fixed(const Instr& instr) {
    bool depends = false;
    for_each_dependence(instr, [&](int position) { depends = depends || !steps_[position - first_].can_move; });
    return depends;
  }

  void note(int position, bool can_move) {
    const Instr& instr = code_[position];
    Step step{.can_move = can_move};
    if (can_move || instr.opcode == Opcode::LoadGlobal)
      for_each_dependence(instr, [&](int earlier) { step.needs.push_back(earlier); });
    steps_.push_back(std::move(step));
    for_each_read(instr, [&](int reg) { mentions_[reg].readers.push_back(position); });
    for_each_write(instr, [&](int reg) { mentions_[reg] = {position, {}}; });
  }

  void take(int load) {
    for (std::vector<int> pending = {load}; !pending.empty();) {
      Step& step = steps_[pending.back() - first_];
      pending.pop_back();
      if (!std::exchange(step.moves, true)) pending.insert(pending.end(), step.needs.begin(), step.needs.end());
    }
  }

  int reorder(int end) {
    Code staying;
    int next = first_ + 1;
    for (int at = first_ + 1; at < end; ++at) {
      if (!steps_[at - first_].moves) {
        staying.push_back(std::move(code_[at]));
      } else if (next++ != at) {
        code_[next - 1] = std::move(code_[at]);
      }
    }
    std::ranges::move(staying, code_.begin() + next);
    return next;
  }

  struct Step {
    bool can_move = false;
    bool moves = false;
    std::vector<int> needs;
  };

  Code& code_;
  int first_;
  int budget_;
  bool is_early_;
  bool is_ordered_ = false;
  std::vector<Step> steps_;
  std::unordered_map<int, Mentions> mentions_;
};

}  // namespace

void issue_loads_together(Code& code, int load_registers) {
  for (Instr& instr : code) {
    issue_loads_together(instr.body, load_registers);
    issue_loads_together(instr.otherwise, load_registers);
  }
  const auto is_load = [](const Instr& instr) { return instr.opcode == Opcode::LoadGlobal && !instr.is_volatile; };
  const int last = static_cast<int>(std::find_if(code.rbegin(), code.rend(), is_load).base() - code.begin()) - 1;
  for (int at = 0; at < last;) at = is_load(code[at]) ? Batch(code, at, load_registers).gather() : at + 1;
}

void start_early_loads(Code& code) {
  constexpr int kLoadRegisters = 64;
  const auto wait = std::ranges::find(code, Opcode::AwaitEarlierKernel, &Instr::opcode);
  if (wait == code.end()) return;
  const int end = Batch(code, static_cast<int>(wait - code.begin()), kLoadRegisters).gather();
  std::rotate(wait, wait + 1, code.begin() + end);
}

}  // namespace tw::cuda::thread
