#include "tilewright/tensor.hpp"

#include <algorithm>

#include "runtime/access.hpp"
#include "runtime/devices/memory.hpp"
#include "runtime/devices/views.hpp"
#include "runtime/plans/recorder.hpp"
#include "runtime/serving/warm_up.hpp"
#include "support/report.hpp"

namespace tw {

using runtime::backend_of;

namespace {

/// Far above any memory, and low enough that sums over all axes cannot overflow.
constexpr std::int64_t kMaxBytes = std::int64_t{1} << 56;

std::int64_t checked_product(std::int64_t a, std::int64_t b, const Dims& shape) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product) || product > kMaxBytes || product < -kMaxBytes) {
    refuse("a tensor of shape [{}] is too large", join(shape));
  }
  return product;
}

Dims row_major_strides(const Dims& shape) {
  std::array<std::int64_t, Dims::kMaxRank> strides{};
  std::int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride = checked_product(stride, std::max<std::int64_t>(shape[axis], 1), shape);
  }
  return std::span<const std::int64_t>(strides.data(), shape.rank());
}

void copy_whole(const Stream& stream, const TensorView& tensor, void* to, const void* from, std::size_t bytes) {
  if (backend_of(stream).traits.memory != backend_of(tensor.device()).traits.memory) {
    refuse("the tensor is on {}, but the stream is on {}", tensor.device().name(), stream.device().name());
  }
  if (!tensor.is_contiguous()) {
    refuse("only a contiguous tensor can be copied; this has shape {} and strides {}", to_string(tensor.shape()),
           to_string(tensor.strides()));
  }
  if (bytes != bytes_of(tensor)) refuse("the tensor holds {} bytes, not {}", bytes_of(tensor), bytes);
  runtime::refuse_if_recording("reading or writing a tensor from the host");
  if (runtime::this_thread.has_stand_ins) refuse("a plan's work cannot read or write a tensor from the host");
  if (bytes == 0) return;
  backend_of(stream).copy(stream.native(), to, from, bytes);
  stream.synchronize();
}

}  // namespace

Dims::Dims(std::span<const std::int64_t> values) : rank_(static_cast<int>(values.size())) {
  if (values.size() > kMaxRank) refuse("a tensor has at most {} axes, not {}", kMaxRank, values.size());
  std::copy(values.begin(), values.end(), values_.begin());
}

TensorView::TensorView(Device device, void* data, DType dtype, const Dims& shape)
    : TensorView(device, data, dtype, shape, row_major_strides(shape)) {}

TensorView::TensorView(Device device, void* data, DType dtype, const Dims& shape, const Dims& strides,
                       std::shared_ptr<const void> owner)
    : device_(device), data_(data), dtype_(dtype), shape_(shape), strides_(strides), owner_(std::move(owner)) {
  if (shape.rank() != strides.rank()) refuse("the shape [{}] has the strides [{}]", join(shape), join(strides));
  for (const std::int64_t extent : shape) {
    if (extent < 0) refuse("the shape [{}] has a negative extent", join(shape));
    size_ = checked_product(size_, extent, shape);
  }
  if (size_ == 0) return;
  first_byte_ = reinterpret_cast<std::uintptr_t>(data);
  end_byte_ = first_byte_ + size_of(dtype);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::int64_t reach = checked_product(shape[axis] - 1, strides[axis], shape) * size_of(dtype);
    (reach < 0 ? first_byte_ : end_byte_) += reach;
  }
}

bool TensorView::is_contiguous() const {
  const Dims dense = row_major_strides(shape_);
  for (int axis = 0; axis < shape_.rank(); ++axis) {
    if (size_ > 0 && shape_[axis] > 1 && strides_[axis] != dense[axis]) return false;
  }
  return true;
}

void TensorView::read(const Stream& stream, void* host, std::size_t bytes) const {
  copy_whole(stream, *this, host, data_, bytes);
}

void TensorView::write(const Stream& stream, const void* host, std::size_t bytes) const {
  copy_whole(stream, *this, data_, host, bytes);
}

void TensorView::read_as(DType type, void* host) const {
  if (type != dtype_ && type != f64) refuse("a tensor of {} cannot be read as {}", name_of(dtype_), name_of(type));
  read(device_, host, bytes_of(*this));
  if (type == dtype_) return;
  // Widening from the end never overwrites an element that has yet to be read.
  for (std::int64_t i = size_ - 1; i >= 0; --i) {
    static_cast<double*>(host)[i] =
        to_double(dtype_, read_scalar(dtype_, static_cast<char*>(host) + i * size_of(dtype_)));
  }
}

Tensor Tensor::empty(const Stream& stream, DType dtype, const Dims& shape) {
  const TensorView dense(stream.device(), nullptr, dtype, shape);
  const std::shared_ptr<void> memory = runtime::obtain_memory(stream, bytes_of(dense));
  if (memory == nullptr || !runtime::is_warming_up()) {
    return Tensor({stream.device(), memory.get(), dtype, shape, dense.strides(), memory});
  }
  // The kernel that would write it does not run, but the host code that reads it does.
  backend_of(stream).set_bytes(stream.native(), memory.get(), 0, bytes_of(dense));
  return Tensor({stream.device(), memory.get(), dtype, shape, dense.strides(), runtime::owner_for_warm_up(memory)});
}

Tensor Tensor::zeros(const Stream& stream, DType dtype, const Dims& shape) {
  Tensor tensor = empty(stream, dtype, shape);
  runtime::queue_clear(stream, tensor);
  return tensor;
}

Tensor Tensor::pinned(Device device, DType dtype, const Dims& shape) {
  const TensorView dense(device.uses_host_memory() ? device : Device::cpu(), nullptr, dtype, shape);
  const std::shared_ptr<void> memory = dense.size() > 0 ? backend_of(device).allocate_pinned(bytes_of(dense)) : nullptr;
  if (dense.size() > 0 && memory == nullptr) {
    throw BackendError(fmt::format("the host cannot pin {} more bytes for {}", bytes_of(dense), device.name()));
  }
  return Tensor({dense.device(), memory.get(), dtype, shape, dense.strides(), memory});
}

void transfer(const Stream& stream, const TensorView& to, const TensorView& from) {
  for (const auto& [name, tensor] : {std::pair("to", &to), std::pair("from", &from)}) {
    if (!tensor->device().uses_host_memory() && tensor->device() != stream.device()) {
      refuse("'{}' is on {}, but the stream is on {}", name, tensor->device().name(), stream.device().name());
    }
    if (tensor->is_contiguous()) continue;
    refuse("'{}' must be contiguous, but has the shape {} and the strides {}", name, to_string(tensor->shape()),
           to_string(tensor->strides()));
  }
  if (to.dtype() != from.dtype() || to.size() != from.size()) {
    refuse("'to' has {} elements of {}, but 'from' has {} of {}", to.size(), name_of(to.dtype()), from.size(),
           name_of(from.dtype()));
  }
  using runtime::Access;
  if (Access::first_byte(to) < Access::end_byte(from) && Access::first_byte(from) < Access::end_byte(to)) {
    refuse("'to' is written, and must not overlap 'from'");
  }
  if (!runtime::is_warming_up() || runtime::is_made_in_this_warm_up(to.owner())) runtime::queue_copy(stream, to, from);
}

}  // namespace tw
