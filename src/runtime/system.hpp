// The little that the runtime needs of files and of its environment.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tw::runtime {

/// The variable's value, or "".
std::string environment(const char* name);

/// A variable that is 0 or 1, or else unset. Throws a CallError for any other value.
bool environment_switch(const char* name, bool if_unset);

/// The number that is the whole of `text`.
template <class T>
std::optional<T> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::vector<std::string_view> split(std::string_view text, char separator);

/// Whether a path ends in `extension`, which is in lower case, such as ".py". The path may have it in capitals.
bool has_extension(std::string_view path, std::string_view extension);

/// Without the white space at its ends.
std::string_view trimmed(std::string_view text);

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

/// Runs `command[0]`, a path, with no shell and no input, and with its two outputs going to files, which may be the
/// same. Returns its exit status, or 128 plus the signal that ended it.
int run_program(const std::vector<std::string>& command, const std::string& output_path, const std::string& error_path);

}  // namespace tw::runtime
