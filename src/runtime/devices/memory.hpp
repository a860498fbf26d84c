// Device memory, from the host's allocator or else the built-in one. Taking it throws a BackendError when there is no
// room.
#pragma once

#include "runtime/access.hpp"

namespace tw::runtime {

/// Null for no bytes.
std::shared_ptr<void> obtain_memory(const Stream& stream, std::size_t bytes);

/// For the work that is queued on `stream` while it lives. Neither taking it nor giving it back waits.
class TemporaryMemory {
 public:
  TemporaryMemory(const Stream& stream, std::size_t bytes);
  TemporaryMemory(const TemporaryMemory&) = delete;
  TemporaryMemory& operator=(const TemporaryMemory&) = delete;
  ~TemporaryMemory();

  void* data() const { return data_; }

 private:
  const Stream& stream_;
  std::size_t bytes_;
  std::shared_ptr<Allocator> allocator_;
  void* data_;
};

}  // namespace tw::runtime
