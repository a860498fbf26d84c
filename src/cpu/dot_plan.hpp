// What the packing and the multiplying of one dot agree on.
#pragma once

#include "cpu/body.hpp"
#include "cpu/few_rows.hpp"
#include "cpu/micro_kernel.hpp"

namespace tw::cpu {

/// A b of at most this size stays in the first-level cache in any layout.
inline constexpr int kSmallOperandBytes = 8192;

enum class DotForm : std::uint8_t {
  Vectors,               ///< Packed operands, and a block of the result in vector registers.
  Tiles,                 ///< The same in AMX's.
  InnerProducts,         ///< Of a few rows, by a b that is computed as it is needed.
  InnerProductsOfWords,  ///< Of a few rows, by a b that is read from memory as words.
};

struct DotPlan {
  /// Appends the code that works out `rows`, `columns` and `steps`.
  DotPlan(Kernel& kernel, const ir::Op& dot);

  std::int64_t batches() const { return row_axis > 0 ? shape[0] : 1; }
  int panel() const { return block.vectors * lanes; }
  /// That of the packed operands, or of the elements in b's words.
  DType multiplied_type() const;
  /// The vector instruction for bytes needs one side signed and the other not on x86, and both alike on Arm.
  bool flips_signs() const;

  Point point(const char* row, const char* column) const;
  /// Loops over `batch`, `row` and `column`, in that order, round what `fill` writes.
  void loop(Kernel& kernel, const std::string& row_end, int row_step, const std::string& column_end, int column_step,
            const std::function<void(Body&)>& fill) const;

  const ir::Op& op;
  const Isa isa;
  const ir::Shape& shape;  ///< Of the result.
  const int row_axis;
  const DotForm form;
  const int parts;    ///< Of k, as `b_in_parts` has them.
  const int in_word;  ///< Neighbours along k that are multiplied at once.
  const DType type;   ///< Of the packed operands.
  const int lanes;
  const RegisterBlock block;
  const std::optional<analysis::Poly> depth;  ///< Within each part.
  const std::optional<analysis::Poly> demanded_columns;
  std::string notes;  ///< For the dot's remark.

  // How much of each axis to compute, as C expressions. A step along k is a word.
  std::string rows;
  std::string columns;
  std::string steps;
};

/// The C function for the block at `at`, of an axis that is cut into blocks of `step`: the last may be smaller.
/// `define` makes the one for a size.
std::string function_for_block(const char* at, int extent, int step, const std::function<std::string(int)>& define);

/// Packs a (0) into rows, or b (1) into panels as wide as the register block, unless it suits where it lies.
Buffer pack_operand(Kernel& kernel, DotPlan& plan, int side);

}  // namespace tw::cpu
