#include "ops/gemm/repack.hpp"

#include "ops/sources.hpp"
#include "ops/views.hpp"
#include "support/bits.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw::ops {
namespace {

/// TMA fetches whole lines of the cache only from rows that are aligned to them.
constexpr int kPitchBytes = 128;
constexpr int kCopiedByProgram = 4096;

bool is_read_along_k(const TensorView& view) {
  return std::abs(column_stride_of(view)) <= std::abs(row_stride_of(view));
}

bool is_written_along_k(const GemmProblem& problem, const Factor& factor) {
  if (!problem.is_for_gpu()) return &factor == &problem.a;
  const bool takes_either = size_of(factor.multiplied_as) > 1 && !problem.allows_tf32;
  return !takes_either || is_read_along_k(factor.view);
}

Dims distinct_batch(const GemmProblem& problem, const Factor& factor) {
  const Dims& shape = factor.view.shape();
  std::vector<std::int64_t> batch(shape.begin(), shape.end() - 2);
  const auto varies = [](const std::optional<TensorView>& tensor, int axis) {
    return tensor && tensor->strides()[axis] != 0;
  };
  const bool has_scales = problem.weights && &factor == &problem.b;
  for (int axis = 0; axis < count(batch) && !problem.arrays; ++axis) {
    const bool scales_vary =
        has_scales && (varies(problem.weights->scale, axis) || varies(problem.weights->zero, axis));
    const bool order_varies = &factor == &problem.a && problem.reorders_a() && varies(problem.packed->order, axis);
    if (factor.view.strides()[axis] == 0 && !scales_vary && !order_varies) batch[axis] = 1;
  }
  return batch;
}

}  // namespace

Constants array_constants(const GemmArrays& arrays) {
  return {{"ALIGNMENT", std::min(arrays.alignment, 16)}, {"HAS_SIZES", arrays.sizes.has_value()}};
}

Constant array_form(const GemmArrays& arrays, const TensorView& matrices, std::string_view name) {
  if (!arrays.pitches) return "IN_ARRAY";
  if (column_stride_of(matrices) == 1) return "WITH_ROW_PITCH";
  if (row_stride_of(matrices) == 1) return "WITH_COLUMN_PITCH";
  refuse("with 'arrays.pitches', '{}' must have a stride of 1", name);
}

void append_scale_constants(Constants& constants, const Quantization& weights) {
  if (weights.scale)
    constants.insert(constants.end(), {{"SCALE_TYPE", weights.scale->dtype()}, {"GROUP", weights.group}});
  if (weights.zero) constants.push_back({"ZERO_TYPE", weights.zero->dtype()});
}

void append_scale_arguments(std::vector<Arg>& args, const Quantization& weights, std::int64_t launch) {
  if (!weights.scale) return;
  append_matrices(args, *weights.scale, launch);
  if (weights.zero) append_matrices(args, *weights.zero, launch);
}

std::int64_t distinct_matrices(const GemmProblem& problem, const Factor& factor) {
  return product_of(distinct_batch(problem, factor));
}

PackedForm::PackedForm(const GemmProblem& problem, const Factor& factor, const GemmTile& tile)
    : rows(&factor == &problem.b ? problem.n : problem.m),
      type(factor.multiplied_as),
      is_along_k(is_written_along_k(problem, factor)),
      tile_rows(&factor == &problem.b ? tile.n : tile.m),
      tile_columns(tile.k),
      batch(distinct_batch(problem, factor)) {
  // A group's tiles start at any row, and those of a gated product's second half at any column.
  const bool has_fixed_tiles = &factor == &problem.b ? !problem.epilogue.is_gated : !problem.group_sizes;
  // No dot reads words where they lie.
  is_in_tiles = !problem.is_for_gpu() && !problem.attempt.is_general && problem.elements_in_word() == 1 &&
                !problem.streams_weights(tile) && has_fixed_tiles && 2 * rows >= tile_rows &&
                2 * problem.k >= tile_columns;
  if (is_in_tiles) {
    if (is_narrow_float(type)) type = f32;
    column_stride = std::int64_t{tile_rows} * tile_columns;
    row_stride = cdiv(problem.k, tile_columns) * column_stride;
    matrix_size = cdiv(rows, tile_rows) * row_stride;
    return;
  }
  tile_rows = is_along_k != is_read_along_k(factor.view) || problem.attempt.is_general ? 64 : (is_along_k ? 16 : 256);
  tile_columns = kCopiedByProgram / tile_rows;
  const auto pitch = round_up<std::int64_t>(is_along_k ? problem.k : rows, kPitchBytes / size_of(type));
  row_stride = is_along_k ? pitch : 1;
  column_stride = is_along_k ? 1 : pitch;
  matrix_size = pitch * (is_along_k ? rows : problem.k);
}

Repacking::Repacking(const GemmProblem& problem, const Factor& factor, const GemmTile& tile, ScratchLayout& layout)
    : problem_(problem),
      factor_(factor),
      is_b_(&factor == &problem.b),
      form_(problem, factor, tile),
      offset_(layout.add(form_.bytes())),
      kernel_(make_kernel()) {}

Kernel Repacking::make_kernel() const {
  Constants constants = {{"FROM", real_type_of(factor_.view.dtype())},
                         {"PLAIN", factor_.multiplied_as},
                         {"TO", form_.type},
                         {"TM", form_.tile_rows},
                         {"TN", form_.tile_columns},
                         {"IN_TILES", form_.is_in_tiles}};
  // Where the two are copied alike, they share a kernel.
  if (problem_.arrays || form_.is_in_tiles) constants.push_back({"OPERAND", is_b_ ? 1 : 0});
  if (problem_.arrays) {
    for (const NamedConstant& constant : array_constants(*problem_.arrays)) constants.push_back(constant);
    constants.push_back({"FORM", array_form(*problem_.arrays, factor_.view, is_b_ ? "b" : "a")});
  } else {
    constants.push_back({"FORM", "STRIDED"});
  }
  if (factor_.packing == GemmPacking::Nibbles) constants.push_back({"NIBBLES", true});
  if (factor_.packing == GemmPacking::Bits) {
    constants.insert(constants.end(), {{"BITS", true}, {"XOR_BITS", problem_.counts_different_bits}});
  }
  if (problem_.reorders_a()) constants.push_back({"ORDERS_K", true});
  if (problem_.is_complex() && !is_b_) constants.push_back({"PAIRS", true});
  if (problem_.is_complex() && is_b_) {
    constants.insert(
        constants.end(),
        {{"BLOCKS", true}, {"CONJUGATE_A", problem_.a.is_conjugate}, {"CONJUGATE_B", factor_.is_conjugate}});
  }
  if (problem_.weights && is_b_) append_scale_constants(constants, *problem_.weights);
  return library_kernel({.file = "gemm_pack.tc", .name = "gemm_pack", .constants = constants});
}

TensorView Repacking::distinct(const TensorView& tensor) const {
  return {tensor.device(), tensor.data(), tensor.dtype(), with_matrix(form_.batch, rows_of(tensor), columns_of(tensor)),
          tensor.strides()};
}

TensorView Repacking::run(const Stream& stream, const Scratch& scratch) const {
  const std::int64_t tiles_down = cdiv(form_.rows, form_.tile_rows);
  const std::int64_t tiles_across = cdiv(problem_.k, form_.tile_columns);
  const TensorView memory = scratch.tensor(offset_, form_.type, with_matrix(form_.batch, 1, form_.matrix_size));
  const TensorView copy =
      reshaped(memory, form_.is_in_tiles ? tiles_down : form_.rows, form_.is_in_tiles ? tiles_across : problem_.k,
               form_.row_stride, form_.column_stride);
  const Grid grid = batch_grid(tiles_down * tiles_across, copy);
  for (std::int64_t number = 0; number < launches_for(copy); ++number) {
    std::vector<Arg> args;
    append_matrices(args, copy, number, form_.run());
    append_matrices(args, distinct(factor_.view), number);
    args.insert(args.end(), {form_.rows, problem_.k});
    if (const auto& arrays = problem_.arrays) {
      args.insert(args.end(), {is_b_ ? arrays->b : arrays->a, pointer_to(arrays->sizes), pointer_to(arrays->pitches)});
    }
    if (problem_.reorders_a()) append_matrices(args, distinct(*problem_.packed->order), number);
    if (problem_.is_complex() && is_b_) args.insert(args.end(), {problem_.b_factor.real, problem_.b_factor.imaginary});
    if (problem_.weights && is_b_) {
      Quantization weights = *problem_.weights;
      if (weights.scale) weights.scale = distinct(*weights.scale);
      if (weights.zero) weights.zero = distinct(*weights.zero);
      append_scale_arguments(args, weights, number);
    }
    kernel_.launch(stream, grid, args);
  }
  return with_usual_strides(
      broadcast_to(copy, with_matrix(batch_of(factor_.view.shape()), rows_of(copy), columns_of(copy)), ""));
}

}  // namespace tw::ops
