// Packed weights as two buffers of a problem: codes, and then scales.
#pragma once

#include "ops/weights/form.hpp"
#include "profile/operation.hpp"

namespace tw::profile {

class PackedBuffers {
 public:
  /// The choices of a flag. Their scales are 1 and 2, so that every weight is exact in 16 bits.
  static std::vector<std::string> formats();

  /// `group` counts only where the format has no length of its own.
  PackedBuffers(std::string_view format, std::int64_t group, const Dims& batch, std::int64_t k, std::int64_t n);

  /// Appends them, and remembers where they are.
  void add_to(std::vector<Buffer>& buffers, const std::string& name, std::uint64_t seed);
  PackedWeights weights(const Views& views) const;
  /// The k weights of one column.
  std::vector<double> column(const HostTensors& tensors, std::int64_t matrix, std::int64_t n) const;
  /// About the root of their mean square.
  double usual_size() const { return form_.bits == 4 ? 8 : 128; }

 private:
  ops::WeightForm form_;
  Dims batch_;
  std::size_t first_ = 0;
};

}  // namespace tw::profile
