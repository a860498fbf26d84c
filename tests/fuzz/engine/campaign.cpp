#include "fuzz/engine/campaign.hpp"

#include <atomic>
#include <mutex>
#include <set>
#include <thread>

#include "fuzz/engine/shrink.hpp"

namespace tw::fuzz {
namespace {

thread_local std::uint64_t seed_in_progress = 0;

void minimize(const Campaign& campaign, const Decisions& decisions, Finding& finding) {
  std::vector<Device> devices;
  if (finding.failure.device != "reference") devices.push_back(Device::named(finding.failure.device));
  const auto fails_alike = [&](Sample sample) {
    sample.options.checked = campaign.checked;
    const std::optional<Failure> failure = check(sample, devices, campaign.hook).failure;
    if (!failure || failure->kind != finding.failure.kind) return false;
    finding.failure = *failure;
    return true;
  };
  finding.sample = shrink(decisions, campaign.family, campaign.shrink_attempts, fails_alike);
  finding.sample.options.checked = campaign.checked;
}

}  // namespace

Summary run(const Campaign& campaign, const std::function<void(const Finding&)>& report) {
  Summary summary;
  std::mutex mutex;
  std::set<std::string> kinds;
  std::atomic<int> next = 0;
  std::atomic<int> failures = 0;
  const auto work = [&] {
    for (int i = next++; i < campaign.programs && failures < campaign.max_failures; i = next++) {
      seed_in_progress = campaign.first_seed + i;
      Choices choices(seed_in_progress);
      Sample sample = generate(choices, campaign.family);
      sample.options.checked = campaign.checked;
      const Verdict verdict = check(sample, campaign.devices, campaign.hook);
      std::unique_lock lock(mutex);
      ++summary.programs;
      summary.refusals += verdict.refusals;
      if (!verdict.failure) continue;
      ++failures;
      Finding finding{seed_in_progress, *verdict.failure, std::move(sample)};
      if (kinds.insert(finding.failure.kind).second) {
        lock.unlock();
        minimize(campaign, choices.recorded(), finding);
        lock.lock();
      }
      if (report) report(finding);
      summary.findings.push_back(std::move(finding));
    }
  };
  std::vector<std::jthread> helpers;
  for (int i = 1; i < campaign.threads; ++i) helpers.emplace_back(work);
  work();
  helpers.clear();
  return summary;
}

std::uint64_t current_seed() { return seed_in_progress; }

std::string describe(const Finding& finding) {
  return fmt::format("seed {} on {}: {}\n{}", finding.seed, finding.failure.device, finding.failure.message,
                     to_text(finding.sample));
}

}  // namespace tw::fuzz
