#include "runtime/messages/unheard.hpp"

#include <pthread.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <utility>

#include "runtime/access.hpp"
#include "runtime/messages/log.hpp"
#include "runtime/plans/capture.hpp"
#include "support/report.hpp"
#include "tilewright/prints.hpp"

namespace tw::runtime {
namespace {

struct Watched {
  Backend* backend;
  void* stream;
  Bits* log;
  Watched* next;
  std::atomic<bool> has_warned = false;  ///< Of the failure that the log holds now.
};

/// A list that only grows, so launches read it with no lock.
std::atomic<Watched*> newest = nullptr;
std::mutex adding;

bool is_watched(const Bits* log) {
  for (const Watched* one = newest.load(); one != nullptr; one = one->next) {
    if (one->log == log) return true;
  }
  return false;
}

void report_as_process_ends() {
  // What the host's handler refers to may be gone by now.
  set_print_handler(nullptr);
  report_at_exit();
}

}  // namespace

void watch_log(Backend& backend, void* stream, Bits* log) {
  if (is_watched(log)) return;
  const std::lock_guard lock(adding);
  if (is_watched(log)) return;
  if (newest == nullptr) {
    // Handlers run in reverse order, so this one comes before that of the driver, which has started already.
    std::atexit(report_as_process_ends);
    // A forked child can reach neither the logs nor the GPU.
    pthread_atfork(nullptr, nullptr, [] { newest = nullptr; });
  }
  newest = new Watched{&backend, stream, log, newest.load()};
}

void report_failures(const Stream& stream) {
  if (stream.device().uses_host_memory()) return;
  for (Watched* one = newest.load(); one != nullptr; one = one->next) {
    if (!has_failure(one->log)) {
      one->has_warned.store(false, std::memory_order_relaxed);
    } else if (one->backend == &backend_of(stream) && one->stream == stream.native() && !is_capturing(stream)) {
      // The log may be emptied only when no kernel writes to it or looks at it.
      stream.synchronize();
    } else if (const auto failure = one->has_warned ? std::nullopt : peek_at_failure(one->log)) {
      one->has_warned = true;
      warn(fmt::format("an earlier kernel on {} has failed: {}", one->backend->traits.name, failure->what()));
    }
  }
}

bool report_at_exit() {
  std::set<Backend*> backends;
  for (const Watched* one = newest.load(); one != nullptr; one = one->next) backends.insert(one->backend);
  bool has_failed = false;
  for (Backend* backend : backends) {
    // Each wait delivers one stream's failure.
    for (bool has_more = true; std::exchange(has_more, false);) {
      try {
        backend->synchronize_all();
      } catch (const KernelError& error) {
        std::fprintf(stderr, "%s\n", error.what());
        has_failed = has_more = true;
      } catch (const BackendError&) {
        // The context is lost, or the host has ended it, and the logs may have gone with it.
      }
    }
  }
  return has_failed;
}

}  // namespace tw::runtime
