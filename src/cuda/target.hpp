// What a GPU has. Everything else asks these capabilities, never the number of the architecture.
#pragma once

#include "target/gpu_sizes.hpp"
#include "target/options.hpp"

namespace tw::cuda {

/// The driver takes this much shared memory for each block.
inline constexpr int kDriverSharedBytes = 1024;

struct Target {
  int arch = 80;  ///< What is compiled for. The capabilities may be those of another GPU that it can stand in for.
  int shared_limit = 0;  ///< For one block.
  int threads_per_multiprocessor = 0;
  int blocks_per_multiprocessor = 0;

  bool has_fp8 = false;  ///< Conversions and mma.sync.
  /// What came with compute capability 9.0 and stayed: mbarriers that count bytes, clusters, dependent launch, elect,
  /// stmatrix, vector atomics, bf16 arithmetic and the f64 mma of 16 rows.
  bool has_sm90_basics = false;
  bool has_tma = false;
  bool has_clusters = false;
  bool has_multicast = false;
  bool has_wgmma = false;
  bool moves_registers = false;  ///< setmaxnreg

  static Target of(int arch, const CodegenOptions& options = {});

  /// How many such blocks shared memory lets a multiprocessor hold.
  int blocks_with(int shared_bytes) const {
    return (shared_limit + kDriverSharedBytes) / (shared_bytes + kDriverSharedBytes);
  }
  /// How many it holds of blocks with that many threads, and that many registers in each thread.
  int blocks_with(int shared_bytes, int threads, int registers) const;
};

}  // namespace tw::cuda
