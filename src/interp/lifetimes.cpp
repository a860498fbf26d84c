#include "interp/lifetimes.hpp"

namespace tw::interp {

LastUses last_uses(const ir::Function& function) {
  std::unordered_map<const ir::Value*, const ir::Op*> last;
  const auto note_use = [&](const ir::Value* value, const ir::Op* user) {
    if (!is_large(*value)) return;
    while (user->parent != ir::block_of(value)) user = user->parent->parent;
    last[value] = user;
  };
  std::vector<const ir::Value*> yielded;
  ir::walk(function.body(), [&](const ir::Op& op) {
    for (const ir::Value* value : op.operands) note_use(value, &op);
    for (const ir::Value* value : op.results) note_use(value, &op);
    for (const ir::Block* region : op.regions) {
      for (const ir::Value* value : region->yields) {
        ir::block_of(value) == region ? yielded.push_back(value) : note_use(value, &op);
      }
    }
  });
  for (const ir::Value* value : yielded) last.erase(value);
  LastUses uses;
  for (const auto& [value, user] : last) uses[user].push_back(value);
  return uses;
}

}  // namespace tw::interp
