#include "runtime/context/memo.hpp"

#include <algorithm>
#include <array>

#include "support/hash.hpp"
#include "support/locks.hpp"
#include "support/per_thread.hpp"

namespace tw::runtime {

struct UntypedMemo::Entry {
  Entry(std::uint64_t owner, std::string_view bytes, std::shared_ptr<const void> kept, std::uint64_t now)
      : memo(owner), key(bytes), value(std::move(kept)), used(now) {}

  std::uint64_t memo;
  std::string key;
  std::shared_ptr<const void> value;
  std::atomic<std::uint64_t> used;
};

namespace {

using Entry = UntypedMemo::Entry;

std::atomic<std::uint64_t> memos = 0;

/// It keeps no entry alive, so that a memo's bound holds however many threads there are.
struct Shortcut {
  std::uint64_t hash = 0;
  std::weak_ptr<Entry> entry;
};

/// The newest first.
using Shortcuts = std::array<Shortcut, 4>;

Shortcuts& shortcuts_for(std::uint64_t hash) {
  constexpr std::size_t kSets = 512;
  return per_thread<std::array<Shortcuts, kSets>>()[hash % kSets];
}

void add_shortcut(std::uint64_t hash, const std::shared_ptr<Entry>& entry) {
  Shortcuts& set = shortcuts_for(hash);
  auto* const replaced = std::find_if(set.begin(), set.end() - 1,
                                      [&](const Shortcut& one) { return one.hash == hash || one.entry.expired(); });
  std::move_backward(set.begin(), replaced, replaced + 1);
  set.front() = {hash, entry};
}

std::shared_ptr<const void> value_of(std::shared_ptr<Entry> entry, std::uint64_t now) {
  if (entry->used.load(std::memory_order_relaxed) != now) entry->used.store(now, std::memory_order_relaxed);
  const void* value = entry->value.get();
  return {std::move(entry), value};
}

}  // namespace

UntypedMemo::UntypedMemo(std::size_t limit) : id_(++memos), limit_(limit) {}

std::size_t UntypedMemo::size() const {
  const BriefLock lock(this);
  return entries_.size();
}

std::shared_ptr<const void> UntypedMemo::find(const Key& key) const {
  const std::uint64_t hash = quick_hash(key.bytes()) + id_;
  const std::uint64_t now = clock_.load(std::memory_order_relaxed);
  for (const Shortcut& shortcut : shortcuts_for(hash)) {
    if (shortcut.hash != hash) continue;
    std::shared_ptr<Entry> entry = shortcut.entry.lock();
    if (entry && entry->memo == id_ && entry->key == key.bytes()) return value_of(std::move(entry), now);
  }
  std::shared_ptr<Entry> entry;
  {
    const BriefLock lock(this);
    if (const auto found = entries_.find(key.bytes()); found != entries_.end()) entry = found->second;
  }
  if (!entry) return nullptr;
  add_shortcut(hash, entry);
  return value_of(std::move(entry), now);
}

std::shared_ptr<const void> UntypedMemo::keep(const Key& key, std::shared_ptr<const void> value) {
  // A later use of an older entry must count as more recent than this one.
  const std::uint64_t now = clock_.fetch_add(2, std::memory_order_relaxed) + 1;
  const auto entry = std::make_shared<Entry>(id_, key.bytes(), std::move(value), now);
  decltype(entries_)::node_type replaced;
  std::size_t size = 0;
  {
    const BriefLock lock(this);
    replaced = entries_.extract(entry->key);
    entries_.emplace(entry->key, entry);
    size = entries_.size();
  }
  // Making some room keeps the next entries from searching again.
  if (size > limit_) drop_oldest(size - limit_ + limit_ / 8);
  add_shortcut(quick_hash(key.bytes()) + id_, entry);
  return value_of(entry, now);
}

std::size_t UntypedMemo::drop_oldest(std::size_t most, Among among) {
  // Destroying a value may wait for a GPU, so that comes after the lock is released.
  std::vector<std::pair<std::uint64_t, std::shared_ptr<Entry>>> dropped;
  const BriefLock lock(this);
  for (const auto& [key, entry] : entries_) {
    if (among == Among::All || entry.use_count() == 1) dropped.emplace_back(entry->used.load(), entry);
  }
  if (most < dropped.size()) {
    std::nth_element(dropped.begin(), dropped.begin() + most, dropped.end());
    dropped.resize(most);
  }
  for (const auto& [used, entry] : dropped) entries_.erase(entry->key);
  return dropped.size();
}

}  // namespace tw::runtime
