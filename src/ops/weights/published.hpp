// The arrays of a published format, checked.
#pragma once

#include "ops/weights/form.hpp"

namespace tw::ops {

struct Published {
  WeightForm form;
  Dims batch;
  /// As matrices. Those that the format lacks are `codes` again.
  TensorView codes;
  TensorView scales;
  TensorView zeros;
  /// The weights that share a published scale. It is 0 if only `g_idx` tells.
  std::int64_t group = 0;
  std::int64_t groups = 0;
  /// Of GGUF's formats.
  int block_length = 0;
  int block_bytes = 0;
};

/// Throws a CallError that names the array which is missing, is left over or does not fit the others.
Published check_published(const Stream& stream, WeightFormat format, const WeightArrays& arrays);

/// Sets the lengths of the published and the packed groups. `name` is the array that told.
void set_group(Published& published, std::int64_t length, std::string_view name);

}  // namespace tw::ops
