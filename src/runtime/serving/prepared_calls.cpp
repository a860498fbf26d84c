#include "runtime/serving/prepared_calls.hpp"

#include <algorithm>

#include "support/locks.hpp"
#include "support/text.hpp"

namespace tw::runtime {
namespace {

/// They only serve messages, so those past the bounds are left out.
constexpr std::size_t kMostSubjects = 1024;
constexpr std::size_t kMostCalls = 64;

std::string value_of(const Detail& detail) { return detail.kind + (detail.sizes.empty() ? "" : " ") + detail.sizes; }

/// Longer numbers are larger.
bool is_smaller(const Details& a, const Details& b) {
  const std::string first = to_string(a);
  const std::string second = to_string(b);
  return std::pair(first.size(), first) < std::pair(second.size(), second);
}

/// Where a name comes several times, its places are paired in order.
std::vector<std::string> differences(const Details& call, Details prepared, bool with_sizes) {
  std::vector<std::string> found;
  for (const Detail& own : call) {
    const auto other = std::ranges::find(prepared, own.name, &Detail::name);
    const bool is_there = other != prepared.end();
    if (!is_there || own.kind != other->kind || (with_sizes && own.sizes != other->sizes)) {
      found.push_back(
          fmt::format("'{}' is {}{}", own.name, value_of(own), is_there ? ", not " + value_of(*other) : ""));
    }
    if (is_there) prepared.erase(other);
  }
  for (const Detail& other : prepared) found.push_back(fmt::format("'{}' is absent", other.name));
  return found;
}

}  // namespace

void PreparedCalls::note(const std::string& subject, Details details) {
  const std::string kinds = join(details, [](const Detail& one) { return one.name + ' ' + one.kind; });
  const BriefLock lock(this);
  if (calls_.size() >= kMostSubjects && !calls_.contains(subject)) return;
  std::map<std::string, Details>& calls = calls_[subject];
  if (calls.size() >= kMostCalls && !calls.contains(kinds)) return;
  // The largest stays, so that a bundle does not depend on the order of its warm-up.
  if (Details& kept = calls[kinds]; is_smaller(kept, details)) kept = std::move(details);
}

PreparedCalls::All PreparedCalls::all() const {
  const BriefLock lock(this);
  return calls_;
}

std::string PreparedCalls::difference(const std::string& subject, const Details& details) const {
  const BriefLock lock(this);
  const auto calls = calls_.find(subject);
  if (calls == calls_.end()) return "";
  const auto distance = [&](const auto& call) {
    return std::pair(differences(details, call.second, false).size(), differences(details, call.second, true).size());
  };
  const Details& closest = std::ranges::min_element(calls->second, {}, distance)->second;
  // Other sizes are seldom the cause while a type or an option differs too.
  std::vector<std::string> found = differences(details, closest, false);
  if (found.empty()) found = differences(details, closest, true);
  return found.empty() ? "" : "unlike in the closest prepared call, " + join(found, std::identity(), "; ");
}

std::string to_string(const Details& details) {
  return join(details, [](const Detail& one) { return fmt::format("'{}' {}", one.name, value_of(one)); });
}

}  // namespace tw::runtime
