#include <algorithm>

#include "ops/matrices.hpp"
#include "ops/sources.hpp"
#include "ops/views.hpp"
#include "ops/weights/form.hpp"
#include "runtime/plans/operator.hpp"
#include "support/report.hpp"

namespace tw {
namespace {

using namespace ops;

constexpr int kElementsInProgram = 512;

void check_unpacking(const Stream& stream, const TensorView& out, const PackedWeights& weights,
                     const std::optional<TensorView>& rows) {
  check_packed(stream, weights, "weights");
  require_device(stream, out, "out");
  require_network_float(out, "out");
  if (rows) {
    require_device(stream, *rows, "rows");
    if (rows->dtype() != i64) require_dtype(*rows, i32, "rows");
    require_shape(*rows, {rows->size()}, "rows");
    require_disjoint(out, "out", *rows, "rows");
  }
  require_shape(out, with_matrix(batch_of(weights.codes.shape()), rows ? rows->size() : weights.n, weights.k), "out");
  require_writable(out, "out");
  require_disjoint(out, "out", weights.codes, "weights.codes");
  require_disjoint(out, "out", weights.scales, "weights.scales");
  if (weights.order) require_disjoint(out, "out", *weights.order, "weights.order");
  if (weights.k > kLongestSide) refuse("'weights' has rows of {}, and the most is {}", weights.k, kLongestSide);
}

void plan_unpacking(const Stream& stream, const TensorView& out, const PackedWeights& weights,
                    const std::optional<TensorView>& rows) {
  check_unpacking(stream, out, weights, rows);
  if (out.size() == 0) return;
  const WeightForm form = WeightForm::of(weights);
  Constants constants = form.constants();
  constants.insert(constants.end(), {{"GROUP", form.group},
                                     {"OUT", out.dtype()},
                                     {"INDEX", rows ? rows->dtype() : i32},
                                     {"TK", kElementsInProgram},
                                     {"HAS_ROWS", rows.has_value()},
                                     {"ORDERED", weights.order.has_value()}});
  const Kernel kernel = library_kernel(
      {.file = "unpack_weights.tc", .name = "unpack_weights", .constants = constants, .assumes_nothing = true});
  std::vector<TensorView> tensors = {out, reinterpreted(weights.codes, u32),
                                     reinterpreted(weights.scales, form.scale_word())};
  if (weights.order) tensors.push_back(*weights.order);
  std::ranges::transform(tensors, tensors.begin(), BatchMerger(tensors));
  for (std::int64_t number = 0; number < launches_for(tensors[0]); ++number) {
    std::vector<Arg> args;
    for (const TensorView& tensor : tensors) append_matrices(args, tensor, number);
    if (!weights.order) args.insert(args.end(), {nullptr, 0, 0, 0, 0});
    args.insert(args.end(), {rows ? Arg(*rows) : Arg(nullptr), rows ? rows->strides()[0] : 0, form.n, form.k});
    kernel.launch(stream, batch_grid(rows_of(out) * cdiv(form.k, kElementsInProgram), tensors[0]), args);
  }
}

}  // namespace

void unpack_weights(const Stream& stream, const TensorView& out, const PackedWeights& weights,
                    const std::optional<TensorView>& rows) {
  const auto describe = [&](const auto& add) {
    add("out", out);
    TensorOrPacked(weights).describe("weights", add);
    add("rows", rows);
  };
  runtime::run_operator("unpack_weights", stream, {}, describe, [&] { plan_unpacking(stream, out, weights, rows); });
}

}  // namespace tw
