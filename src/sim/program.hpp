// A kernel decoded for the simulator: flat code over rows of 32 lanes.
#pragma once

#include <vector>

#include "cuda/thread/thread_ir.hpp"
#include "ir/evaluate.hpp"
#include "target/gpu_sizes.hpp"

namespace tw::sim {

using cuda::thread::Instr;
using cuda::thread::Kernel;
using cuda::thread::Opcode;

inline constexpr int kWarpsPerGroup = 4;

/// One value for each lane.
using Row = std::array<Bits, kLanes>;

/// A row of the warp's registers, or, if negative, the complement of a row of the program's constants.
using Slot = int;

/// What a step does to the flow of control. A step that does nothing to it runs its instruction.
enum class Flow : std::uint8_t { None, If, Else, EndIf, Loop, Repeat, Break, Exit };

struct Step {
  const Instr* instr = nullptr;
  Opcode opcode = Opcode::Move;
  Flow flow = Flow::None;
  ir::TypedFn fn;
  bool is_guarded = false;
  bool needs_whole_warp = false;
  bool uses_wgmma_registers = false;
  Slot guard = 0;
  int operands = 0;  ///< Where its outputs, then its inputs, start in Program::slots.
  int outputs = 0;
  int inputs = 0;
  /// The step that opens the innermost arm or loop around this one, or -1. Else, EndIf and Repeat lie outside theirs.
  int scope = -1;
  /// For If, Else and Loop, the step that closes the scope they open. For Repeat, its Loop.
  int partner = 0;
};

struct Program {
  std::vector<Step> steps;
  std::vector<Slot> slots;
  std::vector<Row> constants;
  int rows = 0;        ///< The rows that a warp needs.
  int wgmma_rows = 0;  ///< The first rows each hold one register that a wgmma uses, for the whole run.
  bool uses_async_proxy = false;
};

/// Throws an InternalError if the kernel is not well formed.
Program decode(const Kernel& kernel);

/// Checks one instruction's operands against its opcode's comment.
void validate(const Instr& instr, const Kernel& kernel);

/// Replaces register numbers by rows, which registers share if their lives do not meet. Unrolled kernels have tens of
/// thousands of registers, and a row for each would keep every warp out of the cache.
void assign_rows(Program& program, int registers);

}  // namespace tw::sim
