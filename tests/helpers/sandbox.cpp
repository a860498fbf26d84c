#include "helpers/sandbox.hpp"

#include <cstdlib>

#include "runtime/program.hpp"

namespace tw::test {

ScopedVariable::ScopedVariable(const char* name, const std::string& value) : name_(name) {
  if (const char* before = std::getenv(name)) before_ = before;
  setenv(name, value.c_str(), 1);
}

ScopedVariable::~ScopedVariable() {
  if (before_) {
    setenv(name_, before_->c_str(), 1);
  } else {
    unsetenv(name_);
  }
}

Sandbox::Sandbox()
    : handler_before_(set_warning_handler([this](std::string_view message) { warnings.emplace_back(message); })),
      compiles_before_(runtime::statistics().compiles),
      disk_hits_before_(runtime::statistics().disk_hits) {
  runtime::forget_unused_programs();
}

Sandbox::~Sandbox() {
  set_warning_handler(handler_before_);
  runtime::forget_unused_programs();
}

std::int64_t Sandbox::compiles() const { return runtime::statistics().compiles - compiles_before_; }
std::int64_t Sandbox::disk_hits() const { return runtime::statistics().disk_hits - disk_hits_before_; }

std::vector<std::string> Sandbox::cache_entries() const {
  const std::string root = folder / "the cache/v1/";
  std::vector<std::string> paths;
  for (const std::string& program : runtime::list_folder(root)) {
    for (const std::string& name : runtime::list_folder(root + program)) paths.push_back(root + program + '/' + name);
  }
  return paths;
}

}  // namespace tw::test
