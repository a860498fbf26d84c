// The part of cuda.h that we use, loaded when it is first needed. Handles and device addresses are plain pointers, and
// enumerations are ints; a test holds these declarations against the real header.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace tw::runtime::cu {

using Result = int;
using Handle = void*;

inline constexpr Result kOutOfMemory = 2, kNotReady = 600, kCooperativeLaunchTooLarge = 720, kInvalidClusterSize = 912;

inline constexpr int kDeviceMultiprocessors = 16;
inline constexpr int kDeviceL2Bytes = 38;
inline constexpr int kDeviceCapabilityMajor = 75;
inline constexpr int kDeviceCapabilityMinor = 76;
inline constexpr int kDeviceHasMemoryPools = 115;
inline constexpr int kFunctionMaxDynamicSharedBytes = 8;
inline constexpr int kLaunchCooperative = 2, kLaunchClusterDimension = 4, kLaunchMayStartEarly = 6;
inline constexpr int kCaptureModeGlobal = 0, kCaptureModeRelaxed = 2;

inline constexpr int kAllocationPinned = 1, kLocationDevice = 1, kPoolReleaseThreshold = 4;

inline constexpr int kMapU8 = 0, kMapU16 = 1, kMapU32 = 2, kMapU64 = 4;
inline constexpr int kMapSwizzleNone = 0, kMapSwizzle32 = 1, kMapSwizzle64 = 2, kMapSwizzle128 = 3;
inline constexpr int kMapInterleaveNone = 0;
inline constexpr int kMapNoL2Promotion = 0;
inline constexpr int kMapL2Promotion256 = 3;
inline constexpr int kMapFillZero = 0;

struct alignas(128) EncodedMap {
  std::array<std::uint64_t, 16> opaque;
};

struct PoolProperties {
  int allocation_type;
  int handle_types;
  int location_type;
  int location;
  std::array<std::uint64_t, 9> unused;
};

struct LaunchAttribute {
  int id;
  alignas(8) std::array<unsigned, 16> value;
};

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  Handle stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

// X(member, symbol, parameters). The symbols are those of CUDA 12.0, which every later driver keeps.
#define TW_CUDA_DRIVER(X)                                                                                              \
  X(init, cuInit, (unsigned flags))                                                                                    \
  X(version, cuDriverGetVersion, (int* version))                                                                       \
  X(error_string, cuGetErrorString, (Result error, const char** text))                                                 \
  X(device_count, cuDeviceGetCount, (int* count))                                                                      \
  X(device, cuDeviceGet, (int* device, int index))                                                                     \
  X(device_name, cuDeviceGetName, (char* name, int capacity, int device))                                              \
  X(device_attribute, cuDeviceGetAttribute, (int* value, int attribute, int device))                                   \
  X(device_memory, cuDeviceTotalMem_v2, (std::size_t * bytes, int device))                                             \
  X(retain_primary_context, cuDevicePrimaryCtxRetain, (Handle * context, int device))                                  \
  X(current_context, cuCtxGetCurrent, (Handle * context))                                                              \
  X(push_context, cuCtxPushCurrent_v2, (Handle context))                                                               \
  X(pop_context, cuCtxPopCurrent_v2, (Handle * context))                                                               \
  X(synchronize_context, cuCtxSynchronize, ())                                                                         \
  X(allocate, cuMemAlloc_v2, (void** memory, std::size_t bytes))                                                       \
  X(allocate_on_host, cuMemAllocHost_v2, (void** memory, std::size_t bytes))                                           \
  X(deallocate, cuMemFree_v2, (void* memory))                                                                          \
  X(deallocate_on_host, cuMemFreeHost, (void* memory))                                                                 \
  X(create_pool, cuMemPoolCreate, (Handle * pool, const PoolProperties* properties))                                   \
  X(set_pool_attribute, cuMemPoolSetAttribute, (Handle pool, int attribute, void* value))                              \
  X(allocate_in_order, cuMemAllocFromPoolAsync, (void** memory, std::size_t bytes, Handle pool, Handle stream))        \
  X(deallocate_in_order, cuMemFreeAsync, (void* memory, Handle stream))                                                \
  X(copy, cuMemcpyAsync, (void* to, const void* from, std::size_t bytes, Handle stream))                               \
  X(set_bytes, cuMemsetD8Async, (void* to, unsigned char value, std::size_t bytes, Handle stream))                     \
  X(create_stream, cuStreamCreate, (Handle * stream, unsigned flags))                                                  \
  X(destroy_stream, cuStreamDestroy_v2, (Handle stream))                                                               \
  X(synchronize_stream, cuStreamSynchronize, (Handle stream))                                                          \
  X(is_capturing, cuStreamIsCapturing, (Handle stream, int* status))                                                   \
  X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, (int* mode))                                             \
  X(begin_capture, cuStreamBeginCapture_v2, (Handle stream, int mode))                                                 \
  X(end_capture, cuStreamEndCapture, (Handle stream, Handle * graph))                                                  \
  X(destroy_graph, cuGraphDestroy, (Handle graph))                                                                     \
  X(instantiate_graph, cuGraphInstantiateWithFlags, (Handle * instance, Handle graph, unsigned long long flags))       \
  X(launch_instance, cuGraphLaunch, (Handle instance, Handle stream))                                                  \
  X(destroy_instance, cuGraphExecDestroy, (Handle instance))                                                           \
  X(create_event, cuEventCreate, (Handle * event, unsigned flags))                                                     \
  X(destroy_event, cuEventDestroy_v2, (Handle event))                                                                  \
  X(record_event, cuEventRecord, (Handle event, Handle stream))                                                        \
  X(query_event, cuEventQuery, (Handle event))                                                                         \
  X(synchronize_event, cuEventSynchronize, (Handle event))                                                             \
  X(wait_for_event, cuStreamWaitEvent, (Handle stream, Handle event, unsigned flags))                                  \
  X(elapsed_time, cuEventElapsedTime, (float* milliseconds, Handle start, Handle end))                                 \
  X(load_module, cuModuleLoadData, (Handle * module, const void* image))                                               \
  X(unload_module, cuModuleUnload, (Handle module))                                                                    \
  X(module_function, cuModuleGetFunction, (Handle * function, Handle module, const char* name))                        \
  X(set_function_attribute, cuFuncSetAttribute, (Handle function, int attribute, int value))                           \
  X(resident_clusters, cuOccupancyMaxActiveClusters, (int* clusters, Handle function, const LaunchConfig* config))     \
  X(launch, cuLaunchKernel,                                                                                            \
    (Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,           \
     unsigned block_z, unsigned shared_bytes, Handle stream, void** parameters, void** extra))                         \
  X(launch_with_attributes, cuLaunchKernelEx,                                                                          \
    (const LaunchConfig* config, Handle function, void** parameters, void** extra))                                    \
  X(encode_tensor_map, cuTensorMapEncodeTiled,                                                                         \
    (EncodedMap * map, int type, std::uint32_t rank, void* base, const std::uint64_t* extents,                         \
     const std::uint64_t* outer_strides, const std::uint32_t* box, const std::uint32_t* element_steps, int interleave, \
     int swizzle, int l2_promotion, int fill))

struct Driver {
#define TW_MEMBER(member, symbol, parameters) Result(*member) parameters;
  TW_CUDA_DRIVER(TW_MEMBER)
#undef TW_MEMBER
};

/// Throws a BackendError that says what is missing if there is no working driver.
const Driver& driver();

[[noreturn]] void fail(Result result, const char* doing);

/// Throws a BackendError unless `result` is success.
inline void check(Result result, const char* doing) {
  if (result != 0) fail(result, doing);
}

/// Makes a context current for its lifetime, and then restores what the thread had.
class ContextScope {
 public:
  ContextScope(const Driver& api, Handle context) noexcept : api_(api) {
    // If this fails, so does the next call, which reports it.
    Handle current = nullptr;
    api.current_context(&current);
    pushed_ = current != context && api.push_context(context) == 0;
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope() {
    Handle popped = nullptr;
    if (pushed_) api_.pop_context(&popped);
  }

 private:
  const Driver& api_;
  bool pushed_;
};

/// A ContextScope for work that is in no stream, such as allocating and loading. CUDA would otherwise refuse it, and
/// spoil the graph, while any thread captures one.
class SetupScope {
 public:
  SetupScope(const Driver& api, Handle context) noexcept : api_(api), context_(api, context) {
    api.exchange_capture_mode(&mode_);
  }
  SetupScope(const SetupScope&) = delete;
  SetupScope& operator=(const SetupScope&) = delete;
  ~SetupScope() { api_.exchange_capture_mode(&mode_); }

 private:
  const Driver& api_;
  ContextScope context_;
  int mode_ = kCaptureModeRelaxed;
};

/// The primary context of GPU `index`, retained for the life of the process.
Handle primary_context(int index);

}  // namespace tw::runtime::cu
