#include "runtime/tuning/choose.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include "runtime/access.hpp"
#include "runtime/compile/checked.hpp"
#include "runtime/plans/capture.hpp"
#include "runtime/serving/warm_up.hpp"
#include "runtime/timing/clock.hpp"
#include "runtime/tuning/backup.hpp"
#include "runtime/tuning/race.hpp"
#include "support/hash.hpp"
#include "support/report.hpp"

namespace tw::tuning {
namespace {

using runtime::current_context;
using Origin = Choice::Origin;

/// With the one under which release 0.1, which knew fewer features, stored its results for the same processor.
std::vector<std::string> names_of_model(const std::string& model) {
  for (const auto& [feature, former] : {std::pair(" amx", " avx512_vnni"), {" avx_vnni", " avx2"}}) {
    if (model.ends_with(feature)) return {model, model.substr(0, model.rfind(' ')) + former};
  }
  return {model};
}

/// The one that a new result is kept under comes first.
std::vector<ResultKey> keys_of(Device device, const Problem& problem) {
  const Subject& subject = problem.subject;
  const std::string names = join(
      problem.candidates, [](const Candidate& one) { return one.name; }, "\n");
  std::vector<ResultKey> keys;
  for (const std::string& model : names_of_model(device.description())) {
    const auto add = [&](const std::string& identity) {
      const std::string fingerprint = fmt::format("{:016x}", checksum_of_version_1(identity + '\0' + names));
      keys.push_back({subject.kernel, model, fingerprint, subject.key});
    };
    add(subject.identity);
    std::ranges::for_each(subject.other_identities, add);
  }
  return keys;
}

/// The settings of a choice such as "A=1, B = (2, 3)", with no white space. Empty for a name of another form.
std::set<std::string> settings_of(const std::string& choice) {
  std::set<std::string> settings;
  std::string_view rest = choice;
  for (std::size_t sign = rest.rfind('='); sign != std::string_view::npos; sign = rest.rfind('=')) {
    const std::size_t start = trimmed(rest.substr(0, sign)).empty()
                                  ? 0
                                  : rest.find_last_of(" \t,", rest.find_last_not_of(" \t", sign - 1)) + 1;
    std::string setting(rest.substr(start));
    std::erase_if(setting, [](unsigned char letter) { return std::isspace(letter) != 0; });
    settings.insert(setting.substr(0, setting.find_last_not_of(',') + 1));
    rest = rest.substr(0, start);
  }
  return trimmed(rest).empty() ? settings : std::set<std::string>();
}

/// People edit choices. So the settings may come in any order, and some are enough if only one candidate has them.
std::optional<std::size_t> index_named(const Problem& problem, const std::string& choice) {
  const std::vector<Candidate>& candidates = problem.candidates;
  const auto exact = std::ranges::find(candidates, choice, &Candidate::name);
  if (exact != candidates.end()) return exact - candidates.begin();
  const std::set<std::string> wanted = settings_of(choice);
  std::vector<std::size_t> fitting;
  for (std::size_t index = 0; !wanted.empty() && index < candidates.size(); ++index) {
    const std::set<std::string> own = settings_of(candidates[index].name);
    if (own == wanted) return index;
    if (std::ranges::includes(own, wanted)) fitting.push_back(index);
  }
  return fitting.size() == 1 ? std::optional(fitting.front()) : std::nullopt;
}

/// The candidate that `result` names, if it compiles.
std::optional<std::size_t> usable(const Problem& problem, const std::optional<Result>& result) {
  const std::optional<std::size_t> index = result ? index_named(problem, result->choice) : std::nullopt;
  return index && !try_to_prepare(problem.candidates[*index]) ? index : std::nullopt;
}

void warn_of_unknown(const Problem& problem, const Result& result, const std::string& file) {
  const std::string names = join(problem.candidates, [](const Candidate& one) { return '"' + one.name + '"'; });
  warn(fmt::format("{} has the choice \"{}\" for {} ({}), which is passed over: it must name one of {}",
                   file.empty() ? "the cache's tuning.json" : file, result.choice, problem.subject.kernel,
                   problem.subject.key, names));
}

std::size_t first_that_fits(const Problem& problem) {
  std::exception_ptr first_failure;
  for (std::size_t index = 0; index < problem.candidates.size(); ++index) {
    const std::exception_ptr failure = try_to_prepare(problem.candidates[index]);
    if (!failure) return index;
    if (!first_failure) first_failure = failure;
  }
  std::rethrow_exception(first_failure);
}

Choice measure(const Stream& stream, const Problem& problem, const TuningSettings& settings, const ResultKey& key,
               const std::string& outdated) {
  // Two races would slow each other. A candidate's own callbacks may tune another kernel.
  static WorkMutex racing;
  thread_local bool is_racing = false;
  const std::unique_lock lock = is_racing ? std::unique_lock<WorkMutex>() : std::unique_lock(racing);
  const runtime::Override nested(is_racing, true);
  Results& results = current_context().tuning_results;
  if (const std::optional<Result> meanwhile = results.recall(settings.file, key);
      meanwhile && meanwhile->choice != outdated) {
    if (const auto index = usable(problem, meanwhile)) return {*index, Origin::Remembered};
  }
  std::optional<Choice> choice = race(stream, problem, settings);
  if (!choice) return {first_that_fits(problem), Origin::Untimed};
  const Result ours{problem.candidates[choice->index].name, choice->seconds[choice->index] * 1e6};
  const Result standing = results.remember(settings.file, key, ours, outdated);
  if (standing.choice != ours.choice) choice->index = usable(problem, standing).value_or(choice->index);
  return *choice;
}

/// It leaves out the device's model, since a bundle goes wherever its code runs.
std::string subject_in_bundles(const ResultKey& key) { return key.kernel + '\n' + key.fingerprint + '\n' + key.key; }

Choice decide(const Stream& stream, const Problem& problem, const std::vector<ResultKey>& keys, bool cannot_run) {
  for (const ResultKey& key : keys) {
    const auto bundled = current_context().bundles.choice(subject_in_bundles(key), runtime::backend_of(stream));
    if (const auto index = bundled ? usable(problem, Result{*bundled}) : std::nullopt)
      return {*index, Origin::Remembered};
  }
  if (!runtime::has_real_clock(stream.device())) return {first_that_fits(problem), Origin::Untimed};
  const TuningSettings settings = tuning_settings();
  std::optional<Result> known;
  for (const ResultKey& key : keys) {
    if (!known) known = current_context().tuning_results.recall(settings.file, key);
  }
  if (const auto index = usable(problem, known)) return {*index, Origin::Remembered};
  if (known && !index_named(problem, known->choice)) warn_of_unknown(problem, *known, settings.file);
  // The times of checked kernels would mislead every later run.
  const bool may_measure = settings.enabled && problem.may_measure && !runtime::checks_every_kernel();
  if (!may_measure || current_context().is_frozen()) return {first_that_fits(problem), Origin::Untimed};
  if (cannot_run) return {first_that_fits(problem), Origin::Provisional};
  return measure(stream, problem, settings, keys.front(), known ? known->choice : "");
}

}  // namespace

Choice choose(const Stream& stream, const Problem& problem) {
  if (problem.candidates.empty()) refuse("{} has no configuration to choose from", problem.subject.kernel);
  if (problem.candidates.size() == 1) return {first_that_fits(problem), Origin::Untimed};
  const bool cannot_run = runtime::is_warming_up() || runtime::is_capturing(stream);
  const std::vector<ResultKey> keys = keys_of(stream.device(), problem);
  Choice choice = decide(stream, problem, keys, cannot_run);
  if (choice.origin == Origin::Measured || choice.origin == Origin::Remembered) {
    current_context().bundles.note_choice(subject_in_bundles(keys.front()), runtime::backend_of(stream),
                                          problem.candidates[choice.index].name);
  }
  // Also when nothing ran, so that a program's result does not depend on what was remembered.
  if (!cannot_run) clear(stream, problem.zeroed);
  if (runtime::is_warming_up() && !problem.zeroed.empty()) choice.origin = Origin::Provisional;
  return choice;
}

std::string name_of(const Config& config) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : config.constants) parts.push_back(fmt::format("{}={}", name, value.to_string()));
  if (config.num_warps != 0) parts.push_back(fmt::format("num_warps={}", config.num_warps));
  if (config.num_stages != 0) parts.push_back(fmt::format("num_stages={}", config.num_stages));
  return parts.empty() ? "default" : join(parts, std::identity(), " ");
}

}  // namespace tw::tuning
