// The copies of a body get registers of their own, so that issue_loads_together can start all their loads first.
#include <bit>

#include "cuda/thread/loop_edit.hpp"
#include "cuda/thread/passes.hpp"

namespace tw::cuda::thread {
namespace {

using ir::Fn;

constexpr int kMostCopies = 8;
/// An iteration that loads more registers keeps memory busy as it is.
constexpr int kMostInIteration = 8;
/// Longer code takes the assembler's time, and its loads have work enough to hide behind.
constexpr int kMostInstructions = 1536;

bool rules_out_unrolling(const Instr& instr) {
  constexpr std::array kOpcodes = {Opcode::Loop,   Opcode::For,         Opcode::Mma,       Opcode::Wgmma,
                                   Opcode::Atomic, Opcode::BarrierWait, Opcode::CopyAsync, Opcode::ClusterSync};
  return std::ranges::find(kOpcodes, instr.opcode) != kOpcodes.end() || instr.opcode == Opcode::InlinePtx;
}

int choose_copies(const Instr& loop, int load_registers) {
  if (std::ranges::any_of(loop.body, [](const Instr& instr) { return has_any(instr, rules_out_unrolling); })) return 1;
  int registers = 0;
  for (const Instr& instr : loop.body) {
    if (instr.opcode == Opcode::LoadGlobal && may_pass(instr, loop)) registers += registers_in(instr.out);
  }
  if (registers == 0 || registers > kMostInIteration || (registers > kMostInIteration / 2 && loads_in_branch(loop)))
    return 1;
  int most = std::min({kMostCopies, load_registers / registers, kMostInstructions / length_of(loop)});
  const Operand& trips = loop.in[0];
  if (trips.is_immediate() && static_cast<std::int64_t>(trips.bits) <= most) return static_cast<int>(trips.bits);
  return static_cast<int>(std::bit_floor(static_cast<unsigned>(most)));
}

/// The registers that each iteration sets before it reads them, and that no code outside the loop names.
Operands find_locals(const Kernel& kernel, const Instr& loop) {
  std::unordered_map<int, int> mentions;
  const auto count_mentions = [&](const Instr& instr, int weight) {
    for_each_read(instr, [&](int reg) { mentions[reg] += weight; });
    for_each_write(instr, [&](int reg) { mentions[reg] += weight; });
  };
  for (const Instr& instr : kernel.code) count_mentions(instr, 1);
  count_mentions(loop, -1);

  Operands locals = loop.out;
  std::set<int> seen;
  for (const Instr& instr : loop.body) {
    for_each_read(instr, [&](int reg) { seen.insert(reg); });
    for (const Operand& out : instr.out) {
      if (!seen.contains(out.reg) && mentions[out.reg] == 0) locals.push_back(out);
    }
    for_each_write(instr, [&](int reg) { seen.insert(reg); });
  }
  return locals;
}

}  // namespace

Code unroll(Kernel& kernel, const Instr& loop, int load_registers) {
  const int copies = choose_copies(loop, load_registers);
  if (copies < 2) return {};
  const Operands locals = find_locals(kernel, loop);
  const auto add_iteration = [&](Code& code, Operand first, Operand later) {
    Renaming names;
    for (const Operand& local : locals) names[local.reg] = fresh(kernel, local.type);
    Appender(kernel, code, loop.loc).assign(names[loop.out[0].reg], Fn::Add, first, later);
    for (const Instr& instr : loop.body) code.push_back(renamed(instr, names));
  };
  const auto new_loop = [&](Operand trips) {
    return Instr{.opcode = Opcode::For, .out = {fresh(kernel, i64)}, .in = {trips}, .loc = loop.loc};
  };

  Code code;
  const Operand& given = loop.in[0];
  if (given == imm64(copies)) {
    for (int i = 0; i < copies; ++i) add_iteration(code, imm64(0), imm64(i));
    return code;
  }
  Appender before(kernel, code, loop.loc);
  const Operand trips = before.apply(Fn::Max, given, imm64(0));
  Instr whole = new_loop(before.apply(Fn::Shr, trips, imm64(ceil_log2(copies))));
  const Operand first = Appender(kernel, whole.body, loop.loc).apply(Fn::Mul, whole.out[0], imm64(copies));
  for (int i = 0; i < copies; ++i) add_iteration(whole.body, first, imm64(i));
  code.push_back(std::move(whole));

  // A short loop is nothing but its remainder, so half as many iterations still run together.
  int together = copies;
  const auto may_leave = [&](int mask) { return !given.is_immediate() || (given.bits & mask) != 0; };
  if (copies > 2 && may_leave(copies / 2)) {
    together /= 2;
    Instr half = new_loop(before.apply(Fn::And, before.apply(Fn::Shr, trips, imm64(ceil_log2(together))), imm64(1)));
    const Operand done = before.apply(Fn::And, trips, imm64(-copies));
    for (int i = 0; i < together; ++i) add_iteration(half.body, done, imm64(i));
    code.push_back(std::move(half));
  }
  if (!may_leave(together - 1)) return code;

  Instr rest = new_loop(before.apply(Fn::And, trips, imm64(together - 1)));
  add_iteration(rest.body, before.apply(Fn::And, trips, imm64(-together)), rest.out[0]);
  code.push_back(std::move(rest));
  return code;
}

}  // namespace tw::cuda::thread
