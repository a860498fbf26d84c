// A stand-in for libcuda with two sm_90 GPUs, of which the second has no memory pools, and an sm_75. It runs no kernel,
// and records what it is asked.
#pragma once

#include <string>
#include <vector>

#include "runtime/gpu/driver.hpp"

namespace tw::mock {

using runtime::cu::Handle;

inline constexpr int kMultiprocessors = 10;
inline constexpr int kResidentBlocks = 2 * kMultiprocessors;

struct LaunchRecord {
  Handle context;
  Handle stream;
  std::array<unsigned, 3> grid;
  unsigned threads;
  unsigned shared_bytes;
  unsigned cluster;
  std::vector<std::string> parameters;

  bool operator==(const LaunchRecord&) const = default;
};

struct MapRecord {
  int type;
  void* base;
  std::vector<std::uint64_t> extents;
  std::vector<std::uint64_t> outer_strides;
  std::vector<std::uint32_t> box;
  int swizzle;
  int l2_promotion;

  bool operator==(const MapRecord&) const = default;
};

struct State {
  bool recording = true;                     ///< Without it the mock allocates nothing.
  std::vector<std::size_t> parameter_bytes;  ///< What to record of each launch's parameters.
  std::vector<LaunchRecord> launches;
  std::vector<MapRecord> maps;  ///< The first byte of an encoded map is its position here, counted from 1.
  int launch_count = 0;
  int launch_result = 0;
  int load_result = 0;
  int loaded_modules = 0;
  int allocations = 0;  ///< Those outside pools that have not been freed.
  unsigned largest_cluster = 8;
  bool is_busy = false;      ///< No event is done, until one is waited for.
  Handle waiting = nullptr;  ///< The last stream that was told to wait for an event.
  Handle capturing = nullptr;
  bool capture_spoiled = false;
};

__attribute__((visibility("default"))) State& state();

}  // namespace tw::mock
