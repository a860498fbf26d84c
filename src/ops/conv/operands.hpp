// What a convolution and its gradients share on the host.
#pragma once

#include "ops/scratch.hpp"
#include "tilewright/conv.hpp"

namespace tw::ops::conv {

/// An operand in the form that the kernels read: dense, with its channels last, and each group's padded to whole
/// vectors.
class ChannelsLast {
 public:
  /// Reserves the room for a copy, if one is needed.
  ChannelsLast(const TensorView& given, std::int64_t groups, ScratchLayout& layout);

  /// Of a group, with the padding.
  std::int64_t channels() const { return channels_; }
  /// Queues the copy. The result is [image, height, width, channel], with the padding.
  TensorView prepare(const Stream& stream, const Scratch& scratch) const;

 private:
  TensorView padded(void* data) const;
  TensorView as_given(const TensorView& padded) const;

  TensorView given_;
  std::int64_t groups_;
  std::int64_t channels_;
  std::optional<std::size_t> offset_;
};

/// How windows move over an image, as GEOMETRY in kernels/conv2d_windows.tc has it.
struct Geometry {
  HeightWidth image;
  HeightWidth output;
  HeightWidth stride;
  HeightWidth padding;
  HeightWidth dilation;

  void append_to(std::vector<Arg>& args) const;
};

/// The last two axes.
inline HeightWidth sides_of(const TensorView& tensor) { return {tensor.shape()[2], tensor.shape()[3]}; }

inline bool is_depthwise(const TensorView& w, const Conv2dOptions& options) {
  return options.groups > 1 && w.shape()[1] == 1;
}

struct Named {
  std::string_view name;
  const TensorView& tensor;
};

/// `conv2d_shape`, with other names in its errors.
Dims result_shape(const Dims& x, std::string_view x_name, const Dims& w, std::string_view w_name,
                  const Conv2dOptions& options);
/// Throws a CallError that names the tensor whose device or shape is wrong, or that is too large.
void check_shapes(const Stream& stream, const Named& x, const Named& w, const Named& y, const Conv2dOptions& options);
/// Checks the types and the options for a gradient that is made of `dy` and `factor`, and that it overlaps neither.
void check_gradient(const Named& gradient, const TensorView& dy, const Named& factor, const Conv2dOptions& options);

/// Lists all options but the epilogue's for `run_operator`.
template <class Add>
void describe_steps(const Conv2dOptions& options, const Add& add) {
  const auto& [stride, padding, dilation, epilogue, inputs, functions, outputs, allow_tf32, workspace, groups] =
      options;
  add("stride", Dims{stride.height, stride.width});
  add("padding", Dims{padding.height, padding.width});
  add("dilation", Dims{dilation.height, dilation.width});
  add("groups", groups);
  add("allow_tf32", allow_tf32);
}

}  // namespace tw::ops::conv
