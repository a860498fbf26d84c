// Holds a result against a reference that was worked out in f64.
#pragma once

#include "profile/operands.hpp"
#include "profile/options.hpp"

namespace tw::profile {

/// What one element of a buffer should be, before it is rounded to its type.
struct Expected {
  std::size_t buffer = 0;
  std::int64_t offset = 0;  ///< As HostTensor counts.
  double value = 0;
  double slack = 0;  ///< The error that the arithmetic before that rounding may have. 0 demands the very bits.
};

using Reference = std::vector<Expected>;

/// What is wrong with the first copy of the operands, or "".
std::string find_mistake(const Stream& stream, const std::vector<Buffer>& buffers, const Views& views,
                         const Reference& reference, const VerificationOptions& options);

/// Gives an element that `reference` covers a value that is wrong by more than is allowed, but not by much more.
void plant_error(const Stream& stream, const Views& views, const Reference& reference);

/// All numbers below `size`, or else `count` of them: one from each of as many equal stretches, with 0 and the last.
std::vector<std::int64_t> sample(std::int64_t size, std::int64_t count);

/// The gap between 1 and the next value of a float type, or 0.
double epsilon_of(DType type);

/// That of the type in which kernels work on `type`: f32 unless it is f64.
double working_epsilon(DType type);

}  // namespace tw::profile
