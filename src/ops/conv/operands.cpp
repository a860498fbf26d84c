#include "ops/conv/operands.hpp"

#include <algorithm>

#include "ops/views.hpp"
#include "support/bits.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"
#include "target/gpu_sizes.hpp"
#include "tilewright/copy.hpp"

namespace tw::ops::conv {
namespace {

constexpr std::int64_t kMaxCount = std::int64_t{1} << 30;

/// [image, group, channel, height, width].
TensorView by_groups(const TensorView& tensor, std::int64_t groups) {
  const Dims& shape = tensor.shape();
  const Dims& strides = tensor.strides();
  const std::int64_t channels = shape[1] / groups;
  return {tensor.device(),
          tensor.data(),
          tensor.dtype(),
          {shape[0], groups, channels, shape[2], shape[3]},
          {strides[0], channels * strides[1], strides[1], strides[2], strides[3]}};
}

}  // namespace

ChannelsLast::ChannelsLast(const TensorView& given, std::int64_t groups, ScratchLayout& layout)
    : given_(by_groups(given, groups)),
      groups_(groups),
      channels_(
          round_up<std::int64_t>(std::max<std::int64_t>(given_.shape()[2], 1), kVectorBytes / size_of(given.dtype()))) {
  const bool suits = channels_ == given_.shape()[2] && same_view(given_, as_given(padded(given.data()))) &&
                     reinterpret_cast<std::uintptr_t>(given.data()) % kVectorBytes == 0;
  if (!suits || runtime::current_attempt(given.device()).is_general) offset_ = layout.add(bytes_of(padded(nullptr)));
}

TensorView ChannelsLast::prepare(const Stream& stream, const Scratch& scratch) const {
  if (!offset_) return padded(given_.data());
  TensorView packed = padded(scratch.tensor(*offset_, u8, {0}).data());
  if (channels_ != given_.shape()[2]) runtime::queue_clear(stream, packed);
  copy(stream, as_given(packed), given_);
  return packed;
}

TensorView ChannelsLast::padded(void* data) const {
  const Dims& shape = given_.shape();
  return {given_.device(), data, given_.dtype(), {shape[0], shape[3], shape[4], groups_ * channels_}};
}

TensorView ChannelsLast::as_given(const TensorView& padded) const {
  const Dims& strides = padded.strides();
  return {padded.device(),
          padded.data(),
          padded.dtype(),
          given_.shape(),
          {strides[0], channels_, 1, strides[1], strides[2]}};
}

void Geometry::append_to(std::vector<Arg>& args) const {
  for (const HeightWidth& pair : {image, output, stride, padding, dilation})
    args.insert(args.end(), {pair.height, pair.width});
}

void check_shapes(const Stream& stream, const Named& x, const Named& w, const Named& y, const Conv2dOptions& options) {
  for (const Named& operand : {x, w, y}) require_device(stream, operand.tensor, operand.name);
  require_shape(y.tensor, result_shape(x.tensor.shape(), x.name, w.tensor.shape(), w.name, options), y.name);
  for (const Named& image : {x, y}) {
    const Dims& shape = image.tensor.shape();
    if (shape[0] * shape[2] * shape[3] > kMaxCount)
      refuse("'{}' has too many pixels: the limit is {}", image.name, kMaxCount);
    if (shape[1] + options.groups * kVectorBytes > kMaxCount)
      refuse("'{}' has too many channels or groups", image.name);
  }
  const Dims& shape = w.tensor.shape();
  if ((shape[1] + kVectorBytes) * shape[2] * shape[3] > kMaxCount) {
    refuse("'{}' has the shape {}, and the limit on a filter's size is {}", w.name, to_string(shape), kMaxCount);
  }
}

void check_gradient(const Named& gradient, const TensorView& dy, const Named& factor, const Conv2dOptions& options) {
  if (!options.epilogue.empty() || !options.inputs.empty() || !options.outputs.empty() || !options.functions.empty()) {
    refuse("the gradients of conv2d take no 'epilogue', 'inputs', 'functions' or 'outputs'");
  }
  require_wide_float(dy, "dy");
  require_wide_float(gradient.tensor, gradient.name);
  require_dtype(factor.tensor, dy.dtype(), factor.name);
  require_writable(gradient.tensor, gradient.name);
  require_disjoint(gradient.tensor, gradient.name, dy, "dy");
  require_disjoint(gradient.tensor, gradient.name, factor.tensor, factor.name);
}

}  // namespace tw::ops::conv
