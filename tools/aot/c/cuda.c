/* The driver is loaded at the first launch, so building this file needs nothing of CUDA. The declarations and numbers
 * are those of cuda.h 12.0. */
enum { TW_MAX_MAPS = 16, TW_MAX_RANK = 5, TW_MAX_SIDE = 65535 };

struct tw_map {
  uint32_t rank;
  int element_bytes;
  int swizzle_bytes;
  uint64_t base;
  uint64_t extents[TW_MAX_RANK];
  uint64_t strides[TW_MAX_RANK];
  uint32_t box[TW_MAX_RANK];
};

struct tw_code {
  const char* (*misfit)(const uint64_t* a);
  const unsigned char* binary;
  size_t bytes;
  const char* entry;
  unsigned threads;
  unsigned shared_bytes;
  int blocks_per_multiprocessor; /* Of a persistent kernel, or else 0. */
  bool pairs;                    /* A persistent kernel that can run in clusters of two. */
  unsigned blocks;               /* Those of a cluster, along y, that run one program. */
  int map_count;
  void (*describe_maps)(const uint64_t* a, struct tw_map* maps);
};

/* What the kernel takes after its arguments, and before its tensor maps. */
struct tw_grid {
  int32_t programs[3];
  int32_t first_y;
  int32_t first_z;
  uint32_t valid_maps;
};

struct tw_encoded_map {
  uint64_t opaque[16];
} __attribute__((aligned(128)));

struct tw_attribute {
  int id;
  unsigned value[16] __attribute__((aligned(8)));
};

struct tw_launch_config {
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  void* stream;
  struct tw_attribute* attributes;
  unsigned attribute_count;
};

static struct {
  bool is_ready;
  int (*error_string)(int, const char**);
  int (*context_id)(void*, unsigned long long*);
  int (*context_device)(int*);
  int (*device_attribute)(int*, int, int);
  int (*exchange_capture_mode)(int*);
  int (*load_module)(void**, const void*);
  int (*unload_module)(void*);
  int (*module_function)(void**, void*, const char*);
  int (*set_function_attribute)(void*, int, int);
  int (*launch)(const struct tw_launch_config*, void*, void**, void**);
  int (*encode_map)(struct tw_encoded_map*, int, uint32_t, void*, const uint64_t*, const uint64_t*, const uint32_t*,
                    const uint32_t*, int, int, int, int);
} tw_cuda;

struct tw_loaded {
  unsigned long long context; /* Its id: a new context may have the address of one that is gone. */
  void* module;
  void* function;
  int multiprocessors;
  struct tw_loaded* next;
};

/* For each specialization, the contexts that have it. */
static struct tw_loaded* tw_modules[TW_CODES];

static bool tw_can_run(const struct tw_code* code) { return code != NULL; }

static int tw_check(int result, const char* doing) {
  if (result == 0) return TW_AOT_OK;
  const char* text = NULL;
  tw_cuda.error_string(result, &text);
  return tw_fail(TW_AOT_FAILED, "CUDA failed while %s: %s (CUDA error %d)", doing,
                 text != NULL ? text : "unknown error", result);
}

static int tw_load_driver(void) {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  tw_cuda.is_ready = library != NULL && tw_resolve(library, "cuGetErrorString", &tw_cuda.error_string) &&
                     tw_resolve(library, "cuCtxGetId", &tw_cuda.context_id) &&
                     tw_resolve(library, "cuCtxGetDevice", &tw_cuda.context_device) &&
                     tw_resolve(library, "cuDeviceGetAttribute", &tw_cuda.device_attribute) &&
                     tw_resolve(library, "cuThreadExchangeStreamCaptureMode", &tw_cuda.exchange_capture_mode) &&
                     tw_resolve(library, "cuModuleLoadData", &tw_cuda.load_module) &&
                     tw_resolve(library, "cuModuleUnload", &tw_cuda.unload_module) &&
                     tw_resolve(library, "cuModuleGetFunction", &tw_cuda.module_function) &&
                     tw_resolve(library, "cuFuncSetAttribute", &tw_cuda.set_function_attribute) &&
                     tw_resolve(library, "cuLaunchKernelEx", &tw_cuda.launch) &&
                     tw_resolve(library, "cuTensorMapEncodeTiled", &tw_cuda.encode_map);
  return tw_cuda.is_ready ? TW_AOT_OK
                          : tw_fail(TW_AOT_FAILED, "install an NVIDIA driver for CUDA 12 or later: %s", dlerror());
}

/* A cubin runs on the later GPUs of its generation, except that sm_90 stands for sm_90a. */
static int tw_inspect_gpu(int* multiprocessors) {
  enum { MULTIPROCESSOR_COUNT = 16, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };
  int device = 0, major = 0, minor = 0;
  int result = tw_cuda.context_device(&device);
  if (result == 0) result = tw_cuda.device_attribute(multiprocessors, MULTIPROCESSOR_COUNT, device);
  if (result == 0) result = tw_cuda.device_attribute(&major, CAPABILITY_MAJOR, device);
  if (result == 0) result = tw_cuda.device_attribute(&minor, CAPABILITY_MINOR, device);
  if (result != 0) return tw_check(result, "asking about the GPU");
  if (TW_MAX_MULTIPROCESSORS > 0 && *multiprocessors > TW_MAX_MULTIPROCESSORS)
    *multiprocessors = TW_MAX_MULTIPROCESSORS;
  if (major == TW_ARCH / 10 && (TW_ARCH == 90 ? minor == 0 : minor >= TW_ARCH % 10)) return TW_AOT_OK;
  return tw_fail(TW_AOT_FAILED, "the kernel is for sm_%d: export it with --target sm_%d%d for this GPU", TW_ARCH, major,
                 minor);
}

static int tw_load_module(const struct tw_code* code, struct tw_loaded* loaded) {
  enum { CAPTURE_MODE_RELAXED = 2, MAX_DYNAMIC_SHARED_BYTES = 8 };
  if (tw_inspect_gpu(&loaded->multiprocessors) != TW_AOT_OK) return TW_AOT_FAILED;
  /* CUDA would otherwise refuse, and spoil the graph, while one is captured. */
  int mode = CAPTURE_MODE_RELAXED;
  tw_cuda.exchange_capture_mode(&mode);
  int result = tw_cuda.load_module(&loaded->module, code->binary);
  if (result == 0) {
    result = tw_cuda.module_function(&loaded->function, loaded->module, code->entry);
    if (result == 0 && code->shared_bytes > 48 << 10) {
      result = tw_cuda.set_function_attribute(loaded->function, MAX_DYNAMIC_SHARED_BYTES, (int)code->shared_bytes);
    }
    if (result != 0) tw_cuda.unload_module(loaded->module);
  }
  tw_cuda.exchange_capture_mode(&mode);
  return tw_check(result, "loading the kernel (is the driver older than the NVRTC that compiled it?)");
}

static int tw_find_module(int number, struct tw_loaded* loaded) {
  if (!tw_cuda.is_ready && tw_load_driver() != TW_AOT_OK) return TW_AOT_FAILED;
  unsigned long long context = 0;
  if (tw_cuda.context_id(NULL, &context) != 0) {
    return tw_fail(TW_AOT_FAILED, "this thread has no CUDA context: call cudaSetDevice or cuCtxSetCurrent first");
  }
  struct tw_loaded* known = tw_modules[number];
  while (known != NULL && known->context != context) known = known->next;
  if (known == NULL) {
    if ((known = malloc(sizeof *known)) == NULL) return tw_fail(TW_AOT_FAILED, "the host is out of memory");
    *known = (struct tw_loaded){.context = context, .next = tw_modules[number]};
    if (tw_load_module(tw_code_at(number), known) != TW_AOT_OK) {
      free(known);
      return TW_AOT_FAILED;
    }
    tw_modules[number] = known;
  }
  *loaded = *known;
  return TW_AOT_OK;
}

static int tw_load(int number, struct tw_loaded* loaded) {
  pthread_mutex_lock(&tw_mutex);
  const int status = tw_find_module(number, loaded);
  pthread_mutex_unlock(&tw_mutex);
  return status;
}

static void tw_unload_all(void) {
  pthread_mutex_lock(&tw_mutex);
  for (int number = 0; number < TW_CODES; ++number) {
    while (tw_modules[number] != NULL) {
      struct tw_loaded* loaded = tw_modules[number];
      tw_modules[number] = loaded->next;
      tw_cuda.unload_module(loaded->module);
      free(loaded);
    }
  }
  pthread_mutex_unlock(&tw_mutex);
}

/* False if the hardware cannot describe the tensor. The kernel then does without. */
static bool tw_encode(const struct tw_map* map, struct tw_encoded_map* encoded) {
  enum { L2_PROMOTION_256 = 3 };
  static const uint32_t every_element[TW_MAX_RANK] = {1, 1, 1, 1, 1};
  if (map->base == 0 || map->base % 16 != 0) return false;
  for (uint32_t i = 0; i < map->rank; ++i) {
    if (map->extents[i] == 0 || map->extents[i] > INT32_MAX) return false;
    if (i > 0 && (map->strides[i] == 0 || map->strides[i] >> 40 != 0 || map->strides[i] % 16 != 0)) return false;
  }
  const int type = map->element_bytes / 2, swizzle = map->swizzle_bytes == 128 ? 3 : map->swizzle_bytes / 32;
  const int promotion = (map->base | map->strides[1]) % 128 == 0 ? L2_PROMOTION_256 : 0;
  const int result = tw_cuda.encode_map(encoded, type, map->rank, (void*)map->base, map->extents, map->strides + 1,
                                        map->box, every_element, 0, swizzle, promotion, 0);
  /* On Blackwell this bit lets TMA read past a small tensor. */
  encoded->opaque[1] &= ~((uint64_t)1 << 21);
  return result == 0;
}

static int64_t tw_least(int64_t a, int64_t b) { return a < b ? a : b; }

static int tw_run(int number, void* stream, const int64_t grid[3], uint64_t* a) {
  enum { CLUSTER_DIMENSION = 4 };
  const struct tw_code* code = tw_code_at(number);
  struct tw_loaded loaded;
  if (tw_load(number, &loaded) != TW_AOT_OK) return TW_AOT_FAILED;

  /* The driver reads each parameter's own size, and a narrow value is the start of its 64 bits. */
  void* parameters[TW_PARAMETERS + 1 + TW_MAX_MAPS];
  for (int i = 0; i < TW_PARAMETERS; ++i) parameters[i] = &a[i];
  struct tw_grid whole = {{(int32_t)grid[0], (int32_t)grid[1], (int32_t)grid[2]}, 0, 0, 0};
  parameters[TW_PARAMETERS] = &whole;
  struct tw_map maps[TW_MAX_MAPS];
  struct tw_encoded_map encoded[TW_MAX_MAPS];
  if (code->map_count > 0) code->describe_maps(a, maps);
  for (int i = 0; i < code->map_count; ++i) {
    memset(&encoded[i], 0, sizeof encoded[i]);
    if (tw_encode(&maps[i], &encoded[i])) whole.valid_maps |= 1u << i;
    parameters[TW_PARAMETERS + 1 + i] = &encoded[i];
  }

  struct tw_attribute cluster = {CLUSTER_DIMENSION, {1, code->blocks, 1}};
  struct tw_launch_config config = {{1, 1, 1}, {code->threads, 1, 1}, code->shared_bytes, stream,
                                    &cluster,  code->blocks > 1};
  if (code->blocks_per_multiprocessor > 0) {
    const int64_t programs = grid[0] * grid[1] * grid[2];
    const unsigned resident = (unsigned)tw_least(loaded.multiprocessors * code->blocks_per_multiprocessor, programs);
    cluster.value[0] = code->pairs && programs % 2 == 0 && resident > 1 ? 2 : 1;
    config.attribute_count = cluster.value[0] > 1;
    config.grid[0] = resident - resident % cluster.value[0];
    return tw_check(tw_cuda.launch(&config, loaded.function, parameters, NULL), "launching the kernel");
  }
  /* Hardware grids end at 65,535 in y and z, so a taller one takes several launches. */
  const int64_t most_y = TW_MAX_SIDE / code->blocks;
  /* Programs start in order, x fastest, so a plane that is cut goes alone. */
  const int64_t most_z = grid[1] > most_y ? 1 : TW_MAX_SIDE;
  for (int64_t z = 0; z < grid[2]; z += most_z) {
    for (int64_t y = 0; y < grid[1]; y += most_y) {
      whole.first_y = (int32_t)y;
      whole.first_z = (int32_t)z;
      config.grid[0] = (unsigned)grid[0];
      config.grid[1] = (unsigned)tw_least(grid[1] - y, most_y) * code->blocks;
      config.grid[2] = (unsigned)tw_least(grid[2] - z, most_z);
      const int result = tw_cuda.launch(&config, loaded.function, parameters, NULL);
      if (result != 0) return tw_check(result, "launching the kernel");
    }
  }
  return TW_AOT_OK;
}
