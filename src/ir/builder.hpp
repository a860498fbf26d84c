#pragma once

#include "ir/ir.hpp"

namespace tw::ir {

/// Appends operations to a block and works out their result types. It neither converts nor checks: front ends report
/// users' mistakes before they get here, and the verifier finds our own.
class Builder {
 public:
  explicit Builder(Function& function) : function_(&function), block_(&function.body()) {}
  virtual ~Builder() = default;

  Function& function() const { return *function_; }
  Block& block() const { return *block_; }
  void set_block(Block& block) { block_ = &block; }
  const Loc& loc() const { return loc_; }
  void set_loc(const Loc& loc) { loc_ = loc; }

  /// Every other method ends here, so a subclass that overrides it sees, and may replace, each new operation.
  virtual Values create(OpKind kind, Attrs attrs, Values operands, const std::vector<Type>& results,
                        std::vector<Block*> regions);

  /// Makes a block with these arguments, and has `fill` build its operations and return its yields.
  Block* region(const std::vector<Type>& arguments, const std::function<Values(const Values&)>& fill);

  /// Constants of any shape; `type` may be a pointer type for `constant`.
  Value* constant(const Type& type, Bits bits);
  Value* integer(const Type& type, std::int64_t value) { return constant(type, from_integer(type.storage(), value)); }
  Value* real(const Type& type, double value) { return constant(type, from_double(type.dtype, value)); }

  Value* program_id(int axis);
  Value* num_programs(int axis);
  Value* iota(int extent);

  /// Any function but Cast and Bitcast.
  Value* apply(Fn fn, Values operands);
  Value* select(Value* condition, Value* a, Value* b) { return apply(Fn::Select, {condition, a, b}); }
  Value* multiple_of(Value* value, std::int64_t divisor);

  // These return their operand when it already has the type that is asked for.
  Value* cast(Value* value, DType to, bool exact = false);
  Value* bitcast(Value* value, DType to, int indirection = 0);
  /// By NumPy's rule: a lower rank first gets leading extents of 1.
  Value* broadcast(Value* value, const Shape& shape);
  Value* reshape(Value* value, const Shape& shape);
  Value* permute(Value* value, std::vector<int> order);

  Value* gather(Value* source, Value* indices, int axis);

  using Combiner = std::function<Values(const Values& left, const Values& right)>;
  Values reduce(const Values& operands, int axis, const Combiner& combine);
  Value* reduce(Value* operand, int axis, Fn fn);
  Values scan(const Values& operands, int axis, bool reverse, const Combiner& combine);

  /// A null `c` stands for zeros.
  Value* dot(Value* a, Value* b, Value* c = nullptr, bool allow_tf32 = false);

  // A null mask stands for all true, and a null `other` for zeros.
  Value* load(Value* pointer, Value* mask = nullptr, Value* other = nullptr, const Attrs& attrs = {});
  void store(Value* pointer, Value* value, Value* mask = nullptr, const Attrs& attrs = {});
  Value* atomic(const Attrs& attrs, Value* pointer, Value* value, Value* mask = nullptr, Value* expected = nullptr);
  void barrier();

  // The regions are complete, with their arguments and yields.
  Values for_loop(Value* trips, const Values& inits, Block* body);
  Values while_loop(const Values& inits, Block* condition, Block* body);
  Values branch(Value* condition, Block* then_block, Block* else_block);

 private:
  Value* single(OpKind kind, Attrs attrs, Values operands, const Type& result);
  Value* mask_or_true(Value* mask, const Value* pointer);
  Block* combiner_region(const Values& operands, const Combiner& combine);

  Function* function_;
  Block* block_;
  Loc loc_;
};

std::vector<Type> types_of(const Values& values);

}  // namespace tw::ir
