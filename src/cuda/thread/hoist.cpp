#include "cuda/thread/loop_edit.hpp"
#include "cuda/thread/passes.hpp"

namespace tw::cuda::thread {
namespace {

/// Each result keeps a register or two throughout the loop.
constexpr int kMostDivisions = 32;

bool is_division(const Instr& instr) {
  const bool divides = instr.fn == ir::Fn::Div || instr.fn == ir::Fn::Rem;
  return instr.opcode == Opcode::Compute && divides && is_integer(instr.out[0].type) && !instr.in[1].is_immediate();
}

class Hoister {
 public:
  explicit Hoister(Instr& loop) : loop_(loop) {
    for_each_write(loop, [&](int reg) { ++writes_[reg]; });
  }

  Code run() {
    // A branch's arithmetic may run whether or not the branch is taken.
    walk(loop_, [&](Instr& instr) { note(instr); });
    Code hoisted;
    for (Instr* instr : invariants_) {
      if (!wanted_.contains(instr)) continue;
      hoisted.push_back(std::move(*instr));
      *instr = {.opcode = Opcode::Group};
    }
    walk(loop_, [](Instr& instr) {
      for (Code* code : {&instr.body, &instr.otherwise})
        std::erase_if(*code, [](const Instr& each) { return each.opcode == Opcode::Group; });
    });
    return hoisted;
  }

 private:
  void note(Instr& instr) {
    // A move may give a variable its value on one path only.
    if (!is_arithmetic(instr.opcode) || instr.opcode == Opcode::Move || instr.guard != kTrue) return;
    bool is_invariant = std::ranges::all_of(instr.out, [&](const Operand& out) { return writes_[out.reg] == 1; });
    for_each_read(instr,
                  [&](int reg) { is_invariant = is_invariant && (!writes_.contains(reg) || makers_.contains(reg)); });
    if (!is_invariant) return;
    invariants_.push_back(&instr);
    for (const Operand& out : instr.out) makers_[out.reg] = &instr;
    if (is_division(instr) && ++divisions_ <= kMostDivisions) want(instr);
  }

  void want(const Instr& division) {
    for (std::vector<const Instr*> pending = {&division}; !pending.empty();) {
      const Instr* instr = pending.back();
      pending.pop_back();
      if (!wanted_.insert(instr).second) continue;
      for_each_read(*instr, [&](int reg) {
        if (makers_.contains(reg)) pending.push_back(makers_[reg]);
      });
    }
  }

  Instr& loop_;
  std::unordered_map<int, int> writes_;
  std::unordered_map<int, const Instr*> makers_;
  std::vector<Instr*> invariants_;
  std::set<const Instr*> wanted_;
  int divisions_ = 0;
};

}  // namespace

Code hoist_divisions(Instr& loop) { return Hoister(loop).run(); }

}  // namespace tw::cuda::thread
