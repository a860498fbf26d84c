#include "cpu/dot_plan.hpp"

#include <algorithm>

#include "cpu/amx.hpp"
#include "cpu/demand.hpp"
#include "cpu/nest.hpp"
#include "cpu/words.hpp"

namespace tw::cpu {
namespace {

using namespace ir;

int elements_in_words(Isa isa, const Op& op) {
  const auto of = [&](int side) { return elements_in_word(isa, narrowest_type(op.operands[side])); };
  return std::min(of(0), of(1));
}

DotForm form_of(Kernel& kernel, const Op& op) {
  if (b_in_parts(op) != nullptr) return DotForm::InnerProducts;
  const int in_word = elements_in_words(kernel.isa, op);
  const auto has_words_along_k = [&] { return in_word > 1 && axis_in_memory(kernel, op.operands[1]) == 0; };
  if (has_few_rows(op)) {
    if (has_words_along_k()) return DotForm::InnerProductsOfWords;
    if (quickest_axis(kernel, op.operands[1]) == 0) return DotForm::InnerProducts;
  }
  const Shape& shape = op.result()->type.shape;
  const bool fills_tiles = shape[count(shape) - 2] % kTileSide == 0 && shape.back() % kTileSide == 0;
  if (in_word > 1 && fills_tiles && kernel.isa.has(Feature::Amx)) return DotForm::Tiles;
  const bool is_long = has_rows_for_long_words(shape[0], op.operands[0]->type.shape.back() / in_word);
  return is_long && has_words_along_k() ? DotForm::InnerProductsOfWords : DotForm::Vectors;
}

/// f32 multiplies quicker than i32, and is exact while every sum stays within 2^24.
DType widened_type(const Op& op) {
  std::int64_t greatest = op.operands[0]->type.shape.back();
  for (const int side : {0, 1}) {
    const DType type = narrowest_type(op.operands[side]);
    if (type != i8 && type != u8) return op.result()->type.dtype;
    greatest *= type == i8 ? 128 : 255;
  }
  return greatest <= 1 << 24 ? f32 : i32;
}

}  // namespace

DotPlan::DotPlan(Kernel& kernel, const Op& dot)
    : op(dot),
      isa(kernel.isa),
      shape(dot.result()->type.shape),
      row_axis(count(shape) - 2),
      form(form_of(kernel, dot)),
      parts(b_in_parts(dot) != nullptr ? b_in_parts(dot)->type.shape[1] : 1),
      in_word(form == DotForm::InnerProducts ? 1 : elements_in_words(isa, dot)),
      type(in_word > 1 ? u32 : widened_type(dot)),
      lanes(register_bytes(isa) / size_of(type)),
      block(form == DotForm::Tiles ? kBlockOfTiles : register_block(isa, ceil_div(shape.back(), lanes))),
      depth(nonzero_depth(kernel, dot)),
      demanded_columns(demanded_extent(kernel, dot, row_axis + 1)) {
  const auto limited = [&](int whole, const std::optional<analysis::Poly>& limit) {
    return limit ? at_most(kernel, whole, {*limit}) : std::to_string(whole);
  };
  const auto extent = [&](int axis, const std::optional<analysis::Poly>& demanded, const char* name) {
    if (demanded) notes += fmt::format("; skips {} that are never stored", name);
    return limited(shape[axis], demanded);
  };
  const bool takes_all_rows = form == DotForm::InnerProducts;
  rows = extent(row_axis, takes_all_rows ? std::nullopt : demanded_extent(kernel, dot, row_axis), "rows");
  columns = extent(row_axis + 1, demanded_columns, "columns");
  steps = limited(dot.operands[0]->type.shape.back(), depth);
  if (in_word > 1) steps = fmt::format("({} + {}) / {}", steps, in_word - 1, in_word);
  if (form == DotForm::Tiles) steps = fmt::format("({0} + {1}) / {2} * {2}", steps, kTileSide - 1, kTileSide);
}

DType DotPlan::multiplied_type() const { return in_word > 1 ? narrowest_type(op.operands[1]) : type; }

bool DotPlan::flips_signs() const {
  if (in_word != 4 || form == DotForm::Tiles) return false;
  return (narrowest_type(op.operands[0]) == multiplied_type()) == isa.has(Feature::X86);
}

Point DotPlan::point(const char* row, const char* column) const {
  return row_axis > 0 ? Point{{"batch"}, {row}, {column}} : Point{{row}, {column}};
}

void DotPlan::loop(Kernel& kernel, const std::string& row_end, int row_step, const std::string& column_end,
                   int column_step, const std::function<void(Body&)>& fill) const {
  Code& code = kernel.code;
  if (row_axis > 0) code.line("for (i64 batch = 0; batch < {}; ++batch) {{", shape[0]);
  code.line("for (i64 row = 0; row < {}; row += {}) {{", row_end, row_step);
  code.line("for (i64 column = 0; column < {}; column += {}) {{", column_end, column_step);
  Body body(kernel);
  fill(body);
  code.append(body.row());
  for (int axis = 0; axis < count(shape); ++axis) code.close();
}

std::string function_for_block(const char* at, int extent, int step, const std::function<std::string(int)>& define) {
  if (extent <= step || extent % step == 0) return define(std::min(extent, step));
  const std::string whole = define(step);
  return fmt::format("({} < {} ? {} : {})", at, extent / step * step, whole, define(extent % step));
}

}  // namespace tw::cpu
