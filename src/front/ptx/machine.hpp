// Runs straight-line PTX on tiles: each instruction becomes elementwise IR.
#pragma once

#include <map>

#include "front/builtins/num.hpp"
#include "front/ptx/statements.hpp"

namespace tw::front::ptx {

/// By name. Each holds bits, in an unsigned type, or a predicate.
using Registers = std::map<std::string, Num, std::less<>>;

/// A suffix that names a type, such as "s32" or "bf16x2".
struct Type {
  std::string_view name;
  DType element;  ///< u8 for the floats that the IR lacks.
  int lanes = 1;
};

/// The bits of the parts in one word, the first lowest. A bool takes a byte.
Num packed(const Nums& parts);
/// The reverse. A word that is too wide loses its upper bits.
Nums unpacked(Num word, DType part, int parts);

/// One statement while it is translated. What it cannot do is a KernelError.
class Instruction {
 public:
  Instruction(Emitter& emit, const ir::Shape& shape, Registers& registers, const Statement& statement);

  const std::string& name() const { return statement_.name; }
  /// Whether it has the suffix, which then counts as understood.
  bool takes(std::string_view suffix);
  /// Of its first suffix that names a type, or of a later one.
  const Type& type(int which = 0) const;
  int sources() const { return count(statement_.operands) - 1; }

  /// Operand 1 is the first source.
  Num read(int operand, DType type) const;
  /// Each element of a packed operand, from the low bits up.
  Nums read_lanes(int operand, const Type& type) const;
  /// Sets the destination. It fails if a suffix has not been understood.
  void write(Num value);
  void write_lanes(const Nums& lanes) { write(packed(lanes)); }

  [[noreturn]] void refuse() const;

 private:
  Num read(std::string_view name, DType type) const;
  void write(const std::string& name, Num value);

  Emitter& emit_;
  const ir::Shape& shape_;
  Registers& registers_;
  const Statement& statement_;
  std::vector<const Type*> types_;
  std::vector<std::string_view> suffixes_;
};

void run(Instruction& instruction);

/// `cvt`.
void convert(Instruction& instruction);

/// For f32 under `.ftz`.
Num flushed(Num value);

}  // namespace tw::front::ptx
