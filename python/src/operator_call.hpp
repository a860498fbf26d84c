#pragma once

#include <vector>

#include "framework.hpp"
#include "runtime/context/thread.hpp"

namespace tw::python {

/// A tensor that an operator writes.
struct Result {
  nb::object object;
  TensorView view;
};

/// The tensors of one call of an operator. The first that it is shown decides the device, the stream and the framework
/// of the results. It keeps them all alive. A mistake throws a CallError that has the `name`.
class OperatorCall {
 public:
  TensorView input(nb::handle tensor, std::string_view name);
  /// Empty for None.
  std::optional<TensorView> optional_input(nb::handle tensor, std::string_view name);
  /// A tensor or a number.
  Operand operand(nb::handle value, std::string_view name);
  std::vector<NamedOperand> operands(const nb::dict& values);

  Result output(nb::handle tensor, std::string_view name = "out");
  /// Row-major, or with `strides` that put the axes of a dense tensor in another order. Only a warm-up initializes it.
  Result allocate(DType dtype, const Dims& shape, const std::optional<Dims>& strides = {});
  /// `out`, whose type and shape are for the operator to check, or a new tensor if that is None.
  Result output_or_new(nb::handle out, DType dtype, const Dims& shape) {
    return out.is_none() ? allocate(dtype, shape) : output(out);
  }
  /// From the framework's allocator.
  Workspace workspace(std::size_t bytes);

  /// The framework's current one.
  Stream stream() const;

  /// Calls `work(stream)` without the GIL, as anything that may compile or launch must be. Operators take their
  /// workspaces from the framework.
  template <class Work>
  void run(const Work& work) {
    const Stream current = stream();
    const std::function<Workspace(std::size_t)> source = [this](std::size_t bytes) {
      const WithGil gil;
      return workspace(bytes);
    };
    const runtime::Override frameworks(runtime::this_thread.workspace_source, &source);
    const WithoutGil released;
    work(current);
    framework_->hand_back(current);
  }

 private:
  Borrowed borrow(nb::handle tensor, std::string_view name);
  Result uninitialized(DType dtype, const Dims& shape, const std::optional<Dims>& strides);
  void require_a_tensor() const;

  nb::object first_;
  DType first_dtype_ = f32;
  std::string first_name_;
  const Framework* framework_ = nullptr;
  std::optional<Device> device_;
  std::vector<nb::object> kept_;
};

}  // namespace tw::python
