#include "runtime/cache/upkeep.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <ctime>

#include "support/bits.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/report.hpp"

namespace tw::runtime {
namespace {

constexpr std::int64_t kBlockBytes = 4096;
constexpr std::size_t kHashDigits = 16;
/// A draft of this age was left by a process that was killed.
constexpr std::time_t kAbandonedSeconds = 3600;

/// Its length is the number of blocks in use, so processes add to it with no lock, and a store lists no folder.
std::string tally_path(const std::string& folder) { return folder + "/tally"; }

bool starts_with_hash(std::string_view name) {
  return name.size() >= kHashDigits && name.substr(0, kHashDigits).find_first_not_of("0123456789abcdef") == name.npos;
}

struct File {
  std::string path;
  std::int64_t bytes;
  std::pair<std::time_t, long> used;
  bool is_draft;
};

void add_files_of(const std::string& program, std::vector<File>& files) {
  for (const std::string& name : list_folder(program)) {
    if (!starts_with_hash(name)) continue;
    const std::string_view ending = std::string_view(name).substr(kHashDigits);
    const bool is_draft = ending.starts_with(".entry.") && ending.size() == std::string_view(".entry.XXXXXX").size();
    std::string path = program + '/' + name;
    struct stat status {};
    if ((ending != ".entry" && !is_draft) || lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    files.push_back({std::move(path),
                     round_up<std::int64_t>(status.st_size, kBlockBytes),
                     {status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
                     is_draft});
  }
}

std::vector<File> files_in(const std::string& folder) {
  std::vector<File> files;
  for (const std::string& name : list_folder(folder)) {
    const std::string program = folder + '/' + name;
    struct stat status {};
    const bool is_ours = name.size() == kHashDigits && starts_with_hash(name) && lstat(program.c_str(), &status) == 0 &&
                         S_ISDIR(status.st_mode);
    if (is_ours) add_files_of(program, files);
  }
  return files;
}

CacheUsage usage_of(const std::vector<File>& files) {
  CacheUsage usage;
  for (const File& file : files) {
    usage.entries += file.is_draft ? 0 : 1;
    usage.bytes += file.bytes;
  }
  return usage;
}

Descriptor open_tally(const std::string& folder) {
  return Descriptor(
      open(tally_path(folder).c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600));
}

}  // namespace

std::int64_t cache_limit() {
  const std::string text = environment("TILEWRIGHT_CACHE_SIZE");
  if (text.empty()) return std::int64_t{1} << 30;
  const std::size_t unit = std::string_view("KMGT").find(static_cast<char>(std::toupper(text.back())));
  const int shift = unit == std::string_view::npos ? 0 : 10 * (1 + static_cast<int>(unit));
  const auto number = parse_number<std::int64_t>(std::string_view(text).substr(0, text.size() - (shift > 0 ? 1 : 0)));
  if (!number || *number < 0 || *number > INT64_MAX >> shift) {
    refuse("TILEWRIGHT_CACHE_SIZE is '{}', but must be a number of bytes, such as 0, 500M or 2G", text);
  }
  return *number << shift;
}

std::string entries_folder(const std::string& root) {
  if (root.empty()) return "";
  const std::string folder = root + "/v1";
  struct stat status {};
  if (lstat(folder.c_str(), &status) != 0) return folder;
  const bool is_private =
      S_ISDIR(status.st_mode) && status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  return is_private ? folder : "";
}

CacheUsage cache_usage(const std::string& root) { return usage_of(files_in(entries_folder(root))); }

CacheUsage trim_cache(const std::string& root, std::int64_t bytes) {
  const std::string folder = entries_folder(root);
  if (folder.empty()) return {};
  std::vector<File> files = files_in(folder);
  std::ranges::sort(files, {}, &File::used);
  std::int64_t excess = usage_of(files).bytes - bytes;
  const std::time_t now = std::time(nullptr);
  std::erase_if(files, [&](const File& file) {
    const bool is_abandoned = file.is_draft && now - file.used.first > kAbandonedSeconds;
    if (bytes > 0 && !is_abandoned && (excess <= 0 || file.is_draft)) return false;
    if (unlink(file.path.c_str()) != 0 && errno != ENOENT) return false;
    rmdir(file.path.substr(0, file.path.rfind('/')).c_str());
    excess -= file.bytes;
    return true;
  });
  const CacheUsage left = usage_of(files);
  if (ftruncate(open_tally(folder).get(), left.bytes / kBlockBytes) != 0) unlink(tally_path(folder).c_str());
  return left;
}

void count_stored_entry(const std::string& root, std::int64_t bytes) {
  const std::int64_t limit = cache_limit();
  const std::int64_t blocks = ceil_div(bytes, kBlockBytes);
  const Descriptor tally = open_tally(entries_folder(root));
  struct stat status {};
  // A tally that was empty may have been lost, so the files are counted instead.
  const bool is_known =
      write_all(tally, std::string(blocks, '\0')) && fstat(tally.get(), &status) == 0 && status.st_size > blocks;
  if (!is_known && trim_cache(root, limit).bytes <= limit) return;
  // Making some room keeps the next stores from trimming again.
  if (status.st_size * kBlockBytes > limit) trim_cache(root, limit - limit / 8);
}

}  // namespace tw::runtime
