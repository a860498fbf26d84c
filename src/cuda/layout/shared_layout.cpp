#include "cuda/layout/shared_layout.hpp"

#include "target/gpu_sizes.hpp"

#include <algorithm>
#include <utility>

namespace tw::cuda {
namespace {

constexpr int kBankRowBytes = 128;

/// Hands out the bits of a byte offset from the bottom up.
class Placer {
 public:
  explicit Placer(SharedLayout& layout) : layout_(layout), next_(layout.element_bytes) {
    layout.offset.assign(layout.space.bits(), 0);
  }

  Index next() const { return next_; }
  Index& entry(Index bit) { return layout_.offset[std::countr_zero(bit)]; }

  /// Places those bits of `mask` that have no place yet, while offsets stay below `limit`.
  void place(Index mask, Index limit = ~Index{0}) {
    for (const Index bit : bits_in(mask)) {
      if (entry(bit) == 0 && next_ < limit) entry(bit) = std::exchange(next_, 2 * next_);
    }
  }

 private:
  SharedLayout& layout_;
  Index next_;
};

}  // namespace

OperandLayout operand_layout(const ir::Shape& shape, int element_bytes, int inner_axis) {
  OperandLayout layout{{IndexSpace(shape), element_bytes, {}}, inner_axis};
  const IndexSpace& space = layout.space;
  const int outer_axis = 2 * space.rank() - 3 - inner_axis;
  Placer placer(layout);
  placer.place(space.mask(inner_axis), kBankRowBytes);
  layout.slab_bytes = static_cast<int>(placer.next());
  placer.place(space.mask(outer_axis));
  placer.place(space.mask(inner_axis));
  placer.place(space.all());
  const Index chunk_bits = layout.swizzle_bytes() == 0 ? 0 : layout.slab_bytes - kVectorBytes;
  for (Index& offset : layout.offset) offset ^= offset >> 3 & chunk_bits;
  return layout;
}

OperandLayout vector_layout(const ir::Shape& shape, int element_bytes, int long_axis) {
  OperandLayout layout{{IndexSpace(shape), element_bytes, {}}, long_axis};
  Placer(layout).place(layout.space.all());
  return layout;
}

SharedLayout exchange_layout(const Layout& from, const Layout& to, int element_bytes, Index round_bits) {
  SharedLayout layout{from.space, element_bytes, {}};
  const Index stored = from.space.all() & ~round_bits;
  Placer placer(layout);
  placer.place(from.register_bits() & to.register_bits() & stored, kVectorBytes);
  // Where many threads read what one writes, the readers' vectors matter more.
  if (std::popcount(to.register_bits()) > std::popcount(from.register_bits()) + 1)
    placer.place(to.register_bits() & stored, kVectorBytes);
  const Index access_bytes = placer.next();

  // The lanes that are served together cover one row of banks.
  const int together = std::min(kLaneBits, ceil_log2(kBankRowBytes / access_bytes));
  const Index writers = span({from.lane.begin(), from.lane.begin() + together}) & stored;
  const Index readers = span({to.lane.begin(), to.lane.begin() + together}) & stored;
  placer.place(writers, kBankRowBytes);
  placer.place(readers, kBankRowBytes);
  placer.place(stored);

  // A reader's bit that landed above the banks also flips a bank bit that no other reader's bit sets.
  Index taken = std::max<Index>(access_bytes, 4) - 1;
  for (const Index bit : bits_in(readers)) taken |= placer.entry(bit);
  for (const Index bit : bits_in(readers)) {
    const Index spare = ~taken & (kBankRowBytes - 1);
    if (placer.entry(bit) < kBankRowBytes || spare == 0) continue;
    placer.entry(bit) |= spare & -spare;
    taken |= spare & -spare;
  }
  return layout;
}

}  // namespace tw::cuda
