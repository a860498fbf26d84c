#include "runtime/messages/launch.hpp"

#include <algorithm>

#include "runtime/messages/log.hpp"
#include "runtime/messages/unheard.hpp"

namespace tw::runtime {
namespace {

class LoggingExecutable final : public Executable {
 public:
  LoggingExecutable(std::unique_ptr<Executable> loaded, Backend& backend, Bits first_site)
      : loaded_(std::move(loaded)), backend_(backend), first_site_(first_site) {}

  void run(const Launch& launch) const override {
    if (Bits* log = backend_.message_log(launch.stream)) {
      watch_log(backend_, launch.stream, log);
      return run_with(launch, log);
    }
    // On the host a launch waits for its kernel, so it delivers the messages too.
    thread_local std::vector<Bits> own(passes::message_log::kWords);
    try {
      run_with(launch, own.data());
    } catch (const Error&) {
      take_failure(own.data());
      deliver(take_prints(own.data()), std::nullopt);
      throw;
    }
    deliver(take_prints(own.data()), take_failure(own.data()));
  }

 private:
  void run_with(Launch launch, const Bits* log) const {
    std::array<Bits, kMaxParameters> arguments;
    Bits* next = std::copy(launch.arguments.begin(), launch.arguments.end(), arguments.data());
    *next++ = reinterpret_cast<Bits>(log);
    *next++ = first_site_;
    launch.arguments = {arguments.data(), next};
    loaded_->run(launch);
  }

  std::unique_ptr<Executable> loaded_;
  Backend& backend_;
  Bits first_site_;
};

}  // namespace

std::unique_ptr<Executable> with_message_log(std::unique_ptr<Executable> loaded, Backend& backend,
                                             const ir::Function& lowered) {
  const Bits first_site = register_sites(lowered);
  if (first_site == 0) return loaded;
  constexpr int kMost = kMaxParameters - passes::kMessageArguments;
  if (count(lowered.params) > kMost) {
    fail_at(lowered.loc, "a kernel that asserts or prints may have {} parameters, not {}", kMost,
            lowered.params.size());
  }
  return std::make_unique<LoggingExecutable>(std::move(loaded), backend, first_site);
}

}  // namespace tw::runtime
