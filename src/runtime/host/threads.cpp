#include "runtime/host/threads.hpp"

#include <omp.h>
#include <pthread.h>

#include <latch>
#include <thread>

#include "runtime/host/cpu_quota.hpp"
#include "support/bits.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace tw::runtime {
namespace {

/// Whether the kernel has marked this process as forked with no exec since: PF_FORKNOEXEC, among the flags of its
/// status.
bool was_forked() {
  constexpr unsigned kForkedWithoutExec = 0x40;
  constexpr std::size_t kFlagsAfterName = 7;
  const std::string status = read_file("/proc/self/stat").value_or("");
  const auto fields = split(std::string_view(status).substr(status.rfind(')') + 1), ' ');
  return fields.size() > kFlagsAfterName &&
         (parse_number<unsigned>(fields[kFlagsAfterName]).value_or(0) & kForkedWithoutExec) != 0;
}

/// OpenMP's threads do not survive a fork, and a child that asked for them would wait for ever. The host may have
/// started them itself, even before this library was loaded.
bool is_forked_child = was_forked();
[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });

int quota() {
  static const int cores = cpu_quota().value_or(INT32_MAX);
  return cores;
}

int most_threads() {
  static const int threads = environment("OMP_NUM_THREADS").empty() ? quota() : INT32_MAX;
  return threads;
}

/// How many more could live at once.
int try_threads(int wanted) {
  std::latch tried(1);
  std::vector<std::jthread> threads;
  try {
    while (count(threads) < wanted) threads.emplace_back([&] { tried.wait(); });
  } catch (const std::exception&) {
    // Those that have started are the answer.
  }
  tried.count_down();
  return count(threads);
}

}  // namespace

int usable_cores() { return std::min(omp_get_num_procs(), quota()); }

int cpu_threads() {
  return is_forked_child || omp_in_parallel() != 0 ? 1 : std::min(omp_get_max_threads(), most_threads());
}

bool can_use_whole_team() { return omp_get_max_threads() <= most_threads(); }

int startable_cpu_threads() {
  // Each calling thread has a team of its own, which OpenMP keeps.
  thread_local int asked = 1;
  thread_local int granted = 1;
  const int wanted = cpu_threads();
  if (wanted > asked) {
    const int more = try_threads(wanted - granted);
    // Near the limit it takes half, since the host needs room too, and a thread that has ended counts for a moment.
    granted += granted + more == wanted ? more : more / 2;
    asked = wanted;
  }
  return std::min(wanted, granted);
}

}  // namespace tw::runtime
