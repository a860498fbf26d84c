#include "cuda/lower/global_access.hpp"

#include <algorithm>

namespace tw::cuda {
namespace {

using analysis::Atom;
using analysis::Poly;
using analysis::Term;
using ir::Fn;

/// The axis of a term that is a uniform stride times one coordinate, else -1.
int linear_axis(const Term& term) {
  const int last = count(term.factors) - 1;
  const bool is_linear =
      last >= 0 && term.factors[last].is_coordinate() && (last == 0 || term.factors[last - 1].is_scalar());
  return is_linear ? term.factors[last].axes[0] : -1;
}

}  // namespace

GlobalAccess::GlobalAccess(RoleLowering& lowering, const analysis::Access& access, const Layout& layout, int axis,
                           int length)
    : lowering_(lowering),
      emitter_(lowering.emitter),
      access_(access),
      layout_(layout),
      axis_(axis),
      length_(length),
      bytes_(element_bytes(access)),
      may_cut_(may_cut()),
      irregular_(access.offset.filter([](const Term& term) { return !term.is_uniform() && linear_axis(term) < 0; })) {
  own_ = access.base.is_scalar() ? lowering.scalar(access.base.value) : zero_of(u64);
  Operand within_tile = imm64(0);
  for (int each = 0; each < layout.space.rank(); ++each) {
    const Poly stride = *access.offset.filter([&](const Term& term) { return linear_axis(term) == each; }).stride(each);
    strides_.push_back(lowering.evaluate(stride * bytes_));
    within_tile = emitter_.apply(Fn::Add, within_tile,
                                 emitter_.apply(Fn::Mul, strides_[each], emitter_.coordinate(layout, each, 0)));
    lower_.push_back(imm32(0));
    upper_.push_back(imm32(layout.shape()[each]));
  }
  own_ = emitter_.apply(Fn::Add, emitter_.apply(Fn::Add, own_, within_tile),
                        lowering.evaluate(access.offset.uniform_part() * bytes_));
  for (const analysis::Bound& bound : access.mask.bounds) {
    const int extent = layout.shape()[bound.axis];
    const Operand limit = lowering.clamped_limit(bound, extent);
    Operand& known = (bound.is_upper ? upper_ : lower_)[bound.axis];
    known = known == imm32(bound.is_upper ? extent : 0)
                ? limit
                : emitter_.apply(bound.is_upper ? Fn::Min : Fn::Max, known, limit);
  }
}

GlobalAccess::GlobalAccess(RoleLowering& lowering, const analysis::Access& access, const Layout& layout,
                           const VectorPlan& plan)
    : GlobalAccess(lowering, access, layout, plan.axis, plan.length) {
  as_planned_ = lowering.holds(plan.provisos);
  if (plan.is_tested) as_planned_ = emitter_.both(as_planned_, are_vectors());
}

Operand GlobalAccess::are_vectors() {
  const auto whole = [&](const Address& where) { return emitter_.apply(Fn::Add, where.base, where.offset); };
  std::vector<analysis::Proviso> provisos;
  const bool is_contiguous = lowering_.role.analysis.is_contiguous(access_.offset, axis_, length_, &provisos);
  Operand all = kTrue;
  Operand low_bits = imm_u32(0);
  const auto note = [&](Operand bytes) { low_bits = emitter_.apply(Fn::Or, low_bits, emitter_.cast(bytes, u32)); };
  if (access_.base.is_scalar() && irregular_.is_zero()) {
    // Leaving out what is known to be aligned often leaves a test that a loop does not change.
    const Poly doubtful =
        access_.offset.uniform_part().filter([&](const Term& term) { return term.coefficient % length_ != 0; });
    note(emitter_.apply(Fn::Add, lowering_.scalar(access_.base.value), lowering_.evaluate(doubtful * bytes_)));
    for (int axis = 0; axis < count(strides_); ++axis) note(axis == axis_ ? imm64(0) : strides_[axis]);
  } else {
    for (const Index first : vectors()) {
      note(whole(address(first)));
      for (int i = 1; i < length_ && !is_contiguous; ++i)
        all = emitter_.both(all, emitter_.apply(Fn::Eq, whole(address(member(first, i))), whole(address(first, i))));
    }
  }
  return emitter_.both(all, emitter_.apply(Fn::Eq, emitter_.apply(Fn::And, low_bits, length_ * bytes_ - 1), 0));
}

void GlobalAccess::for_each_leftover(Operand condition,
                                     const std::function<void(int, const std::vector<Single>&)>& visit) {
  emitter_.branch(emitter_.both(condition, emitter_.either(emitter_.negation(as_planned_), has_cut_vector())), [&] {
    // Where a proviso fails, the elements of a vector need not be neighbours, nor have one mask.
    GlobalAccess apart(lowering_, access_, layout_, axis_, 1);
    const std::vector<Index> firsts = vectors();
    for (int v = 0; v < count(firsts); ++v) {
      const Operand is_left = emitter_.negation(is_whole(firsts[v]));
      if (is_left == kFalse) continue;
      std::vector<Single> singles;
      for (int i = 0; i < length_; ++i) {
        const Index at = member(firsts[v], i);
        singles.push_back(as_planned_ == kTrue ? Single{address(firsts[v], i), is_live(firsts[v], i)}
                                               : Single{apart.address(at), apart.is_live(at, 0)});
        singles.back().guard = emitter_.both(is_left, singles.back().guard);
      }
      visit(v, singles);
    }
  });
}

bool GlobalAccess::may_cut() {
  if (length_ == 1) return false;
  const auto cuts = [&](const analysis::Bound& bound) {
    return bound.axis == axis_ && !lowering_.role.analysis.is_multiple(bound.limit, length_);
  };
  return layout_.shape()[axis_] % length_ != 0 ||
         std::any_of(access_.mask.bounds.begin(), access_.mask.bounds.end(), cuts);
}

std::vector<Index> GlobalAccess::vectors() const {
  std::vector<Index> firsts = layout_.registers();
  if (length_ > 1) std::erase_if(firsts, [&](Index at) { return (at & member(0, length_ - 1)) != 0; });
  return firsts;
}

std::optional<std::pair<Operand, Operand>> GlobalAccess::reach() {
  if (!access_.base.is_scalar() || !irregular_.is_zero()) return std::nullopt;
  Operand lowest = emitter_.apply(Fn::Add, emitter_.cast(lowering_.scalar(access_.base.value), i64),
                                  lowering_.evaluate(access_.offset.uniform_part() * bytes_));
  Operand highest = lowest;
  for (int axis = 0; axis < count(strides_); ++axis) {
    const Operand first = emitter_.apply(Fn::Mul, strides_[axis], lower_[axis]);
    const Operand last = emitter_.apply(Fn::Mul, strides_[axis], emitter_.apply(Fn::Sub, upper_[axis], 1));
    lowest = emitter_.apply(Fn::Add, lowest, emitter_.apply(Fn::Min, first, last));
    highest = emitter_.apply(Fn::Add, highest, emitter_.apply(Fn::Max, first, last));
  }
  return std::pair(lowest, highest);
}

Address GlobalAccess::address(Index first, int position) {
  Operand base = own_;
  if (!access_.base.is_scalar()) base = emitter_.apply(Fn::Add, base, lowering_.element(access_.base, layout_, first));
  for (const Term& term : irregular_.terms()) {
    Operand product = emitter_.apply(Fn::Mul, imm64(term.coefficient), bytes_);
    for (const Atom& atom : term.factors)
      product = emitter_.apply(Fn::Mul, product, lowering_.element(atom, layout_, first));
    base = emitter_.apply(Fn::Add, base, product);
  }
  Operand constant = imm64(std::int64_t{position} * bytes_);
  for (int axis = 0; axis < layout_.space.rank(); ++axis) {
    const Operand part = emitter_.apply(Fn::Mul, strides_[axis], layout_.space.coordinate(first, axis));
    Operand& sum = part.is_immediate() ? constant : base;
    sum = emitter_.apply(Fn::Add, sum, part);
  }
  if (canonical(i32, constant.bits) != constant.bits) return {emitter_.apply(Fn::Add, base, constant), 0};
  return {base, static_cast<int>(constant.bits)};
}

Operand GlobalAccess::is_within(int axis, Index at) {
  return emitter_.both(emitter_.is_below(layout_, axis, at, upper_[axis]),
                       emitter_.negation(emitter_.is_below(layout_, axis, at, lower_[axis])));
}

Operand GlobalAccess::is_live_across(Index first) {
  Operand live = kTrue;
  for (const Atom& other : access_.mask.others) live = emitter_.both(live, lowering_.element(other, layout_, first));
  for (int axis = 0; axis < layout_.space.rank(); ++axis) {
    if (axis != axis_) live = emitter_.both(live, is_within(axis, first));
  }
  return live;
}

Operand GlobalAccess::is_live(Index first, int position) {
  if (layout_.space.rank() == 0) return is_live_across(first);
  return emitter_.both(is_live_across(first), is_within(axis_, member(first, position)));
}

Operand GlobalAccess::is_whole(Index first) {
  if (!may_cut_) return emitter_.both(as_planned_, is_live(first, 0));
  const Operand starts_before = emitter_.is_below(layout_, axis_, first, lower_[axis_]);
  return emitter_.both(as_planned_, emitter_.both(is_live(first, length_ - 1), emitter_.negation(starts_before)));
}

Operand GlobalAccess::live_length(Index first) {
  if (!may_cut_) return emitter_.select(is_live(first, 0), imm32(length_), imm32(0));
  const Operand room = emitter_.apply(Fn::Sub, upper_[axis_], emitter_.coordinate(layout_, axis_, first));
  return emitter_.select(is_live(first, 0), emitter_.apply(Fn::Min, room, length_), imm32(0));
}

Operand GlobalAccess::bytes_within_bounds(Index first) {
  const Operand all = imm_u32((1 << length_ * bytes_) - 1);
  if (!may_cut_) return emitter_.select(is_within(axis_, first), all, imm_u32(0));
  const auto bytes_below = [&](Operand limit) {
    if (limit == imm32(0)) return imm_u32(0);
    const Operand room = emitter_.apply(Fn::Sub, limit, emitter_.coordinate(layout_, axis_, first));
    const Operand elements = emitter_.apply(Fn::Min, emitter_.apply(Fn::Max, room, 0), length_);
    return emitter_.apply(Fn::Sub, emitter_.apply(Fn::Shl, imm_u32(1), emitter_.apply(Fn::Mul, elements, bytes_)), 1);
  };
  const Operand below_upper = bytes_below(upper_[axis_]);
  return emitter_.apply(Fn::And, below_upper, emitter_.negation(bytes_below(lower_[axis_])));
}

Operand GlobalAccess::has_cut_vector() {
  if (!may_cut_) return kFalse;
  const Operand at_lower = is_cut_at(lower_[axis_]);
  return emitter_.either(at_lower, is_cut_at(upper_[axis_]));
}

Operand GlobalAccess::is_cut_at(Operand limit) {
  const int own_bits = layout_.space.coordinate(~layout_.register_bits(), axis_);
  const Operand is_inside_vector = emitter_.apply(Fn::Ne, emitter_.apply(Fn::And, limit, length_ - 1), 0);
  const Operand differing = emitter_.apply(Fn::Xor, limit, emitter_.coordinate(layout_, axis_, 0));
  return emitter_.both(is_inside_vector, emitter_.apply(Fn::Eq, emitter_.apply(Fn::And, differing, own_bits), 0));
}

bool GlobalAccess::has_one_skew() const {
  Index within_vector = 0;
  for (int axis = 0; axis < layout_.space.rank(); ++axis) within_vector |= layout_.space.at(axis, length_ - 1);
  return access_.base.is_scalar() && irregular_.is_zero() &&
         std::ranges::all_of(vectors(), [&](Index first) { return (first & within_vector) == 0; });
}

bool GlobalAccess::has_plain_rows() const {
  const auto varies = [&](const auto& part) { return part.varies_along(axis_); };
  return length_ > 1 && as_planned_ == kTrue && layout_.step.empty() && strides_[axis_] == imm64(bytes_) &&
         !varies(access_.base) && std::none_of(irregular_.terms().begin(), irregular_.terms().end(), varies) &&
         std::none_of(access_.mask.others.begin(), access_.mask.others.end(), varies);
}

}  // namespace tw::cuda
