/* The C interface, for C99 and for other languages. It follows the C++ one, whose headers have the details.
 *
 * A function that can fail returns a tw_status, and tw_last_error tells the rest. Threads may share every handle.
 * Nothing that a pointer argument reaches is kept after the call, except by work that is queued on a stream.
 *
 * A struct that starts with `size` may gain members at its end. Set that to its sizeof, and whatever you do not use to
 * zero, which is always the default. The other structs never change, and no number here is ever reused. */
#ifndef TILEWRIGHT_H
#define TILEWRIGHT_H

#include <stddef.h>
#include <stdint.h>

#define TW_C_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t tw_status;
enum {
  TW_OK = 0,
  TW_CALL_ERROR = 1,    /* A wrong argument. */
  TW_KERNEL_ERROR = 2,  /* A mistake in a kernel or an expression, or a failed assert. */
  TW_BACKEND_ERROR = 3, /* A fault of the driver or the toolchain, or a lack of the device's memory. */
  TW_OUT_OF_HOST_MEMORY = 4,
  TW_INTERNAL_ERROR = 5
};

/* The message of this thread's last failure, or "". It lasts until the next. */
TW_C_API const char* tw_last_error(void);
/* The library's release, such as "0.1.0". */
TW_C_API const char* tw_version(void);
/* With NULL, as at the start, warnings go to standard error. */
TW_C_API tw_status tw_set_warning_handler(void (*handler)(void* context, const char* message), void* context);
/* With NULL, as at the start, the lines that kernels print go to standard output. */
TW_C_API tw_status tw_set_print_handler(void (*handler)(void* context, const char* line), void* context);

/* Owns programs, plans, tuning results, bundles and the freeze. A bound of 0 is the default one. */
typedef struct tw_context tw_context;
TW_C_API tw_status tw_context_create(size_t max_plans, size_t max_kernels, tw_context** context);
TW_C_API void tw_context_destroy(tw_context* context);
/* It is this thread's until the matching tw_context_leave. */
TW_C_API tw_status tw_context_enter(const tw_context* context);
TW_C_API tw_status tw_context_leave(void);

typedef struct tw_tuning_settings {
  size_t size;
  int32_t disabled;
  int32_t skips_saving_buffers;
  double cpu_seconds; /* 0 means 10. */
  const char* file;
} tw_tuning_settings;
TW_C_API tw_status tw_set_tuning_settings(const tw_tuning_settings* settings);

/* Devices last as long as the process. The names are "auto", "cpu", "cuda", "cuda:N", "interp" and "sim:sm_XY". */
typedef struct tw_device tw_device;
TW_C_API tw_status tw_device_named(const char* name, const tw_device** device);
TW_C_API const char* tw_device_name(const tw_device* device);

typedef struct tw_stream tw_stream;
TW_C_API tw_status tw_stream_create(const tw_device* device, tw_stream** stream);
/* `native` is a CUstream or cudaStream_t, which stays the caller's, or NULL for the default stream. */
TW_C_API tw_status tw_stream_wrap(const tw_device* device, void* native, tw_stream** stream);
TW_C_API tw_status tw_stream_synchronize(const tw_stream* stream);
TW_C_API void tw_stream_destroy(tw_stream* stream);

/* A point in a stream's work. */
typedef struct tw_event tw_event;
TW_C_API tw_status tw_event_create(const tw_device* device, tw_event** event);
TW_C_API tw_status tw_event_record(const tw_event* event, const tw_stream* stream);
TW_C_API tw_status tw_event_order_before(const tw_event* event, const tw_stream* stream);
TW_C_API tw_status tw_event_is_done(const tw_event* event, int32_t* is_done);
TW_C_API tw_status tw_event_synchronize(const tw_event* event);
TW_C_API tw_status tw_event_seconds_since(const tw_event* event, const tw_event* earlier, double* seconds);
TW_C_API void tw_event_destroy(tw_event* event);

/* Memory of the stream's device. Any other memory of that device may be used as well. */
typedef struct tw_buffer tw_buffer;
TW_C_API tw_status tw_buffer_create(const tw_stream* stream, size_t bytes, tw_buffer** buffer);
/* Host memory that tw_transfer need not wait for. */
TW_C_API tw_status tw_buffer_create_pinned(const tw_device* device, size_t bytes, tw_buffer** buffer);
TW_C_API void* tw_buffer_data(const tw_buffer* buffer);
TW_C_API void tw_buffer_destroy(tw_buffer* buffer);
/* Copies after the stream's work, and waits. Either side may be the host's memory. */
TW_C_API tw_status tw_copy(const tw_stream* stream, void* to, const void* from, size_t bytes);
/* Queues that copy, and does not wait. */
TW_C_API tw_status tw_transfer(const tw_stream* stream, void* to, const void* from, size_t bytes);

typedef int32_t tw_dtype;
enum {
  TW_BOOL = 1,
  TW_I8 = 2,
  TW_I16 = 3,
  TW_I32 = 4,
  TW_I64 = 5,
  TW_U8 = 6,
  TW_U16 = 7,
  TW_U32 = 8,
  TW_U64 = 9,
  TW_F16 = 10,
  TW_BF16 = 11,
  TW_F32 = 12,
  TW_F64 = 13,
  TW_E4M3 = 14,
  TW_E5M2 = 15,
  TW_CF32 = 16,
  TW_CF64 = 17
};

/* Describes memory on the device of the stream that it is used with. */
typedef struct tw_tensor {
  size_t size;
  void* data;
  tw_dtype dtype;
  int32_t rank;
  const int64_t* shape;
  const int64_t* strides; /* In elements. NULL means dense, in row-major order. */
} tw_tensor;

/* Other views of the same memory. Each sets all of `view`, whose shape and strides it puts in `axes`. `view` may be
 * `tensor`. */
typedef struct tw_axes {
  int64_t shape[8];
  int64_t strides[8];
} tw_axes;
TW_C_API tw_status tw_slice(const tw_tensor* tensor, int32_t axis, int64_t begin, int64_t end, int64_t step,
                            tw_tensor* view, tw_axes* axes);
TW_C_API tw_status tw_select(const tw_tensor* tensor, int32_t axis, int64_t index, tw_tensor* view, tw_axes* axes);
TW_C_API tw_status tw_transpose(const tw_tensor* tensor, int32_t first_axis, int32_t second_axis, tw_tensor* view,
                                tw_axes* axes);
TW_C_API tw_status tw_reshape(const tw_tensor* tensor, int32_t rank, const int64_t* shape, tw_tensor* view,
                              tw_axes* axes);
TW_C_API tw_status tw_broadcast(const tw_tensor* tensor, int32_t rank, const int64_t* shape, tw_tensor* view,
                                tw_axes* axes);

/* The kinds of value, each with the member of `as` that it uses. */
enum {
  TW_VALUE_NONE = 0,     /* A null pointer; for Triton, None. */
  TW_VALUE_BOOL = 1,     /* integer */
  TW_VALUE_INTEGER = 2,  /* integer */
  TW_VALUE_UNSIGNED = 3, /* natural */
  TW_VALUE_REAL = 4,     /* real */
  TW_VALUE_TENSOR = 5,   /* tensor */
  TW_VALUE_POINTER = 6,  /* pointer, and `dtype`, which only Triton needs. It may overlap any other argument. */
  TW_VALUE_TYPE = 7,     /* `dtype` alone */
  TW_VALUE_STRING = 8    /* string */
};

/* An argument of a kernel, a constant, or an input of an expression. */
typedef struct tw_value {
  const char* name; /* NULL for an argument that goes by position. */
  int32_t kind;
  tw_dtype dtype;
  union {
    int64_t integer;
    uint64_t natural;
    double real;
    const tw_tensor* tensor;
    void* pointer;
    const char* string;
  } as;
} tw_value;

typedef struct tw_kernel_config {
  const tw_value* constants;
  size_t constant_count;
  int32_t num_warps;
  int32_t num_stages;
} tw_kernel_config;

typedef struct tw_kernel_options {
  size_t size;
  const char* name;          /* NULL for the one kernel that no other calls. */
  const tw_value* constants; /* Macros of Tile-C; constexprs or top-level names of Triton. */
  size_t constant_count;
  const char* const* include_dirs;
  size_t include_dir_count;
  int32_t num_warps;
  int32_t num_stages;
  int32_t checked;
  int32_t max_multiprocessors;
  const tw_kernel_config* configs; /* For tw_launch_tuned. None means those of @triton.autotune, or else one. */
  size_t config_count;
  const char* const*
      constant_tensors; /* A promise: the names of pointers whose memory no unfinished work on the stream writes. */
  size_t constant_tensor_count;
} tw_kernel_options;

/* A path that ends in ".py" is Triton, and any other Tile-C. Options may always be NULL. */
typedef struct tw_kernel tw_kernel;
TW_C_API tw_status tw_kernel_load(const char* path, const tw_kernel_options* options, tw_kernel** kernel);
TW_C_API tw_status tw_kernel_parse(const char* source, const char* path, const tw_kernel_options* options,
                                   tw_kernel** kernel);
TW_C_API void tw_kernel_destroy(tw_kernel* kernel);

/* Queues grid[0] x grid[1] x grid[2] programs. Arguments with names come after those without. */
TW_C_API tw_status tw_launch(const tw_kernel* kernel, const tw_stream* stream, const int64_t grid[3],
                             const tw_value* arguments, size_t count);

/* For a kernel with several configurations, whose grid depends on the configuration. The function gets a grid of ones,
 * and returns TW_OK or else ends the launch. */
typedef struct tw_config tw_config;
typedef tw_status (*tw_grid_function)(void* context, const tw_config* config, int64_t grid[3]);
TW_C_API tw_status tw_config_integer(const tw_config* config, const char* name, int64_t* value);
TW_C_API tw_status tw_launch_tuned(const tw_kernel* kernel, const tw_stream* stream, tw_grid_function grid,
                                   void* context, const tw_value* arguments, size_t count);

/* A further result of an epilogue. */
typedef struct tw_output {
  const char* expression;
  const tw_tensor* tensor;
  const char* reduction; /* NULL, "sum", "min", "max", "nanmin" or "nanmax". */
} tw_output;

enum { TW_PACKING_NONE = 0, TW_PACKING_NIBBLES = 1, TW_PACKING_BITS = 2 };

/* A batch whose matrices lie anywhere. The call's own then give only types, sizes and strides, and need no data. */
typedef struct tw_gemm_arrays {
  size_t size;
  const tw_tensor* d;
  const tw_tensor* a;
  const tw_tensor* b;
  const tw_tensor* c;
  const tw_tensor* sizes;
  const tw_tensor* pitches;
  int64_t alignment;
} tw_gemm_arrays;

typedef struct tw_gemm_options {
  size_t size;
  const char* epilogue;   /* An expression over `acc` and the inputs. */
  const tw_value* inputs; /* Named numbers, and tensors that broadcast to d. */
  size_t input_count;
  const char* functions; /* Tile-C that the expression may call. */
  const tw_tensor* a_scale;
  const tw_tensor* b_scale;
  void* workspace;
  size_t workspace_bytes;
  int32_t allow_tf32;
  int32_t split_k;
  int32_t row_invariant;
  int32_t tune;
  const tw_output* outputs;
  size_t output_count;
  const tw_tensor* b_zero;
  int64_t b_group;
  const tw_tensor* group_sizes;
  const tw_gemm_arrays* arrays;
  double alpha_imaginary;
  double beta_imaginary;
  int32_t a_packing;
  int32_t b_packing;
  int32_t xor_bits;
  int32_t conjugate_a;
  int32_t conjugate_b;
  int32_t serial_split_k;
  int32_t gated;
  int32_t scale_block;
  int64_t constant_b;
} tw_gemm_options;

/* Queues d = epilogue(alpha * a * b + beta * c). `c` may be NULL if beta is 0. */
TW_C_API tw_status tw_gemm(const tw_stream* stream, const tw_tensor* d, double alpha, const tw_tensor* a,
                           const tw_tensor* b, double beta, const tw_tensor* c, const tw_gemm_options* options);

/* Quantized weights, in the form that the kernels read. They own their memory. */
typedef struct tw_weights tw_weights;

/* A format's arrays, under their published names. Those that it lacks are NULL. */
typedef struct tw_weight_arrays {
  size_t size;
  const tw_tensor* qweight;
  const tw_tensor* qzeros;
  const tw_tensor* scales;
  const tw_tensor* g_idx;
  const tw_tensor* blocks;
} tw_weight_arrays;

/* `format` is "gptq", "awq", "q8_0", "q4_0", "q4_k", "q6_k" or "mxfp4". */
TW_C_API tw_status tw_pack_weights(const tw_stream* stream, const char* format, const tw_weight_arrays* arrays,
                                   tw_weights** weights);
TW_C_API void tw_weights_destroy(tw_weights* weights);
/* Queues out[..., n, k] = the weights, or only those of their rows that the vector `rows` names, if it is not NULL. */
TW_C_API tw_status tw_unpack_weights(const tw_stream* stream, const tw_tensor* out, const tw_weights* weights,
                                     const tw_tensor* rows);
TW_C_API tw_status tw_gemm_packed(const tw_stream* stream, const tw_tensor* d, double alpha, const tw_tensor* a,
                                  const tw_weights* b, double beta, const tw_tensor* c, const tw_gemm_options* options);

/* Queues x = codes * scales, with codes of e4m3 and an f32 scale for each block of a row. */
TW_C_API tw_status tw_quantize_fp8(const tw_stream* stream, const tw_tensor* codes, const tw_tensor* scales,
                                   const tw_tensor* x, int scale_block);

typedef struct tw_expert_options {
  size_t size;
  const char* activation; /* NULL means "silu". */
  const tw_tensor* w_in_scale;
  const tw_tensor* w_out_scale;
  void* workspace;
  size_t workspace_bytes;
  int32_t scale_block;
  int32_t reserved; /* Leaves no padding, in which a later member could hide. */
} tw_expert_options;

/* Queues a layer of experts, as experts.hpp describes it. */
TW_C_API tw_status tw_experts(const tw_stream* stream, const tw_tensor* y, const tw_tensor* x, const tw_tensor* w_in,
                              const tw_tensor* w_out, const tw_tensor* chosen, const tw_tensor* shares,
                              const tw_expert_options* options);
TW_C_API tw_status tw_experts_packed(const tw_stream* stream, const tw_tensor* y, const tw_tensor* x,
                                     const tw_weights* w_in, const tw_weights* w_out, const tw_tensor* chosen,
                                     const tw_tensor* shares, const tw_expert_options* options);

typedef struct tw_map_options {
  size_t size;
  const char* functions;
  int32_t accumulate;
  int32_t any_layout;
} tw_map_options;

/* Queues out = expression, over named numbers and tensors that broadcast to `out`. */
TW_C_API tw_status tw_map(const tw_stream* stream, const tw_tensor* out, const char* expression, const tw_value* inputs,
                          size_t count, const tw_map_options* options);

typedef struct tw_reduce_options {
  size_t size;
  const int64_t* axes; /* None means all. */
  size_t axis_count;
  double order; /* Of a norm. 0 means 2. */
  const char* functions;
  void* workspace;
  size_t workspace_bytes;
  int32_t keep_dims;
  int32_t accumulate;
} tw_reduce_options;

/* Queues the reduction `kind`, such as "sum" or "argmax", of an expression of the inputs, which may be just a name. */
TW_C_API tw_status tw_reduce(const tw_stream* stream, const tw_tensor* out, const char* kind, const char* expression,
                             const tw_value* inputs, size_t count, const tw_reduce_options* options);

/* Queues a copy between any two layouts and types. `from` broadcasts. */
TW_C_API tw_status tw_convert(const tw_stream* stream, const tw_tensor* to, const tw_tensor* from);
/* `distribution` is text such as "gaussian,mean:0,stddev:1,scale:-1". */
TW_C_API tw_status tw_fill(const tw_stream* stream, const tw_tensor* tensor, const char* distribution, uint64_t seed);

/* The row operators work along `axis`, which is -1 for the last. */
enum { TW_SOFTMAX = 0, TW_LOG_SOFTMAX = 1, TW_SOFTMIN = 2 };

typedef struct tw_softmax_options {
  size_t size;
  double temperature; /* 0 means 1. */
  const tw_tensor* lengths;
  int64_t form; /* One of those three. */
} tw_softmax_options;

TW_C_API tw_status tw_softmax(const tw_stream* stream, const tw_tensor* y, const tw_tensor* x, int32_t axis,
                              const tw_softmax_options* options);
TW_C_API tw_status tw_softmax_backward(const tw_stream* stream, const tw_tensor* dx, const tw_tensor* dy,
                                       const tw_tensor* y, int32_t axis, const tw_softmax_options* options);

typedef struct tw_norm_options {
  size_t size;
  const tw_tensor* weight;
  const tw_tensor* bias;
  const tw_tensor* dweight; /* The rest is for the backward pass. */
  const tw_tensor* dbias;
  void* workspace;
  size_t workspace_bytes;
} tw_norm_options;

TW_C_API tw_status tw_layer_norm(const tw_stream* stream, const tw_tensor* y, const tw_tensor* x, int32_t axis,
                                 double eps, const tw_norm_options* options);
TW_C_API tw_status tw_rms_norm(const tw_stream* stream, const tw_tensor* y, const tw_tensor* x, int32_t axis,
                               double eps, const tw_norm_options* options);
TW_C_API tw_status tw_layer_norm_backward(const tw_stream* stream, const tw_tensor* dx, const tw_tensor* dy,
                                          const tw_tensor* x, int32_t axis, double eps, const tw_norm_options* options);
TW_C_API tw_status tw_rms_norm_backward(const tw_stream* stream, const tw_tensor* dx, const tw_tensor* dy,
                                        const tw_tensor* x, int32_t axis, double eps, const tw_norm_options* options);

typedef struct tw_cross_entropy_options {
  size_t size;
  const int64_t* ignore_index; /* NULL means -100. */
  double label_smoothing;
} tw_cross_entropy_options;

TW_C_API tw_status tw_cross_entropy(const tw_stream* stream, const tw_tensor* losses, const tw_tensor* logits,
                                    const tw_tensor* labels, int32_t axis, const tw_cross_entropy_options* options);
TW_C_API tw_status tw_cross_entropy_backward(const tw_stream* stream, const tw_tensor* dlogits,
                                             const tw_tensor* dlosses, const tw_tensor* logits, const tw_tensor* labels,
                                             int32_t axis, const tw_cross_entropy_options* options);

typedef struct tw_attention_options {
  size_t size;
  const double* scale; /* NULL means 1 / sqrt(features). */
  const tw_tensor* lengths;
  const tw_tensor* page_table;
  const tw_tensor* log_sum_exp; /* The forward pass writes it, and the backward pass needs it. */
  void* workspace;
  size_t workspace_bytes;
  int32_t causal;
  int32_t key_splits;
  const int64_t* window_left; /* NULL means no bound. */
  const int64_t* window_right;
  double softcap; /* 0 means none. */
  const tw_tensor* sinks;
  const char* score;
  const char* mask;
  const tw_value* inputs;
  size_t input_count;
  const tw_tensor* query_starts;
  const tw_tensor* key_starts;
  const tw_value* k_scale; /* These two and `seed` need no names. */
  const tw_value* v_scale;
  double dropout;
  const tw_value* seed;
  const tw_tensor* d_sinks; /* The backward pass writes these two, */
  const tw_tensor* d_scores;
  const tw_tensor* d_log_sum_exp; /* and reads this. */
  size_t score_buffer_bytes;
} tw_attention_options;

/* Tensors are [batch, head, token, feature], or [token, head, feature] where they have starts. */
TW_C_API tw_status tw_attention(const tw_stream* stream, const tw_tensor* out, const tw_tensor* q, const tw_tensor* k,
                                const tw_tensor* v, const tw_attention_options* options);
TW_C_API tw_status tw_attention_backward(const tw_stream* stream, const tw_tensor* dq, const tw_tensor* dk,
                                         const tw_tensor* dv, const tw_tensor* d_out, const tw_tensor* out,
                                         const tw_tensor* q, const tw_tensor* k, const tw_tensor* v,
                                         const tw_attention_options* options);

typedef struct tw_conv2d_options {
  size_t size;
  int64_t stride[2]; /* For the height and the width. Here and in `dilation`, 0 means 1. */
  int64_t padding[2];
  int64_t dilation[2];
  const char* epilogue;
  const tw_value* inputs;
  size_t input_count;
  const char* functions;
  const tw_output* outputs;
  size_t output_count;
  void* workspace;
  size_t workspace_bytes;
  int64_t allow_tf32;
  int64_t groups; /* 0 means 1. */
} tw_conv2d_options;

/* y[N, K, P, Q] from x[N, C, H, W] and w[K, C / groups, R, S], with any strides. */
TW_C_API tw_status tw_conv2d(const tw_stream* stream, const tw_tensor* y, const tw_tensor* x, const tw_tensor* w,
                             const tw_conv2d_options* options);
TW_C_API tw_status tw_conv2d_input_gradient(const tw_stream* stream, const tw_tensor* dx, const tw_tensor* dy,
                                            const tw_tensor* w, const tw_conv2d_options* options);
TW_C_API tw_status tw_conv2d_filter_gradient(const tw_stream* stream, const tw_tensor* dw, const tw_tensor* dy,
                                             const tw_tensor* x, const tw_conv2d_options* options);

/* As in block_sparse.hpp. */
typedef struct tw_block_layout {
  size_t size;
  int64_t shape[3]; /* [head, block row, block column]. */
  int64_t block;
  const tw_tensor* table; /* What tw_block_table gave, on the device. That function does not read it. */
} tw_block_layout;

typedef struct tw_block_terms {
  size_t size;
  const tw_tensor* tensors[3];
  int64_t is_mask[3];
} tw_block_terms;

/* Sets `*count` to the table's elements. Unless `table` is NULL it is written too, and `*count` first says its room. */
TW_C_API tw_status tw_block_table(const uint8_t* kept, size_t kept_count, const tw_block_layout* layout, int32_t* table,
                                  size_t* count);
TW_C_API tw_status tw_block_sparse_matmul(const tw_stream* stream, const tw_tensor* out, const tw_tensor* sparse,
                                          const tw_tensor* dense, const tw_block_layout* layout, int32_t transposes);
TW_C_API tw_status tw_block_sampled_matmul(const tw_stream* stream, const tw_tensor* out, const tw_tensor* a,
                                           const tw_tensor* b, const tw_block_layout* layout);
TW_C_API tw_status tw_block_sparse_softmax(const tw_stream* stream, const tw_tensor* y, const tw_tensor* x,
                                           const tw_block_layout* layout, double scale, const tw_block_terms* terms);
TW_C_API tw_status tw_block_sparse_softmax_backward(const tw_stream* stream, const tw_tensor* dx, const tw_tensor* dy,
                                                    const tw_tensor* y, const tw_block_layout* layout, double scale);

/* As in plan.hpp. Each `work` returns TW_OK, or else ends the call that it is in. Nothing here keeps memory alive. */
typedef struct tw_tensor_axis {
  int32_t tensor;
  int32_t axis;
} tw_tensor_axis;

typedef struct tw_varying_size {
  const tw_tensor_axis* axes;
  size_t axis_count;
  int64_t least;
} tw_varying_size;

/* The plan keeps `work` and `context`, and may call it in any of its functions. `tensors` need no data. */
typedef struct tw_plan tw_plan;
typedef tw_status (*tw_plan_work)(void* context, const tw_stream* stream, const tw_tensor* const* tensors);
TW_C_API tw_status tw_plan_create(const tw_device* device, const tw_tensor* const* tensors, size_t count,
                                  tw_plan_work work, void* context, const tw_varying_size* sizes, size_t size_count,
                                  tw_plan** plan);
TW_C_API tw_status tw_plan_prepare(const tw_plan* plan);
TW_C_API tw_status tw_plan_workspace_bytes(const tw_plan* plan, size_t* bytes);
TW_C_API tw_status tw_plan_launch(const tw_plan* plan, const tw_stream* stream, const tw_tensor* const* tensors,
                                  size_t count, void* workspace, size_t workspace_bytes);
TW_C_API void tw_plan_destroy(tw_plan* plan);

typedef struct tw_graph tw_graph;
TW_C_API tw_status tw_graph_capture(const tw_stream* stream, tw_status (*work)(void* context), void* context,
                                    tw_graph** graph);
TW_C_API tw_status tw_graph_launch(const tw_graph* graph, const tw_stream* stream);
TW_C_API void tw_graph_destroy(tw_graph* graph);

/* As in serving.hpp. `work` returns TW_OK, or else ends the warm-up. */
TW_C_API tw_status tw_warm_up(int64_t least, int64_t most, tw_status (*work)(void* context, int64_t size),
                              void* context);
TW_C_API tw_status tw_warm_up_sizes(const int64_t* least, const int64_t* most, size_t count,
                                    tw_status (*work)(void* context, const int64_t* sizes), void* context);
TW_C_API void tw_freeze(void);
TW_C_API void tw_thaw(void);
TW_C_API int64_t tw_compile_count(void);
TW_C_API tw_status tw_save_bundle(const char* path);
TW_C_API tw_status tw_load_bundle(const char* path);

#ifdef __cplusplus
}
#endif

#endif
