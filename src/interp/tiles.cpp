#include "interp/tiles.hpp"

#include <algorithm>

namespace tw::interp {
namespace {

std::vector<int> row_major_strides(const ir::Shape& shape) {
  std::vector<int> strides(shape.size(), 1);
  for (int axis = count(shape) - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

void copy_strided(const Bits* from, Bits*& to, const int* extents, const int* strides, int rank) {
  for (int i = 0; i < *extents; ++i, from += *strides) {
    if (rank == 1) {
      *to++ = *from;
    } else {
      copy_strided(from, to, extents + 1, strides + 1, rank - 1);
    }
  }
}

/// The tile of `shape` whose axes step through `source` by `strides`.
Tile strided(const Tile& source, const ir::Shape& shape, const std::vector<int>& strides) {
  if (shape.empty()) return source;
  Tile result(ir::element_count(shape));
  Bits* to = result.data();
  copy_strided(source.data(), to, shape.data(), strides.data(), count(shape));
  return result;
}

template <class Number, class Decode, class Encode>
Tile multiply(const ir::Op& op, const Tile& a, const Tile& b, const Tile& c, Decode decode, Encode encode) {
  constexpr int kBlock = 64;
  const auto numbers = [&](const Tile& tile, int operand) {
    std::vector<Number> result(tile.size());
    const DType type = op.operands[operand]->type.dtype;
    std::transform(tile.begin(), tile.end(), result.begin(), [&](Bits bits) { return decode(type, bits); });
    return result;
  };
  const std::vector<Number> left = numbers(a, 0);
  const std::vector<Number> right = numbers(b, 1);
  std::vector<Number> sums = numbers(c, 2);

  const ir::Shape& shape = op.result()->type.shape;
  const int m = shape[shape.size() - 2];
  const int n = shape.back();
  const int k = op.operands[0]->type.shape.back();
  std::vector<Number> part(n);
  for (int row = 0; row < count(sums) / n; ++row) {
    for (int first = 0; first < k; first += kBlock) {
      std::fill(part.begin(), part.end(), 0);
      for (int step = first; step < std::min(k, first + kBlock); ++step) {
        const Number factor = left[row * k + step];
        const Number* const factors = &right[(row / m * k + step) * n];
        for (int column = 0; column < n; ++column) part[column] += factor * factors[column];
      }
      for (int column = 0; column < n; ++column) sums[row * n + column] += part[column];
    }
  }

  Tile result(sums.size());
  const DType type = op.result()->type.dtype;
  std::transform(sums.begin(), sums.end(), result.begin(), [&](Number sum) { return encode(type, sum); });
  return result;
}

}  // namespace

AxisView::AxisView(const ir::Shape& shape, int axis) : extent(shape[axis]) {
  for (int i = 0; i < axis; ++i) outer *= shape[i];
  for (int i = axis + 1; i < count(shape); ++i) inner *= shape[i];
}

Tile to_slices(const Tile& tile, const AxisView& view) {
  return strided(tile, {view.extent, view.outer, view.inner}, {view.inner, view.extent * view.inner, 1});
}

Tile from_slices(const Tile& slices, const AxisView& view) {
  return strided(slices, {view.outer, view.extent, view.inner}, {view.inner, view.outer * view.inner, 1});
}

Tile broadcast(const ir::Op& op, const Tile& source) {
  const ir::Type& type = op.result()->type;
  if (source.size() == 1) return Tile(type.size(), source.front());
  const ir::Shape& from = op.operands[0]->type.shape;
  std::vector<int> strides = row_major_strides(from);
  for (int axis = 0; axis < count(from); ++axis) {
    if (from[axis] == 1) strides[axis] = 0;
  }
  return strided(source, type.shape, strides);
}

Tile permute(const ir::Op& op, const Tile& source) {
  const std::vector<int> from = row_major_strides(op.operands[0]->type.shape);
  std::vector<int> strides;
  for (const int axis : op.attrs.order) strides.push_back(from[axis]);
  return strided(source, op.result()->type.shape, strides);
}

Tile gather(const ir::Op& op, const Tile& source, const Tile& indices) {
  const AxisView from(op.operands[0]->type.shape, op.attrs.axis);
  const AxisView to(op.result()->type.shape, op.attrs.axis);
  Tile result(indices.size());
  for (int i = 0; i < count(result); ++i) {
    const int index = std::clamp(static_cast<int>(indices[i]), 0, from.extent - 1);
    const int outer = i / (to.extent * to.inner);
    result[i] = source[(outer * from.extent + index) * from.inner + i % to.inner];
  }
  return result;
}

Tile dot(const ir::Op& op, const Tile& a, const Tile& b, const Tile& c) {
  if (is_float(op.result()->type.dtype)) return multiply<double>(op, a, b, c, to_double, from_double);
  return multiply<Bits>(op, a, b, c, canonical, canonical);
}

}  // namespace tw::interp
