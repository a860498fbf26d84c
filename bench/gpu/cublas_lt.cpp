#include "gpu/cublas_lt.hpp"

#include <fmt/core.h>

#include "runtime/gpu/library.hpp"
#include "tilewright/error.hpp"

namespace tw::bench {
namespace {

// From cublasLt.h and the headers that it includes.
constexpr int kF32 = 0;
constexpr int kBf16 = 14;
constexpr int kComputeF32 = 68;
constexpr int kAttributeTransposeFirst = 3;
constexpr int kTranspose = 1;
constexpr int kPreferenceWorkspaceBytes = 1;

constexpr std::int64_t kWorkspaceBytes = 64 << 20;

void* library() {
  static void* const loaded = []() -> void* {
    for (const std::string folder : {"", "/usr/local/cuda/lib64/", "/usr/local/cuda/lib/"}) {
      for (const char* name : {"libcublasLt.so.13", "libcublasLt.so.12"}) {
        if (void* found = dlopen((folder + name).c_str(), RTLD_LAZY)) return found;
      }
    }
    throw Error("libcublasLt was not found; put its folder in LD_LIBRARY_PATH");
  }();
  return loaded;
}

template <class... Args>
auto* function(const char* name) {
  int (*found)(Args...) = nullptr;
  if (!runtime::resolve(library(), name, found)) throw Error(fmt::format("cuBLASLt has no {}", name));
  return found;
}

void check(int status, const char* name) {
  if (status != 0) throw Error(fmt::format("{} failed with status {}", name, status));
}

/// The arguments' types are taken for the parameters', so they must be exact.
template <class... Args>
void call(const char* name, Args... args) {
  check(function<Args...>(name)(args...), name);
}

/// Calls cublasLt<kind>Create, and in the end cublasLt<kind>Destroy.
template <class... Args>
std::shared_ptr<void> create(const std::string& kind, Args... args) {
  void* object = nullptr;
  call(("cublasLt" + kind + "Create").c_str(), &object, args...);
  return {object, function<void*>(("cublasLt" + kind + "Destroy").c_str())};
}

void* handle() {
  static const auto* shared = new std::shared_ptr<void>(create(""));
  return shared->get();
}

std::shared_ptr<void> column_major(std::int64_t rows, std::int64_t columns) {
  return create("MatrixLayout", kBf16, rows, columns, rows);
}

}  // namespace

// cuBLAS thinks in columns, so it is asked for the transpose of c: that of b times that of a.
CublasProduct::CublasProduct(const Stream& stream, const Product& product)
    : stream_(stream),
      workspace_(Tensor::empty(stream, u8, {kWorkspaceBytes})),
      operation_(create("MatmulDesc", kComputeF32, kF32)),
      a_layout_(column_major(product.k, product.m)),
      b_layout_(product.b_by_columns ? column_major(product.k, product.n) : column_major(product.n, product.k)),
      c_layout_(column_major(product.n, product.m)) {
  if (product.b_by_columns) {
    call("cublasLtMatmulDescSetAttribute", operation_.get(), kAttributeTransposeFirst, &kTranspose, sizeof kTranspose);
  }
  const std::shared_ptr<void> preference = create("MatmulPreference");
  call("cublasLtMatmulPreferenceSetAttribute", preference.get(), kPreferenceWorkspaceBytes, &kWorkspaceBytes,
       sizeof kWorkspaceBytes);
  int found = 0;
  call("cublasLtMatmulAlgoGetHeuristic", handle(), operation_.get(), b_layout_.get(), a_layout_.get(), c_layout_.get(),
       c_layout_.get(), preference.get(), 1, &choice_, &found);
  if (found == 0) throw Error("cuBLASLt has no kernel for this product");
}

void CublasProduct::run(const TensorView& c, const TensorView& a, const TensorView& b) const {
  const float alpha = 1;
  const float beta = 0;
  call("cublasLtMatmul", handle(), operation_.get(), &alpha, b.data(), b_layout_.get(), a.data(), a_layout_.get(),
       &beta, c.data(), c_layout_.get(), c.data(), c_layout_.get(), &choice_.algorithm, workspace_.data(),
       kWorkspaceBytes, stream_.native());
}

}  // namespace tw::bench
