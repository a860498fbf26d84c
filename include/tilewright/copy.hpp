#pragma once

#include "tilewright/layout.hpp"
#include "tilewright/tensor.hpp"

namespace tw {

/// A view of memory in any layout, the interleaved ones too, which strides alone cannot describe.
class TW_API LayoutView {
 public:
  LayoutView(const TensorView& tensor) : groups_(tensor), shape_(tensor.shape()) {}
  template <TensorLayout L>
  LayoutView(Device device, void* data, DType dtype, const Coord<L::kRank>& extent, const L& layout,
             std::shared_ptr<const void> owner = nullptr)
      : LayoutView({device, data, dtype, Dims(extent), strides_of(layout), std::move(owner)}, L::kInterleavedAxis,
                   L::kInterleave) {}

  Device device() const { return groups_.device(); }
  void* data() const { return groups_.data(); }
  DType dtype() const { return groups_.dtype(); }
  const Dims& shape() const { return shape_; }
  const std::shared_ptr<const void>& owner() const { return groups_.owner(); }
  /// How many elements along `axis` make a group of neighbours. 1 unless that axis is interleaved.
  int interleave(int axis) const { return axis == interleaved_axis_ ? interleave_ : 1; }
  /// In elements, of the element at that coordinate on `axis` and at 0 on the others.
  std::int64_t offset(int axis, std::int64_t coordinate) const {
    return coordinate / interleave(axis) * groups_.strides()[axis] + coordinate % interleave(axis);
  }

  /// For kernels and the other operators. Throws a CallError for an interleaved layout.
  const TensorView& view() const;

 private:
  /// The stride of `axis` in `tensor` is that from one group to the next.
  LayoutView(const TensorView& tensor, int axis, int interleave);

  template <TensorLayout L>
  static Dims strides_of(const L& layout) {
    Coord<L::kRank> strides{};
    for (int axis = 0; axis < L::kRank; ++axis) {
      Coord<L::kRank> next{};
      next[axis] = axis == L::kInterleavedAxis ? L::kInterleave : 1;
      strides[axis] = layout(next);
    }
    return Dims(strides);
  }

  TensorView groups_;  ///< The first element of each group.
  Dims shape_;
  int interleaved_axis_ = 0;
  int interleave_ = 1;
};

/// A tensor in a layout that owns its memory. Copies and views share it.
class TW_API LayoutTensor : public LayoutView {
 public:
  /// Zeros, in the padding too.
  template <TensorLayout L>
  LayoutTensor(const Stream& stream, DType dtype, const Coord<L::kRank>& extent, const L& layout)
      : LayoutTensor(Tensor::zeros(stream, dtype, {layout.capacity(extent)}), extent, layout) {}
  template <TensorLayout L>
  static LayoutTensor packed(const Stream& stream, DType dtype, const Coord<L::kRank>& extent) {
    return {stream, dtype, extent, L::packed(extent)};
  }

  /// All `capacity` elements, in memory order.
  const Tensor& storage() const { return storage_; }

 private:
  template <TensorLayout L>
  LayoutTensor(Tensor storage, const Coord<L::kRank>& extent, const L& layout)
      : LayoutView(storage.device(), storage.data(), storage.dtype(), extent, layout, storage.owner()),
        storage_(std::move(storage)) {
    check_fits();
  }
  void check_fits() const;

  Tensor storage_;
};

/// Queues a copy between any two layouts and types, on one device. It converts as a cast in Tile-C does, and a real
/// number becomes a complex one. `from` broadcasts, unless it is interleaved. Padding is not written.
TW_API void copy(const Stream& stream, const LayoutView& to, const LayoutView& from);

}  // namespace tw
