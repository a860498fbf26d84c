#include "cpu/kernel.hpp"

#include <algorithm>

namespace tw::cpu {

Buffer Buffer::dense(std::string address, const ir::Type& type) {
  std::vector<std::int64_t> strides(type.rank(), 1);
  for (int axis = type.rank() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * type.shape[axis];
  return {std::move(address), type.storage(), std::move(strides)};
}

Kernel::Kernel(const ir::Function& function, Facts& facts, Isa isa)
    : isa(isa), analysis(function, facts), schedule(function, analysis), uses(function) {
  ir::walk(function.body(), [&](const ir::Op& op) { order_.emplace(&op, count(order_)); });
}

std::string Kernel::allocate(std::int64_t bytes) {
  const std::int64_t offset = scratch_used_;
  scratch_used_ += round_up<std::int64_t>(bytes, kCacheLine);
  scratch_peak_ = std::max(scratch_peak_, scratch_used_);
  return fmt::format("scratch + {}", offset);
}

Buffer Kernel::allocate(const ir::Type& type) {
  return Buffer::dense(allocate(std::int64_t{type.size()} * size_of(type.storage())), type);
}

Buffer Kernel::allocate_padded(DType type, const ir::Shape& shape, int axis) {
  const int line = kCacheLine / size_of(type);
  Buffer buffer{.type = type, .strides = std::vector<std::int64_t>(shape.size(), 1), .is_padded = true};
  std::int64_t elements = round_up(shape[axis], line) | line;
  for (int other = count(shape) - 1; other >= 0; --other) {
    if (other == axis) continue;
    buffer.strides[other] = elements;
    elements *= shape[other];
  }
  buffer.address = allocate(elements * size_of(type));
  return buffer;
}

std::int64_t Kernel::scratch_bytes() const { return scratch_peak_ == 0 ? 0 : scratch_peak_ + kCacheLine; }

Buffer Kernel::home_for(const ir::Value* tile) {
  const auto promised = homes_.find(tile);
  return promised != homes_.end() ? promised->second : allocate(tile->type);
}

const Buffer* Kernel::buffer_of(const ir::Value* tile) const {
  const auto found = buffers_.find(tile);
  return found != buffers_.end() ? &found->second : nullptr;
}

bool Kernel::is_available(const ir::Value* value, const ir::Op& op) const {
  if (value->def == nullptr || buffer_of(value) != nullptr) return true;
  const bool is_done = precedes(*value->def, op) && !ir::is_inside(op.parent, *value->def);
  return is_done && (value->type.is_scalar() || schedule.is_index(value));
}

std::string Kernel::define_function(std::string_view stem, const std::string& rest) {
  const auto [entry, is_new] = function_names_.try_emplace(rest);
  if (is_new) {
    entry->second = fresh_name(stem);
    functions.line("static __attribute__((noinline)) void {}{}", entry->second, rest);
  }
  return entry->second;
}

}  // namespace tw::cpu
