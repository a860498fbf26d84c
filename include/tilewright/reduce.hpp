#pragma once

#include "tilewright/map.hpp"

namespace tw {

/// Those whose names start with Nan skip NaN. The others keep it; for ArgMin and ArgMax it beats every number.
enum class Reduction : std::uint8_t {
  Sum,
  Mean,
  Product,
  Min,
  Max,
  ArgMin,  ///< The lowest index of the least element, counted in row-major order over the reduced axes.
  ArgMax,
  Norm,  ///< Of the order `ReduceOptions::order`.
  NanSum,
  NanMean,
  NanProduct,
  NanMin,
  NanMax,
  All,
  Any,
  CountNonzero,
};

/// "sum", "mean", "prod", "min", ..., "nanprod", ..., "count_nonzero".
TW_API std::string_view name_of(Reduction kind);
/// Reads what `name_of` writes, and "product". Throws a CallError that lists the names.
TW_API Reduction parse_reduction(std::string_view name);

struct ReduceOptions {
  Dims axes;               ///< None means all. A negative one counts from the end.
  bool exclude = false;    ///< Reduces the axes that are not in `axes`.
  bool keep_dims = false;  ///< The reduced axes stay in the result, with an extent of 1.
  double order = 2;        ///< Of a norm: positive, or infinity.
  Write write = Write::Overwrite;
  std::string functions;  ///< As in MapOptions.
  Workspace workspace;
};

/// What is reduced: a tensor, or an expression of inputs, which is never stored.
struct Reducible {
  Reducible(const TensorView& tensor) : expression("x"), inputs{{"x", tensor}} {}
  Reducible(std::string text, std::vector<NamedOperand> operands)
      : expression(std::move(text)), inputs(std::move(operands)) {}

  std::string expression;
  std::vector<NamedOperand> inputs;
};

/// Queues the reduction, which gives the same bits on every run. `out` has the result's shape, and any type.
TW_API void reduce(const Stream& stream, const TensorView& out, Reduction kind, const Reducible& x,
                   const ReduceOptions& options = {});
TW_API void reduce(const Stream& stream, const TensorView& out, Reduction kind, const TensorView& x,
                   const ReduceOptions& options = {});
/// Into a new tensor.
TW_API Tensor reduce(const Stream& stream, Reduction kind, const Reducible& x, const ReduceOptions& options = {});

TW_API ResultType reduce_result(Reduction kind, const Reducible& x, const ReduceOptions& options = {});

/// The bytes of workspace that the call needs.
TW_API std::size_t reduce_workspace(Device device, Reduction kind, const Reducible& x,
                                    const ReduceOptions& options = {});

}  // namespace tw
