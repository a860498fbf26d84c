#include "stray_access.hpp"

#include <unistd.h>

#include <atomic>
#include <string_view>

namespace tw::tool {
namespace {

void report(int /*signal*/) {
  static constexpr std::string_view kMessage =
      "error: the kernel touched memory outside its buffers; check its masks, the sizes and strides, and --grid, "
      "or find the access with --checked\n";
  // Several threads may fault together. One speaks, and its exit ends the others.
  static std::atomic_flag is_reported;
  while (is_reported.test_and_set()) pause();
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(1);
}

}  // namespace

StrayAccessReport::StrayAccessReport() {
  struct sigaction action {};
  action.sa_handler = report;
  sigaction(SIGSEGV, &action, &previous_);
}

StrayAccessReport::~StrayAccessReport() { sigaction(SIGSEGV, &previous_, nullptr); }

}  // namespace tw::tool
