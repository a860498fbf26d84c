#include "profile/operands.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/access.hpp"
#include "support/report.hpp"

namespace tw::profile {
namespace {

constexpr double kAlignment = 256;
constexpr double kMaxBytes = 0x1p46;

double bytes_of(const Buffer& buffer) {
  return std::ceil(buffer.size() * size_of(buffer.dtype) / kAlignment) * kAlignment;
}

std::int64_t checked_bytes(double bytes) {
  if (bytes > kMaxBytes) refuse("the operands would take {:.3g} bytes", bytes);
  return static_cast<std::int64_t>(bytes);
}

Dims strides_of(const Buffer& buffer) {
  std::vector<std::int64_t> strides(buffer.shape.rank());
  std::int64_t next = 1;
  for (int place = buffer.shape.rank() - 1; place >= 0; --place) {
    const int axis = buffer.order.empty() ? place : buffer.order[place];
    strides[axis] = next;
    next *= buffer.shape[axis];
  }
  return strides;
}

Views views_at(Device device, std::uintptr_t address, const std::vector<Buffer>& buffers) {
  Views views;
  for (const Buffer& buffer : buffers) {
    const std::int64_t bytes = checked_bytes(bytes_of(buffer));
    views.emplace_back(device, reinterpret_cast<void*>(address), buffer.dtype, buffer.shape, strides_of(buffer));
    address += bytes;
  }
  return views;
}

/// All bits set is a NaN in every float type, though not the one that arithmetic makes.
std::uint8_t spoiling_byte(DType type) { return is_float(real_type_of(type)) ? 0xFF : 0xA5; }

template <class Word>
std::optional<std::int64_t> find_word(const TensorView& tensor, std::uint8_t byte) {
  const auto* first = static_cast<const Word*>(tensor.data());
  const Word* end = first + tensor.size() * size_of(tensor.dtype()) / sizeof(Word);
  const Word* found = std::find(first, end, static_cast<Word>(0x0101010101010101 * std::uint64_t{byte}));
  return found != end ? std::optional(found - first) : std::nullopt;
}

}  // namespace

double Buffer::size() const { return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies()); }

HostTensor::HostTensor(const Stream& stream, const TensorView& tensor)
    : memory_(Tensor::empty(Device::cpu(), u8, {tensor.size() * size_of(tensor.dtype())})),
      view_(Device::cpu(), memory_.data(), tensor.dtype(), tensor.shape(), tensor.strides()) {
  TensorView(tensor.device(), tensor.data(), u8, memory_.shape()).read(stream, memory_.data(), memory_.size());
}

std::int64_t HostTensor::offset(std::initializer_list<std::int64_t> coordinates) const {
  return std::inner_product(coordinates.begin(), coordinates.end(), strides().begin(), std::int64_t{0});
}

double HostTensor::operator[](std::int64_t offset) const {
  const DType part = real_type_of(dtype());
  return to_double(part, read_scalar(part, static_cast<const char*>(view_.data()) + offset * size_of(part)));
}

std::vector<double> HostTensor::line(std::int64_t first, std::int64_t step, std::int64_t size) const {
  std::vector<double> values(size);
  for (std::int64_t i = 0; i < size; ++i) values[i] = (*this)[first + i * step];
  return values;
}

Views imagined_views(Device device, const std::vector<Buffer>& buffers) { return views_at(device, 1 << 20, buffers); }

double bytes_of(const std::vector<Buffer>& buffers) {
  double bytes = 0;
  for (const Buffer& buffer : buffers) bytes += bytes_of(buffer);
  return bytes;
}

Operands::Operands(const Stream& stream, const std::vector<Buffer>& buffers, int copies, bool initializes)
    : stream_(stream),
      buffers_(buffers),
      copies_(copies),
      bytes_(checked_bytes(bytes_of(buffers))),
      memory_(Tensor::empty(stream, u8, {checked_bytes(bytes_of(buffers) * copies)})) {
  if (!initializes && bytes_ > 0) runtime::backend_of(stream).set_bytes(stream.native(), memory_.data(), 0, bytes_);
  const Views first = views(0);
  for (std::size_t index = 0; index < buffers.size(); ++index) {
    if (initializes && buffers[index].initialize && first[index].size() > 0)
      buffers[index].initialize(stream, first[index]);
  }
  spoil_outputs();
}

void Operands::replicate() const {
  char* const start = static_cast<char*>(memory_.data());
  for (std::int64_t made = 1; made < copies_ && bytes_ > 0; made *= 2) {
    runtime::backend_of(stream_).copy(stream_.native(), start + made * bytes_, start,
                                      std::min(made, copies_ - made) * bytes_);
  }
}

Views Operands::views(int copy) const {
  return views_at(stream_.device(), reinterpret_cast<std::uintptr_t>(memory_.data()) + copy * bytes_, buffers_);
}

HostTensors Operands::download() const {
  HostTensors tensors;
  for (const TensorView& view : views(0)) tensors.emplace_back(stream_, view);
  return tensors;
}

void Operands::spoil_outputs() const {
  const Views first = views(0);
  for (std::size_t index = 0; index < buffers_.size(); ++index) {
    const TensorView& view = first[index];
    if (buffers_[index].initialize || view.size() == 0) continue;
    runtime::backend_of(stream_).set_bytes(stream_.native(), view.data(), spoiling_byte(view.dtype()),
                                           view.size() * size_of(view.dtype()));
  }
}

std::optional<std::int64_t> Operands::first_unwritten(const HostTensor& output) {
  const DType part = real_type_of(output.dtype());
  const std::uint8_t byte = spoiling_byte(part);
  // A narrow integer has no value to spare.
  if (size_of(part) < 4 && !is_float(part)) return std::nullopt;
  switch (size_of(part)) {
    case 1: return find_word<std::uint8_t>(output.view(), byte);
    case 2: return find_word<std::uint16_t>(output.view(), byte);
    case 4: return find_word<std::uint32_t>(output.view(), byte);
    default: return find_word<std::uint64_t>(output.view(), byte);
  }
}

}  // namespace tw::profile
