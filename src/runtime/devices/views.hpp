#pragma once

#include "tilewright/tensor.hpp"

namespace tw {

/// "[4, 781]".
std::string to_string(const Dims& dims);

/// Of its elements, without the gaps between them.
std::size_t bytes_of(const TensorView& tensor);

/// A negative one counts from the end.
int checked_axis(std::int64_t axis, int rank);

/// `name` is for the error.
TensorView broadcast_to(const TensorView& tensor, const Dims& shape, std::string_view name);

}  // namespace tw
