#include "runtime/tuning/results.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <thread>

#include "runtime/cache/disk_cache.hpp"
#include "support/files.hpp"
#include "support/interrupts.hpp"
#include "support/locks.hpp"
#include "support/report.hpp"

namespace tw::tuning {
namespace {

using Json = nlohmann::ordered_json;
using Table = std::map<ResultKey, Result>;

constexpr int kVersion = 1;
constexpr std::size_t kMaxFileBytes = std::size_t{64} << 20;
constexpr std::size_t kMostOwnResults = 1 << 16;

std::string text_of(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

/// A line for each result, in order, so that the file can be compared and merged as text.
std::string encode(const Table& results) {
  const auto line = [](const Table::value_type& entry) {
    const auto& [key, result] = entry;
    return text_of({{"kernel", key.kernel},
                    {"device", key.device},
                    {"fingerprint", key.fingerprint},
                    {"key", key.key},
                    {"choice", result.choice},
                    {"microseconds", std::round(result.microseconds * 100) / 100}});
  };
  return fmt::format("{{\"tilewright_tuning\": {}, \"results\": [\n{}\n]}}\n", kVersion, join(results, line, ",\n"));
}

struct Contents {
  Table results;
  std::string fault;  ///< Why the file cannot be read.
  bool is_damaged = false;
};

Contents decode(std::string_view text) {
  if (trimmed(text).empty()) return {};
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

/// Returns false if another process holds it for too long, as one does that has been stopped. Where locks do not work,
/// a race loses only a result.
bool take_lock(const Descriptor& lock) {
  constexpr std::chrono::seconds kLongestWait(2);
  const auto deadline = std::chrono::steady_clock::now() + kLongestWait;
  while (lock && flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && (errno == EWOULDBLOCK || errno == EINTR)) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    allow_interrupt();
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

}  // namespace

class ResultFile {
 public:
  /// One that `is_ours` is part of the cache, and is replaced if it is damaged. A user's file is then left alone.
  ResultFile(std::string path, bool is_ours) : path_(std::move(path)), is_ours_(is_ours) {}

  std::optional<Result> find(const ResultKey& key) const {
    if (const std::optional<Result> found = known(key)) return found;
    struct stat status {};
    if (stat(path_.c_str(), &status) != 0) return std::nullopt;
    const Stamp stamp{status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
    if (const BriefLock lock(this); stamp == stamp_) return std::nullopt;
    Table stored = read().results;
    {
      const BriefLock lock(this);
      stamp_ = stamp;
      stored_.swap(stored);
    }
    return known(key);
  }

  Result add(const ResultKey& key, const Result& result, const std::string& outdated) const {
    const Result standing = path_.empty() ? result : store(key, result, outdated);
    own_.keep(memo_key(key), std::make_shared<const Result>(standing));
    return standing;
  }

 private:
  using Stamp = std::tuple<ino_t, off_t, time_t, long>;

  static runtime::Key memo_key(const ResultKey& key) {
    runtime::Key made;
    for (const std::string& part : {key.kernel, key.device, key.fingerprint, key.key}) made.add_text(part);
    return made;
  }

  std::optional<Result> known(const ResultKey& key) const {
    if (const auto own = own_.find(memo_key(key))) return *own;
    const BriefLock lock(this);
    const auto found = stored_.find(key);
    return found != stored_.end() ? std::optional(found->second) : std::nullopt;
  }

  Result store(const ResultKey& key, const Result& result, const std::string& outdated) const {
    if (is_ours_) make_private_folders(runtime::cache_folder());
    // The file itself is replaced, so the lock is on another.
    const Descriptor lock(open((path_ + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
    if (!take_lock(lock)) {
      const BriefLock guard(this);
      if (unsaved_.size() < kMostOwnResults) unsaved_[key] = result;
    } else {
      // A forked child shares the descriptor, so closing it might not let go.
      const std::unique_ptr<const Descriptor, void (*)(const Descriptor*)> held(
          &lock, [](const Descriptor* taken) { flock(taken->get(), LOCK_UN); });
      return merge(key, result, outdated);
    }
    complain("write", fmt::format("another process holds {}.lock", path_));
    return result;
  }

  Result merge(const ResultKey& key, const Result& result, const std::string& outdated) const {
    Contents contents = read();
    if (!contents.fault.empty() && !(is_ours_ && contents.is_damaged)) return result;
    const auto [entry, is_new] = contents.results.emplace(key, result);
    if (!is_new && entry->second.choice != outdated) return entry->second;
    entry->second = result;
    {
      const BriefLock lock(this);
      contents.results.merge(std::exchange(unsaved_, {}));
    }
    if (!write(encode(contents.results))) complain("write", last_system_error());
    return result;
  }

  Contents read() const {
    struct stat status {};
    if (stat(path_.c_str(), &status) != 0) return {};
    Contents contents{.fault = "it is not a regular file"};
    if (S_ISREG(status.st_mode)) {
      const std::optional<std::string> text = read_file(path_, kMaxFileBytes);
      contents = text ? decode(*text) : Contents{.fault = last_system_error()};
    }
    if (!contents.fault.empty()) complain("read", contents.fault);
    return contents;
  }

  /// Readers see the old file or the new one. It keeps its permissions, and a link to it stays a link.
  bool write(std::string_view text) const {
    const Descriptor file(open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0) return false;
    std::error_code error;
    const std::string target = std::filesystem::canonical(path_, error);
    return !error && replace_file(target, text, status.st_mode & ACCESSPERMS);
  }

  void complain(std::string_view action, std::string_view cause) const {
    if (!has_complained_.test_and_set())
      warn(fmt::format("cannot {} the tuning results in {}: {}", action, path_, cause));
  }

  const std::string path_;  ///< Empty when there is no cache.
  const bool is_ours_;
  mutable runtime::Memo<Result> own_{kMostOwnResults};  ///< What this context has measured.
  mutable std::atomic_flag has_complained_;

  // A BriefLock guards these.
  mutable Table stored_;  ///< The file as it was at `stamp_`.
  mutable Stamp stamp_;
  mutable Table unsaved_;  ///< Those that met a held lock, for the next write.
};

std::shared_ptr<const ResultFile> Results::file_named(const std::string& named) {
  const std::string folder = runtime::cache_folder();
  const std::string path = !named.empty() || folder.empty() ? named : folder + "/tuning.json";
  runtime::Key key;
  key.add_text(path);
  const auto found = files_.find(key);
  return found ? found : files_.keep(key, std::make_shared<const ResultFile>(path, named.empty()));
}

std::optional<Result> Results::recall(const std::string& file, const ResultKey& key) {
  return file_named(file)->find(key);
}

Result Results::remember(const std::string& file, const ResultKey& key, const Result& result,
                         const std::string& outdated) {
  return file_named(file)->add(key, result, outdated);
}

}  // namespace tw::tuning
