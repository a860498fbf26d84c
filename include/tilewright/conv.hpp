#pragma once

#include "tilewright/epilogue.hpp"

namespace tw {

/// A number for the height and one for the width.
struct HeightWidth {
  HeightWidth(std::int64_t both) : height(both), width(both) {}
  HeightWidth(std::int64_t for_height, std::int64_t for_width) : height(for_height), width(for_width) {}

  std::int64_t height;
  std::int64_t width;
};

struct Conv2dOptions {
  HeightWidth stride = 1;
  HeightWidth padding = 0;  ///< Zeros on each side.
  HeightWidth dilation = 1;
  /// As in GemmOptions, with the convolution as `acc`. Tensors broadcast to y, so a bias has the shape [K, 1, 1].
  std::string epilogue;
  std::vector<NamedOperand> inputs;
  std::string functions;
  std::vector<EpilogueOutput> outputs;
  bool allow_tf32 = false;
  Workspace workspace;
  /// The channels and the filters each fall into so many runs, and a filter sees only the channels of its own.
  std::int64_t groups = 1;
};

/// Slides the filters w[K, C / groups, R, S] over x[N, C, H, W], unflipped, to give y[N, K, P, Q]. Those are the
/// logical axes: the strides may be any, and NHWC is the fastest. x and w are both f16, bf16, f32, f64, i8 or u8, and y
/// has any real type.
TW_API void conv2d(const Stream& stream, const TensorView& y, const TensorView& x, const TensorView& w,
                   const Conv2dOptions& options = {});
TW_API Dims conv2d_shape(const Dims& x, const Dims& w, const Conv2dOptions& options = {});
TW_API std::size_t conv2d_workspace(Device device, const TensorView& y, const TensorView& x, const TensorView& w,
                                    const Conv2dOptions& options = {});

/// The gradients of x and of w, given that of y. `dy` and the other factor have one type, f16, bf16, f32 or f64, and
/// the gradient has any of those. The options are the forward pass's, without an epilogue. Every run gives the same
/// bits.
TW_API void conv2d_input_gradient(const Stream& stream, const TensorView& dx, const TensorView& dy, const TensorView& w,
                                  const Conv2dOptions& options = {});
TW_API void conv2d_filter_gradient(const Stream& stream, const TensorView& dw, const TensorView& dy,
                                   const TensorView& x, const Conv2dOptions& options = {});
TW_API std::size_t conv2d_input_gradient_workspace(Device device, const TensorView& dx, const TensorView& dy,
                                                   const TensorView& w, const Conv2dOptions& options = {});
TW_API std::size_t conv2d_filter_gradient_workspace(Device device, const TensorView& dw, const TensorView& dy,
                                                    const TensorView& x, const Conv2dOptions& options = {});

}  // namespace tw
