#include "cuda/schedule/choice.hpp"

#include <algorithm>

#include "cuda/schedule/dot_plan.hpp"
#include "target/launch_plan.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

constexpr int kMaxSumsInThread = 128;
/// With a tile of this size two blocks still fit a multiprocessor, so that one loads while the other computes.
constexpr int kMaxTileInBlock = 16 * 1024;
/// One of this size fills the registers of a multiprocessor.
constexpr int kMaxTileInMultiprocessor = 64 * 1024;

int warps_for(int elements, int per_thread) { return 1 << ceil_log2(ceil_div(elements, kLanes * per_thread)); }

/// Blocks that share long rows pass only their totals to one another. Those that share a square tile may have to pass
/// all of it, so that is left to one block for as long as it fits.
int choose_blocks(const Census& census, const CodegenOptions& options, const Target& target) {
  if (!target.has_clusters || census.sums > 0 || census.knows_its_threads || options.cooperative) return 1;
  if (options.num_blocks > 0) return static_cast<int>(std::bit_floor(static_cast<unsigned>(options.num_blocks)));
  const bool has_long_rows = census.longest_side * kMaxClusterBlocks > census.largest_tile;
  if (!has_long_rows && census.largest_tile <= kMaxTileInMultiprocessor) return 1;
  const bool fits_one = census.largest_tile <= options.num_warps * kLanes * 32;
  const int room = fits_one ? census.largest_tile : kMaxTileInBlock;
  return std::min(kMaxClusterBlocks, 1 << ceil_log2(ceil_div(census.largest_tile, room)));
}

/// Beside a producer few blocks fit, so a second warpgroup is what keeps the tensor cores busy while the first waits.
bool suits_two_warpgroups(const Census& census, const CodegenOptions& options) {
  const bool has_rows_for_two = census.wgmma_rows > 0 ? census.wgmma_rows > kWgmmaRows : census.sums >= kLargeSums;
  return has_rows_for_two && (census.sums > kMediumSums || census.chains_dots || options.num_warps != kWarpgroupWarps);
}

}  // namespace

int choose_warps(const Census& census, const CodegenOptions& options, Fetcher fetcher, int blocks) {
  const int tile = ceil_div(census.largest_tile, blocks);
  int warps = std::max(std::min(4, warps_for(tile, 8)), warps_for(tile, 64));
  if (census.sums > 0) {
    warps = std::max(std::min(4, warps_for(census.sums, 8)),
                     warps_for(census.sums, census.adds_in_registers ? 64 : kMaxSumsInThread));
    if (census.wgmma_rows > kWgmmaRows) warps = std::max(warps, 2 * kWarpgroupWarps);
  }
  if (census.knows_its_threads) warps = 4;
  if (options.num_warps > 0) warps = static_cast<int>(std::bit_floor(static_cast<unsigned>(options.num_warps)));
  // Two such blocks share a multiprocessor, and one loads while the other waits for its cluster.
  if (blocks > 1 && options.num_blocks == 0) warps = std::min(warps, warps_for(tile, 32));
  // With few elements in each thread, a reduction spends more on shuffles and barriers than on them.
  const bool is_thin = census.reduces && census.sums == 0 && blocks == 1 && warps_for(tile, 16) < warps;
  if (is_thin && warps > 4 && !census.knows_its_threads) warps /= 2;
  // Warps beyond these would only hold copies.
  if (!census.knows_its_threads) warps = std::min(warps, warps_for(tile, 1));
  warps = std::max({warps, warps_for(census.sums, kMaxSumsInThread), warps_for(tile, 256)});
  if (fetcher == Fetcher::Producer && suits_two_warpgroups(census, options)) return kMaxConsumerWarps;
  if (fetcher == Fetcher::Producer || census.wgmma_rows > 0)
    return std::clamp(warps, kWarpgroupWarps, kMaxConsumerWarps);
  return std::min(warps, 32);
}

bool allows_two_crews(const Function& function, const Pipelines& pipelines, const Census& census,
                      const Target& target) {
  const Pipeline& pipeline = pipelines.loops[0];
  const bool is_plain = count(pipelines.loops) == 1 && pipelines.late_writes.empty() && loop_depth(*pipeline.loop) == 0;
  if (!is_plain || census.largest_tile > kLargeSums) return false;
  const int dots = count(background_sums(pipeline, Uses(function), target));
  return dots > 0 && census.sums * dots <= kMaxSumsInThread * kWarpgroupWarps * kLanes;
}

// wgmma takes four warps, and a fence and a barrier for each operand that the threads compute.
Target choose_instructions(const Census& census, const CodegenOptions& options, Target target) {
  constexpr int kLittleWork = 64 * 64 * 64;
  const bool has_few_warps = options.num_warps > 0 && options.num_warps < kWarpgroupWarps && census.sums <= 16 * 64;
  const bool has_little_work = census.computes_operands && !census.chains_dots && census.work <= kLittleWork;
  target.has_wgmma = target.has_wgmma && !has_few_warps && !has_little_work;
  return target;
}

Choice choose(const Function& function, analysis::IndexAnalysis& analysis, const Census& census,
              const CodegenOptions& options, const Target& target, int max_stages) {
  Choice choice{.blocks = choose_blocks(census, options, target)};
  if (census.sums > 0 && max_stages > 0) {
    choice.pipelines = find_pipelines(function, analysis, target, Fetcher::Self, max_stages > 1);
    if (options.cooperative) {
      choice.reason = "all programs must run at once";
    } else if (census.knows_its_threads) {
      choice.reason = "its own PTX may count the threads";
    } else if (target.has_tma) {
      Pipelines produced = find_pipelines(function, analysis, target, Fetcher::Producer, true);
      if (produced.loops.empty() || produced.operand_bytes() < choice.pipelines.operand_bytes()) {
        if (!choice.pipelines.loops.empty()) choice.reason = "other warps could not follow all its addresses";
      } else if (max_stages == 1 || produced.operand_bytes() == choice.pipelines.operand_bytes()) {
        choice.reason = argue_against_producer(function, analysis, produced, census, options, target);
      }
      if (!produced.loops.empty() && choice.reason.empty()) choice = {Fetcher::Producer, std::move(produced)};
    }
  }
  choice.stays_in_flight = stay_in_flight(function, choice.pipelines, target);
  choice.warps = choose_warps(census, options, choice.fetcher, choice.blocks);
  const bool wants_crews = options.num_warps == kWarpgroupWarps && census.sums > kMediumSums;
  if (choice.fetcher == Fetcher::Producer && wants_crews &&
      allows_two_crews(function, choice.pipelines, census, target)) {
    choice.warps = kWarpgroupWarps;
    choice.crews = 2;
  }
  return choice;
}

}  // namespace tw::cuda
