#include "cuda/lower/emitter.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace tw::cuda {

using ir::Fn;

Tile::Tile(Layout layout, DType type)
    : layout_(std::move(layout)),
      type_(type),
      register_bits_(layout_.register_bits()),
      registers_(std::size_t{1} << std::popcount(register_bits_), zero_of(type)) {}

Tile::Tile(Layout layout, DType type, const Source& source) : Tile(std::move(layout), type) {
  for (const Index at : layout_.registers()) (*this)[at] = source(at);
}

Operand Emitter::thread_id() {
  if (kernel().blocks == 1) return thread_in_block();
  return apply(Fn::Or, thread_in_block(), apply(Fn::Mul, special(thread::Special::ClusterRank), kernel().threads));
}

Operand Emitter::spread(Operand input, const BitMap& map) {
  // Bits that move equally far move together.
  std::map<int, Index> by_distance;
  for (int from = 0; from < count(map); ++from) {
    for (const Index to : bits_in(map[from])) by_distance[std::countr_zero(to) - from] |= Index{1} << from;
  }
  Operand result = imm_u32(0);
  for (const auto& [distance, bits] : by_distance) {
    const Operand moved = apply(distance < 0 ? Fn::Shr : Fn::Shl, apply(Fn::And, input, bits), std::abs(distance));
    result = apply(Fn::Xor, result, moved);
  }
  return result;
}

Operand Emitter::spread(const Layout& layout, const BitMap& map) {
  return apply(Fn::Xor, spread(thread_id(), compose(map, layout.threads())), spread(step_, compose(map, layout.step)));
}

Operand Emitter::coordinate(const Layout& layout, int axis, Index at) {
  const Operand own = cast(spread(layout, layout.space.coordinate_map(axis)), i32);
  return apply(Fn::Add, own, layout.space.coordinate(at, axis));
}

Operand Emitter::is_below(const Layout& layout, int axis, Index at, Operand limit) {
  const IndexSpace& space = layout.space;
  const int least = space.coordinate(at, axis);
  if (limit.is_immediate()) {
    const auto known = static_cast<int>(limit.bits);
    if (least >= known) return kFalse;
    if (least + space.coordinate(~layout.register_bits(), axis) < known) return kTrue;
  }
  return apply(Fn::Gt, apply(Fn::Sub, limit, coordinate(layout, axis, 0)), least);
}

Operand Emitter::is_inside(const Layout& layout, Index at) {
  Operand inside = kTrue;
  for (int axis = 0; axis < layout.space.rank(); ++axis) {
    inside = both(inside, is_below(layout, axis, at, imm32(layout.shape()[axis])));
  }
  return inside;
}

void Emitter::in_one_lane(const Action& action) {
  const Operand is_chosen = fresh(boolean);
  emit({.opcode = Opcode::Elect, .out = {is_chosen}});
  branch(is_chosen, action);
}

void Emitter::repeat(int times, const std::function<void(Operand)>& body) {
  if (times == 1) return body(imm_u32(0));
  const Operand counter = variable(imm_u32(0));
  loop([&] {
    body(counter);
    const Operand next = apply(Fn::Add, counter, 1);
    break_if(apply(Fn::Ge, next, times));
    assign(counter, next);
  });
}

void Emitter::at_step(Operand step, const Action& body) {
  const Operand outer = std::exchange(step_, step);
  body();
  step_ = outer;
}

int Emitter::add_buffer(int bytes, int alignment) {
  kernel().buffers.push_back({bytes, alignment});
  return count(kernel().buffers) - 1;
}

void Emitter::split_into_crews(Operand is_second, std::vector<int> common) {
  is_second_crew_ = is_second;
  common_buffers_ = std::move(common);
}

Operand Emitter::buffer_address(int buffer) {
  const Operand first = Builder::buffer_address(buffer);
  if (is_second_crew_ == kFalse || std::ranges::count(common_buffers_, buffer) > 0) return first;
  const thread::Buffer own = kernel().buffers[buffer];
  const int twin = own.twin >= 0 ? own.twin : add_buffer(own.bytes, own.alignment);
  kernel().buffers[buffer].twin = twin;
  return select(is_second_crew_, Builder::buffer_address(twin), first);
}

void Emitter::touch(const thread::Effect& effect) {
  emit({.opcode = Opcode::Touch, .index = count(effects_)});
  effects_.push_back(effect);
}

}  // namespace tw::cuda
