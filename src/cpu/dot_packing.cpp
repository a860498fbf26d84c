// A dot's operands are packed, widened or as words, straight from whatever computes them.
#include "cpu/dot_plan.hpp"
#include "cpu/nest.hpp"
#include "cpu/transpose.hpp"
#include "cpu/words.hpp"

namespace tw::cpu {
namespace {

using namespace ir;

class OperandPacker {
 public:
  OperandPacker(Kernel& kernel, DotPlan& plan) : kernel_(kernel), plan_(plan), row_axis_(plan.row_axis) {}

  Buffer pack(int side) { return plan_.in_word > 1 ? words(side, lines_of(plan_.op.operands[side])) : widened(side); }

 private:
  /// The sides of an operand's matrices, rounded up to whole vectors.
  Shape padded_shape(int side) const {
    Shape shape = plan_.op.operands[side]->type.shape;
    shape[row_axis_ + 1 - side] = ceil_div(shape[row_axis_ + 1 - side], plan_.in_word);
    for (const int axis : {row_axis_, row_axis_ + 1}) shape[axis] = round_up(shape[axis], plan_.lanes);
    return shape;
  }

  Buffer allocate_panels(const Shape& shape) {
    Buffer buffer{.type = plan_.type, .strides = {plan_.panel(), 1}, .panel = plan_.panel(), .is_padded = true};
    // The spare line spreads the panels over the cache's sets.
    buffer.panel_stride = std::int64_t{shape[row_axis_]} * plan_.panel() + kCacheLine / size_of(plan_.type);
    const std::int64_t matrix = ceil_div(shape.back(), plan_.panel()) * buffer.panel_stride;
    if (row_axis_ > 0) buffer.strides.insert(buffer.strides.begin(), matrix);
    buffer.address = kernel_.allocate(plan_.batches() * matrix * size_of(plan_.type));
    return buffer;
  }

  Buffer widened(int side) {
    const Value* tile = plan_.op.operands[side];
    const int rows = tile->type.shape[row_axis_];
    const int columns = tile->type.shape.back();
    const Buffer* ready = kernel_.buffer_of(tile);
    const bool is_small = columns % plan_.lanes == 0 && rows * columns * size_of(plan_.type) <= kSmallOperandBytes;
    if (ready != nullptr && ready->type == plan_.type && (side == 0 || is_small)) return *ready;

    const bool has_whole_vectors = side == 0 || columns % plan_.lanes == 0;
    if (const auto given =
            has_whole_vectors ? operand_in_place(kernel_, plan_.op, side, plan_.type, plan_.depth) : std::nullopt) {
      plan_.notes += fmt::format("; {} is read where it lies", "ab"[side]);
      return *given;
    }

    // An f32 is a word of one element.
    if (kernel_.isa.has(Feature::Avx512) && tile->type.dtype == f32) {
      if (const std::optional<Lines> given = lines_in_memory(kernel_, tile)) return words(side, *given);
    }

    const Shape padded = padded_shape(side);
    Buffer packed = side == 0 ? kernel_.allocate_padded(plan_.type, padded, row_axis_ + 1) : allocate_panels(padded);
    const bool transposes = quickest_axis(kernel_, tile) == row_axis_;
    plan_.notes += fmt::format("; {} is packed{}", "ab"[side], transposes ? " and transposed" : "");
    if (!transposes) {
      Fill(kernel_, nullptr, tile, packed).emit();
      return packed;
    }
    const Buffer staged = kernel_.allocate_padded(plan_.type, padded, row_axis_);
    Fill(kernel_, nullptr, tile, staged).emit();
    transpose(staged, packed, rows, columns);
    return packed;
  }

  Lines lines_in(const Buffer& buffer, const Shape& shape) const {
    const int axis = buffer.strides.back() == 1 ? 1 : 0;
    return {buffer.type,
            axis,
            matrix_of(buffer).address,
            std::to_string(buffer.strides[row_axis_ + 1 - axis] * size_of(buffer.type)),
            std::to_string(shape[row_axis_ + 1 - axis]),
            std::to_string(shape[row_axis_ + axis]),
            shape[row_axis_ + axis]};
  }

  /// Where the operand is no plain load, it is first computed into scratch.
  Lines lines_of(const Value* tile) {
    const Shape& shape = tile->type.shape;
    const Buffer* ready = kernel_.buffer_of(tile);
    if (ready != nullptr && ready->type == narrowest_type(tile) && ready->strides.back() == 1)
      return lines_in(*ready, shape);
    if (const std::optional<Lines> given = lines_in_memory(kernel_, tile)) return *given;
    const int axis = quickest_axis(kernel_, tile) == row_axis_ ? row_axis_ : row_axis_ + 1;
    const Buffer staged = kernel_.allocate_padded(narrowest_type(tile), shape, axis);
    Fill(kernel_, nullptr, tile, staged).emit();
    plan_.notes += "; an operand is staged";
    return lines_in(staged, shape);
  }

  /// The one at `batch`.
  Buffer matrix_of(Buffer buffer) const {
    if (row_axis_ == 0) return buffer;
    buffer.address += fmt::format(" + batch * {}", buffer.strides[0] * size_of(buffer.type));
    buffer.strides.erase(buffer.strides.begin());
    return buffer;
  }

  /// Whole register blocks. What scratch held before could be subnormal, which is slow to multiply.
  std::string packed_extent(int side) const {
    const int block = side == 0 ? plan_.block.rows : plan_.panel();
    const std::string rounded =
        fmt::format("({} + {}) / {} * {}", side == 0 ? plan_.rows : plan_.columns, block - 1, block, block);
    const int whole = plan_.shape[row_axis_ + side];
    return call("min", i64, 1, {rounded, std::to_string(whole)});
  }

  Buffer words(int side, const Lines& lines) {
    const Shape padded = padded_shape(side);
    Buffer packed =
        side == 0 ? kernel_.allocate_padded(plan_.type, padded, row_axis_ + lines.axis) : allocate_panels(padded);
    if (row_axis_ > 0) kernel_.code.line("for (i64 batch = 0; batch < {}; ++batch) {{", plan_.shape[0]);
    emit_word_packing(kernel_, lines, matrix_of(packed),
                      {side, packed_extent(side), plan_.steps, side == 0 && plan_.flips_signs()});
    if (row_axis_ > 0) kernel_.code.close();
    // Only the micro-kernel of vectors takes the words of a one at a time.
    if (side == 1 || lines.axis == 1 || plan_.form == DotForm::Vectors) return packed;
    Buffer turned = kernel_.allocate_padded(plan_.type, padded, row_axis_ + 1);
    emit_transpose(kernel_, padded, packed, row_axis_, turned, row_axis_ + 1);
    return turned;
  }

  void transpose(const Buffer& from, const Buffer& to, int rows, int columns) {
    const std::string function = define_transpose(kernel_, plan_.type, to.strides[row_axis_]);
    plan_.loop(kernel_, std::to_string(rows), plan_.lanes, std::to_string(columns), plan_.lanes, [&](Body& body) {
      const Expr source = body.address(from, plan_.point("row", "column"));
      body.row().line("{}({}, {}, {});", function, source.text, from.strides.back() * size_of(plan_.type),
                      body.address(to, plan_.point("row", "column")).text);
    });
  }

  Kernel& kernel_;
  DotPlan& plan_;
  const int row_axis_;
};

}  // namespace

Buffer pack_operand(Kernel& kernel, DotPlan& plan, int side) { return OperandPacker(kernel, plan).pack(side); }

}  // namespace tw::cpu
