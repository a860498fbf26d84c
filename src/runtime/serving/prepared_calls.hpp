// What was prepared, in words, so that a miss after the freeze can say what is different about it.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace tw::runtime {

/// One argument or option of a call.
struct Detail {
  std::string name;
  std::string kind;   ///< Such as "f16", or an option's value.
  std::string sizes;  ///< Such as "[4, 781]". Calls that differ only here count as one.

  bool operator==(const Detail&) const = default;
};

using Details = std::vector<Detail>;

/// Threads may share it.
class PreparedCalls {
 public:
  /// By the kernel or operator, and then by the kinds of the details.
  using All = std::map<std::string, std::map<std::string, Details>>;

  void note(const std::string& subject, Details details);
  All all() const;

  /// "unlike in the closest prepared call, 'x' is f16 [4], not f32 [4]". Empty if there is none, or it is the same.
  std::string difference(const std::string& subject, const Details& details) const;

 private:
  All calls_;
};

/// "'x' f16 [4], 'axis' 1".
std::string to_string(const Details& details);

}  // namespace tw::runtime
