#include "cpu/dot_operands.hpp"

#include <algorithm>

#include "cpu/body.hpp"
#include "cpu/few_rows.hpp"

namespace tw::cpu {
namespace {

using namespace ir;
using analysis::Bound;
using analysis::Poly;

/// Rows that are further apart crowd into a few sets of the cache.
constexpr std::int64_t kWidestRowBytes = 2048;

int k_axis_of(const Op& dot, int side) { return dot.operands[side]->type.rank() - 1 - side; }

/// The limits from which on a tile is zero along `axis`.
std::vector<Poly> zero_limits(Kernel& kernel, const Value* tile, int axis) {
  analysis::Atom source = analysis::Atom::of(tile).before_shape_ops();
  while (const Op* cast = defined_by(source.value, Fn::Cast)) {
    source = analysis::Atom{cast->operands[0], source.axes}.before_shape_ops();
  }
  const Op* op = source.value->def;
  const bool is_masked = op != nullptr && (op->kind == OpKind::Load || op->is(Fn::Select));
  if (!is_masked || constant_bits(op->operands[2]) != Bits{0}) return {};
  std::vector<Poly> limits;
  for (const Bound& bound : kernel.analysis.mask(op->is(Fn::Select) ? op->operands[0] : mask_of(*op)).bounds) {
    if (bound.is_upper && bound.axis == source.own_axis(axis)) limits.push_back(bound.limit);
  }
  return limits;
}

/// The elements from one line to the next, if the access is to a matrix that is contiguous along `axis`, and is masked
/// only by bounds.
std::optional<Poly> pitch_of(const analysis::Access& access, int axis) {
  const Poly pitch = access.offset.stride(1 - axis).value_or(0);
  const Poly matrix = Poly(analysis::Atom::coordinate(1 - axis)) * pitch + Poly(analysis::Atom::coordinate(axis));
  const bool is_matrix = access.base.is_scalar() && access.offset == access.offset.uniform_part() + matrix;
  return is_matrix && access.mask.others.empty() ? std::optional(pitch) : std::nullopt;
}

/// The operation that gives `tile` the values of its operand, in another order or as wider integers.
const Op* relabelling_of(const Value* tile) {
  if (const Op* permute = defined_by(tile, OpKind::Permute)) return permute;
  const Op* cast = defined_by(tile, Fn::Cast);
  if (cast == nullptr) return nullptr;
  const DType from = cast->operands[0]->type.dtype;
  const DType to = tile->type.dtype;
  return is_integer(from) && (to == i16 || to == i32) && size_of(from) < size_of(to) ? cast : nullptr;
}

struct LoadedMatrix {
  Type type;
  analysis::Access access;
  int axis;  ///< Of the load, along which it is contiguous.
  Poly pitch;
  bool is_transposed;
};

std::optional<LoadedMatrix> loaded_matrix(Kernel& kernel, const Value* tile) {
  const auto is_inline = [&](const Value* value) { return kernel.schedule.placement(value) == Placement::Inline; };
  if (tile->type.rank() != 2) return std::nullopt;
  bool is_transposed = false;
  const Value* source = tile;
  for (const Op* op = nullptr; is_inline(source) && (op = relabelling_of(source)) != nullptr;
       source = op->operands[0]) {
    if (op->kind == OpKind::Permute && op->attrs.order[0] == 1) is_transposed = !is_transposed;
  }
  const Op* load = defined_by(source, OpKind::Load);
  if (load == nullptr || !is_inline(source) || source->type.dtype != narrowest_type(tile)) return std::nullopt;

  const analysis::Access access = kernel.analysis.access(*load, analysis::Reach::Certain);
  const int axis = access.offset.stride(1) == Poly(1) ? 1 : 0;
  const std::optional<Poly> pitch = pitch_of(access, axis);
  const auto ends_in_zeros = [&](const Bound& bound) {
    return bound.is_upper && constant_bits(load->operands[2]) == Bits{0};
  };
  if (!pitch || !std::ranges::all_of(access.mask.bounds, ends_in_zeros)) return std::nullopt;
  return LoadedMatrix{source->type, access, axis, *pitch, is_transposed};
}

}  // namespace

DType narrowest_type(const Value* tile) {
  const Value* source = tile;
  while (const Op* op = relabelling_of(source)) source = op->operands[0];
  return size_of(source->type.dtype) == 1 ? source->type.dtype : tile->type.dtype;
}

std::string at_most(Kernel& kernel, int whole, const std::vector<Poly>& limits) {
  Body body(kernel);
  Expr least{std::to_string(whole)};
  for (const Poly& limit : limits) least = body.apply({Fn::Min, i64, i64}, {body.evaluate(limit), least});
  if (!limits.empty()) least = body.apply({Fn::Max, i64, i64}, {least, {"0"}});
  kernel.code.append(body.row());
  return least.text;
}

std::optional<int> axis_in_memory(Kernel& kernel, const Value* tile) {
  const std::optional<LoadedMatrix> matrix = loaded_matrix(kernel, tile);
  return matrix ? std::optional(matrix->is_transposed ? 1 - matrix->axis : matrix->axis) : std::nullopt;
}

std::optional<Lines> lines_in_memory(Kernel& kernel, const Value* tile) {
  const std::optional<LoadedMatrix> matrix = loaded_matrix(kernel, tile);
  if (!matrix) return std::nullopt;
  const auto& [type, access, axis, pitch, is_transposed] = *matrix;
  std::array<std::vector<Poly>, 2> limits;
  for (const Bound& bound : access.mask.bounds) limits[bound.axis].push_back(bound.limit);
  const int size = size_of(type.dtype);
  Body body(kernel);
  Lines lines{.type = type.dtype,
              .axis = is_transposed ? 1 - axis : axis,
              .address = body.evaluate(Poly(access.base) + access.offset.uniform_part() * size).text,
              .pitch = body.evaluate(pitch * size).text,
              .longest = type.shape[axis]};
  kernel.code.append(body.row());
  lines.count = at_most(kernel, type.shape[1 - axis], limits[1 - axis]);
  lines.length = at_most(kernel, type.shape[axis], limits[axis]);
  return lines;
}

std::optional<Poly> nonzero_depth(Kernel& kernel, const Op& dot) {
  const Value* a = dot.operands[0];
  const Value* b = b_in_parts(dot);
  if (b != nullptr) {
    a = in_parts(a);
    if (a == nullptr || a->type.shape[1] != b->type.shape[1]) return std::nullopt;
  }
  const std::vector<Poly> of_a = zero_limits(kernel, a, a->type.rank() - 1);
  const std::vector<Poly> of_b =
      b != nullptr ? zero_limits(kernel, b, 2) : zero_limits(kernel, dot.operands[1], k_axis_of(dot, 1));
  const auto shared = std::find_first_of(of_a.begin(), of_a.end(), of_b.begin(), of_b.end());
  return shared == of_a.end() ? std::nullopt : std::optional(*shared);
}

std::optional<Buffer> operand_in_place(Kernel& kernel, const Op& dot, int side, DType type,
                                       const std::optional<Poly>& depth) {
  const Value* tile = dot.operands[side];
  const Op* load = defined_by(tile, OpKind::Load);
  // A load that is computed where it is used has no store to pass on its way there.
  if (load == nullptr || tile->type.rank() != 2 || tile->type.dtype != type ||
      kernel.schedule.placement(tile) != Placement::Inline) {
    return std::nullopt;
  }
  const analysis::Access access = kernel.analysis.access(*load, analysis::Reach::Certain);
  const auto is_depth = [&](const Bound& bound) {
    return bound.is_upper && bound.axis == k_axis_of(dot, side) && bound.limit == depth;
  };
  const std::int64_t pitch = pitch_of(access, 1).value_or(0).as_constant().value_or(0);
  if (!std::all_of(access.mask.bounds.begin(), access.mask.bounds.end(), is_depth) || pitch <= 0 ||
      pitch > kWidestRowBytes / size_of(type)) {
    return std::nullopt;
  }
  Body body(kernel);
  const Expr start = body.evaluate(Poly(access.base) + access.offset.uniform_part() * size_of(type));
  kernel.code.append(body.row());
  return Buffer{"(u64)" + start.text, type, {pitch, 1}};
}

}  // namespace tw::cpu
