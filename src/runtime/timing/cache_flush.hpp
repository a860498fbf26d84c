#pragma once

#include "runtime/access.hpp"

namespace tw::runtime {

/// Overwrites a device's last-level cache. On a GPU the fill also lets the host run ahead, which keeps the latency of
/// the next launch out of its time.
class CacheFlush {
 public:
  /// One that is not `wanted` does nothing.
  CacheFlush(const Stream& stream, bool wanted)
      : stream_(stream), junk_(Tensor::empty(stream, u8, {wanted ? bytes() : 0})) {}

  void operator()() const {
    if (junk_.size() > 0) backend_of(stream_).set_bytes(stream_.native(), junk_.data(), 0, junk_.size());
  }

 private:
  /// A cache does not always replace its oldest line, so flushing takes more than its size.
  std::int64_t bytes() const {
    const DeviceTraits& traits = backend_of(stream_).traits;
    return (traits.kind == Device::Kind::Cuda ? 5 : 2) * traits.cache_bytes;
  }

  Stream stream_;
  Tensor junk_;
};

}  // namespace tw::runtime
