// Moves that are not linear in the bits of an index go through shared memory, in plain row-major order.
#include "cuda/lower/cluster.hpp"
#include "cuda/lower/lowering.hpp"
#include "cuda/lower/words.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

/// The address in a tile of `shape` of the element with these coordinates.
Operand address_of(Emitter& emitter, int buffer, const Shape& shape, int bytes,
                   const std::function<Operand(int)>& coordinate) {
  Operand position = imm32(0);
  for (int axis = 0; axis < count(shape); ++axis) {
    position = emitter.apply(Fn::Add, emitter.apply(Fn::Mul, position, shape[axis]), coordinate(axis));
  }
  return emitter.apply(Fn::Add, emitter.buffer_address(buffer), emitter.apply(Fn::Mul, position, bytes));
}

}  // namespace

void lower_rearrangement(RoleLowering& lowering, const Op& op) {
  Emitter& emitter = lowering.emitter;
  if (emitter.kernel().blocks > 1) throw NeedsOneBlock{op.loc, "this may move any element to any block"};
  const Value* source = op.operands[0];
  const Shape& shape = source->type.shape;
  const DType type = source->type.storage();
  const Words word(type, 1);
  const int buffer = emitter.add_buffer(source->type.size() * size_of(type));

  const Layout from =
      lowering.role.homes[source->id].value_or(blocked_layout(shape, count(shape) - 1, 1, lowering.role.warps));
  emitter.touch_buffer(buffer, true);
  for (const Index at : from.registers()) {
    const Operand where =
        address_of(emitter, buffer, shape, size_of(type), [&](int axis) { return emitter.coordinate(from, axis, at); });
    emitter.emit({.opcode = Opcode::StoreShared,
                  .in = {where, word.pack(emitter, {lowering.element(source, from, at)})[0]},
                  .guard = emitter.both(emitter.thread_lacks(from.copy_bits()), emitter.is_inside(from, at))});
  }

  const Layout to = lowering.layout_of(op.result());
  const bool gathers = op.kind == OpKind::Gather;
  emitter.touch_buffer(buffer, false);
  lowering.define(
      op.result(), Tile(to, type, [&](Index at) {
        const Operand where = address_of(emitter, buffer, gathers ? shape : to.shape(), size_of(type), [&](int axis) {
          if (!gathers || axis != op.attrs.axis) return emitter.coordinate(to, axis, at);
          return emitter.apply(Fn::Min, emitter.apply(Fn::Max, lowering.element(op.operands[1], to, at), 0),
                               shape[axis] - 1);
        });
        const Operand out = emitter.variable(zero_of(word.type));
        emitter.emit({.opcode = Opcode::LoadShared, .out = {out}, .in = {where}, .guard = emitter.is_inside(to, at)});
        return word.unpack(emitter, {out})[0];
      }));
}

}  // namespace tw::cuda
