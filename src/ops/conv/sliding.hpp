// Launches the kernels of kernels/conv2d.tc, which serve a convolution and the gradient of its x.
#pragma once

#include "ops/conv/operands.hpp"
#include "ops/epilogue.hpp"

namespace tw::ops::conv {

/// An image and filters, on their way into the forms that the kernels read.
class Sliding {
 public:
  enum class Over { X, Dy };

  /// Queues the copies that are needed. Their room is held while this lives.
  Sliding(const Stream& stream, Over over, const TensorView& image, const TensorView& w, const Conv2dOptions& options);

  /// Every `step`th tap of the filters along one side.
  struct Taps {
    std::int64_t first;
    std::int64_t step;
    std::int64_t count;
  };
  struct Pass {
    Geometry geometry;
    Taps down;
    Taps across;
  };

  /// The epilogue's tensors are checked, and [N, K, P, Q].
  void run(const Pass& pass, Epilogue epilogue) const;
  /// Writes the plain sums to pixels that lie apart.
  void scatter(const Pass& pass, const TensorView& output) const;

 private:
  struct Tile {
    int m;
    int n;
    int k;
  };

  std::int64_t kernel_groups() const { return is_depthwise_ ? 1 : groups_; }
  /// The elements of a row of the window, if a step may read them as one run, and else 0.
  std::int64_t line_of(const Pass& pass) const;
  Tile choose_tile(const Pass& pass, DType sum_type, std::int64_t matrices, std::int64_t rows,
                   std::int64_t columns) const;
  Kernel kernel(const Pass& pass, const Tile& tile, DType sum_type, DType scattered_type,
                const Epilogue* epilogue) const;
  /// Up to the epilogue's.
  std::vector<Arg> arguments(const Pass& pass, std::int64_t first_matrix, std::int64_t rows,
                             std::int64_t columns) const;

  const Stream& stream_;
  Over over_;
  std::int64_t groups_;
  std::int64_t filters_;  ///< Of a group.
  bool is_depthwise_;
  bool uses_tf32_;
  ScratchLayout layout_;
  ChannelsLast image_form_;
  ChannelsLast filter_form_;
  Scratch scratch_;
  TensorView image_;
  TensorView w_;
};

}  // namespace tw::ops::conv
