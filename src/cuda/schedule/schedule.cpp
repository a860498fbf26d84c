#include "cuda/schedule/schedule.hpp"

#include <algorithm>

#include "cuda/schedule/dot_plan.hpp"
#include "cuda/schedule/ring_depth.hpp"
#include "cuda/schedule/steps.hpp"
#include "ir/flow.hpp"
#include "ir/text.hpp"
#include "ir/verify.hpp"
#include "target/launch_plan.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

constexpr int kKiB = 1024;
constexpr int kMaxSumsInThread = 128;
constexpr int kMaxConsumerWarps = 8;
/// With a tile of this size two blocks still fit a multiprocessor, so that one loads while the other computes.
constexpr int kMaxTileInBlock = 16 * 1024;

struct Census {
  int largest_tile = 1;
  int sums = 0;  ///< The most elements in a dot's result.
  int wgmma_rows = 0;
  bool uses_fma = false;
  bool rows_stay_in_warps = false;
  bool chains_dots = false;
};

Census take_census(const Function& function, const Target& target) {
  Census census;
  Values row_users;
  walk(function.body(), [&](const Op& op) {
    if (is_access(op)) census.largest_tile = std::max(census.largest_tile, op.operands[0]->type.size());
    for (const Value* result : op.results) census.largest_tile = std::max(census.largest_tile, result->type.size());
    if (op.kind == OpKind::Reduce && op.attrs.axis > 0) row_users.push_back(op.operands[0]);
    if (op.kind != OpKind::Dot) return;
    census.chains_dots = census.chains_dots || follows_another_dot(op);
    row_users.push_back(op.operands[0]);
    const Type& result = op.result()->type;
    const DotUnit unit = choose_unit(op, target);
    census.sums = std::max(census.sums, result.size() * size_of(result.dtype) / 4);
    census.uses_fma = census.uses_fma || unit == DotUnit::Fma;
    if (unit == DotUnit::Wgmma) census.wgmma_rows = std::max(census.wgmma_rows, result.shape[0]);
  });
  const std::vector<bool> in_rows = mark_backwards(function, row_users, [](const Value& value) {
    return defined_by(&value, OpKind::Elementwise) != nullptr ? value.def->operands : Values{};
  });
  walk(function.body(), [&](const Op& op) {
    // A sum that is reduced after its loop is not worth slowing the loop for.
    const bool is_fresh = op.kind == OpKind::Dot && !slot_of(op.operands[2]);
    census.rows_stay_in_warps = census.rows_stay_in_warps || (is_fresh && in_rows[op.result()->id]);
  });
  return census;
}

int choose_blocks(const Census& census, const CodegenOptions& options, const Target& target) {
  if (!target.is_hopper || census.sums > 0) return 1;
  if (options.num_blocks > 0) return static_cast<int>(std::bit_floor(static_cast<unsigned>(options.num_blocks)));
  const int room = std::max(kMaxTileInBlock, options.num_warps * kLanes * 32);
  return std::min(kMaxClusterBlocks, 1 << ceil_log2(ceil_div(census.largest_tile, room)));
}

int choose_warps(const Census& census, const CodegenOptions& options, bool has_producer) {
  const auto warps_for = [](int elements, int per_thread) {
    return 1 << ceil_log2(ceil_div(elements, kLanes * per_thread));
  };
  int warps = std::max(std::min(4, warps_for(census.largest_tile, 8)), warps_for(census.largest_tile, 64));
  if (census.sums > 0) {
    warps = std::max(std::min(4, warps_for(census.sums, 8)),
                     warps_for(census.sums, census.uses_fma ? 64 : kMaxSumsInThread));
    if (census.wgmma_rows > 64) warps = std::max(warps, 2 * kWarpgroupWarps);
  }
  if (options.num_warps > 0) warps = static_cast<int>(std::bit_floor(static_cast<unsigned>(options.num_warps)));
  warps = std::max({warps, warps_for(census.sums, kMaxSumsInThread), warps_for(census.largest_tile, 256)});
  if (has_producer || census.wgmma_rows > 0) return std::clamp(warps, kWarpgroupWarps, kMaxConsumerWarps);
  return std::min(warps, 32);
}

/// Sets the depth of every ring, and how many blocks share a multiprocessor.
void choose_stages(Schedule& schedule, const Census& census, int warps, bool has_producer, int hint, int max_stages) {
  int stage_bytes = 0;
  int resident_bytes = 0;
  for (const SharedTile& buffer : schedule.buffers) {
    (schedule.rings[buffer.ring].is_resident ? resident_bytes : stage_bytes) += buffer.layout.bytes();
  }
  const int limit = schedule.target.shared_limit;
  int stages = 0;
  int resident_stages = 1;
  if (has_producer) {
    int reserved = staging_bytes(warps) + resident_bytes;
    // With a second stage of resident tiles the next program starts at once, which is worth all but three others.
    const int wanted = std::min({std::max(hint, 3), max_stages, (limit - reserved) / stage_bytes});
    if (wanted > 1 && (limit - reserved - resident_bytes) / stage_bytes >= wanted) resident_stages = 2;
    reserved += (resident_stages - 1) * resident_bytes;
    const bool is_light = warps == kWarpgroupWarps && census.sums <= 64 * 128 && !census.rows_stay_in_warps;
    const RingDepth ring = ring_depth(limit, reserved, stage_bytes, is_light, std::max(hint, 4));
    schedule.blocks_per_multiprocessor = ring.blocks_per_multiprocessor;
    stages = ring.stages;
  } else {
    // Two blocks on a multiprocessor hide each other's barriers.
    stages = std::clamp((limit / 2 - kKiB) / stage_bytes, 3, 4);
  }
  schedule.stages = std::min({hint > 0 ? hint : stages, max_stages, limit / stage_bytes});
  for (Ring& ring : schedule.rings) ring.stages = ring.is_resident ? resident_stages : schedule.stages;
  for (SharedTile& buffer : schedule.buffers) buffer.stages = schedule.rings[buffer.ring].stages;
}

std::string action_name(const Op& op) {
  static constexpr std::array kNames = {"stash",  "view",    "copy",    "acquire", "publish", "await",
                                        "peek",   "recheck", "release", "reserve", "commit",  "collect",
                                        "retire", "launch",  "settle",  "warm"};
  return fmt::format("{}.{}", kNames[op.attrs.code], op.attrs.axis);
}

}  // namespace

Values build_action(Builder& builder, Action action, int number, Values operands, const std::vector<Type>& results) {
  return builder.create(OpKind::Target, {.axis = number, .code = static_cast<int>(action)}, std::move(operands),
                        results, {});
}

Role::Role(std::string role_name, Function code, Facts& facts, int first, int warp_count)
    : name(std::move(role_name)),
      function(std::move(code)),
      analysis(function, facts),
      uses(function),
      first_warp(first),
      warps(warp_count) {
  verify(function, "scheduling");
}

Target Target::of(int arch, const CodegenOptions& options) {
  int limit = 99;
  if (arch == 80 || arch == 87) limit = 163;
  if (arch >= 90 && arch < 120) limit = 227;
  return {arch, arch == 90 && !options.force_sm80_path, limit * kKiB};
}

Schedule make_schedule(const Function& input, Facts& facts, const CodegenOptions& options, const Target& target,
                       int max_stages) {
  Schedule schedule{.target = target};
  Function function = orient_dots(input, target);
  Census census = take_census(function, target);
  schedule.blocks = choose_blocks(census, options, target);
  census.largest_tile = ceil_div(census.largest_tile, schedule.blocks);
  schedule.rows_stay_in_warps = census.rows_stay_in_warps;

  Pipelines pipelines;
  bool has_producer = false;
  if (census.sums > 0 && max_stages > 0) {
    analysis::IndexAnalysis analysis(function, facts);
    if (target.is_hopper) pipelines = find_pipelines(function, analysis, Fetcher::Producer);
    has_producer = !pipelines.loops.empty();
    if (!has_producer) pipelines = find_pipelines(function, analysis, Fetcher::Self);
    schedule.remarks = pipelines.refusals;
  }
  const int warps = choose_warps(census, options, has_producer);
  if (!pipelines.loops.empty()) {
    assign_rings(pipelines, schedule);
    choose_stages(schedule, census, warps, has_producer, options.num_stages, max_stages);
    if (schedule.stages < (has_producer ? 1 : 2)) return make_schedule(input, facts, options, target, 0);
  }

  std::optional<Function> producer;
  if (has_producer) {
    SplitRoles roles = split_roles(function, pipelines, schedule);
    function = std::move(roles.consumer);
    producer = std::move(roles.producer);
  } else if (!pipelines.loops.empty()) {
    function = prefetch_in_place(function, pipelines, schedule);
    schedule.rings.clear();
  }
  if (census.sums > 0) function = stash_operands(function, facts, schedule);
  if (has_producer && census.chains_dots) {
    function = launch_dots(defer_last_dots(function, schedule, warps), schedule, warps);
  }
  if (has_producer) function = warm_epilogues(function);
  if (target.is_hopper && census.sums == 0) function = warm_next_iterations(function);
  schedule.roles.push_back(std::make_unique<Role>(has_producer ? "consumer" : "all", std::move(function), facts, 0,
                                                  warps * schedule.blocks));
  if (producer)
    schedule.roles.push_back(std::make_unique<Role>("producer", std::move(*producer), facts, warps, kWarpgroupWarps));
  for (const auto& role : schedule.roles) assign_layouts(*role, schedule);
  return schedule;
}

std::string print(const Schedule& schedule) {
  std::string text;
  for (int i = 0; i < count(schedule.buffers); ++i) {
    const SharedTile& buffer = schedule.buffers[i];
    text += fmt::format("// buffer {}: {} x {}, axis {} inner, swizzle {}\n", i, buffer.stages,
                        ir::to_string(buffer.layout.space.shape()), buffer.layout.inner_axis,
                        buffer.layout.swizzle_bytes());
  }
  for (const auto& role : schedule.roles) {
    const auto layout_of = [&](const Op& op) -> std::string {
      if (const auto given = role->operand_layouts.find(&op); given != role->operand_layouts.end())
        return to_string(given->second);
      return !op.results.empty() && role->homes[op.result()->id] ? to_string(*role->homes[op.result()->id]) : "";
    };
    text +=
        fmt::format("// role {}: warps {} to {}\n", role->name, role->first_warp, role->first_warp + role->warps - 1);
    text += ir::print(role->function, {.target_name = action_name, .annotate = layout_of});
  }
  return text;
}

}  // namespace tw::cuda
