#include "ops/views.hpp"

#include <algorithm>

#include "runtime/access.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw::ops {
namespace {

/// A step of `bytes`, taken up to `most` times.
struct Step {
  std::int64_t bytes;
  std::int64_t most;
};

/// Appends the tensor's axes as positive steps, and returns the address of its lowest element.
std::int64_t add_steps(const TensorView& tensor, std::vector<Step>& steps) {
  auto lowest = reinterpret_cast<std::int64_t>(tensor.data());
  for (int axis = 0; axis < tensor.shape().rank(); ++axis) {
    const Step step{tensor.strides()[axis] * size_of(tensor.dtype()), tensor.shape()[axis] - 1};
    if (step.bytes == 0 || step.most == 0) continue;
    steps.push_back({std::abs(step.bytes), step.most});
    if (step.bytes < 0) lowest += step.bytes * step.most;
  }
  return lowest;
}

std::int64_t reach_of(std::span<const Step> steps) {
  std::int64_t reach = 0;
  for (const Step& step : steps) reach += step.bytes * step.most;
  return reach;
}

void sort_longest_first(std::vector<Step>& steps) {
  std::sort(steps.begin(), steps.end(), [](const Step& a, const Step& b) { return a.bytes > b.bytes; });
}

/// Whether some of the steps add up to between `low` and `high`. It is a knapsack, so past the budget it says yes.
bool can_reach(std::span<const Step> steps, std::int64_t low, std::int64_t high, int& budget) {
  if (high < 0 || low > reach_of(steps)) return false;
  if (steps.empty()) return true;
  const auto [bytes, most] = steps.front();
  const std::int64_t least = std::max<std::int64_t>(0, cdiv(low - reach_of(steps.subspan(1)), bytes));
  for (std::int64_t taken = least; taken <= std::min(most, high / bytes); ++taken) {
    if (--budget < 0 || can_reach(steps.subspan(1), low - taken * bytes, high - taken * bytes, budget)) return true;
  }
  return false;
}

}  // namespace

void require_device(const Stream& stream, const TensorView& tensor, std::string_view name) {
  const auto address = reinterpret_cast<std::uintptr_t>(tensor.data());
  if (const DType part = real_type_of(tensor.dtype()); tensor.size() > 0 && (address & (size_of(part) - 1)) != 0) {
    refuse("'{}' is at the address {:#x}, which is not aligned to the {} bytes of {}", name, address, size_of(part),
           name_of(part));
  }
  if (runtime::Access::backend(tensor.device()).traits.memory == runtime::backend_of(stream).traits.memory) return;
  refuse("'{}' is on the device {}, but the work is for {}", name, tensor.device().name(), stream.device().name());
}

void require_shape(const TensorView& tensor, const Dims& shape, std::string_view name) {
  if (tensor.shape() == shape) return;
  refuse("'{}' has the shape {}, but must have {}", name, to_string(tensor.shape()), to_string(shape));
}

void require_dtype(const TensorView& tensor, DType dtype, std::string_view name) {
  if (tensor.dtype() == dtype) return;
  refuse("'{}' has the type {}, but must have {}", name, name_of(tensor.dtype()), name_of(dtype));
}

void require_network_float(const TensorView& tensor, std::string_view name) {
  if (tensor.dtype() == f16 || tensor.dtype() == bf16 || tensor.dtype() == f32) return;
  refuse("'{}' has the type {}, but must have f16, bf16 or f32", name, name_of(tensor.dtype()));
}

void require_wide_float(const TensorView& tensor, std::string_view name) {
  if (!is_float(tensor.dtype()) || is_fp8(tensor.dtype()))
    refuse("'{}' has the type {}, but must have f16, bf16, f32 or f64", name, name_of(tensor.dtype()));
}

void require_writable(const TensorView& tensor, std::string_view name) {
  if (tensor.size() == 0 || tensor.is_contiguous()) return;
  std::vector<Step> steps;
  add_steps(tensor, steps);
  sort_longest_first(steps);
  std::int64_t elements = 1;
  bool is_nested = true;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    elements *= steps[i].most + 1;
    is_nested &= steps[i].bytes > reach_of(std::span(steps).subspan(i + 1));
  }
  if (is_nested && elements == tensor.size()) return;
  refuse("'{}' is written, but its elements may overlap each other: its shape is {} and its strides are {}", name,
         to_string(tensor.shape()), to_string(tensor.strides()));
}

void require_disjoint(const TensorView& output, std::string_view output_name, const TensorView& input,
                      std::string_view input_name) {
  if (overlap(output, input)) refuse("'{}' is written, and must not overlap '{}'", output_name, input_name);
}

bool overlap(const TensorView& a, const TensorView& b) {
  using runtime::Access;
  if (a.size() == 0 || b.size() == 0) return false;
  if (Access::end_byte(a) <= Access::first_byte(b) || Access::end_byte(b) <= Access::first_byte(a)) return false;

  // Walk up from a's lowest element and down from b's highest, and see whether the two can meet.
  std::vector<Step> steps;
  const std::int64_t b_lowest = add_steps(b, steps);
  const std::int64_t b_highest = b_lowest + reach_of(steps);
  const std::int64_t distance = b_highest - add_steps(a, steps);
  sort_longest_first(steps);
  std::vector<Step> merged;
  for (const Step& step : steps) {
    if (!merged.empty() && merged.back().bytes == step.bytes) {
      merged.back().most += step.most;
    } else {
      merged.push_back(step);
    }
  }
  int budget = 10'000;
  return can_reach(merged, distance - size_of(a.dtype()) + 1, distance + size_of(b.dtype()) - 1, budget);
}

bool same_view(const TensorView& a, const TensorView& b) {
  if (a.data() != b.data() || size_of(a.dtype()) != size_of(b.dtype()) || a.shape() != b.shape()) return false;
  for (int axis = 0; axis < a.shape().rank(); ++axis) {
    if (a.shape()[axis] != 1 && a.strides()[axis] != b.strides()[axis]) return false;
  }
  return true;
}

Dims broadcast_shape(const Dims& so_far, const Dims& next, std::string_view name) {
  const int rank = std::max(so_far.rank(), next.rank());
  std::array<std::int64_t, Dims::kMaxRank> shape{};
  for (int back = 1; back <= rank; ++back) {
    const std::int64_t old_extent = back <= so_far.rank() ? so_far[so_far.rank() - back] : 1;
    const std::int64_t new_extent = back <= next.rank() ? next[next.rank() - back] : 1;
    if (old_extent != new_extent && old_extent != 1 && new_extent != 1) {
      refuse("'{}' has the shape {}, which does not broadcast with {}", name, to_string(next), to_string(so_far));
    }
    shape[rank - back] = old_extent == 1 ? new_extent : old_extent;
  }
  return std::span<const std::int64_t>(shape.data(), rank);
}

TensorView parts_of(const TensorView& tensor, int part, bool both) {
  std::vector<std::int64_t> shape(tensor.shape().begin(), tensor.shape().end());
  std::vector<std::int64_t> strides;
  for (const std::int64_t stride : tensor.strides()) strides.push_back(2 * stride);
  if (both) {
    shape.push_back(2);
    strides.push_back(1);
  }
  const DType real = real_type_of(tensor.dtype());
  return {tensor.device(), static_cast<std::byte*>(tensor.data()) + std::ptrdiff_t{part} * size_of(real), real, shape,
          strides};
}

}  // namespace tw::ops
