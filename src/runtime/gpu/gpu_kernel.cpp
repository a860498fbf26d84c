#include "runtime/gpu/gpu_kernel.hpp"

#include "runtime/devices/cooperative.hpp"
#include "support/diagnostics.hpp"

namespace tw::runtime {
namespace {

constexpr const char* kNoRoom = "the GPU has no room for so many of this kernel";

/// Whether one hardware launch gives each program blocks of its own. The driver knows whether those fit.
bool has_blocks_for_all(const LaunchPlan& plan, const Launch& launch) {
  const auto [x, y, z] = plan.block_grid(launch.grid, launch.multiprocessors, 0).value().blocks;
  return std::int64_t{x} * y / plan.blocks * z == programs_in(launch.grid);
}

/// Older drivers cannot capture such a launch in a graph.
bool may_start_early(const cu::Driver& api, const LaunchPlan& plan) {
  constexpr int kOldestVersion = 12030;
  int version = 0;
  return plan.may_start_early && !plan.cooperative && api.version(&version) == 0 && version >= kOldestVersion;
}

}  // namespace

GpuKernel::GpuKernel(cu::Handle context, const Variant& variant)
    : plan_(variant.plan),
      module_(context, variant.binary),
      function_(module_.function(variant.entry)),
      map_encoder_(context, plan_.tensor_maps),
      may_start_early_(may_start_early(api_, plan_)) {
  ensure(count(plan_.tensor_maps) <= kMaxTensorMaps, "a launch plan has too many tensor maps");
  constexpr int kSharedBytesWithoutAsking = 48 << 10;
  if (plan_.shared_bytes > kSharedBytesWithoutAsking) module_.reserve_shared_bytes(function_, plan_.shared_bytes);
  if (plan_.pairs) plan_.pairs = can_start_clusters(2, 1);
  if (plan_.blocks > 1 && !can_start_clusters(1, plan_.blocks)) {
    throw ClusterTooLarge(fmt::format("this GPU cannot start {} in clusters of {} blocks", variant.entry, plan_.blocks),
                          plan_.blocks);
  }
}

/// If the driver cannot tell, the launch will.
bool GpuKernel::can_start_clusters(unsigned width, unsigned height) const {
  const cu::SetupScope scope(api_, module_.context());
  cu::LaunchAttribute cluster{cu::kLaunchClusterDimension, {width, height, 1}};
  const auto threads = static_cast<unsigned>(plan_.threads);
  const cu::LaunchConfig config{
      {width, height, 1}, {threads, 1, 1}, static_cast<unsigned>(plan_.shared_bytes), nullptr, &cluster, 1};
  int clusters = 0;
  const cu::Result result = api_.resident_clusters(&clusters, function_, &config);
  return result == 0 ? clusters > 0 : result != cu::kInvalidClusterSize;
}

void GpuKernel::run(const Launch& launch) const {
  if (plan_.cooperative && !has_blocks_for_all(plan_, launch)) refuse_cooperative(launch.grid, kNoRoom);
  const cu::ContextScope scope(api_, module_.context());
  module_.note_capture(launch.stream);

  // The driver reads each parameter's own size, and on x86 a narrow value is the start of its Bits.
  std::array<void*, kMaxParameters + 1 + kMaxTensorMaps> parameters;
  void** next = parameters.data();
  for (const Bits& argument : launch.arguments) *next++ = const_cast<Bits*>(&argument);
  GridParams grid_params;
  *next++ = &grid_params;

  std::uint32_t valid_maps = 0;
  if (!plan_.tensor_maps.empty()) {
    EncodedMaps& encoded = map_encoder_.encode(launch.arguments);
    for (int i = 0; i < count(plan_.tensor_maps); ++i) *next++ = &encoded.maps[i];
    valid_maps = encoded.valid;
  }

  for (std::int64_t number = 0; const auto grid = plan_.block_grid(launch.grid, launch.multiprocessors, number);
       ++number) {
    grid_params = grid->params;
    grid_params.valid_maps = valid_maps;
    submit(*grid, launch.stream, parameters.data());
  }
}

void GpuKernel::submit(const BlockGrid& grid, cu::Handle stream, void** parameters) const {
  const auto [x, y, z] = grid.blocks;
  const auto threads = static_cast<unsigned>(plan_.threads);
  const auto shared_bytes = static_cast<unsigned>(plan_.shared_bytes);
  if (grid.cluster == 1 && !may_start_early_ && !plan_.cooperative) {
    cu::check(api_.launch(function_, x, y, z, threads, 1, 1, shared_bytes, stream, parameters, nullptr),
              "launching a kernel");
    return;
  }
  std::array<cu::LaunchAttribute, 3> attributes{};
  unsigned used = 0;
  if (grid.cluster > 1) {
    attributes[used] = {cu::kLaunchClusterDimension, {1, 1, 1}};
    attributes[used++].value[grid.cluster_axis] = static_cast<unsigned>(grid.cluster);
  }
  if (may_start_early_) attributes[used++] = {cu::kLaunchMayStartEarly, {1}};
  if (plan_.cooperative) attributes[used++] = {cu::kLaunchCooperative, {1}};
  const cu::LaunchConfig config{{x, y, z}, {threads, 1, 1}, shared_bytes, stream, attributes.data(), used};
  const cu::Result result = api_.launch_with_attributes(&config, function_, parameters, nullptr);
  if (result == cu::kCooperativeLaunchTooLarge) refuse_cooperative(grid.params.programs, kNoRoom);
  cu::check(result, plan_.cooperative ? "launching a cooperative kernel" : "launching a kernel");
}

}  // namespace tw::runtime
