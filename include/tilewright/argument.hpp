#pragma once

#include <bit>

#include "tilewright/constant.hpp"
#include "tilewright/tensor.hpp"

namespace tw {

/// One argument of a kernel. It converts from whatever a kernel can take, and shares a tensor's owner.
class TW_API Arg {
 public:
  /// A null pointer; for a Triton kernel, None.
  Arg(std::nullptr_t) {}

  template <std::integral T>
  Arg(T value)
      : kind_(std::same_as<T, bool> ? Kind::Bool : (std::is_signed_v<T> ? Kind::Signed : Kind::Unsigned)),
        bits_(static_cast<std::uint64_t>(value)) {}
  Arg(double value) : kind_(Kind::Real), bits_(std::bit_cast<std::uint64_t>(value)) {}

  /// A pointer `offset` elements past the tensor's first. The kernel may still reach the whole tensor.
  Arg(const TensorView& tensor, std::int64_t offset = 0)
      : kind_(Kind::Tensor),
        dtype_(tensor.dtype_),
        bits_(reinterpret_cast<std::uintptr_t>(tensor.data_) +
              static_cast<std::uint64_t>(offset) * size_of(tensor.dtype_)),
        first_byte_(tensor.first_byte_),
        end_byte_(tensor.end_byte_),
        device_(tensor.device_),
        parts_(tensor.owner_, nullptr) {}

  /// A raw pointer, which may overlap any other argument. Its type is checked if `dtype_of` knows it.
  template <class T>
  Arg(T* pointer) : kind_(Kind::Pointer), dtype_(dtype_of<T>()), bits_(reinterpret_cast<std::uintptr_t>(pointer)) {}

  Arg(const Constant& constant);
  Arg(DType type) : kind_(Kind::Type), dtype_(type) {}
  Arg(const char* text) : Arg(Constant(text)) {}
  Arg(const std::string& text) : Arg(Constant(text)) {}

  /// For Triton kernels: a tuple whose items may be run-time values.
  static Arg tuple(std::vector<Arg> items);
  /// For Triton kernels: what `TensorDescriptor.from_tensor(tensor, block_shape)` is in Python.
  static Arg descriptor(const TensorView& tensor, const Dims& block_shape, bool pads_with_nan = false);

 private:
  friend struct runtime::Access;
  enum class Kind : std::uint8_t {
    Null,
    Bool,
    Signed,
    Unsigned,
    Real,
    Tensor,
    Pointer,
    Type,
    Constant,
    Tuple,
    Descriptor,
    Omitted
  };

  /// What does not fit in the members, and would make every argument larger.
  struct Parts;

  Kind kind_ = Kind::Null;
  std::optional<DType> dtype_;
  std::uint64_t bits_ = 0;
  std::uintptr_t first_byte_ = 0;
  std::uintptr_t end_byte_ = 0;
  std::optional<Device> device_;
  std::shared_ptr<const Parts> parts_;  ///< A tensor has none, and shares its owner through this.
};

struct NamedArg {
  std::string name;
  Arg value;
};

}  // namespace tw
