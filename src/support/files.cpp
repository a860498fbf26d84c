#include "support/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "support/process.hpp"
#include "tilewright/error.hpp"

namespace tw {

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
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path, error), end; !error && entry != end; entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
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
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace tw
