#include "runtime/tuning/rehearsal.hpp"

#include <algorithm>

#include "analysis/provenance.hpp"
#include "ir/flow.hpp"
#include "ir/rewriter.hpp"

namespace tw::tuning {
namespace {

using namespace ir;
using analysis::Provenance;

bool is_write(const Op& op) { return op.kind == OpKind::Store || op.kind == OpKind::Atomic; }

class Memory {
 public:
  Memory(const Function& function, const std::vector<bool>& is_raw) : provenance_(function), is_raw_(is_raw) {}

  std::vector<int> targets(const Op& access) const { return provenance_.targets(access.operands[0]); }

  bool is_unsaved(const Value* pointer) const {
    return std::ranges::any_of(provenance_.targets(pointer),
                               [&](int target) { return target == Provenance::kUnknown || is_raw_[target]; });
  }

  bool may_meet(const Op& a, const Op& b) const {
    const std::vector<int> of_a = targets(a);
    const std::vector<int> of_b = targets(b);
    return std::ranges::find_first_of(of_a, of_b) != of_a.end();
  }

 private:
  Provenance provenance_;
  const std::vector<bool>& is_raw_;
};

/// The values that decide where the kernel goes, and for how long.
Values steering_values(const Function& function) {
  Values values;
  walk(function.body(), [&](const Op& op) {
    if (is_access(op)) values.insert(values.end(), {op.operands[0], mask_of(op)});
    if (op.kind == OpKind::While) values.push_back(op.regions[0]->yields[0]);
    if (op.kind == OpKind::For || op.kind == OpKind::If || op.kind == OpKind::Assert) values.push_back(op.operands[0]);
  });
  return values;
}

/// Taking a ticket from a counter is no wait.
bool may_wait(const Op& access) {
  const bool takes_ticket = access.kind == OpKind::Atomic && access.attrs.atomic == AtomicKind::Add &&
                            constant_bits(access.operands[1]).value_or(0) != 0;
  if (takes_ticket || (access.kind == OpKind::Load && !access.attrs.is_volatile)) return false;
  for (const Op* outer = access.parent->parent; outer != nullptr; outer = outer->parent->parent) {
    if (outer->kind == OpKind::While) return true;
  }
  return false;
}

DType bits_type(const Type& type) {
  const int bytes = size_of(type.storage());
  return bytes == 1 ? u8 : bytes == 2 ? u16 : bytes == 4 ? u32 : u64;
}

class Rehearsal : public Rewriter {
 public:
  Rehearsal(const Function& function, const std::vector<bool>& is_raw)
      : Rewriter(function), memory_(function, is_raw) {}

 private:
  void rewrite_body() override {
    zero_ = function().add_param({"zero of the rehearsal"}, {u64});
    Rewriter::rewrite_body();
  }

  void rewrite(const Op& op) override {
    if (!is_write(op) || !memory_.is_unsaved(op.operands[0])) return copy(op);
    Value* value = mapped(op.operands[1]);
    const DType bits = bits_type(value->type);
    Value* own = value->type.storage() == boolean ? cast(value, u8) : bitcast(value, bits);
    Value* nothing = apply(Fn::And, {own, broadcast(cast(zero_, bits), own->type.shape)});
    return op.kind == OpKind::Store ? store_again(op, nothing) : add_nothing(op, nothing);
  }

  void store_again(const Op& op, Value* nothing) {
    Value* pointer = mapped(op.operands[0]);
    // Any nonzero byte is a true bool, and must stay the byte that it is.
    if (op.operands[1]->type.storage() == boolean) pointer = bitcast(pointer, u8, 1);
    Value* mask = mapped(mask_of(op));
    Value* old = load(pointer, mask);
    Value* same = apply(Fn::Or, {bitcast(old, nothing->type.dtype), nothing});
    store(pointer, bitcast(same, old->type.dtype, old->type.indirection), mask, op.attrs);
  }

  /// It stays atomic, since another GPU may be adding to the same place.
  void add_nothing(const Op& op, Value* nothing) {
    Attrs attrs = op.attrs;
    attrs.atomic = AtomicKind::Add;
    const Type& type = op.result()->type;
    Value* pointer = mapped(op.operands[0]);
    if (nothing->type.dtype == u16) {
      // Only floats have atomics of this size, and the float that adds nothing is -0.
      nothing = bitcast(apply(Fn::Or, {nothing, integer(nothing->type, 0x8000)}), type.dtype);
    } else {
      pointer = bitcast(pointer, nothing->type.dtype, 1);
    }
    map(op.result(), bitcast(atomic(attrs, pointer, nothing, mapped(mask_of(op))), type.dtype, type.indirection));
  }

  Memory memory_;
  Value* zero_ = nullptr;
};

}  // namespace

std::string why_no_rehearsal(const Function& function, const std::vector<bool>& is_raw) {
  const Memory memory(function, is_raw);
  std::vector<const Op*> writes;
  std::string obstacle;
  const auto note = [&](const Op& op, std::string_view what) {
    if (obstacle.empty()) obstacle = fmt::format("{} ({})", what, to_string(op.loc));
  };
  walk(function.body(), [&](const Op& op) {
    if (is_write(op)) writes.push_back(&op);
    if (op.kind != OpKind::InlinePtx || !op.attrs.is_volatile) return;
    const auto is_unsaved = [&](const Value* one) { return one->type.is_pointer() && memory.is_unsaved(one); };
    if (op.attrs.text.find('[') != std::string::npos || std::ranges::any_of(op.operands, is_unsaved))
      note(op, "its inline PTX may do so");
  });
  mark_backwards(function, steering_values(function), [&](const Value& value) {
    if (value.def == nullptr) return Values();
    const Op& op = *value.def;
    Values sources = op.operands;
    if (!is_access(op)) return sources;
    if (may_wait(op)) note(op, "it may wait for such a write");
    bool may_be_stale = std::ranges::count(memory.targets(op), Provenance::kUnknown) > 0;
    for (const Op* write : writes) {
      if (!memory.may_meet(op, *write)) continue;
      may_be_stale |= memory.is_unsaved(write->operands[0]);
      sources.insert(sources.end(), write->operands.begin(), write->operands.end());
    }
    if (may_be_stale) note(op, "it may read such a write back for an address or a condition");
    return sources;
  });
  return obstacle;
}

Function rehearsal_of(const Function& function, const std::vector<bool>& is_raw) {
  return Rehearsal(function, is_raw).run();
}

}  // namespace tw::tuning
