// What the loop passes share.
#pragma once

#include <set>
#include <unordered_map>

#include "cuda/thread/builder.hpp"
#include "cuda/thread/walk.hpp"

namespace tw::cuda::thread {

inline Operand fresh(Kernel& kernel, DType type) { return {type, kernel.registers++, 0}; }

/// Appends instructions to a piece of code as they are, with no numbering: the passes assign to their operands.
class Appender {
 public:
  Appender(Kernel& kernel, Code& code, const Loc& loc) : kernel_(kernel), code_(code), loc_(loc) {}

  void assign(Operand variable, Operand value) {
    code_.push_back({.opcode = Opcode::Move, .out = {variable}, .in = {value}, .loc = loc_});
  }
  void assign(Operand variable, ir::Fn fn, Operand a, Operand b) {
    code_.push_back({.opcode = Opcode::Compute, .out = {variable}, .in = {a, b}, .fn = fn, .loc = loc_});
  }
  Operand apply(ir::Fn fn, Operand a, Operand b) {
    const Operand result = fresh(kernel_, ir::info(fn).domain == ir::Domain::Compare ? boolean : a.type);
    assign(result, fn, a, b);
    return result;
  }

 private:
  Kernel& kernel_;
  Code& code_;
  Loc loc_;
};

/// What stands for each register in a copy of some code.
using Renaming = std::unordered_map<int, Operand>;

inline Instr renamed(Instr instr, const Renaming& names) {
  for_each_register(instr, [&](Operand& operand) {
    if (const auto found = names.find(operand.reg); found != names.end()) operand = found->second;
  });
  return instr;
}

/// Whether that load may run before `other` instead of after it.
inline bool may_pass(const Instr& load, const Instr& other) {
  return !load.is_volatile && !has_any(other, [&](const Instr& each) {
    if (each.opcode == Opcode::AwaitEarlierKernel || each.is_volatile) return true;
    return !load.reads_constants && traits_of(each.opcode).orders_global;
  });
}

/// Such a loop mends the vectors that a bound cuts. Its loads are large, and a second copy of their tests costs
/// registers.
inline bool loads_in_branch(const Instr& loop) {
  return std::ranges::any_of(
      loop.body, [](const Instr& instr) { return instr.opcode == Opcode::If && has(instr, Opcode::LoadGlobal); });
}

inline int registers_in(const Operands& operands) {
  int total = 0;
  for (const Operand& operand : operands) total += size_of(operand.type) == 8 ? 2 : 1;
  return total;
}

/// Which instructions of a For's body its values come from, where that is arithmetic on the counter and on what the
/// loop does not change.
class Formulas {
 public:
  explicit Formulas(const Instr& loop);

  /// Adds the positions that the register takes, as position `user` reads it. False if it is no such formula.
  bool add(int reg, int user, std::set<int>& positions) const;
  bool is_invariant(const Operand& operand) const {
    return operand.is_immediate() || (operand.reg != loop_.out[0].reg && !writers_.contains(operand.reg));
  }
  bool has_one_writer(const Operand& operand) const { return writers_.at(operand.reg).size() == 1; }

  /// Appends a copy of the instruction at `position`, with new results, and notes them in `names`.
  void copy(Kernel& kernel, int position, Renaming& names, Code& into) const;

 private:
  const Instr& loop_;
  std::unordered_map<int, std::vector<int>> writers_;  ///< Positions in the body, ascending.
};

}  // namespace tw::cuda::thread
