/* The C interface, for C99 and for other languages. It mirrors the C++ one, whose headers have the details.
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

/* Memory of the stream's device. Any other memory of that device may be used as well. */
typedef struct tw_buffer tw_buffer;
TW_C_API tw_status tw_buffer_create(const tw_stream* stream, size_t bytes, tw_buffer** buffer);
TW_C_API void* tw_buffer_data(const tw_buffer* buffer);
TW_C_API void tw_buffer_destroy(tw_buffer* buffer);
/* Copies after the stream's work, and waits. Either side may be the host's memory. */
TW_C_API tw_status tw_copy(const tw_stream* stream, void* to, const void* from, size_t bytes);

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

/* For a kernel under @triton.autotune, whose grid depends on the configuration. The function gets a grid of ones, and
 * returns TW_OK or else ends the launch. */
typedef struct tw_config tw_config;
typedef tw_status (*tw_grid_function)(void* context, const tw_config* config, int64_t grid[3]);
TW_C_API tw_status tw_config_integer(const tw_config* config, const char* name, int64_t* value);
TW_C_API tw_status tw_launch_tuned(const tw_kernel* kernel, const tw_stream* stream, tw_grid_function grid,
                                   void* context, const tw_value* arguments, size_t count);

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
} tw_gemm_options;

/* Queues d = epilogue(alpha * a * b + beta * c). `c` may be NULL if beta is 0. */
TW_C_API tw_status tw_gemm(const tw_stream* stream, const tw_tensor* d, double alpha, const tw_tensor* a,
                           const tw_tensor* b, double beta, const tw_tensor* c, const tw_gemm_options* options);

typedef struct tw_map_options {
  size_t size;
  const char* functions;
  int32_t accumulate;
  int32_t any_layout;
} tw_map_options;

/* Queues out = expression, over named numbers and tensors that broadcast to `out`. */
TW_C_API tw_status tw_map(const tw_stream* stream, const tw_tensor* out, const char* expression, const tw_value* inputs,
                          size_t count, const tw_map_options* options);

/* As in serving.hpp. `work` returns TW_OK, or else ends the warm-up. */
TW_C_API tw_status tw_warm_up(int64_t least, int64_t most, tw_status (*work)(void* context, int64_t size),
                              void* context);
TW_C_API void tw_freeze(void);
TW_C_API void tw_thaw(void);
TW_C_API int64_t tw_compile_count(void);
TW_C_API tw_status tw_save_bundle(const char* path);
TW_C_API tw_status tw_load_bundle(const char* path);

#ifdef __cplusplus
}
#endif

#endif
