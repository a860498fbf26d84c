#include "ops/conv/sliding.hpp"

#include <algorithm>

#include "ir/ir.hpp"
#include "ops/matrices.hpp"
#include "ops/sources.hpp"

namespace tw::ops::conv {
namespace {

/// How many of the axes Q, P and N, in that order, the tensor's strides let count as one.
int mergeable_axes(const TensorView& tensor) {
  const Dims& shape = tensor.shape();
  const Dims& strides = tensor.strides();
  const std::int64_t step = strides[shape[3] > 1 ? 3 : 2];
  if (shape[2] > 1 && strides[2] != step * shape[3]) return 1;
  return shape[0] > 1 && shape[2] * shape[3] > 1 && strides[0] != step * shape[2] * shape[3] ? 2 : 3;
}

/// [N, K, P, Q] as [outer, inner, pixels, K]. With groups those are `inner`, and the lines move before it.
TensorView as_matrices(const TensorView& tensor, int merged, std::int64_t groups) {
  const Dims& shape = tensor.shape();
  const Dims& strides = tensor.strides();
  const std::int64_t images = merged < 3 ? shape[0] : 1;
  const std::int64_t lines = merged < 2 ? shape[2] : 1;
  std::vector<std::int64_t> batch = {images};
  std::vector<std::int64_t> steps = {images > 1 ? strides[0] : 0};
  if (groups == 1 || lines > 1) {
    batch.push_back(lines);
    steps.push_back(lines > 1 ? strides[2] : 0);
  }
  if (groups > 1) {
    batch.push_back(groups);
    steps.push_back(shape[1] / groups * strides[1]);
  }
  const int fastest = shape[3] > 1 ? 3 : (shape[2] > 1 ? 2 : 0);
  return with_usual_strides({tensor.device(), tensor.data(), tensor.dtype(),
                             with_matrix(batch, shape[0] * shape[2] * shape[3] / (images * lines), shape[1] / groups),
                             with_matrix(steps, strides[fastest], strides[1])});
}

/// A CPU gathers lane by lane, unless a step reads one run of each window: part of a tap, or all of a `line` of taps.
/// That is 0 where the taps are no neighbours.
int step_on_cpu(std::int64_t channels, std::int64_t line) {
  constexpr int kLongest = 128;
  constexpr int kShortest = 16;
  if (line > 0 && line <= kLongest + kLongest / 2) return static_cast<int>(line);
  for (int step = kLongest; step >= kShortest; --step) {
    if (channels % step == 0) return step;
  }
  return kLongest / 2;
}

/// Depthwise filters, as an image of [down, column, across, term]. With its channels last it is what the kernel reads.
TensorView by_taps(const TensorView& w, std::int64_t terms) {
  const Dims& shape = w.shape();
  const Dims& strides = w.strides();
  return {w.device(),
          w.data(),
          w.dtype(),
          {shape[2], shape[0] / terms, shape[3], terms},
          {strides[2], terms * strides[0], strides[3], strides[0]}};
}

}  // namespace

Sliding::Sliding(const Stream& stream, Over over, const TensorView& image, const TensorView& w,
                 const Conv2dOptions& options)
    : stream_(stream),
      over_(over),
      groups_(options.groups),
      filters_(w.shape()[0] / groups_),
      is_depthwise_(is_depthwise(w, options)),
      uses_tf32_(options.allow_tf32 && w.dtype() == f32),
      image_form_(image, kernel_groups(), layout_),
      filter_form_(is_depthwise_ ? by_taps(w, over == Over::Dy ? filters_ : 1) : w, 1, layout_),
      scratch_(stream, layout_.bytes()),
      image_(image_form_.prepare(stream, scratch_)),
      w_(filter_form_.prepare(stream, scratch_)) {}

std::int64_t Sliding::line_of(const Pass& pass) const {
  const bool is_one_run = over_ == Over::X && groups_ == 1 && pass.geometry.dilation.width == 1;
  return stream_.device().compute_capability() == 0 && is_one_run ? pass.across.count * image_form_.channels() : 0;
}

Sliding::Tile Sliding::choose_tile(const Pass& pass, DType sum_type, std::int64_t matrices, std::int64_t rows,
                                   std::int64_t columns) const {
  const int arch = stream_.device().compute_capability();
  const runtime::Attempt attempt = runtime::current_attempt(stream_.device());
  const DType type = w_.dtype();
  if (is_depthwise_) {
    const int across = covering(columns, 16, 64);
    return {(arch == 0 ? 512 : 4096) / across, across, 1};
  }
  if (arch == 0) {
    return {rows > 96 && !attempt.is_general ? 192 : 48, covering(columns, 16, 256),
            step_on_cpu(image_form_.channels(), line_of(pass))};
  }
  if (sum_type == i64) return {64, covering(columns, 16, 64), 128};
  if (size_of(type) == 8 || (type == f32 && !uses_tf32_)) return {64, covering(columns, 16, 64), 16};

  if (attempt.is_general) return {64, covering(columns, 16, 64), 128 / size_of(type)};

  // Gathering rows is the slow part, so tiles are wide, and give up rows first where there are too few of them.
  const bool may_be_widest = arch == 90 && cdiv(columns, 128) % 2 == 0;
  Tile tile{rows > 64 ? 128 : 64, covering(columns, 16, may_be_widest ? 256 : 128), 128 / size_of(type)};
  const auto programs = [&] { return cdiv(rows, tile.m) * cdiv(columns, tile.n) * matrices; };
  if (2 * programs() <= attempt.multiprocessors) tile.m = 64;
  while (2 * programs() <= attempt.multiprocessors && tile.n > 64) tile.n /= 2;
  return tile;
}

Kernel Sliding::kernel(const Pass& pass, const Tile& tile, DType sum_type, DType scattered_type,
                       const Epilogue* epilogue) const {
  const bool sums_filters = over_ == Over::Dy;
  return library_kernel({.file = "conv2d.tc",
                         .name = is_depthwise_ ? "depthwise" : "conv2d",
                         .constants = {{"T", w_.dtype()},
                                       {"SUM", sum_type},
                                       {"OUT", scattered_type},
                                       {"TM", tile.m},
                                       {"TN", tile.n},
                                       {"TK", tile.k},
                                       {"TF32", uses_tf32_},
                                       {"GROUPS", kernel_groups()},
                                       {"CHANNELS", image_form_.channels()},
                                       {"TAKES_A_LINE", tile.k == line_of(pass)},
                                       {"TAPS_ACROSS", pass.across.count},
                                       {"SUMS_FILTERS", sums_filters},
                                       {"SCATTERS", epilogue == nullptr},
                                       {"SHARERS", is_depthwise_ && !sums_filters ? filters_ : 1},
                                       {"TERMS", is_depthwise_ && sums_filters ? filters_ : 1}},
                         .generated = epilogue != nullptr ? epilogue->source() : "",
                         .fuse_multiply_add = epilogue == nullptr || epilogue->may_fuse()});
}

std::vector<Arg> Sliding::arguments(const Pass& pass, std::int64_t first_matrix, std::int64_t rows,
                                    std::int64_t columns) const {
  const int down = is_depthwise_ ? 0 : 1;
  const int across = down + 1;
  const TensorView taps =
      w_.slice(down, pass.down.first, w_.shape()[down]).slice(across, pass.across.first, w_.shape()[across]);
  const std::int64_t w_down = w_.strides()[down] * pass.down.step;
  const std::int64_t w_across = w_.strides()[across] * pass.across.step;
  std::vector<Arg> args = {image_, taps};
  pass.geometry.append_to(args);
  if (is_depthwise_) {
    args.insert(args.end(), {pass.down.count, w_down, w_across, filter_form_.channels()});
  } else {
    args.insert(args.end(), {pass.down.count * pass.across.count * image_form_.channels(), filters_, w_.strides()[0],
                             w_down, w_across, first_matrix});
  }
  args.insert(args.end(), {rows, columns});
  return args;
}

void Sliding::run(const Pass& pass, Epilogue epilogue) const {
  const bool is_empty = epilogue.d.size() == 0;
  if (!is_empty) {
    int merged = 3;
    epilogue.for_each_tensor([&](const TensorView& tensor) {
      merged = std::min(merged, mergeable_axes(tensor));
      return tensor;
    });
    epilogue.for_each_tensor([&](const TensorView& tensor) { return as_matrices(tensor, merged, kernel_groups()); });
  }
  const TensorView& d = epilogue.d;
  const Tile tile = choose_tile(pass, epilogue.sum_type, product_of(batch_of(d.shape())), rows_of(d), columns_of(d));
  ScratchLayout layout;
  const EpilogueLaunch ending(epilogue, tile.m, tile.n, layout);
  const Kernel compiled = kernel(pass, tile, epilogue.sum_type, f32, &epilogue);
  const Scratch scratch(stream_, layout.bytes());
  for (std::int64_t launch = 0; !is_empty && launch < launches_for(d); ++launch) {
    const Grid grid = batch_grid(cdiv(rows_of(d), tile.m) * cdiv(columns_of(d), tile.n), d);
    std::vector<Arg> args = arguments(pass, launch * grid.z, rows_of(d), columns_of(d));
    ending.append_arguments(args, scratch, launch);
    compiled.launch(stream_, grid, args);
  }
  ending.finish(stream_, scratch);
}

void Sliding::scatter(const Pass& pass, const TensorView& output) const {
  const std::int64_t rows = output.size() / output.shape()[1];
  const std::int64_t columns = output.shape()[1] / kernel_groups();
  const DType sum_type = ir::dot_result(w_.dtype());
  const Tile tile = choose_tile(pass, sum_type, kernel_groups(), rows, columns);
  std::vector<Arg> args = arguments(pass, 0, rows, columns);
  args.emplace_back(output);
  args.insert(args.end(), output.strides().begin(), output.strides().end());
  kernel(pass, tile, sum_type, output.dtype(), nullptr)
      .launch(stream_, {cdiv(rows, tile.m) * cdiv(columns, tile.n), kernel_groups()}, args);
}

}  // namespace tw::ops::conv
