// Checks and rearrangements of an operator's tensors. Each check throws a CallError that names the operand.
#pragma once

#include "runtime/devices/views.hpp"

namespace tw::ops {

/// The tensor must be in memory that kernels on `stream` reach, and aligned to its elements.
void require_device(const Stream& stream, const TensorView& tensor, std::string_view name);
void require_shape(const TensorView& tensor, const Dims& shape, std::string_view name);
void require_dtype(const TensorView& tensor, DType dtype, std::string_view name);
/// f16, bf16 or f32, which networks compute in.
void require_network_float(const TensorView& tensor, std::string_view name);
/// f16, bf16, f32 or f64.
void require_wide_float(const TensorView& tensor, std::string_view name);
/// No two elements of an output may be at one address, as they are after a broadcast.
void require_writable(const TensorView& tensor, std::string_view name);
/// The message says "overlap".
void require_disjoint(const TensorView& output, std::string_view output_name, const TensorView& input,
                      std::string_view input_name);

/// Whether they may share a byte. Interleaved views, such as the two halves of each row of a matrix, do not.
bool overlap(const TensorView& a, const TensorView& b);
/// The same elements at the same addresses.
bool same_view(const TensorView& a, const TensorView& b);

/// NumPy's rule. `name` is the operand that has the shape `next`.
Dims broadcast_shape(const Dims& so_far, const Dims& next, std::string_view name);

/// The real (0) or imaginary (1) parts of a complex tensor. With `both`, those along a new last axis.
TensorView parts_of(const TensorView& tensor, int part, bool both = false);

}  // namespace tw::ops
