#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "tilewright/device.hpp"
#include "tilewright/distribution.hpp"
#include "tilewright/dtype.hpp"

namespace tw {

/// The element type that a C++ type stands for, if there is one. Plain `char` stands for none.
template <class T>
constexpr std::optional<DType> dtype_of() {
  using Plain = std::remove_cv_t<T>;
  if constexpr (std::is_same_v<Plain, bool>) {
    return boolean;
  } else if constexpr (std::is_same_v<Plain, float> || std::is_same_v<Plain, double>) {
    return sizeof(T) == 4 ? f32 : f64;
  } else if constexpr (std::is_integral_v<Plain> && !std::is_same_v<Plain, char>) {
    for (const DType type : std::is_signed_v<T> ? std::array{i8, i16, i32, i64} : std::array{u8, u16, u32, u64}) {
      if (size_of(type) == sizeof(T)) return type;
    }
  }
  return std::nullopt;
}

/// One number for each axis of a tensor: its extents, or its strides.
class TW_API Dims {
 public:
  static constexpr int kMaxRank = 8;

  Dims() = default;
  Dims(std::span<const std::int64_t> values);
  Dims(std::initializer_list<std::int64_t> values) : Dims(std::span(values.begin(), values.size())) {}
  Dims(const std::vector<std::int64_t>& values) : Dims(std::span(values)) {}

  int rank() const { return rank_; }
  std::int64_t operator[](int axis) const { return values_[axis]; }
  const std::int64_t* begin() const { return values_.data(); }
  const std::int64_t* end() const { return values_.data() + rank_; }

  bool operator==(const Dims&) const = default;

 private:
  std::array<std::int64_t, kMaxRank> values_{};
  int rank_ = 0;
};

/// Describes memory, and keeps it alive if it has an owner, as a copy of a Tensor does. A kernel that is given a view
/// must stay between its lowest and its highest element: the compiler takes views that do not overlap to be
/// independent.
class TW_API TensorView {
 public:
  /// Dense, in row-major order.
  TensorView(Device device, void* data, DType dtype, const Dims& shape);
  /// Strides count elements, and may be zero or negative.
  TensorView(Device device, void* data, DType dtype, const Dims& shape, const Dims& strides,
             std::shared_ptr<const void> owner = nullptr);

  Device device() const { return device_; }
  void* data() const { return data_; }
  DType dtype() const { return dtype_; }
  const Dims& shape() const { return shape_; }
  const Dims& strides() const { return strides_; }
  /// Null for memory that the caller keeps alive.
  const std::shared_ptr<const void>& owner() const { return owner_; }
  /// The number of elements.
  std::int64_t size() const { return size_; }
  /// Dense, in row-major order.
  bool is_contiguous() const;

  // Other views of the same memory, which share its owner. A negative axis or index counts from the end.

  /// Every `step`th element from `begin` to before `end` along one axis.
  TensorView slice(int axis, std::int64_t begin, std::int64_t end, std::int64_t step = 1) const;
  /// The elements at one index, without that axis.
  TensorView select(int axis, std::int64_t index) const;
  TensorView transpose(int first_axis = -2, int second_axis = -1) const;
  /// The same elements in row-major order. One extent may be -1, for what is left. It never copies, and throws a
  /// CallError where strides cannot describe the result.
  TensorView reshape(const Dims& shape) const;
  /// As in NumPy: new axes, and those of one element, repeat.
  TensorView broadcast(const Dims& shape) const;

  /// Copy all elements of a contiguous tensor to or from `bytes` of host memory, after the work that is queued on
  /// `stream`, and wait for the copy.
  void read(const Stream& stream, void* host, std::size_t bytes) const;
  void write(const Stream& stream, const void* host, std::size_t bytes) const;

  /// The elements of a contiguous tensor, after the work on the default stream. `T` is the element type, or else
  /// `double`, to which every type converts.
  template <class T>
  std::vector<T> to_vector() const {
    static_assert(dtype_of<T>().has_value() && dtype_of<T>() != boolean, "T must be an integer, float or double");
    std::vector<T> values(size_);
    read_as(*dtype_of<T>(), values.data());
    return values;
  }

 private:
  friend class Arg;
  friend struct runtime::Access;
  void read_as(DType type, void* host) const;

  Device device_;
  void* data_;
  DType dtype_;
  Dims shape_;
  Dims strides_;
  std::int64_t size_ = 1;
  std::uintptr_t first_byte_ = 0;
  std::uintptr_t end_byte_ = 0;
  std::shared_ptr<const void> owner_;
};

/// A contiguous tensor that owns its memory. Copies and views share it. The work of making one is queued on `stream`.
class TW_API Tensor : public TensorView {
 public:
  static Tensor empty(const Stream& stream, DType dtype, const Dims& shape);
  static Tensor zeros(const Stream& stream, DType dtype, const Dims& shape);
  static Tensor filled(const Stream& stream, DType dtype, const Dims& shape, const Distribution& distribution,
                       std::uint64_t seed = 0);
  /// Empty, with the device, type and shape of `other`.
  static Tensor like(const TensorView& other) { return empty(other.device(), other.dtype(), other.shape()); }

  /// Empty, in host memory that `device` can `transfer` to and from while the host goes on. It belongs to the CPU if
  /// `device` is a GPU, and else to `device`.
  static Tensor pinned(Device device, DType dtype, const Dims& shape);

  /// A copy of `values`, of rank 1.
  template <class T>
  static Tensor from(const Stream& stream, const std::vector<T>& values) {
    static_assert(dtype_of<T>().has_value() && dtype_of<T>() != boolean, "T must be an integer, float or double");
    Tensor tensor = empty(stream, *dtype_of<T>(), {static_cast<std::int64_t>(values.size())});
    tensor.write(stream, values.data(), values.size() * sizeof(T));
    return tensor;
  }

 private:
  explicit Tensor(TensorView view) : TensorView(std::move(view)) {}
};

/// Queues a copy between contiguous tensors of one type and size. Each is on the stream's device or in host memory, and
/// if that is pinned it does not wait. The host must leave both alone until the copy has run.
TW_API void transfer(const Stream& stream, const TensorView& to, const TensorView& from);

/// Queues a kernel that sets every element. An element's value depends only on the distribution, the seed and the
/// element's place in memory order, so every device gives the same data (for a gaussian, up to rounding).
TW_API void fill(const Stream& stream, const TensorView& tensor, const Distribution& distribution,
                 std::uint64_t seed = 0);

}  // namespace tw
