// A product in f64 on the host, where some rows of A meet some columns of B.
#include <algorithm>

#include "profile/operations/expression.hpp"
#include "profile/operations/gemm.hpp"
#include "profile/operations/sum.hpp"
#include "support/dtype.hpp"

namespace tw::profile {
namespace {

using Line = std::vector<double>;

/// A problem with no more multiplications and elements than these is checked whole.
constexpr double kMaxMultiplications = 0x1p26;
constexpr double kMaxElements = 0x1p18;
/// However long k is, every so many rows and columns are met, while that costs no more than this many times as much.
constexpr double kStretch = 64;
constexpr double kMaxOverdraft = 4;
constexpr std::int64_t kMaxMatrices = 16;

/// A tensor of the spec, with or without a batch axis.
struct Matrices {
  const HostTensor& tensor;

  std::int64_t stride(int from_end) const { return tensor.strides()[tensor.shape().rank() - from_end]; }
  std::int64_t offset(std::int64_t batch, std::int64_t row, std::int64_t column) const {
    const bool has_rows = tensor.shape()[tensor.shape().rank() - 2] > 1;
    return (batch > 0 ? batch * stride(3) : 0) + (has_rows ? row * stride(2) : 0) + column * stride(1);
  }
};

/// The k elements from `first`. Of complex ones, the real parts and then the imaginary ones.
Line line_of(const HostTensor& tensor, const ElementType& type, std::int64_t first, std::int64_t step, std::int64_t k) {
  if (is_complex(type.dtype)) {
    Line line = tensor.line(2 * first, 2 * step, k);
    const Line imaginary = tensor.line(2 * first + 1, 2 * step, k);
    line.insert(line.end(), imaginary.begin(), imaginary.end());
    return line;
  }
  if (!type.is_packed()) return tensor.line(first, step, k);
  Line line(k);
  const int per_byte = 8 / type.bits;
  const int values = 1 << type.bits;
  for (std::int64_t i = 0; i < k; ++i) {
    const int field =
        static_cast<int>(tensor[first + i / per_byte * step]) >> (i % per_byte * type.bits) & (values - 1);
    line[i] = is_signed(type.dtype) && 2 * field >= values ? field - values : field;
  }
  return line;
}

/// What a row of A is multiplied with to give that part of a complex product.
Line factor_for_part(Line column, int part) {
  const auto middle = column.begin() + std::ssize(column) / 2;
  if (part == 0) std::transform(middle, column.end(), middle, std::negate());
  if (part == 1) std::rotate(column.begin(), middle, column.end());
  return column;
}

Sum dot(const Line& row, const Line& column) {
  double total = 0, squares = 0, sizes = 0;
  const double* a = row.data();
  const double* b = column.data();
#pragma omp simd reduction(+ : total, squares, sizes)
  for (std::size_t i = 0; i < row.size(); ++i) {
    const double term = a[i] * b[i];
    total += term;
    squares += term * term;
    sizes += std::abs(term);
  }
  return {total, squares, sizes, static_cast<double>(row.size())};
}

bool is_whole(double value) { return value == std::floor(value); }

class Referee {
 public:
  Referee(const GemmSpec& spec, const HostTensors& tensors)
      : spec_(spec), tensors_(tensors), parts_(is_complex(spec.d.type.dtype) ? 2 : 1) {
    if (spec.epilogue.empty()) return;
    const bool is_integral = is_integer(spec.accumulator()) && is_whole(spec.alpha) && is_whole(spec.beta);
    inputs_.push_back({"acc", is_integral || spec.accumulator() == f64 ? spec.accumulator() : f32});
    for (const std::string& name : spec.inputs) inputs_.push_back({name, spec.d.type.dtype});
  }

  /// `share` is this matrix's part of the budget.
  void add_matrix(std::size_t group, std::int64_t batch, double share) {
    const auto [rows, columns] = sample_of(spec_.sizes[group], share);
    const Matrices a{tensors_[group * kRoles + kA]}, b{tensors_[group * kRoles + kB]};
    const std::int64_t k = spec_.sizes[group].k;
    std::vector<Line> left, right;
    for (const std::int64_t row : rows)
      left.push_back(line_of(a.tensor, spec_.a.type, a.offset(batch, row, 0), a.stride(1), k));
    for (const std::int64_t column : columns) {
      const Line line = line_of(b.tensor, spec_.b.type, b.offset(batch, 0, column), b.stride(2), k);
      for (int part = 0; part < parts_; ++part) right.push_back(parts_ > 1 ? factor_for_part(line, part) : line);
    }
    if (spec_.scale_block > 0) {
      const Matrices of_a{tensors_[kAScale]}, of_b{tensors_[kBScale]};
      for (std::int64_t at = 0; at < k; ++at) {
        const std::int64_t block = at / spec_.scale_block;
        for (std::size_t i = 0; i < rows.size(); ++i) left[i][at] *= of_a.tensor[of_a.offset(batch, rows[i], block)];
        for (std::size_t i = 0; i < columns.size(); ++i)
          right[i][at] *= of_b.tensor[of_b.offset(batch, block, columns[i] / spec_.scaled_columns)];
      }
    }
    const bool has_whole_factors = are_exact(left) && are_exact(right);
    std::vector<Sum> sums(left.size() * right.size());
#pragma omp parallel for if (static_cast <double>(sums.size() * k) > 1e6)
    for (std::size_t index = 0; index < sums.size(); ++index)
      sums[index] = dot(left[index / right.size()], right[index % right.size()]);
    for (std::size_t index = 0; index < sums.size(); ++index) {
      const std::size_t place = index % right.size();
      add_element(group, {batch, rows[index / right.size()], columns[place / parts_]}, place % parts_, sums[index],
                  has_whole_factors);
    }
  }

  Reference finish() {
    if (!spec_.epilogue.empty()) apply_epilogue();
    return std::move(reference_);
  }

 private:
  static std::pair<std::vector<std::int64_t>, std::vector<std::int64_t>> sample_of(const GemmSpec::Size& size,
                                                                                   double share) {
    const auto m = static_cast<double>(size.m), n = static_cast<double>(size.n);
    const double affordable = share * kMaxMultiplications / static_cast<double>(size.k);
    const double wanted =
        std::clamp(std::ceil(m / kStretch) * std::ceil(n / kStretch), affordable, kMaxOverdraft * affordable);
    const double elements = std::min(wanted, share * kMaxElements);
    const double rows = std::clamp(std::ceil(std::sqrt(elements * m / n)), std::min(m, 8.0), m);
    return {sample(size.m, static_cast<std::int64_t>(rows)),
            sample(size.n, static_cast<std::int64_t>(std::ceil(elements / rows)))};
  }

  /// Whole numbers that lose nothing on their way to the multiplier.
  bool are_exact(const std::vector<Line>& lines) const {
    const double most = spec_.uses_tf32() ? 2048 : INFINITY;
    const auto is_exact = [&](double value) { return is_whole(value) && std::abs(value) <= most; };
    return std::ranges::all_of(lines, [&](const Line& line) { return std::ranges::all_of(line, is_exact); });
  }

  double slack_of(Sum sum, bool has_whole_factors) const {
    if (is_integer(spec_.accumulator())) return 0;
    double epsilon = working_epsilon(spec_.accumulator());
    if (spec_.is_on_gpu && is_fp8(spec_.multiplied_as().dtype)) {
      // Hopper adds 32 of these products at a time, and keeps 13 bits of the sum's fraction.
      epsilon = 0x1p-13;
      sum.terms /= 8;
    }
    if (has_whole_factors && sum.sizes * epsilon <= 1) return 0;
    return sum.slack_of_additions(epsilon) + (spec_.uses_tf32() ? sum.slack_of_terms(0x1p-9) : 0);
  }

  void add_element(std::size_t group, const std::array<std::int64_t, 3>& at, std::size_t part, const Sum& sum,
                   bool has_whole_factors) {
    const auto offset_in = [&](std::size_t buffer) {
      return Matrices{tensors_[buffer]}.offset(at[0], at[1], at[2]) * parts_ + static_cast<std::int64_t>(part);
    };
    const std::size_t c = group * kRoles + kC, d = group * kRoles + kD;
    const double product = spec_.alpha * sum.total;
    const double addend = spec_.beta != 0 ? spec_.beta * tensors_[c][offset_in(c)] : 0;
    const double size = std::abs(product) + std::abs(addend);
    const double epsilon = working_epsilon(spec_.accumulator());
    const bool is_plain = spec_.alpha == 1 && spec_.beta == 0;
    const bool is_exact =
        is_plain || (is_whole(spec_.alpha) && is_whole(spec_.beta) && is_whole(addend) && size * epsilon <= 2);
    reference_.push_back(
        {d, offset_in(d), product + addend,
         std::abs(spec_.alpha) * slack_of(sum, has_whole_factors) + (is_exact ? 0 : 2 * epsilon * size)});
    for (std::size_t input = 1; input < inputs_.size(); ++input) {
      inputs_[input].values.push_back(tensors_[kD + input][offset_in(kD + input)]);
    }
  }

  /// The sum's slack passes through the expression, which is evaluated at both its ends too.
  void apply_epilogue() {
    const auto results_at = [&](double side) {
      inputs_[0].values.clear();
      for (const Expected& sum : reference_) inputs_[0].values.push_back(sum.value + side * sum.slack);
      return evaluate(spec_.epilogue, inputs_);
    };
    const bool is_exact = std::ranges::all_of(reference_, [](const Expected& sum) { return sum.slack == 0; });
    const Line middle = results_at(0), low = is_exact ? middle : results_at(-1),
               high = is_exact ? middle : results_at(1);
    for (std::size_t i = 0; i < reference_.size(); ++i) {
      reference_[i].value = middle[i];
      reference_[i].slack = std::max(std::abs(low[i] - middle[i]), std::abs(high[i] - middle[i])) +
                            slack_of_expression(middle[i], inputs_, i);
    }
  }

  const GemmSpec& spec_;
  const HostTensors& tensors_;
  const int parts_;
  std::vector<SampledInput> inputs_;  ///< Of the epilogue, `acc` first.
  Reference reference_;
};

}  // namespace

Reference gemm_reference(const GemmSpec& spec, const HostTensors& tensors) {
  const auto work_of = [&](const GemmSpec::Size& size) {
    return static_cast<double>(size.m) * static_cast<double>(size.n);
  };
  const double affordable =
      std::min(kMaxElements, kMaxMultiplications / static_cast<double>(spec.sizes[0].k)) / work_of(spec.sizes[0]);
  const std::vector<std::int64_t> batches =
      sample(spec.batches, std::max(kMaxMatrices, static_cast<std::int64_t>(affordable)));
  double work = 0;
  for (const GemmSpec::Size& size : spec.sizes) work += work_of(size) * static_cast<double>(batches.size());
  Referee referee(spec, tensors);
  for (std::size_t group = 0; group < spec.sizes.size(); ++group) {
    for (const std::int64_t batch : batches) referee.add_matrix(group, batch, work_of(spec.sizes[group]) / work);
  }
  return referee.finish();
}

}  // namespace tw::profile
