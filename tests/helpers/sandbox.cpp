#include "helpers/sandbox.hpp"

#include <cstdlib>

#include "runtime/compile/program.hpp"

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
    : handler_before_(set_warning_handler([this](std::string_view message) { warnings.emplace_back(message); })) {}

Sandbox::~Sandbox() { set_warning_handler(handler_before_); }

void Sandbox::restart() {
  compiles_ = compiles();
  disk_hits_ = disk_hits();
  scope_.reset();
  scope_.emplace(context_ = Context());
}

std::int64_t Sandbox::compiles() const { return compiles_ + runtime::current_context().compiles; }
std::int64_t Sandbox::disk_hits() const { return disk_hits_ + runtime::current_context().disk_hits; }

std::vector<std::string> Sandbox::cache_entries() const {
  const std::string root = folder / "the cache/v1/";
  std::vector<std::string> paths;
  for (const std::string& program : list_folder(root)) {
    for (const std::string& name : list_folder(root + program)) paths.push_back(root + program + '/' + name);
  }
  return paths;
}

}  // namespace tw::test
