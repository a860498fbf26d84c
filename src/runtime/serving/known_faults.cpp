#include "runtime/serving/known_faults.hpp"

#include <algorithm>

#include "ir/flow.hpp"

namespace tw::runtime {
namespace {

using namespace ir;
using Faults = std::vector<KnownFault>;

bool is_arithmetic(const Op& op) { return op.is(Fn::Add) || op.is(Fn::Sub) || op.is(Fn::Mul) || op.is(Fn::Neg); }
bool passes_on(const Op& op) { return is_shape_op(op) || op.is(Fn::Cast) || op.kind == OpKind::MultipleOf; }

/// `roots`, and what they are computed from by the operations that `follows` accepts.
std::vector<bool> sources_of(const Function& function, const Values& roots, bool (*follows)(const Op&)) {
  return mark_backwards(function, roots, [&](const Value& value) {
    return value.def != nullptr && follows(*value.def) ? value.def->operands : Values{};
  });
}

/// Revision 0 computed every comparison in a mask exactly, also where its arithmetic was no part of an address.
void find_widened_comparisons(const Function& function, Faults& faults) {
  Values masks;
  Values offsets;
  walk(function.body(), [&](const Op& op) {
    if (is_access(op)) masks.push_back(mask_of(op));
    if (op.is(Fn::AddPtr)) offsets.push_back(op.operands[1]);
  });
  const std::vector<bool> in_masks = sources_of(function, masks, [](const Op& op) {
    return op.is(Fn::And) || op.is(Fn::Or) || op.is(Fn::Not) || is_shape_op(op);
  });
  Values compared;
  walk(function.body(), [&](const Op& op) {
    const bool compares = op.kind == OpKind::Elementwise && info(op.attrs.fn).domain == Domain::Compare;
    if (compares && in_masks[op.result()->id] && is_signed(op.operands[0]->type.dtype)) {
      compared.insert(compared.end(), op.operands.begin(), op.operands.end());
    }
  });
  const auto is_widened = [](const Op& op) { return is_arithmetic(op) || passes_on(op); };
  const std::vector<bool> in_bounds = sources_of(function, compared, is_widened);
  const std::vector<bool> in_addresses = sources_of(function, offsets, is_widened);

  // A size times a block does not wrap, where a hash or a check for overflow does.
  const auto is_huge = [](const Value* value) {
    constexpr std::int64_t kHuge = 1 << 24;
    const auto number = static_cast<std::int64_t>(constant_bits(value).value_or(0));
    return number >= kHuge || number <= -kHuge;
  };
  const auto is_constant = [](const Value* value) { return constant_bits(value).has_value(); };
  const auto is_loaded = [](const Value* value) { return defined_by(value, OpKind::Load) != nullptr; };
  walk(function.body(), [&](const Op& op) {
    if (!is_arithmetic(op) || !in_bounds[op.result()->id] || in_addresses[op.result()->id]) return;
    if (!is_signed(op.result()->type.dtype) || op.result()->type.dtype == i64) return;
    const bool is_likely = std::ranges::any_of(op.operands, is_huge);
    const bool has_any_factors = op.is(Fn::Mul) && std::ranges::none_of(op.operands, is_constant);
    if (is_likely || has_any_factors || std::ranges::any_of(op.operands, is_loaded)) {
      faults.push_back({"did not wrap the arithmetic of a mask", op.loc, is_likely});
    }
  });
}

/// It took a pointer that is made from an integer to be apart from every `__noalias` parameter.
void find_lost_origins(const Function& function, Faults& faults) {
  if (std::ranges::none_of(function.params, &Param::noalias)) return;
  bool has_address_as_number = false;
  const Op* made = nullptr;
  walk(function.body(), [&](const Op& op) {
    if (!op.is(Fn::Cast) && !op.is(Fn::Bitcast)) return;
    const bool from_pointer = op.operands[0]->type.is_pointer();
    if (from_pointer == op.result()->type.is_pointer()) return;
    has_address_as_number |= from_pointer;
    if (!from_pointer && !constant_bits(op.operands[0])) made = &op;
  });
  if (has_address_as_number && made != nullptr) faults.push_back({"lost the origin of a pointer", made->loc});
}

/// In a loop of several dots on Hopper, it could release a tile's stage before the tile's other users had read it.
void find_early_releases(const Function& function, Faults& faults) {
  const Uses uses(function);
  walk(function.body(), [&](const Op& load) {
    if (load.kind != OpKind::Load || loop_depth(load) == 0) return;
    if (std::ranges::count(load.parent->ops, OpKind::Dot, &Op::kind) < 2) return;
    bool feeds_dot = false;
    bool feeds_other = false;
    for (std::vector<const Value*> pending = {load.result()}; !pending.empty();) {
      const Value* value = pending.back();
      pending.pop_back();
      for (const Op* user : uses.users(value)) {
        if (passes_on(*user)) {
          pending.push_back(user->result());
        } else {
          (user->kind == OpKind::Dot ? feeds_dot : feeds_other) = true;
        }
      }
    }
    if (feeds_dot && feeds_other) faults.push_back({"could read a tile after its memory was reused", load.loc});
  });
}

}  // namespace

std::optional<KnownFault> known_fault(const Function& lowered, const BundledVariant& variant) {
  if (variant.revision > 0) return std::nullopt;
  Faults faults;
  find_widened_comparisons(lowered, faults);
  find_lost_origins(lowered, faults);
  const bool is_for_hopper = variant.target.kind == Device::Kind::Cuda && variant.target.arch == 90;
  if (is_for_hopper) find_early_releases(lowered, faults);
  walk(lowered.body(), [&](const Op& op) {
    if (op.kind == OpKind::Assert) faults.push_back({"ran on after a failed assert", op.loc, false});
    if (is_for_hopper && op.kind == OpKind::InlinePtx && op.attrs.text.find("bar") != std::string::npos) {
      faults.push_back({"could count a producer's warps in a barrier", op.loc, false});
    }
  });
  if (faults.empty()) return std::nullopt;
  return *std::ranges::max_element(faults, {}, &KnownFault::is_likely);
}

}  // namespace tw::runtime
