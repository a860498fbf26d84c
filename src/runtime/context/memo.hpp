// The one kind of cache in the runtime. It has a bound, and drops what was used longest ago. Each thread remembers
// where it last found a key, so finding it again takes no lock and allocates nothing.
#pragma once

#include <atomic>
#include <memory>
#include <unordered_map>

#include "runtime/context/key.hpp"

namespace tw::runtime {

class UntypedMemo {
 public:
  explicit UntypedMemo(std::size_t limit);

  std::size_t size() const;

  enum class Among { All, Unheld };
  /// Returns how many it dropped. A value is held while anyone has what `find` or `keep` returned for it.
  std::size_t drop_oldest(std::size_t most, Among among = Among::All);
  void clear() { drop_oldest(SIZE_MAX); }

  struct Entry;

 protected:
  std::shared_ptr<const void> find(const Key& key) const;
  std::shared_ptr<const void> keep(const Key& key, std::shared_ptr<const void> value);

 private:
  const std::uint64_t id_;
  const std::size_t limit_;
  std::atomic<std::uint64_t> clock_ = 0;  ///< Only `keep` moves it, so that a repeated `find` writes nothing.
  std::unordered_map<std::string_view, std::shared_ptr<Entry>> entries_;  ///< The keys are the entries' own.
};

/// Threads may share it.
template <class Value>
class Memo : public UntypedMemo {
 public:
  using UntypedMemo::UntypedMemo;

  /// Null if there is none.
  std::shared_ptr<const Value> find(const Key& key) const {
    return std::static_pointer_cast<const Value>(UntypedMemo::find(key));
  }

  /// In place of any earlier value.
  std::shared_ptr<const Value> keep(const Key& key, std::shared_ptr<const Value> value) {
    return std::static_pointer_cast<const Value>(UntypedMemo::keep(key, std::move(value)));
  }
};

}  // namespace tw::runtime
