#include "ops/epilogue.hpp"

#include <algorithm>
#include <cmath>

#include "ops/matrices.hpp"
#include "ops/views.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw::ops {
namespace {

/// Each tensor takes five of a kernel's parameters.
constexpr std::size_t kMostOperands = 40;

using Named = std::pair<std::string, TensorView>;

bool is_whole(double number) { return number == std::trunc(number) && std::abs(number) < 0x1p63; }

void check_reduction(const EpilogueOutput& output, std::string_view name) {
  const Reduction kind = *output.reduction;
  if (is_complex(output.tensor.dtype()) && kind != Reduction::Sum) {
    refuse("'{}' is complex, and such numbers have no {}", name, name_of(kind));
  }
  for (const Reduction known : {Reduction::Sum, Reduction::Min, Reduction::Max, Reduction::NanMin, Reduction::NanMax}) {
    if (kind == known) return;
  }
  refuse("'{}' asks for the reduction '{}', but an epilogue has sum, min, max, nanmin and nanmax", name, name_of(kind));
}

void check_types(const Epilogue& epilogue) {
  const auto check_complex = [&](const TensorView& tensor, std::string_view name) {
    if (!is_complex(tensor.dtype()) || epilogue.has_complex_sums) return;
    refuse("'{}' has the type {}, but the product is real", name, name_of(tensor.dtype()));
  };
  check_complex(epilogue.d, "out");
  if (epilogue.c) check_complex(*epilogue.c, "c");
  for (const EpilogueOutput& output : epilogue.outputs) {
    check_complex(output.tensor, epilogue.output_name(output));
    if (output.reduction) check_reduction(output, epilogue.output_name(output));
  }
  if (const std::size_t operands = epilogue.inputs.size() + epilogue.outputs.size(); operands > kMostOperands) {
    refuse("the epilogue has {} inputs and outputs, and the most is {}", operands, kMostOperands);
  }
  for (const NamedOperand& input : epilogue.inputs) {
    if (epilogue.is_gated ? input.name == "gate" || input.name == "up" : input.name == "acc")
      refuse("an input is called '{}', which is the name of the product", input.name);
    if (input.value.tensor() != nullptr) check_complex(*input.value.tensor(), input.name);
  }
}

}  // namespace

void Epilogue::check_and_broadcast(const Stream& stream,
                                   std::span<const std::pair<std::string_view, TensorView>> factors) {
  if (beta.real == 0 && beta.imaginary == 0) {
    c.reset();
  } else if (!c) {
    refuse("beta is not 0, but 'c' is missing");
  }
  check_types(*this);

  std::vector<Named> written;
  const auto check_written = [&](std::string name, const TensorView& tensor) {
    require_device(stream, tensor, name);
    require_writable(tensor, name);
    for (const auto& [other_name, other] : factors) require_disjoint(tensor, name, other, other_name);
    for (const auto& [other_name, other] : written) require_disjoint(tensor, name, other, other_name);
    written.emplace_back(std::move(name), tensor);
  };
  const bool has_own_matrices = groups && !groups->share_rows;
  const Dims whole = groups ? with_matrix({groups->count}, rows_of(d), columns_of(d)) : d.shape();
  if (has_own_matrices) {
    require_writable(d, "out");
  } else {
    check_written("out", d);
  }
  for (EpilogueOutput& output : outputs) {
    const std::string name = output_name(output);
    check_written(name, output.tensor);
    if (!output.reduction) require_shape(output.tensor, has_own_matrices ? whole : d.shape(), name);
    output.tensor = broadcast_to(output.tensor, whole, name);
  }
  d = broadcast_to(d, whole, "out");

  // A program loads its inputs before it stores, so an output may be one of them, element for element.
  const auto take_input = [&](const TensorView& tensor, std::string_view name) {
    require_device(stream, tensor, name);
    for (const auto& [written_name, output] : written) {
      if (!same_view(output, tensor)) require_disjoint(output, written_name, tensor, name);
    }
    return broadcast_to(tensor, d.shape(), name);
  };
  if (c) c = has_own_matrices ? broadcast_to(*c, whole, "c") : take_input(*c, "c");
  for (NamedOperand& input : inputs) {
    if (const TensorView* tensor = input.value.tensor()) input.value = take_input(*tensor, input.name);
  }
}

void Epilogue::for_each_tensor(const std::function<TensorView(const TensorView&)>& change) {
  d = change(d);
  if (c) c = change(*c);
  for (TensorView& scale : scales) scale = change(scale);
  for (NamedOperand& input : inputs) {
    if (const TensorView* tensor = input.value.tensor()) input.value = change(*tensor);
  }
  for (EpilogueOutput& output : outputs) output.tensor = change(output.tensor);
}

std::string Epilogue::output_name(const EpilogueOutput& output) const {
  return fmt::format("outputs[{}]", &output - outputs.data());
}

bool Epilogue::has_reductions() const {
  return std::any_of(outputs.begin(), outputs.end(), [](const auto& output) { return output.reduction.has_value(); });
}

void Epilogue::sum_integers(std::int64_t terms, double greatest_a, double greatest_b) {
  greatest_sum = static_cast<double>(terms) * greatest_a * greatest_b;
  if (sum_type != u64) sum_type = greatest_sum < 0x1p31 && greatest_a * greatest_b < 0x1p16 ? i32 : i64;
}

bool Epilogue::is_exact() const {
  return is_integer(sum_type) && scales.empty() && is_whole(alpha) &&
         (!c || (is_whole(beta.real) && !is_float(c->dtype())));
}

bool Epilogue::may_overflow() const {
  if (!is_exact()) return false;
  const double of_c = c ? std::abs(beta.real) * greatest_size(c->dtype()) : 0;
  return has_estimates() || std::abs(alpha) * greatest_sum + of_c >= 0x1p63;
}

DType Epilogue::acc_type() const {
  const DType wanted = real_type_of(d.dtype());
  if (is_float(sum_type)) return wanted == f64 ? f64 : sum_type;
  if (may_overflow() && expression.empty() && outputs.empty()) {
    // It saturates in its own type, which must not cut the range of d.
    if (is_float(wanted)) return f64;
    return wanted == u64 ? u64 : i64;
  }
  if (is_exact()) return sum_type == i32 && (size_of(wanted) == 8 || alpha != 1 || c) ? i64 : sum_type;
  // A float has too few bits for a wide integer.
  return wanted == f64 || (is_integer(wanted) && size_of(wanted) >= 4) ? f64 : f32;
}

DType Epilogue::partial_type(const EpilogueOutput& output) const {
  const DType type = output.tensor.dtype();
  if (is_complex(type)) return type;
  if (is_float(type)) return type == f64 ? f64 : f32;
  return type == u64 ? u64 : i64;
}

double greatest_size(DType type) {
  return is_signed(type) ? std::ldexp(1.0, bits_of(type) - 1) : std::ldexp(1.0, bits_of(type)) - 1;
}

double identity_of(Reduction kind, DType type) {
  if (kind == Reduction::Sum) return 0;
  if (is_float(type) && (kind == Reduction::NanMin || kind == Reduction::NanMax)) return NAN;
  return kind == Reduction::Min || kind == Reduction::NanMin ? INFINITY : -INFINITY;
}

}  // namespace tw::ops
