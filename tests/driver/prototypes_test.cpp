// Holds the runtime's own declarations of the driver against cuda.h.
#include <gtest/gtest.h>

#include "runtime/gpu/driver.hpp"

#if __has_include(<cuda.h>)
#include <cuda.h>

namespace tw::runtime::cu {
namespace {

/// Whether the two are passed alike, and so is what they point at.
template <class Ours, class Theirs>
constexpr bool same_abi() {
  if constexpr (std::is_pointer_v<Ours> && !std::is_void_v<std::remove_pointer_t<Ours>>) {
    return std::is_pointer_v<Theirs> && same_abi<std::remove_pointer_t<Ours>, std::remove_pointer_t<Theirs>>();
  } else {
    return sizeof(Ours) == sizeof(Theirs) && std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
  }
}

template <class Ours, class Theirs>
constexpr bool kSameCall = false;
template <class... Ours, class... Theirs>
requires(sizeof...(Ours) == sizeof...(Theirs)) constexpr bool kSameCall<Result (*)(Ours...), CUresult (*)(Theirs...)> =
    (same_abi<Ours, Theirs>() && ...);

TEST(Prototypes, Functions) {
#define TW_COMPARE(member, symbol, parameters) \
  EXPECT_TRUE((kSameCall<decltype(Driver::member), decltype(&symbol)>)) << #symbol;
  TW_CUDA_DRIVER(TW_COMPARE)
#undef TW_COMPARE
}

TEST(Prototypes, Structures) {
  EXPECT_GE(alignof(EncodedMap), alignof(CUtensorMap));
  EXPECT_EQ(offsetof(PoolProperties, location), offsetof(CUmemPoolProps, location.id));
  EXPECT_EQ(sizeof(LaunchAttribute), sizeof(CUlaunchAttribute));
  EXPECT_EQ(offsetof(LaunchAttribute, value), offsetof(CUlaunchAttribute, value.clusterDim.x));
  EXPECT_EQ(offsetof(LaunchConfig, block), offsetof(CUlaunchConfig, blockDimX));
  EXPECT_EQ(offsetof(LaunchConfig, shared_bytes), offsetof(CUlaunchConfig, sharedMemBytes));
  EXPECT_EQ(offsetof(LaunchConfig, stream), offsetof(CUlaunchConfig, hStream));
  EXPECT_EQ(offsetof(LaunchConfig, attributes), offsetof(CUlaunchConfig, attrs));
  EXPECT_EQ(offsetof(LaunchConfig, attribute_count), offsetof(CUlaunchConfig, numAttrs));
}

TEST(Prototypes, Constants) {
  const std::pair<int, int> pairs[] = {
      {kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY},
      {kNotReady, CUDA_ERROR_NOT_READY},
      {kDeviceMultiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
      {kDeviceL2Bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE},
      {kDeviceCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
      {kDeviceCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
      {kFunctionMaxDynamicSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES},
      {kLaunchMayStartEarly, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION},
      {kLaunchCooperative, CU_LAUNCH_ATTRIBUTE_COOPERATIVE},
      {kCooperativeLaunchTooLarge, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE},
      {kInvalidClusterSize, CUDA_ERROR_INVALID_CLUSTER_SIZE},
      {kDeviceHasMemoryPools, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED},
      {kLaunchClusterDimension, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION},
      {kCaptureModeGlobal, CU_STREAM_CAPTURE_MODE_GLOBAL},
      {kCaptureModeRelaxed, CU_STREAM_CAPTURE_MODE_RELAXED},
      {kAllocationPinned, CU_MEM_ALLOCATION_TYPE_PINNED},
      {kLocationDevice, CU_MEM_LOCATION_TYPE_DEVICE},
      {kPoolReleaseThreshold, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD},
      {kMapU8, CU_TENSOR_MAP_DATA_TYPE_UINT8},
      {kMapU16, CU_TENSOR_MAP_DATA_TYPE_UINT16},
      {kMapU32, CU_TENSOR_MAP_DATA_TYPE_UINT32},
      {kMapU64, CU_TENSOR_MAP_DATA_TYPE_UINT64},
      {kMapSwizzleNone, CU_TENSOR_MAP_SWIZZLE_NONE},
      {kMapSwizzle32, CU_TENSOR_MAP_SWIZZLE_32B},
      {kMapSwizzle64, CU_TENSOR_MAP_SWIZZLE_64B},
      {kMapSwizzle128, CU_TENSOR_MAP_SWIZZLE_128B},
      {kMapInterleaveNone, CU_TENSOR_MAP_INTERLEAVE_NONE},
      {kMapL2Promotion256, CU_TENSOR_MAP_L2_PROMOTION_L2_256B},
      {kMapFillZero, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE},
  };
  for (const auto& [ours, theirs] : pairs) EXPECT_EQ(ours, theirs);
}

}  // namespace
}  // namespace tw::runtime::cu

#else

TEST(Prototypes, MatchTheHeader) { GTEST_SKIP() << "cuda.h was not found"; }

#endif
