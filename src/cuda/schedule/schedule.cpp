#include "cuda/schedule/schedule.hpp"

#include "cuda/schedule/candidates.hpp"
#include "cuda/schedule/dot_plan.hpp"
#include "cuda/schedule/steps.hpp"
#include "ir/text.hpp"
#include "ir/verify.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

/// Sums take most of a thread's registers, and with a producer the rest are counted.
thread::LoadBudget load_budget(const Census& census, Fetcher fetcher) {
  if (fetcher == Fetcher::Producer) return {.together = 0, .ahead = 8, .warms_cache = census.is_recurrent};
  if (census.sums > 0) return {.together = 32, .ahead = 16};
  return {.together = 32, .ahead = 8, .may_cost_blocks = true};
}

std::string describe(const Candidate& candidate) {
  const Choice& choice = candidate.choice;
  if (choice.fetcher == Fetcher::Self) return fmt::format("{} warps that fetch for themselves", choice.warps);
  return fmt::format("persistent, with {}{} warps that compute and {} that fetch{}",
                     choice.crews > 1 ? "two crews, which take turns, of " : "", choice.warps, kWarpgroupWarps,
                     choice.pairs_dots ? ", and dots in pairs" : "");
}

void remark_on(const std::vector<Candidate>& candidates, const Loc& loc, Schedule& schedule) {
  const std::string& reason = candidates[0].choice.reason;
  schedule.remarks.push_back(
      {loc, "schedule: " + describe(candidates[0]) + (reason.empty() ? "" : "; no producer, because " + reason)});
  for (const Candidate& one : count(candidates) > 1 ? candidates : std::vector<Candidate>{}) {
    schedule.remarks.push_back(
        {loc, fmt::format("candidate {}, at a cost of {:.2f}: {}; {}; {} stages", one.number, one.cost, describe(one),
                          one.arrangement->census.wgmma_rows > 0 ? "wgmma" : "no wgmma", one.stages)});
    schedule.candidates += fmt::format("// candidate {}:{}\n", one.number, one.traits);
  }
}

void plan_overlap(const CodegenOptions& options, bool has_producer, Schedule& schedule) {
  const bool is_wanted = options.dependent_launch || options.is_sequel || !options.constant_tensors.empty();
  if (!is_wanted || !schedule.target.has_sm90_basics || options.cooperative) return;
  schedule.is_dependent_launch = true;
  schedule.constant_tensors = options.constant_tensors;
  // A persistent kernel that streams from memory loses up to a seventh by admitting the next, so it must ask for that.
  if (options.dependent_launch || !has_producer) schedule.admission = Admission::AfterWait;
  if (options.is_sequel) schedule.admission = Admission::BeforeWait;
}

}  // namespace

Role::Role(std::string role_name, Function code, Facts& facts, int first, int warp_count)
    : name(std::move(role_name)),
      function(std::move(code)),
      analysis(function, facts),
      uses(function),
      first_warp(first),
      warps(warp_count) {
  ir::verify(function, "scheduling");
}

Schedule make_schedule(const Function& input, Facts& facts, const CodegenOptions& options, const Target& gpu,
                       int max_stages) {
  const std::vector<Candidate> candidates = rank_candidates(thin_loads(input, facts), facts, options, gpu, max_stages);
  auto& [target, oriented, census, analysis] = *candidates[0].arrangement;
  Choice choice = candidates[0].choice;
  const bool has_producer = choice.fetcher == Fetcher::Producer;
  Schedule schedule{.target = target,
                    .blocks = choice.blocks,
                    .crews = choice.crews,
                    .rows_stay_in_warps = census.rows_stay_in_warps,
                    .has_dots = census.sums > 0,
                    .chains_dots = census.chains_dots,
                    .load_budget = load_budget(census, choice.fetcher),
                    .remarks = choice.pipelines.refusals};
  plan_overlap(options, has_producer, schedule);
  schedule.min_blocks = options.min_blocks;
  if (census.sums > 0) remark_on(candidates, input.loc, schedule);
  plan_rings(choice, census, options.num_stages, max_stages, schedule);
  if (has_producer && schedule.stages == 0) return make_schedule(input, facts, options, gpu, 0);

  Function function;
  std::optional<Function> producer;
  if (has_producer) {
    SplitRoles roles = split_roles(oriented, choice.pipelines, schedule);
    function = std::move(roles.consumer);
    producer = std::move(roles.producer);
  } else {
    function = fetch_in_place(oriented, analysis, choice.pipelines, schedule);
  }
  if (census.sums > 0) function = stash_operands(function, facts, schedule, choice);
  if (has_producer && census.chains_dots)
    function = defer_last_dots(advance_dots(function, schedule, choice.warps), schedule, choice.warps);
  if (choice.pairs_dots) function = pair_scaled_dots(function, target);
  if (census.wgmma_rows > 0) function = launch_dots(function, schedule, choice.fetcher, choice.warps);
  if (census.sums > 0) function = warm_epilogues(function);
  if (census.sums == 0) function = merge_reductions(function);
  if (target.has_sm90_basics && census.sums == 0) function = warm_next_iterations(function);
  if (choice.crews > 1) function = alternate_crews(function, schedule);

  schedule.roles.push_back(std::make_unique<Role>(has_producer ? "consumer" : "all", std::move(function), facts, 0,
                                                  choice.warps * schedule.blocks));
  if (producer)
    schedule.roles.push_back(
        std::make_unique<Role>("producer", std::move(*producer), facts, choice.warps * choice.crews, kWarpgroupWarps));
  for (const auto& role : schedule.roles) assign_layouts(*role, schedule);
  choose_feeds(schedule);
  if (has_producer) schedule.order = choose_program_order(schedule);
  if (!schedule.constant_tensors.empty()) {
    if (std::optional<Function> prelude = plan_prelude(oriented, analysis, schedule)) {
      schedule.prelude = std::make_unique<Role>("prelude", std::move(*prelude), facts, 0, schedule.roles[0]->warps);
      assign_layouts(*schedule.prelude, schedule);
    }
  }
  verify(schedule);
  return schedule;
}

std::string print(const Schedule& schedule) {
  std::string text = schedule.candidates;
  for (int i = 0; i < count(schedule.buffers); ++i) {
    const SharedTile& buffer = schedule.buffers[i];
    text +=
        fmt::format("// buffer {}: {} x {}, axis {} inner, swizzle {}{}\n", i, buffer.stages,
                    ir::to_string(buffer.layout.space.shape()), buffer.layout.inner_axis, buffer.layout.swizzle_bytes(),
                    buffer.ring == kNoRing ? "" : fmt::format(", in ring {}", buffer.ring));
  }
  if (schedule.pairs) text += "// blocks run in pairs\n";
  if (schedule.order != ProgramOrder::Plain)
    text += fmt::format("// programs are dealt back and forth{}\n",
                        schedule.order == ProgramOrder::InBands ? ", in bands" : "");
  if (schedule.prelude) {
    text += fmt::format("// before the wait: warps 0 to {}\n", schedule.prelude->warps - 1);
    text += ir::print(schedule.prelude->function, {.target_name = action_name});
  }
  for (const auto& role : schedule.roles) {
    const auto annotate = [&](const Op& op) -> std::string {
      if (const auto feed = role->feeds.find(&op); feed != role->feeds.end()) return feed->second.description;
      if (const auto given = role->operand_layouts.find(&op); given != role->operand_layouts.end())
        return to_string(given->second);
      return !op.results.empty() && role->homes[op.result()->id] ? to_string(*role->homes[op.result()->id]) : "";
    };
    text +=
        fmt::format("// role {}: warps {} to {}{}\n", role->name, role->first_warp, role->first_warp + role->warps - 1,
                    role->registers > 0 ? fmt::format(", {} registers", role->registers) : "");
    text += ir::print(role->function, {.target_name = action_name, .annotate = annotate});
  }
  return text;
}

}  // namespace tw::cuda
