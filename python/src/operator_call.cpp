#include "operator_call.hpp"

#include <sys/mman.h>

#include "numbers.hpp"
#include "runtime/plans/recorder.hpp"
#include "runtime/serving/warm_up.hpp"
#include "support/bits.hpp"
#include "support/report.hpp"

namespace tw::python {

namespace {

/// A large result is fresh from the system, and faulting it in by small pages takes longer than most operators do.
void ask_for_huge_pages(const TensorView& dense) {
  constexpr std::uintptr_t kHugePage = 2 << 20;
  const auto start = reinterpret_cast<std::uintptr_t>(dense.data());
  const std::uintptr_t first = round_up(start, kHugePage);
  const std::uintptr_t end = (start + dense.size() * size_of(dense.dtype())) / kHugePage * kHugePage;
  if (end > first) madvise(reinterpret_cast<void*>(first), end - first, MADV_HUGEPAGE);
}

}  // namespace

Borrowed OperatorCall::borrow(nb::handle tensor, std::string_view name) {
  const Framework& framework = Framework::required(tensor, name);
  Borrowed borrowed = framework.borrow(tensor, name);
  constexpr std::size_t kUsualTensors = 8;
  kept_.reserve(kUsualTensors);
  kept_.push_back(borrowed.capsule ? borrowed.capsule : nb::borrow(tensor));
  const Device device = borrowed.view.device();
  if (framework_ == nullptr) {
    first_ = nb::borrow(tensor);
    first_name_ = name;
    first_dtype_ = borrowed.view.dtype();
    framework_ = borrowed.framework;
    device_ = device;
  } else if (device != *device_) {
    refuse("'{}' is on {}, but '{}' is on {}", name, device.name(), first_name_, device_->name());
  }
  return borrowed;
}

TensorView OperatorCall::input(nb::handle tensor, std::string_view name) {
  const Borrowed borrowed = borrow(tensor, name);
  borrowed.framework->require_no_tangent(tensor, name);
  if (!borrowed.framework->is_lazy(tensor, borrowed.view.dtype())) return borrowed.view;
  return borrow(tensor.attr("resolve_conj")().attr("resolve_neg")(), name).view;
}

std::optional<TensorView> OperatorCall::optional_input(nb::handle tensor, std::string_view name) {
  return tensor.is_none() ? std::nullopt : std::optional(input(tensor, name));
}

Operand OperatorCall::operand(nb::handle value, std::string_view name) {
  if (Framework::of(value) != nullptr) return input(value, name);
  const std::optional<Operand> number = to_number(value, name);
  if (!number) refuse("'{}' must be a tensor that speaks DLPack or a real number, not {}", name, class_of(value));
  return *number;
}

std::vector<NamedOperand> OperatorCall::operands(const nb::dict& values) {
  std::vector<NamedOperand> all;
  for (const auto& [key, value] : values) {
    const std::string name = nb::str(key).c_str();
    all.push_back({name, operand(value, name)});
  }
  return all;
}

Result OperatorCall::output(nb::handle tensor, std::string_view name) {
  const Borrowed borrowed = borrow(tensor, name);
  if (borrowed.is_read_only) refuse("'{}' is read-only", name);
  if (borrowed.framework->is_lazy(tensor, borrowed.view.dtype()))
    refuse("'{}' is a conjugated or negated view, which cannot be written", name);
  borrowed.framework->require_no_tangent(tensor, name);
  borrowed.framework->before_writing(tensor, name);
  return {nb::borrow(tensor), borrowed.view};
}

Result OperatorCall::allocate(DType dtype, const Dims& shape, const std::optional<Dims>& strides) {
  Result result = uninitialized(dtype, shape, strides);
  const TensorView& view = result.view;
  if (!runtime::is_warming_up() || view.size() == 0) return result;
  // The kernel that would write it does not run, but the host code that reads it does.
  run([&](const Stream& stream) { runtime::queue_clear(stream, view); });
  result.view = {view.device(), view.data(), dtype, shape, view.strides(), runtime::owner_for_warm_up(nullptr)};
  return result;
}

Result OperatorCall::uninitialized(DType dtype, const Dims& shape, const std::optional<Dims>& strides) {
  require_a_tensor();
  nb::object made = framework_->empty(first_, first_dtype_, dtype, shape, strides);
  const TensorView view = borrow(made, "the result").view;
  if (view.device().uses_host_memory()) ask_for_huge_pages(view);
  return {std::move(made), view};
}

Workspace OperatorCall::workspace(std::size_t bytes) {
  if (bytes == 0) return {};
  return {uninitialized(u8, {static_cast<std::int64_t>(bytes)}, {}).view.data(), bytes};
}

Stream OperatorCall::stream() const {
  require_a_tensor();
  return framework_->current_stream(*device_);
}

void OperatorCall::require_a_tensor() const {
  if (framework_ == nullptr) refuse("at least one operand must be a tensor");
}

}  // namespace tw::python
