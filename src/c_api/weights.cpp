#include "c_api/boundary.hpp"

using namespace tw;
using namespace tw::c_api;

tw_status tw_pack_weights(const tw_stream* stream, const char* format, const tw_weight_arrays* arrays,
                          tw_weights** weights) {
  return create(weights, "weights", [&] {
    const Stream& queue = stream_of(stream);
    const tw_weight_arrays given = read_sized(arrays, "arrays");
    return pack_weights(
        queue, parse_weight_format(non_null(format, "format")),
        {optional_view_of(given.qweight, queue, "qweight"), optional_view_of(given.qzeros, queue, "qzeros"),
         optional_view_of(given.scales, queue, "scales"), optional_view_of(given.g_idx, queue, "g_idx"),
         optional_view_of(given.blocks, queue, "blocks")});
  });
}

void tw_weights_destroy(tw_weights* weights) { delete weights; }

tw_status tw_unpack_weights(const tw_stream* stream, const tw_tensor* out, const tw_weights* weights,
                            const tw_tensor* rows) {
  return guarded([&] {
    const Stream& queue = stream_of(stream);
    unpack_weights(queue, view_of(out, queue, "out"), non_null(weights, "weights")->packed,
                   optional_view_of(rows, queue, "rows"));
  });
}

tw_status tw_quantize_fp8(const tw_stream* stream, const tw_tensor* codes, const tw_tensor* scales, const tw_tensor* x,
                          int scale_block) {
  return guarded([&] {
    const Stream& queue = stream_of(stream);
    quantize_fp8(queue, view_of(codes, queue, "codes"), view_of(scales, queue, "scales"), view_of(x, queue, "x"),
                 scale_block);
  });
}
