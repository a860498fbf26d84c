// The results of a sweep, apart from how they are shown.
#pragma once

#include <map>
#include <span>

#include "profile/problem.hpp"

namespace tw::profile {

// Providers.
inline constexpr const char* kOurs = "tilewright";
inline constexpr const char* kCublas = "cublas";
inline constexpr const char* kBlas = "blas";

// Dispositions and statuses, as cutlass_profiler spells them.
inline constexpr const char* kPassed = "passed";
inline constexpr const char* kIncorrect = "incorrect";
inline constexpr const char* kFailed = "failed";
inline constexpr const char* kNotRun = "not_run";
inline constexpr const char* kNotVerified = "not_verified";
inline constexpr const char* kInvalidProblem = "invalid_problem";
inline constexpr const char* kNotSupported = "not_supported";
inline constexpr const char* kSuccess = "success";

// The columns of a CSV file around those of the arguments. All but the last four are cutlass_profiler's.
inline constexpr std::array kLeadingColumns = {"Problem",   "Provider",    "OperationKind",
                                               "Operation", "Disposition", "Status"};
inline constexpr std::array kTrailingColumns = {"Bytes",  "Flops", "Flops/Byte", "Runtime", "GB/s",
                                                "GFLOPs", "Ratio", "Roofline",   "Note",    "Library"};

/// One provider on one problem. A figure that was not measured is 0.
struct Row {
  std::int64_t problem = 0;
  std::string provider;
  std::string name;
  std::string label;
  Problem arguments;
  std::string disposition = kNotRun;
  std::string status = kSuccess;
  std::string note;  ///< Why it did not pass.
  double bytes = 0;
  double flops = 0;
  double seconds = 0;
  double ratio = 0;     ///< In a row of ours: the peer's time over ours.
  double roofline = 0;  ///< The least time that the roofs allow, over this one.
  std::string peak;     ///< Which of the roofs' peaks limits its flops, if one does.

  bool is_wrong() const { return disposition == kIncorrect || disposition == kFailed; }
  double per_second(double amount) const { return seconds > 0 ? amount / seconds : 0; }
};

/// The most that the device was seen to do.
struct Roofs {
  std::optional<double> bytes_per_second;
  std::map<std::string, double> flops_per_second;  ///< By the type that is multiplied.

  double share_of(const Row& row) const;
};

struct Report {
  std::string operation;
  std::string device;
  std::string command;
  Assignments tags;
  std::vector<std::string> columns;        ///< The names of the arguments.
  std::vector<std::string> shown_columns;  ///< Those of them that people need to see.
  std::string settings;  ///< Such as "k=64 A=f16:row": what people need to see too, but is the same in all rows.
  std::string peer;      ///< The other provider, if there is one.
  std::map<std::string, std::string> libraries;  ///< By provider: the name and the version of what ran.
  Roofs roofs;
  std::vector<Row> rows;

  /// The operation and its settings.
  std::string title() const { return settings.empty() ? operation : operation + ' ' + settings; }
  std::string library_of(const std::string& provider) const;
  /// ", against" and the peer's library, or "".
  std::string against() const { return peer.empty() ? "" : ", against " + library_of(peer); }
  /// Each begins with our row.
  std::vector<std::span<const Row>> by_problem() const;
  /// Such as "3 passed, 1 incorrect", of our rows, and how they compare with the peer's.
  std::string summary() const;
};

/// "cuBLAS" for "cublas".
std::string title_of(const std::string& provider);

/// With three or more significant digits, and no exponent where it can be helped. 0 gives "".
std::string figure(double value);

}  // namespace tw::profile
