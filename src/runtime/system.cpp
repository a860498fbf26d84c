#include "runtime/system.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <ftw.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <system_error>

#include "tilewright/error.hpp"

namespace tw::runtime {

std::string environment(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

bool environment_switch(const char* name, bool if_unset) {
  const std::string text = environment(name);
  if (text.empty()) return if_unset;
  if (text == "0" || text == "off" || text == "false") return false;
  if (text == "1" || text == "on" || text == "true") return true;
  throw CallError(fmt::format("{} is '{}', but must be 0 or 1", name, text));
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (true) {
    const std::size_t end = text.find(separator);
    parts.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

bool has_extension(std::string_view path, std::string_view extension) {
  const auto is_same = [](char given, char wanted) {
    return given == wanted || (wanted != '.' && given == (wanted & ~32));
  };
  return path.size() >= extension.size() &&
         std::ranges::equal(path.substr(path.size() - extension.size()), extension, is_same);
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

std::string last_system_error() { return std::generic_category().message(errno); }

Descriptor::~Descriptor() {
  const int error = errno;
  if (number_ >= 0) close(number_);
  errno = error;
}

std::optional<std::string> read_all(const Descriptor& file, std::size_t limit) {
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) return std::nullopt;
  // A pipe has no size, so the size is only a first guess.
  std::string bytes(std::min(static_cast<std::size_t>(status.st_size), limit) + 1, '\0');
  std::size_t used = 0;
  while (used <= limit) {
    if (used == bytes.size()) bytes.resize(2 * used + 4096);
    const ssize_t got = read(file.get(), bytes.data() + used, bytes.size() - used);
    if (got < 0 && errno != EINTR) return std::nullopt;
    if (got > 0) used += got;
    if (got == 0) {
      bytes.resize(used);
      return bytes;
    }
  }
  errno = EFBIG;
  return std::nullopt;
}

std::optional<std::string> read_file(const std::string& path, std::size_t limit) {
  return read_all(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)), limit);
}

bool write_all(const Descriptor& file, std::string_view bytes) {
  if (!file) return false;
  while (!bytes.empty()) {
    const ssize_t wrote = write(file.get(), bytes.data(), bytes.size());
    if (wrote < 0 && errno != EINTR) return false;
    if (wrote > 0) bytes.remove_prefix(wrote);
  }
  return true;
}

bool write_file(const std::string& path, std::string_view bytes) {
  return write_all(Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)), bytes);
}

bool make_private_folders(const std::string& path) {
  if (mkdir(path.c_str(), 0700) == 0 || errno == EEXIST) return true;
  const std::size_t slash = path.rfind('/');
  if (errno != ENOENT || slash == std::string::npos || slash == 0) return false;
  return make_private_folders(path.substr(0, slash)) && (mkdir(path.c_str(), 0700) == 0 || errno == EEXIST);
}

bool replace_file(const std::string& path, std::string_view bytes, unsigned permissions) {
  std::string draft = path + ".XXXXXX";
  const Descriptor file(mkostemp(draft.data(), O_CLOEXEC));
  if (!file) return false;
  if (write_all(file, bytes) && fchmod(file.get(), permissions) == 0 && rename(draft.c_str(), path.c_str()) == 0)
    return true;
  const int error = errno;
  unlink(draft.c_str());
  errno = error;
  return false;
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  DIR* folder = opendir(path.c_str());
  if (folder == nullptr) return names;
  while (const dirent* entry = readdir(folder)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  closedir(folder);
  return names;
}

TemporaryFolder::TemporaryFolder() {
  for (const std::string& parent : {environment("TMPDIR"), std::string("/tmp")}) {
    path_ = parent + "/tilewright-XXXXXX";
    if (parent.starts_with('/') && mkdtemp(path_.data()) != nullptr) return;
  }
  throw BackendError(fmt::format("cannot make a temporary folder: {}; set TMPDIR to a folder that can be written",
                                 last_system_error()));
}

TemporaryFolder::~TemporaryFolder() {
  constexpr int kOpenFolders = 8;
  const auto remove_one = [](const char* path, const struct stat*, int, FTW*) { return remove(path); };
  nftw(path_.c_str(), remove_one, kOpenFolders, FTW_DEPTH | FTW_PHYS);
}

int run_program(const std::vector<std::string>& command, const std::string& output_path,
                const std::string& error_path) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);

  constexpr int kWrite = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output_path.c_str(), kWrite, 0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, error_path.c_str(), kWrite, 0600);
  // A compiler driver cannot wait for its own children if it inherits an ignored SIGCHLD.
  sigset_t restored;
  sigemptyset(&restored);
  sigaddset(&restored, SIGCHLD);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &restored);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
  pid_t child = 0;
  const int error = posix_spawn(&child, words[0], &actions, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw BackendError(fmt::format("cannot run {}: {}", command[0], std::generic_category().message(error)));
  }

  // Where the host reaps children itself the status is lost, and stays 0: callers check the program's products.
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace tw::runtime
