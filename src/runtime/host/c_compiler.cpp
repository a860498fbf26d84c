#include "runtime/host/c_compiler.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "runtime/report.hpp"
#include "runtime/system.hpp"

namespace tw::runtime {
namespace {

bool is_program(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && access(path.c_str(), X_OK) == 0;
}

std::string find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return is_program(name) ? name : "";
  const std::string folders = environment("PATH");
  for (const std::string_view folder : split(folders, ':')) {
    std::string path = fmt::format("{}/{}", folder, name);
    if (!folder.empty() && is_program(path)) return path;
  }
  return "";
}

}  // namespace

std::string find_c_compiler() {
  if (const std::string named = environment("TILEWRIGHT_CC"); !named.empty()) return find_program(named);
  for (const char* name : {"cc", "gcc", "clang"}) {
    if (std::string path = find_program(name); !path.empty()) return path;
  }
  return "";
}

std::string c_compiler_advice() {
  const std::string named = environment("TILEWRIGHT_CC");
  if (named.empty()) return "install gcc or clang, or set TILEWRIGHT_CC";
  return fmt::format("TILEWRIGHT_CC is '{}', but must be a program's name or path, with no options", named);
}

std::string c_compiler_identity() {
  const std::string path = find_c_compiler();
  struct stat status {};
  stat(path.c_str(), &status);
  return fmt::format("{} {} {}", path, status.st_size, status.st_mtime);
}

std::string compile_c(const std::string& source, const std::vector<std::string>& flags) {
  const std::string compiler = find_c_compiler();
  if (compiler.empty()) throw BackendError("no C compiler was found: " + c_compiler_advice());
  const TemporaryFolder folder;
  if (!write_file(folder / "kernel.c", source)) {
    throw BackendError(fmt::format("cannot write to {}: {}", folder.path(), last_system_error()));
  }
  std::vector<std::string> command = {compiler, "-o", folder / "kernel.so", folder / "kernel.c"};
  command.insert(command.end(), flags.begin(), flags.end());
  const int status = run_program(command, folder / "log", folder / "log");
  std::optional<std::string> binary = read_file(folder / "kernel.so");
  if (status != 0 || !binary) {
    throw BackendError(fmt::format("{} failed on the generated code, with status {}:\n{}", compiler, status,
                                   read_file(folder / "log").value_or("")));
  }
  return std::move(*binary);
}

}  // namespace tw::runtime
