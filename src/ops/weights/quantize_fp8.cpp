#include <algorithm>

#include "ops/matrices.hpp"
#include "ops/sources.hpp"
#include "ops/views.hpp"
#include "ops/weights/form.hpp"
#include "runtime/plans/operator.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw {
namespace {

using namespace ops;

constexpr int kElementsInProgram = 2048;

void check_call(const Stream& stream, const TensorView& codes, const TensorView& scales, const TensorView& x,
                int block) {
  require_scale_block(block);
  require_device(stream, x, "x");
  require_matrices(x, "x");
  require_network_float(x, "x");
  if (std::max(rows_of(x), columns_of(x)) > kLongestSide)
    refuse("'x' has the shape {}, and no side may pass {}", to_string(x.shape()), kLongestSide);
  const auto check_result = [&](const TensorView& result, DType type, std::int64_t columns, std::string_view name) {
    require_device(stream, result, name);
    require_dtype(result, type, name);
    require_shape(result, with_matrix(batch_of(x.shape()), rows_of(x), columns), name);
    require_writable(result, name);
    require_disjoint(result, name, x, "x");
  };
  check_result(codes, e4m3, columns_of(x), "codes");
  check_result(scales, f32, cdiv(columns_of(x), block), "scales");
  require_disjoint(codes, "codes", scales, "scales");
}

void plan_call(const Stream& stream, const TensorView& codes, const TensorView& scales, const TensorView& x,
               int block) {
  check_call(stream, codes, scales, x, block);
  if (x.size() == 0) return;
  const int rows = kElementsInProgram / block;
  const Kernel kernel = library_kernel({.file = "quantize_fp8.tc",
                                        .name = "quantize_fp8",
                                        .constants = {{"TYPE", x.dtype()}, {"BLOCK", block}, {"ROWS", rows}}});
  std::vector<TensorView> tensors = {codes, scales, x};
  std::ranges::transform(tensors, tensors.begin(), BatchMerger(tensors));
  for (std::int64_t number = 0; number < launches_for(tensors[0]); ++number) {
    std::vector<Arg> args;
    for (const TensorView& tensor : tensors) append_matrices(args, with_usual_strides(tensor), number);
    args.insert(args.end(), {rows_of(x), columns_of(x)});
    kernel.launch(stream, batch_grid(cdiv(rows_of(x), rows) * columns_of(scales), tensors[0]), args);
  }
}

}  // namespace

void ops::require_scale_block(int block) {
  if (block != 32 && block != 64 && block != 128) refuse("'scale_block' is {}, but must be 32, 64 or 128", block);
}

void quantize_fp8(const Stream& stream, const TensorView& codes, const TensorView& scales, const TensorView& x,
                  int scale_block) {
  const auto describe = [&](const auto& add) {
    add("codes", codes);
    add("scales", scales);
    add("x", x);
    add("scale_block", scale_block);
  };
  runtime::run_operator("quantize_fp8", stream, {}, describe,
                        [&] { plan_call(stream, codes, scales, x, scale_block); });
}

}  // namespace tw
