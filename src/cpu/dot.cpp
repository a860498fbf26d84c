// A dot packs its operands, widened, straight from whatever computes them: a into rows, and b into panels as wide as
// the register block. A few rows of a then stay in the first-level cache while the panels stream past them.
#include <algorithm>

#include "cpu/demand.hpp"
#include "cpu/dot_operands.hpp"
#include "cpu/lookahead.hpp"
#include "cpu/micro_kernel.hpp"
#include "cpu/nest.hpp"
#include "cpu/roots.hpp"
#include "cpu/transpose.hpp"

namespace tw::cpu {
namespace {

using namespace ir;

/// A b of at most this size stays in the first-level cache in any layout.
constexpr int kSmallOperandBytes = 8192;
/// More prefetches than this in a row wait for each other.
constexpr std::int64_t kMostLinesAtOnce = 16;

/// f32 multiplies quicker than i32, and is exact while every sum stays within 2^24.
DType operand_type(const Op& op) {
  const Type& a = op.operands[0]->type;
  if (a.dtype == i8 && a.shape.back() <= 1024) return f32;
  if (a.dtype == u8 && a.shape.back() <= 256) return f32;
  return op.result()->type.dtype;
}

class Dot {
 public:
  Dot(Kernel& kernel, const Op& op)
      : kernel_(kernel),
        op_(op),
        shape_(op.result()->type.shape),
        row_axis_(count(shape_) - 2),
        type_(operand_type(op)),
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
    a_ = operand(0);
    b_ = operand(1);
    multiply();
    kernel_.release_scratch(mark);
    kernel_.publish(op_.result(), d_);
    kernel_.remarks.push_back({op_.loc, fmt::format("dot: {} x {} {} in registers{}{}", block_.rows, panel(),
                                                    name_of(type_), notes_, in_place ? "; accumulates in place" : "")});
  }

 private:
  std::int64_t batches() const { return row_axis_ > 0 ? shape_[0] : 1; }
  int panel() const { return block_.vectors * lanes_; }

  bool can_overwrite(const Value* tile) const {
    if (!kernel_.uses.has_one_use(tile) || block_of(tile) != op_.parent) return false;
    if (tile->def == nullptr) return tile->owner->parent->kind == OpKind::For;
    return tile->def->kind == OpKind::Dot || is_control_flow(*tile->def);
  }

  /// The sides of an operand's matrices, rounded up to whole vectors.
  Shape padded_shape(const Value* tile) const {
    Shape shape = tile->type.shape;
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

    const Shape padded = padded_shape(tile);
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
    const std::string function = define_transpose(kernel_, type_, from.strides.back(), to.strides[row_axis_]);
    loop(std::to_string(rows), lanes_, std::to_string(columns), lanes_, [&](Body& body) {
      const Expr source = body.address(from, point("row", "column"));
      body.row().line("{}({}, {});", function, source.text, body.address(to, point("row", "column")).text);
    });
  }

  /// How much of an axis of the result to compute.
  std::string extent(int axis) {
    const std::optional<analysis::Poly> demanded = demanded_extent(kernel_, op_, axis);
    if (demanded) notes_ += fmt::format("; skips {} that are never stored", axis == row_axis_ ? "rows" : "columns");
    return at_most(demanded, shape_[axis]);
  }

  std::string at_most(const std::optional<analysis::Poly>& limit, int whole) {
    if (!limit) return std::to_string(whole);
    Body body(kernel_);
    const Expr least = body.apply({Fn::Min, i64, i64}, {body.evaluate(*limit), {std::to_string(whole)}});
    kernel_.code.append(body.row());
    return least.text;
  }

  /// The function for the block at `row` and `column`: the last ones may be smaller.
  std::string micro_kernel() {
    const auto choose = [](const char* at, int extent, int step, const std::function<std::string(int)>& function) {
      if (extent <= step || extent % step == 0) return function(std::min(extent, step));
      const std::string whole = function(step);
      return fmt::format("({} < {} ? {} : {})", at, extent / step * step, whole, function(extent % step));
    };
    return choose("row", shape_[row_axis_], block_.rows, [&](int rows) {
      return choose("column", shape_.back(), panel(), [&](int columns) {
        return define_micro_kernel(kernel_, {type_, d_.type, rows, columns, a_.strides[row_axis_],
                                             b_.strides[row_axis_], d_.strides[row_axis_], reads_c_,
                                             op_.operands[1]->type.size() * size_of(type_) > kSmallOperandBytes});
      });
    });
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
    const std::string rows = extent(row_axis_);
    const std::string columns = extent(row_axis_ + 1);
    const std::string depth = at_most(depth_, op_.operands[0]->type.shape.back());
    const std::vector<Stream> streams = claim_streams(kernel_, op_, [&](const Stream& stream) {
      return op_.parent->parent != nullptr && stream.access->kind == OpKind::Load &&
             kernel_.precedes(*stream.access, op_);
    });
    const std::string blocks = kernel_.fresh_name("blocks");
    if (!streams.empty()) kernel_.code.line("u64 {} = 0;", blocks);
    loop(rows, block_.rows, columns, panel(), [&](Body& body) {
      for (const Stream& stream : streams) prefetch_share(body.row(), stream, blocks);
      if (!streams.empty()) body.row().line("++{};", blocks);
      const std::vector<std::string> arguments = {
          body.address(a_, point("row", "0")).text, body.address(b_, point("0", "column")).text,
          body.address(c_, point("row", "column")).text, body.address(d_, point("row", "column")).text, depth};
      body.row().line("{}({});", micro_kernel(), join(arguments, ", "));
    });
  }

  Kernel& kernel_;
  const Op& op_;
  const Shape& shape_;
  const int row_axis_;
  const DType type_;
  const int lanes_;
  const RegisterBlock block_;
  const std::optional<analysis::Poly> depth_;
  Buffer a_;
  Buffer b_;
  Buffer c_;
  Buffer d_;
  bool reads_c_ = true;
  std::string notes_;
};

}  // namespace

void emit_dot(Kernel& kernel, const Op& op) { Dot(kernel, op).emit(); }

}  // namespace tw::cpu
