#include <algorithm>

#include "cuda/lower/lowering.hpp"
#include "cuda/schedule/dot_plan.hpp"
#include "cuda/schedule/pipelines.hpp"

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

class MmaLowering {
 public:
  MmaLowering(RoleLowering& lowering, const Op& dot)
      : lowering_(lowering),
        emitter_(lowering.emitter),
        dot_(dot),
        layout_(lowering.layout_of(dot.result())),
        type_(dot.operands[0]->type.dtype),
        a_(dot, DotUnit::Mma, layout_, 0),
        b_(dot, DotUnit::Mma, layout_, 1),
        depth_(kDotStepBytes / size_of(type_)) {
    // A side under the instruction's is repeated to fill it: the index of a coordinate that it lacks is 0.
    const int m = layout_.space.rank() - 2;
    if (type_ != f64 || emitter_.target().has_sm90_basics) rows_.push_back(layout_.space.at(m, 8));
    if (type_ != f64) halves_.push_back(depth_ / 2);
    for (const Index row : rows_) fragment_.insert(fragment_.end(), {row, row | layout_.space.at(m + 1, 1)});
  }

  Tile run() {
    Tile sums = lowering_.tile(dot_.operands[2], layout_);
    const int extent = a_.layout.shape().back();
    const Op* loop = dot_.parent->parent;
    const bool lags = extent > depth_ && loop != nullptr && loop->kind == OpKind::For && !adds_outside(dot_) &&
                      std::ranges::any_of(dot_.parent->ops, is<action::Meet, action::Await>) &&
                      private_sum_slot(dot_, *loop, lowering_.role.uses);
    if (lags) return run_lagging(sums, extent);
    for (int k = 0; k < extent; k += depth_) multiply(sums, [&](int side, Index at) { return word(side, at, k); });
    return sums;
  }

 private:
  using Words = std::function<Operand(int side, Index at)>;

  Operand word(int side, Index at, int k) {
    const Side& operand = side == 0 ? a_ : b_;
    return fragment_word(lowering_, dot_, side, operand.layout, at | operand.index(0, k));
  }

  /// Adds one step of k. `words` gives an operand's word by its register in the step at k = 0.
  void multiply(Tile& sums, const Words& words) const {
    for (const Index at : layout_.registers()) {
      if ((at & span(fragment_)) != 0) continue;
      Operands in;
      for (const int half : halves_) {
        for (const Index row : rows_) in.push_back(words(0, a_.index(at | row, half)));
      }
      for (const int half : halves_) in.push_back(words(1, b_.index(at, half)));
      const bool is_apart = adds_outside(dot_);
      for (const Index part : fragment_) in.push_back(is_apart ? zero_of(sums.type()) : sums[at | part]);
      const Operands out = emitter_.fresh(sums.type(), count(fragment_));
      emitter_.emit(
          {.opcode = Opcode::Mma, .out = out, .in = in, .type = type_, .type_b = dot_.operands[1]->type.dtype});
      // A fragment names one register twice where a side is under the instruction's.
      Operands totals = out;
      for (int i = 0; i < count(fragment_) && is_apart; ++i)
        totals[i] = emitter_.apply(Fn::Add, sums[at | fragment_[i]], out[i]);
      for (int i = 0; i < count(fragment_); ++i) {
        if (layout_.space.contains(at | fragment_[i])) sums[at | fragment_[i]] = totals[i];
      }
    }
  }

  /// Leaves the last step of k, in registers, to the next iteration. There it keeps the tensor cores busy while the
  /// first fragments come from shared memory after the barrier.
  Tile run_lagging(const Tile& carried, int extent) {
    std::map<std::pair<int, Index>, Operand> left_over;
    const Words recall = [&](int side, Index at) {
      const auto [entry, is_new] = left_over.try_emplace({side, at});
      if (is_new) entry->second = emitter_.fresh(type_ == f64 ? f64 : u32);
      return entry->second;
    };
    Tile sums = carried;
    multiply(sums, recall);
    const int last = (extent - 1) / depth_ * depth_;
    for (int k = 0; k < last; k += depth_) multiply(sums, [&](int side, Index at) { return word(side, at, k); });
    for (const auto& [place, variable] : left_over) emitter_.assign(variable, word(place.first, place.second, last));

    lowering_.before_loop([&] {
      for (const auto& entry : left_over) emitter_.assign(entry.second, zero_of(entry.second.type));
    });
    lowering_.after_loop([self = *this, carried, left_over] {
      Tile whole = carried;
      self.multiply(whole, [&](int side, Index at) { return left_over.at({side, at}); });
      for (const Index at : whole.layout().registers()) self.emitter_.assign(carried[at], whole[at]);
    });
    return sums;
  }

  RoleLowering& lowering_;
  Emitter& emitter_;
  const Op& dot_;
  Layout layout_;
  DType type_;
  Side a_;
  Side b_;
  int depth_;
  std::vector<Index> rows_ = {0};
  std::vector<int> halves_ = {0};
  std::vector<Index> fragment_;
};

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
      place = is<action::View>(shared->view->def) ? "comes from a ring of stages" : "goes through shared memory";
    text += fmt::format("; {} {}", side == 0 ? "a" : "b", place);
  }
  if (mode_of(dot) == DotMode::Background) text += "; stays in flight across iterations";
  if (mode_of(dot) == DotMode::Launched) text += "; runs beside other work";
  if (mode_of(dot) == DotMode::InParts) text += "; is scaled in parts";
  const std::string why = explain_unit(dot, schedule.target);
  lowering.remark(why.empty() ? text : text + "; nothing faster, because " + why);
}

}  // namespace

Operand fragment_word(RoleLowering& lowering, const Op& dot, int side, const Layout& layout, Index at) {
  Emitter& emitter = lowering.emitter;
  const Value* operand = dot.operands[side];
  const DType type = operand->type.dtype;
  const int k_axis = layout.space.rank() - 1 - side;
  const bool is_padded_with_zeros = is<action::Stash>(operand->def);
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

void touch_stashes(RoleLowering& lowering, const Op& dot) {
  for (int side = 0; side < 2; ++side) {
    if (const auto stash = as<action::Stash>(dot.operands[side]->def))
      lowering.emitter.touch_buffer(stash->buffer, false);
  }
}

void lower_dot(RoleLowering& lowering, const Op& dot) {
  const DotUnit unit = choose_unit(dot, lowering.context.schedule.target);
  remark_on(lowering, dot, unit);
  if (mode_of(dot) == DotMode::Launched || mode_of(dot) == DotMode::InParts) return;
  touch_stashes(lowering, dot);
  if (unit == DotUnit::Wgmma) return lowering.define(dot.result(), lower_wgmma(lowering, dot));
  lowering.define(dot.result(), unit == DotUnit::Mma ? MmaLowering(lowering, dot).run() : lower_fma(lowering, dot));
}

}  // namespace tw::cuda
