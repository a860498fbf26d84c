// Each value that an address or its bound depends on gets an i64 twin, computed next to it. Loops and branches carry
// the twins as further slots. Whichever of the two ends up unused is dead code.
#include <algorithm>
#include <set>

#include "ir/flow.hpp"
#include "passes/address_terms.hpp"
#include "passes/passes.hpp"
#include "passes/twins.hpp"

namespace tw::passes {
namespace {

using namespace ir;

/// Which operands of a comparison are exact.
using Sides = std::array<bool, 2>;

bool compares_signed(const Op& op) {
  return op.kind == OpKind::Elementwise && info(op.attrs.fn).domain == Domain::Compare &&
         is_signed_number(op.operands[0]);
}

bool joins_masks(const Op& op) {
  return (op.is(Fn::And) || op.is(Fn::Or) || op.is(Fn::Not) || is_shape_op(op)) && op.result()->type.dtype == boolean;
}

/// The load whose masked elements `op` replaces, as `mask ? *p : x` does. That is part of the access.
const Op* filled_load(const Op& op) {
  if (!op.is(Fn::Select)) return nullptr;
  const Op* cast = defined_by(op.operands[1], Fn::Cast);
  const Op* load = defined_by(cast != nullptr ? cast->operands[0] : op.operands[1], OpKind::Load);
  if (load == nullptr) return nullptr;
  const Value* mask = mask_of(*load);
  if (const Op* both = defined_by(mask, Fn::And); both != nullptr && constant_bits(both->operands[1]) == Bits{1})
    mask = both->operands[0];
  return mask == op.operands[0] ? load : nullptr;
}

/// A comparison in the mask of an access.
struct Test {
  const Op* comparison;
  Sides exact;
  bool is_carried;  ///< It reaches the access through a loop or a branch, so the access cannot have a copy of its own.
};

std::vector<Test> tests_of(const Op& access, const AddressTerms& terms) {
  constexpr int kMaxParts = 256;
  std::vector<Test> tests;
  std::set<std::pair<const Value*, bool>> seen;
  std::vector<std::pair<const Value*, bool>> pending = {{mask_of(access), false}};
  while (!pending.empty() && count(seen) < kMaxParts) {
    const auto [value, is_carried] = pending.back();
    pending.pop_back();
    if (!seen.emplace(value, is_carried).second) continue;
    const Op* op = value->def;
    if (const std::optional<Slot> slot = slot_of(value)) {
      for (const Value* input : slot->inputs()) pending.emplace_back(input, true);
    } else if (op != nullptr && joins_masks(*op)) {
      for (const Value* operand : op->operands) pending.emplace_back(operand, is_carried);
    } else if (op != nullptr && compares_signed(*op)) {
      const auto is_index = [&](int side) { return terms.is_index_of(op->operands[side], access.operands[0]); };
      const auto is_exact = [&](int side) {
        return is_index(side) || (is_index(1 - side) && terms.is_limit(op->operands[side]));
      };
      tests.push_back({op, {is_exact(0), is_exact(1)}, is_carried});
    }
  }
  return tests;
}

/// By value: whether anything but an access reads that bool.
std::vector<bool> find_plain_bools(const Function& function) {
  Values read;
  walk(function.body(), [&](const Op& op) {
    if (op.kind == OpKind::While) read.push_back(op.regions[0]->yields[0]);
    if (joins_masks(op) || is_loop(op)) return;
    for (int i = 0; i < count(op.operands); ++i) {
      const bool masks = is_access(op) ? i == (op.kind == OpKind::Load ? 1 : 2) : i == 0 && filled_load(op) != nullptr;
      if (!masks) read.push_back(op.operands[i]);
    }
  });
  return mark_backwards(function, read, [](const Value& value) {
    return value.def != nullptr && joins_masks(*value.def) ? value.def->operands : Values{};
  });
}

class ExactOffsets : public TwinRewriter {
 public:
  explicit ExactOffsets(const Function& function) : TwinRewriter(function, i64) {
    const AddressTerms terms(function);
    Values roots;
    walk(function.body(), [&](const Op& op) {
      if (op.is(Fn::AddPtr) && is_signed_number(op.operands[1])) roots.push_back(op.operands[1]);
      if (!is_access(op)) return;
      for (const Test& test : tests_of(op, terms)) {
        note(op, test);
        for (int side = 0; side < 2; ++side) {
          if (test.exact[side]) roots.push_back(test.comparison->operands[side]);
        }
      }
    });
    const std::vector<bool> is_plain = find_plain_bools(function);
    std::erase_if(everywhere_, [&](const auto& entry) { return is_plain[entry.first->result()->id]; });
    needs_twin_ = mark_backwards(function, roots, [](const Value& value) {
      return value.def != nullptr && keeps_exactness(*value.def) ? value.def->operands : Values{};
    });
    drop_idle_twins(function);
  }

 private:
  using Bounds = std::map<const Op*, Sides>;
  using Masks = std::map<const Value*, Value*>;

  /// A slot that no sum or product reaches would carry the same number twice.
  void drop_idle_twins(const Function& function) {
    const auto is_reached = [&](const Value* result) {
      bool found = false;
      std::set<const Value*> seen;
      for (std::vector<const Value*> pending = {result}; !pending.empty() && !found;) {
        const Value* value = pending.back();
        pending.pop_back();
        if (!seen.insert(value).second) continue;
        const Op* op = value->def;
        if (const std::optional<Slot> slot = slot_of(value)) {
          std::ranges::copy(slot->inputs(), std::back_inserter(pending));
        } else if (op != nullptr && keeps_exactness(*op)) {
          found = op->kind == OpKind::Elementwise && !op->is(Fn::Cast);
          pending.push_back(op->operands[0]);
        }
      }
      return found;
    };
    walk(function.body(), [&](const Op& op) {
      for (const Value* result : is_control_flow(op) ? op.results : Values{})
        needs_twin_[result->id] = needs_twin_[result->id] && is_reached(result);
    });
  }

  void note(const Op& access, const Test& test) {
    if (!test.is_carried && test.exact != Sides{}) bounds_[&access][test.comparison] = test.exact;
    Sides& agreed = everywhere_.try_emplace(test.comparison, test.exact).first->second;
    agreed = {agreed[0] && test.exact[0], agreed[1] && test.exact[1]};
  }

  bool needs_twin(const Value* value) const override { return needs_twin_[value->id]; }
  Value* default_twin(const Value* value) override { return cast(mapped(value), i64); }

  void rewrite(const Op& op) override {
    if (is_control_flow(op)) {
      copy_with_twins(op);
    } else if (op.is(Fn::AddPtr)) {
      map(op.result(), apply(Fn::AddPtr, {mapped(op.operands[0]), twin(op.operands[1])}));
    } else if (everywhere_.contains(&op) && everywhere_[&op] != Sides{}) {
      map(op.result(), compare(op, everywhere_[&op]));
    } else if (bounds_.contains(&op)) {
      Masks known;
      copy_with_mask(op, op.kind == OpKind::Load ? 1 : 2, masks_[&op] = bounding(mask_of(op), bounds_[&op], known));
    } else if (const auto filled = masks_.find(filled_load(op)); filled != masks_.end()) {
      copy_with_mask(op, 0, filled->second);
    } else {
      copy(op);
      if (!keeps_exactness(op) || !needs_twin_[op.result()->id]) return;
      set_twin(op.result(), op.is(Fn::Cast) ? twin(op.operands[0])
                                            : create(op.kind, op.attrs, twins(op.operands),
                                                     {op.result()->type.with_dtype(i64)}, {})[0]);
    }
  }

  void copy_with_mask(const Op& op, int position, Value* mask) {
    Values operands = mapped(op.operands);
    operands[position] = mask;
    map(op.results, create(op.kind, op.attrs, std::move(operands), types_of(op.results), {}));
  }

  Value* compare(const Op& op, const Sides& exact) {
    Values operands;
    for (int side = 0; side < 2; ++side)
      operands.push_back(exact[side] ? twin(op.operands[side]) : default_twin(op.operands[side]));
    return create(op.kind, {.fn = op.attrs.fn, .exact = true}, std::move(operands), types_of(op.results), {})[0];
  }

  /// `mask` with those comparisons exact.
  Value* bounding(const Value* mask, const Bounds& bounds, Masks& known) {
    const Op* op = mask->def;
    if (const auto bound = bounds.find(op); bound != bounds.end()) {
      const auto agreed = everywhere_.find(op);
      return agreed != everywhere_.end() && agreed->second == bound->second ? mapped(mask)
                                                                            : compare(*op, bound->second);
    }
    if (op == nullptr || !joins_masks(*op)) return mapped(mask);
    if (const auto made = known.find(mask); made != known.end()) return made->second;
    Values operands;
    for (const Value* operand : op->operands) operands.push_back(bounding(operand, bounds, known));
    const bool is_same = operands == mapped(op->operands);
    return known[mask] = is_same ? mapped(mask) : create(op->kind, op->attrs, operands, {mask->type}, {})[0];
  }

  std::map<const Op*, Bounds> bounds_;  ///< By access.
  Bounds everywhere_;                   ///< Comparisons that only mask, as far as all their accesses agree.
  std::map<const Op*, Value*> masks_;   ///< By access.
  std::vector<bool> needs_twin_;
};

}  // namespace

Function make_offsets_exact(const Function& function) { return ExactOffsets(function).run(); }

}  // namespace tw::passes
