// Inner products by a b whose words lie in memory, one after another along k.
#include <numeric>

#include "cpu/inner_products.hpp"
#include "cpu/lookahead.hpp"
#include "cpu/words.hpp"

namespace tw::cpu {
namespace {

/// What one call of the function computes.
struct Block {
  int rows;
  int columns;
  int spacing;     ///< From each of its columns to the next.
  int prefetched;  ///< Of its columns. Where several blocks read the same ones, each fetches its share of the next.
};

Block block_for(const DotPlan& plan) {
  const int rows = std::min(plan.shape[0], kMostInnerProductRows);
  const int columns = std::gcd(plan.shape[1], columns_at_once(plan.isa, rows + (plan.flips_signs() ? 1 : 0)));
  // One row waits for memory alone. With its columns far apart, the hardware's prefetcher sees a few long streams.
  return {rows, columns, rows == 1 ? plan.shape[1] / columns : 1, ceil_div(columns, plan.shape[0] / rows)};
}

class Writer {
 public:
  Writer(Kernel& kernel, const DotPlan& plan, const Block& block, const Buffer& a, const Buffer* c, const Buffer& d)
      : kernel_(kernel), plan_(plan), block_(block), a_(a), c_(c), d_(d), lanes_(plan.lanes) {}

  /// Of b, `lines` lines have `length` elements each. `later` is what to prefetch in its place.
  std::string function() {
    code_.line("(u64 a, u64 b, u64 c, u64 d, i64 pitch, i64 lines, i64 length, i64 steps, u64 later) {{");
    for (int row = 0; row < summed_rows(); ++row) {
      for (int column = 0; column < block_.columns; ++column)
        code_.line("{} s{}_{} = {{0}};", c_type(d_.type, lanes_), row, column);
    }
    code_.line("i64 k = 0;");
    code_.line("for (; lines > {0} && k + {1} <= steps && (k + {1}) * {2} <= length; k += {1}) {{",
               (block_.columns - 1) * block_.spacing, lanes_, plan_.in_word);
    write_step(true);
    code_.close();
    code_.line("for (; k < steps; k += {}) {{", lanes_);
    write_step(false);
    code_.close();
    for (int row = 0; row < block_.rows; ++row) write_results(row);
    code_.close();
    return code_.text();
  }

 private:
  /// A last row of zeros, with its signs flipped, gives what the others gain by that.
  int summed_rows() const { return block_.rows + (plan_.flips_signs() ? 1 : 0); }

  /// Only the first `bytes` are read, unless that is empty.
  std::string load(const std::string& address, const std::string& bytes) const {
    return bytes.empty() ? call("load", u32, lanes_, {address}) : call("load_bytes", u32, lanes_, {address, bytes});
  }

  void write_step(bool is_whole) {
    const std::string vector = c_type(u32, lanes_);
    for (int column = 0; column < block_.columns; ++column) {
      const int line = column * block_.spacing;
      const std::string offset = fmt::format("{} * pitch + k * 4", line);
      const std::string bytes = fmt::format("{} < lines ? length * {} - k * 4 : 0", line, 4 / plan_.in_word);
      if (column < block_.prefetched) code_.line("{};", prefetch("later + " + offset, Cache::Second));
      code_.line("{} b{} = {};", vector, column, load("b + " + offset, is_whole ? "" : bytes));
    }
    for (int row = 0; row < summed_rows(); ++row) {
      const std::string address = fmt::format("a + {} + k * 4", row * a_.strides[0] * 4);
      code_.line("{} a{} = {};", vector, row,
                 row < block_.rows ? load(address, is_whole ? "" : "(steps - k) * 4")
                                   : call("splat", u32, lanes_, {kSignBits}));
      for (int column = 0; column < block_.columns; ++column) {
        const std::string sum = fmt::format("s{}_{}", row, column);
        code_.line("{} = {};", sum,
                   call("multiply_words", plan_.multiplied_type(), lanes_,
                        {fmt::format("a{}", row), fmt::format("b{}", column), sum}));
      }
    }
  }

  void write_results(int row) {
    std::vector<std::string> vectors;
    for (int column = 0; column < block_.columns; ++column) {
      vectors.push_back(fmt::format("s{}_{}", row, column));
      if (plan_.flips_signs()) code_.line("{} -= s{}_{};", vectors.back(), block_.rows, column);
    }
    const std::string sums = sums_of_lanes(code_, kernel_, d_.type, lanes_, vectors);
    for (int column = 0; column < block_.columns; ++column) {
      const std::int64_t offset = (row * d_.strides[0] + column * block_.spacing) * size_of(d_.type);
      std::string value = fmt::format("{}[{}]", sums, column);
      if (c_ != nullptr) value += " + " + call("load", d_.type, 1, {fmt::format("c + {}", offset)});
      code_.line("{};", call("store", d_.type, 1, {fmt::format("d + {}", offset), value}));
    }
  }

  Kernel& kernel_;
  const DotPlan& plan_;
  const Block block_;
  const Buffer& a_;
  const Buffer* c_;
  const Buffer& d_;
  const int lanes_;
  Code code_;
};

}  // namespace

void emit_inner_products_of_words(Kernel& kernel, DotPlan& plan, const Buffer* c, const Buffer& d) {
  const Buffer a = pack_operand(kernel, plan, 0);
  const Lines b = *lines_in_memory(kernel, plan.op.operands[1]);
  const Block block = block_for(plan);
  const std::string function =
      kernel.define_function("inner_products", Writer(kernel, plan, block, a, c, d).function());
  const int step = block.spacing > 1 ? 1 : block.columns;
  const std::string rows = fmt::format("{} * {}", rows_ahead(b.longest * size_of(b.type), step), b.pitch);

  Code& code = kernel.code;
  code.line("for (i64 column = 0; column < {} && column < {}; column += {}) {{", plan.columns,
            plan.shape[1] / block.columns * step, step);
  code.line("for (i64 row = 0; row < {}; row += {}) {{", plan.rows, block.rows);
  Body body(kernel);
  const Point corner = plan.point("row", "column");
  const std::string first = fmt::format("{} + column * {}", b.address, b.pitch);
  const std::string later =
      fmt::format("{} + {} + row / {} * {} * {}", first, call("max", i64, 1, {rows, std::to_string(kBytesAhead)}),
                  block.rows, block.prefetched, b.pitch);
  const std::string arguments =
      join({body.address(a, plan.point("row", "0")).text, first, body.address(c != nullptr ? *c : d, corner).text,
            body.address(d, corner).text, b.pitch, b.count + " - column", b.length, plan.steps, later},
           ", ");
  code.append(body.row());
  code.line("{}({});", function, arguments);
  code.close();
  code.close();
}

}  // namespace tw::cpu
