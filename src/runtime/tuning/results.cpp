#include "runtime/tuning/results.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmath>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>

#include "runtime/cache/disk_cache.hpp"
#include "runtime/report.hpp"
#include "runtime/system.hpp"

namespace tw::tuning {
namespace {

using Json = nlohmann::ordered_json;
using Results = std::map<ResultKey, Result>;

constexpr int kVersion = 1;
constexpr std::size_t kMaxFileBytes = std::size_t{64} << 20;

std::string text_of(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

/// A line for each result, in order, so that the file can be compared and merged as text.
std::string encode(const Results& results) {
  const auto line = [](const Results::value_type& entry) {
    const auto& [key, result] = entry;
    return text_of({{"kernel", key.kernel},
                    {"device", key.device},
                    {"fingerprint", key.fingerprint},
                    {"key", key.key},
                    {"choice", result.choice},
                    {"microseconds", std::round(result.microseconds * 100) / 100}});
  };
  return fmt::format("{{\"tilewright_tuning\": {}, \"results\": [\n{}\n]}}\n", kVersion,
                     runtime::join(results, line, ",\n"));
}

struct Contents {
  Results results;
  std::string fault;  ///< Why the file cannot be read.
  bool is_damaged = false;
};

Contents decode(std::string_view text) {
  if (runtime::trimmed(text).empty()) return {};
  try {
    const auto file = nlohmann::json::parse(text);
    if (const int version = file.at("tilewright_tuning"); version != kVersion) {
      return {.fault = fmt::format("its format has version {}, and this library reads {}", version, kVersion)};
    }
    Contents contents;
    for (const auto& entry : file.at("results")) {
      const ResultKey key{entry.at("kernel"), entry.at("device"), entry.at("fingerprint"), entry.at("key")};
      contents.results[key] = {entry.at("choice"), entry.value("microseconds", 0.0)};
    }
    return contents;
  } catch (const Json::exception& error) {
    return {.fault = error.what(), .is_damaged = true};
  }
}

class ResultFile {
 public:
  /// One that `is_ours` is part of the cache, and is replaced if it is damaged. A user's file is then left alone.
  ResultFile(std::string path, bool is_ours) : path_(std::move(path)), is_ours_(is_ours) {}

  std::optional<Result> find(const ResultKey& key) {
    if (!known_.contains(key)) refresh();
    const auto found = known_.find(key);
    return found != known_.end() ? std::optional(found->second) : std::nullopt;
  }

  Result add(const ResultKey& key, const Result& result, const std::string& outdated) {
    Result& standing = known_[key] = result;
    if (path_.empty()) return standing;
    if (is_ours_) runtime::make_private_folders(runtime::cache_folder());
    // The file itself is replaced, so the lock is on another. Where locks do not work, a race loses only a result.
    const runtime::Descriptor lock(open((path_ + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
    while (lock && flock(lock.get(), LOCK_EX) != 0 && errno == EINTR) continue;

    Contents contents = read();
    if (!contents.fault.empty() && !(is_ours_ && contents.is_damaged)) return standing;
    const auto [entry, is_new] = contents.results.emplace(key, result);
    if (!is_new && entry->second.choice != outdated) return standing = entry->second;
    entry->second = result;
    if (!write(encode(contents.results))) complain("write", runtime::last_system_error());
    return standing;
  }

  /// What is to be told to the user, once.
  std::string take_warning() { return std::exchange(warning_, {}); }

 private:
  void refresh() {
    struct stat status {};
    if (stat(path_.c_str(), &status) != 0) return;
    const Stamp stamp{status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    if (std::exchange(stamp_, stamp) != stamp) known_.merge(read().results);
  }

  Contents read() {
    struct stat status {};
    if (stat(path_.c_str(), &status) != 0) return {};
    Contents contents{.fault = "it is not a regular file"};
    if (S_ISREG(status.st_mode)) {
      const std::optional<std::string> text = runtime::read_file(path_, kMaxFileBytes);
      contents = text ? decode(*text) : Contents{.fault = runtime::last_system_error()};
    }
    if (!contents.fault.empty()) complain("read", contents.fault);
    return contents;
  }

  /// Readers see the old file or the new one. It keeps its permissions, and a link to it stays a link.
  bool write(std::string_view text) const {
    const runtime::Descriptor file(open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0) return false;
    const std::unique_ptr<char, void (*)(void*)> target(realpath(path_.c_str(), nullptr), std::free);
    return target && runtime::replace_file(target.get(), text, status.st_mode & ACCESSPERMS);
  }

  void complain(std::string_view action, std::string_view cause) {
    if (std::exchange(has_complained_, true)) return;
    warning_ = fmt::format("cannot {} the tuning results in {}: {}", action, path_, cause);
  }

  using Stamp = std::tuple<ino_t, off_t, time_t, long>;

  std::string path_;  ///< Empty when there is no cache.
  bool is_ours_;
  Results known_;
  Stamp stamp_;
  bool has_complained_ = false;
  std::string warning_;
};

std::mutex files_mutex;

ResultFile& file_named(const std::string& named) {
  static auto* files = new std::map<std::string, ResultFile>;
  const std::string folder = runtime::cache_folder();
  const std::string path = !named.empty() || folder.empty() ? named : folder + "/tuning.json";
  return files->try_emplace(path, path, named.empty()).first->second;
}

/// The warning handler is the host's code, so it runs after the lock is released.
template <class Action>
auto with_file(const std::string& named, Action action) {
  std::unique_lock lock(files_mutex);
  ResultFile& file = file_named(named);
  auto answer = action(file);
  const std::string warning = file.take_warning();
  lock.unlock();
  if (!warning.empty()) runtime::warn(warning);
  return answer;
}

}  // namespace

std::optional<Result> recall(const std::string& file, const ResultKey& key) {
  return with_file(file, [&](ResultFile& results) { return results.find(key); });
}

Result remember(const std::string& file, const ResultKey& key, const Result& result, const std::string& outdated) {
  return with_file(file, [&](ResultFile& results) { return results.add(key, result, outdated); });
}

}  // namespace tw::tuning
