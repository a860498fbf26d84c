#include "cuda/layout/layout.hpp"

#include <algorithm>

#include "ir/flow.hpp"

namespace tw::cuda {
namespace {

/// The bits of `among`: those along `first` from low to high, then the other axes from last to first.
BitMap fastest_first(const IndexSpace& space, Index among, int first) {
  if (space.rank() == 0) return {};
  BitMap order = bits_in(among & space.mask(first));
  for (const Index bit : bits_in(among & ~space.mask(first))) order.push_back(bit);
  return order;
}

}  // namespace

Index map_bits(const BitMap& map, Index input) {
  Index output = 0;
  for (; input != 0; input &= input - 1) output ^= map[std::countr_zero(input)];
  return output;
}

BitMap compose(const BitMap& outer, const BitMap& inner) {
  BitMap composed;
  composed.reserve(inner.size());
  for (const Index entry : inner) composed.push_back(map_bits(outer, entry));
  return composed;
}

Index span(const BitMap& map) {
  Index all = 0;
  for (const Index entry : map) all |= entry;
  return all;
}

BitMap bits_in(Index mask) {
  BitMap bits;
  for (; mask != 0; mask &= mask - 1) bits.push_back(mask & -mask);
  return bits;
}

std::vector<Index> subsets(Index mask) {
  std::vector<Index> all = {0};
  while (all.back() != mask) all.push_back((all.back() - mask) & mask);
  return all;
}

int rank_among(Index value, Index mask) {
  int rank = 0;
  for (int weight = 1; mask != 0; mask &= mask - 1, weight *= 2) rank += (value & mask & -mask) != 0 ? weight : 0;
  return rank;
}

BitMap invert(const BitMap& permutation) {
  BitMap inverse(permutation.size());
  for (int i = 0; i < count(permutation); ++i) inverse[std::countr_zero(permutation[i])] = Index{1} << i;
  return inverse;
}

IndexSpace::IndexSpace(ir::Shape shape) : shape_(std::move(shape)), bits_(shift(-1)) {}

int IndexSpace::shift(int axis) const {
  int total = 0;
  for (int later = axis + 1; later < rank(); ++later) total += ceil_log2(shape_[later]);
  return total;
}

int IndexSpace::axis_of(Index bit) const {
  int axis = 0;
  while ((mask(axis) & bit) == 0) ++axis;
  return axis;
}

bool IndexSpace::contains(Index index) const {
  for (int axis = 0; axis < rank(); ++axis) {
    if (coordinate(index, axis) >= shape_[axis]) return false;
  }
  return true;
}

BitMap IndexSpace::coordinate_map(int axis) const { return projection({shape_[axis]}, {axis}); }

BitMap IndexSpace::projection(const ir::Shape& other, const std::vector<int>& axes) const {
  const IndexSpace target(other);
  BitMap map(bits_);
  for (int own = 0; own < target.rank(); ++own) {
    if (axes[own] < 0) continue;
    for (int bit = 0; bit < ceil_log2(other[own]); ++bit) map[shift(axes[own]) + bit] = target.at(own, 1 << bit);
  }
  return map;
}

Layout Layout::replicated(ir::Shape shape, int warps) {
  return {IndexSpace(std::move(shape)), BitMap(kLaneBits), BitMap(ceil_log2(warps)), {}};
}

BitMap Layout::threads() const {
  BitMap map = lane;
  map.insert(map.end(), warp.begin(), warp.end());
  return map;
}

std::vector<Index> Layout::registers() const {
  std::vector<Index> all = subsets(register_bits());
  std::erase_if(all, [&](Index index) { return !space.contains(index); });
  return all;
}

int Layout::run_length(int axis) const {
  return 1 << std::countr_one(static_cast<Index>(space.coordinate(register_bits(), axis)));
}

Index Layout::copy_bits() const {
  const BitMap map = threads();
  Index bits = 0;
  for (int i = 0; i < count(map); ++i) bits |= map[i] == 0 ? Index{1} << i : 0;
  return bits;
}

Layout Layout::image(const BitMap& map, ir::Shape other) const {
  Layout result{IndexSpace(std::move(other)), compose(map, lane), compose(map, warp), compose(map, step)};
  if (span(result.step) == 0) result.step.clear();
  return result;
}

std::string to_string(const Layout& layout) {
  const auto describe = [&](const char* name, const BitMap& map) {
    std::string text;
    for (const Index bit : map) {
      const int axis = bit == 0 ? 0 : layout.space.axis_of(bit);
      text += bit == 0 ? " -" : fmt::format(" {}{}", static_cast<char>('i' + axis), layout.space.coordinate(bit, axis));
    }
    return text.empty() ? text : fmt::format(" {}({})", name, text.substr(1));
  };
  return (describe("register", bits_in(layout.register_bits())) + describe("lane", layout.lane) +
          describe("warp", layout.warp) + describe("step", layout.step))
      .substr(1);
}

std::optional<BitMap> operand_index_map(const ir::Op& shape_op) {
  const ir::Shape& from = shape_op.operands[0]->type.shape;
  const IndexSpace to(shape_op.result()->type.shape);
  if (const std::optional<std::vector<int>> axes = ir::axis_map(shape_op)) return to.projection(from, *axes);
  // Padding on the outermost axis alone leaves indices equal to row-major positions.
  const auto is_dense = [](const ir::Shape& shape) {
    const auto outermost = std::find_if(shape.begin(), shape.end(), [](int extent) { return extent > 1; });
    return std::all_of(outermost + 1, shape.end(), is_power_of_two);
  };
  if (!is_dense(from) || !is_dense(to.shape())) return std::nullopt;
  return bits_in(to.all());
}

Layout blocked_layout(const ir::Shape& shape, int fast_axis, int run, int warps, int warps_avoid, Index kept) {
  Layout layout = Layout::replicated(shape, warps);
  if (shape.empty()) return layout;
  const IndexSpace& space = layout.space;
  BitMap free = fastest_first(space, space.all() & ~space.at(fast_axis, run - 1), fast_axis);
  std::stable_partition(free.begin(), free.end(), [&](Index bit) { return (bit & kept) == 0; });
  const auto take = [&](BitMap& map) {
    const int taken = std::min(count(map), count(free));
    std::copy_n(free.begin(), taken, map.begin());
    free.erase(free.begin(), free.begin() + taken);
  };
  take(layout.lane);
  std::stable_partition(free.begin(), free.end(), [&](Index bit) { return space.axis_of(bit) != warps_avoid; });
  take(layout.warp);
  return layout;
}

Layout compact(Layout layout) {
  for (auto entry = layout.lane.rbegin(); entry != layout.lane.rend(); ++entry) {
    if (*entry == 0) *entry = std::bit_floor(layout.register_bits());
  }
  return layout;
}

Layout rolled(Layout layout, int fast_axis, int keep) {
  const BitMap order = fastest_first(layout.space, layout.register_bits(), fast_axis);
  layout.step.assign(order.begin() + std::min(keep, count(order)), order.end());
  return layout;
}

}  // namespace tw::cuda
