#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

#include "helpers/devices.hpp"
#include "tilewright/map.hpp"

namespace tw::test {

using Index = std::vector<std::int64_t>;

/// Calls `visit` for each coordinate, in row-major order.
void for_each_index(const Dims& shape, const std::function<void(const Index&)>& visit);

struct Placement {
  Index shape;
  Index strides;            ///< None means dense.
  std::int64_t offset = 0;  ///< Of the lowest element from a multiple of 256 bytes.
};

/// Any order of axes, with gaps, steps and reversals now and then.
Placement random_placement(const Index& shape, std::mt19937& random);

/// A view into a larger buffer of small whole numbers, and on the host what all of that buffer should hold.
class Mirrored {
 public:
  Mirrored(Device device, DType dtype, const Placement& placement, std::uint32_t seed = 0);

  const TensorView& view() const { return view_; }
  /// The index may have further leading axes, and any coordinate where the extent is 1.
  double at(const Index& index) const;
  /// Changes the host's side alone.
  void expect(const Index& index, double value);
  /// Changes both sides.
  void assign(const std::function<double(const Index&)>& value_at);

  /// Compares the whole buffer, so a write beside the view fails too.
  testing::AssertionResult matches(double relative_error = 0) const;

 private:
  std::int64_t place_of(const Index& index) const;
  void upload();

  Tensor buffer_;
  TensorView view_;
  std::vector<std::uint8_t> image_;
};

std::string describe(const TensorView& view);

template <class Items>
auto pick(std::mt19937& random, const Items& items) {
  return std::data(items)[random() % std::size(items)];
}

/// How many cases of a property to try: `usual`, times TILEWRIGHT_TEST_EFFORT if that is set.
int case_count(int usual);

}  // namespace tw::test
