// Finds the fastest of several ways to do one job, and remembers it. Kernels, operators and Python all tune through
// this.
#pragma once

#include <optional>

#include "tilewright/kernel.hpp"
#include "tilewright/tuning.hpp"

namespace tw::tuning {

/// Memory of the stream's device.
struct Region {
  std::uintptr_t first_byte = 0;
  std::uintptr_t end_byte = 0;
};

/// From the lowest element to the highest.
Region region_of(const TensorView& tensor);

/// What running a candidate changes.
struct Writes {
  std::vector<Region> regions;
  /// If not empty, why a run cannot be undone or repeated. The candidate is then not timed while buffers are saved.
  std::string hazard;
  bool is_rehearsed = false;  ///< It also writes other memory, with what was there.
};

struct Candidate {
  std::string name;  ///< What is remembered, so it is unique and the same in every process.
  /// Compiles, on any thread, beside other candidates. A KernelError, such as OutOfResources, rules the candidate out.
  std::function<void()> prepare;
  /// Queues the work on the stream. This and the next are called on the thread that tunes, after `prepare`.
  std::function<void()> run;
  std::function<void()> before_run;  ///< Optional, and not timed.
  /// Optional: what it changes beside `Problem::written`. If buffers are saved, it is called as `prepare` is, after it.
  std::function<Writes()> writes;
};

/// What a result is remembered under, with the device's model and the names of the candidates.
struct Subject {
  std::string kernel;  ///< For people.
  std::string
      identity;     ///< Whatever else outdates a result when it changes, such as the source. Only its hash is kept.
  std::string key;  ///< Such as "M=512 N=64 f16".
  std::vector<std::string> other_identities;  ///< Results that are kept under these count too.
};

struct Problem {
  Subject subject;
  std::vector<Candidate> candidates;  ///< The best guess first.
  std::vector<Region> written;        ///< Put back before each run and at the end, unless the saving is off.
  std::vector<Region> restored;       ///< Put back even then.
  std::vector<Region> zeroed;         ///< Cleared before each run, and left so: Triton's `reset_to_zero`.
  bool may_measure = true;            ///< Without it only a remembered result counts.
};

struct Choice {
  enum class Origin {
    Measured,
    Remembered,
    Untimed,      ///< The first that fits, since tuning is off, unsafe, or means nothing on this device.
    Provisional,  ///< A capture or a warm-up has kept something from being done: ask again next time.
  };

  std::size_t index = 0;  ///< That candidate has been prepared.
  Origin origin = Origin::Untimed;
  std::vector<double> seconds;  ///< If Measured, for each candidate; infinite for one that was not timed.
};

/// The remembered winner, or else the measured one. It does not leave the job done: the caller runs the winner. If no
/// candidate compiles, it throws what the first one threw. It allocates and may read a file, so callers keep its
/// answer. Measuring waits for the stream, and for any other thread that is measuring.
Choice choose(const Stream& stream, const Problem& problem);

/// The candidate that launches `call`, which is pinned or has only one configuration. What it writes is found from the
/// kernel's IR. `grid` is called once, before the first run.
Candidate candidate_of(std::string name, const Stream& stream, Call call, GridFunction grid);

/// "BLOCK=128 num_warps=4", or "default" for one that sets nothing.
std::string name_of(const Config& config);

}  // namespace tw::tuning
