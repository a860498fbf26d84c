#include "profile/operations/rows.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"
#include "tilewright/conv.hpp"

namespace tw::profile {
namespace {

constexpr std::int64_t kSampledMultiplications = 1 << 23;

/// The buffers, of which the pass writes one.
enum Tensors : std::size_t { kX, kW, kY };

/// Of an element of the written tensor. `i` and `j` run over the taps, or for w over the pixels of y.
Sum sum_at(const HostTensors& tensors, const Conv2dOptions& options, Tensors written,
           const std::array<std::int64_t, 4>& at) {
  const HostTensor &x = tensors[kX], &w = tensors[kW], &y = tensors[kY];
  const HeightWidth &stride = options.stride, &padding = options.padding, &dilation = options.dilation;
  const std::int64_t channels = w.shape()[1], filters = w.shape()[0] / options.groups;
  const auto is_in = [](const HostTensor& image, std::int64_t down, std::int64_t across) {
    return down >= 0 && down < image.shape()[2] && across >= 0 && across < image.shape()[3];
  };
  const auto met = [&](std::int64_t p, std::int64_t q, std::int64_t r, std::int64_t s) {
    return std::pair(p * stride.height + r * dilation.height - padding.height,
                     q * stride.width + s * dilation.width - padding.width);
  };
  const Dims& sides = (written == kW ? y : w).shape();
  Sum sum;
  for (std::int64_t place = 0; place < sides[2] * sides[3]; ++place) {
    const std::int64_t i = place / sides[3], j = place % sides[3];
    if (written == kY) {
      const auto [down, across] = met(at[2], at[3], i, j);
      for (std::int64_t c = 0; c < channels && is_in(x, down, across); ++c)
        sum.add(x.at({at[0], at[1] / filters * channels + c, down, across}) * w.at({at[1], c, i, j}));
    } else if (written == kW) {
      const auto [down, across] = met(i, j, at[2], at[3]);
      for (std::int64_t n = 0; n < x.shape()[0] && is_in(x, down, across); ++n)
        sum.add(x.at({n, at[0] / filters * channels + at[1], down, across}) * y.at({n, at[0], i, j}));
    } else {
      const auto [top, left] = met(0, 0, i, j);
      const std::int64_t p = (at[2] - top) / stride.height, q = (at[3] - left) / stride.width;
      if (!is_in(y, p, q) || met(p, q, i, j) != std::pair(at[2], at[3])) continue;
      for (std::int64_t k = at[1] / channels * filters; k < (at[1] / channels + 1) * filters; ++k)
        sum.add(y.at({at[0], k, p, q}) * w.at({k, at[1] % channels, i, j}));
    }
  }
  return sum;
}

Reference conv2d_reference(const Conv2dOptions& options, Tensors written, const HostTensors& tensors) {
  const HostTensor& result = tensors[written];
  const DType type = tensors[written == kW ? kX : kW].dtype();
  const std::int64_t products = tensors[kY].view().size() * (tensors[kW].view().size() / tensors[kW].shape()[0]);
  const std::int64_t terms = cdiv(products, result.view().size());
  Reference reference;
  for (const std::int64_t offset : sample(result.view().size(), kSampledMultiplications / terms)) {
    std::array<std::int64_t, 4> at{};
    for (int axis = 0; axis < 4; ++axis) at[axis] = offset / result.strides()[axis] % result.shape()[axis];
    const Sum sum = sum_at(tensors, options, written, at);
    const double epsilon = working_epsilon(type);
    const bool is_exact = is_integer(type) || (sum.is_whole && sum.sizes * epsilon <= 1);
    reference.push_back({written, offset, sum.total, is_exact ? 0 : sum.slack_of_additions(epsilon)});
  }
  return reference;
}

Job job_of(Conv2dOptions options, Tensors written, const Site& site, const Views& v) {
  struct Pass {
    decltype(&conv2d) run;
    decltype(&conv2d_workspace) workspace;
    Tensors first;
    Tensors second;
  };
  constexpr std::array<Pass, 3> kPasses = {{{conv2d_input_gradient, conv2d_input_gradient_workspace, kY, kW},
                                            {conv2d_filter_gradient, conv2d_filter_gradient_workspace, kY, kX},
                                            {conv2d, conv2d_workspace, kX, kW}}};
  const Pass pass = kPasses[written];
  options.workspace =
      site.workspace(pass.workspace(site.stream.device(), v[written], v[pass.first], v[pass.second], options));
  return {[=] { pass.run(site.stream, v[written], v[pass.first], v[pass.second], options); }};
}

/// Throws Unsupported for what cutlass_profiler's flags can ask for, and the library cannot do.
void require_plain(const Problem& problem, const Dims& y) {
  if (problem.text("conv_mode") != "cross") throw Unsupported("the filter is not flipped");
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
  const Conv2dOptions options{.stride = both("stride_h", "stride_w"),
                              .padding = both("pad_h", "pad_w"),
                              .dilation = both("dilation_h", "dilation_w"),
                              .groups = problem.integer("g")};
  const std::string& kind = problem.text("conv_kind");
  const Tensors written = kind == "fprop" ? kY : (kind == "dgrad" ? kX : kW);
  const DType type =
      setting.dtype(problem, "Activation", setting.dtype(problem, "Filter", setting.dtype(problem, "type")));
  if (setting.dtype(problem, "Filter", type) != type) throw Unsupported("the filter must have the activation's type");
  const DType result = setting.dtype(problem, "Output", is_integer(type) ? i32 : type);
  const Dims x = {problem.integer("n"), problem.integer("c"), both("h", "w").height, both("h", "w").width};
  const Dims w = {problem.integer("k"), x[1] / options.groups, both("r", "s").height, both("r", "s").width};
  if (written != kY && (is_integer(type) || result != type)) throw Unsupported("gradients take one type of float");
  Workload workload = streaming(
      {setting.input(written == kX ? "dx" : "x", type, x, 0), setting.input(written == kW ? "dw" : "w", type, w, 1),
       setting.input(written == kY ? "y" : "dy", result, conv2d_shape(x, w, options), 2)},
      0);
  workload.buffers[written].initialize = nullptr;
  require_plain(problem, workload.buffers[2].shape);
  workload.buffers[0].order = order_of(problem, "Activation");
  workload.buffers[1].order = order_of(problem, "Filter");
  workload.buffers[2].order = order_of(problem, "Output");
  workload.flops = 2 * workload.buffers[2].size() * workload.buffers[1].size() / static_cast<double>(w[0]);
  workload.multiplied_as = ElementType::of(type);
  workload.choices.insert(workload.choices.end(), {{"w", std::to_string(x[3])}, {"s", std::to_string(w[3])}});
  workload.job = std::bind_front(job_of, options, written);
  workload.reference = std::bind_front(conv2d_reference, options, written);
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
  return {{"conv2d", "A convolution, or one of its gradients", std::move(arguments), make_conv2d}};
}

}  // namespace tw::profile
