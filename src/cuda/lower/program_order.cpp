#include "cuda/lower/program_order.hpp"

namespace tw::cuda {
namespace {

using namespace ir;
using thread::Special;

/// Brings x back inside the grid by carrying into y and z, as in a sum, which keeps everything in 32 bits.
void carry(Emitter& emitter, const Operands& place) {
  const Operand x = emitter.variable(place[0]);
  emitter.branch(emitter.apply(Fn::Ge, x, emitter.grid_extent(0)), [&] {
    Operand value = x;
    for (int axis = 0; axis < 2; ++axis) {
      const Operand over = emitter.apply(Fn::Div, value, emitter.grid_extent(axis));
      emitter.assign(place[axis],
                     emitter.apply(Fn::Sub, value, emitter.apply(Fn::Mul, over, emitter.grid_extent(axis))));
      value = emitter.apply(Fn::Add, place[axis + 1], over);
    }
    emitter.assign(place[2], value);
  });
}

/// Takes the rows of the grid in bands, and a band column by column. So a round's programs are about equally long.
/// Bands go up and down in turn. The last goes down, since under a causal mask the shortest programs then come last.
Operands in_bands(Emitter& emitter, const Operands& place) {
  // More would balance better, but a round would share less of its data through L2.
  constexpr int kBandRows = 32;
  const auto apply = [&](Fn fn, Operand a, auto b) { return emitter.apply(fn, a, b); };
  const Operand columns = emitter.grid_extent(0);
  const Operand height = emitter.grid_extent(1);
  const Operand rows = apply(Fn::Mul, height, emitter.grid_extent(2));
  const Operand row = apply(Fn::Add, apply(Fn::Mul, place[2], height), place[1]);
  const Operand within = apply(Fn::And, row, kBandRows - 1);
  const Operand first = apply(Fn::Sub, row, within);
  const Operand left = apply(Fn::Sub, rows, first);
  const Operand band = apply(Fn::Min, left, kBandRows);
  const Operand position = apply(Fn::Add, apply(Fn::Mul, within, columns), place[0]);
  const Operand column = apply(Fn::Div, position, band);
  const Operand goes_down = apply(Fn::Eq, apply(Fn::And, apply(Fn::Sub, left, 1), kBandRows), 0);
  const Operand own_row = apply(Fn::Add, first, apply(Fn::Sub, position, apply(Fn::Mul, column, band)));
  const Operand z = apply(Fn::Div, own_row, height);
  return {emitter.select(goes_down, apply(Fn::Sub, apply(Fn::Sub, columns, 1), column), column),
          apply(Fn::Sub, own_row, apply(Fn::Mul, z, height)), z};
}

/// Bands cost a few percent in L2 misses. Without them a block's values of x go through a cycle, which is balanced if
/// the grid's width is a power of two and its rows nearly fill a cycle. A single row is in its author's order.
Operand needs_bands(Emitter& emitter) {
  const auto apply = [&](Fn fn, Operand a, auto b) { return emitter.apply(fn, a, b); };
  const auto lowest_bit = [&](Operand x) { return apply(Fn::And, x, apply(Fn::Sub, imm_u32(0), x)); };
  const Operand columns = emitter.grid_extent(0);
  const Operand stride = apply(Fn::Mul, emitter.special(Special::Blocks), 2);
  const Operand rows = apply(Fn::Min, apply(Fn::Mul, emitter.grid_extent(1), emitter.grid_extent(2)), stride);
  const Operand covered = apply(Fn::Mul, rows, lowest_bit(apply(Fn::Or, columns, stride)));
  const Operand is_balanced = emitter.both(apply(Fn::Eq, lowest_bit(columns), columns),
                                           apply(Fn::Ge, apply(Fn::Mul, covered, 8), apply(Fn::Mul, stride, 7)));
  // With longer sides the arithmetic of bands could overflow.
  const Operand sides =
      apply(Fn::Or, apply(Fn::Or, emitter.grid_extent(1), emitter.grid_extent(2)), apply(Fn::Shr, columns, 8));
  return emitter.both(emitter.both(apply(Fn::Gt, rows, 1), apply(Fn::Lt, sides, 1 << 16)),
                      emitter.negation(is_balanced));
}

}  // namespace

ProgramWalk::ProgramWalk(Emitter& emitter, ProgramOrder order, int crews, Operand crew)
    : emitter_(emitter), order_(order), turns_(order != ProgramOrder::Plain && crews == 1) {
  const Operand blocks = emitter.special(Special::Blocks);
  const Operand block = emitter.special(Special::BlockX);
  // A block that comes early in one round comes as late in the next, which cancels a steady change in length.
  const Operand to_second =
      order == ProgramOrder::Plain
          ? blocks
          : emitter.apply(Fn::Sub, emitter.apply(Fn::Mul, emitter.apply(Fn::Sub, blocks, block), 2), 1);
  step_ = turns_ ? emitter.variable(to_second) : emitter.apply(Fn::Mul, blocks, crews);
  const Operand first = emitter.apply(Fn::Add, block, emitter.apply(Fn::Mul, crew, to_second));
  place_ = {emitter.variable(first), emitter.variable(imm_u32(0)), emitter.variable(imm_u32(0))};
}

Operand ProgramWalk::is_over() {
  carry(emitter_, place_);
  return emitter_.apply(Fn::Ge, place_[2], emitter_.grid_extent(2));
}

ProgramIds ProgramWalk::ids() {
  Operands point = place_;
  if (order_ == ProgramOrder::InBands) {
    for (Operand& coordinate : point) coordinate = emitter_.variable(coordinate);
    emitter_.branch(needs_bands(emitter_), [&] {
      const Operands moved = in_bands(emitter_, place_);
      for (int axis = 0; axis < 3; ++axis) emitter_.assign(point[axis], moved[axis]);
    });
  }
  return {emitter_.cast(point[0], i32), emitter_.cast(point[1], i32), emitter_.cast(point[2], i32)};
}

void ProgramWalk::advance() {
  emitter_.assign(place_[0], emitter_.apply(Fn::Add, place_[0], step_));
  if (turns_)
    emitter_.assign(step_,
                    emitter_.apply(Fn::Sub, emitter_.apply(Fn::Mul, emitter_.special(Special::Blocks), 2), step_));
}

ProgramIds partner_of(Emitter& emitter, const ProgramIds& own) {
  const Operand is_first = emitter.apply(Fn::Eq, emitter.special(Special::ClusterRank), 0);
  Operand change = emitter.select(is_first, imm32(1), imm32(-1));
  ProgramIds partner;
  for (int axis = 0; axis < 3; ++axis) {
    const Operand moved = emitter.apply(Fn::Add, own[axis], change);
    const Operand wraps = emitter.apply(Fn::Ge, emitter.cast(moved, u32), emitter.grid_extent(axis));
    const Operand last = emitter.cast(emitter.apply(Fn::Sub, emitter.grid_extent(axis), 1), i32);
    partner[axis] = emitter.select(wraps, emitter.select(is_first, imm32(0), last), moved);
    change = emitter.select(wraps, change, imm32(0));
  }
  return partner;
}

}  // namespace tw::cuda
