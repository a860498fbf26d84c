#include "measure/cublas_lt.hpp"

#include <fmt/core.h>

#include <map>

#include "runtime/gpu/library.hpp"
#include "support/dtype.hpp"

namespace tw::measure {
namespace {

// From cublasLt.h and the headers that it includes.
constexpr int kComputeF32 = 68;
constexpr int kComputeF64 = 70;
constexpr int kComputeI32 = 72;
constexpr int kComputeTf32 = 77;
constexpr int kAttributeTransposeFirst = 3;
constexpr int kAttributeTransposeSecond = 4;
constexpr int kLayoutBatchCount = 5;
constexpr int kLayoutBatchStride = 6;
constexpr int kTranspose = 1;
constexpr int kPreferenceWorkspaceBytes = 1;
constexpr int kPreferenceAlignments = 5;  ///< That of A. Those of B, C and D follow.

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

void* workspace(const Stream& stream) {
  static const auto* memory = new Tensor(Tensor::empty(stream.device(), u8, {kWorkspaceBytes}));
  return memory->data();
}

/// Calls cublasLt<kind>SetAttribute.
template <class Value>
void set(const std::string& kind, const std::shared_ptr<void>& object, int attribute, const Value& value) {
  call(("cublasLt" + kind + "SetAttribute").c_str(), object.get(), attribute, &value, sizeof value);
}

/// Its cudaDataType.
int code_of(DType type) {
  static const std::map<DType, int> codes = {{f32, 0}, {f64, 1},  {f16, 2},   {i8, 3},    {cf32, 4}, {cf64, 5},
                                             {u8, 8},  {i32, 10}, {bf16, 14}, {e4m3, 28}, {e5m2, 29}};
  if (!codes.contains(type)) throw Unsupported(fmt::format("cuBLASLt has no {}", name_of(type)));
  return codes.at(type);
}

int compute_code_of(const Product& product) {
  const DType type = real_type_of(product.a.dtype());
  if (type == f64) return kComputeF64;
  if (is_integer(type) && is_integer(product.d.dtype())) return kComputeI32;
  return type == f32 && product.allow_tf32 ? kComputeTf32 : kComputeF32;
}

/// That of alpha and beta.
DType scale_type_of(DType result) { return is_complex(result) || result == f64 || result == i32 ? result : f32; }

std::shared_ptr<void> layout_of(const Stored& matrix, std::int64_t batches) {
  std::shared_ptr<void> layout =
      create("MatrixLayout", code_of(matrix.dtype), matrix.rows, matrix.columns, matrix.pitch);
  if (batches == 1) return layout;
  set("MatrixLayout", layout, kLayoutBatchCount, static_cast<std::int32_t>(batches));
  set("MatrixLayout", layout, kLayoutBatchStride, matrix.batch_stride);
  return layout;
}

/// The power of two, up to 256, that divides the address of every matrix of the batch.
std::uint32_t alignment_of(const TensorView& tensor, const Stored& matrix) {
  const std::uintptr_t bits =
      reinterpret_cast<std::uintptr_t>(tensor.data()) | matrix.batch_stride * size_of(matrix.dtype) | 256;
  return bits & -bits;
}

}  // namespace

std::string CublasProduct::library_name() {
  // The values of libraryPropertyType.
  std::array<int, 3> parts{};
  for (int part = 0; part < 3; ++part) call("cublasLtGetProperty", part, &parts[part]);
  return fmt::format("cuBLASLt {}.{}.{}", parts[0], parts[1], parts[2]);
}

CublasProduct::CublasProduct(const Stream& stream, const Product& product)
    : stream_(stream),
      product_(product),
      form_(product),
      left_(layout_of(form_.left, form_.batches)),
      right_(layout_of(form_.right, form_.batches)),
      result_(layout_of(form_.result, form_.batches)) {
  const DType scale = scale_type_of(product.d.dtype());
  const auto is_whole = [](std::complex<double> value) { return value == std::round(value.real()); };
  if (scale == i32 && !(is_whole(product.alpha) && is_whole(product.beta))) {
    throw Unsupported("cuBLASLt scales an integer product only by whole numbers");
  }
  alpha_ = scalar_of(scale, product.alpha);
  beta_ = scalar_of(scale, product.beta);
  operation_ = create("MatmulDesc", compute_code_of(product), code_of(scale));
  if (form_.left.is_transposed) set("MatmulDesc", operation_, kAttributeTransposeFirst, kTranspose);
  if (form_.right.is_transposed) set("MatmulDesc", operation_, kAttributeTransposeSecond, kTranspose);
  choose();
  workspace(stream);  // Not first while a graph is captured.
}

void CublasProduct::choose() {
  const std::shared_ptr<void> preference = create("MatmulPreference");
  set("MatmulPreference", preference, kPreferenceWorkspaceBytes, kWorkspaceBytes);
  int attribute = kPreferenceAlignments;
  for (const std::uint32_t alignment :
       {alignment_of(form_.is_swapped ? product_.b : product_.a, form_.left),
        alignment_of(form_.is_swapped ? product_.a : product_.b, form_.right),
        alignment_of(product_.c.value_or(product_.d), form_.result), alignment_of(product_.d, form_.result)}) {
    set("MatmulPreference", preference, attribute++, alignment);
  }
  const auto ask =
      function<void*, void*, void*, void*, void*, void*, void*, int, Choice*, int*>("cublasLtMatmulAlgoGetHeuristic");
  int found = 0;
  const int status = ask(handle(), operation_.get(), left_.get(), right_.get(), result_.get(), result_.get(),
                         preference.get(), 1, &choice_, &found);
  if (status != 0 || found == 0) throw Unsupported("cuBLASLt has no kernel for this product");
}

void CublasProduct::run(const TensorView& d, const TensorView& a, const TensorView& b,
                        const std::optional<TensorView>& c) const {
  call("cublasLtMatmul", handle(), operation_.get(), &alpha_, (form_.is_swapped ? b : a).data(), left_.get(),
       (form_.is_swapped ? a : b).data(), right_.get(), &beta_, (c ? *c : d).data(), result_.get(), d.data(),
       result_.get(), &choice_.algorithm, workspace(stream_), kWorkspaceBytes, stream_.native());
}

}  // namespace tw::measure
