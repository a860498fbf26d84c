#include "cpu/reuse.hpp"

#include <algorithm>

namespace tw::cpu {
namespace {

using namespace ir;

class Search {
 public:
  Search(const Kernel& kernel, const Value* tile, const Op& root) : kernel_(kernel), tile_(tile), root_(root) {}

  /// Among what `value` is computed from, element by element.
  const Buffer* spent_operand(const Value* value) {
    if (!is_elementwise_here(value->def) || --fuel_ < 0) return nullptr;
    for (const Value* operand : value->def->operands) {
      const Buffer* buffer = kernel_.buffer_of(operand);
      if (buffer == nullptr)
        buffer = spent_operand(operand);
      else if (!is_alike(operand) || !is_spent(operand))
        buffer = nullptr;
      if (buffer != nullptr) return buffer;
    }
    return nullptr;
  }

 private:
  bool is_elementwise_here(const Op* op) const {
    return op != nullptr && op->kind == OpKind::Elementwise && op->parent == root_.parent;
  }

  bool is_alike(const Value* other) const {
    return other->type == tile_->type && block_of(other) == root_.parent && !kernel_.has_promised_home(other) &&
           kernel_.schedule.placement(other) == Placement::Kept;
  }

  /// Whether each use is over, or leads straight to the tile.
  bool is_spent(const Value* value) {
    const std::vector<const Op*>& users = kernel_.uses.users(value);
    return --fuel_ >= 0 && std::all_of(users.begin(), users.end(), [&](const Op* user) {
      if (user->kind == OpKind::Reduce || user->kind == OpKind::Store) return kernel_.precedes(*user, root_);
      return is_elementwise_here(user) && (user->result() == tile_ || is_spent(user->result()));
    });
  }

  const Kernel& kernel_;
  const Value* tile_;
  const Op& root_;
  int fuel_ = 64;
};

bool leads_only_to(const Kernel& kernel, const Value* value, const Value* last, int& fuel) {
  return --fuel >= 0 && std::ranges::all_of(kernel.uses.users(value), [&](const Op* user) {
    if (user->kind != OpKind::Elementwise || user->parent != block_of(last)) return false;
    return user->result() == last || leads_only_to(kernel, user->result(), last, fuel);
  });
}

}  // namespace

bool can_replace(const Kernel& kernel, const Value* carried, const Value* next) {
  int fuel = 64;
  // As below, an integer may be read again for an address.
  return is_float(next->type.storage()) && defined_by(next, OpKind::Elementwise) != nullptr &&
         leads_only_to(kernel, carried, next, fuel);
}

Buffer home_to_keep(Kernel& kernel, const Value* tile, const Op& root) {
  // An address or a mask may be worked out anew from any integer that went into it.
  const bool may_reuse = is_float(tile->type.storage()) && !kernel.has_promised_home(tile);
  const Buffer* spent = may_reuse ? Search(kernel, tile, root).spent_operand(tile) : nullptr;
  return spent != nullptr ? *spent : kernel.home_for(tile);
}

}  // namespace tw::cpu
