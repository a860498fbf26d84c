// Operators that work on each row of a tensor. A row is a line along one axis, and tensors may have any strides.
//
// Rows are f16, bf16, f32 or f64, in any mix. The arithmetic is f32, or f64 if a tensor is, and the same inputs give
// the same bits on every run. An output that has the shape of an input may be that very input, and else must not
// overlap it.
#pragma once

#include <optional>

#include "tilewright/operand.hpp"

namespace tw {

struct SoftmaxOptions {
  int axis = -1;
  double temperature = 1;  ///< Divides x. It is positive.
  /// Integers, with the shape of x less its axis, or one that broadcasts to that. A row ends after so many elements:
  /// the rest of it is ignored, and its results and gradients there are 0.
  std::optional<TensorView> lengths;
};

/// y = exp(x) / sum(exp(x)).
TW_API void softmax(const Stream& stream, const TensorView& y, const TensorView& x, const SoftmaxOptions& = {});
/// y = x - log(sum(exp(x))).
TW_API void log_softmax(const Stream& stream, const TensorView& y, const TensorView& x, const SoftmaxOptions& = {});
/// The softmax of -x.
TW_API void softmin(const Stream& stream, const TensorView& y, const TensorView& x, const SoftmaxOptions& = {});

/// These take the result `y` and the options of the forward pass.
TW_API void softmax_backward(const Stream& stream, const TensorView& dx, const TensorView& dy, const TensorView& y,
                             const SoftmaxOptions& = {});
TW_API void log_softmax_backward(const Stream& stream, const TensorView& dx, const TensorView& dy, const TensorView& y,
                                 const SoftmaxOptions& = {});
TW_API void softmin_backward(const Stream& stream, const TensorView& dx, const TensorView& dy, const TensorView& y,
                             const SoftmaxOptions& = {});

struct NormOptions {
  std::optional<TensorView> weight;  ///< Of rank 1, as long as a row. None means ones.
  std::optional<TensorView> bias;    ///< Likewise. None means zeros.
  double eps = 1e-5;
  int axis = -1;
  Workspace workspace;  ///< Only the backward pass needs any.
};

/// y = (x - mean(x)) / sqrt(variance(x) + eps) * weight + bias.
TW_API void layer_norm(const Stream& stream, const TensorView& y, const TensorView& x, const NormOptions& = {});
/// y = x / sqrt(mean(x * x) + eps) * weight + bias.
TW_API void rms_norm(const Stream& stream, const TensorView& y, const TensorView& x, const NormOptions& = {});

/// Where the backward pass of a norm writes.
struct NormGradients {
  TensorView dx;
  std::optional<TensorView> dweight;
  std::optional<TensorView> dbias;
};

/// These take the input `x` and the options of the forward pass. They work a row's statistics out again.
TW_API void layer_norm_backward(const Stream& stream, const NormGradients& gradients, const TensorView& dy,
                                const TensorView& x, const NormOptions& = {});
TW_API void rms_norm_backward(const Stream& stream, const NormGradients& gradients, const TensorView& dy,
                              const TensorView& x, const NormOptions& = {});
/// The bytes of workspace that either needs. No other row operator needs any.
TW_API std::size_t norm_backward_workspace(Device device, const NormGradients& gradients, const TensorView& dy,
                                           const TensorView& x, const NormOptions& = {});

struct CrossEntropyOptions {
  int axis = -1;                     ///< That of the classes.
  std::int64_t ignore_index = -100;  ///< A row with this label has the loss 0, and no gradient.
  double label_smoothing = 0;        ///< The share of the target that is spread over all classes, from 0 to 1.
};

/// losses = -log_softmax(logits)[labels]. Both `losses` and the integers `labels` have the shape of `logits` less its
/// axis. A label that is no class gives NaN.
TW_API void cross_entropy(const Stream& stream, const TensorView& losses, const TensorView& logits,
                          const TensorView& labels, const CrossEntropyOptions& = {});
/// `dlosses` broadcasts to the shape of `labels`.
TW_API void cross_entropy_backward(const Stream& stream, const TensorView& dlogits, const TensorView& dlosses,
                                   const TensorView& logits, const TensorView& labels, const CrossEntropyOptions& = {});

}  // namespace tw
