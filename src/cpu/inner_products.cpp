#include "cpu/inner_products.hpp"

#include "cpu/words.hpp"

namespace tw::cpu {
namespace {

constexpr int kLanes = 16;
/// Lines of b that are read side by side, while as many more are prefetched.
constexpr int kColumns = 4;

class InnerProducts {
 public:
  InnerProducts(const DotPlan& plan, DType b_type, const Buffer& a, const Buffer* c, const Buffer& d)
      : plan_(plan), b_type_(b_type), a_(a), c_(c), d_(d), rows_(plan.shape[0]) {}

  /// For so many columns. Of b, `lines` lines have `length` elements each.
  std::string function(int columns) {
    code_ = {};
    code_.line("(u64 a, u64 b, u64 c, u64 d, i64 pitch, i64 lines, i64 length, i64 steps) {{");
    for (int row = 0; row < summed_rows(); ++row) {
      for (int column = 0; column < columns; ++column)
        code_.line("{} s{}_{} = {{0}};", c_type(d_.type, kLanes), row, column);
    }
    code_.line("i64 k = 0;");
    code_.line("for (; lines >= {0} && k + {1} <= steps && (k + {1}) * {2} <= length; k += {1}) {{", columns, kLanes,
               plan_.in_word);
    write_step(columns, true);
    code_.close();
    code_.line("for (; k < steps; k += {}) {{", kLanes);
    write_step(columns, false);
    code_.close();
    for (int row = 0; row < rows_; ++row) {
      for (int column = 0; column < columns; ++column) write_result(row, column);
    }
    code_.close();
    return code_.text();
  }

 private:
  /// A last row of zeros, with its signs flipped, gives what the others gain by that.
  int summed_rows() const { return rows_ + (plan_.flips_signs() ? 1 : 0); }

  /// A vector of words or of f32, of which only the first `bytes` are read unless that is empty.
  std::string load(DType type, const std::string& address, const std::string& bytes) const {
    if (type == f16) {
      const std::string mask = fmt::format("{} < (i32)({}) / 2", call("lanes", i32, kLanes, {"0"}), bytes);
      const std::string halves =
          bytes.empty() ? call("load", f16, kLanes, {address}) : call("load_masked", f16, kLanes, {address, mask});
      return call("widen", f16, kLanes, {halves});
    }
    const std::string words =
        bytes.empty() ? call("load", u32, kLanes, {address}) : call("load_bytes", u32, kLanes, {address, bytes});
    return fmt::format("({}){}", c_type(plan_.type, kLanes), words);
  }

  void write_step(int columns, bool is_whole) {
    const std::string vector = c_type(plan_.type, kLanes);
    const int step_bytes = size_of(b_type_) * plan_.in_word;
    for (int column = 0; column < columns; ++column) {
      const std::string bytes =
          fmt::format("{} < lines ? length * {} - k * {} : 0", column, size_of(b_type_), step_bytes);
      code_.line("{};", prefetch(fmt::format("b + {} * pitch + k * {}", column + kColumns, step_bytes), Cache::Second));
      code_.line("{} b{} = {};", vector, column,
                 load(b_type_, fmt::format("b + {} * pitch + k * {}", column, step_bytes), is_whole ? "" : bytes));
    }
    for (int row = 0; row < summed_rows(); ++row) {
      const std::string address = fmt::format("a + {} + k * 4", row * a_.strides[0] * 4);
      code_.line("{} a{} = {};", vector, row,
                 row < rows_ ? load(a_.type, address, is_whole ? "" : "(steps - k) * 4")
                             : call("splat", u32, kLanes, {kSignBits}));
      for (int column = 0; column < columns; ++column) {
        const std::string sum = fmt::format("s{}_{}", row, column);
        code_.line("{} = {};", sum,
                   call(plan_.in_word > 1 ? "multiply_words" : "multiply_add", plan_.multiplied_type(), kLanes,
                        {fmt::format("a{}", row), fmt::format("b{}", column), sum}));
      }
    }
  }

  void write_result(int row, int column) {
    std::string sums = fmt::format("s{}_{}", row, column);
    if (plan_.flips_signs()) sums += fmt::format(" - s{}_{}", rows_, column);
    const std::int64_t offset = (row * d_.strides[0] + column) * size_of(d_.type);
    std::string value = call("sum_of_lanes", d_.type, kLanes, {sums});
    if (c_ != nullptr) value += " + " + call("load", d_.type, 1, {fmt::format("c + {}", offset)});
    code_.line("{};", call("store", d_.type, 1, {fmt::format("d + {}", offset), value}));
  }

  const DotPlan& plan_;
  const DType b_type_;
  const Buffer& a_;
  const Buffer* c_;
  const Buffer& d_;
  const int rows_;
  Code code_;
};

}  // namespace

bool has_inner_products(Isa isa, DType type) {
  return isa >= Isa::Avx512 && (type == f32 || type == f16 || elements_in_word(isa, type) > 1);
}

bool emit_inner_products(Kernel& kernel, DotPlan& plan, const Buffer& a, const Buffer* c, const Buffer& d) {
  const ir::Value* right = plan.op.operands[1];
  const DType type = plan.in_word > 1 ? plan.multiplied_type() : right->type.dtype;
  const bool suits = plan.row_axis == 0 && plan.shape[0] <= kMostInnerProductRows && a.strides[1] == 1 &&
                     has_inner_products(kernel.isa, type) && type == narrowest_type(right);
  const std::optional<Lines> b = suits ? lines_in_memory(kernel, right) : std::nullopt;
  if (!b || b->axis != 0) return false;

  InnerProducts writer(plan, b->type, a, c, d);
  const std::string function = function_for_block("column", plan.shape[1], kColumns, [&](int columns) {
    return kernel.define_function("inner_products", writer.function(columns));
  });
  plan.loop(kernel, "1", 1, plan.columns, kColumns, [&](Body& body) {
    const Point corner = plan.point("0", "column");
    const Expr addend = body.address(c != nullptr ? *c : d, corner);
    body.row().line("{0}({1}, {2} + column * {5}, {3}, {4}, {5}, {6} - column, {7}, {8});", function, a.address,
                    b->address, addend.text, body.address(d, corner).text, b->pitch, b->count, b->length, plan.steps);
  });
  plan.notes += "; as inner products";
  return true;
}

}  // namespace tw::cpu
