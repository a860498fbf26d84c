/* Each specialization is a shared object, so it computes the same whatever compiler and flags build this file. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef _OPENMP
#include <omp.h>
#endif
#ifdef __aarch64__
#include <sys/auxv.h>
#else
#include <cpuid.h>
#endif

enum {
  TW_portable,
  TW_avx2,
  TW_avx_vnni,
  TW_avx512,
  TW_avx512_vnni,
  TW_avx512_bf16,
  TW_neon,
  TW_neon_dot,
  TW_neon_bf16,
  TW_INSTRUCTION_SETS
};

struct tw_code {
  const char* (*misfit)(const uint64_t* a);
  const unsigned char* binary;
  size_t bytes;
  const char* entry;
  int instruction_set;
  size_t scratch_bytes;
};

struct tw_loaded {
  void* library;
  void (*run)(const uint64_t* a, int64_t first, int64_t last, void* scratch);
};

static struct tw_loaded tw_libraries[TW_CODES];

struct tw_scratch {
  size_t bytes;
  void* memory;
};

static pthread_key_t tw_scratch_key;
static __thread struct tw_scratch tw_own_scratch;
static bool tw_is_forked_child;

static void tw_before_fork(void) { pthread_mutex_lock(&tw_mutex); }
static void tw_in_parent(void) { pthread_mutex_unlock(&tw_mutex); }

/* OpenMP's threads do not survive a fork, and a child that asked for them would wait for ever. */
static void tw_in_child(void) {
  tw_is_forked_child = true;
  pthread_mutex_unlock(&tw_mutex);
}

static bool tw_has[TW_INSTRUCTION_SETS];

static void tw_ask_processor(void) {
#ifdef __aarch64__
  tw_has[TW_neon] = true;
  tw_has[TW_neon_dot] = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
  tw_has[TW_neon_bf16] = (getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0;
#else
  unsigned eax = 0, ebx, ecx, edx;
  __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx);
  __builtin_cpu_init();
  tw_has[TW_portable] = true;
  tw_has[TW_avx2] = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  tw_has[TW_avx_vnni] = tw_has[TW_avx2] && (eax >> 4 & 1) != 0;
  tw_has[TW_avx512] = tw_has[TW_avx2] && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  tw_has[TW_avx512_vnni] = tw_has[TW_avx512] && __builtin_cpu_supports("avx512vnni");
  /* It is no gain on Intel's cores. */
  tw_has[TW_avx512_bf16] = tw_has[TW_avx512_vnni] && __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd");
#endif
}

__attribute__((constructor(101))) static void tw_start(void) {
  tw_ask_processor();
  pthread_key_create(&tw_scratch_key, free);
  pthread_atfork(tw_before_fork, tw_in_parent, tw_in_child);
}

static bool tw_can_run(const struct tw_code* code) { return tw_has[code->instruction_set]; }

static int tw_open(const struct tw_code* code, struct tw_loaded* loaded) {
  const int file = memfd_create("tilewright-kernel", MFD_CLOEXEC);
  struct stat status;
  if (file < 0 || write(file, code->binary, code->bytes) != (ssize_t)code->bytes || fstat(file, &status) != 0) {
    tw_fail(TW_AOT_FAILED, "cannot put the kernel in an anonymous file: %s", strerror(errno));
    if (file >= 0) close(file);
    return TW_AOT_FAILED;
  }
  /* dlopen knows libraries by their paths, and descriptors are reused. So the path also spells the inode's number. */
  char path[192] = "/proc/self/fd/";
  for (ino_t bits = status.st_ino; bits != 0; bits /= 2) strcat(path, bits % 2 == 0 ? "/" : "./");
  snprintf(path + strlen(path), 16, "%d", file);
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  close(file);
  if (library == NULL || !tw_resolve(library, code->entry, &loaded->run)) {
    return tw_fail(TW_AOT_FAILED,
                   "cannot load the kernel, which needs /proc and as new a C library as where it was exported: %s",
                   dlerror());
  }
  loaded->library = library;
  return TW_AOT_OK;
}

static int tw_load(int number, struct tw_loaded* loaded) {
  pthread_mutex_lock(&tw_mutex);
  const int status =
      tw_libraries[number].library != NULL ? TW_AOT_OK : tw_open(tw_code_at(number), &tw_libraries[number]);
  *loaded = tw_libraries[number];
  pthread_mutex_unlock(&tw_mutex);
  return status;
}

static void tw_unload_all(void) {
  pthread_mutex_lock(&tw_mutex);
  for (int number = 0; number < TW_CODES; ++number) {
    if (tw_libraries[number].library != NULL) dlclose(tw_libraries[number].library);
    tw_libraries[number].library = NULL;
  }
  pthread_mutex_unlock(&tw_mutex);
}

/* This thread's, which only grows. NULL when there is no room. */
static void* tw_scratch_of(size_t bytes) {
  struct tw_scratch* own = &tw_own_scratch;
  if (own->memory != NULL && own->bytes >= bytes) return own->memory;
  /* Large tiles spread evenly over the second-level cache only if their physical memory is contiguous. */
  const size_t huge_page = 2 << 20, alignment = bytes >= huge_page / 8 ? huge_page : 4096;
  free(own->memory);
  own->bytes = (bytes / alignment + 1) * alignment;
  if (posix_memalign(&own->memory, alignment, own->bytes) != 0) own->memory = NULL;
  if (own->memory != NULL && alignment == huge_page) madvise(own->memory, own->bytes, MADV_HUGEPAGE);
  pthread_setspecific(tw_scratch_key, own->memory);
  return own->memory;
}

static int tw_run(int number, void* stream, const int64_t grid[3], uint64_t* a) {
  (void)stream;
  struct tw_loaded loaded;
  if (tw_load(number, &loaded) != TW_AOT_OK) return TW_AOT_FAILED;
  const size_t bytes = tw_code_at(number)->scratch_bytes;
  void* own_scratch = tw_scratch_of(bytes);
  if (own_scratch == NULL) return tw_fail(TW_AOT_FAILED, "out of memory: the kernel's tiles need %zu bytes", bytes);
  for (int axis = 0; axis < 3; ++axis) a[TW_PARAMETERS + axis] = (uint64_t)grid[axis];
  const int64_t programs = grid[0] * grid[1] * grid[2];
#ifdef _OPENMP
  if (programs > 1 && !tw_is_forked_child && !omp_in_parallel()) {
    int64_t next = 0;
#pragma omp parallel
    {
      /* Chunks shrink towards the end. A thread that finds no room leaves its share to the others. */
      void* scratch = tw_scratch_of(bytes);
      int64_t first = 0;
      while (scratch != NULL && (first = __atomic_load_n(&next, __ATOMIC_RELAXED)) < programs) {
        const int64_t last = first + 1 + (programs - first - 1) / (4 * omp_get_num_threads());
        if (__sync_bool_compare_and_swap(&next, first, last)) loaded.run(a, first, last, scratch);
      }
    }
    return TW_AOT_OK;
  }
#endif
  loaded.run(a, 0, programs, own_scratch);
  return TW_AOT_OK;
}
