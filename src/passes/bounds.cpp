// Where a pointer may come from several arguments, its twin says at run time which one each element does come from.
#include "passes/bounds.hpp"

#include "analysis/provenance.hpp"
#include "ir/flow.hpp"
#include "passes/passes.hpp"
#include "passes/pipeline.hpp"
#include "passes/twins.hpp"

namespace tw::passes {
namespace {

using namespace ir;
using analysis::Provenance;

/// Addresses, as i64: scalars, or tiles shaped as the access.
struct Bounds {
  Value* base = nullptr;
  Value* first = nullptr;
  Value* end = nullptr;
};

class AccessChecks : public TwinRewriter {
 public:
  explicit AccessChecks(const Function& function)
      : TwinRewriter(function, i32), provenance_(function), of_params_(function.params.size()) {}

 private:
  bool needs_twin(const Value* value) const override { return provenance_.origins(value).size() > 1; }
  Value* default_twin(const Value* value) override {
    return integer(value->type.with_dtype(i32),
                   needs_twin(value) ? Provenance::kUnknown : provenance_.origins(value)[0]);
  }

  void rewrite_body() override {
    for (const Value* param : source().body().args) {
      if (!param->type.is_pointer()) continue;
      const std::string& name = source().params[param->position].name;
      Bounds& bounds = of_params_[param->position];
      bounds.base = bitcast(mapped(param), i64);
      bounds.first = function().add_param({"first byte of " + name}, {i64});
      bounds.end = function().add_param({"end of " + name}, {i64});
    }
    of_unknown_ = {integer({i64}, 0), integer({i64}, kLowestAddress), integer({i64}, kEndOfAddresses)};
    Rewriter::rewrite_body();
  }

  void rewrite(const Op& op) override {
    if (is_control_flow(op)) return copy_with_twins(op);
    if (is_access(op)) return check(op);
    copy(op);
    if (!op.results.empty() && needs_twin(op.result())) follow(op);
  }

  void follow(const Op& op) {
    const Values from = twins(provenance_.carriers(op));
    if (from.empty()) return;
    if (op.kind == OpKind::MultipleOf || (op.kind == OpKind::Elementwise && !op.is(Fn::Select))) {
      return set_twin(op.result(), from[0]);
    }
    Values operands = mapped(op.operands);
    std::copy(from.begin(), from.end(), operands.begin() + (op.is(Fn::Select) ? 1 : 0));
    set_twin(op.result(), create(op.kind, op.attrs, operands, {op.result()->type.with_dtype(i32)}, {})[0]);
  }

  const Bounds& bounds_of(int origin) const {
    return origin == Provenance::kUnknown ? of_unknown_ : of_params_[origin];
  }

  Bounds bounds_of(const Value* pointer, Value* origin) {
    const std::vector<int>& candidates = provenance_.origins(pointer);
    const Shape& shape = pointer->type.shape;
    Bounds chosen = bounds_of(candidates[0]);
    for (int i = 1; i < count(candidates); ++i) {
      Value* is_it = apply(Fn::Eq, {origin, integer(origin->type, candidates[i])});
      for (const auto member : {&Bounds::base, &Bounds::first, &Bounds::end}) {
        chosen.*member =
            select(is_it, broadcast(bounds_of(candidates[i]).*member, shape), broadcast(chosen.*member, shape));
      }
    }
    return chosen;
  }

  void check(const Op& access) {
    const Value* pointer = access.operands[0];
    const Shape& shape = pointer->type.shape;
    const int width = size_of(pointer->type.pointee().storage());
    Value* origin = needs_twin(pointer) ? twin(pointer) : integer({i32}, provenance_.origins(pointer)[0]);
    const Bounds bounds = bounds_of(pointer, origin);

    Value* address = bitcast(mapped(pointer), i64);
    Value* last = apply(Fn::Sub, {bounds.end, integer(bounds.end->type, width)});
    Value* is_inside = apply(Fn::And, {apply(Fn::Ge, {address, broadcast(bounds.first, shape)}),
                                       apply(Fn::Le, {address, broadcast(last, shape)})});
    Value* mask = mapped(mask_of(access));
    const auto offset = [&](Value* of) { return apply(Fn::Sub, {of, broadcast(bounds.base, of->type.shape)}); };
    const char* kind = access.kind == OpKind::Load ? "load" : access.kind == OpKind::Store ? "store" : "atomic";
    create(OpKind::Assert, {.bits = static_cast<Bits>(width), .text = kind},
           {apply(Fn::And, {mask, apply(Fn::Not, {is_inside})}), origin, offset(address), offset(bounds.first),
            offset(bounds.end)},
           {}, {});

    Values operands = mapped(access.operands);
    operands[access.kind == OpKind::Load ? 1 : 2] = apply(Fn::And, {mask, is_inside});
    map(access.results, create(access.kind, access.attrs, std::move(operands), types_of(access.results), {}));
  }

  Provenance provenance_;
  std::vector<Bounds> of_params_;
  Bounds of_unknown_;
};

}  // namespace

// The checks read the masks, which must have their meaning by then.
Function check_accesses(const Function& function) {
  Function checked;
  with_stack_for(function, [&] { checked = AccessChecks(make_offsets_exact(function)).run(); });
  return checked;
}

}  // namespace tw::passes
