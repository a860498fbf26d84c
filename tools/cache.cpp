#include "invocation.hpp"
#include "runtime/cache/disk_cache.hpp"
#include "runtime/cache/upkeep.hpp"
#include "support/report.hpp"

namespace tw::tool {
namespace {

std::string size_text(std::int64_t bytes) { return fmt::format("{:.1f} MiB", static_cast<double>(bytes) / (1 << 20)); }

}  // namespace

void cache(bool clears) {
  const std::string root = runtime::cache_folder();
  if (root.empty()) refuse("there is no cache: set TILEWRIGHT_CACHE_DIR");
  if (runtime::entries_folder(root).empty()) {
    refuse("the cache in {} is not used: its folder v1 is not this user's alone", root);
  }
  const runtime::CacheUsage usage = runtime::cache_usage(root);
  if (!clears) {
    return print(fmt::format("folder   {}\nentries  {}\nsize     {} of at most {}\n", root, usage.entries,
                             size_text(usage.bytes), size_text(runtime::cache_limit())));
  }
  const runtime::CacheUsage left = runtime::trim_cache(root, 0);
  if (left.entries > 0) refuse("{} entries in {} cannot be removed", left.entries, root);
  print(fmt::format("removed {} entries, {}\n", usage.entries, size_text(usage.bytes)));
}

}  // namespace tw::tool
