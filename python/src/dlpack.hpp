// The part of DLPack 1.3's binary interface that a consumer needs.
#pragma once

#include <cstdint>

namespace tw::python::dl {

enum class DeviceType : std::int32_t { Cpu = 1, Cuda = 2, PinnedHost = 3, CudaManaged = 13 };
enum class TypeCode : std::uint8_t {
  Int = 0,
  UInt = 1,
  Float = 2,
  BFloat = 4,
  Complex = 5,
  Bool = 6,
  E4M3 = 10,
  E5M2 = 12
};

inline constexpr std::uint32_t kMajorVersion = 1;
inline constexpr std::uint64_t kReadOnly = 1;
inline constexpr std::uint64_t kIsCopied = 2;

struct Version {
  std::uint32_t major;
  std::uint32_t minor;
};

struct DataType {
  TypeCode code;
  std::uint8_t bits;
  std::uint16_t lanes;
};

struct Tensor {
  void* data;
  DeviceType device_type;
  std::int32_t device_index;
  std::int32_t rank;
  DataType dtype;
  const std::int64_t* shape;
  const std::int64_t* strides;  ///< Before version 1.2, null stands for row-major order.
  std::uint64_t byte_offset;
};

/// What a capsule named "dltensor_versioned" holds. One named "dltensor" starts with its Tensor.
struct VersionedTensor {
  Version version;
  void* manager;
  void (*deleter)(VersionedTensor*);
  std::uint64_t flags;
  Tensor tensor;
};

/// What a type's `__dlpack_c_exchange_api__` holds. Its functions return 0, or set Python's error.
struct ExchangeApi {
  Version version;
  const ExchangeApi* older;
  void* allocate;
  void* export_owned;
  void* import_owned;
  /// Optional. The shape and strides last only until Python runs again.
  int (*describe)(void* object, Tensor* out);
  int (*current_stream)(DeviceType type, std::int32_t index, void** out);
};

}  // namespace tw::python::dl
