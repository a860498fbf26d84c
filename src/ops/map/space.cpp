#include "ops/map/space.hpp"

#include <algorithm>

#include "ops/views.hpp"
#include "runtime/access.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw::ops {

std::int64_t Port::origin() const {
  return static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(tensor->data()) / size_of(dtype)) + offset;
}

Space::Space(const Dims& shape) : rank(shape.rank()), shape_(shape) {
  constexpr int kUsualPorts = 6;
  ports.reserve(kUsualPorts);
  for (int axis = 0; axis < rank; ++axis) axes[axis].extent = shape[rank - 1 - axis];
}

Port& Space::add(Role role, const TensorView& tensor, std::string_view name) {
  require_real(tensor, name);
  const Dims strides = tensor.shape() == shape_ ? tensor.strides() : broadcast_to(tensor, shape_, name).strides();
  Port& port = ports.emplace_back(Port{.role = role, .dtype = tensor.dtype(), .tensor = &tensor});
  std::reverse_copy(strides.begin(), strides.end(), port.strides.begin());
  return port;
}

void Space::add_inputs(const Stream& stream, std::span<const NamedOperand> inputs, const std::vector<bool>& reads) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto& [name, value] = inputs[i];
    if (const TensorView* tensor = value.tensor()) {
      require_device(stream, *tensor, name);
      add(Role::Input, *tensor, name);
    } else {
      ports.push_back({.role = Role::Number, .dtype = expression_input(inputs[i]).dtype, .number = value.number()});
    }
    if (!reads[i]) ports.back() = {.role = Role::Unread, .dtype = ports.back().dtype};
  }
}

/// The leader's stride, or where it is broadcast, that of the first input that is not.
std::int64_t Space::pace(int axis, int leader) const {
  if (ports[leader].strides[axis] != 0) return ports[leader].strides[axis];
  for (const Port& port : ports) {
    if (port.role == Role::Input && port.strides[axis] != 0) return port.strides[axis];
  }
  return INT64_MAX;
}

bool Space::continues(int inner, int outer) const {
  return axes[inner].is_reduced == axes[outer].is_reduced &&
         std::all_of(ports.begin(), ports.end(),
                     [&](const Port& port) { return port.strides[outer] == port.strides[inner] * axes[inner].extent; });
}

void Space::remove_axis(int axis) {
  std::shift_left(axes.begin() + axis, axes.begin() + rank, 1);
  for (Port& port : ports) std::shift_left(port.strides.begin() + axis, port.strides.begin() + rank, 1);
  --rank;
}

void Space::move_axis(int from, int to) {
  const auto rotate = [&](auto& items) { std::rotate(&items[to], &items[from], &items[from] + 1); };
  rotate(axes);
  for (Port& port : ports) rotate(port.strides);
}

void Space::add_axis(bool is_reduced) {
  axes[rank] = {1, is_reduced};
  for (Port& port : ports) port.strides[rank] = 0;
  ++rank;
}

void Space::simplify(int leader) {
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (axes[axis].extent == 1) {
      remove_axis(axis);
    } else if (pace(axis, leader) < 0) {
      for (Port& port : ports) {
        port.offset += port.strides[axis] * (axes[axis].extent - 1);
        port.strides[axis] = -port.strides[axis];
      }
    }
  }
  for (int axis = 1; axis < rank; ++axis) {
    int place = axis;
    while (place > 0 && pace(axis, leader) < pace(place - 1, leader)) --place;
    move_axis(axis, place);
  }
  for (int axis = rank - 1; axis > 0; --axis) {
    if (!continues(axis - 1, axis)) continue;
    axes[axis - 1].extent *= axes[axis].extent;
    remove_axis(axis);
  }
}

bool Space::has_aliases() const {
  using runtime::Access;
  for (const Port& output : ports) {
    if (!output.is_output()) continue;
    const Arg written(*output.tensor);
    for (const Port& other : ports) {
      if (&other == &output || other.tensor == nullptr) continue;
      const Arg reached(*other.tensor);
      if (Access::first_byte(written) < Access::end_byte(reached) &&
          Access::first_byte(reached) < Access::end_byte(written)) {
        return true;
      }
    }
  }
  return false;
}

void require_real(const TensorView& tensor, std::string_view name) {
  if (!is_complex(tensor.dtype())) return;
  refuse("'{}' has the type {}, but this operator takes no complex numbers", name, name_of(tensor.dtype()));
}

std::vector<ExpressionInput> expression_inputs(std::span<const NamedOperand> inputs) {
  const auto has_axes = [](const NamedOperand& input) {
    return input.value.tensor() != nullptr && input.value.tensor()->shape().rank() > 0;
  };
  std::vector<ExpressionInput> described;
  described.reserve(inputs.size());
  for (const NamedOperand& input : inputs) {
    described.push_back(expression_input(input));
    if (input.value.tensor() == nullptr) continue;
    require_real(*input.value.tensor(), input.name);
    described.back().is_scalar = !has_axes(input) && std::ranges::any_of(inputs, has_axes);
  }
  return described;
}

Dims broadcast_shape(std::span<const NamedOperand> inputs) {
  Dims shape;
  for (const auto& [name, value] : inputs) {
    if (const TensorView* tensor = value.tensor()) shape = broadcast_shape(shape, tensor->shape(), name);
  }
  return shape;
}

}  // namespace tw::ops
