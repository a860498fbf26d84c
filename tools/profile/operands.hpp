// The memory of a problem: on the device, in rotating copies, and on the host for the reference.
#pragma once

#include <functional>

#include "tilewright/tensor.hpp"

namespace tw::profile {

using Views = std::vector<TensorView>;

struct Buffer {
  std::string name;
  DType dtype = f32;
  Dims shape;
  /// Queues the setting of an input. An output has none, and starts as a pattern that no result should be.
  std::function<void(const Stream&, const TensorView&)> initialize;
  std::vector<int> order;  ///< The axes from the slowest to the fastest. None means row-major order.

  /// Its elements, as a real number, which cannot overflow.
  double size() const;
};

/// A copy of a dense tensor.
class HostTensor {
 public:
  HostTensor(const Stream& stream, const TensorView& tensor);

  const TensorView& view() const { return view_; }
  DType dtype() const { return view_.dtype(); }
  const Dims& shape() const { return view_.shape(); }
  const Dims& strides() const { return view_.strides(); }

  /// In elements. Coordinates that are left out at the end are 0.
  std::int64_t offset(std::initializer_list<std::int64_t> coordinates) const;
  /// Of a complex tensor, `offset` counts parts here, two to an element.
  double operator[](std::int64_t offset) const;
  double at(std::initializer_list<std::int64_t> coordinates) const { return (*this)[offset(coordinates)]; }
  /// `size` elements, `step` apart.
  std::vector<double> line(std::int64_t first, std::int64_t step, std::int64_t size) const;

 private:
  Tensor memory_;
  TensorView view_;
};

using HostTensors = std::vector<HostTensor>;

/// Where buffers could lie, with no memory behind them: enough to plan and compile.
Views imagined_views(Device device, const std::vector<Buffer>& buffers);

/// The memory that one copy of them takes.
double bytes_of(const std::vector<Buffer>& buffers);

class Operands {
 public:
  /// Queues the setting of the first copy. Without `initializes` the inputs are zeros.
  Operands(const Stream& stream, const std::vector<Buffer>& buffers, int copies, bool initializes);

  /// Queues the setting of the others from the first.
  void replicate() const;

  int copies() const { return copies_; }
  Views views(int copy) const;

  /// Of the first copy, as are the next two.
  HostTensors download() const;
  void spoil_outputs() const;
  /// The first element of an output, in memory order, that is still as `spoil_outputs` left it.
  static std::optional<std::int64_t> first_unwritten(const HostTensor& output);

 private:
  Stream stream_;
  const std::vector<Buffer>& buffers_;
  int copies_;
  std::int64_t bytes_;
  Tensor memory_;
};

}  // namespace tw::profile
