#include "runtime/tuning/race.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "runtime/compile/parallel.hpp"
#include "runtime/compile/program.hpp"
#include "runtime/messages/log.hpp"
#include "runtime/timing/cache_flush.hpp"
#include "runtime/timing/clock.hpp"
#include "runtime/tuning/backup.hpp"
#include "runtime/tuning/launch_gate.hpp"
#include "support/report.hpp"

namespace tw::tuning {
namespace {

using runtime::median;
using Step = TuningProgress::Step;

/// A run that takes longer needs no warm-up and no repeats to be ranked.
constexpr double kLongRunSeconds = 0.05;
constexpr int kHeatRuns = 3;

// Clocks drift while the heats go on, so the best few meet again, in turns.
constexpr std::size_t kMaxFinalists = 6;
constexpr double kFinalistMargin = 1.2;
constexpr int kFinalRounds = 4;
constexpr double kTurnSeconds = 0.002;
constexpr double kMaxTurnRuns = 8;

/// A device that is nearly full is better tuned with a warm cache than not at all.
runtime::CacheFlush flush_for(const Stream& stream) {
  try {
    return {stream, stream.device().kind() == Device::Kind::Cuda};
  } catch (const BackendError&) {
    return {stream, false};
  }
}

Writes writes_of(const Candidate& candidate) {
  try {
    return candidate.writes();
  } catch (const KernelError& error) {
    return {.hazard = fmt::format("its rehearsal does not compile ({})", error.what())};
  }
}

class Race {
 public:
  Race(const Stream& stream, const Problem& problem, const TuningSettings& settings)
      : stream_(stream),
        problem_(problem),
        settings_(settings),
        seconds_(problem.candidates.size(), INFINITY),
        writes_(seconds_.size()) {}

  std::optional<Choice> run() {
    try {
      run_heats();
      run_final();
    } catch (const Crowded& crowded) {
      hazard_ = crowded.what();
    }
    const std::size_t winner = std::min_element(seconds_.begin(), seconds_.end()) - seconds_.begin();
    if (std::isinf(seconds_[winner])) return give_up();
    steps_done_ = 2 * seconds_.size();
    report(Step::Chosen, winner);
    return Choice{winner, Choice::Origin::Measured, seconds_};
  }

 private:
  bool is_on_cpu() const { return stream_.device().kind() == Device::Kind::Cpu; }
  double elapsed() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

  bool is_out_of_time() const {
    const bool has_winner =
        std::any_of(seconds_.begin(), seconds_.end(), [](double time) { return !std::isinf(time); });
    return is_on_cpu() && has_winner && elapsed() > settings_.cpu_seconds;
  }

  /// Compilers would disturb a timing on the CPU, and must not use up its time, so there the two alternate.
  void run_heats() {
    const std::size_t size = seconds_.size();
    const std::size_t batch = is_on_cpu() ? runtime::parallel_jobs() : size;
    for (std::size_t first = 0; first < size && !is_out_of_time(); first += batch) {
      for (const std::size_t index : compile(first, std::min(batch, size - first))) {
        if (is_out_of_time()) return;
        run_heat(index);
      }
    }
  }

  /// Returns those that compiled, in order.
  std::vector<std::size_t> compile(std::size_t first, std::size_t size) {
    std::vector<std::exception_ptr> failures(size);
    std::vector<std::size_t> compiled;
    const auto prepare = [&, context = &runtime::current_context()](std::size_t i) {
      const runtime::Override callers(runtime::this_thread.context, context);
      const Candidate& candidate = problem_.candidates[first + i];
      failures[i] = try_to_prepare(candidate);
      if (!failures[i] && settings_.save_buffers && candidate.writes) writes_[first + i] = writes_of(candidate);
    };
    runtime::in_parallel(size, prepare, [&](std::size_t i) {
      ++steps_done_;
      if (failures[i]) return rule_out(first + i, failures[i]);
      compiled.push_back(first + i);
      report(Step::Compiled, first + i);
    });
    std::sort(compiled.begin(), compiled.end());
    return compiled;
  }

  void rule_out(std::size_t index, const std::exception_ptr& failure) {
    ++steps_done_;
    if (!first_failure_ || index < first_failed_) std::tie(first_failed_, first_failure_) = std::pair(index, failure);
    try {
      std::rethrow_exception(failure);
    } catch (const KernelError& error) {
      report(Step::Skipped, index, error.what());
    }
  }

  void run_heat(std::size_t index) {
    ++steps_done_;
    if (std::string hazard = protect_buffers(writes_[index]); !hazard.empty()) {
      report(Step::Skipped, index, hazard);
      hazard_ = std::move(hazard);
      return;
    }
    const double first = time(index, 1).front();
    // The first run of all also starts threads and touches fresh pages, so it never counts.
    const int repeats = first < kLongRunSeconds ? kHeatRuns : (has_run_ ? 0 : 1);
    seconds_[index] = repeats == 0 ? first : median(time(index, repeats));
    has_run_ = true;
    report(Step::Timed, index);
  }

  /// Returns why that cannot be done, or "".
  std::string protect_buffers(const Writes& writes) {
    if (!writes.hazard.empty()) return writes.hazard;
    try {
      backup_.cover(problem_.restored);
      if (settings_.save_buffers) backup_.cover(problem_.written);
      backup_.cover(writes.regions);
    } catch (const BackendError& error) {
      return fmt::format("there is no room to save its buffers ({})", error.what());
    }
    return "";
  }

  /// Every run starts from the caller's data, since a kernel may count, lock or index by what it wrote.
  std::vector<double> time(std::size_t index, int runs) {
    const Candidate& candidate = problem_.candidates[index];
    if (!flush_) flush_ = flush_for(stream_);
    const auto before = [&] {
      backup_.restore();
      clear(stream_, problem_.zeroed);
      if (candidate.before_run) candidate.before_run();
      (*flush_)();
    };
    // Another thread's launch may use the same buffers. It must neither see these runs nor be undone with them.
    std::optional<SoleLauncher> alone;
    if (!backup_.is_empty() || writes_[index].is_rehearsed) alone.emplace();
    backup_.save();
    try {
      std::vector<double> seconds = runtime::time_runs(stream_, runs, before, candidate.run);
      backup_.restore();
      stream_.synchronize();
      return seconds;
    } catch (...) {
      restore_after_failure();
      throw;
    }
  }

  std::vector<std::size_t> finalists() const {
    const double best = *std::min_element(seconds_.begin(), seconds_.end());
    std::vector<std::size_t> close;
    for (std::size_t index = 0; index < seconds_.size() && best < kLongRunSeconds; ++index) {
      if (seconds_[index] <= best * kFinalistMargin) close.push_back(index);
    }
    std::stable_sort(close.begin(), close.end(),
                     [&](std::size_t a, std::size_t b) { return seconds_[a] < seconds_[b]; });
    close.resize(std::min(close.size(), kMaxFinalists));
    return close;
  }

  void run_final() {
    const std::vector<std::size_t> close = finalists();
    if (close.size() < 2 || is_out_of_time()) return;
    const auto runs =
        static_cast<int>(std::clamp(kTurnSeconds / std::max(seconds_[close[0]], 1e-9), 1.0, kMaxTurnRuns));
    std::vector<std::vector<double>> times(close.size());
    for (int round = 0; round < kFinalRounds; ++round) {
      for (std::size_t turn = 0; turn < close.size(); ++turn) {
        const std::size_t place = round % 2 == 0 ? turn : close.size() - 1 - turn;
        for (const double seconds : time(close[place], runs)) times[place].push_back(seconds);
      }
    }
    // Scaled to the speed of the heats, so that a slower clock cannot hand the win to one that was left behind there.
    std::vector<double> medians;
    for (const std::vector<double>& own : times) medians.push_back(median(own));
    const double scale = std::min(1.0, seconds_[close[0]] / *std::min_element(medians.begin(), medians.end()));
    for (std::size_t place = 0; place < close.size(); ++place) seconds_[close[place]] = medians[place] * scale;
  }

  std::optional<Choice> give_up() const {
    if (hazard_.empty()) std::rethrow_exception(first_failure_);
    warn(fmt::format(
        "{} is not tuned, because {}. If it may run many times on the same data, set TILEWRIGHT_TUNING_SAVE_BUFFERS=0",
        problem_.subject.kernel, hazard_));
    return std::nullopt;
  }

  void restore_after_failure() const noexcept {
    try {
      backup_.restore();
      stream_.synchronize();
    } catch (...) {
      // The device has failed, which the exception that is on its way already tells.
    }
  }

  void report(Step step, std::size_t index, std::string_view reason = {}) const {
    if (!settings_.progress) return;
    settings_.progress({step, problem_.subject.kernel, problem_.subject.key, problem_.candidates[index].name, reason,
                        std::isinf(seconds_[index]) ? 0 : seconds_[index],
                        static_cast<double>(steps_done_) / static_cast<double>(2 * seconds_.size()), elapsed()});
  }

  const Stream& stream_;
  const Problem& problem_;
  const TuningSettings& settings_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Backup backup_{stream_};
  std::optional<runtime::CacheFlush> flush_;  ///< Made after the backup, which has the first claim on memory.
  std::vector<double> seconds_;
  std::vector<Writes> writes_;
  std::size_t steps_done_ = 0;  ///< Of two for each candidate.
  bool has_run_ = false;
  std::string hazard_;
  std::exception_ptr first_failure_;
  std::size_t first_failed_ = 0;
};

}  // namespace

std::exception_ptr try_to_prepare(const Candidate& candidate) {
  try {
    if (candidate.prepare) candidate.prepare();
  } catch (const KernelError&) {
    return std::current_exception();
  } catch (const runtime::Unprepared&) {
    return std::current_exception();
  }
  return nullptr;
}

std::optional<Choice> race(const Stream& stream, const Problem& problem, const TuningSettings& settings) {
  // Earlier launches still get to print.
  stream.synchronize();
  const runtime::MutedPrints muted;
  return Race(stream, problem, settings).run();
}

}  // namespace tw::tuning
