// The index space that a map or a reduction walks, and each operand's strides over it.
#pragma once

#include "ops/expression.hpp"

namespace tw::ops {

/// A tensor's, and one that a reduction adds if they are all kept or all reduced.
inline constexpr int kMaxAxes = Dims::kMaxRank + 1;
template <class T>
using PerAxis = std::array<T, kMaxAxes>;

enum class Role : std::uint8_t {
  Unread,  ///< An input that no expression names.
  Number,
  Input,
  Index,  ///< No memory: the offset itself is the value.
  Output,
  Accumulated,
};

/// What an output gets: an expression of the inputs, or else Tile-C over the kernel's variables.
struct Formula {
  const Expression* expression = nullptr;
  std::string_view text;
};

/// An operand of the kernel. It refers to the caller's tensor or number.
struct Port {
  Role role = Role::Input;
  DType dtype = f32;
  const TensorView* tensor = nullptr;
  const Constant* number = nullptr;
  Formula formula;
  std::int64_t offset = 0;  ///< From the tensor's first element to that at the origin.
  PerAxis<std::int64_t> strides{};

  bool is_output() const { return role >= Role::Output; }
  /// The address of the element at the origin, in elements.
  std::int64_t origin() const;
};

struct Axis {
  std::int64_t extent = 1;
  bool is_reduced = false;
};

class Space {
 public:
  /// The axes are numbered from the shape's last.
  explicit Space(const Dims& shape);

  /// `name` is for the error if the tensor does not broadcast to the shape.
  Port& add(Role role, const TensorView& tensor, std::string_view name);
  /// Adds all of an expression's inputs, in order.
  void add_inputs(const Stream& stream, std::span<const NamedOperand> inputs, const std::vector<bool>& reads);

  /// Drops axes of extent 1, orders the others by the strides of the port `leader`, the smallest first, and joins
  /// those that every port walks as one.
  void simplify(int leader);
  /// Moves an axis to an earlier place.
  void move_axis(int from, int to);
  /// Appends an axis of extent 1.
  void add_axis(bool is_reduced);

  /// Whether an output's bytes are interleaved with, or the same as, another tensor's.
  bool has_aliases() const;

  int rank = 0;
  PerAxis<Axis> axes{};
  std::vector<Port> ports;

 private:
  std::int64_t pace(int axis, int leader) const;
  bool continues(int inner, int outer) const;
  void remove_axis(int axis);

  Dims shape_;
};

void require_real(const TensorView& tensor, std::string_view name);

/// The inputs as `compile_expression` takes them. They must be real.
std::vector<ExpressionInput> expression_inputs(std::span<const NamedOperand> inputs);

/// The shape to which the tensors among them broadcast.
Dims broadcast_shape(std::span<const NamedOperand> inputs);

}  // namespace tw::ops
