// Tile-C's rules for types and conversions.
#pragma once

#include "front/builtins/builtins.hpp"
#include "front/tilec/ast.hpp"

namespace tw::tilec {

struct CType {
  ir::Type ir;
  Qualifiers qualifiers;

  bool is_void() const { return qualifiers.is_void && !ir.is_pointer(); }
};

/// The result of an expression. A void one has no value.
struct Operand {
  ir::Value* value = nullptr;
  Qualifiers qualifiers;

  const ir::Type& type() const { return value->type; }
  CType c_type() const { return {value->type, qualifiers}; }
};

/// "unsigned int", "half*[32, 8]".
std::string spell(const ir::Type& type);

/// What an operand becomes before arithmetic: int for the smaller integers, float for fp8.
DType promoted(DType type);

/// C's usual arithmetic conversions, with half and bf16 ranking between long and float. Those two meet in float.
DType common_type(DType a, DType b);

inline constexpr front::Dialect kDialect = {common_type, spell};

/// The type of `c ? a : b`: as `common_type`, but equal types stay, and so does fp8 beside an integer.
DType choice_type(DType a, DType b);

/// Whether `value` is the integer constant 0, which converts to any pointer.
bool is_null_constant(const ir::Value* value);

enum class Conversion : std::uint8_t { Implicit, Explicit };

/// Converts the elements and then broadcasts or reshapes, as assignments and casts do.
Operand convert(front::Emitter& emit, const Operand& operand, const CType& to, Conversion conversion);

/// The same bytes as another type of the same total size, read in row-major and little-endian order.
ir::Value* reinterpret(front::Emitter& emit, ir::Value* value, const ir::Type& to);

}  // namespace tw::tilec
