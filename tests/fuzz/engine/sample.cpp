#include "fuzz/engine/sample.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "fuzz/engine/general.hpp"
#include "fuzz/engine/products.hpp"

namespace tw::fuzz {
namespace {

constexpr std::uint8_t kGuardByte = 0x5B;

Bits arbitrary(DType type, Random& random) {
  const int kind = random.below(16);
  if (type == boolean) return kind == 0 ? 0x80 : kind % 2;
  if (kind < 3) return random.next();
  if (is_integer(type)) {
    const Bits top = Bits{1} << (bits_of(type) - 1);
    return kind == 3 ? top - random.below(2) : static_cast<Bits>(random.below(80) - 30);
  }
  constexpr double kSpecials[] = {0, -0.0, INFINITY, -INFINITY, NAN, 1, -1, 0x1p31};
  if (kind == 3) return from_double(type, kSpecials[random.below(count(kSpecials))]);
  return from_double(type, (random.below(20001) - 10000) / (kind < 8 ? 1000.0 : 64.0));
}

/// Drawing from a palette is much quicker than converting each element.
std::vector<Bits> palette_of(const Buffer& buffer, Random& random) {
  std::vector<Bits> palette;
  if (buffer.contents == Contents::Arbitrary) {
    for (int i = 0; i < std::min(2 * buffer.elements, 256); ++i) palette.push_back(arbitrary(buffer.type, random));
  } else if (buffer.contents == Contents::Whole) {
    for (int value = is_unsigned(buffer.type) ? 0 : -kWholeBound; value <= kWholeBound; ++value) {
      palette.push_back(from_integer(buffer.type, value));
    }
  } else {
    palette.push_back(0);
  }
  return palette;
}

void fill(const Buffer& buffer, std::uint8_t* target, Random& random) {
  std::vector<Bits> values(buffer.elements);
  if (buffer.contents == Contents::Permutation) {
    std::iota(values.begin(), values.end(), 0);
    for (int i = buffer.elements; i > 1; --i) std::swap(values[i - 1], values[random.below(i)]);
  } else {
    const std::vector<Bits> palette = palette_of(buffer, random);
    for (Bits& value : values) value = palette[random.below(count(palette))];
  }
  const int size = size_of(buffer.type);
  for (int i = 0; i < buffer.elements; ++i) std::memcpy(target + i * size, &values[i], size);
}

}  // namespace

Sample generate(Choices& choices, Family family) {
  Draft draft(choices);
  const bool multiplies = choices.chance(30);
  if (family == Family::Products || (family == Family::Any && multiplies)) {
    write_product(draft);
  } else {
    General(draft).write();
  }
  Sample sample = draft.finish();
  // Strides multiply from axis to axis, and now and then span gigabytes.
  const auto is_huge = [](const Buffer& buffer) { return buffer.elements < 0 || buffer.elements > 1 << 25; };
  if (std::ranges::any_of(sample.buffers, is_huge)) return generate(choices, family);
  // Naming a tensor that the kernel writes is allowed too.
  sample.options.min_blocks = choices.pick({0, 0, 0, 1, 2});
  sample.options.dependent_launch = choices.chance(25);
  for (const Argument& argument : sample.arguments) {
    if (sample.options.dependent_launch && argument.buffer >= 0 && choices.chance(80))
      sample.options.constant_tensors.push_back(argument.name);
  }
  return sample;
}

Image::Image(const Sample& sample) {
  int end = 0;
  for (const Buffer& buffer : sample.buffers) {
    offsets.push_back(round_up(end, kAlignment) + kAlignment + buffer.skew * size_of(buffer.type));
    end = offsets.back() + buffer.elements * size_of(buffer.type);
  }
  bytes.assign(end + kAlignment, kGuardByte);
  for (int i = 0; i < count(sample.buffers); ++i) {
    // Equal buffers get different data, and removing a buffer seldom changes that of the others.
    const Buffer& buffer = sample.buffers[i];
    const auto is_alike = [&](const Buffer& other) {
      return other.type == buffer.type && other.elements == buffer.elements;
    };
    const auto alike = std::count_if(sample.buffers.begin(), sample.buffers.begin() + i, is_alike);
    Random random(Random(sample.seed + (static_cast<Bits>(buffer.elements) << 32)).next() + 1000003 * alike);
    fill(buffer, &bytes[offsets[i]], random);
  }
}

}  // namespace tw::fuzz
