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

bool contains(const std::vector<const Value*>& values, const Value* value) {
  return std::find(values.begin(), values.end(), value) != values.end();
}

bool only_reads(const Op& op) { return is_pure(op) || (op.kind == OpKind::Load && !op.attrs.is_volatile); }

struct Prefetch {
  int slot;
  const Op* first;
  const Op* next;
  bool has_one_mask;  ///< The first load's mask is the other's, one iteration before the first.
  /// Scalars of the body that move the address, such as steps read from a table. The next iteration is handed them, and
  /// the first takes zeros.
  std::vector<const Value*> handed_on;
};

class PrefetchedLoads : public Rewriter {
 public:
  explicit PrefetchedLoads(const Function& function)
      : Rewriter(function), uses_(function), analysis_(function, facts_) {}

 private:
  /// The operations of the loop's body that `load` needs, in order, if they take nothing but the iteration's number
  /// and `given`.
  static std::optional<std::vector<const Op*>> address_steps(const Op& load, const std::vector<const Value*>& given) {
    std::vector<const Op*> steps;
    Values needed = load.operands;
    const Block& body = *load.parent;
    for (auto op = body.ops.rbegin(); op != body.ops.rend(); ++op) {
      const Values& results = (*op)->results;
      if (std::find_first_of(needed.begin(), needed.end(), results.begin(), results.end()) == needed.end()) continue;
      if (count(results) == 1 && contains(given, results[0])) continue;
      if (!is_formula_step(**op)) return std::nullopt;
      steps.insert(steps.begin(), *op);
      needed.insert(needed.end(), (*op)->operands.begin(), (*op)->operands.end());
    }
    const auto is_carried = [&](const Value* value) {
      return value->owner == &body && value->position > 0 && !contains(given, value);
    };
    return std::any_of(needed.begin(), needed.end(), is_carried) ? std::nullopt : std::optional(steps);
  }

  /// The scalars in `offset` that the body works out in ways that a polynomial cannot express.
  std::vector<const Value*> uneven_scalars(const Poly& offset, const Block& body) {
    std::vector<const Value*> scalars;
    for (const analysis::Term& term : offset.terms()) {
      for (const Atom& atom : term.factors) {
        const Value* value = atom.value;
        if (atom.is_coordinate() || !atom.is_scalar() || block_of(value) != &body || value == body.args[0]) continue;
        if (analysis_.form(value) == Poly(atom) && !contains(scalars, value)) scalars.push_back(value);
      }
    }
    return scalars;
  }

  std::optional<Prefetch> find_prefetch(const Op& loop, int slot) {
    const Block& body = *loop.regions[0];
    const Op* first = defined_by(loop.operands[slot + 1], OpKind::Load);
    const Op* next = defined_by(body.yields[slot], OpKind::Load);
    if (first == nullptr || next == nullptr || first->parent != loop.parent || next->parent != &body)
      return std::nullopt;
    const bool is_private = uses_.has_one_use(first->result()) && uses_.has_one_use(next->result()) &&
                            uses_.users(loop.results[slot]).empty();
    if (!is_private || first->result()->type.rank() < 2 || first->operands[2] != next->operands[2]) return std::nullopt;
    const auto& before = loop.parent->ops;
    const auto reads = [](const Op* op) { return only_reads(*op); };
    if (!std::all_of(std::find(before.begin(), before.end(), first), std::find(before.begin(), before.end(), &loop),
                     reads) ||
        !std::all_of(body.ops.begin(), body.ops.end(), reads)) {
      return std::nullopt;
    }

    const analysis::Access early = analysis_.access(*first, analysis::Reach::Certain);
    const analysis::Access late = analysis_.access(*next, analysis::Reach::Certain);
    const std::vector<const Value*> handed_on = uneven_scalars(late.offset, body);
    if (!address_steps(*next, handed_on)) return std::nullopt;
    const auto before_start = [&](const Poly& poly) {
      return poly.substitute([&](const Atom& atom) {
        if (contains(handed_on, atom.value)) return Poly();
        return atom.value == body.args[0] ? Poly(-1) : Poly(atom);
      });
    };
    if (early.base != late.base || early.offset != before_start(late.offset)) return std::nullopt;
    const auto is_same = [&](const analysis::Bound& a, const analysis::Bound& b) {
      return a.axis == b.axis && a.is_upper == b.is_upper && a.limit == before_start(b.limit);
    };
    const auto& bounds = early.mask.bounds;
    const bool has_one_mask =
        early.mask.others == late.mask.others &&
        std::equal(bounds.begin(), bounds.end(), late.mask.bounds.begin(), late.mask.bounds.end(), is_same);
    return Prefetch{slot, first, next, has_one_mask, handed_on};
  }

  Value* load_in_time(const Prefetch& prefetch, Value* iteration) {
    const Op& next = *prefetch.next;
    map(next.parent->args[0], apply(Fn::Sub, {iteration, integer({i64}, 1)}));
    const std::optional<std::vector<const Op*>> steps = address_steps(next, prefetch.handed_on);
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
    Values inits = mapped(Values(op.operands.begin() + 1, op.operands.end()));
    std::vector<const Value*> handed_on;
    for (const Prefetch& prefetch : found) {
      handed_on.insert(handed_on.end(), prefetch.handed_on.begin(), prefetch.handed_on.end());
    }
    for (const Value* scalar : handed_on) inits.push_back(constant(scalar->type, 0));
    std::vector<Type> arguments = types_of(inits);
    arguments.insert(arguments.begin(), Type{i64});

    Block* plain = region(arguments, [&](const Values& args) {
      Values current = args;
      int position = count(body.args);
      for (const Prefetch& prefetch : found) {
        for (const Value* scalar : prefetch.handed_on) map(scalar, args[position++]);
        current[prefetch.slot + 1] = load_in_time(prefetch, args[0]);
      }
      map(body.args, current);
      Values yields = rewrite_ops(body);
      for (const Value* scalar : handed_on) yields.push_back(mapped(scalar));
      return yields;
    });
    map(op.results, for_loop(mapped(op.operands[0]), inits, plain));
  }

  Uses uses_;
  Facts facts_;
  analysis::IndexAnalysis analysis_;
};

}  // namespace

Function undo_prefetches(const Function& function) { return PrefetchedLoads(function).run(); }

}  // namespace tw::passes
