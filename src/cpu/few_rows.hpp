// The dots that may become inner products, as far as their shapes tell.
#pragma once

#include "ir/ir.hpp"

namespace tw::cpu {

inline constexpr int kMostInnerProductRows = 4;

bool has_few_rows(const ir::Op& dot);

/// Whether more rows than those are still best taken as inner products, a few at a time, if b is words in memory.
inline bool has_rows_for_long_words(int rows, int words) {
  return rows <= 16 && rows % kMostInnerProductRows == 0 && words >= 512;
}

/// A matrix as it was before a reshape joined a few parts into its columns: [rows, parts, length]. Null for another.
const ir::Value* in_parts(const ir::Value* matrix);

/// For a dot of a few rows whose b is such a matrix, transposed: that. It is how fields of packed words become k, and
/// the dot reads it in place of its operand. Null for any other operation.
const ir::Value* b_in_parts(const ir::Op& op);

}  // namespace tw::cpu
