#include "ir/rewriter.hpp"
#include "passes/passes.hpp"

namespace tw::passes {
namespace {

using namespace ir;

bool is_narrow(const Value* value) { return is_narrow_float(value->type.storage()); }

class NarrowFloats : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(const Op& op) override {
    const bool computes = op.kind == OpKind::Elementwise && !op.is(Fn::Select) && !op.is(Fn::Bitcast);
    if (!computes || (!is_narrow(op.operands[0]) && !is_narrow(op.result()))) return copy(op);
    Values operands = mapped(op.operands);
    for (Value*& operand : operands) {
      if (is_narrow(operand)) operand = cast(operand, f32);
    }
    Value* wide = op.is(Fn::Cast) ? operands[0] : apply(op.is(Fn::Div) ? Fn::DivExact : op.attrs.fn, operands);
    const DType result = op.result()->type.dtype;
    map(op.result(), cast(is_narrow_float(result) ? to_f32_for_rounding(wide, result) : wide, result));
  }

  /// An f32 that rounds to a narrow float as `value` itself would. Where f32 cannot hold the value, it takes the
  /// neighbour with an odd last bit, which never looks like a tie to the second rounding.
  Value* to_f32_for_rounding(Value* value, DType narrow) {
    const DType type = value->type.dtype;
    // An integer that f32 cannot hold is beyond the range of every narrow float but bf16.
    if (type == f32 || size_of(type) <= 2 || (is_integer(type) && narrow != bf16)) return cast(value, f32);
    Value* exact = cast(value, f64);
    Value* nearest = cast(exact, f32);
    Value* size = apply(Fn::Abs, {exact});
    Value* nearest_size = apply(Fn::Abs, {cast(nearest, f64)});
    Value* went_up = cast(apply(Fn::Gt, {nearest_size, size}), u32);
    Value* went_down = cast(apply(Fn::Lt, {nearest_size, size}), u32);
    Value* truncated = apply(Fn::Sub, {bitcast(nearest, u32), went_up});
    return bitcast(apply(Fn::Or, {truncated, apply(Fn::Or, {went_up, went_down})}), f32);
  }
};

}  // namespace

Function promote_narrow_floats(const Function& function) { return NarrowFloats(function).run(); }

}  // namespace tw::passes
