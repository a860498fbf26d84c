#include "runtime/host/c_compiler.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <map>

#include "cpu/compile.hpp"
#include "support/files.hpp"
#include "support/locks.hpp"
#include "support/process.hpp"
#include "support/report.hpp"

namespace tw::runtime {
namespace {

constexpr int kLeastGcc = 12;
constexpr int kLeastClang = 14;

bool is_program(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && access(path.c_str(), X_OK) == 0;
}

/// The first program of that name that `suits`, or "".
std::string find_program(const std::string& name, bool (*suits)(const std::string& path)) {
  if (name.find('/') != std::string::npos) return is_program(name) && suits(name) ? name : "";
  const std::string folders = environment("PATH");
  for (const std::string_view folder : split(folders, ':')) {
    std::string path = fmt::format("{}/{}", folder, name);
    if (!folder.empty() && is_program(path) && suits(path)) return path;
  }
  return "";
}

std::string identity_of(const std::string& path) {
  struct stat status {};
  stat(path.c_str(), &status);
  return fmt::format("{} {} {}", path, status.st_size, status.st_mtime);
}

/// Debian's links end in a name with the version, which saves starting the compiler.
bool is_named_as_new_gcc(const std::string& path) {
  std::error_code error;
  const std::string name = std::filesystem::canonical(path, error).filename();
  const std::size_t at = name.rfind("gcc-");
  return at != std::string::npos && parse_number<int>(name.substr(at + 4)).value_or(0) >= kLeastGcc;
}

/// Empty if the compiler could not be asked. A real compile will then say why.
std::optional<bool> accepts_our_c(const std::string& path) {
  const std::string source = fmt::format(R"(#if defined __clang__ ? __clang_major__ < {} : __GNUC__ < {}
#error too old
#endif
typedef int pair __attribute__((vector_size(8)));
pair swapped(pair x) {{ return __builtin_shufflevector(x, x, 1, 0); }}
)",
                                         kLeastClang, kLeastGcc);
  try {
    const TemporaryFolder folder;
    if (!write_file(folder / "probe.c", source)) return std::nullopt;
    const int status = run_program({path, "-fsyntax-only", folder / "probe.c"}, folder / "log", folder / "log");
    return status < 128 ? std::optional(status == 0) : std::nullopt;
  } catch (const BackendError&) {
    return std::nullopt;
  }
}

bool is_new_enough(const std::string& path) {
  static auto* known = new std::map<std::string, bool>;
  const std::string identity = identity_of(path);
  if (const BriefLock lock(known); known->contains(identity)) return known->at(identity);
  const std::optional<bool> answer = is_named_as_new_gcc(path) ? true : accepts_our_c(path);
  const BriefLock lock(known);
  if (answer) known->emplace(identity, *answer);
  return answer.value_or(true);
}

std::string needed_compilers() { return fmt::format("GCC {} or Clang {}, or later", kLeastGcc, kLeastClang); }

}  // namespace

std::string find_c_compiler() {
  if (const std::string named = environment("TILEWRIGHT_CC"); !named.empty()) {
    return find_program(named, [](const std::string&) { return true; });
  }
  for (const char* name : {"cc", "gcc", "clang"}) {
    if (std::string path = find_program(name, is_new_enough); !path.empty()) return path;
  }
  // A newer compiler that is installed beside the system's own has its version in its name.
  constexpr int kLatestVersion = 40;
  for (const auto& [name, least] : {std::pair("gcc", kLeastGcc), std::pair("clang", kLeastClang)}) {
    for (int version = kLatestVersion; version >= least; --version) {
      if (std::string path = find_program(fmt::format("{}-{}", name, version), is_new_enough); !path.empty())
        return path;
    }
  }
  return "";
}

std::string c_compiler_advice() {
  const std::string named = environment("TILEWRIGHT_CC");
  if (named.empty()) return fmt::format("install gcc or clang ({}), or set TILEWRIGHT_CC", needed_compilers());
  return fmt::format("TILEWRIGHT_CC is '{}', but must be a program's name or path, with no options", named);
}

std::string c_compiler_identity() { return identity_of(find_c_compiler()); }

std::string compile_c(const std::string& source, const std::vector<std::string>& flags) {
  const std::string compiler = find_c_compiler();
  if (compiler.empty()) throw BackendError("no C compiler was found: " + c_compiler_advice());
  const TemporaryFolder folder;
  if (!write_file(folder / "kernel.c", source)) {
    throw BackendError(fmt::format("cannot write to {}: {}", folder.path(), last_system_error()));
  }
  const auto compile = [&](const std::vector<std::string>& more) {
    std::vector<std::string> command = {compiler, "-o", folder / "kernel.so", folder / "kernel.c"};
    command.insert(command.end(), flags.begin(), flags.end());
    command.insert(command.end(), more.begin(), more.end());
    return run_program(command, folder / "log", folder / "log");
  };
  // A compiler may link against an older C library than the one that runs, with no libmvec or only a part of it.
  const bool has_vector_math = source.find(cpu::kVectorMathMacro) != std::string::npos &&
                               compile({fmt::format("-D{}", cpu::kVectorMathMacro), "-lmvec", "-Wl,-z,defs"}) == 0;
  const int status = has_vector_math ? 0 : compile({});
  std::optional<std::string> binary = read_file(folder / "kernel.so");
  if (status != 0 || !binary) {
    const std::string hint = is_new_enough(compiler) ? "" : fmt::format(" (it must be {})", needed_compilers());
    throw BackendError(fmt::format("{} failed on the generated code, with status {}{}:\n{}", compiler, status, hint,
                                   read_file(folder / "log").value_or("")));
  }
  return std::move(*binary);
}

}  // namespace tw::runtime
