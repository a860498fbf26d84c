#pragma once

#include "runtime/tuning/choose.hpp"

namespace tw::tuning {

/// Copies of a caller's buffers, on their own device.
class Backup {
 public:
  explicit Backup(const Stream& stream) : stream_(stream) {}

  /// Makes room for the parts that it does not cover yet. Throws a BackendError if there is none.
  void cover(const std::vector<Region>& regions);
  bool is_empty() const { return saved_.empty(); }

  /// These queue the copies, out of the caller's buffers and back.
  void save() const;
  void restore() const;

 private:
  struct Saved {
    Region region;
    std::shared_ptr<void> copy;
  };

  void add(const Region& region);

  Stream stream_;
  std::vector<Saved> saved_;  ///< In order of address, and disjoint.
};

/// Queues their zeroing.
void clear(const Stream& stream, const std::vector<Region>& regions);

}  // namespace tw::tuning
