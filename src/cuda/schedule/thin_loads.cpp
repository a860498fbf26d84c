// Packed weights and the scales of groups are loaded through indices such as `k / 8`, so that neighbours read the same
// element. Such a load becomes one of the distinct elements, which are then repeated.
#include <algorithm>

#include <map>

#include "cuda/schedule/early_values.hpp"
#include "cuda/schedule/steps.hpp"
#include "ir/rewriter.hpp"
#include "passes/passes.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

constexpr int kMostSteps = 96;

/// Every `run`-th element along an axis.
struct Thinning {
  int axis;
  int run;
};

class LoadThinner : public Rewriter {
 public:
  LoadThinner(const Function& function, Facts& facts) : Rewriter(function), analysis_(function, facts) {
    Values addresses;
    walk(function.body(), [&](const Op& op) {
      if (is_access(op)) addresses.insert(addresses.end(), {op.operands[0], mask_of(op)});
    });
    in_address_ = mark_backwards(function, addresses, [](const Value& value) {
      return value.def != nullptr && is_lazy(*value.def) ? value.def->operands : Values{};
    });
  }

  bool has_changed() const { return has_changed_; }

 private:
  void rewrite(const Op& op) override {
    // The index analysis cannot see through the repetition.
    const bool may_thin = op.kind == OpKind::Load && !op.attrs.is_volatile && !in_address_[op.result()->id];
    for (int axis = 0; may_thin && axis < op.result()->type.rank(); ++axis) {
      const int run = longest_run(op, axis);
      if (run > 1 && try_thinning(op, {axis, run})) return;
    }
    copy(op);
  }

  int longest_run(const Op& load, int axis) {
    const Type& type = load.result()->type;
    const analysis::Access access = analysis_.access(load, analysis::Reach::Certain);
    const auto is_lower = [&](const analysis::Bound& bound) { return bound.axis == axis && !bound.is_upper; };
    if (type.rank() == kMaxRank || !constant_bits(load.operands[2]) ||
        std::ranges::any_of(access.mask.bounds, is_lower))
      return 1;
    std::vector<analysis::Poly> parts = {analysis::Poly(access.base), access.offset};
    for (const analysis::Atom& other : access.mask.others) parts.emplace_back(other);
    int run = 1;
    const auto repeats = [&](const analysis::Poly& part) {
      return analysis_.is_constant(part, axis, 2 * run, nullptr);
    };
    while (type.shape[axis] % (2 * run) == 0 && std::ranges::all_of(parts, repeats)) run *= 2;
    return run;
  }

  bool try_thinning(const Op& old, Thinning thinning) {
    thinned_.clear();
    Value* pointer = thinned(old.operands[0], thinning);
    Value* mask = thinned(old.operands[1], thinning);
    if (pointer == nullptr || mask == nullptr) return false;
    Value* few = load(pointer, mask, thinned(old.operands[2], thinning), old.attrs);
    Shape split = few->type.shape;
    split.insert(split.begin() + thinning.axis + 1, 1);
    Shape runs = split;
    runs[thinning.axis + 1] = thinning.run;
    const Shape& shape = old.result()->type.shape;
    Value* all = thinning.run == shape[thinning.axis] ? broadcast(few, shape)
                                                      : reshape(broadcast(reshape(few, split), runs), shape);
    // A run is loaded if its first element is wanted.
    const bool is_cut = std::ranges::any_of(analysis_.mask(old.operands[1]).bounds, [&](const analysis::Bound& bound) {
      return bound.axis == thinning.axis && !analysis_.is_multiple(bound.limit, thinning.run);
    });
    map(old.result(), is_cut ? select(mapped(old.operands[1]), all, mapped(old.operands[2])) : all);
    return has_changed_ = true;
  }

  /// Null unless the value is a short formula. An axis of -1 is one that it does not have.
  Value* thinned(const Value* value, Thinning thinning) {
    const auto [axis, run] = thinning;
    if (axis < 0 || value->type.shape[axis] == 1) return mapped(value);
    const auto [entry, is_new] = thinned_.try_emplace({value, axis});
    const Op* op = value->def;
    if (!is_new || op == nullptr || !is_formula_step(*op) || count(thinned_) > kMostSteps) return entry->second;
    Type type = value->type;
    type.shape[axis] /= run;
    if (op->kind == OpKind::Iota) return entry->second = apply(Fn::Mul, {iota(type.shape[0]), integer(type, run)});
    if (Value* quotient = counted_quotient(*op, thinning, type)) return entry->second = quotient;
    if (is_shape_op(*op)) {
      const std::optional<std::vector<int>> axes = axis_map(*op);
      if (!axes) return nullptr;
      const auto own = std::ranges::find(*axes, axis);
      thinning.axis = own == axes->end() ? -1 : static_cast<int>(own - axes->begin());
    }
    Values operands;
    for (const Value* operand : op->operands) operands.push_back(thinned(operand, thinning));
    if (std::ranges::count(operands, nullptr) > 0) return nullptr;
    return entry->second = create(op->kind, op->attrs, operands, {type}, {})[0];
  }

  /// `(first + i) / run` counts up by one from run to run, which keeps the address affine.
  Value* counted_quotient(const Op& op, Thinning thinning, const Type& type) {
    const auto [axis, run] = thinning;
    if (!op.is(Fn::Div) && !op.is(Fn::Shr)) return nullptr;
    const analysis::Poly first = analysis_.form(op.operands[0]) - analysis::Poly(analysis::Atom::coordinate(axis));
    if (constant_bits(op.operands[1]) != static_cast<Bits>(op.is(Fn::Div) ? run : ceil_log2(run)) ||
        !first.is_uniform())
      return nullptr;
    if (analysis_.interval(op.operands[0]).least < 0 || !analysis_.is_multiple(first, run)) return nullptr;
    Value* dividend = cast(build_sum(*this, first, [&](const Value* v) { return mapped(v); }), type.dtype);
    Value* start = apply(Fn::Shr, {dividend, integer({type.dtype}, ceil_log2(run))});
    Shape line(type.rank(), 1);
    line[axis] = type.shape[axis];
    // In 64 bits the sum is known not to wrap.
    Value* steps = broadcast(reshape(cast(iota(line[axis]), i64), line), type.shape);
    return cast(apply(Fn::Add, {broadcast(cast(start, i64), type.shape), steps}), type.dtype, true);
  }

  analysis::IndexAnalysis analysis_;
  std::vector<bool> in_address_;
  std::map<std::pair<const Value*, int>, Value*> thinned_;
  bool has_changed_ = false;
};

}  // namespace

Function thin_loads(const Function& function, Facts& facts) {
  LoadThinner thinner(function, facts);
  Function thinned = thinner.run();
  return thinner.has_changed() ? passes::remove_dead_code(passes::simplify(thinned)) : std::move(thinned);
}

}  // namespace tw::cuda
