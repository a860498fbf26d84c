#include "runtime/devices/memory.hpp"

#include "support/locks.hpp"
#include "support/report.hpp"

namespace tw::runtime {
namespace {

void* checked(void* memory, const Stream& stream, std::size_t bytes) {
  if (memory != nullptr) return memory;
  throw BackendError(fmt::format(
      "{} is out of memory: {} bytes do not fit; free some tensors, here or in other processes, or work on less at a "
      "time",
      stream.device().name(), bytes));
}

}  // namespace

void Backend::set_allocator(std::shared_ptr<Allocator> allocator) {
  const BriefLock lock(this);
  has_allocator_ = allocator != nullptr;
  allocator_.swap(allocator);
}

std::shared_ptr<Allocator> Backend::allocator() const {
  if (!has_allocator_) return nullptr;
  const BriefLock lock(this);
  return allocator_;
}

std::shared_ptr<void> obtain_memory(const Stream& stream, std::size_t bytes) {
  if (bytes == 0) return nullptr;
  Backend& backend = backend_of(stream);
  if (const std::shared_ptr<Allocator> allocator = backend.allocator()) {
    return {checked(allocator->allocate(bytes, stream), stream, bytes),
            [allocator, bytes, stream](void* freed) { allocator->deallocate(freed, bytes, stream); }};
  }
  return {checked(backend.allocate(bytes), stream, bytes), [&backend](void* freed) { backend.deallocate(freed); }};
}

TemporaryMemory::TemporaryMemory(const Stream& stream, std::size_t bytes)
    : stream_(stream),
      bytes_(bytes),
      allocator_(backend_of(stream).allocator()),
      data_(checked(allocator_ ? allocator_->allocate(bytes, stream)
                               : backend_of(stream).allocate_in_order(bytes, stream.native()),
                    stream, bytes)) {}

TemporaryMemory::~TemporaryMemory() {
  if (allocator_) {
    allocator_->deallocate(data_, bytes_, stream_);
  } else {
    backend_of(stream_).deallocate_in_order(data_, stream_.native());
  }
}

}  // namespace tw::runtime
