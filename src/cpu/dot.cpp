// A dot packs its operands, widened or as words, straight from whatever computes them: a into rows, and b into panels
// as wide as the register block. A few rows of a then stay in the first-level cache while the panels stream past them.
#include <algorithm>

#include "cpu/demand.hpp"
#include "cpu/dot_operands.hpp"
#include "cpu/lookahead.hpp"
#include "cpu/micro_kernel.hpp"
#include "cpu/nest.hpp"
#include "cpu/roots.hpp"
#include "cpu/transpose.hpp"
#include "cpu/words.hpp"

namespace tw::cpu {
namespace {

using namespace ir;

/// A b of at most this size stays in the first-level cache in any layout.
constexpr int kSmallOperandBytes = 8192;
/// More prefetches than this in a row wait for each other.
constexpr std::int64_t kMostLinesAtOnce = 16;

/// A product of so few rows gets a micro-kernel of its own.
constexpr int kFewRows = 2;

int elements_in_words(Isa isa, const Op& op) {
  const auto of = [&](int side) { return elements_in_word(isa, narrowest_type(op.operands[side])); };
  return std::min(of(0), of(1));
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

class Dot {
 public:
  Dot(Kernel& kernel, const Op& op)
      : kernel_(kernel),
        op_(op),
        shape_(op.result()->type.shape),
        row_axis_(count(shape_) - 2),
        in_word_(elements_in_words(kernel.isa, op)),
        type_(in_word_ > 1 ? u32 : widened_type(op)),
        lanes_(register_bytes(kernel.isa) / size_of(type_)),
        block_(register_block(kernel.isa, ceil_div(shape_.back(), lanes_))),
        depth_(nonzero_depth(kernel, op)) {}

  void emit() {
    const Value* addend = op_.operands[2];
    const Buffer* published = kernel_.buffer_of(addend);
    const bool in_place = published != nullptr && can_overwrite(addend);
    d_ = in_place ? *published : kernel_.home_for(op_.result());
    c_ = published != nullptr ? *published : d_;
    reads_c_ = constant_bits(addend) != Bits{0};
    if (reads_c_ && published == nullptr) Fill(kernel_, nullptr, addend, d_).emit();

    const std::int64_t mark = kernel_.scratch_mark();
    rows_ = extent(row_axis_);
    columns_ = extent(row_axis_ + 1);
    steps_ = at_most(depth_, op_.operands[0]->type.shape.back());
    if (in_word_ > 1) steps_ = fmt::format("({} + {}) / {}", steps_, in_word_ - 1, in_word_);
    a_ = in_word_ > 1 ? words(0) : operand(0);
    b_ = in_word_ > 1 ? words(1) : operand(1);
    if (flips_signs()) measure_excess();
    multiply();
    kernel_.release_scratch(mark);
    kernel_.publish(op_.result(), d_);
    kernel_.remarks.push_back(
        {op_.loc, fmt::format("dot: {} x {} {} in registers{}{}", block_.rows, panel(), name_of(multiplied_type()),
                              notes_, in_place ? "; accumulates in place" : "")});
  }

 private:
  std::int64_t batches() const { return row_axis_ > 0 ? shape_[0] : 1; }
  int panel() const { return block_.vectors * lanes_; }

  DType multiplied_type() const { return in_word_ > 1 ? narrowest_type(op_.operands[1]) : type_; }
  bool flips_signs() const { return in_word_ == 4 && narrowest_type(op_.operands[0]) == multiplied_type(); }

  bool can_overwrite(const Value* tile) const {
    if (!kernel_.uses.has_one_use(tile) || block_of(tile) != op_.parent) return false;
    if (tile->def == nullptr) return tile->owner->parent->kind == OpKind::For;
    return tile->def->kind == OpKind::Dot || is_control_flow(*tile->def);
  }

  /// The sides of an operand's matrices, rounded up to whole vectors.
  Shape padded_shape(int side) const {
    Shape shape = op_.operands[side]->type.shape;
    shape[row_axis_ + 1 - side] = ceil_div(shape[row_axis_ + 1 - side], in_word_);
    for (const int axis : {row_axis_, row_axis_ + 1}) shape[axis] = round_up(shape[axis], lanes_);
    return shape;
  }

  Buffer allocate_panels(const Shape& shape) {
    Buffer buffer{.type = type_, .strides = {panel(), 1}, .panel = panel(), .is_padded = true};
    // The spare line spreads the panels over the cache's sets.
    buffer.panel_stride = std::int64_t{shape[row_axis_]} * panel() + kCacheLine / size_of(type_);
    const std::int64_t matrix = ceil_div(shape.back(), panel()) * buffer.panel_stride;
    if (row_axis_ > 0) buffer.strides.insert(buffer.strides.begin(), matrix);
    buffer.address = kernel_.allocate(batches() * matrix * size_of(type_));
    return buffer;
  }

  Buffer operand(int index) {
    const Value* tile = op_.operands[index];
    const int rows = tile->type.shape[row_axis_];
    const int columns = tile->type.shape.back();
    const Buffer* ready = kernel_.buffer_of(tile);
    const bool is_small = columns % lanes_ == 0 && rows * columns * size_of(type_) <= kSmallOperandBytes;
    if (ready != nullptr && ready->type == type_ && (index == 0 || is_small)) return *ready;

    const bool has_whole_vectors = index == 0 || columns % lanes_ == 0;
    if (const auto given = has_whole_vectors ? operand_in_place(kernel_, op_, index, type_, depth_) : std::nullopt) {
      notes_ += fmt::format("; {} is read where it lies", "ab"[index]);
      return *given;
    }

    const Shape padded = padded_shape(index);
    Buffer packed = index == 0 ? kernel_.allocate_padded(type_, padded, row_axis_ + 1) : allocate_panels(padded);
    const bool transposes = quickest_axis(kernel_, tile) == row_axis_;
    notes_ += fmt::format("; {} is packed{}", "ab"[index], transposes ? " and transposed" : "");
    if (!transposes) {
      Fill(kernel_, nullptr, tile, packed).emit();
      return packed;
    }
    const Buffer staged = kernel_.allocate_padded(type_, padded, row_axis_);
    Fill(kernel_, nullptr, tile, staged).emit();
    transpose(staged, packed, rows, columns);
    return packed;
  }

  /// Where the operand is no plain load, it is first computed into scratch.
  Lines lines_of(const Value* tile) {
    if (const std::optional<Lines> given = lines_in_memory(kernel_, tile)) return *given;
    const Shape& shape = tile->type.shape;
    const int axis = quickest_axis(kernel_, tile) == row_axis_ ? 0 : 1;
    const Buffer staged = kernel_.allocate_padded(narrowest_type(tile), shape, row_axis_ + axis);
    Fill(kernel_, nullptr, tile, staged).emit();
    notes_ += "; an operand is staged";
    return {staged.type,
            axis,
            matrix_of(staged).address,
            std::to_string(staged.strides[row_axis_ + 1 - axis] * size_of(staged.type)),
            std::to_string(shape[row_axis_ + 1 - axis]),
            std::to_string(shape[row_axis_ + axis])};
  }

  /// The one at `batch`.
  Buffer matrix_of(Buffer buffer) const {
    if (row_axis_ == 0) return buffer;
    buffer.address += fmt::format(" + batch * {}", buffer.strides[0] * size_of(buffer.type));
    buffer.strides.erase(buffer.strides.begin());
    return buffer;
  }

  Buffer words(int side) {
    const Lines lines = lines_of(op_.operands[side]);
    const Shape padded = padded_shape(side);
    Buffer packed =
        side == 0 ? kernel_.allocate_padded(type_, padded, row_axis_ + lines.axis) : allocate_panels(padded);
    if (row_axis_ > 0) kernel_.code.line("for (i64 batch = 0; batch < {}; ++batch) {{", shape_[0]);
    emit_word_packing(kernel_, lines, matrix_of(packed),
                      {side, side == 0 ? rows_ : columns_, steps_, side == 0 && flips_signs()});
    if (row_axis_ > 0) kernel_.code.close();
    return packed;
  }

  /// With its signs flipped, every row of a gains what a row of zeros now gives.
  void measure_excess() {
    const int columns = round_up(shape_.back(), panel());
    excess_ = kernel_.allocate(Type{i32, row_axis_ > 0 ? Shape{shape_[0], 1, columns} : Shape{1, columns}});
    const std::string zeros = kernel_.fresh_name("zeros");
    kernel_.code.line("static const u32 {} = {};", zeros, kSignBits);
    const std::string function = define_micro_kernel(
        kernel_, {.operand = multiplied_type(), .result = i32, .rows = 1, .columns = panel(), .b_stride = panel()});
    loop("1", 1, columns_, panel(), [&](Body& body) {
      const Expr panel = body.address(b_, point("0", "column"));
      body.row().line("{}((u64)&{}, {}, 0, {}, {});", function, zeros, panel.text,
                      body.address(excess_, point("0", "column")).text, steps_);
    });
  }

  Point point(const char* row, const char* column) const {
    return row_axis_ > 0 ? Point{{"batch"}, {row}, {column}} : Point{{row}, {column}};
  }

  /// Loops over the batch, and over `row` and `column` in that order, round what `fill` writes.
  void loop(const std::string& rows, int row_step, const std::string& columns, int column_step,
            const std::function<void(Body&)>& fill) {
    Code& code = kernel_.code;
    if (row_axis_ > 0) code.line("for (i64 batch = 0; batch < {}; ++batch) {{", shape_[0]);
    code.line("for (i64 row = 0; row < {}; row += {}) {{", rows, row_step);
    code.line("for (i64 column = 0; column < {}; column += {}) {{", columns, column_step);
    Body body(kernel_);
    fill(body);
    code.append(body.row());
    for (int axis = 0; axis < count(shape_); ++axis) code.close();
  }

  void transpose(const Buffer& from, const Buffer& to, int rows, int columns) {
    const std::string function = define_transpose(kernel_, type_, to.strides[row_axis_]);
    loop(std::to_string(rows), lanes_, std::to_string(columns), lanes_, [&](Body& body) {
      const Expr source = body.address(from, point("row", "column"));
      body.row().line("{}({}, {}, {});", function, source.text, from.strides.back() * size_of(type_),
                      body.address(to, point("row", "column")).text);
    });
  }

  /// How much of an axis of the result to compute.
  std::string extent(int axis) {
    const std::optional<analysis::Poly> demanded = demanded_extent(kernel_, op_, axis);
    if (demanded) notes_ += fmt::format("; skips {} that are never stored", axis == row_axis_ ? "rows" : "columns");
    return at_most(demanded, shape_[axis]);
  }

  std::string at_most(const std::optional<analysis::Poly>& limit, int whole) {
    return limit ? cpu::at_most(kernel_, whole, {*limit}) : std::to_string(whole);
  }

  /// The function for the block at `row` and `column`: the last ones may be smaller.
  std::string micro_kernel() {
    const auto choose = [](const char* at, int extent, int step, const std::function<std::string(int)>& function) {
      if (extent <= step || extent % step == 0) return function(std::min(extent, step));
      const std::string whole = function(step);
      return fmt::format("({} < {} ? {} : {})", at, extent / step * step, whole, function(extent % step));
    };
    const auto with_rows = [&](int rows) {
      return choose("column", shape_.back(), panel(), [&](int columns) {
        const int b_bytes = op_.operands[1]->type.size() * size_of(type_) / in_word_;
        return define_micro_kernel(kernel_, {multiplied_type(), d_.type, rows, columns, a_.strides[row_axis_],
                                             a_.strides.back(), b_.strides[row_axis_], d_.strides[row_axis_], reads_c_,
                                             b_bytes > kSmallOperandBytes, flips_signs()});
      });
    };
    const std::string usual = choose("row", shape_[row_axis_], block_.rows, with_rows);
    const bool may_have_few =
        rows_ != std::to_string(shape_[row_axis_]) && kFewRows < shape_[row_axis_] && shape_[row_axis_] <= 2 * lanes_;
    return may_have_few ? fmt::format("({} > {} ? {} : {})", rows_, kFewRows, usual, with_rows(kFewRows)) : usual;
  }

  /// Fetches one block's share of what the loop round the dot loads in its next iteration, if there is one.
  void prefetch_share(Code& code, const Stream& stream, const std::string& blocks_done) {
    const int per_line = kCacheLine / size_of(stream.access->result()->type.storage());
    Shape lines = stream.shape();
    lines[stream.axis] = ceil_div(lines[stream.axis], per_line);
    const std::int64_t total = element_count(lines);
    const std::int64_t blocks = batches() * ceil_div(shape_[row_axis_], block_.rows) * ceil_div(shape_.back(), panel());
    const std::int64_t share = std::min(ceil_div(total, blocks), kMostLinesAtOnce);

    Body body(kernel_);
    Point point(lines.size());
    point[stream.axis] = body.let(i64, fmt::format("line % {} * {}", lines[stream.axis], per_line), Rate::Row);
    for (int axis = count(lines) - 1, inner = lines[stream.axis]; axis >= 0; --axis) {
      if (axis == stream.axis) continue;
      point[axis] = body.let(i64, fmt::format("line / {} % {}", inner, lines[axis]), Rate::Row);
      inner *= lines[axis];
    }
    const std::string address = stream.address(body, point);
    const Op& loop = *op_.parent->parent;
    code.line("if ({} < {} && {} + 1 < {}) {{", blocks_done, ceil_div(total, share),
              Kernel::name_of(op_.parent->args[0]), body.value(loop.operands[0], {}).text);
    code.line("for (u64 line = {0} * {1}; line < {0} * {1} + {1}; ++line) {{", blocks_done, share);
    code.append(body.row());
    code.line("{};", prefetch(address, Cache::Second));
    code.close();
    code.close();
  }

  void multiply() {
    const std::vector<Stream> streams = claim_streams(kernel_, op_, [&](const Stream& stream) {
      return op_.parent->parent != nullptr && stream.access->kind == OpKind::Load &&
             kernel_.precedes(*stream.access, op_);
    });
    const std::string blocks = kernel_.fresh_name("blocks");
    if (!streams.empty()) kernel_.code.line("u64 {} = 0;", blocks);
    loop(rows_, block_.rows, columns_, panel(), [&](Body& body) {
      for (const Stream& stream : streams) prefetch_share(body.row(), stream, blocks);
      if (!streams.empty()) body.row().line("++{};", blocks);
      std::vector<std::string> arguments = {
          body.address(a_, point("row", "0")).text, body.address(b_, point("0", "column")).text,
          body.address(c_, point("row", "column")).text, body.address(d_, point("row", "column")).text, steps_};
      if (flips_signs()) arguments.push_back(body.address(excess_, point("0", "column")).text);
      body.row().line("{}({});", micro_kernel(), join(arguments, ", "));
    });
  }

  Kernel& kernel_;
  const Op& op_;
  const Shape& shape_;
  const int row_axis_;
  const int in_word_;
  const DType type_;  ///< Of the packed operands.
  const int lanes_;
  const RegisterBlock block_;
  const std::optional<analysis::Poly> depth_;
  std::string rows_;  ///< With the next two, how much of each axis to compute.
  std::string columns_;
  std::string steps_;
  Buffer a_;
  Buffer b_;
  Buffer c_;
  Buffer d_;
  Buffer excess_;
  bool reads_c_ = true;
  std::string notes_;
};

}  // namespace

void emit_dot(Kernel& kernel, const Op& op) { Dot(kernel, op).emit(); }

}  // namespace tw::cpu
