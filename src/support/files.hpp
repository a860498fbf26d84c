// What std::filesystem lacks: permissions at creation, limits on size, and atomic replacement.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tw {

/// What `errno` means.
std::string last_system_error();

/// Owns a file descriptor; a negative one is none.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

// These set `errno` when they fail. A file longer than `limit` is a failure.
std::optional<std::string> read_all(const Descriptor& file, std::size_t limit);
std::optional<std::string> read_file(const std::string& path, std::size_t limit = std::size_t{1} << 30);
bool write_all(const Descriptor& file, std::string_view bytes);
bool write_file(const std::string& path, std::string_view bytes);
/// Readers see the old file or the new one, never a part.
bool replace_file(const std::string& path, std::string_view bytes, unsigned permissions = 0600);
/// With those that lead to it.
bool make_private_folders(const std::string& path);

/// The names in a folder, in no order.
std::vector<std::string> list_folder(const std::string& path);

/// A new private folder, removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + '/' + std::string(name); }

 private:
  std::string path_;
};

}  // namespace tw
