// Whether warps of their own should fetch a kernel's operands. The limits are where the faster form changed on an H100.
#include <algorithm>

#include "cuda/schedule/choice.hpp"
#include "cuda/schedule/dot_plan.hpp"
#include "cuda/schedule/ring_depth.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

/// mma.sync holds its operands in registers too, so only one size of tile both needs a producer and leaves room for it.
bool has_room_beside_mma(const Pipelines& pipelines, const Census& census, const Target& target) {
  constexpr int kLeastStages = 3;
  const int bytes = kLeastStages * pipelines.loops[0].stage_bytes() + staging_bytes(kMaxConsumerWarps);
  return bytes <= target.shared_limit && census.sums == kLargeSums && !census.chains_dots;
}

/// A producer's iteration takes about as long as 128 bytes of k in a large tile, and longer if it tests its vectors.
bool keeps_up_with_dots(const Census& census, Way way) {
  constexpr int kDepthBytes = 128;
  return census.sums <= kMediumSums || (way != Way::Tested && census.depth_bytes >= kDepthBytes) ||
         census.work >= 2 * kLargeSums * kDepthBytes;
}

/// Whether few such programs would share a multiprocessor anyway, or each would mostly wait for its loads.
bool gains_nothing_from_neighbours(const Pipelines& pipelines, const Census& census, const CodegenOptions& options,
                                   const Target& target) {
  constexpr int kLeastStreamedBytes = 12 << 10;
  const bool fills_multiprocessor =
      census.sums >= kLargeSums || (options.num_warps >= kMaxConsumerWarps && census.sums >= kMediumSums);
  if (census.wgmma_rows > kWgmmaRows || fills_multiprocessor) return true;
  if (census.wgmma_rows > 0 && census.is_recurrent) return true;
  // A product of few rows only streams its weights.
  const bool is_narrow = census.shorter_side <= 16 && !census.chains_dots;
  if (is_narrow && pipelines.loops[0].stage_bytes() >= kLeastStreamedBytes) return true;
  const DotUnit unit = is_narrow && census.wgmma_rows == 0 ? DotUnit::Mma : DotUnit::Wgmma;
  return std::ranges::all_of(pipelines.loops,
                             [&](const Pipeline& loop) { return multiplies_stages(loop, unit, target); });
}

}  // namespace

Way slowest_way(analysis::IndexAnalysis& analysis, const Pipelines& pipelines) {
  Way slowest = Way::Tma;
  for (const Pipeline& pipeline : pipelines.loops) {
    for (const Stream& stream : pipeline.streams) {
      if (stream.layout.is_vector()) continue;
      const Values& in = stream.load->operands;
      std::string refusal;
      if (constant_bits(in[2]) == Bits{0} &&
          raise_to_tensor_map(analysis, in[0], in[1], stream.layout.inner_axis, false, refusal))
        continue;
      const analysis::Access access = analysis.access(*stream.load, analysis::Reach::Certain);
      const VectorPlan plan = plan_vectors(analysis, access, in[0]->type.shape, kVectorBytes);
      const bool is_async =
          plan.length * element_bytes(access) >= 4 && explain_no_async(analysis, access, plan, in[2]).empty();
      slowest = std::max(slowest, is_async ? (plan.is_tested ? Way::Tested : Way::CopyAsync) : Way::Registers);
    }
  }
  return slowest;
}

std::string argue_against_producer(const Function& function, analysis::IndexAnalysis& analysis,
                                   const Pipelines& pipelines, const Census& census, const CodegenOptions& options,
                                   const Target& target) {
  if (std::ranges::all_of(pipelines.loops, &Pipeline::is_short)) return "its loops are short";
  if (options.num_warps > 0 && options.num_warps < kWarpgroupWarps) return "its programs are small";
  const Way way = slowest_way(analysis, pipelines);
  if (way == Way::Registers) return "four warps cannot keep enough plain loads under way";
  if (!target.has_wgmma) {
    const bool pays = way == Way::Tma && has_room_beside_mma(pipelines, census, target);
    return pays ? "" : "mma.sync needs the registers and the shared memory that it would take";
  }
  if (stay_in_flight(function, pipelines, target))
    return keeps_up_with_dots(census, way) ? "" : "its iterations would take longer than the products";
  if (census.adds_atomically_in_loop)
    return "the atomics in its loop would hold up the few programs that fit beside it";
  if (gains_nothing_from_neighbours(pipelines, census, options, target)) return "";
  return "several programs on a multiprocessor hide more than it would";
}

}  // namespace tw::cuda
