#include "helpers/exported.hpp"

#include <dlfcn.h>

#include <stdexcept>

#include "support/process.hpp"

namespace tw::test {

Exported::Exported(const std::string& tool, const std::string& words) {
  const std::string script = R"("$1" compile )" + words + R"( --emit aot --name k -o "$2/the kernel.c" && cd "$2" &&
      cc -std=c99 -Wall -Wextra -Wpedantic -Werror -fopenmp -shared -fPIC "the kernel.c" -o k.so -ldl)";
  if (run_program({"/bin/sh", "-c", script, "sh", tool, folder_.path()}, folder_ / "log", folder_ / "log") != 0) {
    throw std::runtime_error(read_file(folder_ / "log").value());
  }
  library_ = dlopen((folder_ / "k.so").c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library_ == nullptr) throw std::runtime_error(dlerror());
}

Exported::~Exported() {
  unload();
  dlclose(library_);
}

void* Exported::symbol(const char* name) const { return dlsym(library_, name); }

std::string Exported::outcome(int status) const {
  return status == 0 ? "" : std::to_string(status) + ": " + reinterpret_cast<const char* (*)()>(symbol("k_error"))();
}

}  // namespace tw::test
