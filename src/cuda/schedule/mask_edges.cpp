// Many products keep their loads inside a matrix by `i % M` or a clamp, and mask only the store. What such a load gives
// past the edge is never stored. So it may as well be masked there, and then TMA can make it.
#include <algorithm>

#include <set>

#include "cuda/schedule/early_values.hpp"
#include "cuda/schedule/steps.hpp"
#include "ir/rewriter.hpp"

namespace tw::cuda {
namespace {

using namespace ir;
using analysis::Poly;

/// Follows the elements of a tile that lie at or past a limit on one axis.
class Surplus {
 public:
  Surplus(analysis::IndexAnalysis& analysis, const Uses& uses, Poly limit)
      : analysis_(analysis), uses_(uses), limit_(std::move(limit)) {}

  bool is_never_stored(const Value* tile, int axis) {
    for (reach(tile, axis); !pending_.empty();) {
      const auto [value, own_axis] = pending_.back();
      pending_.pop_back();
      for (const Op* user : uses_.users(value)) {
        if (!follow(*user, value, own_axis)) return false;
      }
    }
    return true;
  }

 private:
  void reach(const Value* value, int axis) {
    if (seen_.emplace(value, axis).second) pending_.emplace_back(value, axis);
  }

  bool follow(const Op& user, const Value* value, int axis) {
    const Values& in = user.operands;
    if (is_control_flow(user)) return follow_slots(user, value, axis);
    if (user.kind == OpKind::Store || user.kind == OpKind::Atomic) {
      const auto is_limit = [&](const analysis::Bound& b) { return b.axis == axis && b.is_upper && b.limit == limit_; };
      return value != in[2] && (user.results.empty() || uses_.users(user.result()).empty()) &&
             std::ranges::any_of(analysis_.mask(in[2]).bounds, is_limit);
    }
    if (is_shape_op(user)) {
      const std::optional<std::vector<int>> axes = axis_map(user);
      if (axes) reach(user.result(), (*axes)[axis]);
      return axes.has_value();
    }
    if (user.kind == OpKind::Reduce && user.attrs.axis != axis) {
      for (const Value* result : user.results) reach(result, axis - (user.attrs.axis < axis ? 1 : 0));
      return true;
    }
    const int rank = value->type.rank();
    const bool is_summed =
        (in[0] == value && axis == rank - 1) || (count(in) > 1 && in[1] == value && axis == rank - 2);
    if (user.kind != OpKind::Elementwise && (user.kind != OpKind::Dot || is_summed)) return false;
    reach(user.result(), axis);
    return true;
  }

  bool follow_slots(const Op& op, const Value* value, int axis) {
    // Another iteration may have another limit.
    for (const analysis::Term& term : limit_.terms()) {
      const auto changes = [&](const analysis::Atom& atom) { return is_inside(block_of(atom.value), op); };
      if (std::ranges::any_of(term.factors, changes)) return false;
    }
    for (const Value* result : op.results) {
      const Slot slot{&op, result->position};
      if (std::ranges::count(slot.inputs(), value) == 0) continue;
      for (const Value* output : slot.outputs()) reach(output, axis);
    }
    return true;
  }

  analysis::IndexAnalysis& analysis_;
  const Uses& uses_;
  Poly limit_;
  std::set<std::pair<const Value*, int>> seen_;
  std::vector<std::pair<const Value*, int>> pending_;
};

class EdgeMasker : public Rewriter {
 public:
  EdgeMasker(const Function& function, Facts& facts)
      : Rewriter(function), analysis_(function, facts), uses_(function) {}

 private:
  void rewrite(const Op& op) override {
    if (op.kind != OpKind::Load || op.attrs.is_volatile || op.result()->type.rank() != 2) return copy(op);
    const Shape& shape = op.result()->type.shape;
    Values in = mapped(op.operands);
    for (const analysis::Proviso& proviso : analysis_.access(op, analysis::Reach::Interior).provisos) {
      const Poly limit = proviso.limit - proviso.least;
      for (int axis = 0; axis < 2; ++axis) {
        if (shape[axis] == 1 || proviso.greatest - proviso.least != Poly(shape[axis] - 1)) continue;
        if (Surplus(analysis_, uses_, limit).is_never_stored(op.result(), axis))
          in[1] = apply(Fn::And, {in[1], is_below(shape, axis, limit)});
      }
    }
    map(op.result(), load(in[0], in[1], in[2], op.attrs));
  }

  Value* is_below(const Shape& shape, int axis, const Poly& limit) {
    Shape line = {1, 1};
    line[axis] = shape[axis];
    const Values sides = {reshape(cast(iota(shape[axis]), i64), line),
                          broadcast(build_sum(*this, limit, [&](const Value* v) { return mapped(v); }), line)};
    return broadcast(create(OpKind::Elementwise, {.fn = Fn::Lt, .exact = true}, sides, {{boolean, line}}, {})[0],
                     shape);
  }

  analysis::IndexAnalysis analysis_;
  Uses uses_;
};

}  // namespace

Function mask_wrapped_edges(const Function& function, Facts& facts) { return EdgeMasker(function, facts).run(); }

}  // namespace tw::cuda
