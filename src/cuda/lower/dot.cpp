#include "cuda/lower/lowering.hpp"
#include "cuda/schedule/dot_plan.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

/// One operand of a dot, as a thread sees it.
struct Side {
  Side(const Op& dot, DotUnit unit, const Layout& result, int side)
      : layout(fragment_layout(dot, unit, result, side)), k_axis(layout.space.rank() - 1 - side) {
    std::vector<int> axes(layout.space.rank());
    for (int axis = 0; axis < count(axes); ++axis) axes[axis] = axis == k_axis ? -1 : axis;
    from_result = result.space.projection(layout.shape(), axes);
  }

  /// The register that meets the result's register `at`, at position `k`.
  Index index(Index at, int k) const { return map_bits(from_result, at) | layout.space.at(k_axis, k); }

  Layout layout;
  int k_axis;
  BitMap from_result;
};

Tile lower_fma(RoleLowering& lowering, const Op& dot) {
  Emitter& emitter = lowering.emitter;
  const Layout layout = lowering.layout_of(dot.result());
  const DType type = dot.result()->type.dtype;
  const Side a(dot, DotUnit::Fma, layout, 0);
  const Side b(dot, DotUnit::Fma, layout, 1);
  const int depth = a.layout.shape().back();
  Tile sums(layout, type, [&](Index at) { return emitter.variable(lowering.element(dot.operands[2], layout, at)); });
  const auto add_products = [&] {
    Tile next = sums;
    for (int k = 0; k < std::min(depth, kFmaUnroll); ++k) {
      for (const Index at : layout.registers()) {
        const Operand x = emitter.cast(lowering.element(dot.operands[0], a.layout, a.index(at, k)), type);
        const Operand y = emitter.cast(lowering.element(dot.operands[1], b.layout, b.index(at, k)), type);
        next[at] = is_float(type) ? emitter.compute(Fn::Fma, {x, y, next[at]}, type)
                                  : emitter.apply(Fn::Add, emitter.apply(Fn::Mul, x, y), next[at]);
      }
    }

    for (const Index at : layout.registers()) emitter.assign(sums[at], next[at]);
  };
  emitter.for_each_step(a.layout, add_products, ceil_div(depth, kFmaUnroll));
  return sums;
}

Tile lower_mma(RoleLowering& lowering, const Op& dot) {
  Emitter& emitter = lowering.emitter;
  const Layout layout = lowering.layout_of(dot.result());
  const DType type = dot.operands[0]->type.dtype;
  const Side a(dot, DotUnit::Mma, layout, 0);
  const Side b(dot, DotUnit::Mma, layout, 1);
  const int depth = kDotStepBytes / size_of(type);
  const int m = layout.space.rank() - 2;

  // A side under the instruction's is repeated to fill it: the index of a coordinate that it lacks is 0.
  const std::vector<Index> rows = type == f64 ? std::vector<Index>{0} : std::vector<Index>{0, layout.space.at(m, 8)};
  const std::vector<int> halves = type == f64 ? std::vector<int>{0} : std::vector<int>{0, depth / 2};
  std::vector<Index> fragment;
  for (const Index row : rows) fragment.insert(fragment.end(), {row, row | layout.space.at(m + 1, 1)});

  Tile sums = lowering.tile(dot.operands[2], layout);
  for (int k = 0; k < a.layout.shape().back(); k += depth) {
    for (const Index at : layout.registers()) {
      if ((at & span(fragment)) != 0) continue;
      Operands in;
      for (const int half : halves) {
        for (const Index row : rows)
          in.push_back(fragment_word(lowering, dot, 0, a.layout, a.index(at | row, k + half)));
      }
      for (const int half : halves) in.push_back(fragment_word(lowering, dot, 1, b.layout, b.index(at, k + half)));
      for (const Index part : fragment) in.push_back(sums[at | part]);
      const Operands out = emitter.fresh(sums.type(), count(fragment));
      emitter.emit({.opcode = Opcode::Mma, .out = out, .in = in, .type = type, .type_b = type});
      for (int i = 0; i < count(fragment); ++i) {
        if (layout.space.contains(at | fragment[i])) sums[at | fragment[i]] = out[i];
      }
    }
  }
  return sums;
}

void remark_on(RoleLowering& lowering, const Op& dot, DotUnit unit) {
  const Schedule& schedule = lowering.context.schedule;
  std::string text =
      unit == DotUnit::Wgmma ? "dot: wgmma" : (unit == DotUnit::Mma ? "dot: mma.sync" : "dot: scalar multiply-adds");
  text += fmt::format(" on {} warps, {} sums a thread", lowering.role.warps,
                      count(lowering.layout_of(dot.result()).registers()));
  for (int side = 0; side < 2; ++side) {
    const std::optional<SharedOperand> shared = shared_operand(dot.operands[side], side, schedule.buffers);
    const char* place = "is computed in registers";
    if (shared)
      place = is_action(shared->view->def, Action::View) ? "comes from a ring of stages" : "goes through shared memory";
    text += fmt::format("; {} {}", side == 0 ? "a" : "b", place);
  }
  if (dot.attrs.code == kBackgroundDot) text += "; stays in flight across iterations";
  const std::string why = explain_unit(dot, schedule.target);
  lowering.remark(why.empty() ? text : text + "; nothing faster, because " + why);
}

}  // namespace

Operand fragment_word(RoleLowering& lowering, const Op& dot, int side, const Layout& layout, Index at) {
  Emitter& emitter = lowering.emitter;
  const Value* operand = dot.operands[side];
  const DType type = operand->type.dtype;
  const int k_axis = layout.space.rank() - 1 - side;
  const bool is_padded_with_zeros = is_action(operand->def, Action::Stash);
  Operands parts;
  lowering.reads_left_operand = side == 0;
  for (int i = 0; i < std::max(1, 4 / size_of(type)); ++i) {
    const Index index = at | layout.space.at(k_axis, i);
    const Operand is_real =
        is_padded_with_zeros ? kTrue : emitter.is_below(layout, k_axis, index, imm32(layout.shape()[k_axis]));
    parts.push_back(emitter.select(is_real, lowering.element(operand, layout, index), zero_of(type)));
  }
  return type == f64 ? parts[0] : emitter.pack(parts);
}

void lower_dot(RoleLowering& lowering, const Op& dot) {
  const DotUnit unit = choose_unit(dot, lowering.context.schedule.target);
  remark_on(lowering, dot, unit);
  for (int side = 0; side < 2; ++side) {
    const Op* source = dot.operands[side]->def;
    if (is_action(source, Action::Stash)) lowering.emitter.touch_buffer(source->attrs.axis, false);
  }
  if (unit == DotUnit::Wgmma) return lowering.define(dot.result(), lower_wgmma(lowering, dot));
  lowering.define(dot.result(), unit == DotUnit::Mma ? lower_mma(lowering, dot) : lower_fma(lowering, dot));
}

}  // namespace tw::cuda
