#pragma once

#include "tilewright/operand.hpp"

namespace tw {

/// The tensor that an operator would make.
struct ResultType {
  DType dtype = f32;
  Dims shape;
};

enum class Write : std::uint8_t {
  Overwrite,
  Accumulate,  ///< Adds to the old contents in the wider type, and rounds once.
  Skip,        ///< The output is neither checked nor touched.
};

struct MapOutput {
  TensorView tensor;
  std::string expression;
  Write write = Write::Overwrite;
};

struct MapOptions {
  /// Tile-C whose `__device__` functions the expressions may call.
  std::string functions;
  /// Uses the general kernel, which is slower. One compile of it serves all shapes, strides and addresses of a rank.
  bool any_layout = false;
};

/// Queues one kernel that sets each output to its expression of the inputs. The outputs have one shape, to which the
/// inputs broadcast, and any types. An output may be the very same view as an input; any other overlap is refused.
TW_API void map(const Stream& stream, const std::vector<MapOutput>& outputs, const std::vector<NamedOperand>& inputs,
                const MapOptions& options = {});
TW_API void map(const Stream& stream, const TensorView& out, std::string_view expression,
                const std::vector<NamedOperand>& inputs, const MapOptions& options = {});
/// For inputs in braces, which then take no allocation.
TW_API void map(const Stream& stream, const TensorView& out, std::string_view expression,
                std::initializer_list<NamedOperand> inputs, const MapOptions& options = {});
/// Into a new tensor.
TW_API Tensor map(const Stream& stream, std::string_view expression, const std::vector<NamedOperand>& inputs,
                  const MapOptions& options = {});

/// The type by PyTorch's promotion, and the shape by NumPy's broadcasting.
TW_API ResultType map_result(std::string_view expression, const std::vector<NamedOperand>& inputs,
                             const MapOptions& options = {});

}  // namespace tw
