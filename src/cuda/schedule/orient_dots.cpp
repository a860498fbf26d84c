#include "cuda/schedule/dot_plan.hpp"
#include "cuda/schedule/steps.hpp"
#include "ir/rewriter.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

class DotOrienter : public Rewriter {
 public:
  DotOrienter(const Function& function, const Target& target) : Rewriter(function), target_(target) {}

 private:
  /// wgmma needs 64 rows but takes any multiple of 16 columns, and takes only a from registers.
  bool is_better_transposed(const Op& dot) const {
    const Shape& shape = dot.result()->type.shape;
    if (!target_.has_wgmma || count(shape) != 2 || dot.result()->type.dtype == f64) return false;
    if (choose_unit(dot, target_) == DotUnit::Fma || shape[1] <= 32 || shape[0] <= 8) return false;
    const Value* b = dot.operands[1];
    const bool b_is_computed = !is_loaded(b) && block_of(b) == dot.parent;
    const bool has_odd_rows =
        !is_power_of_two(shape[0]) && shape[0] % 16 == 0 && is_power_of_two(shape[1]) && shape[1] > kWgmmaRows;
    return is_loaded(dot.operands[0]) && (shape[0] <= 32 || b_is_computed || has_odd_rows);
  }

  void rewrite(const Op& op) override {
    if (op.kind != OpKind::Dot) return copy(op);
    Values in = mapped(op.operands);
    if (is_better_transposed(op)) {
      for (Value*& operand : in) operand = transposed(operand);
      map(op.result(), transposed(dot(in[1], in[0], in[2], op.attrs.allow_tf32)));
      return;
    }
    if (is_fp8(in[0]->type.dtype) && (!target_.has_fp8 || choose_unit(op, target_) == DotUnit::Fma)) {
      for (int side = 0; side < 2; ++side) in[side] = cast(cast(in[side], f32), f16);
    }
    map(op.result(), dot(in[0], in[1], in[2], op.attrs.allow_tf32));
  }

  Value* transposed(Value* value) {
    const Op* earlier = defined_by(value, OpKind::Permute);
    return earlier != nullptr ? earlier->operands[0] : permute(value, {1, 0});
  }

  const Target& target_;
};

}  // namespace

Function orient_dots(const Function& function, const Target& target) { return DotOrienter(function, target).run(); }

}  // namespace tw::cuda
