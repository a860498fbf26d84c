// The pieces from which the printer's files build their lines.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "cuda/target.hpp"
#include "cuda/thread/thread_ir.hpp"

namespace tw::cuda::thread::printing {

/// The device functions that a kernel's lines call, by name. Only those are printed.
using Helpers = std::map<std::string, std::string>;

/// The generated code's name for the C type that holds `type`. A narrow float is an unsigned integer.
std::string_view c_type(DType type);

/// The PTX suffix for a number: "s32", "u8", "bf16".
std::string ptx_type(DType type);

/// A register's name or a literal, which needs no parentheses as an operand.
std::string text(const Operand& operand);

/// `statement` under the instruction's guard.
std::string guarded(const Instr& instr, const std::string& statement);

/// One `asm` statement over an instruction's operands.
class Asm {
 public:
  /// `updates` says that the PTX also reads its outputs.
  explicit Asm(const Instr& instr, bool updates = false);

  std::string out(int position) const;
  std::string in(int position) const;
  /// "{%0, %1}".
  std::string outs() const;
  std::string ins(int first, int length) const;
  /// "[%1+16]": the first input with the instruction's offset.
  std::string address() const;
  /// Adds an input that is a C expression.
  std::string extra(char constraint, std::string_view expression);

  /// A statement that keeps its place among the others with effects. The guard becomes a predicate, which costs no
  /// basic block. `setup` is PTX that runs first, whatever the guard.
  std::string effect(std::string_view ptx, std::string setup = "");
  /// A statement that the compiler may move, merge or drop. It ignores the guard.
  std::string pure(std::string_view ptx) const;
  /// A statement of a user's own text, which may hold any bytes. It has effects if the instruction is volatile.
  std::string verbatim(std::string_view ptx) const;

 private:
  std::string statement(std::string_view keyword, std::string_view ptx, std::string_view clobbers) const;

  const Instr& instr_;
  std::string outputs_;
  std::string inputs_;
  int operands_ = 0;
};

/// The statement for a Compute, without its guard.
std::string print_compute(const Instr& instr, const Target& target, Helpers& helpers);

/// The statement for an opcode with effects, with its guard.
std::string print_ptx(const Instr& instr, const Kernel& kernel, const Target& target, Helpers& helpers);

}  // namespace tw::cuda::thread::printing
