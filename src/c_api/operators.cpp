// The operators that take no expression.
#include "c_api/boundary.hpp"
#include "tilewright/copy.hpp"
#include "tilewright/rows.hpp"

using namespace tw;
using namespace tw::c_api;

namespace {

SoftmaxOptions softmax_options(const tw_softmax_options& given, int axis, const Stream& stream) {
  if (given.form < TW_SOFTMAX || given.form > TW_SOFTMIN)
    refuse("'form' is {}, which is no form of softmax", given.form);
  return {axis, given.temperature != 0 ? given.temperature : 1, optional_view_of(given.lengths, stream, "lengths")};
}

NormOptions norm_options(const tw_norm_options& given, int axis, double eps, const Stream& stream) {
  return {optional_view_of(given.weight, stream, "weight"),
          optional_view_of(given.bias, stream, "bias"),
          eps,
          axis,
          {given.workspace, given.workspace_bytes}};
}

tw_status run_norm(decltype(&rms_norm) norm, const tw_stream* stream, const tw_tensor* y, const tw_tensor* x, int axis,
                   double eps, const tw_norm_options* options) {
  return guarded([&] {
    const Stream& queue = stream_of(stream);
    norm(queue, view_of(y, queue, "y"), view_of(x, queue, "x"),
         norm_options(read_sized(options, "options"), axis, eps, queue));
  });
}

tw_status run_norm_backward(decltype(&rms_norm_backward) backward, const tw_stream* stream, const tw_tensor* dx,
                            const tw_tensor* dy, const tw_tensor* x, int axis, double eps,
                            const tw_norm_options* options) {
  return guarded([&] {
    const Stream& queue = stream_of(stream);
    const tw_norm_options given = read_sized(options, "options");
    const NormGradients gradients{view_of(dx, queue, "dx"), optional_view_of(given.dweight, queue, "dweight"),
                                  optional_view_of(given.dbias, queue, "dbias")};
    backward(queue, gradients, view_of(dy, queue, "dy"), view_of(x, queue, "x"), norm_options(given, axis, eps, queue));
  });
}

CrossEntropyOptions loss_options(const tw_cross_entropy_options* options, int axis) {
  const tw_cross_entropy_options given = read_sized(options, "options");
  CrossEntropyOptions known{.axis = axis, .label_smoothing = given.label_smoothing};
  if (given.ignore_index != nullptr) known.ignore_index = *given.ignore_index;
  return known;
}

}  // namespace

tw_status tw_convert(const tw_stream* stream, const tw_tensor* to, const tw_tensor* from) {
  return guarded([&] {
    const Stream& queue = stream_of(stream);
    copy(queue, view_of(to, queue, "to"), view_of(from, queue, "from"));
  });
}

tw_status tw_fill(const tw_stream* stream, const tw_tensor* tensor, const char* distribution, uint64_t seed) {
  return guarded([&] {
    const Stream& queue = stream_of(stream);
    fill(queue, view_of(tensor, queue, "tensor"), Distribution::parse(non_null(distribution, "distribution")), seed);
  });
}

tw_status tw_softmax(const tw_stream* stream, const tw_tensor* y, const tw_tensor* x, int32_t axis,
                     const tw_softmax_options* options) {
  return guarded([&] {
    const Stream& queue = stream_of(stream);
    const tw_softmax_options given = read_sized(options, "options");
    const SoftmaxOptions known = softmax_options(given, axis, queue);
    constexpr std::array kForms = {softmax, log_softmax, softmin};
    kForms[given.form](queue, view_of(y, queue, "y"), view_of(x, queue, "x"), known);
  });
}

tw_status tw_softmax_backward(const tw_stream* stream, const tw_tensor* dx, const tw_tensor* dy, const tw_tensor* y,
                              int32_t axis, const tw_softmax_options* options) {
  return guarded([&] {
    const Stream& queue = stream_of(stream);
    const tw_softmax_options given = read_sized(options, "options");
    const SoftmaxOptions known = softmax_options(given, axis, queue);
    constexpr std::array kForms = {softmax_backward, log_softmax_backward, softmin_backward};
    kForms[given.form](queue, view_of(dx, queue, "dx"), view_of(dy, queue, "dy"), view_of(y, queue, "y"), known);
  });
}

tw_status tw_layer_norm(const tw_stream* stream, const tw_tensor* y, const tw_tensor* x, int32_t axis, double eps,
                        const tw_norm_options* options) {
  return run_norm(layer_norm, stream, y, x, axis, eps, options);
}

tw_status tw_rms_norm(const tw_stream* stream, const tw_tensor* y, const tw_tensor* x, int32_t axis, double eps,
                      const tw_norm_options* options) {
  return run_norm(rms_norm, stream, y, x, axis, eps, options);
}

tw_status tw_layer_norm_backward(const tw_stream* stream, const tw_tensor* dx, const tw_tensor* dy, const tw_tensor* x,
                                 int32_t axis, double eps, const tw_norm_options* options) {
  return run_norm_backward(layer_norm_backward, stream, dx, dy, x, axis, eps, options);
}

tw_status tw_rms_norm_backward(const tw_stream* stream, const tw_tensor* dx, const tw_tensor* dy, const tw_tensor* x,
                               int32_t axis, double eps, const tw_norm_options* options) {
  return run_norm_backward(rms_norm_backward, stream, dx, dy, x, axis, eps, options);
}

tw_status tw_cross_entropy(const tw_stream* stream, const tw_tensor* losses, const tw_tensor* logits,
                           const tw_tensor* labels, int32_t axis, const tw_cross_entropy_options* options) {
  return guarded([&] {
    const Stream& queue = stream_of(stream);
    cross_entropy(queue, view_of(losses, queue, "losses"), view_of(logits, queue, "logits"),
                  view_of(labels, queue, "labels"), loss_options(options, axis));
  });
}

tw_status tw_cross_entropy_backward(const tw_stream* stream, const tw_tensor* dlogits, const tw_tensor* dlosses,
                                    const tw_tensor* logits, const tw_tensor* labels, int32_t axis,
                                    const tw_cross_entropy_options* options) {
  return guarded([&] {
    const Stream& queue = stream_of(stream);
    cross_entropy_backward(queue, view_of(dlogits, queue, "dlogits"), view_of(dlosses, queue, "dlosses"),
                           view_of(logits, queue, "logits"), view_of(labels, queue, "labels"),
                           loss_options(options, axis));
  });
}
