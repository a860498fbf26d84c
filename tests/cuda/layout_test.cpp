// Properties of the layout algebra, on seeded random layouts.
#include "cuda/layout/layout.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

#include "cuda/layout/shared_layout.hpp"

namespace tw::cuda {
namespace {

constexpr unsigned kSeeds = 300;

ir::Shape random_shape(std::mt19937& random, bool has_padding) {
  ir::Shape shape(1 + random() % 3);
  for (int& extent : shape) extent = has_padding ? 1 + static_cast<int>(random() % 20) : 1 << random() % 5;
  return shape;
}

/// Lanes and two bits of warps take index bits at random, or copies where none is left.
Layout random_layout(std::mt19937& random, const ir::Shape& shape) {
  Layout layout = Layout::replicated(shape, 4);
  BitMap bits = bits_in(layout.space.all());
  std::shuffle(bits.begin(), bits.end(), random);
  bits.resize(std::max(count(bits), kLaneBits + 2));
  std::copy_n(bits.begin(), kLaneBits, layout.lane.begin());
  std::copy_n(bits.begin() + kLaneBits, 2, layout.warp.begin());
  return layout;
}

/// The most distinct words that the lanes which are served together ask of one bank.
int worst_bank_load(const Layout& layout, const SharedLayout& shared, int access_bytes) {
  std::map<Index, std::set<Index>> words;
  for (int lane = 0; lane < std::min(kLanes, 128 / access_bytes); ++lane) {
    const Index start = map_bits(shared.offset, map_bits(layout.lane, lane));
    for (Index word = start / 4; word < (start + access_bytes) / 4; ++word) words[word % 32].insert(word);
  }
  std::size_t worst = 0;
  for (const auto& bank : words) worst = std::max(worst, bank.second.size());
  return static_cast<int>(worst);
}

TEST(BitMaps, ComposeAndInvertAsFunctionsDo) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    std::mt19937 random(seed);
    BitMap permutation = bits_in(255);
    std::shuffle(permutation.begin(), permutation.end(), random);
    BitMap any(8);
    for (Index& entry : any) entry = random() % 256;
    const Index a = random() % 256;
    const Index b = random() % 256;
    EXPECT_EQ(map_bits(any, a ^ b), map_bits(any, a) ^ map_bits(any, b));
    EXPECT_EQ(map_bits(compose(any, permutation), a), map_bits(any, map_bits(permutation, a)));
    EXPECT_EQ(map_bits(invert(permutation), map_bits(permutation, a)), a);
    const std::vector<Index> all = subsets(b);
    EXPECT_EQ(all[rank_among(a & b, b)], a & b);
  }
}

TEST(Layouts, HoldEveryElementOnceApartFromCopies) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    std::mt19937 random(seed);
    const ir::Shape shape = random_shape(random, true);
    const int axis = static_cast<int>(random() % shape.size());
    const int warps = 1 << random() % 4;
    const Layout whole = blocked_layout(shape, axis, 1 << random() % 4, warps, static_cast<int>(random() % 3));
    const Layout layout = seed % 2 == 0 ? whole : rolled(whole, axis, 1);
    std::multiset<Index> held;
    for (Index thread = 0; thread < static_cast<Index>(warps * kLanes); ++thread) {
      if ((thread & layout.copy_bits()) != 0) continue;
      for (const Index step : subsets(span(layout.step))) {
        for (const Index at : layout.registers()) {
          const Index index = map_bits(layout.threads(), thread) | step | at;
          if (layout.space.contains(index)) held.insert(index);
        }
      }
    }
    EXPECT_EQ(count(held), ir::element_count(shape)) << to_string(layout);
    EXPECT_EQ(count(std::set(held.begin(), held.end())), count(held)) << to_string(layout);
  }
}

TEST(Layouts, AnImageGivesEachThreadWhatItsElementsNeed) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    std::mt19937 random(seed);
    const Layout layout = random_layout(random, random_shape(random, true));
    std::vector<int> axes = {0, 1, 2};
    axes.resize(layout.space.rank());
    std::shuffle(axes.begin(), axes.end(), random);
    axes[0] = seed % 2 == 0 ? -1 : axes[0];
    ir::Shape shape;
    for (const int axis : axes) shape.push_back(axis < 0 ? 1 : layout.shape()[axis]);
    const BitMap map = layout.space.projection(shape, axes);
    const Layout image = layout.image(map, shape);
    const Index thread = random() % 128;
    for (const Index at : layout.registers()) {
      ASSERT_EQ(map_bits(map, at) & ~image.register_bits(), 0);
      const Index own = map_bits(layout.threads(), thread) | at;
      const Index needed = map_bits(image.threads(), thread) | map_bits(map, at);
      for (int axis = 0; axis < count(axes); ++axis) {
        EXPECT_EQ(image.space.coordinate(needed, axis), axes[axis] < 0 ? 0 : layout.space.coordinate(own, axes[axis]));
      }
    }
  }
}

TEST(SharedLayouts, AnExchangeIsDenseAndFreeOfConflictsOnBothSides) {
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    std::mt19937 random(seed);
    ir::Shape shape = random_shape(random, false);
    shape[0] *= 32;
    const Layout from = random_layout(random, shape);
    const Layout to = random_layout(random, shape);
    const int bytes = 1 << random() % 4;
    const SharedLayout shared = exchange_layout(from, to, bytes, 0);
    std::set<Index> offsets;
    for (Index index = 0; index <= from.space.all(); ++index) offsets.insert(map_bits(shared.offset, index));
    ASSERT_EQ(count(offsets) * bytes, shared.bytes());
    const int access_bytes = std::min(16, bytes << std::popcount(from.register_bits() & to.register_bits()));
    if (access_bytes < 4) continue;
    EXPECT_EQ(worst_bank_load(from, shared, access_bytes), 1) << to_string(from);
    EXPECT_EQ(worst_bank_load(to, shared, access_bytes), 1) << to_string(to);
  }
}

TEST(SharedLayouts, OperandsFollowTheHardwareSwizzles) {
  for (const int row_bytes : {32, 64, 128, 256}) {
    const OperandLayout layout = operand_layout({16, row_bytes / 2}, 2, 1);
    const int slab = std::min(row_bytes, 128);
    for (int row = 0; row < 16; ++row) {
      for (int byte = 0; byte < row_bytes; byte += 2) {
        const int plain = byte / slab * 16 * slab + row * slab + byte % slab;
        const int swizzled = plain ^ (plain / 128 % (slab / 16) * 16);
        EXPECT_EQ(map_bits(layout.offset, layout.space.at(0, row) | layout.space.at(1, byte / 2)), swizzled);
      }
    }
  }
}

}  // namespace
}  // namespace tw::cuda
