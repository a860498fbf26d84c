#include "driver/mock/mock_driver.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <set>
#include <utility>

tw::mock::State& tw::mock::state() {
  static State instance;
  return instance;
}

namespace {

using namespace tw::mock;
using namespace tw::runtime::cu;

constexpr std::size_t kMemoryBytes = std::size_t{1} << 30;
constexpr Result kInvalidValue = 1;
constexpr Result kInvalidContext = 201;
constexpr Result kNotSupported = 801;

struct Function {
  Handle context;
  unsigned max_shared_bytes = 48 << 10;
};

std::array<char, 3> contexts;
thread_local std::array<Handle, 8> context_stack;
thread_local int context_depth = 0;
thread_local int capture_mode = kCaptureModeGlobal;

Handle current() { return context_stack[context_depth]; }
Result in_context() { return current() != nullptr ? 0 : kInvalidContext; }

/// For what the driver forbids while a graph is captured, unless the thread has relaxed its mode.
Result outside_streams() {
  state().capture_spoiled |= state().capturing != nullptr && capture_mode != kCaptureModeRelaxed;
  return in_context();
}

/// The runtime never frees a module or memory that a graph refers to. So for a leak checker the mock's graphs hold
/// them.
template <class T>
T* held_if(bool is_captured, T* thing) {
  static auto& held = *new std::set<void*>;
  if (is_captured) held.insert(thing);
  return thing;
}

template <class T>
Result give(T* out, T value, Result result = 0) {
  *out = value;
  return result;
}

}  // namespace

extern "C" {

// Declaring them from the runtime's list makes any difference from it a compile error.
#define TW_DECLARE(member, symbol, parameters) Result symbol parameters;
TW_CUDA_DRIVER(TW_DECLARE)

Result cuInit(unsigned) { return 0; }
Result cuDriverGetVersion(int* version) { return give(version, 13000); }
Result cuGetErrorString(Result, const char** text) { return give(text, "mock failure"); }
Result cuDeviceGetCount(int* count) { return give(count, 3); }
Result cuDeviceGet(int* device, int index) { return give(device, index); }
Result cuDeviceGetName(char* name, int, int) { return give(name, 'M'); }
Result cuDeviceTotalMem_v2(std::size_t* bytes, int) { return give(bytes, kMemoryBytes); }
Result cuDeviceGetAttribute(int* value, int attribute, int device) {
  if (attribute == kDeviceCapabilityMajor) return give(value, device < 2 ? 9 : 7);
  if (attribute == kDeviceCapabilityMinor) return give(value, device < 2 ? 0 : 5);
  if (attribute == kDeviceHasMemoryPools) return give(value, device == 1 ? 0 : 1);
  return give(value, attribute == kDeviceMultiprocessors ? kMultiprocessors : 4096);
}

Result cuDevicePrimaryCtxRetain(Handle* context, int device) { return give<Handle>(context, &contexts[device]); }
Result cuCtxGetCurrent(Handle* context) { return give(context, current()); }
// Only exported kernels ask these two.
Result cuCtxGetId(Handle, unsigned long long* id) {
  return give(id, reinterpret_cast<std::uintptr_t>(current()) + 0ULL, in_context());
}
Result cuCtxGetDevice(int* device) { return give<int>(device, static_cast<char*>(current()) - contexts.data()); }
Result cuCtxPushCurrent_v2(Handle context) { return give(&context_stack[++context_depth], context); }
Result cuCtxPopCurrent_v2(Handle* context) { return give(context, context_stack[context_depth--]); }
Result cuCtxSynchronize() { return outside_streams(); }

Result cuMemAlloc_v2(void** memory, std::size_t bytes) {
  if (bytes > kMemoryBytes) return kOutOfMemory;
  ++state().allocations;
  return give(memory, held_if(state().capturing != nullptr, std::malloc(bytes)), outside_streams());
}
Result cuMemAllocHost_v2(void** memory, std::size_t bytes) { return cuMemAlloc_v2(memory, bytes); }
Result cuMemFree_v2(void* memory) {
  --state().allocations;
  std::free(memory);
  return outside_streams();
}
Result cuMemFreeHost(void* memory) { return cuMemFree_v2(memory); }
Result cuMemPoolCreate(Handle* pool, const PoolProperties*) {
  return current() == &contexts[1] ? kNotSupported : give(pool, current(), outside_streams());
}
Result cuMemPoolSetAttribute(Handle, int, void*) { return outside_streams(); }
Result cuMemAllocFromPoolAsync(void** memory, std::size_t bytes, Handle, Handle) {
  return give(memory, std::malloc(bytes), in_context());
}
Result cuMemFreeAsync(void* memory, Handle) {
  std::free(memory);
  return in_context();
}
Result cuMemcpyAsync(void* to, const void* from, std::size_t bytes, Handle) {
  std::memcpy(to, from, bytes);
  return in_context();
}
Result cuMemsetD8Async(void* to, unsigned char value, std::size_t bytes, Handle) {
  std::memset(to, value, bytes);
  return in_context();
}

Result cuStreamCreate(Handle* stream, unsigned) { return give(stream, std::malloc(1), in_context()); }
Result cuStreamDestroy_v2(Handle stream) {
  std::free(stream);
  return outside_streams();
}
Result cuStreamSynchronize(Handle) { return outside_streams(); }
Result cuEventCreate(Handle* event, unsigned) { return give(event, current(), in_context()); }
Result cuEventDestroy_v2(Handle) { return in_context(); }
Result cuEventRecord(Handle, Handle) { return in_context(); }
Result cuEventQuery(Handle) { return state().is_busy ? kNotReady : in_context(); }
Result cuEventSynchronize(Handle) { return give(&state().is_busy, false, in_context()); }
Result cuStreamWaitEvent(Handle stream, Handle, unsigned) { return give(&state().waiting, stream, in_context()); }
Result cuEventElapsedTime(float* milliseconds, Handle, Handle) { return give(milliseconds, 2.0F); }

Result cuStreamIsCapturing(Handle stream, int* status) { return give(status, stream == state().capturing ? 1 : 0); }
Result cuThreadExchangeStreamCaptureMode(int* mode) { return give(mode, std::exchange(capture_mode, *mode)); }
Result cuStreamBeginCapture_v2(Handle stream, int) { return give(&state().capturing, stream, in_context()); }
Result cuStreamEndCapture(Handle, Handle* graph) { return give(graph, std::exchange(state().capturing, nullptr)); }
Result cuGraphDestroy(Handle) { return 0; }
Result cuGraphInstantiateWithFlags(Handle* instance, Handle graph, unsigned long long) { return give(instance, graph); }
Result cuGraphLaunch(Handle, Handle) { return in_context(); }
Result cuGraphExecDestroy(Handle) { return 0; }

Result cuModuleLoadData(Handle* module, const void*) {
  if (state().load_result != 0) return state().load_result;
  ++state().loaded_modules;
  return give<Handle>(module, new Function{current()}, outside_streams());
}
Result cuModuleUnload(Handle module) {
  --state().loaded_modules;
  delete static_cast<Function*>(module);
  return outside_streams();
}
Result cuModuleGetFunction(Handle* function, Handle module, const char*) { return give(function, module); }
Result cuFuncSetAttribute(Handle function, int attribute, int value) {
  if (attribute != kFunctionMaxDynamicSharedBytes) return kInvalidValue;
  return give<unsigned>(&static_cast<Function*>(function)->max_shared_bytes, value);
}

Result cuOccupancyMaxActiveClusters(int* clusters, Handle, const LaunchConfig* config) {
  const unsigned blocks = config->attributes->value[0] * config->attributes->value[1];
  return give(clusters, blocks <= state().largest_cluster ? 1 : 0, in_context());
}

Result cuLaunchKernelEx(const LaunchConfig* config, Handle handle, void** parameters, void**) {
  const bool is_captured = config->stream != nullptr && config->stream == state().capturing;
  const Function& function = *held_if(is_captured, static_cast<Function*>(handle));
  const bool has_clusters = config->attribute_count > 0 && config->attributes->id == kLaunchClusterDimension;
  const unsigned cluster = has_clusters ? config->attributes->value[0] : 1;
  const unsigned cluster_height = has_clusters ? config->attributes->value[1] : 1;
  if (function.context != current()) return kInvalidContext;
  if (config->shared_bytes > function.max_shared_bytes || config->grid[0] % cluster != 0) return kInvalidValue;
  if (config->grid[1] > 65535 || config->grid[2] > 65535 || config->grid[1] % cluster_height != 0) return kInvalidValue;
  if (cluster * cluster_height > state().largest_cluster) return kInvalidClusterSize;
  const auto is_cooperative = [](const LaunchAttribute& it) { return it.id == kLaunchCooperative && it.value[0] != 0; };
  if (std::any_of(config->attributes, config->attributes + config->attribute_count, is_cooperative) &&
      config->grid[0] * config->grid[1] * config->grid[2] > kResidentBlocks) {
    return kCooperativeLaunchTooLarge;
  }
  ++state().launch_count;
  if (!state().recording) return 0;
  LaunchRecord record{current(),        config->stream,       config->grid,
                      config->block[0], config->shared_bytes, cluster * cluster_height};
  for (const std::size_t bytes : state().parameter_bytes)
    record.parameters.emplace_back(static_cast<char*>(*parameters++), bytes);
  state().launches.push_back(record);
  return state().launch_result;
}

Result cuLaunchKernel(Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                      unsigned block_y, unsigned block_z, unsigned shared_bytes, Handle stream, void** parameters,
                      void** extra) {
  const LaunchConfig config{{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, stream};
  return cuLaunchKernelEx(&config, function, parameters, extra);
}

Result cuTensorMapEncodeTiled(EncodedMap* map, int type, std::uint32_t rank, void* base, const std::uint64_t* extents,
                              const std::uint64_t* outer_strides, const std::uint32_t* box, const std::uint32_t*, int,
                              int swizzle, int l2_promotion, int) {
  if (reinterpret_cast<std::uintptr_t>(map) % 64 != 0 || box[0] > 256) return kInvalidValue;
  if (state().recording) {
    state().maps.push_back({type,
                            base,
                            {extents, extents + rank},
                            {outer_strides, outer_strides + rank - 1},
                            {box, box + rank},
                            swizzle,
                            l2_promotion});
  }
  *map = {{state().maps.size()}};
  return in_context();
}
}
