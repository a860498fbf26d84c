// The operators that take expressions. Each thread reuses the strings and lists of its options, and sets every member
// that it ever sets.
#include "c_api/boundary.hpp"
#include "support/per_thread.hpp"
#include "tilewright/attention.hpp"
#include "tilewright/conv.hpp"
#include "tilewright/experts.hpp"
#include "tilewright/gemm.hpp"

using namespace tw;
using namespace tw::c_api;

namespace {

template <class Value>
struct Reused {
  void clear() {}

  Value value;
};

template <class Given, class Options>
void read_epilogue(const Given& given, const Stream& stream, Options& options) {
  options.epilogue = text_or_empty(given.epilogue);
  read_operands(items_of(given.inputs, given.input_count, "inputs"), stream, options.inputs);
  options.functions = text_or_empty(given.functions);
  options.outputs.clear();
  for (const tw_output& output : items_of(given.outputs, given.output_count, "outputs")) {
    options.outputs.push_back(
        {non_null(output.expression, "an output's expression"), view_of(output.tensor, stream, "outputs")});
    if (output.reduction != nullptr) options.outputs.back().reduction = parse_reduction(output.reduction);
  }
  options.allow_tf32 = given.allow_tf32 != 0;
  options.workspace = {given.workspace, given.workspace_bytes};
}

template <class T>
std::optional<T> unless_null(const T* value) {
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

void read_attention(const tw_attention_options& given, const Stream& stream, AttentionOptions& options) {
  const auto optional_operand = [&](const tw_value* value, std::string_view name) {
    return value != nullptr ? std::optional(operand_of(*value, stream, name)) : std::nullopt;
  };
  options.causal = given.causal != 0;
  options.scale = unless_null(given.scale);
  options.lengths = optional_view_of(given.lengths, stream, "lengths");
  options.page_table = optional_view_of(given.page_table, stream, "page_table");
  options.log_sum_exp = optional_view_of(given.log_sum_exp, stream, "log_sum_exp");
  options.key_splits = given.key_splits;
  options.workspace = {given.workspace, given.workspace_bytes};
  options.window = {unless_null(given.window_left), unless_null(given.window_right)};
  options.softcap = given.softcap != 0 ? std::optional(given.softcap) : std::nullopt;
  options.sinks = optional_view_of(given.sinks, stream, "sinks");
  options.score = text_or_empty(given.score);
  options.mask = text_or_empty(given.mask);
  read_operands(items_of(given.inputs, given.input_count, "inputs"), stream, options.inputs);
  options.query_starts = optional_view_of(given.query_starts, stream, "query_starts");
  options.key_starts = optional_view_of(given.key_starts, stream, "key_starts");
  options.k_scale = optional_operand(given.k_scale, "k_scale");
  options.v_scale = optional_operand(given.v_scale, "v_scale");
  options.dropout = given.dropout;
  options.seed = optional_operand(given.seed, "seed");
  options.score_buffer_bytes = given.score_buffer_bytes;
}

tw_status run_conv(decltype(&conv2d) pass, const tw_stream* stream, const std::array<const tw_tensor*, 3>& tensors,
                   const std::array<std::string_view, 3>& names, const tw_conv2d_options* options) {
  return guarded([&] {
    const Stream& queue = stream_of(stream);
    const tw_conv2d_options given = read_sized(options, "options");
    const auto or_one = [](std::int64_t number) { return number != 0 ? number : 1; };
    const Spare<Reused<Conv2dOptions>> spare;
    Conv2dOptions& known = spare->value;
    read_epilogue(given, queue, known);
    known.stride = {or_one(given.stride[0]), or_one(given.stride[1])};
    known.padding = {given.padding[0], given.padding[1]};
    known.dilation = {or_one(given.dilation[0]), or_one(given.dilation[1])};
    known.groups = or_one(given.groups);
    const auto view = [&](int i) { return view_of(tensors[i], queue, names[i]); };
    pass(queue, view(0), view(1), view(2), known);
  });
}

GemmPacking packing_of(std::int32_t packing, std::string_view name) {
  if (packing == TW_PACKING_NONE) return GemmPacking::None;
  if (packing == TW_PACKING_NIBBLES) return GemmPacking::Nibbles;
  if (packing != TW_PACKING_BITS) refuse("'{}' is {}, which is no TW_PACKING", name, packing);
  return GemmPacking::Bits;
}

std::optional<GemmArrays> arrays_of(const tw_gemm_arrays* arrays, const Stream& stream) {
  if (arrays == nullptr) return std::nullopt;
  const tw_gemm_arrays given = read_sized(arrays, "arrays");
  if (given.alignment < 0 || given.alignment > INT32_MAX) refuse("'arrays.alignment' is {}", given.alignment);
  return GemmArrays{view_of(given.d, stream, "arrays.d"),
                    view_of(given.a, stream, "arrays.a"),
                    view_of(given.b, stream, "arrays.b"),
                    optional_view_of(given.c, stream, "arrays.c"),
                    optional_view_of(given.sizes, stream, "arrays.sizes"),
                    optional_view_of(given.pitches, stream, "arrays.pitches"),
                    std::max(static_cast<int>(given.alignment), 1)};
}

template <class ReadB>
tw_status run_gemm(const tw_stream* stream, const tw_tensor* d, double alpha, const tw_tensor* a, double beta,
                   const tw_tensor* c, const tw_gemm_options* options, const ReadB& read_b) {
  return guarded([&] {
    const Stream& queue = stream_of(stream);
    const tw_gemm_options given = read_sized(options, "options");
    const Data data = given.arrays != nullptr ? Data::Optional : Data::Needed;
    const Spare<Reused<GemmOptions>> spare;
    GemmOptions& known = spare->value;
    read_epilogue(given, queue, known);
    known.alpha = {alpha, given.alpha_imaginary};
    known.beta = {beta, given.beta_imaginary};
    known.c = c != nullptr ? std::optional(view_of(c, queue, "c", data)) : std::nullopt;
    known.a_scale = optional_view_of(given.a_scale, queue, "a_scale");
    known.b_scale = optional_view_of(given.b_scale, queue, "b_scale");
    known.b_zero = optional_view_of(given.b_zero, queue, "b_zero");
    known.b_group = given.b_group;
    known.scale_block = given.scale_block;
    known.gated = given.gated != 0;
    known.a_packing = packing_of(given.a_packing, "a_packing");
    known.b_packing = packing_of(given.b_packing, "b_packing");
    known.bit_product = given.xor_bits != 0 ? BitProduct::Xor : BitProduct::And;
    known.conjugate_a = given.conjugate_a != 0;
    known.conjugate_b = given.conjugate_b != 0;
    known.group_sizes = optional_view_of(given.group_sizes, queue, "group_sizes");
    known.arrays = arrays_of(given.arrays, queue);
    known.split_k = given.split_k;
    known.split_k_mode = given.serial_split_k != 0 ? SplitKMode::Serial : SplitKMode::Parallel;
    known.row_invariant = given.row_invariant != 0;
    known.tune = given.tune != 0;
    known.constant_b = given.constant_b != 0;
    gemm(queue, view_of(d, queue, "d", data), view_of(a, queue, "a", data), read_b(queue, data), known);
  });
}

TensorView weights_of(const tw_tensor* weights, const Stream& stream, std::string_view name) {
  return view_of(weights, stream, name);
}

const PackedWeights& weights_of(const tw_weights* weights, const Stream& /*stream*/, std::string_view name) {
  return non_null(weights, name)->packed;
}

template <class Weights>
tw_status run_experts(const tw_stream* stream, const tw_tensor* y, const tw_tensor* x, const Weights* w_in,
                      const Weights* w_out, const tw_tensor* chosen, const tw_tensor* shares,
                      const tw_expert_options* options) {
  return guarded([&] {
    const Stream& queue = stream_of(stream);
    const tw_expert_options given = read_sized(options, "options");
    const Spare<Reused<ExpertOptions>> spare;
    ExpertOptions& known = spare->value;
    known.activation = given.activation != nullptr ? given.activation : "silu";
    known.w_in_scale = optional_view_of(given.w_in_scale, queue, "w_in_scale");
    known.w_out_scale = optional_view_of(given.w_out_scale, queue, "w_out_scale");
    known.scale_block = given.scale_block;
    known.workspace = {given.workspace, given.workspace_bytes};
    experts(queue, view_of(y, queue, "y"), view_of(x, queue, "x"), weights_of(w_in, queue, "w_in"),
            weights_of(w_out, queue, "w_out"), view_of(chosen, queue, "chosen"), view_of(shares, queue, "shares"),
            known);
  });
}

struct MapCall {
  std::vector<MapOutput> outputs;
  std::vector<NamedOperand> inputs;
  MapOptions options;
};

struct ReduceCall {
  Reducible x{"", {}};
  ReduceOptions options;
};

}  // namespace

tw_status tw_gemm(const tw_stream* stream, const tw_tensor* d, double alpha, const tw_tensor* a, const tw_tensor* b,
                  double beta, const tw_tensor* c, const tw_gemm_options* options) {
  return run_gemm(stream, d, alpha, a, beta, c, options,
                  [&](const Stream& queue, Data data) { return view_of(b, queue, "b", data); });
}

tw_status tw_gemm_packed(const tw_stream* stream, const tw_tensor* d, double alpha, const tw_tensor* a,
                         const tw_weights* b, double beta, const tw_tensor* c, const tw_gemm_options* options) {
  return run_gemm(stream, d, alpha, a, beta, c, options,
                  [&](const Stream&, Data) -> const PackedWeights& { return non_null(b, "b")->packed; });
}

tw_status tw_experts(const tw_stream* stream, const tw_tensor* y, const tw_tensor* x, const tw_tensor* w_in,
                     const tw_tensor* w_out, const tw_tensor* chosen, const tw_tensor* shares,
                     const tw_expert_options* options) {
  return run_experts(stream, y, x, w_in, w_out, chosen, shares, options);
}

tw_status tw_experts_packed(const tw_stream* stream, const tw_tensor* y, const tw_tensor* x, const tw_weights* w_in,
                            const tw_weights* w_out, const tw_tensor* chosen, const tw_tensor* shares,
                            const tw_expert_options* options) {
  return run_experts(stream, y, x, w_in, w_out, chosen, shares, options);
}

tw_status tw_attention(const tw_stream* stream, const tw_tensor* out, const tw_tensor* q, const tw_tensor* k,
                       const tw_tensor* v, const tw_attention_options* options) {
  return guarded([&] {
    const Stream& queue = stream_of(stream);
    const Spare<Reused<AttentionOptions>> spare;
    read_attention(read_sized(options, "options"), queue, spare->value);
    attention(queue, view_of(out, queue, "out"), view_of(q, queue, "q"), view_of(k, queue, "k"), view_of(v, queue, "v"),
              spare->value);
  });
}

tw_status tw_attention_backward(const tw_stream* stream, const tw_tensor* dq, const tw_tensor* dk, const tw_tensor* dv,
                                const tw_tensor* d_out, const tw_tensor* out, const tw_tensor* q, const tw_tensor* k,
                                const tw_tensor* v, const tw_attention_options* options) {
  return guarded([&] {
    const Stream& queue = stream_of(stream);
    const tw_attention_options given = read_sized(options, "options");
    const Spare<Reused<AttentionOptions>> spare;
    read_attention(given, queue, spare->value);
    const AttentionGradients gradients{view_of(dq, queue, "dq"),
                                       view_of(dk, queue, "dk"),
                                       view_of(dv, queue, "dv"),
                                       optional_view_of(given.d_sinks, queue, "d_sinks"),
                                       optional_view_of(given.d_log_sum_exp, queue, "d_log_sum_exp"),
                                       optional_view_of(given.d_scores, queue, "d_scores")};
    attention_backward(queue, gradients, view_of(d_out, queue, "d_out"), view_of(out, queue, "out"),
                       view_of(q, queue, "q"), view_of(k, queue, "k"), view_of(v, queue, "v"), spare->value);
  });
}

tw_status tw_conv2d(const tw_stream* stream, const tw_tensor* y, const tw_tensor* x, const tw_tensor* w,
                    const tw_conv2d_options* options) {
  return run_conv(conv2d, stream, {y, x, w}, {"y", "x", "w"}, options);
}

tw_status tw_conv2d_input_gradient(const tw_stream* stream, const tw_tensor* dx, const tw_tensor* dy,
                                   const tw_tensor* w, const tw_conv2d_options* options) {
  return run_conv(conv2d_input_gradient, stream, {dx, dy, w}, {"dx", "dy", "w"}, options);
}

tw_status tw_conv2d_filter_gradient(const tw_stream* stream, const tw_tensor* dw, const tw_tensor* dy,
                                    const tw_tensor* x, const tw_conv2d_options* options) {
  return run_conv(conv2d_filter_gradient, stream, {dw, dy, x}, {"dw", "dy", "x"}, options);
}

tw_status tw_map(const tw_stream* stream, const tw_tensor* out, const char* expression, const tw_value* inputs,
                 size_t count, const tw_map_options* options) {
  return guarded([&] {
    const Stream& queue = stream_of(stream);
    const tw_map_options given = read_sized(options, "options");
    const Spare<Reused<MapCall>> spare;
    auto& [outputs, operands, known] = spare->value;
    const TensorView result = view_of(out, queue, "out");
    if (outputs.empty()) outputs.push_back({result});
    outputs[0].tensor = result;
    outputs[0].expression = non_null(expression, "expression");
    outputs[0].write = given.accumulate != 0 ? Write::Accumulate : Write::Overwrite;
    read_operands(items_of(inputs, count, "inputs"), queue, operands);
    known.functions = text_or_empty(given.functions);
    known.any_layout = given.any_layout != 0;
    map(queue, outputs, operands, known);
  });
}

tw_status tw_reduce(const tw_stream* stream, const tw_tensor* out, const char* kind, const char* expression,
                    const tw_value* inputs, size_t count, const tw_reduce_options* options) {
  return guarded([&] {
    const Stream& queue = stream_of(stream);
    const tw_reduce_options given = read_sized(options, "options");
    const Spare<Reused<ReduceCall>> spare;
    auto& [x, known] = spare->value;
    x.expression = non_null(expression, "expression");
    read_operands(items_of(inputs, count, "inputs"), queue, x.inputs);
    known.axes = dims_of(given.axes, static_cast<std::int64_t>(given.axis_count), "axes");
    known.keep_dims = given.keep_dims != 0;
    known.order = given.order != 0 ? given.order : 2;
    known.write = given.accumulate != 0 ? Write::Accumulate : Write::Overwrite;
    known.functions = text_or_empty(given.functions);
    known.workspace = {given.workspace, given.workspace_bytes};
    reduce(queue, view_of(out, queue, "out"), parse_reduction(non_null(kind, "kind")), x, known);
  });
}
