#include <algorithm>
#include <filesystem>

#include "front/triton/triton.hpp"
#include "invocation.hpp"
#include "runtime/kernel/bound_program.hpp"
#include "runtime/kernel/kernel_state.hpp"
#include "runtime/kernel/readings.hpp"
#include "support/files.hpp"
#include "support/report.hpp"

namespace tw::tool {
namespace {

namespace fs = std::filesystem;

struct Tally {
  int kernels = 0;
  int helpers = 0;
  int faulty = 0;
  int unreadable = 0;
};

/// A Python file in a folder counts only if it could define a kernel, so that others need not even parse.
bool may_have_kernels(const fs::path& path) {
  if (!has_extension(path.string(), ".py")) return has_extension(path.string(), ".tc");
  const std::optional<std::string> text = read_file(path.string());
  return !text || text->find("jit") != std::string::npos;
}

std::vector<std::string> files_under(const std::string& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return {path};
  std::vector<std::string> files;
  for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end; entry.increment(error)) {
    std::error_code ignored;
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file(ignored) && may_have_kernels(entry->path())) {
      files.push_back(entry->path().string());
    }
  }
  if (error) refuse("cannot read the folder {}: {}", path, error.message());
  std::sort(files.begin(), files.end());
  return files;
}

std::vector<triton::Finding> check_tilec(const Module& module, const std::string& path) {
  std::vector<triton::Finding> findings;
  for (const std::string& name : module.kernel_names()) {
    triton::Finding& finding = findings.emplace_back(triton::Finding{name, path, true});
    try {
      const Kernel kernel = module.kernel(name);
      finding.place = to_string(runtime::BoundProgram(kernel).program().lowered().loc);
    } catch (const KernelError& error) {
      finding.problems.emplace_back(error.what());
    }
  }
  return findings;
}

void check_file(const std::string& path, const KernelRequest& request, Tally& tally) {
  const Module module = Module::load(path, constants_of(request.defines), request.include_dirs);
  const auto& python = runtime::Access::state(module).python;
  triton::DeviceFacts h100 = runtime::facts_of_arch(90);
  h100.multiprocessors = 132;
  for (const triton::Finding& finding : python ? python->for_device(h100).check() : check_tilec(module, path)) {
    ++(finding.is_entry ? tally.kernels : tally.helpers);
    tally.faulty += finding.problems.empty() ? 0 : 1;
    print(fmt::format("{}: {} {}: {}\n", finding.place, finding.is_entry ? "kernel" : "function", finding.kernel,
                      finding.problems.empty() ? "ok" : "unsupported"));
    for (const std::string& notice : finding.notices) warn(notice);
    for (const std::string& problem : finding.problems) fmt::print(stderr, "{}\n", problem);
  }
}

}  // namespace

bool check(const std::vector<std::string>& paths, const KernelRequest& request) {
  Tally tally;
  for (const std::string& path : paths) {
    for (const std::string& file : files_under(path)) {
      try {
        check_file(file, request, tally);
      } catch (const Error& error) {
        ++tally.unreadable;
        fmt::print(stderr, "{}{}\n",
                   dynamic_cast<const KernelError*>(&error) != nullptr ? "" : "error: ", error.what());
      }
    }
  }
  print(fmt::format("kernels: {}, functions that they call: {}, with something unsupported: {}{}\n", tally.kernels,
                    tally.helpers, tally.faulty,
                    tally.unreadable > 0 ? fmt::format(", files not read: {}", tally.unreadable) : ""));
  return tally.faulty == 0 && tally.unreadable == 0;
}

}  // namespace tw::tool
