#include "cuda/schedule/choice.hpp"

#include <algorithm>

#include "cuda/knob.hpp"
#include "cuda/schedule/dot_plan.hpp"
#include "cuda/schedule/ring_depth.hpp"
#include "target/launch_plan.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

constexpr int kMaxSumsInThread = 128;
constexpr int kMaxConsumerWarps = 8;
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
  const bool has_long_rows = census.longest_side * kMaxClusterBlocks > census.largest_tile || knob("cluster", 0);
  if (!has_long_rows && census.largest_tile <= kMaxTileInMultiprocessor) return 1;
  const bool fits_one = census.largest_tile <= options.num_warps * kLanes * 32;
  const int room = fits_one ? census.largest_tile : kMaxTileInBlock;
  return std::min(kMaxClusterBlocks, 1 << ceil_log2(ceil_div(census.largest_tile, room)));
}

int choose_warps(const Census& census, const CodegenOptions& options, Fetcher fetcher, int blocks) {
  const int tile = ceil_div(census.largest_tile, blocks);
  int warps = std::max(std::min(4, warps_for(tile, 8)), warps_for(tile, knob("per_thread", 64)));
  if (census.sums > 0) {
    warps = std::max(std::min(4, warps_for(census.sums, 8)),
                     warps_for(census.sums, census.uses_fma ? 64 : kMaxSumsInThread));
    if (census.wgmma_rows > 64) warps = std::max(warps, 2 * kWarpgroupWarps);
  }
  if (census.knows_its_threads) warps = 4;
  if (options.num_warps > 0) warps = static_cast<int>(std::bit_floor(static_cast<unsigned>(options.num_warps)));
  // Two such blocks share a multiprocessor, and one loads while the other waits for its cluster.
  if (blocks > 1 && options.num_blocks == 0) warps = std::min(warps, warps_for(tile, 32));
  // Warps beyond these would only hold copies.
  if (!census.knows_its_threads && knob("least", 1)) warps = std::min(warps, warps_for(tile, knob("least", 1)));
  if (census.sums == 0 && knob("most", 0)) warps = std::max(warps, std::min(16, warps_for(tile, knob("most", 0))));
  warps = std::max({warps, warps_for(census.sums, kMaxSumsInThread), warps_for(tile, 256)});
  if (fetcher == Fetcher::Producer && (census.wgmma_rows > 64 || (census.wgmma_rows == 0 && census.sums >= 128 * 128)) && (census.sums > 64 * 128 || census.chains_dots || options.num_warps != kWarpgroupWarps) && knob("widen", 1)) warps = kMaxConsumerWarps;
  if (fetcher == Fetcher::Producer || census.wgmma_rows > 0) return std::clamp(warps, kWarpgroupWarps, kMaxConsumerWarps);
  return std::min(warps, 32);
}

bool stay_in_flight(const Function& function, const Pipelines& pipelines, const Target& target) {
  const Uses uses(function);
  return std::ranges::none_of(pipelines.loops, [&](const Pipeline& loop) { return background_sums(loop, uses, target).empty(); });
}

/// The slowest way in which an operand of the loops would be fetched.
enum class Way : std::uint8_t { Tma, CopyAsync, Tested, Registers };

Way slowest_way(analysis::IndexAnalysis& analysis, const Pipelines& pipelines) {
  Way slowest = Way::Tma;
  for (const Pipeline& pipeline : pipelines.loops) {
    for (const Stream& stream : pipeline.streams) {
      const Values& in = stream.load->operands;
      std::string refusal;
      if (constant_bits(in[2]) == Bits{0} && raise_to_tensor_map(analysis, in[0], in[1], stream.layout.inner_axis, false, refusal))
        continue;
      const analysis::Access access = analysis.access(*stream.load, analysis::Reach::Certain);
      const VectorPlan plan = plan_vectors(analysis, access, in[0]->type.shape, kVectorBytes);
      const bool is_async = plan.length * element_bytes(access) >= 4 && explain_no_async(analysis, access, plan, in[2]).empty();
      slowest = std::max(slowest, is_async ? (plan.is_tested ? Way::Tested : Way::CopyAsync) : Way::Registers);
    }
  }
  return slowest;
}

/// Why the threads had better fetch for themselves; "" if a producer pays.
std::string argue_against_producer(const Function& function, analysis::IndexAnalysis& analysis, const Pipelines& pipelines, const Census& census,
                                   const CodegenOptions& options, const Target& target) {
  if (knob("producer", -1) >= 0) return knob("producer", -1) ? "" : "knob";
  constexpr int kShortLoop = 8;
  const auto is_short = [&](const Pipeline& pipeline) { return pipeline.trips().value_or(kShortLoop) < kShortLoop; };
  if (std::ranges::all_of(pipelines.loops, is_short)) return "its loops are short";
  if (options.num_warps > 0 && options.num_warps < kWarpgroupWarps) return "its programs are small";
  const Way way = slowest_way(analysis, pipelines);
  if (way == Way::Registers) return "four warps cannot keep enough plain loads under way";
  if (!target.has_wgmma) {
    const bool has_room = 3 * pipelines.loops[0].stage_bytes() + staging_bytes(kMaxConsumerWarps) <= target.shared_limit;
    return has_room && way == Way::Tma && census.sums == 128 * 128 && !census.chains_dots ? "" : "mma.sync needs the registers and the shared memory that it would take";
  }
  if (stay_in_flight(function, pipelines, target)) {
    // A producer's iteration takes about as long as 128 bytes of k in a large tile, and longer if it tests its vectors.
    const bool keeps_up = census.sums <= 64 * 128 || (way != Way::Tested && census.depth_bytes >= 128) || census.work >= 128 * 256 * 128;
    return keeps_up ? "" : "its iterations would take longer than the products";
  }
  if (census.adds_atomically_in_loop) return "the atomics in its loop would hold up the few programs that fit beside it";
  const bool fills_multiprocessor = census.sums >= 128 * 128 || (options.num_warps >= 8 && census.sums >= 64 * 128);
  if (census.wgmma_rows > 64 || fills_multiprocessor) return "";
  if (census.wgmma_rows > 0 && census.is_recurrent && knob("recurrent", 1)) return "";
  // A product of few rows only streams its weights.
  const bool is_narrow = census.shorter_side <= 16 && !census.chains_dots;
  if (is_narrow && pipelines.loops[0].stage_bytes() >= 12 << 10) return "";
  const DotUnit unit = is_narrow && census.wgmma_rows == 0 ? DotUnit::Mma : DotUnit::Wgmma;
  const auto is_direct = [&](const Pipeline& pipeline) { return multiplies_stages(pipeline, unit, target); };
  if (std::ranges::all_of(pipelines.loops, is_direct)) return "";
  return "several programs on a multiprocessor hide more than it would";
}

/// One warpgroup must hold a program's sums, and keep the tensor cores busy on its own until its epilogue.
bool suits_two_crews(const Function& function, const Pipelines& pipelines, const Census& census,
                     const CodegenOptions& options, const Target& target) {
  const Uses uses(function);
  const Pipeline& pipeline = pipelines.loops[0];
  const bool is_wanted = options.num_warps == kWarpgroupWarps && census.sums > 64 * 128;
  return is_wanted && count(pipelines.loops) == 1 && pipelines.late_writes.empty() && loop_depth(*pipeline.loop) == 0 &&
         census.sums * count(background_sums(pipeline, uses, target)) <= kMaxSumsInThread * kWarpgroupWarps * kLanes &&
         !background_sums(pipeline, uses, target).empty() && census.largest_tile <= 128 * 128;
}

}  // namespace

// wgmma takes four warps, and a fence and a barrier for each operand that the threads compute.
Target choose_instructions(const Census& census, const CodegenOptions& options, Target target) {
  const bool has_few_warps = options.num_warps > 0 && options.num_warps < kWarpgroupWarps && census.sums <= 16 * 64;
  const bool has_little_work = census.computes_operands && !census.chains_dots && census.work <= knob("small_work", 256) << 10;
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
  if (choice.fetcher == Fetcher::Producer && suits_two_crews(function, choice.pipelines, census, options, target)) {
    choice.warps = kWarpgroupWarps;
    choice.crews = 2;
  }
  return choice;
}

}  // namespace tw::cuda
