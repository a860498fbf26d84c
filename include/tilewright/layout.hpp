// A layout maps a coordinate to an offset in elements. Each has
//
//     layout(coord)            the offset
//     Layout::packed(extent)   the layout with no gaps
//     layout.stride(i)         the strides that it stores, the smallest first; Strided has one for each axis
//     layout.capacity(extent)  the elements to allocate, with the padding after the last line
//
// A matrix's coordinates are (row, column). An image's are (n, h, w, c) in every layout, NCHW too.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>

namespace tw {

/// A position in a tensor, or its extents.
template <int Rank>
using Coord = std::array<std::int64_t, Rank>;

template <class L>
concept TensorLayout = requires(const L layout, const Coord<L::kRank> coord) {
  { layout(coord) } -> std::same_as<std::int64_t>;
  { layout.capacity(coord) } -> std::same_as<std::int64_t>;
  { L::packed(coord) } -> std::same_as<L>;
  { L::kInterleavedAxis + L::kInterleave } -> std::same_as<int>;
};

/// What the layouts share. Along `InterleavedAxis`, each `Interleave` elements are neighbours in memory.
template <int Rank, int Strides, int InterleavedAxis = 0, int Interleave = 1>
class LayoutBase {
 public:
  static_assert(Interleave > 0);
  static constexpr int kRank = Rank;
  static constexpr int kInterleavedAxis = InterleavedAxis;
  static constexpr int kInterleave = Interleave;

  template <std::integral... T>
  requires(sizeof...(T) == Strides) constexpr explicit LayoutBase(T... strides)
      : strides_{static_cast<std::int64_t>(strides)...} {}
  constexpr explicit LayoutBase(const Coord<Strides>& strides) : strides_(strides) {}

  constexpr std::int64_t stride(int index = 0) const { return strides_[index]; }

  bool operator==(const LayoutBase&) const = default;

 protected:
  static constexpr std::int64_t groups(std::int64_t extent) { return (extent + Interleave - 1) / Interleave; }

 private:
  Coord<Strides> strides_;
};

struct PackedVector : LayoutBase<1, 1> {
  constexpr PackedVector() : LayoutBase(1) {}
  static constexpr PackedVector packed(const Coord<1>& /*extent*/) { return {}; }
  constexpr std::int64_t operator()(const Coord<1>& at) const { return at[0]; }
  constexpr std::int64_t capacity(const Coord<1>& extent) const { return extent[0]; }
};

/// Its coordinates are (contiguous, strided).
struct PitchLinear : LayoutBase<2, 1> {
  using LayoutBase::LayoutBase;
  static constexpr PitchLinear packed(const Coord<2>& extent) { return PitchLinear(extent[0]); }
  constexpr std::int64_t operator()(const Coord<2>& at) const { return at[0] + at[1] * stride(); }
  constexpr std::int64_t capacity(const Coord<2>& extent) const { return extent[1] * stride(); }
};

/// Groups of `I` rows, each stored column by column.
template <int I>
struct RowMajorInterleaved : LayoutBase<2, 1, 0, I> {
  using LayoutBase<2, 1, 0, I>::LayoutBase;
  static constexpr RowMajorInterleaved packed(const Coord<2>& extent) { return RowMajorInterleaved(extent[1] * I); }
  constexpr std::int64_t operator()(const Coord<2>& at) const {
    return at[0] / I * this->stride() + at[1] * I + at[0] % I;
  }
  constexpr std::int64_t capacity(const Coord<2>& extent) const { return this->groups(extent[0]) * this->stride(); }
};

/// Groups of `I` columns, each stored row by row.
template <int I>
struct ColumnMajorInterleaved : LayoutBase<2, 1, 1, I> {
  using LayoutBase<2, 1, 1, I>::LayoutBase;
  static constexpr ColumnMajorInterleaved packed(const Coord<2>& extent) {
    return ColumnMajorInterleaved(extent[0] * I);
  }
  constexpr std::int64_t operator()(const Coord<2>& at) const {
    return at[1] / I * this->stride() + at[0] * I + at[1] % I;
  }
  constexpr std::int64_t capacity(const Coord<2>& extent) const { return this->groups(extent[1]) * this->stride(); }
};

using RowMajor = RowMajorInterleaved<1>;
using ColumnMajor = ColumnMajorInterleaved<1>;

/// Any stride for each axis. Packed, the last axis is the fastest.
template <int Rank>
struct Strided : LayoutBase<Rank, Rank> {
  using LayoutBase<Rank, Rank>::LayoutBase;
  static constexpr Strided packed(const Coord<Rank>& extent) {
    Coord<Rank> strides{};
    for (int axis = Rank - 1; axis >= 0; --axis) {
      strides[axis] = axis == Rank - 1 ? 1 : strides[axis + 1] * extent[axis + 1];
    }
    return Strided(strides);
  }
  constexpr std::int64_t operator()(const Coord<Rank>& at) const {
    std::int64_t offset = 0;
    for (int axis = 0; axis < Rank; ++axis) offset += at[axis] * this->stride(axis);
    return offset;
  }
  constexpr std::int64_t capacity(const Coord<Rank>& extent) const {
    std::int64_t padded = 0;
    std::int64_t reach = 1;
    for (int axis = 0; axis < Rank; ++axis) {
      if (extent[axis] == 0) return 0;
      padded = std::max(padded, extent[axis] * this->stride(axis));
      reach += (extent[axis] - 1) * this->stride(axis);
    }
    return std::max(padded, reach);
  }
};

/// Its strides are those of w, h and n.
struct NHWC : LayoutBase<4, 3> {
  using LayoutBase::LayoutBase;
  static constexpr NHWC packed(const Coord<4>& extent) {
    const auto [n, h, w, c] = extent;
    return NHWC(c, w * c, h * w * c);
  }
  constexpr std::int64_t operator()(const Coord<4>& at) const {
    const auto [n, h, w, c] = at;
    return c + w * stride(0) + h * stride(1) + n * stride(2);
  }
  constexpr std::int64_t capacity(const Coord<4>& extent) const { return extent[0] * stride(2); }
};

/// Groups of `I` channels, each stored as NHWC. Its strides are those of h, of a group and of n. Packed, it has room
/// for a whole last group.
template <int I>
struct NCxHWx : LayoutBase<4, 3, 3, I> {
  using LayoutBase<4, 3, 3, I>::LayoutBase;
  static constexpr NCxHWx packed(const Coord<4>& extent) {
    const auto [n, h, w, c] = extent;
    return NCxHWx(w * I, h * w * I, NCxHWx::groups(c) * h * w * I);
  }
  constexpr std::int64_t operator()(const Coord<4>& at) const {
    const auto [n, h, w, c] = at;
    return c % I + w * I + h * this->stride(0) + c / I * this->stride(1) + n * this->stride(2);
  }
  constexpr std::int64_t capacity(const Coord<4>& extent) const { return extent[0] * this->stride(2); }
};

using NCHW = NCxHWx<1>;

}  // namespace tw
