#include "entry.hpp"

#include <sys/stat.h>

#include <cerrno>

#include "passes/pipeline.hpp"

namespace {

thread_local bool hides_files = false;

}  // namespace

void tw::libfuzzer::run_passes(const ir::Function& function) { passes::optimize(passes::finish(function)); }

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker and libFuzzer fix these names.
extern "C" int __real_stat(const char* path, struct stat* status);

/// An #include or an import finds nothing on disk, so the input alone decides what happens.
extern "C" int __wrap_stat(const char* path, struct stat* status) {
  if (!hides_files) return __real_stat(path, status);
  errno = ENOENT;
  return -1;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  hides_files = true;
  try {
    tw::libfuzzer::try_input({data, size});
  } catch (const tw::KernelError&) {
  } catch (const tw::CallError&) {
  }
  hides_files = false;
  return 0;
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
