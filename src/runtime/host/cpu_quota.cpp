#include "runtime/host/cpu_quota.hpp"

#include <algorithm>
#include <filesystem>

#include "support/files.hpp"
#include "support/text.hpp"

namespace tw::runtime {
namespace {

using std::filesystem::path;

bool lists_cpu(std::string_view names) { return std::ranges::count(split(names, ','), "cpu") > 0; }

/// Version 2 has both numbers in one file. No limit is "max" there, and -1 in version 1.
std::optional<int> quota_in(const path& folder) {
  const auto word = [&](const char* file) { return std::string(trimmed(read_file(folder / file).value_or(""))); };
  std::string text = word("cpu.max");
  if (text.empty()) text = word("cpu.cfs_quota_us") + ' ' + word("cpu.cfs_period_us");
  const std::vector<std::string_view> numbers = split(text, ' ');
  if (numbers.size() != 2) return std::nullopt;
  const std::int64_t quota = parse_number<std::int64_t>(numbers[0]).value_or(0);
  const std::int64_t period = parse_number<std::int64_t>(numbers[1]).value_or(0);
  if (quota <= 0 || period <= 0) return std::nullopt;
  return std::min<std::int64_t>((quota - 1) / period + 1, INT32_MAX);
}

/// From lines of "number:controllers:path". Version 2 names no controllers.
std::optional<path> own_group(std::string_view groups, bool is_version_2) {
  for (const std::string_view line : split(groups, '\n')) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string_view::npos) continue;
    const std::string_view controllers = line.substr(first + 1, second - first - 1);
    if (is_version_2 ? controllers.empty() : lists_cpu(controllers)) return line.substr(second + 1);
  }
  return std::nullopt;
}

}  // namespace

std::optional<int> cpu_quota(const std::string& groups_file, const std::string& mounts_file) {
  const std::string groups = read_file(groups_file).value_or("");
  const std::string mounts = read_file(mounts_file).value_or("");
  std::optional<int> least;
  const auto respect = [&](const path& folder) {
    if (const std::optional<int> quota = quota_in(folder)) least = std::min(*quota, least.value_or(*quota));
  };
  for (const std::string_view line : split(mounts, '\n')) {
    // The fourth field is the group that is mounted and the fifth where. The last three are type, source and options.
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    if (type != "cgroup2" && (type != "cgroup" || !lists_cpu(fields.back()))) continue;
    const std::optional<path> group = own_group(groups, type == "cgroup2");
    if (!group) continue;
    path folder = fields[4];
    respect(folder);
    for (const path& step : group->lexically_relative(fields[3])) {
      if (step == "..") break;
      respect(folder /= step);
    }
  }
  return least;
}

}  // namespace tw::runtime
