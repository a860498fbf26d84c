#include "runtime/tuning/choose.hpp"

#include <algorithm>

#include "runtime/access.hpp"
#include "runtime/cache/entry.hpp"
#include "runtime/checked.hpp"
#include "runtime/gpu/graph.hpp"
#include "runtime/report.hpp"
#include "runtime/serving/bundles.hpp"
#include "runtime/serving/freeze.hpp"
#include "runtime/timing.hpp"
#include "runtime/tuning/backup.hpp"
#include "runtime/tuning/race.hpp"
#include "runtime/tuning/results.hpp"

namespace tw::tuning {
namespace {

using Origin = Choice::Origin;

ResultKey key_of(Device device, const Problem& problem) {
  const std::string names = runtime::join(
      problem.candidates, [](const Candidate& one) { return one.name; }, "\n");
  const std::uint64_t hash = runtime::checksum(problem.subject.identity + '\0' + names);
  return {problem.subject.kernel, device.description(), fmt::format("{:016x}", hash), problem.subject.key};
}

/// The candidate that `result` names, if it compiles.
std::optional<std::size_t> usable(const Problem& problem, const std::optional<Result>& result) {
  for (std::size_t index = 0; result && index < problem.candidates.size(); ++index) {
    const Candidate& candidate = problem.candidates[index];
    if (candidate.name == result->choice) return try_to_prepare(candidate) ? std::nullopt : std::optional(index);
  }
  return std::nullopt;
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
  static std::recursive_mutex mutex;
  const std::lock_guard lock(mutex);
  if (const std::optional<Result> meanwhile = recall(settings.file, key); meanwhile && meanwhile->choice != outdated) {
    if (const auto index = usable(problem, meanwhile)) return {*index, Origin::Remembered};
  }
  std::optional<Choice> choice = race(stream, problem, settings);
  if (!choice) return {first_that_fits(problem), Origin::Untimed};
  const Result ours{problem.candidates[choice->index].name, choice->seconds[choice->index] * 1e6};
  const Result standing = remember(settings.file, key, ours, outdated);
  if (standing.choice != ours.choice) choice->index = usable(problem, standing).value_or(choice->index);
  return *choice;
}

/// It leaves out the device's model, since a bundle goes wherever its code runs.
std::string subject_in_bundles(const ResultKey& key) { return key.kernel + '\n' + key.fingerprint + '\n' + key.key; }

Choice decide(const Stream& stream, const Problem& problem, const ResultKey& key, bool cannot_run) {
  if (const auto bundled = runtime::bundled_choice(subject_in_bundles(key), runtime::backend_of(stream))) {
    if (const auto index = usable(problem, Result{*bundled})) return {*index, Origin::Remembered};
  }
  if (!runtime::has_real_clock(stream.device())) return {first_that_fits(problem), Origin::Untimed};
  const TuningSettings settings = tuning_settings();
  const std::optional<Result> known = recall(settings.file, key);
  if (const auto index = usable(problem, known)) return {*index, Origin::Remembered};
  // The times of checked kernels would mislead every later run.
  const bool may_measure = settings.enabled && problem.may_measure && !runtime::checks_every_kernel();
  if (!may_measure || runtime::is_frozen()) return {first_that_fits(problem), Origin::Untimed};
  if (cannot_run) return {first_that_fits(problem), Origin::Provisional};
  return measure(stream, problem, settings, key, known ? known->choice : "");
}

}  // namespace

Choice choose(const Stream& stream, const Problem& problem) {
  if (problem.candidates.empty()) runtime::refuse("{} has no configuration to choose from", problem.subject.kernel);
  if (problem.candidates.size() == 1) return {first_that_fits(problem), Origin::Untimed};
  const bool cannot_run = runtime::is_warming_up() || runtime::is_capturing(stream);
  const ResultKey key = key_of(stream.device(), problem);
  Choice choice = decide(stream, problem, key, cannot_run);
  if (choice.origin == Origin::Measured || choice.origin == Origin::Remembered) {
    runtime::note_choice(subject_in_bundles(key), runtime::backend_of(stream), problem.candidates[choice.index].name);
  }
  // Also when nothing ran, so that a program's result does not depend on what was remembered.
  if (!cannot_run) clear(stream, problem.zeroed);
  return choice;
}

std::string name_of(const Config& config) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : config.constants) parts.push_back(fmt::format("{}={}", name, value.to_string()));
  if (config.num_warps != 0) parts.push_back(fmt::format("num_warps={}", config.num_warps));
  if (config.num_stages != 0) parts.push_back(fmt::format("num_stages={}", config.num_stages));
  return parts.empty() ? "default" : runtime::join(parts, std::identity(), " ");
}

}  // namespace tw::tuning
