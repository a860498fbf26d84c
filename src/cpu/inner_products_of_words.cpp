// Inner products by a b whose words lie in memory, one after another along k.
#include "cpu/inner_products.hpp"
#include "cpu/lookahead.hpp"
#include "cpu/words.hpp"

namespace tw::cpu {
namespace {

class Writer {
 public:
  Writer(Kernel& kernel, const DotPlan& plan, const Buffer& a, const Buffer* c, const Buffer& d)
      : kernel_(kernel), plan_(plan), a_(a), c_(c), d_(d), rows_(plan.shape[0]), lanes_(plan.lanes) {}

  /// A last row of zeros, with its signs flipped, gives what the others gain by that.
  int summed_rows() const { return rows_ + (plan_.flips_signs() ? 1 : 0); }

  /// For so many columns. Of b, `lines` lines have `length` elements each.
  std::string function(int columns) {
    code_ = {};
    code_.line("(u64 a, u64 b, u64 c, u64 d, i64 pitch, i64 lines, i64 length, i64 steps, i64 ahead) {{");
    for (int row = 0; row < summed_rows(); ++row) {
      for (int column = 0; column < columns; ++column)
        code_.line("{} s{}_{} = {{0}};", c_type(d_.type, lanes_), row, column);
    }
    code_.line("i64 k = 0;");
    code_.line("for (; lines >= {0} && k + {1} <= steps && (k + {1}) * {2} <= length; k += {1}) {{", columns, lanes_,
               plan_.in_word);
    write_step(columns, true);
    code_.close();
    code_.line("for (; k < steps; k += {}) {{", lanes_);
    write_step(columns, false);
    code_.close();
    for (int row = 0; row < rows_; ++row) write_results(row, columns);
    code_.close();
    return code_.text();
  }

 private:
  /// Only the first `bytes` are read, unless that is empty.
  std::string load(const std::string& address, const std::string& bytes) const {
    return bytes.empty() ? call("load", u32, lanes_, {address}) : call("load_bytes", u32, lanes_, {address, bytes});
  }

  void write_step(int columns, bool is_whole) {
    const std::string vector = c_type(u32, lanes_);
    for (int column = 0; column < columns; ++column) {
      const std::string bytes = fmt::format("{} < lines ? length * {} - k * 4 : 0", column, 4 / plan_.in_word);
      code_.line("{};", prefetch(fmt::format("b + ahead + {} * pitch + k * 4", column), Cache::Second));
      code_.line("{} b{} = {};", vector, column,
                 load(fmt::format("b + {} * pitch + k * 4", column), is_whole ? "" : bytes));
    }
    for (int row = 0; row < summed_rows(); ++row) {
      const std::string address = fmt::format("a + {} + k * 4", row * a_.strides[0] * 4);
      code_.line(
          "{} a{} = {};", vector, row,
          row < rows_ ? load(address, is_whole ? "" : "(steps - k) * 4") : call("splat", u32, lanes_, {kSignBits}));
      for (int column = 0; column < columns; ++column) {
        const std::string sum = fmt::format("s{}_{}", row, column);
        code_.line("{} = {};", sum,
                   call("multiply_words", plan_.multiplied_type(), lanes_,
                        {fmt::format("a{}", row), fmt::format("b{}", column), sum}));
      }
    }
  }

  void write_results(int row, int columns) {
    std::vector<std::string> vectors;
    for (int column = 0; column < columns; ++column) {
      vectors.push_back(fmt::format("s{}_{}", row, column));
      if (plan_.flips_signs()) code_.line("{} -= s{}_{};", vectors.back(), rows_, column);
    }
    const std::string sums = sums_of_lanes(code_, kernel_, d_.type, lanes_, vectors);
    for (int column = 0; column < columns; ++column) {
      const std::int64_t offset = (row * d_.strides[0] + column) * size_of(d_.type);
      std::string value = fmt::format("{}[{}]", sums, column);
      if (c_ != nullptr) value += " + " + call("load", d_.type, 1, {fmt::format("c + {}", offset)});
      code_.line("{};", call("store", d_.type, 1, {fmt::format("d + {}", offset), value}));
    }
  }

  Kernel& kernel_;
  const DotPlan& plan_;
  const Buffer& a_;
  const Buffer* c_;
  const Buffer& d_;
  const int rows_;
  const int lanes_;
  Code code_;
};

}  // namespace

void emit_inner_products_of_words(Kernel& kernel, DotPlan& plan, const Buffer* c, const Buffer& d) {
  const Buffer a = pack_operand(kernel, plan, 0);
  const Lines b = *lines_in_memory(kernel, plan.op.operands[1]);
  Writer writer(kernel, plan, a, c, d);
  const int together = columns_at_once(kernel.isa, writer.summed_rows());
  const std::string function = function_for_block("column", plan.shape[1], together, [&](int columns) {
    return kernel.define_function("inner_products", writer.function(columns));
  });
  const std::string rows = fmt::format("{} * {}", rows_ahead(b.longest * size_of(b.type), together), b.pitch);
  const std::string ahead = call("max", i64, 1, {rows, std::to_string(kBytesAhead)});
  plan.loop(kernel, "1", 1, plan.columns, together, [&](Body& body) {
    const Point corner = plan.point("0", "column");
    const Expr addend = body.address(c != nullptr ? *c : d, corner);
    body.row().line("{0}({1}, {2} + column * {5}, {3}, {4}, {5}, {6} - column, {7}, {8}, {9});", function, a.address,
                    b.address, addend.text, body.address(d, corner).text, b.pitch, b.count, b.length, plan.steps,
                    ahead);
  });
}

}  // namespace tw::cpu
