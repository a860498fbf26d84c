#include "profile/operations/rows.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"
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

/// Throws Unsupported for what cutlass_profiler's flags can ask for, and the library cannot do.
void require_plain(const Problem& problem, const Dims& y) {
  if (problem.text("conv_kind") != "fprop") throw Unsupported("only the forward pass has a kernel");
  if (problem.text("conv_mode") != "cross") throw Unsupported("the filter is not flipped");
  if (problem.integer("g") != 1) throw Unsupported("there is only one group");
  if (problem.real("alpha") != 1 || problem.real("beta") != 0) throw Unsupported("alpha is 1 here, and beta 0");
  if (problem.integer("p", y[2]) != y[2] || problem.integer("q", y[3]) != y[3])
    throw Unsupported(fmt::format("these sizes give an output of {} x {}", y[2], y[3]));
}

std::vector<int> order_of(const Problem& problem, const char* tensor) {
  const std::string own = TensorFlag::parse(tensor, problem.text(tensor)).layout;
  const std::string& layout = own.empty() ? problem.text("layout") : own;
  if (layout != "nhwc" && layout != "nchw") throw Unsupported(fmt::format("{} must be nhwc or nchw", tensor));
  return layout == "nhwc" ? std::vector{0, 2, 3, 1} : std::vector{0, 1, 2, 3};
}

Workload make_conv2d(const Problem& problem, const Setting& setting) {
  const auto both = [&](std::string_view height, std::string_view width) {
    return HeightWidth(problem.integer(height), problem.integer(width, problem.integer(height)));
  };
  const Conv2dOptions options{both("stride_h", "stride_w"), both("pad_h", "pad_w"), both("dilation_h", "dilation_w")};
  const DType type =
      setting.dtype(problem, "Activation", setting.dtype(problem, "Filter", setting.dtype(problem, "type")));
  if (setting.dtype(problem, "Filter", type) != type) throw Unsupported("the filter must have the activation's type");
  const DType result = setting.dtype(problem, "Output", is_integer(type) ? i32 : type);
  const Dims x = {problem.integer("n"), problem.integer("c"), both("h", "w").height, both("h", "w").width};
  const Dims w = {problem.integer("k"), x[1], both("r", "s").height, both("r", "s").width};
  Workload workload = streaming(
      {setting.input("x", type, x, 0), setting.input("w", type, w, 1), {"y", result, conv2d_shape(x, w, options)}}, 0);
  require_plain(problem, workload.buffers[2].shape);
  workload.buffers[0].order = order_of(problem, "Activation");
  workload.buffers[1].order = order_of(problem, "Filter");
  workload.buffers[2].order = order_of(problem, "Output");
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
  for (Argument& size : std::span(arguments).first(7))
    size.aliases = {(std::string_view("krs").find(size.name) != std::string::npos ? "filter_" : "input_") + size.name};
  Argument sum = inert("accum", Kind::Tensor);
  sum.aliases = {"accumulator-type"};
  // The rest are cutlass_profiler's.
  arguments.insert(
      arguments.end(),
      {{"conv_kind", Kind::Choice, "fprop", "The pass", {"fprop", "dgrad", "wgrad"}},
       {"p", Kind::Integer, "", "The output's height, which the other sizes decide", {}, {"output_p"}},
       {"q", Kind::Integer, "", "Its width", {}, {"output_q"}},
       {"g", Kind::Integer, "1", "Groups", {}, {"groups"}},
       {"Activation", Kind::Tensor, "", "TYPE[:nhwc|nchw], in place of type and layout"},
       {"Filter", Kind::Tensor, "", "Likewise"},
       {"Output", Kind::Tensor, "", "Likewise"},
       {"conv_mode", Kind::Choice, "cross", "Whether the filter is flipped", {"cross", "conv"}},
       {"alpha", Kind::Real, "1", "Multiplies the sum", {}, {"epilogue::alpha"}},
       {"beta", Kind::Real, "0", "Multiplies the old output", {}, {"epilogue::beta"}},
       inert("iterator_algorithm", Kind::Choice, "", {"analytic", "optimized", "few_channels", "fixed_channels"}),
       inert("split_k_mode", Kind::Choice, "", {"serial", "parallel"}),
       inert("split_k_slices"),
       inert("eq_gemm_provider", Kind::Choice, "", {"none", "cutlass"}),
       inert("op_class", Kind::Choice, "", {"simt", "tensorop", "wmma", "wmmatensorop"}),
       sum});
  return {{"conv2d", "The forward convolution", std::move(arguments), make_conv2d}};
}

}  // namespace tw::profile
