// Writes an epilogue as Tile-C. Its parameters are in the order of EpilogueLaunch::append_arguments.
#include <algorithm>
#include <cmath>

#include "ops/epilogue.hpp"
#include "ops/expression.hpp"
#include "ops/matrices.hpp"
#include "support/bits.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw::ops {
namespace {

/// Tile-C, and the type that it has before narrow floats are widened.
struct Value {
  std::string text;
  DType type;
  std::string imaginary;  ///< Empty unless it is complex.
};

/// A tensor that is the same along an axis is loaded as a vector or a scalar.
std::string load_of(std::string_view name, const TensorView& tensor) {
  const bool has_rows = row_stride_of(tensor) != 0;
  const bool has_columns = column_stride_of(tensor) != 0;
  if ((has_rows && has_columns) || runtime::current_attempt(tensor.device()).is_general)
    return fmt::format("load_matrix(MATRIX({}), rows, columns, M, N)", name);
  if (has_rows) return fmt::format("load_vector(START({0}), {0}_row, rows, M)[:, newaxis]", name);
  if (has_columns) return fmt::format("load_vector(START({0}), {0}_column, columns, N)[newaxis, :]", name);
  return fmt::format("*START({})", name);
}

/// A cast to an integer type truncates a float and wraps an integer. This rounds the one, and clips the other.
std::string saturated(const Value& value, DType to) {
  if (!is_integer(to)) return value.text;
  if (is_float(value.type)) return fmt::format("rint({})", value.text);
  if (size_of(to) >= size_of(value.type)) {
    if (is_signed(value.type) && is_unsigned(to)) return fmt::format("max({}, 0)", value.text);
    const bool loses_top_bit = is_unsigned(value.type) && is_signed(to) && size_of(to) == size_of(value.type);
    return loses_top_bit ? fmt::format("min({}, {}U)", value.text, ~std::uint64_t{0} >> (65 - bits_of(to)))
                         : value.text;
  }
  const std::int64_t values = std::int64_t{1} << bits_of(to);
  const std::int64_t least = is_signed(to) ? -values / 2 : 0;
  if (is_unsigned(value.type)) return fmt::format("min({}, {}U)", value.text, least + values - 1);
  return fmt::format("clip({}, {}, {})", value.text, least, least + values - 1);
}

std::string_view identity_text(Reduction kind, DType type) {
  const double identity = identity_of(kind, type);
  if (std::isnan(identity)) return "bitcast<float>(0x7FC00000)";
  if (identity == 0) return "0";
  return identity > 0 ? "F32_INFINITY" : "-F32_INFINITY";
}

/// Whether complex sums are taken apart. With only alpha and C they stay side by side, as they lie in D.
bool takes_parts(const Epilogue& epilogue) {
  const bool is_plain = epilogue.expression.empty() && epilogue.outputs.empty() && epilogue.scales.empty() &&
                        is_complex(epilogue.d.dtype()) && (!epilogue.c || is_complex(epilogue.c->dtype()));
  return epilogue.has_complex_sums && !is_plain;
}

class EpilogueWriter {
 public:
  explicit EpilogueWriter(const Epilogue& epilogue)
      : epilogue_(epilogue), acc_type_(epilogue.acc_type()), takes_parts_(takes_parts(epilogue)) {}

  std::string write() {
    add_matrices("d", epilogue_.d.dtype());
    add_scalar("minus_zero", f32);
    write_acc();
    write_inputs();
    write_d(value_of(epilogue_.expression));
    for (const EpilogueOutput& output : epilogue_.outputs) write_output(output);
    return fmt::format(
        "{}\n{}#define EPILOGUE_PARAMETERS {}\n#define EPILOGUE_ARGUMENTS {}\n"
        "__device__ void {}, int top, int left, int M, int N, int outer, int inner, "
        "EPILOGUE_PARAMETERS) {{\n"
        "  auto rows = top + 0 ... extent(sum, 0);\n"
        "  auto columns = left + 0 ... extent(sum, 1);\n{}}}\n{}",
        epilogue_.functions, functions_, parameters_.substr(2), arguments_.substr(2), function_head(), body_,
        takes_parts_ ? "DEFINE_RUN_ON_PAIRS\n" : "");
  }

 private:
  std::string_view function_head() const {
    if (takes_parts_) return "run_on_parts(auto sum, auto sum_imaginary";
    return epilogue_.is_gated ? "run_epilogue(auto sum, auto sum_up" : "run_epilogue(auto sum";
  }

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    body_.append("  ").append(fmt::format(format, std::forward<Args>(args)...)) += '\n';
  }

  void add_matrices(std::string_view name, DType type) {
    parameters_ += fmt::format(", MATRICES({}, {})", name_of(real_type_of(type)), name);
    arguments_ += fmt::format(", PASS_MATRICES({})", name);
  }

  void add_scalar(std::string_view name, DType type) {
    parameters_ += fmt::format(", {} {}", name_of(type), name);
    arguments_ += fmt::format(", {}", name);
  }

  /// Declares NAME_value, and for a complex tensor NAME_imaginary.
  void load(std::string_view name, const TensorView& tensor) {
    line("auto {}_value = {};", name, load_of(name, tensor));
    if (!is_complex(tensor.dtype())) return;
    line("++{};", name);
    line("auto {}_imaginary = {};", name, load_of(name, tensor));
  }

  void write_acc() {
    const std::string_view type = name_of(acc_type_);
    const DType factor_type = epilogue_.is_exact() ? (acc_type_ == i32 ? i32 : i64) : acc_type_;
    add_scalar("alpha", factor_type);
    if (epilogue_.c) {
      add_matrices("c", epilogue_.c->dtype());
      add_scalar("beta", factor_type);
      add_scalar("beta_imaginary", factor_type);
    }
    if (epilogue_.may_overflow()) return write_saturated_acc();

    // Vectors are multiplied by alpha before they are broadcast.
    std::string factor = "alpha";
    std::string up_factor = "alpha";
    for (int i = 0; i < count(epilogue_.scales); ++i) {
      const std::string name = fmt::format("scale{}", i);
      add_matrices(name, epilogue_.scales[i].dtype());
      (epilogue_.is_gated && i % 2 == 1 ? up_factor : factor) +=
          fmt::format(" * ({}){}", type, load_of(name, epilogue_.scales[i]));
    }
    const std::string_view sum = epilogue_.has_estimates() ? "real_sums(sum)" : "sum";
    // As for an expression's own products.
    const bool is_read = !epilogue_.expression.empty() || !epilogue_.outputs.empty();
    const std::string_view rounding = is_read && is_float(acc_type_) ? " + minus_zero" : "";
    line("auto acc = {} * ({}){}{};", factor, type, sum, rounding);
    if (epilogue_.is_gated) line("auto acc_up = {} * ({})sum_up{};", up_factor, type, rounding);
    if (takes_parts_) line("auto acc_imaginary = {} * ({})sum_imaginary{};", factor, type, rounding);
    if (!epilogue_.c) return;
    if (takes_parts_) {
      load("c", *epilogue_.c);
      if (!is_complex(epilogue_.c->dtype())) line("{} c_imaginary = 0;", type);
      line("acc += beta * ({0})c_value - beta_imaginary * ({0})c_imaginary;", type);
      line("acc_imaginary += beta * ({0})c_imaginary + beta_imaginary * ({0})c_value;", type);
    } else if (is_complex(epilogue_.c->dtype())) {
      line("acc += scaled_pairs(beta, beta_imaginary, MATRIX(c), rows, columns, M, N);");
    } else {
      line("acc += beta * ({}){};", type, load_of("c", *epilogue_.c));
    }
  }

  void write_saturated_acc() {
    const bool has_estimates = epilogue_.has_estimates();
    line("auto wrapped = alpha * (long){};", has_estimates ? "split(sum, 0)" : "sum");
    line("auto estimate = alpha * (double){};", has_estimates ? "real_sums(sum)" : "sum");
    if (epilogue_.c) {
      load("c", *epilogue_.c);
      line("wrapped += beta * (long)c_value;");
      line("estimate += beta * (double)c_value;");
    }
    line("auto acc = UNWRAPPED({}, ({})wrapped, estimate);", name_of(acc_type_), acc_type_ == u64 ? "u64" : "long");
  }

  void write_inputs() {
    if (epilogue_.is_gated) {
      inputs_ = {{"gate", acc_type_}, {"up", acc_type_}};
      input_values_ = ", acc_up";
    } else {
      inputs_.push_back({"acc", takes_parts_ ? (acc_type_ == f64 ? cf64 : cf32) : acc_type_});
      if (takes_parts_) input_values_ = ", acc_imaginary";
    }
    for (const NamedOperand& input : epilogue_.inputs) {
      const std::string name = fmt::format("input{}", inputs_.size());
      inputs_.push_back(expression_input(input));
      if (const TensorView* tensor = input.value.tensor()) {
        add_matrices(name, tensor->dtype());
        load(name, *tensor);
      } else {
        add_scalar(name + "_value", inputs_.back().dtype);
      }
      input_values_ += fmt::format(", {}_value", name);
      if (is_complex(inputs_.back().dtype)) input_values_ += fmt::format(", {}_imaginary", name);
    }
  }

  Value value_of(const std::string& text) {
    if (text.empty()) return {"acc", acc_type_, takes_parts_ ? "acc_imaginary" : ""};
    const std::string name = fmt::format("epilogue_expression{}", expressions_++);
    const Expression expression = *compile_expression(text, inputs_, name, epilogue_.functions);
    functions_.append(expression.function) += '\n';
    const auto call = [&](std::string_view suffix) {
      return fmt::format("{}{}(minus_zero, acc{})", name, suffix, input_values_);
    };
    return {call(""), real_type_of(expression.type), is_complex(expression.type) ? call("_imaginary") : ""};
  }

  /// Calls `store(text)` for each part of the tensor, with the pointer `name` at that part.
  template <class Store>
  void store_parts(std::string_view name, DType type, const Value& value, std::string_view callers_name, Store store) {
    if (!value.imaginary.empty() && !is_complex(type)) {
      refuse("'{}' has a real type, but its value is complex", callers_name);
    }
    store(saturated(value, real_type_of(type)));
    if (!is_complex(type)) return;
    line("++{};", name);
    store(value.imaginary.empty() ? "0" : value.imaginary);
  }

  void store(std::string_view name, DType type, const Value& value, std::string_view callers_name) {
    store_parts(name, type, value, callers_name, [&](const std::string& part) {
      line("store_matrix(MATRIX({}), rows, columns, M, N, {});", name, part);
    });
  }

  void write_d(const Value& value) {
    const TensorView d = with_usual_strides(epilogue_.d);
    if (takes_parts_ || !is_complex(d.dtype())) {
      store("d", d.dtype(), value, "out");
    } else if (column_stride_of(d) == 1) {
      line("store_matrix(START(d), d_row, 1, rows, columns, M, N, {});", value.text);
    } else {
      line("store_pairs(MATRIX(d), rows, columns, M, N, {});", value.text);
    }
  }

  void write_output(const EpilogueOutput& output) {
    const std::string name = fmt::format("output{}", &output - epilogue_.outputs.data());
    const DType type = output.reduction ? epilogue_.partial_type(output) : output.tensor.dtype();
    add_matrices(name, type);
    const Value value = value_of(output.expression);
    if (!output.reduction) return store(name, type, value, epilogue_.output_name(output));
    store_parts(name, type, value, epilogue_.output_name(output), [&](const std::string& part) {
      line("STORE_PARTIAL({}, {}, combine_{}, {}, {:d}, {:d})", name, part, name_of(*output.reduction),
           identity_text(*output.reduction, type), row_stride_of(output.tensor) == 0,
           column_stride_of(output.tensor) == 0);
    });
  }

  const Epilogue& epilogue_;
  DType acc_type_;
  bool takes_parts_;
  std::vector<ExpressionInput> inputs_;
  std::string input_values_;
  int expressions_ = 0;
  std::string functions_;
  std::string parameters_;
  std::string arguments_;
  std::string body_;
};

}  // namespace

std::string Epilogue::source() const { return EpilogueWriter(*this).write(); }

}  // namespace tw::ops
