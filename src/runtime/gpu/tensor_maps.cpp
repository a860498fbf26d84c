#include "runtime/gpu/tensor_maps.hpp"

#include <algorithm>
#include <atomic>

#include "runtime/devices/backend.hpp"
#include "support/report.hpp"

namespace tw::runtime {
namespace {

struct Remembered {
  cu::Handle context = nullptr;
  TensorMap map;
  decltype(cu::EncodedMap::opaque) encoded{};
};

/// The maps of one launch may hash alike, so a set has two places, the newer first.
using Set = std::array<Remembered, 2>;

Set& set_for(const TensorMap& map) {
  constexpr int kIndexBits = 5;
  thread_local std::array<Set, 1 << kIndexBits> sets;
  const std::uint64_t mixed = map.base + map.extents[0] * 31 + map.extents[1] * 1021 + map.box[1];
  return sets[mixed * 0x9E3779B97F4A7C15 >> (64 - kIndexBits)];
}

int element_type(int bytes) {
  if (bytes == 8) return cu::kMapU64;
  if (bytes == 4) return cu::kMapU32;
  return bytes == 2 ? cu::kMapU16 : cu::kMapU8;
}

int swizzle_mode(int bytes) {
  if (bytes == 128) return cu::kMapSwizzle128;
  if (bytes == 64) return cu::kMapSwizzle64;
  return bytes == 32 ? cu::kMapSwizzle32 : cu::kMapSwizzleNone;
}

/// Fetching 256 bytes at a time helps rows that start on whole lines of L2, and slows others by a quarter.
int l2_promotion(const TensorMap& map) {
  return (map.base | map.strides[1]) % 128 == 0 ? cu::kMapL2Promotion256 : cu::kMapNoL2Promotion;
}

bool encode_tensor_map(cu::Handle context, const TensorMap& map, cu::EncodedMap& encoded) {
  Set& set = set_for(map);
  for (const Remembered& remembered : set) {
    if (remembered.context != context || remembered.map != map) continue;
    encoded.opaque = remembered.encoded;
    return true;
  }

  static constexpr std::array<std::uint32_t, kMaxMapRank> kEveryElement = {1, 1, 1, 1, 1};
  // The driver takes no stride for the innermost dimension.
  const cu::Result result = cu::driver().encode_tensor_map(
      &encoded, element_type(map.element_bytes), map.rank, reinterpret_cast<void*>(map.base), map.extents.data(),
      map.strides.data() + 1, map.box.data(), kEveryElement.data(), cu::kMapInterleaveNone,
      swizzle_mode(map.swizzle_bytes), l2_promotion(map), cu::kMapFillZero);
  if (result != 0) {
    static std::atomic_flag warned;
    if (!warned.test_and_set()) {
      warn(fmt::format(
          "a kernel takes slower loads: CUDA refused a tensor map with error {} (extents {}; strides {}; box {})",
          result, join(std::span(map.extents).first(map.rank)), join(std::span(map.strides).first(map.rank)),
          join(std::span(map.box).first(map.rank))));
    }
    return false;
  }
  // On Blackwell this bit lets TMA read past a small tensor, and our extents may be larger than the tensor. Hopper
  // ignores it.
  encoded.opaque[1] &= ~(std::uint64_t{1} << 21);
  set[1] = set[0];
  set[0] = {context, map, encoded.opaque};
  return true;
}

struct LastLaunch {
  EncodedMaps encoded;
  std::uint64_t encoder = 0;
  std::array<Bits, kMaxParameters> arguments;
};

std::atomic<std::uint64_t> encoder_count = 0;

}  // namespace

MapEncoder::MapEncoder(cu::Handle context, std::span<const TensorMapPlan> plans)
    : context_(context), plans_(plans), serial_(++encoder_count) {}

EncodedMaps& MapEncoder::encode(std::span<const Bits> arguments) const {
  thread_local LastLaunch last;
  EncodedMaps& encoded = last.encoded;
  if (last.encoder == serial_ && std::equal(arguments.begin(), arguments.end(), last.arguments.begin())) return encoded;
  last.encoder = 0;
  encoded.valid = 0;
  for (int i = 0; i < count(plans_); ++i) {
    const std::optional<TensorMap> map = plans_[i].evaluate(arguments);
    if (map && encode_tensor_map(context_, *map, encoded.maps[i])) {
      encoded.valid |= 1U << i;
    } else {
      encoded.maps[i] = {};
    }
  }
  std::ranges::copy(arguments, last.arguments.begin());
  last.encoder = serial_;
  return encoded;
}

}  // namespace tw::runtime
