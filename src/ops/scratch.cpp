#include "ops/scratch.hpp"

#include "runtime/access.hpp"
#include "runtime/report.hpp"

namespace tw::ops {

Scratch::Scratch(const Stream& stream, std::size_t bytes, const Workspace& callers) : stream_(stream) {
  if (bytes == 0) return;
  if (callers.data == nullptr) {
    owner_ = runtime::backend_of(stream).obtain(bytes, stream, runtime::Backend::Use::Temporary);
    data_ = static_cast<std::byte*>(owner_.get());
    return;
  }
  if (callers.bytes < bytes) runtime::refuse("'workspace' has {} bytes, but this call needs {}", callers.bytes, bytes);
  if (reinterpret_cast<std::uintptr_t>(callers.data) % 16 != 0)
    runtime::refuse("'workspace' is not aligned to 16 bytes");
  data_ = static_cast<std::byte*>(callers.data);
}

TensorView Scratch::tensor(std::size_t offset, DType dtype, const Dims& shape) const {
  return {stream_.device(), data_ + offset, dtype, shape};
}

void Scratch::clear(std::size_t offset, std::size_t bytes) const {
  if (bytes > 0) runtime::backend_of(stream_).set_bytes(stream_.native(), data_ + offset, 0, bytes);
}

}  // namespace tw::ops
