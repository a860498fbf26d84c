// Each value that an address or a mask depends on gets an i64 twin, computed next to it. Loops and branches carry the
// twins as further slots. Whichever of the two ends up unused is dead code.
#include "ir/flow.hpp"
#include "ir/rewriter.hpp"
#include "passes/passes.hpp"

namespace tw::passes {
namespace {

using namespace ir;

bool is_signed_number(const Value* value) { return !value->type.is_pointer() && is_signed(value->type.dtype); }

/// Whether the exact value of `op` follows from the exact values of its operands.
bool keeps_exactness(const Op& op) {
  if (op.results.empty() || !is_signed_number(op.result())) return false;
  if (op.is(Fn::Cast)) {
    const Value* from = op.operands[0];
    return is_signed_number(from) && (op.attrs.exact || size_of(from->type.dtype) <= size_of(op.result()->type.dtype));
  }
  return op.is(Fn::Add) || op.is(Fn::Sub) || op.is(Fn::Mul) || op.is(Fn::Neg) || is_shape_op(op) ||
         op.kind == OpKind::MultipleOf;
}

bool compares_signed(const Op& op) {
  return op.kind == OpKind::Elementwise && info(op.attrs.fn).domain == Domain::Compare &&
         is_signed_number(op.operands[0]);
}

std::vector<bool> find_masks(const Function& function) {
  Values masks;
  walk(function.body(), [&](const Op& op) {
    if (is_access(op)) masks.push_back(mask_of(op));
  });
  return mark_backwards(function, masks, [](const Value& value) {
    const Op* op = value.def;
    const bool passes_on = op != nullptr && (op->is(Fn::And) || op->is(Fn::Or) || op->is(Fn::Not) || is_shape_op(*op));
    return passes_on ? op->operands : Values{};
  });
}

class ExactOffsets : public Rewriter {
 public:
  explicit ExactOffsets(const Function& function)
      : Rewriter(function), masks_(find_masks(function)), twins_(function.value_count()) {
    Values roots;
    walk(function.body(), [&](const Op& op) {
      if (op.is(Fn::AddPtr) && is_signed_number(op.operands[1])) roots.push_back(op.operands[1]);
      if (is_exact_comparison(op)) roots.insert(roots.end(), op.operands.begin(), op.operands.end());
    });
    needs_twin_ = mark_backwards(function, roots, [](const Value& value) {
      return value.def != nullptr && keeps_exactness(*value.def) ? value.def->operands : Values{};
    });
  }

 private:
  bool is_exact_comparison(const Op& op) const { return compares_signed(op) && masks_[op.result()->id]; }

  Value* exact(const Value* value) {
    return twins_[value->id] != nullptr ? twins_[value->id] : cast(mapped(value), i64);
  }

  Values exact(const Values& values) {
    Values wide;
    for (const Value* value : values) wide.push_back(exact(value));
    return wide;
  }

  void rewrite(const Op& op) override {
    if (is_control_flow(op)) {
      rewrite_control_flow(op);
    } else if (op.is(Fn::AddPtr)) {
      map(op.result(), apply(Fn::AddPtr, {mapped(op.operands[0]), exact(op.operands[1])}));
    } else if (is_exact_comparison(op)) {
      map(op.results,
          create(op.kind, {.fn = op.attrs.fn, .exact = true}, exact(op.operands), types_of(op.results), {}));
    } else {
      copy(op);
      if (!keeps_exactness(op) || !needs_twin_[op.result()->id]) return;
      twins_[op.result()->id] =
          op.is(Fn::Cast) ? exact(op.operands[0])
                          : create(op.kind, op.attrs, exact(op.operands), {op.result()->type.with_dtype(i64)}, {})[0];
    }
  }

  void rewrite_control_flow(const Op& op) {
    std::vector<int> slots;
    for (const Value* result : op.results) {
      if (needs_twin_[result->id]) slots.push_back(result->position);
    }
    // Every list of a slot's values ends with the slots, so they are found from its end.
    const auto twinned = [&](const Values& list) {
      Values chosen;
      for (const int slot : slots) chosen.push_back(list[count(list) - count(op.results) + slot]);
      return chosen;
    };
    const auto widened_types = [&](const Values& list) {
      std::vector<Type> types = types_of(list);
      for (const Value* value : twinned(list)) types.push_back(value->type.with_dtype(i64));
      return types;
    };
    const auto with_twins = [&](const Values& list) {
      Values values = mapped(list);
      for (const Value* value : twinned(list)) values.push_back(exact(value));
      return values;
    };
    const auto bind = [&](const Values& list, const Values& replacements) {
      map(list, replacements);
      int next = count(list);
      for (const Value* value : twinned(list)) twins_[value->id] = replacements[next++];
    };

    std::vector<Block*> regions;
    for (const Block* old : op.regions) {
      const bool is_condition = op.kind == OpKind::While && old == op.regions[0];
      regions.push_back(region(is_loop(op) ? widened_types(old->args) : std::vector<Type>{}, [&](const Values& args) {
        if (is_loop(op)) bind(old->args, args);
        rewrite_ops(*old);
        return is_condition ? mapped(old->yields) : with_twins(old->yields);
      }));
    }
    Values operands = is_loop(op) ? with_twins(op.operands) : mapped(op.operands);
    bind(op.results, create(op.kind, op.attrs, std::move(operands), widened_types(op.results), std::move(regions)));
  }

  std::vector<bool> masks_;
  std::vector<bool> needs_twin_;
  Values twins_;
};

}  // namespace

Function make_offsets_exact(const Function& function) { return ExactOffsets(function).run(); }

}  // namespace tw::passes
