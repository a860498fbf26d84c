#include "runtime/plans/operands.hpp"

#include "runtime/plans/recorder.hpp"

namespace tw::runtime {
namespace {

/// An expression holds the digits of a u64 beyond i64.
Arg plain_argument(const Constant& number) {
  return number.kind() == Constant::Kind::Expression ? Arg(std::stoull(number.string())) : Arg(number);
}

}  // namespace

void Operands::Parts::clear() {
  key.clear();
  sources.assign(kWorkspaceSource + 1, 0);
  tensors.clear();
  numbers.clear();
}

// A variant depends on an address up to 16 bytes, and a GPU's planners on it up to a line of the cache.
Operands::Operands(std::string_view subject, const Stream& stream)
    : alignment_mask_(backend_of(stream).traits.arch != 0 ? 127 : 15) {
  key().add_text(subject);
  key().add(reinterpret_cast<std::uintptr_t>(&backend_of(stream)));
}

void Operands::tensor(std::string_view /*name*/, const TensorView& view) {
  const auto address = reinterpret_cast<Bits>(view.data());
  const auto memory = static_cast<std::uint16_t>(Access::backend(view.device()).traits.memory);
  const int rank = view.shape().rank();
  key().add(Bits{memory} << 32 | static_cast<Bits>(view.dtype()) << 24 | static_cast<Bits>(rank) << 16 |
            (address == 0 ? 1 : 0) << 8 | (address & alignment_mask_));
  for (int axis = 0; axis < rank; ++axis) {
    key().add(view.shape()[axis]);
    key().add(view.strides()[axis]);
  }
  parts_->tensors.push_back({&view, {Access::first_byte(view), Access::end_byte(view)}, parts_->sources.size()});
  parts_->sources.push_back(address);
}

void Operands::number(std::string_view /*name*/, const Constant& value) {
  const Bits bits = Access::bits(plain_argument(value));
  key().add(static_cast<Bits>(value.kind()) << 8 | (value.kind() == Constant::Kind::Real ? 0 : facts_of(bits)));
  parts_->numbers.emplace_back(&value, parts_->sources.size());
  parts_->sources.push_back(bits);
}

void Operands::finish() {
  const std::vector<Tensor>& all = parts_->tensors;
  for (std::size_t second = 1; second < all.size(); ++second) {
    for (std::size_t first = 0; first < second; ++first) {
      if (!all[first].range.overlaps(all[second].range)) continue;
      key().add(first << 32 | second);
      key().add(all[second].range.first - all[first].range.first);
    }
  }
}

std::size_t Operands::source_of(const Constant& number) const {
  for (const auto& [own, source] : parts_->numbers) {
    if (own == &number) return source;
  }
  return 0;
}

Arg number_argument(const Constant& number) {
  const Operands* operands = this_thread.recorder != nullptr ? this_thread.recorder->operands() : nullptr;
  return Access::marked(plain_argument(number), operands != nullptr ? operands->source_of(number) : 0);
}

}  // namespace tw::runtime
