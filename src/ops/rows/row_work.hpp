// The host's side of kernels/rows.tc: it checks an operator's tensors, lays their rows out on a grid, and launches.
#pragma once

#include "ops/rows/tiling.hpp"
#include "ops/sources.hpp"
#include "runtime/plans/operator.hpp"

namespace tw::ops {

/// A tensor parameter of a kernel. Its name in capitals is the macro for its type, and with HAS_ for its presence.
struct RowOperand {
  /// As the macros that declare it.
  enum class Extent : std::uint8_t { Matrix, PerRow, PerColumn };
  enum class Use : std::uint8_t { Written, Read, ReadIntegers };

  std::string_view name;
  std::optional<TensorView> tensor;
  Extent extent = Extent::Matrix;
  Use use = Use::Read;
  bool broadcasts = false;  ///< Of an input for each row.
};

struct RowKernel {
  std::string_view file;
  std::string_view name;
  Constants constants;
  int min_blocks = 0;
};

class RowWork {
 public:
  /// `operands` are in the kernel's order, and the last matrix gives the shape.
  RowWork(Device device, std::vector<RowOperand> operands, int axis, RowMemory memory);

  /// Checks a tensor that the kernel does not take against those that it does.
  void check(const RowOperand& operand) const;

  DType real() const { return real_; }
  std::int64_t width() const { return shape_[axis_]; }
  const RowTiling& tiling() const { return tiling_; }
  /// The skews that its rows may have.
  int skews() const { return vector_; }
  /// Whether the rows lie along one axis, and each along the fastest.
  bool is_plain_matrix() const { return rows_[1].extent == 1 && !lies_crosswise_; }
  /// With a program for each group of rows.
  Grid grid() const;

  /// Launches once, or several times if the rows lie along more axes than the grid has. `rest` gives the arguments
  /// after the extents, and is told whether the launch is the first.
  void launch(const Stream& stream, RowKernel kernel, const Grid& grid,
              const std::function<std::vector<Arg>(bool is_first)>& rest) const;
  void launch(const Stream& stream, RowKernel kernel, std::vector<Arg> rest) const {
    launch(stream, std::move(kernel), grid(), [&](bool) { return rest; });
  }

 private:
  static constexpr int kMaxOperands = 4;
  static constexpr int kGridAxes = 3;

  struct Axis {
    std::int64_t extent = 1;
    std::array<std::int64_t, kMaxOperands> strides{};
  };

  void find_axes();
  void choose_skew();
  Kernel specialize(RowKernel kernel) const;
  std::vector<Arg> arguments(std::int64_t launch) const;

  Device device_;
  std::vector<RowOperand> operands_;
  int leader_ = 0;  ///< The first matrix. Its order in memory decides the tiling.
  Dims shape_;
  int axis_ = 0;
  Dims row_shape_;  ///< Without the axis.
  DType real_ = f32;
  Axis columns_;
  std::vector<Axis> rows_;  ///< That of the tile, the grid's y and z, and then those that the host steps along.
  bool lies_crosswise_ = false;
  int vector_ = 1;
  bool is_skewed_alike_ = false;
  RowTiling tiling_;
};

}  // namespace tw::ops
