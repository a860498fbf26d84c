// Writes an epilogue as Tile-C. Its parameters are in the order of EpilogueLaunch::append_arguments.
#include <algorithm>

#include "ops/epilogue.hpp"
#include "ops/expression.hpp"
#include "ops/matrices.hpp"
#include "runtime/report.hpp"
#include "support/bits.hpp"
#include "support/dtype.hpp"

namespace tw::ops {
namespace {

/// Tile-C, and the type that it has before narrow floats are widened.
struct Value {
  std::string text;
  DType type;
};

/// A tensor that is the same along an axis is loaded as a vector or a scalar.
std::string load_of(std::string_view name, const TensorView& tensor) {
  const bool has_rows = row_stride_of(tensor) != 0;
  const bool has_columns = column_stride_of(tensor) != 0;
  if (has_rows && has_columns) return fmt::format("load_matrix(MATRIX({}), rows, columns, M, N)", name);
  if (has_rows) return fmt::format("load_vector(START({0}), {0}_row, rows, M)[:, newaxis]", name);
  if (has_columns) return fmt::format("load_vector(START({0}), {0}_column, columns, N)[newaxis, :]", name);
  return fmt::format("*START({})", name);
}

/// A cast to an integer type truncates a float and wraps an integer. This rounds the one, and clips the other.
std::string saturated(const Value& value, DType to) {
  if (!is_integer(to)) return value.text;
  if (is_float(value.type)) return fmt::format("rint({})", value.text);
  if (size_of(to) >= size_of(value.type)) return value.text;
  const std::int64_t values = std::int64_t{1} << bits_of(to);
  const std::int64_t least = is_signed(to) ? -values / 2 : 0;
  if (is_unsigned(value.type)) return fmt::format("min({}, {}U)", value.text, least + values - 1);
  return fmt::format("clip({}, {}, {})", value.text, least, least + values - 1);
}

std::string_view identity_of(Reduction kind, DType type) {
  if (kind == Reduction::Sum) return "0";
  const bool skips_nan = kind == Reduction::NanMin || kind == Reduction::NanMax;
  if (is_float(type) && skips_nan) return "bitcast<float>(0x7FC00000)";
  // The cast to an integer type saturates.
  return kind == Reduction::Min || kind == Reduction::NanMin ? "F32_INFINITY" : "-F32_INFINITY";
}

class EpilogueWriter {
 public:
  explicit EpilogueWriter(const Epilogue& epilogue) : epilogue_(epilogue), acc_type_(epilogue.acc_type()) {}

  std::string write() {
    add_matrices("d", epilogue_.d.dtype());
    write_acc();
    write_inputs();
    write_d(value_of(epilogue_.expression));
    for (const EpilogueOutput& output : epilogue_.outputs) write_output(output);
    return fmt::format(
        "{}\n{}#define EPILOGUE_PARAMETERS {}\n#define EPILOGUE_ARGUMENTS {}\n"
        "__device__ void run_epilogue(auto sum, int top, int left, int M, int N, int outer, int inner, "
        "EPILOGUE_PARAMETERS) {{\n"
        "  auto rows = top + 0 ... extent(sum, 0);\n"
        "  auto columns = left + 0 ... extent(sum, 1);\n{}}}\n",
        epilogue_.functions, functions_, parameters_.substr(2), arguments_.substr(2), body_);
  }

 private:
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

  void write_acc() {
    const std::string_view type = name_of(acc_type_);
    const DType factor_type = is_integer(acc_type_) ? i32 : acc_type_;
    add_scalar("alpha", factor_type);
    if (epilogue_.c) {
      add_matrices("c", epilogue_.c->dtype());
      add_scalar("beta", factor_type);
      add_scalar("beta_imaginary", factor_type);
    }
    // Vectors are multiplied by alpha before they are broadcast.
    std::string factor = "alpha";
    for (int i = 0; i < count(epilogue_.scales); ++i) {
      const std::string name = fmt::format("scale{}", i);
      add_matrices(name, epilogue_.scales[i].dtype());
      factor += fmt::format(" * ({}){}", type, load_of(name, epilogue_.scales[i]));
    }
    line("auto acc = {} * ({})sum;", factor, type);
    if (!epilogue_.c) return;
    if (is_complex(epilogue_.c->dtype())) {
      line("acc += scaled_pairs(beta, beta_imaginary, MATRIX(c), rows, columns, M, N);");
    } else {
      line("acc += beta * ({}){};", type, load_of("c", *epilogue_.c));
    }
  }

  void write_inputs() {
    inputs_.push_back({"acc", acc_type_});
    for (const NamedOperand& input : epilogue_.inputs) {
      const std::string name = fmt::format("input{}", inputs_.size());
      inputs_.push_back(expression_input(input));
      if (const TensorView* tensor = input.value.tensor()) {
        add_matrices(name, tensor->dtype());
        line("auto {}_value = {};", name, load_of(name, *tensor));
      } else {
        add_scalar(name + "_value", inputs_.back().dtype);
      }
      input_values_ += fmt::format(", {}_value", name);
    }
  }

  Value value_of(const std::string& text) {
    if (text.empty()) return {"acc", acc_type_};
    const std::string name = fmt::format("epilogue_expression{}", expressions_++);
    const Expression& expression = compile_expression(text, inputs_, name, epilogue_.functions);
    functions_.append(expression.function) += '\n';
    return {fmt::format("{}(acc{})", name, input_values_), expression.type};
  }

  void write_d(const Value& value) {
    const TensorView d = with_usual_strides(epilogue_.d);
    if (!is_complex(d.dtype())) {
      line("store_matrix(MATRIX(d), rows, columns, M, N, {});", saturated(value, d.dtype()));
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
    const std::string value = saturated(value_of(output.expression), type);
    if (!output.reduction) return line("store_matrix(MATRIX({}), rows, columns, M, N, {});", name, value);
    line("STORE_PARTIAL({}, {}, combine_{}, {}, {:d}, {:d})", name, value, name_of(*output.reduction),
         identity_of(*output.reduction, type), row_stride_of(output.tensor) == 0, column_stride_of(output.tensor) == 0);
  }

  const Epilogue& epilogue_;
  DType acc_type_;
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
