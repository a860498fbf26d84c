// The types, the operands and the cost of a product.
#include <algorithm>
#include <map>

#include "profile/operations/expression.hpp"
#include "profile/operations/gemm.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw::profile {
namespace {

using Matrix = GemmSpec::Matrix;
using Filler = std::function<void(const Stream&, const TensorView&)>;

Matrix matrix_of(const char* name, const TensorFlag& flag, const ElementType& usual_type, bool usually_by_rows) {
  const ElementType& type = flag.type ? *flag.type : usual_type;
  if (type.bits == 2) throw Unsupported(fmt::format("{} is {}, which the library does not multiply", name, type.word));
  if (flag.layout.empty()) return {type, usually_by_rows};
  if (flag.layout != "row" && flag.layout != "column")
    throw Unsupported(fmt::format("{} is interleaved or an image, which gemm does not take", name));
  return {type, flag.layout == "row"};
}

ElementType result_type(const ElementType& a, const ElementType& b) {
  if (is_integer(a.dtype) && is_integer(b.dtype)) return ElementType::of(std::max(a.bits, b.bits) > 32 ? i64 : i32);
  const DType type = is_integer(a.dtype) ? b.dtype : a.dtype;
  return ElementType::of(is_fp8(type) ? f16 : type);
}

/// That of A and B where neither is given: the device's favourite, unless the sum or the class rules it out.
ElementType usual_factor(const Problem& problem, const Setting& setting) {
  const std::optional<ElementType> sum = TensorFlag::parse("accum", problem.text("accum")).type;
  if (problem.has("scale_vec_size_k")) return ElementType::of(e4m3);
  if (sum && sum->dtype == i32) return ElementType::of(i8);
  if (sum && sum->bits > 32) return *sum;
  return ElementType::of(problem.text("op_class") == "simt" ? f32 : setting.dtype({}, "A"));
}

/// The whole numbers that cutlass_profiler takes for the type.
Distribution usual_distribution(const ElementType& type) {
  static const std::map<std::string, std::pair<int, int>> ranges = {
      {"f16", {-3, 3}}, {"s8", {-3, 3}}, {"fe4m3", {-1, 1}}, {"fe5m2", {-1, 1}},
      {"s4", {-2, 2}},  {"u4", {0, 2}},  {"b1", {0, 1}}};
  const auto [least, most] =
      ranges.contains(type.word) ? ranges.at(type.word) : std::pair(is_unsigned(type.dtype) ? 0 : -4, 4);
  return Distribution::uniform(least, most, 0);
}

/// Fills a byte for each element, and then packs those. Along k they are neighbours.
Filler packing(Filler fill_elements, int bits, bool is_b) {
  return [=](const Stream& stream, const TensorView& tensor) {
    const int per_byte = 8 / bits;
    const std::int64_t depth = tensor.shape()[tensor.shape().rank() - (is_b ? 2 : 1)];
    const Tensor elements = Tensor::empty(Device::cpu(), i8, {tensor.size() / depth, depth * per_byte});
    fill_elements(Device::cpu(), elements);
    std::vector<std::uint8_t> bytes(tensor.size());
    for (std::int64_t i = 0; i < elements.size(); ++i) {
      bytes[i / per_byte] |= (static_cast<const std::uint8_t*>(elements.data())[i] & ((1 << bits) - 1))
                             << (i % per_byte * bits);
    }
    TensorView(tensor.device(), tensor.data(), u8, {tensor.size()}).write(stream, bytes.data(), bytes.size());
  };
}

/// Each matrix of a batch is an identity of its own.
Filler matrix_by_matrix(Filler fill_matrix) {
  return [fill_matrix = std::move(fill_matrix)](const Stream& stream, const TensorView& batch) {
    for (std::int64_t index = 0; index < batch.shape()[0]; ++index) {
      char* const data = static_cast<char*>(batch.data()) + index * batch.strides()[0] * size_of(batch.dtype());
      fill_matrix(stream, {batch.device(),
                           data,
                           batch.dtype(),
                           {batch.shape()[1], batch.shape()[2]},
                           {batch.strides()[1], batch.strides()[2]}});
    }
  };
}

class Layouter {
 public:
  Layouter(const GemmSpec& spec, const Setting& setting) : spec_(spec), setting_(setting) {}

  Buffer output(std::string name, const Matrix& matrix, std::int64_t rows, std::int64_t columns) const {
    if (spec_.batches == 1)
      return {std::move(name),
              matrix.type.dtype,
              {rows, columns},
              {},
              matrix.by_rows ? std::vector{0, 1} : std::vector{1, 0}};
    return {std::move(name),
            matrix.type.dtype,
            {spec_.batches, rows, columns},
            {},
            matrix.by_rows ? std::vector{0, 1, 2} : std::vector{0, 2, 1}};
  }

  /// Each takes the next seed.
  Buffer input(std::string name, const Matrix& matrix, std::int64_t rows, std::int64_t columns) {
    const bool is_b = &matrix == &spec_.b;
    Filler fill = setting_.filler(inputs_++, usual_distribution(matrix.type));
    if (matrix.type.is_packed()) {
      (is_b ? rows : columns) /= 8 / matrix.type.bits;
      fill = packing(fill, matrix.type.bits, is_b);
    }
    const bool is_identity = setting_.options.distribution == Distribution::identity();
    Buffer buffer = output(std::move(name), matrix, rows, columns);
    buffer.initialize = is_identity && spec_.batches > 1 ? matrix_by_matrix(fill) : fill;
    return buffer;
  }

 private:
  const GemmSpec& spec_;
  const Setting& setting_;
  int inputs_ = 0;
};

void check(const GemmSpec& spec, const Problem& problem) {
  if (spec.a.type.bits == 0 || spec.b.type.bits == 0 || spec.d.type.bits == 0) refuse("only C can be void");
  if (spec.c.type.bits == 0 && spec.beta != 0) refuse("C is void, so beta must be 0");
  if (spec.c.type.is_packed() || spec.d.type.is_packed()) throw Unsupported("C and D need a type of whole bytes");
  for (const Matrix* factor : {&spec.a, &spec.b}) {
    if (!factor->type.is_packed()) continue;
    if (factor->by_rows != (factor == &spec.a))
      throw Unsupported("a packed A must be by rows, and a packed B by columns");
    for (const GemmSpec::Size& size : spec.sizes) {
      if (size.k * factor->type.bits % 8 != 0)
        refuse("k is {}, which is no whole number of bytes of {}", size.k, factor->type.word);
    }
  }
  if (problem.integer("scale_vec_size_m", 1) != 1) throw Unsupported("each row of A has scales of its own");
  if (spec.scaled_columns != spec.scale_block && spec.scaled_columns != 1)
    throw Unsupported("a scale of B is for one column, or for a square block");
  const std::optional<ElementType> accumulator = TensorFlag::parse("accum", problem.text("accum")).type;
  if (accumulator && accumulator->dtype != spec.accumulator()) {
    throw Unsupported(fmt::format("these types are summed in {}, not in {}", ElementType::of(spec.accumulator()).word,
                                  accumulator->word));
  }
  if (problem.text("op_class") == "simt" && spec.is_on_gpu && (spec.multiplied_as().bits < 32 || spec.uses_tf32())) {
    throw Unsupported("these types always go to the tensor cores");
  }
}

}  // namespace

GemmSpec::GemmSpec(const Problem& problem, const Setting& setting, std::vector<Size> all_sizes)
    : sizes(std::move(all_sizes)),
      batches(problem.integer("batch_count", 1)),
      alpha(problem.real("alpha")),
      beta(problem.real("beta")),
      epilogue(problem.text("epilogue")),
      inputs(free_names(epilogue)),
      is_on_gpu(setting.device.compute_capability() > 0),
      scale_block(problem.integer("scale_vec_size_k")),
      scaled_columns(problem.integer("scale_vec_size_n", scale_block)) {
  std::erase(inputs, "acc");
  const auto flag = [&](const char* name) { return TensorFlag::parse(name, problem.text(name)); };
  const ElementType usual = flag("B").type.value_or(usual_factor(problem, setting));
  a = matrix_of("A", flag("A"), usual, scale_block > 0 || flag("A").type.value_or(usual).is_packed());
  b = matrix_of("B", flag("B"), a.type, false);
  c = matrix_of("C", flag("C"), flag("D").type.value_or(result_type(a.type, b.type)), false);
  d = matrix_of("D", flag("D"), c.type.bits > 0 ? c.type : result_type(a.type, b.type), c.by_rows);
  if (problem.has("op_class") && problem.text("op_class") != "simt" && a.type.word == "f32" && b.type.word == "f32") {
    a.type.word = b.type.word = "tf32";
  }
  check(*this, problem);
}

ElementType GemmSpec::multiplied_as() const {
  const bool takes_b =
      is_integer(a.type.dtype) == is_integer(b.type.dtype) ? b.type.bits > a.type.bits : is_integer(a.type.dtype);
  const ElementType& type = takes_b ? b.type : a.type;
  return type.is_packed() ? ElementType::of(i8) : type;
}

DType GemmSpec::accumulator() const {
  const DType type = result_type(multiplied_as(), multiplied_as()).dtype;
  return is_narrow_float(type) ? f32 : type;
}

Workload GemmSpec::workload(const Setting& setting) const {
  Workload made{.multiplied_as = multiplied_as()};
  Layouter layouter(*this, setting);
  const auto count = [&](double rows, double columns) { return static_cast<double>(batches) * rows * columns; };
  for (const auto& [m, n, k] : sizes) {
    const std::string suffix = sizes.size() > 1 ? std::to_string(made.buffers.size() / kRoles) : "";
    made.buffers.push_back(layouter.input("A" + suffix, a, m, k));
    made.buffers.push_back(layouter.input("B" + suffix, b, k, n));
    made.buffers.push_back(layouter.input("C" + suffix, c, beta != 0 ? m : 0, n));
    made.buffers.push_back(layouter.output("D" + suffix, d, m, n));
    // These are cutlass_profiler's counts, which charge D at the size of C.
    const int result_bits = (c.type.bits > 0 ? c.type.bits : d.type.bits) * (beta != 0 ? 2 : 1);
    made.bytes += (count(m, k) * a.type.bits + count(k, n) * b.type.bits + count(m, n) * result_bits) / 8;
    made.flops += 2 * count(m, n) * static_cast<double>(k + 1) * (is_complex(a.type.dtype) ? 4 : 1);
  }
  for (const std::string& name : inputs) {
    const std::int64_t rows = is_per_column(name) ? 1 : sizes[0].m;
    made.buffers.push_back(layouter.input(name, d, rows, sizes[0].n));
    made.bytes += count(rows, sizes[0].n) * d.type.bits / 8;
  }
  if (scale_block > 0) {
    const auto [m, n, k] = sizes[0];
    const std::int64_t blocks = cdiv(k, scale_block);
    made.buffers.push_back(layouter.input("SFA", {ElementType::of(f32)}, m, blocks));
    made.buffers.push_back(layouter.input("SFB", {ElementType::of(f32)}, blocks, cdiv(n, scaled_columns)));
    made.choices.emplace_back("scale_vec_size_n", std::to_string(scaled_columns));
  }
  for (const auto& [name, matrix] : {std::pair("A", &a), {"B", &b}, {"C", &c}, {"D", &d}}) {
    made.choices.emplace_back(name, TensorFlag{matrix->type, matrix->by_rows ? "row" : "column"}.to_string());
  }
  made.reference = [spec = *this](const HostTensors& tensors) { return gemm_reference(spec, tensors); };
  return made;
}

}  // namespace tw::profile
