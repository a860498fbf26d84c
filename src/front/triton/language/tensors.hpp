// Triton's rules for run-time values. Mistakes are reported at the evaluator's place.
#pragma once

#include "front/builtins/builtins.hpp"
#include "front/triton/evaluator.hpp"

namespace tw::triton {

struct Call;

extern const front::Dialect kDialect;

/// Refuses code that is not in a kernel.
front::Emitter& emitter_of(Evaluator& evaluator);

/// The type that a constant number has by its value.
DType literal_type(Heap& heap, const Object& number);

/// A tensor as it is, or a constant in its literal type.
ir::Value* to_tensor(Evaluator& evaluator, const Object& object);

/// Converts a tensor or a constant to the elements of `type`.
ir::Value* convert(Evaluator& evaluator, const Object& object, const ir::Type& type);

/// The wider type; unsigned wins a tie. bool is an unsigned integer of one bit.
DType promote_integers(DType a, DType b);

/// Both in the type that they meet in, and broadcast. A constant takes the tensor's type unless it is of a higher kind.
/// Divisions meet in f32 where others would in a 16-bit float.
ir::Values promote(Evaluator& evaluator, const Object& a, const Object& b, bool divides = false);

ir::Value* unary(Evaluator& evaluator, Operator op, ir::Value* operand);
ir::Value* binary(Evaluator& evaluator, Operator op, const Object& left, const Object& right);
ir::Value* magnitude(Evaluator& evaluator, ir::Value* operand);

/// `fn` is Min or Max.
ir::Value* extremum(Evaluator& evaluator, ir::Fn fn, const Object& a, const Object& b, bool propagate_nan);

/// `x[:, None]`.
Object subscript(Evaluator& evaluator, ir::Value* tile, const Object& index);

/// A sequence of extents, or one alone.
ir::Shape to_shape(Evaluator& evaluator, const Object& extents);

/// An axis of a tile of that rank, counted from the end if it is negative.
int to_axis(Evaluator& evaluator, const Object& axis, int rank);

/// Stretches `value`, and says so in the words of `what` if its shape does not allow that.
ir::Value* stretch(Evaluator& evaluator, ir::Value* value, const ir::Shape& shape, std::string_view what);

/// The first argument, which must be a tensor of pointers.
ir::Value* pointer_of(Call& call);
/// True if that argument is None.
ir::Value* mask_of(Call& call, int index);
/// The value in the type that the pointer points at. A constant is first typed by its value, as Triton does.
ir::Value* as_element(Evaluator& evaluator, const Object& value, const ir::Value* pointer);

template <class Tensors>
Object tuple_of(Heap& heap, const Tensors& tensors) {
  Objects items;
  for (ir::Value* tensor : tensors) items.push_back(Object::of(tensor));
  return heap.tuple(std::move(items));
}

/// What `tl.make_tensor_descriptor` gives, and what a host's descriptor becomes.
Object make_descriptor(Evaluator& evaluator, const Object& base, const Object& shape, const Object& strides,
                       const Object& block_shape, bool pads_with_nan, bool rounds_to_tf32 = false);

}  // namespace tw::triton
