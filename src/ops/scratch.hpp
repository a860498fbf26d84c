#pragma once

#include "tilewright/operand.hpp"

namespace tw::ops {

/// An operator's temporary device memory, for the work that it queues on `stream` while this lives. It is the caller's
/// workspace if there is one, and else is taken and given back in stream order, which a CUDA graph can capture.
class Scratch {
 public:
  /// Throws a CallError if `callers` is given and is too small or misaligned.
  Scratch(const Stream& stream, std::size_t bytes, const Workspace& callers = {});

  /// A dense tensor at an offset that ScratchLayout gave.
  TensorView tensor(std::size_t offset, DType dtype, const Dims& shape) const;
  /// Queues the zeroing of a part.
  void clear(std::size_t offset, std::size_t bytes) const;

 private:
  Stream stream_;
  std::byte* data_ = nullptr;
  std::shared_ptr<void> owner_;
};

/// For launches that only compile. A kernel is compiled for the alignment of its pointers and for their overlaps, so
/// any far address will do.
inline Workspace imagined_workspace(std::size_t bytes) {
  return {reinterpret_cast<void*>(std::uintptr_t{1} << 60), bytes};
}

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
