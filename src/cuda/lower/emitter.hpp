#pragma once

#include "cuda/layout/layout.hpp"
#include "cuda/thread/builder.hpp"
#include "cuda/thread/effects.hpp"

namespace tw::cuda {

using thread::imm32;
using thread::imm64;
using thread::imm_u32;
using thread::kFalse;
using thread::kTrue;
using thread::Opcode;
using thread::Operand;
using thread::Operands;

inline Operand zero_of(DType type) { return Operand::immediate(type, 0); }

/// A tile in registers. Those that lie wholly in the padding are the immediate 0.
class Tile {
 public:
  using Source = std::function<Operand(Index)>;

  Tile(Layout layout, DType type);
  Tile(Layout layout, DType type, const Source& source);

  const Layout& layout() const { return layout_; }
  DType type() const { return type_; }
  /// `at` is the register part of an index.
  Operand& operator[](Index at) { return registers_[rank_among(at, register_bits_)]; }
  Operand operator[](Index at) const { return registers_[rank_among(at, register_bits_)]; }

 private:
  Layout layout_;
  DType type_;
  Index register_bits_;
  Operands registers_;
};

/// A builder that knows which part of a tile is this thread's, and keeps the list of effects.
class Emitter : public thread::Builder {
 public:
  Emitter(thread::Kernel& kernel, const Target& target) : Builder(kernel, target), opening_(mark_site()) {}

  /// The kernel's start.
  Site opening() const { return opening_; }
  /// The thread's number among those of its program. In a cluster the top `rank_bits` are its block's rank.
  Operand thread_id();
  Operand thread_in_block() { return special(thread::Special::Thread); }
  int rank_bits() const { return ceil_log2(kernel().blocks); }
  Operand grid_extent(int axis) {
    return special(static_cast<thread::Special>(static_cast<int>(thread::Special::ProgramsX) + axis));
  }
  /// Whether none of `bits` is set in the thread's number.
  Operand thread_lacks(Index bits) { return apply(ir::Fn::Eq, apply(ir::Fn::And, thread_id(), bits), 0); }
  Operand is_first_lane() { return thread_lacks(kLanes - 1); }
  /// Runs `action` in one lane of the warp. Under any other condition the assembler wraps a loop round each TMA copy.
  void in_one_lane(const Action& action);

  /// `map` applied to the u32 `input`.
  Operand spread(Operand input, const BitMap& map);
  /// `map` applied to the part of the index that this thread and this step decide.
  Operand spread(const Layout& layout, const BitMap& map);

  /// The i32 coordinate on `axis` of this thread's element `at`.
  Operand coordinate(const Layout& layout, int axis, Index at);
  /// Whether that coordinate is below the i32 `limit`, which is from 0 to the extent.
  Operand is_below(const Layout& layout, int axis, Index at, Operand limit);
  /// Whether the element is no padding.
  Operand is_inside(const Layout& layout, Index at);

  /// Runs `body` for each value of the layout's step bits below `steps`, or for all if that is 0.
  void for_each_step(const Layout& layout, const Action& body, int steps = 0) {
    repeat(steps > 0 ? steps : 1 << count(layout.step), [&](Operand step) { at_step(step, body); });
  }
  /// A loop over the u32 numbers below `times`, which is positive.
  void repeat(int times, const std::function<void(Operand)>& body);
  /// Runs `body` with the step bits of every layout set from the u32 `step`.
  void at_step(Operand step, const Action& body);

  int add_buffer(int bytes, int alignment = 16);
  /// From now on two crews of threads run the code, and each has its own copy of every buffer but `common`.
  void split_into_crews(Operand is_second, std::vector<int> common);
  Operand buffer_address(int buffer);
  void touch(const thread::Effect& effect);
  void touch_buffer(int buffer, bool writes) { touch({.writes = writes, .buffer = buffer}); }
  const std::vector<thread::Effect>& effects() const { return effects_; }

 private:
  Site opening_;
  std::vector<thread::Effect> effects_;
  Operand step_ = imm_u32(0);
  Operand is_second_crew_ = kFalse;
  std::vector<int> common_buffers_;
};

}  // namespace tw::cuda
