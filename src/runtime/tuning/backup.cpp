#include "runtime/tuning/backup.hpp"

#include <algorithm>

#include "runtime/devices/memory.hpp"

namespace tw::tuning {
namespace {

void* start_of(const Region& region) { return reinterpret_cast<void*>(region.first_byte); }
std::size_t bytes_of(const Region& region) { return region.end_byte - region.first_byte; }

}  // namespace

Region region_of(const TensorView& tensor) {
  return {runtime::Access::first_byte(tensor), runtime::Access::end_byte(tensor)};
}

void Backup::cover(const std::vector<Region>& regions) {
  for (const Region& region : regions) {
    std::uintptr_t next = region.first_byte;
    for (const Saved& held : std::vector(saved_)) {
      add({next, std::min(held.region.first_byte, region.end_byte)});
      next = std::max(next, held.region.end_byte);
    }
    add({next, region.end_byte});
  }
}

void Backup::add(const Region& region) {
  if (region.first_byte >= region.end_byte) return;
  std::shared_ptr<void> copy = runtime::obtain_memory(stream_, bytes_of(region));
  const auto is_above = [&](const Saved& other) { return other.region.first_byte > region.first_byte; };
  saved_.insert(std::find_if(saved_.begin(), saved_.end(), is_above), {region, std::move(copy)});
}

void Backup::save() const {
  for (const auto& [region, copy] : saved_) {
    runtime::backend_of(stream_).copy(stream_.native(), copy.get(), start_of(region), bytes_of(region));
  }
}

void Backup::restore() const {
  for (const auto& [region, copy] : saved_) {
    runtime::backend_of(stream_).copy(stream_.native(), start_of(region), copy.get(), bytes_of(region));
  }
}

void clear(const Stream& stream, const std::vector<Region>& regions) {
  for (const Region& region : regions) {
    if (bytes_of(region) > 0)
      runtime::backend_of(stream).set_bytes(stream.native(), start_of(region), 0, bytes_of(region));
  }
}

}  // namespace tw::tuning
