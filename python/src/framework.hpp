// Other libraries' tensors, seen through DLPack with no copy.
#pragma once

#include <dlpack.h>

#include <optional>

#include "module.hpp"
#include "tilewright/tensor.hpp"

namespace tw::python {

class Framework;

/// It is valid while the tensor lives.
struct Borrowed {
  TensorView view;
  const Framework* framework = nullptr;
  bool is_read_only = false;
  nb::object capsule;
};

/// The library that a type of tensor belongs to. What need not be fast is left to its adapter in _frameworks.py.
class Framework {
 public:
  /// Null if the object is no tensor.
  static const Framework* of(nb::handle object);
  /// Errors call the tensor `name`.
  static const Framework& required(nb::handle tensor, std::string_view name);

  /// With Any, a tensor of more axes than a view has gets one that only covers the same memory.
  enum class Axes { Exact, Any };
  Borrowed borrow(nb::handle tensor, std::string_view name, Axes axes = Axes::Exact) const;

  Stream current_stream(Device device) const;
  /// Waits for `stream` if the framework's later work would not.
  void hand_back(const Stream& stream) const {
    if (has_hidden_streams_) stream.synchronize();
  }

  /// Throws if the framework is recording its operations to replay them, since it would not see ours. Returns whether
  /// it is one that can record.
  bool require_untraced(std::string_view name) const;
  /// The adapter's `concerns`, if it is PyTorch's.
  nb::handle concerns() const { return concerns_; }
  /// Throws if forward-mode differentiation follows the tensor.
  void require_no_tangent(nb::handle tensor, std::string_view name) const;

  /// Whether the tensor's values are the conjugates or negatives of those in its memory.
  bool is_lazy(nb::handle tensor, DType dtype) const;
  /// A new tensor beside `like`, whose type is `like_dtype`. It is row-major, or dense with those strides.
  nb::object empty(nb::handle like, DType like_dtype, DType dtype, const Dims& shape,
                   const std::optional<Dims>& strides) const;
  /// Throws if the framework cannot follow a write to the tensor.
  void before_writing(nb::handle tensor, std::string_view name) const;

 private:
  Framework(nb::handle type, nb::handle adapter);
  template <class... Args>
  nb::object ask(const char* method, const Args&... args) const {
    return unless_exiting([&] { return adapter_.attr(method)(args...); });
  }
  Borrowed borrow_capsule(nb::handle tensor, std::string_view name, Axes axes) const;

  nb::handle adapter_;
  const DLPackExchangeAPI* exchange_ = nullptr;
  bool has_hidden_streams_;
  bool is_immutable_;
  // The adapter's members of these names, or None.
  nb::handle signs_of_tracer_;
  nb::handle concerns_;
  nb::handle forward_mode_;
  nb::handle is_neg_;
  nb::handle new_empty_;
};

/// Reads a type of `tl`, NumPy or PyTorch, or a name.
DType to_dtype(nb::handle type, std::string_view name);
/// Empty for None.
std::optional<DType> to_optional_dtype(nb::handle type, std::string_view name);

nb::tuple to_tuple(const Dims& dims);

}  // namespace tw::python
