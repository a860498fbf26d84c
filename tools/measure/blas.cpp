#include "measure/blas.hpp"

#include <fmt/core.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <map>

#include "cpu/isa.hpp"
#include "runtime/gpu/library.hpp"
#include "support/text.hpp"

namespace tw::measure {
namespace {

void* library() {
  static void* const loaded = [] {
    // OpenBLAS must choose its own kernels and block sizes, and its idle threads must stop spinning before our turn.
    unsetenv("OPENBLAS_CORETYPE");
    unsetenv("OPENBLAS_L2_SIZE");
    // Where we are held to AVX2, so is it.
    const cpu::Isa isa = cpu::host_isa();
    if (isa.has(cpu::Feature::Avx2) && !isa.has(cpu::Feature::Avx512)) setenv("OPENBLAS_CORETYPE", "Haswell", 1);
    setenv("OPENBLAS_THREAD_TIMEOUT", "24", 1);
    setenv("OPENBLAS_NUM_THREADS", std::to_string(Device::cpu().multiprocessors()).c_str(), 1);
    for (const char* file : {"libopenblas.so.0", "libmkl_rt.so.2", "libblis.so.4", "libblas.so.3"}) {
      if (void* handle = dlopen(file, RTLD_NOW)) return handle;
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
  void* const handle = library();
  const char* (*version)() = nullptr;
  const char* (*core_name)() = nullptr;
  if (runtime::resolve(handle, "openblas_get_config", version) &&
      runtime::resolve(handle, "openblas_get_corename", core_name)) {
    // "OpenBLAS 0.3.21", and then how it was built.
    const std::string_view config = version();
    return fmt::format("{} ({})", config.substr(0, config.find(' ', config.find(' ') + 1)), core_name());
  }
  if (runtime::resolve(handle, "bli_info_get_version_str", version)) return fmt::format("BLIS {}", version());
  if (void (*describe)(char*, int) = nullptr; runtime::resolve(handle, "MKL_Get_Version_String", describe)) {
    std::array<char, 256> text{};
    describe(text.data(), text.size() - 1);
    return std::string(trimmed(text.data()));
  }

  // Netlib's has no call that tells its version, but its file is named for that. So is that of ATLAS.
  link_map* map = nullptr;
  if (dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) throw Error(dlerror());
  const std::filesystem::path path = std::filesystem::canonical(map->l_name);
  const std::string file = path.filename();
  if (!file.starts_with("libblas.so.3."))
    return fmt::format("an unknown BLAS, perhaps unoptimized ({})", path.string());
  const bool is_atlas = dlsym(handle, "ATL_buildinfo") != nullptr || dlsym(handle, "ATL_sgemm") != nullptr;
  return fmt::format("{} {}", is_atlas ? "ATLAS" : "the unoptimized reference BLAS", file.substr(file.find('3')));
}

BlasProduct::BlasProduct(const Product& product) : product_(product), form_(product) {
  const std::map<DType, const char*> names = {{f32, "sgemm_"}, {f64, "dgemm_"}, {cf32, "cgemm_"}, {cf64, "zgemm_"}};
  const DType type = product.d.dtype();
  if (product.a.dtype() != type || product.b.dtype() != type || !names.contains(type) ||
      !runtime::resolve(library(), names.at(type), gemm_)) {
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
