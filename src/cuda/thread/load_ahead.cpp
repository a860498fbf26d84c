// A load whose address follows from the counter can be made an iteration early, into registers that the loop carries.
// That hides the trip to memory of scales, gates and page numbers, which are too small for a ring of stages.
#include <map>

#include "cuda/thread/loop_edit.hpp"
#include "cuda/thread/passes.hpp"

namespace tw::cuda::thread {
namespace {

using ir::Fn;

struct EarlyLoad {
  std::set<int> formula;
  Operands carried;
};

/// Makes the loads of one iteration.
class Fetch {
 public:
  Fetch(Kernel& kernel, const Instr& loop, const Formulas& formulas, Code& code, Operand iteration)
      : kernel_(kernel), loop_(loop), formulas_(formulas), code_(code), appender_(kernel, code, loop.loc) {
    iteration_ = iteration;
    is_wanted_ = appender_.apply(Fn::Lt, iteration, loop.in[0]);
  }

  void add(int position, const EarlyLoad& early) {
    // The C++ compiler merges what several loads' formulas share.
    Renaming names = {{loop_.out[0].reg, iteration_}};
    for (const int step : early.formula) formulas_.copy(kernel_, step, names, code_);
    Instr load = renamed(loop_.body[position], names);
    for (int i = 0; i < count(load.out) && load.guard != kTrue; ++i) appender_.assign(early.carried[i], load.out[i]);
    load.out = early.carried;
    load.guard = load.guard == kTrue ? is_wanted_ : appender_.apply(Fn::And, load.guard, is_wanted_);
    code_.push_back(std::move(load));
  }

  /// Only asks L2 for the load's bytes.
  void warm(int position, const EarlyLoad& early) {
    Renaming names = {{loop_.out[0].reg, iteration_}};
    for (const int step : early.formula) formulas_.copy(kernel_, step, names, code_);
    const Instr load = renamed(loop_.body[position], names);
    const Operand guard = load.guard == kTrue ? is_wanted_ : appender_.apply(Fn::And, load.guard, is_wanted_);
    code_.push_back(
        {.opcode = Opcode::PrefetchL2, .in = {load.in[0]}, .guard = guard, .offset = load.offset, .loc = load.loc});
  }

 private:
  Kernel& kernel_;
  const Instr& loop_;
  const Formulas& formulas_;
  Code& code_;
  Appender appender_;
  Operand iteration_;
  Operand is_wanted_;
};

std::map<int, EarlyLoad> choose_loads(Kernel& kernel, const Instr& loop, const Formulas& formulas, int registers) {
  std::map<int, EarlyLoad> chosen;
  for (int at = 0; at < count(loop.body); ++at) {
    const Instr& load = loop.body[at];
    if (load.opcode != Opcode::LoadGlobal || !may_pass(load, loop)) continue;
    EarlyLoad early;
    bool is_formula = true;
    for_each_read(load, [&](int reg) { is_formula = is_formula && formulas.add(reg, at, early.formula); });
    if (!is_formula) continue;
    // An iteration that waits for one load gains little from not waiting for the others.
    if ((registers -= registers_in(load.out)) < 0) return {};
    for (const Operand& out : load.out) early.carried.push_back(fresh(kernel, out.type));
    chosen.emplace(at, std::move(early));
  }
  return chosen;
}

}  // namespace

Code load_ahead(Kernel& kernel, Instr& loop, int load_registers, bool warms_cache) {
  constexpr int kWarmingIterations = 3;
  const Formulas formulas(loop);
  const std::map<int, EarlyLoad> chosen = choose_loads(kernel, loop, formulas, load_registers);
  if (chosen.empty()) return {};

  Code before;
  Fetch first(kernel, loop, formulas, before, imm64(0));
  for (const auto& [position, early] : chosen) {
    for (const Operand& carried : early.carried)
      Appender(kernel, before, loop.loc).assign(carried, Operand::immediate(carried.type, 0));
    first.add(position, early);
  }

  Code body;
  Appender appender(kernel, body, loop.loc);
  Fetch next(kernel, loop, formulas, body, appender.apply(Fn::Add, loop.out[0], imm64(1)));
  // The assembler waits for these loads at the end of the iteration, so they start at its top.
  std::map<int, Operands> arrived;
  for (const auto& [position, early] : chosen) {
    for (const Operand& carried : early.carried)
      appender.assign(arrived[position].emplace_back(fresh(kernel, carried.type)), carried);
  }
  const auto fence = std::ranges::find(loop.body.rbegin(), loop.body.rend(), Opcode::ProxyFence, &Instr::opcode);
  // A proxy fence waits for them too. Behind the last one they have time enough, if they come from L2.
  const int start = warms_cache ? static_cast<int>(loop.body.rend() - fence) : 0;
  for (int at = 0; at <= count(loop.body); ++at) {
    if (at == start) {
      for (const auto& [position, early] : chosen) next.add(position, early);
      if (warms_cache) {
        Fetch later(kernel, loop, formulas, body, appender.apply(Fn::Add, loop.out[0], imm64(kWarmingIterations)));
        for (const auto& [position, early] : chosen) later.warm(position, early);
      }
    }
    if (at == count(loop.body)) break;
    const auto values = arrived.find(at);
    if (values == arrived.end()) {
      body.push_back(loop.body[at]);
      continue;
    }
    for (int i = 0; i < count(values->second); ++i) appender.assign(loop.body[at].out[i], values->second[i]);
  }
  loop.body = std::move(body);
  return before;
}

}  // namespace tw::cuda::thread
