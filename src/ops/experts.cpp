#include "tilewright/experts.hpp"

#include <algorithm>
#include <cctype>

#include "ops/gemm/product.hpp"
#include "ops/sources.hpp"
#include "ops/views.hpp"
#include "runtime/plans/operator.hpp"
#include "support/bits.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw {
namespace {

using namespace ops;

/// Rows in the workspace start on lines of the cache.
constexpr int kPitchElements = 128;

/// As [expert, output, input].
Dims shape_of(const TensorOrPacked& weights) {
  const auto& [tensor, packed] = weights;
  return packed != nullptr ? with_matrix(batch_of(tensor.shape()), packed->n, packed->k) : tensor.shape();
}

struct Layer {
  const TensorView& y;
  const TensorView& x;
  TensorOrPacked w_in;
  TensorOrPacked w_out;
  const TensorView& chosen;
  const TensorView& shares;
  const ExpertOptions& options;
};

void check_weights(const Stream& stream, const Layer& layer, const TensorOrPacked& weights,
                   const std::optional<TensorView>& scale, const std::string& name) {
  require_device(stream, weights.tensor, name);
  require_disjoint(layer.y, "out", weights.tensor, name);
  const DType type = weights.tensor.dtype();
  if (weights.packed != nullptr) {
    check_packed(stream, *weights.packed, name);
    require_disjoint(layer.y, "out", weights.packed->scales, name);
  } else if (type != layer.x.dtype() && !(is_narrow_float(type) && layer.x.dtype() == f32) && !is_fp8(type) &&
             type != i8) {
    refuse("'{}' has the type {}, but 'x' has {}", name, name_of(type), name_of(layer.x.dtype()));
  }
  if (weights.tensor.shape().rank() != 3)
    refuse("'{}' has the shape {}, but needs one matrix for each expert", name, to_string(shape_of(weights)));
  const int block = layer.options.scale_block;
  if (block != 0 && (!scale || !is_fp8(type)))
    refuse("with a 'scale_block', '{0}' must be fp8 and have a '{0}_scale'", name);
  if (!scale) return;
  const Dims shape = shape_of(weights);
  require_device(stream, *scale, name + "_scale");
  require_disjoint(layer.y, "out", *scale, name + "_scale");
  broadcast_to(*scale,
               block != 0 ? Dims{shape[0], cdiv(shape[1], block), cdiv(shape[2], block)} : Dims{shape[0], shape[1], 1},
               name + "_scale");
}

void check_layer(const Stream& stream, const Layer& layer) {
  const auto& [y, x, w_in, w_out, chosen, shares, options] = layer;
  for (const auto& [tensor, name] : {std::pair(&x, "x"), {&y, "out"}, {&chosen, "chosen"}, {&shares, "shares"}}) {
    require_device(stream, *tensor, name);
    if (tensor->shape().rank() != 2)
      refuse("'{}' has the shape {}, but needs two axes", name, to_string(tensor->shape()));
    if (tensor != &chosen) require_network_float(*tensor, name);
  }
  if (chosen.dtype() != i64) require_dtype(chosen, i32, "chosen");
  require_shape(y, x.shape(), "out");
  require_shape(chosen, {rows_of(x), columns_of(chosen)}, "chosen");
  require_shape(shares, chosen.shape(), "shares");
  require_writable(y, "out");
  // It may be `x`, which has been read by then.
  require_disjoint(y, "out", chosen, "chosen");
  require_disjoint(y, "out", shares, "shares");
  if (chosen.size() > kLongestSide) refuse("'chosen' has {} elements, and the most is {}", chosen.size(), kLongestSide);

  if (options.scale_block != 0) require_scale_block(options.scale_block);
  check_weights(stream, layer, w_in, options.w_in_scale, "w_in");
  check_weights(stream, layer, w_out, options.w_out_scale, "w_out");
  const Dims in = shape_of(w_in);
  if (in[2] != columns_of(x) || in[1] % 2 != 0)
    refuse("'w_in' is {}, but must be [expert, 2 * hidden, {}] to meet 'x'", to_string(in), columns_of(x));
  if (const Dims wanted = {in[0], in[2], in[1] / 2}; shape_of(w_out) != wanted)
    refuse("'w_out' is {}, but must be {} to meet 'w_in'", to_string(shape_of(w_out)), to_string(wanted));
}

std::string gated_epilogue(const std::string& activation) {
  const bool is_name =
      std::ranges::all_of(activation, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
  return is_name ? activation + "(gate) * up" : activation;
}

/// A matrix in the workspace, for the work that is queued while this lives.
class Matrix {
 public:
  Matrix(const Stream& stream, DType type, std::int64_t rows, std::int64_t columns)
      : pitch_(round_up<std::int64_t>(columns, kPitchElements)),
        scratch_(stream, rows * pitch_ * size_of(type)),
        view_(scratch_.tensor(0, type, {rows, pitch_}).slice(1, 0, columns)) {}

  const TensorView& view() const { return view_; }

 private:
  std::int64_t pitch_;
  Scratch scratch_;
  TensorView view_;
};

class Planner {
 public:
  Planner(const Stream& stream, const Layer& layer)
      : stream_(stream),
        layer_(layer),
        experts_(shape_of(layer.w_in)[0]),
        picks_(layer.chosen.size()),
        is_general_(runtime::current_attempt(stream.device()).is_general),
        tables_(stream, i32, 3, std::max(experts_, picks_)),
        sizes_(table(0, experts_)),
        token_of_row_(table(1, picks_)),
        row_of_pick_(table(2, picks_)) {}

  void queue() const {
    const ExpertOptions& options = layer_.options;
    const TensorView& x = layer_.x;
    const Matrix results(stream_, x.dtype(), picks_, columns_of(x));
    if (picks_ > 0 && experts_ > 0) {
      route();
      const Matrix hidden(stream_, x.dtype(), picks_, shape_of(layer_.w_out)[2]);
      multiply(hidden.view(), x, &token_of_row_, layer_.w_in, options.w_in_scale,
               {.epilogue = gated_epilogue(options.activation), .gated = true});
      multiply(results.view(), hidden.view(), nullptr, layer_.w_out, options.w_out_scale, {});
    }
    mix(results.view());
  }

 private:
  TensorView table(int number, std::int64_t length) const {
    return tables_.view().select(0, number).slice(0, 0, length);
  }

  void route() const {
    const TensorView& chosen = layer_.chosen;
    const int block = picks_ <= 256 && !is_general_ ? 256 : 4096;
    const Constants constants = {
        {"INDEX", chosen.dtype()}, {"BLOCK", block}, {"IS_DENSE", chosen.is_contiguous() && !is_general_}};
    library_kernel({.file = "experts.tc", .name = "route", .constants = constants, .num_warps = 8})
        .launch(stream_, experts_, sizes_, token_of_row_, row_of_pick_, chosen, row_stride_of(chosen),
                column_stride_of(chosen), picks_, columns_of(chosen));
  }

  void multiply(const TensorView& d, const TensorView& a, const TensorView* a_rows, const TensorOrPacked& weights,
                const std::optional<TensorView>& scale, GemmOptions options) const {
    const int block = layer_.options.scale_block;
    const std::int64_t quantized_rows = block != 0 ? rows_of(a) : 0;
    const Matrix codes(stream_, e4m3, quantized_rows, columns_of(a));
    const Matrix scales(stream_, f32, block != 0 ? cdiv(columns_of(a), block) : 0, quantized_rows);
    if (block != 0) {
      options.a_scale = scales.view().transpose();
      options.scale_block = block;
      quantize_fp8(stream_, codes.view(), *options.a_scale, a, block);
    }
    if (scale) options.b_scale = scale->shape().rank() < 2 ? *scale : scale->transpose();
    options.group_sizes = sizes_;
    const TensorView& left = block != 0 ? codes.view() : a;
    const TensorView right = weights.tensor.transpose();
    const Factors factors{left, weights.packed != nullptr ? weights : right, a_rows};
    const GemmProblem problem = make_problem(stream_, d, factors, options);
    Product(problem, choose_config(problem, options)).queue(stream_);
  }

  void mix(const TensorView& results) const {
    constexpr int kFeatures = 1024;
    const auto& [y, x, w_in, w_out, chosen, shares, options] = layer_;
    const Constants constants = {{"INDEX", chosen.dtype()}, {"BLOCK", kFeatures},      {"IS_DENSE", false},
                                 {"TYPE", x.dtype()},       {"SHARE", shares.dtype()}, {"OUT", y.dtype()}};
    library_kernel({.file = "experts.tc", .name = "mix", .constants = constants})
        .launch(stream_, {rows_of(y), cdiv(columns_of(y), kFeatures)}, y, row_stride_of(y), column_stride_of(y),
                results, row_stride_of(results), row_of_pick_, chosen, row_stride_of(chosen), column_stride_of(chosen),
                shares, row_stride_of(shares), column_stride_of(shares), columns_of(chosen), experts_, columns_of(y));
  }

  const Stream& stream_;
  const Layer& layer_;
  std::int64_t experts_;
  std::int64_t picks_;
  bool is_general_;
  Matrix tables_;
  TensorView sizes_;
  TensorView token_of_row_;
  TensorView row_of_pick_;
};

void run(const Stream& stream, const Layer& layer) {
  const auto describe = [&](const auto& add) {
    const auto& [activation, w_in_scale, w_out_scale, scale_block, workspace] = layer.options;
    add("out", layer.y);
    add("x", layer.x);
    layer.w_in.describe("w_in", add);
    layer.w_out.describe("w_out", add);
    add("chosen", layer.chosen);
    add("shares", layer.shares);
    add("activation", activation);
    add("w_in_scale", w_in_scale);
    add("w_out_scale", w_out_scale);
    add("scale_block", scale_block);
  };
  runtime::run_operator("experts", stream, layer.options.workspace, describe, [&] {
    check_layer(stream, layer);
    if (layer.y.size() > 0) Planner(stream, layer).queue();
  });
}

}  // namespace

void experts(const Stream& stream, const TensorView& y, const TensorView& x, const TensorView& w_in,
             const TensorView& w_out, const TensorView& chosen, const TensorView& shares,
             const ExpertOptions& options) {
  run(stream, {y, x, w_in, w_out, chosen, shares, options});
}

void experts(const Stream& stream, const TensorView& y, const TensorView& x, const PackedWeights& w_in,
             const PackedWeights& w_out, const TensorView& chosen, const TensorView& shares,
             const ExpertOptions& options) {
  run(stream, {y, x, w_in, w_out, chosen, shares, options});
}

}  // namespace tw
