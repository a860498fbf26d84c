#include <algorithm>
#include <span>

#include "cuda/thread/traits.hpp"
#include "sim/program.hpp"

namespace tw::sim {
namespace {

/// The steps over which a register needs its row.
struct Life {
  int first = -1;
  int last = -1;
  bool starts_assigned = false;  ///< The first step overwrites it in every lane that gets there.
  bool in_wgmma = false;
};

std::span<Slot> operands_of(Program& program, const Step& step) {
  return std::span(program.slots).subspan(step.operands, step.outputs + step.inputs);
}

std::vector<Life> find_mentions(Program& program, int registers) {
  std::vector<Life> lives(registers);
  for (int at = 0; at < count(program.steps); ++at) {
    const Step& step = program.steps[at];
    const auto mention = [&](Slot reg, bool assigns) {
      if (reg < 0) return;
      if (lives[reg].first < 0) lives[reg] = {.first = at, .starts_assigned = assigns};
      lives[reg].last = at;
    };
    const std::span<Slot> operands = operands_of(program, step);
    if (step.is_guarded) mention(step.guard, false);
    for (const Slot reg : operands.last(step.inputs)) mention(reg, false);
    const bool keeps_outputs = step.is_guarded || traits_of(step.opcode).updates_out;
    for (const Slot reg : operands.first(step.outputs)) mention(reg, !keeps_outputs);
    if (step.opcode != Opcode::Wgmma) continue;
    // Descriptors and the flag are read at once. Only sums and fragments stay in use.
    const int fragments = step.inputs > 3 ? 4 : 0;
    for (const Slot reg : operands.first(step.outputs + fragments)) {
      if (reg >= 0) lives[reg].in_wgmma = true;
    }
  }
  return lives;
}

/// The outermost loop around step `at` that starts after step `after`, or -1.
int outermost_loop(const Program& program, int at, int after) {
  int loop = -1;
  for (int scope = program.steps[at].scope; scope > after; scope = program.steps[scope].scope) {
    if (program.steps[scope].flow == Flow::Loop) loop = scope;
  }
  return loop;
}

void extend_over_loops(const Program& program, Life& life) {
  const int scope = program.steps[life.first].scope;
  const bool is_local = life.starts_assigned && (scope < 0 || life.last < program.steps[scope].partner);
  if (const int loop = outermost_loop(program, life.last, is_local ? life.first : -1); loop >= 0) {
    life.last = program.steps[loop].partner;
  }
  if (const int loop = outermost_loop(program, life.first, -1); loop >= 0 && !is_local) life.first = loop;
}

}  // namespace

void assign_rows(Program& program, int registers) {
  std::vector<Life> lives = find_mentions(program, registers);
  std::vector<Slot> rows(registers);
  std::vector<int> by_birth;
  for (int reg = 0; reg < registers; ++reg) {
    if (lives[reg].in_wgmma) {
      rows[reg] = program.wgmma_rows++;
    } else if (lives[reg].first >= 0) {
      extend_over_loops(program, lives[reg]);
      by_birth.push_back(reg);
    }
  }
  std::vector<int> by_death = by_birth;
  std::sort(by_birth.begin(), by_birth.end(), [&](int a, int b) { return lives[a].first < lives[b].first; });
  std::sort(by_death.begin(), by_death.end(), [&](int a, int b) { return lives[a].last < lives[b].last; });

  program.rows = program.wgmma_rows;
  std::vector<Slot> unused;
  auto dying = by_death.begin();
  for (const int reg : by_birth) {
    for (; lives[*dying].last < lives[reg].first; ++dying) unused.push_back(rows[*dying]);
    if (unused.empty()) unused.push_back(program.rows++);
    rows[reg] = unused.back();
    unused.pop_back();
  }

  for (Step& step : program.steps) {
    if (step.is_guarded && step.guard >= 0) step.guard = rows[step.guard];
    for (Slot& slot : operands_of(program, step)) {
      if (slot < 0) continue;
      slot = rows[slot];
      step.uses_wgmma_registers |= slot < program.wgmma_rows && !traits_of(step.opcode).updates_out;
    }
  }
}

}  // namespace tw::sim
