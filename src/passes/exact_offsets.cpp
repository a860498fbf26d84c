// Each value that an address or a mask depends on gets an i64 twin, computed next to it. Loops and branches carry the
// twins as further slots. Whichever of the two ends up unused is dead code.
#include "ir/flow.hpp"
#include "passes/passes.hpp"
#include "passes/twins.hpp"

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

class ExactOffsets : public TwinRewriter {
 public:
  explicit ExactOffsets(const Function& function) : TwinRewriter(function, i64), masks_(find_masks(function)) {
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

  bool needs_twin(const Value* value) const override { return needs_twin_[value->id]; }
  Value* default_twin(const Value* value) override { return cast(mapped(value), i64); }

  void rewrite(const Op& op) override {
    if (is_control_flow(op)) {
      copy_with_twins(op);
    } else if (op.is(Fn::AddPtr)) {
      map(op.result(), apply(Fn::AddPtr, {mapped(op.operands[0]), twin(op.operands[1])}));
    } else if (is_exact_comparison(op)) {
      map(op.results,
          create(op.kind, {.fn = op.attrs.fn, .exact = true}, twins(op.operands), types_of(op.results), {}));
    } else {
      copy(op);
      if (!keeps_exactness(op) || !needs_twin_[op.result()->id]) return;
      set_twin(op.result(), op.is(Fn::Cast) ? twin(op.operands[0])
                                            : create(op.kind, op.attrs, twins(op.operands),
                                                     {op.result()->type.with_dtype(i64)}, {})[0]);
    }
  }

  std::vector<bool> masks_;
  std::vector<bool> needs_twin_;
};

}  // namespace

Function make_offsets_exact(const Function& function) { return ExactOffsets(function).run(); }

}  // namespace tw::passes
