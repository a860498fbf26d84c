// The winners that are known: those of this process, and those in a JSON file that other processes may share.
#pragma once

#include <optional>
#include <string>
#include <tuple>

#include "runtime/context/memo.hpp"

namespace tw::tuning {

struct ResultKey {
  std::string kernel;
  std::string device;
  std::string fingerprint;  ///< A hash of the kernel's identity and of the names of its candidates.
  std::string key;

  bool operator<(const ResultKey& other) const {
    return std::tie(kernel, device, fingerprint, key) <
           std::tie(other.kernel, other.device, other.fingerprint, other.key);
  }
};

struct Result {
  std::string choice;
  double microseconds = 0;
};

class ResultFile;

/// `file` is as in TuningSettings. A file that cannot be used causes one warning, and never an exception. Threads may
/// share it.
class Results {
 public:
  std::optional<Result> recall(const std::string& file, const ResultKey& key);

  /// Returns the result that now stands. If another process has stored one meanwhile, that prevails, so that processes
  /// which tune side by side agree; but not if its choice is `outdated`.
  Result remember(const std::string& file, const ResultKey& key, const Result& result, const std::string& outdated);

 private:
  std::shared_ptr<const ResultFile> file_named(const std::string& named);

  static constexpr std::size_t kMostFiles = 8;
  runtime::Memo<ResultFile> files_{kMostFiles};
};

}  // namespace tw::tuning
