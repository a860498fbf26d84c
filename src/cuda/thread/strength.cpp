// Integers wrap, so a product that is linear in the counter grows by the same amount in every iteration.
#include "cuda/thread/loop_edit.hpp"
#include "cuda/thread/passes.hpp"

namespace tw::cuda::thread {
namespace {

using ir::Fn;

/// Each costs two registers for its value and two for its step.
constexpr int kMostSums = 4;

enum class Degree : std::uint8_t { Invariant, Linear, Other };

class Reducer {
 public:
  Reducer(Kernel& kernel, Instr& loop) : kernel_(kernel), loop_(loop), formulas_(loop) {
    degrees_[loop.out[0].reg] = Degree::Linear;
  }

  Code run() {
    std::vector<int> products;
    for (int at = 0; at < count(loop_.body); ++at) {
      const Instr& instr = loop_.body[at];
      const Degree degree = degree_of(instr);
      for (const Operand& out : instr.out) degrees_[out.reg] = formulas_.has_one_writer(out) ? degree : Degree::Other;
      // A product of 64 bits takes three or four instructions, unless it is a shift.
      const bool is_costly = degree == Degree::Linear && instr.fn == Fn::Mul && size_of(instr.out[0].type) == 8 &&
                             !instr.in[1].is_immediate();
      if (is_costly && formulas_.has_one_writer(instr.out[0])) products.push_back(at);
    }
    if (count(products) > kMostSums) return {};

    Code before;
    Code steps;
    std::vector<std::pair<int, Operand>> sums;
    for (const int at : products) {
      std::set<int> formula;
      if (!formulas_.add(loop_.body[at].out[0].reg, at + 1, formula)) continue;
      const Operand sum = value_at(0, at, formula, before);
      const Operand second = value_at(1, at, formula, before);
      const Operand step = Appender(kernel_, before, loop_.loc).apply(Fn::Sub, second, sum);
      Appender(kernel_, steps, loop_.loc).assign(sum, Fn::Add, sum, step);
      sums.emplace_back(at, sum);
    }
    for (const auto& [at, sum] : sums)
      loop_.body[at] = {.opcode = Opcode::Move, .out = loop_.body[at].out, .in = {sum}, .loc = loop_.body[at].loc};
    loop_.body.insert(loop_.body.end(), steps.begin(), steps.end());
    return before;
  }

 private:
  Degree degree_of(const Operand& operand) const {
    if (formulas_.is_invariant(operand)) return Degree::Invariant;
    const auto known = degrees_.find(operand.reg);
    return known == degrees_.end() ? Degree::Other : known->second;
  }

  Degree degree_of(const Instr& instr) const {
    if (!is_arithmetic(instr.opcode) || instr.guard != kTrue) return Degree::Other;
    Degree highest = Degree::Invariant;
    for (const Operand& operand : instr.in) highest = std::max(highest, degree_of(operand));
    if (highest != Degree::Linear) return highest;
    if (instr.opcode != Opcode::Compute || size_of(instr.out[0].type) != 8 || !is_integer(instr.out[0].type))
      return Degree::Other;
    const bool scales = instr.fn == Fn::Mul && degree_of(instr.in[0]) != degree_of(instr.in[1]);
    return scales || instr.fn == Fn::Add || instr.fn == Fn::Sub ? Degree::Linear : Degree::Other;
  }

  Operand value_at(int iteration, int position, const std::set<int>& formula, Code& code) {
    Renaming names = {{loop_.out[0].reg, imm64(iteration)}};
    for (const int step : formula) formulas_.copy(kernel_, step, names, code);
    return names.at(loop_.body[position].out[0].reg);
  }

  Kernel& kernel_;
  Instr& loop_;
  Formulas formulas_;
  std::unordered_map<int, Degree> degrees_;
};

}  // namespace

Code reduce_strength(Kernel& kernel, Instr& loop) { return Reducer(kernel, loop).run(); }

}  // namespace tw::cuda::thread
