#pragma once

#include "profile/operation.hpp"
#include "profile/report/report.hpp"

namespace tw::profile {

/// Puts an operation's problems to the test, on one device.
class Trials {
 public:
  /// `peers` are the providers beside ours.
  Trials(const Operation& operation, const Options& options, Device device, std::vector<std::string> peers);

  /// Our job on imagined operands, or nothing if the problem has a fault. Threads may call it side by side.
  std::optional<Job> rehearse(const Problem& problem) const;

  /// The rows of a problem as far as they are known without running it.
  std::vector<Row> describe(const Problem& problem, std::int64_t number) const;

  /// A row for each provider, ours first. Only those that pass their check are timed. Adds to `roofs` what it measures.
  std::vector<Row> run(const Problem& problem, std::int64_t number, Roofs& roofs) const;

 private:
  std::vector<Row> blank_rows(const Problem& problem, std::int64_t number) const;

  const Operation& operation_;
  const Options& options_;
  Stream stream_;
  std::vector<std::string> providers_;
};

}  // namespace tw::profile
