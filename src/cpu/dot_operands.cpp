#include "cpu/dot_operands.hpp"

#include <algorithm>

#include "cpu/body.hpp"

namespace tw::cpu {
namespace {

using namespace ir;
using analysis::Bound;
using analysis::Poly;

/// Rows that are further apart crowd into a few sets of the cache.
constexpr std::int64_t kWidestRowBytes = 2048;

int k_axis_of(const Op& dot, int side) { return dot.operands[side]->type.rank() - 1 - side; }

/// The limits from which on an operand is zero along k.
std::vector<Poly> zero_limits(Kernel& kernel, const Op& dot, int side) {
  analysis::Atom source = analysis::Atom::of(dot.operands[side]).before_shape_ops();
  while (const Op* cast = defined_by(source.value, Fn::Cast)) {
    source = analysis::Atom{cast->operands[0], source.axes}.before_shape_ops();
  }
  const Op* load = defined_by(source.value, OpKind::Load);
  if (load == nullptr || constant_bits(load->operands[2]) != Bits{0}) return {};
  std::vector<Poly> limits;
  for (const Bound& bound : kernel.analysis.mask(mask_of(*load)).bounds) {
    if (bound.is_upper && bound.axis == source.own_axis(k_axis_of(dot, side))) limits.push_back(bound.limit);
  }
  return limits;
}

}  // namespace

std::optional<Poly> nonzero_depth(Kernel& kernel, const Op& dot) {
  const std::vector<Poly> of_a = zero_limits(kernel, dot, 0);
  const std::vector<Poly> of_b = zero_limits(kernel, dot, 1);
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
  const std::int64_t pitch = access.offset.stride(0).value_or(0).as_constant().value_or(0);
  const Poly matrix = Poly(analysis::Atom::coordinate(0)) * pitch + Poly(analysis::Atom::coordinate(1));
  if (!access.mask.others.empty() || !std::all_of(access.mask.bounds.begin(), access.mask.bounds.end(), is_depth) ||
      !access.base.is_scalar() || access.offset != access.offset.uniform_part() + matrix || pitch <= 0 ||
      pitch > kWidestRowBytes / size_of(type)) {
    return std::nullopt;
  }
  Body body(kernel);
  const Expr start = body.evaluate(Poly(access.base) + access.offset.uniform_part() * size_of(type));
  kernel.code.append(body.row());
  return Buffer{"(u64)" + start.text, type, {pitch, 1}};
}

}  // namespace tw::cpu
