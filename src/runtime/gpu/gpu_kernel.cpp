#include "runtime/gpu/gpu_kernel.hpp"

#include "runtime/gpu/tensor_maps.hpp"
#include "support/diagnostics.hpp"

namespace tw::runtime {

GpuKernel::GpuKernel(cu::Handle context, const Variant& variant) : context_(context), plan_(variant.plan) {
  ensure(count(plan_.tensor_maps) <= kMaxTensorMaps, "a launch plan has too many tensor maps");
  const cu::SetupScope scope(api_, context_);
  cu::check(api_.load_module(&module_, variant.binary.data()),
            "loading a kernel (is the driver older than NVRTC's major version?)");
  try {
    cu::check(api_.module_function(&function_, module_, variant.entry.c_str()), "finding a kernel in its module");
    constexpr int kSharedBytesWithoutAsking = 48 << 10;
    if (plan_.shared_bytes > kSharedBytesWithoutAsking) {
      cu::check(api_.set_function_attribute(function_, cu::kFunctionMaxDynamicSharedBytes, plan_.shared_bytes),
                "reserving a kernel's shared memory");
    }
  } catch (...) {
    api_.unload_module(module_);
    throw;
  }
}

GpuKernel::~GpuKernel() {
  if (captured_) return;
  const cu::SetupScope scope(api_, context_);
  api_.unload_module(module_);
}

void GpuKernel::run(const Launch& launch) const {
  const cu::ContextScope scope(api_, context_);
  note_capture(launch.stream);

  // The driver reads each parameter's own size, and on x86 a narrow value is the start of its Bits.
  std::array<void*, kMaxParameters + 1 + kMaxTensorMaps> parameters;
  void** next = parameters.data();
  for (const Bits& argument : launch.arguments) *next++ = const_cast<Bits*>(&argument);
  GridParams grid_params;
  *next++ = &grid_params;

  std::array<cu::EncodedMap, kMaxTensorMaps> maps;
  std::uint32_t valid_maps = 0;
  for (int i = 0; i < count(plan_.tensor_maps); ++i) {
    const std::optional<TensorMap> map = plan_.tensor_maps[i].evaluate(launch.arguments);
    if (map && encode_tensor_map(context_, *map, maps[i])) {
      valid_maps |= 1U << i;
    } else {
      maps[i] = {};
    }
    *next++ = &maps[i];
  }

  for (std::int64_t number = 0; const auto grid = plan_.block_grid(launch.grid, launch.multiprocessors, number);
       ++number) {
    grid_params = grid->params;
    grid_params.valid_maps = valid_maps;
    submit(*grid, launch.stream, parameters.data());
  }
}

void GpuKernel::note_capture(cu::Handle stream) const {
  // The legacy default stream cannot be captured.
  if (stream == nullptr || captured_.load(std::memory_order_relaxed)) return;
  int status = 0;
  if (api_.is_capturing(stream, &status) == 0 && status != 0) captured_ = true;
}

void GpuKernel::submit(const BlockGrid& grid, cu::Handle stream, void** parameters) const {
  const auto [x, y, z] = grid.blocks;
  const auto threads = static_cast<unsigned>(plan_.threads);
  const auto shared_bytes = static_cast<unsigned>(plan_.shared_bytes);
  if (grid.cluster == 1) {
    cu::check(api_.launch(function_, x, y, z, threads, 1, 1, shared_bytes, stream, parameters, nullptr),
              "launching a kernel");
    return;
  }
  cu::LaunchAttribute cluster{cu::kLaunchClusterDimension, {1, 1, 1}};
  cluster.value[grid.cluster_axis] = static_cast<unsigned>(grid.cluster);
  const cu::LaunchConfig config{{x, y, z}, {threads, 1, 1}, shared_bytes, stream, &cluster, 1};
  cu::check(api_.launch_with_attributes(&config, function_, parameters, nullptr), "launching a kernel in clusters");
}

}  // namespace tw::runtime
