#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ir/evaluate.hpp"
#include "ir/flow.hpp"
#include "ir/rewriter.hpp"
#include "passes/fold.hpp"
#include "passes/passes.hpp"

namespace tw::passes {
namespace {

using namespace ir;

std::size_t hash_of(OpKind kind, const Attrs& attrs, const Values& operands) {
  constexpr std::size_t kMixer = 0x9E3779B97F4A7C15;
  std::size_t hash = (static_cast<std::size_t>(kind) * 256 + static_cast<std::size_t>(attrs.fn)) * kMixer + attrs.bits;
  for (const Value* operand : operands) hash = hash * kMixer + operand->id;
  return hash;
}

class Simplifier : public Rewriter {
 public:
  explicit Simplifier(const Function& function) : Rewriter(function), uses_(function) {
    scopes_.push_back({&block(), OpKind::Target, {}});
  }

  Values create(OpKind kind, Attrs attrs, Values operands, const std::vector<Type>& results,
                std::vector<Block*> regions) override {
    if (kind == OpKind::Load && !attrs.is_volatile) return load_once(std::move(attrs), std::move(operands), results);
    if (!is_pure(kind)) scopes_.back().loads.clear();
    if (const Op* same = kind == OpKind::Reduce ? earlier_reduction(attrs, operands, *regions[0]) : nullptr)
      return same->results;
    if (!is_pure(kind) || !regions.empty()) {
      return Builder::create(kind, std::move(attrs), std::move(operands), results, std::move(regions));
    }
    if (Value* folded = fold(*this, kind, attrs, operands, results[0])) return {folded};
    const std::size_t hash = hash_of(kind, attrs, operands);
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      for (auto [known, end] = scope->known.equal_range(hash); known != end; ++known) {
        const Op& op = *known->second;
        if (op.kind == kind && op.attrs == attrs && op.operands == operands && op.result()->type == results[0]) {
          return op.results;
        }
      }
      if (scope->is_closed()) break;
    }
    // A region is built before its operation is appended, so the end of an outer block is just before that operation.
    Scope& home = outermost_scope(kind, operands, results[0]);
    set_block(*home.block);
    Values created = Builder::create(kind, std::move(attrs), std::move(operands), results, {});
    set_block(*scopes_.back().block);
    home.known.emplace(hash, created[0]->def);
    return created;
  }

 private:
  struct Scope {
    Block* block;
    OpKind owner;
    std::unordered_multimap<std::size_t, const Op*> known;
    std::unordered_multimap<std::size_t, const Op*> loads;  ///< Those since the last operation that may have effects.

    bool is_closed() const { return owner == OpKind::Reduce || owner == OpKind::Scan; }
  };

  /// One in this block, of the same tile, by the same single function.
  const Op* earlier_reduction(const Attrs& attrs, const Values& operands, const Block& combiner) const {
    const auto function_of = [](const Block& block) {
      const bool is_plain =
          count(block.ops) == 1 && block.ops[0]->operands == block.args && block.yields == block.ops[0]->results;
      return is_plain ? std::optional(block.ops[0]->attrs.fn) : std::nullopt;
    };
    constexpr int kFarthest = 256;
    const std::vector<Op*>& ops = block().ops;
    for (int at = count(ops) - 1; function_of(combiner) && at >= std::max(count(ops) - kFarthest, 0); --at) {
      const Op* op = ops[at];
      const bool is_alike = op->kind == OpKind::Reduce && op->operands == operands && op->attrs == attrs;
      if (is_alike && function_of(*op->regions[0]) == function_of(combiner)) return op;
    }
    return nullptr;
  }

  Values load_once(Attrs attrs, Values operands, const std::vector<Type>& results) {
    auto& loads = scopes_.back().loads;
    const std::size_t hash = hash_of(OpKind::Load, attrs, operands);
    for (auto [known, end] = loads.equal_range(hash); known != end; ++known) {
      if (known->second->attrs == attrs && known->second->operands == operands) return known->second->results;
    }
    if (const Op* whole = unmasked_load(attrs, operands[0])) return {select(operands[1], whole->result(), operands[2])};
    const bool is_unmasked = constant_bits(operands[1]) == Bits{1};
    Values created = Builder::create(OpKind::Load, std::move(attrs), std::move(operands), results, {});
    loads.emplace(hash, created[0]->def);
    if (is_unmasked) loads.emplace(hash_of(OpKind::Load, {}, {created[0]->def->operands[0]}), created[0]->def);
    return created;
  }

  /// An earlier one of the same elements.
  const Op* unmasked_load(const Attrs& attrs, Value* pointer) const {
    const auto [first, end] = scopes_.back().loads.equal_range(hash_of(OpKind::Load, {}, {pointer}));
    const auto found = std::find_if(first, end, [&](const auto& known) {
      const Op& load = *known.second;
      return load.operands[0] == pointer && load.attrs.hint == attrs.hint && constant_bits(mask_of(load)) == Bits{1};
    });
    return found != end ? found->second : nullptr;
  }

  Scope& outermost_scope(OpKind kind, const Values& operands, const Type& result) {
    // Work on tiles stays in a branch, which may not be taken.
    const bool computes = kind == OpKind::Elementwise || kind == OpKind::Gather || kind == OpKind::Dot;
    const bool is_cheap = result.is_scalar() || !computes;
    int level = count(scopes_) - 1;
    for (; level > 0; --level) {
      const Scope& scope = scopes_[level];
      const auto is_here = [&](const Value* operand) { return block_of(operand) == scope.block; };
      if (scope.is_closed() || (scope.owner == OpKind::If && !is_cheap)) break;
      if (std::any_of(operands.begin(), operands.end(), is_here)) break;
    }
    return scopes_[level];
  }

  void rewrite(const Op& op) override {
    if (inline_known_control_flow(op) || fuse_sum_into_dot(op) || move_fill_into_load(op)) return;
    std::vector<Block*> regions;
    for (const Block* old : op.regions) {
      regions.push_back(region(types_of(old->args), [&](const Values& args) {
        scopes_.push_back({&block(), op.kind, {}});
        map(old->args, args);
        Values yields = rewrite_ops(*old);
        scopes_.pop_back();
        return yields;
      }));
    }
    map(op.results, create(op.kind, op.attrs, mapped(op.operands), types_of(op.results), std::move(regions)));
  }

  bool inline_known_control_flow(const Op& op) {
    if (op.kind != OpKind::If && op.kind != OpKind::For) return false;
    Values operands = mapped(op.operands);
    const std::optional<Bits> known = constant_bits(operands[0]);
    if (!known) return false;
    if (op.kind == OpKind::If) {
      map(op.results, rewrite_ops(*op.regions[*known != 0 ? 0 : 1]));
      return true;
    }
    const auto trips = static_cast<std::int64_t>(*known);
    if (trips > 1) return false;
    operands[0] = integer({i64}, 0);
    map(op.regions[0]->args, operands);
    map(op.results, trips == 1 ? rewrite_ops(*op.regions[0]) : Values(operands.begin() + 1, operands.end()));
    return true;
  }

  bool fuse_sum_into_dot(const Op& op) {
    for (int side = 0; side < 2 && op.is(Fn::Add); ++side) {
      const Value* product = op.operands[side];
      const Op* dot = defined_by(product, OpKind::Dot);
      if (dot == nullptr || dot->parent != op.parent || !uses_.has_one_use(product)) continue;
      if (constant_bits(dot->operands[2]) != Bits{0}) continue;
      const Values operands = mapped({dot->operands[0], dot->operands[1], op.operands[1 - side]});
      set_loc(dot->loc);
      map(op.results, create(OpKind::Dot, dot->attrs, operands, types_of(op.results), {}));
      return true;
    }
    return false;
  }

  /// `mask ? (T)load : constant`, under the load's own mask, is the load with that constant as its fill.
  bool move_fill_into_load(const Op& op) {
    if (filled_selects_.contains(&op)) {
      map(op.result(), mapped(op.operands[1]));
      return true;
    }
    if (op.kind != OpKind::Load || !uses_.has_one_use(op.result())) return false;
    const Value* loaded = op.result();
    const Op* user = uses_.users(loaded)[0];
    if (user->is(Fn::Cast) && uses_.has_one_use(user->result())) {
      loaded = user->result();
      user = uses_.users(loaded)[0];
    }
    if (!user->is(Fn::Select) || user->operands[0] != mask_of(op) || user->operands[1] != loaded) return false;
    const std::optional<Bits> wanted = constant_bits(user->operands[2]);
    const DType stored = op.result()->type.storage();
    const DType used = loaded->type.storage();
    const Bits fill = stored == used ? wanted.value_or(0) : evaluate({Fn::Cast, used, stored}, wanted.value_or(0));
    if (wanted != (stored == used ? fill : evaluate({Fn::Cast, stored, used}, fill))) return false;
    map(op.result(), load(mapped(op.operands[0]), mapped(mask_of(op)), constant(op.result()->type, fill), op.attrs));
    filled_selects_.insert(user);
    return true;
  }

  Uses uses_;
  std::unordered_set<const Op*> filled_selects_;
  std::vector<Scope> scopes_;
};

}  // namespace

Function simplify(const Function& function) { return Simplifier(function).run(); }

}  // namespace tw::passes
