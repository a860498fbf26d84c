// Some processors multiply the four bytes or the two bf16 of each 32-bit lane, and add their products, in one
// instruction. A dot then works on matrices of such words, each of which holds neighbours along k.
#pragma once

#include "cpu/dot_operands.hpp"

namespace tw::cpu {

/// How many elements of that type a word holds, or 1 if the instruction set cannot multiply such words.
int elements_in_word(Isa isa, DType type);

/// The top bit of each byte. Flipping it turns a signed byte into an unsigned one that is greater by 128, and back.
inline constexpr const char* kSignBits = "0x80808080";

/// What is to be packed of an operand. These are C expressions.
struct WordPacking {
  int side;            ///< 0 for a, 1 for b.
  std::string extent;  ///< Rows of a, or columns of b.
  std::string words;   ///< Along k.
  bool flips_signs = false;
};

/// Packs one matrix. For a, `to` is [rows, words] and contiguous along the same axis as `from`. For b it is in panels
/// of [words, columns]. It has room for whole squares of a vector's lanes.
void emit_word_packing(Kernel& kernel, const Lines& from, const Buffer& to, const WordPacking& packing);

}  // namespace tw::cpu
