/* Runs each operator of the C interface on the device that it is given, and checks its results. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <tilewright/tilewright.h>

#define SHAPE(...) sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), (int64_t[]){__VA_ARGS__}
#define CHECK(call) check(call, __LINE__)
#define EXPECT(tensor, ...) expect(tensor, (float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}) / 4, __LINE__)

enum { kMostTensors = 128, kMostElements = 64, kBytes = 4 * kMostElements };

static const tw_device* device;
static tw_stream* stream;
static tw_buffer* memory;

static void check(tw_status status, int line) {
  if (status == TW_OK) return;
  fprintf(stderr, "line %d: %s\n", line, tw_last_error());
  exit(1);
}

/* Elements that go up from `start` by `delta`. */
static const tw_tensor* make(tw_dtype dtype, double start, double delta, int rank, const int64_t* shape) {
  static tw_tensor tensors[kMostTensors];
  static tw_axes axes[kMostTensors];
  static int count;
  char text[80];
  tw_tensor* made = &tensors[count];
  *made = (tw_tensor){sizeof *made, (char*)tw_buffer_data(memory) + count * kBytes, dtype, rank, shape, NULL};
  CHECK(tw_reshape(made, rank, shape, made, &axes[count++]));
  snprintf(text, sizeof text, "sequential,start:%g,delta:%g", start, delta);
  CHECK(tw_fill(stream, made, text, 0));
  return made;
}

static const tw_tensor* all(double value, int rank, const int64_t* shape) {
  return make(TW_F32, value, 0, rank, shape);
}

static void expect(const tw_tensor* tensor, const float* expected, size_t count, int line) {
  float values[kMostElements];
  check(tw_copy(stream, values, tensor->data, count * sizeof(float)), line);
  for (size_t i = 0; i < count; ++i) {
    if (fabsf(values[i] - expected[i]) < 1e-4F) continue;
    fprintf(stderr, "line %d: element %zu is %g, not %g\n", line, i, values[i], expected[i]);
    exit(1);
  }
}

static tw_value named(const char* name, const tw_tensor* tensor) {
  return (tw_value){name, TW_VALUE_TENSOR, .as.tensor = tensor};
}

static void products(void) {
  const tw_tensor *x = make(TW_F32, 1, 1, SHAPE(2, 2)), *y = all(0, SHAPE(2, 2)), *sums = all(0, SHAPE(2, 1));
  const tw_value bias = named("bias", make(TW_F32, -8, 8, SHAPE(2)));
  const tw_output output = {"acc", sums, "sum"};
  const tw_gemm_options options = {sizeof options, "relu(acc + bias)", &bias, 1, .outputs = &output, .output_count = 1};
  CHECK(tw_gemm(stream, y, 1, x, x, 0, NULL, &options));
  EXPECT(y, 0, 10, 7, 22);
  EXPECT(sums, 17, 37);

  const tw_tensor *image = make(TW_F32, 1, 1, SHAPE(1, 1, 2, 2)), *out = all(0, SHAPE(1, 1, 2, 2));
  const tw_conv2d_options padded = {sizeof padded, .stride = {2, 2}, .padding = {1, 1}};
  CHECK(tw_conv2d(stream, out, image, image, &padded));
  EXPECT(out, 4, 6, 6, 4);

  const tw_tensor *planes = make(TW_F32, 1, 1, SHAPE(1, 2, 1, 2)), *factors = make(TW_F32, 2, 1, SHAPE(2, 1, 1, 1));
  const tw_tensor *d_planes = all(0, SHAPE(1, 2, 1, 2)), *d_factors = all(0, SHAPE(2, 1, 1, 1));
  const tw_conv2d_options depthwise = {sizeof depthwise, .groups = 2};
  CHECK(tw_conv2d_input_gradient(stream, d_planes, planes, factors, &depthwise));
  EXPECT(d_planes, 2, 4, 9, 12);
  CHECK(tw_conv2d_filter_gradient(stream, d_factors, planes, planes, &depthwise));
  EXPECT(d_factors, 5, 25);
}

static void quantized(void) {
  /* The nibbles of 0x42 are 1 and 2, and the exponent 128 doubles them. */
  const tw_weight_arrays arrays = {sizeof arrays, .blocks = make(TW_U8, 0x42, 0, SHAPE(2, 1, 16)),
                                   .scales = make(TW_U8, 127, 1, SHAPE(2, 1))};
  const tw_tensor *x = all(1, SHAPE(1, 32)), *y = all(0, SHAPE(1, 2)), *scale = all(0, SHAPE(1, 1));
  tw_weights* weights;
  CHECK(tw_pack_weights(stream, "mxfp4", &arrays, &weights));
  CHECK(tw_gemm_packed(stream, y, 1, x, weights, 0, NULL, NULL));
  EXPECT(y, 48, 96);
  const tw_tensor* row = all(0, SHAPE(1, 32));
  CHECK(tw_unpack_weights(stream, row, weights, make(TW_I32, 1, 0, SHAPE(1))));
  CHECK(tw_gemm_packed(stream, y, 1, row, weights, 0, NULL, NULL));
  EXPECT(y, 160, 320);
  tw_weights_destroy(weights);

  CHECK(tw_quantize_fp8(stream, make(TW_E4M3, 0, 0, SHAPE(1, 32)), scale, all(896, SHAPE(1, 32)), 32));
  EXPECT(scale, 2);

  const tw_expert_options options = {sizeof options, .activation = "relu"};
  CHECK(tw_experts(stream, y, all(1, SHAPE(1, 2)), make(TW_F32, 0, 1, SHAPE(2, 2, 2)), make(TW_F32, 0, 1, SHAPE(2, 2, 1)),
                   make(TW_I32, 1, 0, SHAPE(1, 1)), all(0.5, SHAPE(1, 1)), &options));
  EXPECT(y, 117, 175.5F);
}

static void expressions(void) {
  const tw_tensor *x = make(TW_F32, 1, 1, SHAPE(2, 2)), *y = all(0, SHAPE(2, 2)), *totals = all(0, SHAPE(2));
  const tw_value input = named("x", x);
  CHECK(tw_map(stream, y, "x * x", &input, 1, NULL));
  EXPECT(y, 1, 4, 9, 16);
  const tw_reduce_options columns = {sizeof columns, (int64_t[]){0}, 1};
  CHECK(tw_reduce(stream, totals, "sum", "2 * x", &input, 1, &columns));
  EXPECT(totals, 8, 12);

  tw_tensor view;
  tw_axes axes;
  CHECK(tw_transpose(x, 0, 1, &view, &axes));
  CHECK(tw_convert(stream, y, &view));
  EXPECT(y, 1, 3, 2, 4);
  CHECK(tw_slice(x, 1, 1, 2, 1, &view, &axes));
  CHECK(tw_select(&view, 1, 0, &view, &axes));
  CHECK(tw_broadcast(&view, SHAPE(2, 2), &view, &axes));
  CHECK(tw_convert(stream, y, &view));
  EXPECT(y, 2, 4, 2, 4);
}

static void rows(void) {
  const tw_tensor *x = make(TW_F32, 0, log(3), SHAPE(1, 2)), *dy = make(TW_F32, 16, -16, SHAPE(1, 2));
  const tw_tensor *y = all(0, SHAPE(1, 2)), *dx = all(0, SHAPE(1, 2)), *loss = all(0, SHAPE(1));
  const tw_tensor* label = make(TW_I32, 0, 0, SHAPE(1));
  const tw_softmax_options least = {sizeof least, .form = TW_SOFTMIN};
  CHECK(tw_softmax(stream, y, x, -1, &least));
  EXPECT(y, 0.75F, 0.25F);
  CHECK(tw_softmax_backward(stream, dx, dy, y, -1, NULL));
  EXPECT(dx, 3, -3);
  CHECK(tw_cross_entropy(stream, loss, x, label, -1, NULL));
  EXPECT(loss, logf(4));
  CHECK(tw_cross_entropy_backward(stream, dx, all(4, SHAPE(1)), x, label, -1, NULL));
  EXPECT(dx, -3, 3);

  const tw_tensor* spread = make(TW_F32, -1, 8, SHAPE(1, 2));
  const tw_norm_options norm = {sizeof norm, all(5, SHAPE(2)), .dweight = all(0, SHAPE(2))};
  const tw_norm_options forward = {sizeof forward, norm.weight};
  CHECK(tw_layer_norm(stream, y, spread, -1, 0, &forward));
  EXPECT(y, -5, 5);
  CHECK(tw_rms_norm(stream, y, spread, -1, 0, &forward));
  EXPECT(y, -1, 7);
  CHECK(tw_layer_norm_backward(stream, dx, dy, spread, -1, 0, &norm));
  EXPECT(norm.dweight, -16, 0);
  CHECK(tw_rms_norm_backward(stream, dx, dy, spread, -1, 0, &norm));
  EXPECT(dx, 15.68F, 2.24F);
}

static void attention(void) {
  const tw_tensor *q = all(1, SHAPE(1, 1, 2, 1)), *v = make(TW_F32, 2, 4, SHAPE(1, 1, 2, 1));
  const tw_tensor *out = all(0, SHAPE(1, 1, 2, 1)), *dq = all(9, SHAPE(1, 1, 2, 1));
  const tw_tensor *dk = all(9, SHAPE(1, 1, 2, 1)), *dv = all(9, SHAPE(1, 1, 2, 1));
  const tw_attention_options options = {sizeof options, .log_sum_exp = all(0, SHAPE(1, 1, 2)), .causal = 1};
  CHECK(tw_attention(stream, out, q, q, v, &options));
  EXPECT(out, 2, 4);
  CHECK(tw_attention_backward(stream, dq, dk, dv, q, out, q, q, v, &options));
  EXPECT(dq, 0, 0);
  EXPECT(dk, -1, 1);
  EXPECT(dv, 1.5F, 0.5F);
}

/* Two sequences of two tokens. A query sees its own key, whose score is 0, and a sink of the same weight. */
static void packed_attention(void) {
  const tw_tensor *q = all(1, SHAPE(4, 1, 1)), *v = make(TW_F32, 2, 2, SHAPE(4, 1, 1)), *out = all(9, SHAPE(4, 1, 1));
  const tw_tensor *starts = make(TW_I32, 0, 2, SHAPE(3)), *d_sinks = all(9, SHAPE(1));
  const tw_tensor *dq = all(9, SHAPE(4, 1, 1)), *dk = all(9, SHAPE(4, 1, 1)), *dv = all(9, SHAPE(4, 1, 1));
  const tw_value bias = named("bias", all(-2, SHAPE(1))), twice = {NULL, TW_VALUE_REAL, .as.real = 2};
  const int64_t none = 0;
  tw_attention_options options = {sizeof options,         .log_sum_exp = all(0, SHAPE(4, 1)),
                                  .window_left = &none,   .sinks = all(0, SHAPE(1)),
                                  .score = "2 * score + bias", .mask = "key <= query",
                                  .inputs = &bias,        .input_count = 1,
                                  .query_starts = starts, .key_starts = starts,
                                  .d_sinks = d_sinks};
  CHECK(tw_attention(stream, out, q, q, v, &options));
  EXPECT(out, 1, 2, 3, 4);
  CHECK(tw_attention_backward(stream, dq, dk, dv, q, out, q, q, v, &options));
  EXPECT(dq, 1, 2, 3, 4);
  EXPECT(dv, 0.5F, 0.5F, 0.5F, 0.5F);
  EXPECT(d_sinks, -5);
  options.v_scale = &twice;
  CHECK(tw_attention(stream, out, q, q, v, &options));
  EXPECT(out, 2, 4, 6, 8);
}

/* The lower triangle of a 2 x 2 matrix, in blocks of one element. */
static void block_sparse(void) {
  const uint8_t kept[] = {1, 0, 1, 1};
  tw_block_layout layout = {sizeof layout, {1, 2, 2}, 1};
  int32_t table[kMostElements];
  size_t count = kMostElements;
  CHECK(tw_block_table(kept, 4, &layout, table, &count));
  const int64_t shape[] = {(int64_t)count};
  layout.table = make(TW_I32, 0, 0, 1, shape);
  CHECK(tw_copy(stream, layout.table->data, table, count * sizeof *table));

  const tw_tensor *column = make(TW_F32, 1, 1, SHAPE(1, 1, 2, 1)), *row = make(TW_F32, 3, 1, SHAPE(1, 1, 1, 2));
  const tw_tensor *x = all(0, SHAPE(1, 3, 1, 1)), *y = all(0, SHAPE(1, 3, 1, 1)), *dx = all(9, SHAPE(1, 3, 1, 1));
  const tw_tensor* out = all(0, SHAPE(1, 1, 2, 1));
  CHECK(tw_block_sampled_matmul(stream, x, column, row, &layout));
  EXPECT(x, 3, 6, 8);
  CHECK(tw_block_sparse_matmul(stream, out, x, column, &layout, 1));
  EXPECT(out, 15, 16);
  const tw_block_terms terms = {sizeof terms, {row}};
  CHECK(tw_block_sparse_softmax(stream, y, x, &layout, -0.5, &terms));
  EXPECT(y, 1, 0.5F, 0.5F);
  CHECK(tw_block_sparse_softmax_backward(stream, dx, x, y, &layout, 2));
  EXPECT(dx, 0, -1, 1);
}

static tw_status increment(void* context, const tw_stream* on, const tw_tensor* const* tensors) {
  const tw_value input = named("x", tensors[0]);
  return tw_map(on, tensors[0], context, &input, 1, NULL);
}

static tw_plan* plan;
static tw_status launch_plan(void* tensor) {
  return tw_plan_launch(plan, stream, (const tw_tensor*[]){tensor}, 1, NULL, 0);
}

static void serving(void) {
  const tw_tensor *large = all(0, SHAPE(8)), *small = all(5, SHAPE(2));
  const tw_varying_size length = {&(tw_tensor_axis){0, 0}, 1, 1};
  tw_context* context;
  CHECK(tw_context_create(0, 0, &context));
  CHECK(tw_context_enter(context));
  CHECK(tw_plan_create(device, &large, 1, increment, "x + 1", &length, 1, &plan));
  CHECK(tw_plan_prepare(plan));
  tw_freeze();
  CHECK(tw_context_leave());

  tw_graph* graph;
  tw_event* event;
  tw_buffer* pinned;
  CHECK(tw_graph_capture(stream, launch_plan, (void*)small, &graph));
  CHECK(tw_graph_launch(graph, stream));
  CHECK(tw_graph_launch(graph, stream));
  CHECK(tw_event_create(device, &event));
  CHECK(tw_buffer_create_pinned(device, 8, &pinned));
  CHECK(tw_transfer(stream, tw_buffer_data(pinned), small->data, 8));
  CHECK(tw_event_record(event, stream));
  CHECK(tw_event_synchronize(event));
  EXPECT(&(tw_tensor){.data = tw_buffer_data(pinned)}, 7, 7);

  tw_buffer_destroy(pinned);
  tw_event_destroy(event);
  tw_graph_destroy(graph);
  tw_plan_destroy(plan);
  tw_context_destroy(context);
}

int main(int argc, char** argv) {
  CHECK(tw_device_named(argc > 1 ? argv[1] : "auto", &device));
  CHECK(tw_stream_create(device, &stream));
  CHECK(tw_buffer_create(stream, (size_t)kMostTensors * kBytes, &memory));
  products();
  quantized();
  expressions();
  rows();
  attention();
  packed_attention();
  block_sparse();
  serving();
  tw_buffer_destroy(memory);
  tw_stream_destroy(stream);
  return 0;
}
