// A candidate's cost is a weighted sum of its traits. Only the order of one kernel's costs means anything.
// bench/real/fit_schedules.py fits the weights to measured times.
#include <algorithm>
#include <cmath>

#include "cuda/schedule/candidates.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

struct Trait {
  template <typename Number>
  Trait(std::string_view trait_name, double fitted, Number amount)
      : name(trait_name), weight(fitted), value(static_cast<double>(amount)) {}

  std::string_view name;
  double weight;
  double value;
};

/// What the pipelined loops of a candidate do.
struct Loops {
  Loops(const Choice& choice, const Arrangement& on) {
    const std::vector<Pipeline>& loops = choice.pipelines.loops;
    const DotUnit unit = on.census.wgmma_rows > 0 ? DotUnit::Wgmma : DotUnit::Mma;
    for (const Pipeline& pipeline : loops) {
      trips = std::max(trips, pipeline.trips().value_or(0));
      stage_bytes = std::max(stage_bytes, pipeline.stage_bytes());
      sums = std::max(sums, sums_in(*pipeline.loop));
    }
    are_direct = !loops.empty() && std::ranges::all_of(loops, [&](const Pipeline& one) {
      return multiplies_stages(one, unit, on.target);
    });
    walk(on.function.body(), [&](const Op& op) {
      if (op.kind != OpKind::Dot) return;
      const Type& left = op.operands[0]->type;
      const bool is_in =
          std::ranges::any_of(loops, [&](const Pipeline& one) { return is_inside(op.parent, *one.loop); });
      (is_in ? work : work_outside) += 1.0 * op.result()->type.size() * left.shape.back() * size_of(left.dtype);
      dots += is_in ? 1 : 0;
    });
  }

  std::int64_t trips = 0;  ///< The most that is known.
  int stage_bytes = 0;
  int sums = 0;
  int dots = 0;
  bool are_direct = false;  ///< Their dots read the stages.
  double work = 0;          ///< Sums times bytes of k.
  double work_outside = 0;
};

double above(double bound, double value) { return std::max(value - bound, 0.0); }

/// The sums and products that are alive at once, in each thread.
double tile_registers(const Choice& choice, const Census& census, const Loops& loops) {
  const bool keeps_product =
      census.adds_in_registers || (!choice.stays_in_flight && loops.dots == 1 && loops.are_direct);
  const int words = std::max(loops.sums, census.sums * (keeps_product ? 2 : 1)) + (choice.pairs_dots ? census.sums : 0);
  return 1.0 * words / (kLanes * choice.warps);
}

int programs_on_multiprocessor(const Candidate& candidate, const Loops& loops, double registers) {
  constexpr int kOtherRegisters = 48;
  const Choice& choice = candidate.choice;
  if (choice.fetcher == Fetcher::Producer) return std::max(candidate.persistent_blocks * choice.crews, 1);
  const Census& census = candidate.arrangement->census;
  int bytes = loops.stage_bytes * candidate.stages + (census.computes_operands ? census.operand_bytes / 2 : 0);
  for (const Stream& resident : choice.pipelines.residents) bytes += resident.layout.bytes();
  const int in_thread = std::min(kOtherRegisters + static_cast<int>(registers), 255);
  return std::max(candidate.arrangement->target.blocks_with(bytes, kLanes * choice.warps, in_thread), 1);
}

std::vector<Trait> traits_of(const Candidate& candidate) {
  const Choice& choice = candidate.choice;
  const Census& census = candidate.arrangement->census;
  const Loops loops(choice, *candidate.arrangement);
  const double threads = kLanes * choice.warps;
  const double registers = tile_registers(choice, census, loops);
  const int programs = programs_on_multiprocessor(candidate, loops, registers);
  // 0 for an iteration that multiplies 64 x 64 by 64 x 64 in 16 bits.
  const double size = std::log2(std::max({loops.work, loops.work_outside, 1.0})) - 19;
  const bool has_producer = choice.fetcher == Fetcher::Producer;
  const bool has_wgmma = census.wgmma_rows > 0;
  const bool only_computes = census.computes_operands && !census.chains_dots;
  const bool is_short = loops.trips > 0 && loops.trips < Pipeline::kLongTrips;
  const bool is_shallow =
      candidate.stages == 2 && !choice.pipelines.loops.empty() && loops.trips != 1 && loops.trips != 2;
  const bool takes_turns = choice.warps == kMaxConsumerWarps && census.chains_dots && census.wgmma_rows > kWgmmaRows;
  const bool is_crowded = candidate.persistent_blocks > 1 && census.sums >= kMediumSums;
  const bool is_tested = slowest_way(candidate.arrangement->analysis, choice.pipelines) >= Way::Tested;
  return {
      {"usual", -3.88, candidate.number == kUsualSchedule || choice.pairs_dots},
      {"programs", -2.75, std::log2(std::min(programs, 8))},
      {"several_programs", 0.10, programs > 1},
      {"resident_warps", 0.02, std::log2(std::min(programs * choice.warps, 16))},
      {"one_warp", 3.69, choice.warps == 1},
      {"few_sums_in_thread", 6.27, above(4, std::log2(threads * 256 / census.sums))},
      {"many_sums_in_thread", 0.52, has_wgmma ? 0 : above(5, std::log2(registers))},
      {"bytes_for_thread", 0.24, has_producer ? 0 : above(6, std::log2(std::max(loops.stage_bytes, 1) / threads))},
      {"recurrent_warps", 0.02, census.is_recurrent ? std::log2(choice.warps) : 0},
      {"spills", 1.61, above(176, registers) / (has_producer ? 64 : 128)},
      {"warpgroup_without_rows", 5.35, has_wgmma && choice.warps * 16 > census.wgmma_rows},
      {"mma", 1.33, !has_wgmma},
      {"mma_large", 2.23, has_wgmma ? 0 : above(0, size)},
      {"wgmma_computed_operand", 0.30, has_wgmma && only_computes},
      {"producer", 0.31, has_producer},
      {"producer_small", -2.48, has_producer ? above(0, -size) : 0},
      {"producer_deep", -3.89, has_producer && loops.are_direct && census.depth_bytes >= 128},
      {"producer_in_flight", 0.16, has_producer && choice.stays_in_flight},
      {"producer_short", 1.99, has_producer && is_short},
      {"producer_tested", 2.47, has_producer && is_tested},
      {"producer_recurrent", -4.49, has_producer && census.is_recurrent && has_wgmma},
      {"producer_computed_operand", 5.05, has_producer && only_computes},
      {"producer_chained", -0.87, has_producer && census.chains_dots},
      {"producer_turns", -2.74, has_producer && takes_turns && census.sums >= kLargeSums},
      {"two_stages", -2.48, is_shallow},
      {"two_stages_direct", 3.89, is_shallow && loops.are_direct},
      {"pipelined_bytes", -0.34, std::log2(1 + choice.pipelines.operand_bytes() / 4096.0)},
      {"crews", 1.40, choice.crews > 1},
      {"pairs", -1.77, choice.pairs_dots && !is_crowded},
      {"pairs_crowded", 3.65, choice.pairs_dots && is_crowded},
  };
}

}  // namespace

void estimate_cost(Candidate& candidate) {
  for (const Trait& trait : traits_of(candidate)) {
    if (trait.value == 0) continue;
    candidate.cost += trait.weight * trait.value;
    candidate.traits += fmt::format(" {}={:.3g}", trait.name, trait.value);
  }
}

}  // namespace tw::cuda
