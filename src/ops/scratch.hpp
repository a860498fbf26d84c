#pragma once

#include "runtime/plans/recorder.hpp"

namespace tw::ops {

/// Part of an operator's workspace, for the work that its plan queues while this lives.
class Scratch {
 public:
  Scratch(const Stream& stream, std::size_t bytes) : stream_(stream), room_(bytes) {}

  /// A dense tensor at an offset that ScratchLayout gave.
  TensorView tensor(std::size_t offset, DType dtype, const Dims& shape) const {
    return {stream_.device(), room_.data() != nullptr ? room_.data() + offset : nullptr, dtype, shape};
  }
  /// Queues the zeroing of a part.
  void clear(std::size_t offset, std::int64_t bytes) const {
    runtime::queue_clear(stream_, tensor(offset, u8, {bytes}));
  }

 private:
  const Stream& stream_;
  runtime::Reservation room_;
};

/// Places the parts of a Scratch.
class ScratchLayout {
 public:
  /// Returns the part's offset, a multiple of 256.
  std::size_t add(std::size_t bytes) {
    const std::size_t offset = (bytes_ + 255) / 256 * 256;
    bytes_ = offset + bytes;
    return offset;
  }
  std::size_t bytes() const { return bytes_; }

 private:
  std::size_t bytes_ = 0;
};

}  // namespace tw::ops
