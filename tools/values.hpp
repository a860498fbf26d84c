// The VALUE of a NAME=VALUE word.
#pragma once

#include <variant>

#include "tilewright/kernel.hpp"

namespace tw::tool {

struct BufferValue {
  std::string path;            ///< Of a .npy file, or else empty.
  std::optional<DType> dtype;  ///< A file has its own if this is empty.
  std::vector<std::int64_t> shape;
  std::optional<Distribution> distribution;
  std::int64_t offset = 0;
  std::vector<std::int64_t> block_shape;  ///< If there is one, the argument is a tensor descriptor.
};

/// A Constant cannot hold the upper half of u64.
using Value = std::variant<Constant, std::uint64_t, BufferValue>;

Value parse_value(std::string_view text);

/// "BLOCK=128,num_warps=4".
Config parse_config(std::string_view text);

}  // namespace tw::tool
