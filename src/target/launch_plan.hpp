// Everything about a launch that is not in the binary, as data: the runtime and the simulator evaluate it, and the
// cache stores it.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "analysis/facts.hpp"
#include "ir/evaluate.hpp"

namespace tw {

/// Programs along each axis, each from 1 to 2^31 - 1.
using GridSize = std::array<std::int32_t, 3>;

/// An integer function of the arguments, in postfix order.
struct HostExpr {
  static constexpr int kMaxDepth = 16;
  struct Step {
    enum class Kind : std::uint8_t { Argument, Constant, Apply };
    Kind kind = Kind::Constant;
    Bits value = 0;  ///< The argument's position, or the constant.
    ir::TypedFn fn;

    bool operator==(const Step&) const = default;
  };
  std::vector<Step> steps;

  std::int64_t evaluate(std::span<const Bits> arguments) const;
  bool operator==(const HostExpr&) const = default;
};

inline constexpr int kMaxMapRank = 5;
inline constexpr int kMaxTensorMaps = 16;

/// A tiled tensor map with zero fill, innermost dimension first.
struct TensorMap {
  int rank = 0;
  int element_bytes = 0;
  int swizzle_bytes = 0;  ///< 0, 32, 64 or 128.
  Bits base = 0;
  std::array<std::uint64_t, kMaxMapRank> extents{};
  std::array<std::uint64_t, kMaxMapRank> strides{};  ///< In bytes; the first is `element_bytes`.
  std::array<std::uint32_t, kMaxMapRank> box{};

  bool operator==(const TensorMap&) const = default;
};

struct TensorMapPlan {
  struct Dimension {
    HostExpr extent;
    HostExpr stride;  ///< In bytes.
    int box = 1;

    bool operator==(const Dimension&) const = default;
  };
  int element_bytes = 0;
  int swizzle_bytes = 0;
  HostExpr base;
  std::vector<Dimension> dimensions;

  /// Empty if the hardware cannot describe the tensor (a zero extent, a negative stride); the kernel then does without.
  std::optional<TensorMap> evaluate(std::span<const Bits> arguments) const;
  bool operator==(const TensorMapPlan&) const = default;
};

/// A GPU kernel's parameters are its arguments, each of its own size, then this struct, then each 128-byte tensor map.
struct GridParams {
  GridSize programs{};
  std::int32_t first_y = 0;  ///< Hardware grids end at 65,535 in y and z, so a taller one takes several launches.
  std::int32_t first_z = 0;
  std::uint32_t valid_maps = 0;  ///< Bit i says that tensor map i was encoded.
};

/// One hardware launch.
struct BlockGrid {
  std::array<std::uint32_t, 3> blocks{};
  int cluster = 1;       ///< Blocks in a cluster.
  int cluster_axis = 0;  ///< The axis along which they lie.
  GridParams params;
};

/// The largest cluster that every GPU with clusters can start.
inline constexpr int kMaxClusterBlocks = 8;

struct LaunchPlan {
  Guard guard;

  // On the CPU.
  std::int64_t scratch_bytes = 0;  ///< For each thread.

  // On a GPU.
  int threads = 0;
  int shared_bytes = 0;
  /// If nonzero the kernel is persistent: this many blocks for each multiprocessor take the programs in turn.
  int blocks_per_multiprocessor = 0;
  /// A persistent kernel that runs in clusters of two when the number of programs is even, and else alone.
  bool pairs = false;
  std::vector<TensorMapPlan> tensor_maps;
  int blocks = 1;  ///< Those of a cluster, along y, that run one program together. Not for a persistent kernel.
  /// The kernel waits for the one before it in the stream by itself, so it may be started before that has ended.
  bool may_start_early = false;

  /// On any device: all programs run at once, or the launch is refused. runtime::generate copies it from the options.
  bool cooperative = false;

  /// The hardware launches that cover `programs`, numbered from 0; empty past the last. `valid_maps` is left 0.
  std::optional<BlockGrid> block_grid(const GridSize& programs, int multiprocessors, std::int64_t number) const;
};

}  // namespace tw
