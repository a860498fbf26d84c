// Older kernels pipeline by hand: they load a tile before a loop, and each iteration loads the one for the next. Put
// back as one load at the top of the iteration, it can be pipelined far deeper, or packed, by a back end.
#include <algorithm>

#include "analysis/index_analysis.hpp"
#include "ir/flow.hpp"
#include "ir/rewriter.hpp"
#include "passes/passes.hpp"

namespace tw::passes {
namespace {

using namespace ir;
using analysis::Atom;
using analysis::Poly;

bool only_reads(const Op& op) { return is_pure(op) || (op.kind == OpKind::Load && !op.attrs.is_volatile); }

struct Prefetch {
  int slot;
  const Op* first;
  const Op* next;
  bool has_one_mask;  ///< The first load's mask is the other's, one iteration before the first.
};

class PrefetchedLoads : public Rewriter {
 public:
  explicit PrefetchedLoads(const Function& function)
      : Rewriter(function), uses_(function), analysis_(function, facts_) {}

 private:
  /// The operations of the loop's body that `load` needs, in order, if they take nothing but the iteration's number.
  static std::optional<std::vector<const Op*>> address_steps(const Op& load) {
    std::vector<const Op*> steps;
    Values needed = load.operands;
    const Block& body = *load.parent;
    for (auto op = body.ops.rbegin(); op != body.ops.rend(); ++op) {
      const Values& results = (*op)->results;
      if (std::find_first_of(needed.begin(), needed.end(), results.begin(), results.end()) == needed.end()) continue;
      if ((*op)->kind >= OpKind::Gather) return std::nullopt;
      steps.insert(steps.begin(), *op);
      needed.insert(needed.end(), (*op)->operands.begin(), (*op)->operands.end());
    }
    const auto is_carried = [&](const Value* value) { return value->owner == &body && value->position > 0; };
    return std::any_of(needed.begin(), needed.end(), is_carried) ? std::nullopt : std::optional(steps);
  }

  std::optional<Prefetch> find_prefetch(const Op& loop, int slot) {
    const Block& body = *loop.regions[0];
    const Op* first = defined_by(loop.operands[slot + 1], OpKind::Load);
    const Op* next = defined_by(body.yields[slot], OpKind::Load);
    if (first == nullptr || next == nullptr || first->parent != loop.parent || next->parent != &body)
      return std::nullopt;
    const bool is_private = uses_.has_one_use(first->result()) && uses_.has_one_use(next->result()) &&
                            uses_.users(loop.results[slot]).empty();
    if (!is_private || first->result()->type.rank() < 2 || first->operands[2] != next->operands[2] ||
        !address_steps(*next))
      return std::nullopt;
    const auto& before = loop.parent->ops;
    const auto reads = [](const Op* op) { return only_reads(*op); };
    if (!std::all_of(std::find(before.begin(), before.end(), first), std::find(before.begin(), before.end(), &loop),
                     reads) ||
        !std::all_of(body.ops.begin(), body.ops.end(), reads)) {
      return std::nullopt;
    }

    const analysis::Access early = analysis_.access(*first, analysis::Reach::Certain);
    const analysis::Access late = analysis_.access(*next, analysis::Reach::Certain);
    const auto before_start = [&](const Poly& poly) {
      return poly.substitute([&](const Atom& atom) { return atom.value == body.args[0] ? Poly(-1) : Poly(atom); });
    };
    if (early.base != late.base || early.offset != before_start(late.offset)) return std::nullopt;
    const auto is_same = [&](const analysis::Bound& a, const analysis::Bound& b) {
      return a.axis == b.axis && a.is_upper == b.is_upper && a.limit == before_start(b.limit);
    };
    const auto& bounds = early.mask.bounds;
    const bool has_one_mask =
        early.mask.others == late.mask.others &&
        std::equal(bounds.begin(), bounds.end(), late.mask.bounds.begin(), late.mask.bounds.end(), is_same);
    return Prefetch{slot, first, next, has_one_mask};
  }

  Value* load_in_time(const Prefetch& prefetch, Value* iteration) {
    const Op& next = *prefetch.next;
    map(next.parent->args[0], apply(Fn::Sub, {iteration, integer({i64}, 1)}));
    const std::optional<std::vector<const Op*>> steps = address_steps(next);
    for (const Op* step : *steps) copy(*step);
    set_loc(next.loc);
    Value* mask = mapped(mask_of(next));
    if (!prefetch.has_one_mask) {
      const auto unless = [&](Fn test, Value* own) {
        return apply(Fn::Or, {own, broadcast(apply(test, {iteration, integer({i64}, 0)}), mask->type.shape)});
      };
      mask = apply(Fn::And, {unless(Fn::Gt, mapped(mask_of(*prefetch.first))), unless(Fn::Eq, mask)});
    }
    return load(mapped(next.operands[0]), mask, mapped(next.operands[2]), next.attrs);
  }

  void rewrite(const Op& op) override {
    std::vector<Prefetch> found;
    for (int slot = 0; op.kind == OpKind::For && slot < count(op.results); ++slot) {
      if (const std::optional<Prefetch> prefetch = find_prefetch(op, slot)) found.push_back(*prefetch);
    }
    if (found.empty()) return copy(op);
    // The slots stay, unread, for the removal of dead code to take with both the old loads.
    const Block& body = *op.regions[0];
    Block* plain = region(types_of(body.args), [&](const Values& args) {
      Values current = args;
      for (const Prefetch& prefetch : found) current[prefetch.slot + 1] = load_in_time(prefetch, args[0]);
      map(body.args, current);
      return rewrite_ops(body);
    });
    map(op.results, create(op.kind, op.attrs, mapped(op.operands), types_of(op.results), {plain}));
  }

  Uses uses_;
  Facts facts_;
  analysis::IndexAnalysis analysis_;
};

}  // namespace

Function undo_prefetches(const Function& function) { return PrefetchedLoads(function).run(); }

}  // namespace tw::passes
