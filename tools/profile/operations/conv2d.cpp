#include "profile/operations/rows.hpp"
#include "support/dtype.hpp"
#include "tilewright/conv.hpp"

namespace tw::profile {
namespace {

constexpr std::int64_t kSampledMultiplications = 1 << 23;

/// Of the output at [image, filter, row, column].
Sum window_sum(const HostTensor& x, const HostTensor& w, const Conv2dOptions& options,
               const std::array<std::int64_t, 4>& at) {
  const auto [image, filter, row, column] = at;
  Sum sum;
  for (std::int64_t r = 0; r < w.shape()[2]; ++r) {
    for (std::int64_t s = 0; s < w.shape()[3]; ++s) {
      const std::int64_t down = row * options.stride.height + r * options.dilation.height - options.padding.height;
      const std::int64_t across = column * options.stride.width + s * options.dilation.width - options.padding.width;
      if (down < 0 || down >= x.shape()[2] || across < 0 || across >= x.shape()[3]) continue;
      for (std::int64_t c = 0; c < w.shape()[1]; ++c) sum.add(x.at({image, c, down, across}) * w.at({filter, c, r, s}));
    }
  }
  return sum;
}

Reference conv2d_reference(const Conv2dOptions& options, const HostTensors& tensors) {
  const HostTensor& w = tensors[1];
  const HostTensor& y = tensors[2];
  Reference reference;
  for (const std::int64_t offset : sample(y.view().size(), kSampledMultiplications * w.shape()[0] / w.view().size())) {
    std::array<std::int64_t, 4> at{};
    for (int axis = 0; axis < 4; ++axis) at[axis] = offset / y.strides()[axis] % y.shape()[axis];
    const Sum sum = window_sum(tensors[0], w, options, at);
    const double epsilon = working_epsilon(w.dtype());
    const bool is_exact = is_integer(w.dtype()) || (sum.is_whole && sum.sizes * epsilon <= 1);
    reference.push_back({2, offset, sum.total, is_exact ? 0 : sum.slack_of_additions(epsilon)});
  }
  return reference;
}

Workload make_conv2d(const Problem& problem, const Setting& setting) {
  const auto both = [&](std::string_view height, std::string_view width) {
    return HeightWidth(problem.integer(height), problem.integer(width, problem.integer(height)));
  };
  const Conv2dOptions options{both("stride_h", "stride_w"), both("pad_h", "pad_w"), both("dilation_h", "dilation_w")};
  const DType type = setting.dtype(problem, "type");
  const Dims x = {problem.integer("n"), problem.integer("c"), both("h", "w").height, both("h", "w").width};
  const Dims w = {problem.integer("k"), x[1], both("r", "s").height, both("r", "s").width};
  Workload workload = streaming({setting.input("x", type, x, 0),
                                 setting.input("w", type, w, 1),
                                 {"y", is_integer(type) ? i32 : type, conv2d_shape(x, w, options)}},
                                0);
  for (Buffer& buffer : workload.buffers) {
    if (problem.text("layout") == "nhwc") buffer.order = {0, 2, 3, 1};
  }
  workload.flops = 2 * workload.buffers[2].size() * workload.buffers[1].size() / static_cast<double>(w[0]);
  workload.multiplied_as = ElementType::of(type);
  workload.choices.insert(workload.choices.end(), {{"w", std::to_string(x[3])}, {"s", std::to_string(w[3])}});
  workload.job = [options](const Site& site, const Views& v) {
    Conv2dOptions own = options;
    own.workspace = site.workspace(conv2d_workspace(site.stream.device(), v[2], v[0], v[1], options));
    return Job{[=] { conv2d(site.stream, v[2], v[0], v[1], own); }};
  };
  workload.reference = std::bind_front(conv2d_reference, options);
  return workload;
}

}  // namespace

std::vector<Operation> conv2d_operations() {
  using Kind = Argument::Kind;
  std::vector<Argument> arguments = {size_argument("n", 8, "Images"),
                                     size_argument("h", 56, "Their height"),
                                     {"w", Kind::Integer, "", "Their width; h"},
                                     size_argument("c", 64, "Their channels"),
                                     size_argument("k", 64, "Filters"),
                                     size_argument("r", 3, "Their height"),
                                     {"s", Kind::Integer, "", "Their width; r"},
                                     {.name = "pad_h", .fallback = "1", .help = "Zeros above and below", .least = 0},
                                     {.name = "pad_w", .help = "Zeros on the sides; pad_h", .least = 0},
                                     {"stride_h", Kind::Integer, "1", "The step down"},
                                     {"stride_w", Kind::Integer, "", "The step across; stride_h"},
                                     {"dilation_h", Kind::Integer, "1", "The step between a filter's rows"},
                                     {"dilation_w", Kind::Integer, "", "That between its columns; dilation_h"},
                                     type_argument("type", "f16, bf16, f32, f64, s8 or u8"),
                                     {"layout", Kind::Choice, "nhwc", "Of all three tensors", {"nhwc", "nchw"}}};
  return {{"conv2d", "The forward convolution", std::move(arguments), make_conv2d}};
}

}  // namespace tw::profile
