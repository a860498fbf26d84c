#pragma once

#include "runtime/tuning/choose.hpp"

namespace tw::tuning {

/// Copies of a caller's buffers, on their own device.
class Backup {
 public:
  explicit Backup(const Stream& stream) : stream_(stream) {}

  /// Queues a copy of the parts that it does not hold yet. Throws a BackendError if there is no room.
  void save(const std::vector<Region>& regions);

  /// Queues the copies back.
  void restore() const;

 private:
  struct Saved {
    Region region;
    std::shared_ptr<void> copy;
  };

  void copy_out(const Region& region);

  Stream stream_;
  std::vector<Saved> saved_;  ///< In order of address, and disjoint.
};

/// Queues their zeroing.
void clear(const Stream& stream, const std::vector<Region>& regions);

}  // namespace tw::tuning
