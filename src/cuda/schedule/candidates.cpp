#include "cuda/schedule/candidates.hpp"

#include <algorithm>

#include "cuda/schedule/steps.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

class Lister {
 public:
  Lister(const Function& function, Facts& facts, const CodegenOptions& options, const Target& gpu, int max_stages)
      : function_(function), facts_(facts), options_(options), gpu_(gpu), max_stages_(max_stages) {}

  std::vector<Candidate> list() {
    const Census written = take_census(function_, gpu_);
    const auto usual = arranged(choose_instructions(written, options_, gpu_).has_wgmma, written);
    const Choice first = choose(usual->function, usual->analysis, usual->census, options_, usual->target, max_stages_);
    add(kUsualSchedule, usual, first);
    const bool is_free = written.sums > 0 && max_stages_ > 0 && !options_.cooperative && !written.knows_its_threads;
    // The model has been fitted to no other GPU.
    const bool has_others = options_.schedule == 0 ? gpu_.has_wgmma : options_.schedule != kUsualSchedule;
    if (!is_free || !has_others) return std::move(found_);

    const auto widest = usual->target.has_wgmma == gpu_.has_wgmma ? usual : arranged(true, written);
    add_without_producer(2, widest);
    if (widest->census.wgmma_rows > 0 && written.sums <= kMediumSums)
      add_without_producer(5, usual != widest ? usual : arranged(false, written));
    Choice other_depth = without_producer(*usual);
    other_depth.has_other_depth = true;
    add(8, usual, other_depth);
    if (gpu_.has_tma) add_with_producer(widest);
    if (first.fetcher == Fetcher::Producer && suits_pairs(first, *usual)) {
      Choice paired = first;
      paired.pairs_dots = true;
      add(12, usual, paired);
    }
    return std::move(found_);
  }

 private:
  std::shared_ptr<Arrangement> arranged(bool uses_wgmma, const Census& written) const {
    Target target = gpu_;
    target.has_wgmma = uses_wgmma;
    Function oriented = orient_dots(function_, target);
    if (target.has_tma && written.sums > 0) oriented = mask_wrapped_edges(oriented, facts_);
    return std::make_shared<Arrangement>(std::move(oriented), facts_, target);
  }

  Choice fetched_by(Fetcher fetcher, Arrangement& on) const {
    const bool takes_loops = fetcher == Fetcher::Producer || max_stages_ > 1;
    Choice choice{fetcher, find_pipelines(on.function, on.analysis, on.target, fetcher, takes_loops)};
    choice.stays_in_flight = stay_in_flight(on.function, choice.pipelines, on.target);
    return choice;
  }

  Choice without_producer(Arrangement& on) const {
    Choice choice = fetched_by(Fetcher::Self, on);
    choice.warps = choose_warps(on.census, options_, Fetcher::Self, 1);
    const bool is_a_choice = options_.schedule == 0 && found_[0].choice.fetcher == Fetcher::Producer;
    choice.reason = is_a_choice ? "the cost model expects it to be slower" : found_[0].choice.reason;
    return choice;
  }

  /// With the author's warps, half as many, and twice as many.
  void add_without_producer(int number, const std::shared_ptr<Arrangement>& on) {
    Choice choice = without_producer(*on);
    for (const int warps : {choice.warps, std::max(choice.warps / 2, 1), std::min(2 * choice.warps, 8)}) {
      choice.warps = choose_warps(on->census, {.num_warps = warps}, Fetcher::Self, 1);
      add(number++, on, choice);
    }
  }

  void add_with_producer(const std::shared_ptr<Arrangement>& on) {
    Choice choice = fetched_by(Fetcher::Producer, *on);
    if (choice.pipelines.loops.empty() || slowest_way(on->analysis, choice.pipelines) == Way::Registers) return;
    const int least = choose_warps(on->census, {.num_warps = kWarpgroupWarps}, Fetcher::Self, 1);
    choice.warps = kWarpgroupWarps;
    if (least <= choice.warps) add(9, on, choice);
    choice.warps = kMaxConsumerWarps;
    add(10, on, choice);
    choice.warps = kWarpgroupWarps;
    choice.crews = 2;
    if (allows_two_crews(on->function, choice.pipelines, on->census, on->target)) add(11, on, choice);
  }

  /// A thread holds its sums and two products.
  bool suits_pairs(const Choice& choice, const Arrangement& on) const {
    constexpr int kMostRegisters = 192;
    const auto is_scaled = [&](const Pipeline& pipeline) { return has_scaled_dot(pipeline, on.target); };
    return found_[0].stages > 2 && 3 * on.census.sums <= kMostRegisters * choice.warps * kLanes &&
           std::ranges::all_of(choice.pipelines.loops, is_scaled);
  }

  void add(int number, const std::shared_ptr<Arrangement>& on, const Choice& choice) {
    Schedule trial{.target = on->target};
    Choice planned = choice;
    plan_rings(planned, on->census, options_.num_stages, max_stages_, trial);
    const Candidate candidate{number, on, choice, trial.stages, trial.blocks_per_multiprocessor};
    const auto outline = [](const Candidate& one) {
      return std::tuple(one.arrangement->census.wgmma_rows, one.choice.fetcher, one.choice.warps, one.choice.crews,
                        one.choice.pairs_dots, one.stages);
    };
    const auto same = std::ranges::find(found_, outline(candidate), outline);
    if (same == found_.end()) found_.push_back(candidate);
  }

  const Function& function_;
  Facts& facts_;
  const CodegenOptions& options_;
  const Target& gpu_;
  int max_stages_;
  std::vector<Candidate> found_;
};

}  // namespace

Arrangement::Arrangement(Function arranged, Facts& facts, const Target& gpu)
    : target(gpu), function(std::move(arranged)), census(take_census(function, gpu)), analysis(function, facts) {}

std::vector<Candidate> rank_candidates(const Function& function, Facts& facts, const CodegenOptions& options,
                                       const Target& gpu, int max_stages) {
  std::vector<Candidate> candidates = Lister(function, facts, options, gpu, max_stages).list();
  if (count(candidates) > 1) std::ranges::for_each(candidates, estimate_cost);
  std::ranges::stable_sort(candidates, {}, [&](const Candidate& one) {
    return std::tuple(one.number != options.schedule, options.schedule != 0 && one.number != kUsualSchedule, one.cost);
  });
  return candidates;
}

}  // namespace tw::cuda
