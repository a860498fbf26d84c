#include "measure/blas.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>

#include "runtime/gpu/library.hpp"

namespace tw::measure {
namespace {

struct Library {
  void* handle;
  const char* file;
};

const Library& library() {
  static const Library loaded = []() -> Library {
    // OpenBLAS must choose its own kernels and block sizes, and its idle threads must stop spinning before our turn.
    unsetenv("OPENBLAS_CORETYPE");
    unsetenv("OPENBLAS_L2_SIZE");
    setenv("OPENBLAS_THREAD_TIMEOUT", "24", 1);
    setenv("OPENBLAS_NUM_THREADS", std::to_string(Device::cpu().multiprocessors()).c_str(), 1);
    for (const char* file : {"libopenblas.so.0", "libmkl_rt.so.2", "libblis.so.4", "libblas.so.3"}) {
      if (void* handle = dlopen(file, RTLD_NOW)) return {handle, file};
    }
    throw Error("no BLAS was found: OpenBLAS, MKL, BLIS or libblas.so.3");
  }();
  return loaded;
}

char* matrix_of(const TensorView& tensor, const Stored& stored, std::int64_t batch) {
  return static_cast<char*>(tensor.data()) + batch * stored.batch_stride * size_of(stored.dtype);
}

}  // namespace

std::string BlasProduct::library_name() {
  const char* (*core_name)() = nullptr;
  if (!runtime::resolve(library().handle, "openblas_get_corename", core_name)) return library().file;
  return fmt::format("OpenBLAS ({})", core_name());
}

BlasProduct::BlasProduct(const Product& product) : product_(product), form_(product) {
  const std::map<DType, const char*> names = {{f32, "sgemm_"}, {f64, "dgemm_"}, {cf32, "cgemm_"}, {cf64, "zgemm_"}};
  const DType type = product.d.dtype();
  if (product.a.dtype() != type || product.b.dtype() != type || !names.contains(type) ||
      !runtime::resolve(library().handle, names.at(type), gemm_)) {
    throw Unsupported("a BLAS needs all matrices to be f32, f64, cf32 or cf64");
  }
  if (std::max({form_.left.pitch, form_.right.pitch, form_.result.pitch, form_.result.columns, form_.depth()}) >
      INT32_MAX) {
    throw Unsupported("a BLAS counts in 32 bits");
  }
}

void BlasProduct::run() const {
  const auto& [d, a, b, c, alpha, beta, allow_tf32] = product_;
  const auto& [is_swapped, left, right, result, batches] = form_;
  const auto narrow = [](auto... sizes) { return std::array{static_cast<int>(sizes)...}; };
  const auto [m, n, k] = narrow(result.rows, result.columns, form_.depth());
  const auto [left_pitch, right_pitch, pitch] = narrow(left.pitch, right.pitch, result.pitch);
  const Scalar own_alpha = scalar_of(d.dtype(), alpha);
  const Scalar own_beta = scalar_of(d.dtype(), beta);
  for (std::int64_t batch = 0; batch < batches; ++batch) {
    char* const out = matrix_of(d, result, batch);
    if (c && beta != 0.0) {
      std::memmove(out, matrix_of(*c, result, batch), ((n - 1) * result.pitch + m) * size_of(d.dtype()));
    }
    gemm_(left.is_transposed ? "T" : "N", right.is_transposed ? "T" : "N", &m, &n, &k, &own_alpha,
          matrix_of(is_swapped ? b : a, left, batch), &left_pitch, matrix_of(is_swapped ? a : b, right, batch),
          &right_pitch, &own_beta, out, &pitch, 1, 1);
  }
}

}  // namespace tw::measure
