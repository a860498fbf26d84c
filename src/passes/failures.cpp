#include "passes/failures.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace tw::passes {
namespace {

using namespace ir;

/// Whether the end of a While depends on what it reads from memory, so that it may be waiting for another program.
bool may_wait(const Op& loop) {
  if (loop.kind != OpKind::While) return false;
  Values pending = loop.regions[0]->yields;
  std::unordered_set<const Value*> seen;
  const auto follow = [&](const Values& values) { pending.insert(pending.end(), values.begin(), values.end()); };
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    if (!is_inside(block_of(value), loop) || !seen.insert(value).second) continue;
    const Op& source = value->def != nullptr ? *value->def : *value->owner->parent;
    if (is_access(source) || source.kind == OpKind::InlinePtx) return true;
    if (&source == &loop) {
      pending.push_back(loop.regions[1]->yields[value->position]);
      continue;
    }
    follow(source.operands);
    for (const Block* region : source.regions) follow(region->yields);
  }
  return false;
}

Values first_of(const Values& values, std::size_t size) {
  return {values.begin(), values.begin() + static_cast<int>(size)};
}

}  // namespace

FailureRewriter::FailureRewriter(const Function& function) : Rewriter(function) {
  walk(function.body(), [&](const Op& op) { has_asserts_ |= ends_program(op); });
}

bool FailureRewriter::may_fail(const Op& op) const {
  const auto is_in = [&](const Block* region) { return may_fail(*region); };
  return has_asserts_ && (ends_program(op) || may_wait(op) || std::ranges::any_of(op.regions, is_in));
}

bool FailureRewriter::may_fail(const Block& block) const {
  return std::ranges::any_of(block.ops, [&](const Op* op) { return may_fail(*op); });
}

Value* FailureRewriter::alive() { return alive_ != nullptr ? alive_ : constant({boolean}, 1); }

Value* FailureRewriter::unless_failed(Value* mask) {
  return alive_ != nullptr ? apply(Fn::And, {mask, broadcast(alive_, mask->type.shape)}) : mask;
}

void FailureRewriter::fail_if(Value* condition) { alive_ = unless_failed(apply(Fn::Not, {condition})); }

void FailureRewriter::rewrite(const Op& op) {
  if (may_fail(op)) {
    if (op.kind == OpKind::If) return rewrite_branch(op);
    return op.kind == OpKind::For ? rewrite_for(op) : rewrite_while(op);
  }
  if (alive_ == nullptr || op.kind == OpKind::If) return copy(op);
  if (op.kind == OpKind::While) return copy_unless_failed(op, mapped(op.operands));
  if (op.kind == OpKind::InlinePtx) {
    Values zeros;
    for (const Value* result : op.results) zeros.push_back(constant(result->type, 0));
    return copy_unless_failed(op, zeros);
  }
  Values operands = mapped(op.operands);
  if (op.kind == OpKind::For) operands[0] = select(alive_, operands[0], integer({i64}, 0));
  if (is_access(op)) operands[op.kind == OpKind::Load ? 1 : 2] = unless_failed(mapped(mask_of(op)));
  Value* outside = std::exchange(alive_, nullptr);
  std::vector<Block*> regions;
  for (const Block* region : op.regions) regions.push_back(copy_region(*region));
  alive_ = outside;
  set_loc(op.loc);
  map(op.results, create(op.kind, op.attrs, std::move(operands), types_of(op.results), std::move(regions)));
}

Values FailureRewriter::either(Value* condition, const std::function<Values()>& then, const Values& otherwise) {
  Block* taken = region({}, [&](const Values&) { return then(); });
  return branch(condition, taken, region({}, [&](const Values&) { return otherwise; }));
}

void FailureRewriter::copy_unless_failed(const Op& op, const Values& otherwise) {
  Value* outside = std::exchange(alive_, nullptr);
  const auto copied = [&] {
    copy(op);
    return mapped(op.results);
  };
  map(op.results, either(outside, copied, otherwise));
  alive_ = outside;
}

Values FailureRewriter::rewrite_region(const Block& from, const Values& arguments, Value* is_alive) {
  map(from.args, arguments);
  alive_ = is_alive;
  Values yields = rewrite_ops(from);
  yields.push_back(alive());
  return yields;
}

void FailureRewriter::rewrite_branch(const Op& op) {
  Value* outside = alive_;
  const auto arm = [&](int which) {
    return region({}, [&](const Values&) { return rewrite_region(*op.regions[which], {}, outside); });
  };
  Block* taken = arm(0);
  const Values results = branch(mapped(op.operands[0]), taken, arm(1));
  map(op.results, results);
  alive_ = results.back();
}

void FailureRewriter::loop_until_failure(const Op& op, Values inits, const Step& test, const Step& body) {
  const std::size_t alive_at = inits.size();
  inits.insert(inits.end(), {alive(), integer({i64}, 0)});
  Block* condition = region(types_of(inits), [&](const Values& carried) {
    return Values{apply(Fn::And, {carried[alive_at], test(carried)[0]})};
  });
  Block* iteration = region(types_of(inits), [&](const Values& carried) {
    Values next = body(carried);
    alive_ = next.back();
    if (may_wait(op)) stop_waiting(carried.back());
    next.back() = alive_;
    next.push_back(apply(Fn::Add, {carried.back(), integer({i64}, 1)}));
    return next;
  });
  set_loc(op.loc);
  const Values results = while_loop(inits, condition, iteration);
  map(op.results, results);
  alive_ = results[alive_at];
}

/// A For cannot be left early, and its count may be the very number that the assert is there to catch.
void FailureRewriter::rewrite_for(const Op& op) {
  const Values operands = mapped(op.operands);
  const auto test = [&](const Values& carried) { return Values{apply(Fn::Lt, {carried.back(), operands[0]})}; };
  const auto body = [&](Values carried) {
    carried.insert(carried.begin(), carried.back());
    return rewrite_region(*op.regions[0], carried, nullptr);
  };
  loop_until_failure(op, {operands.begin() + 1, operands.end()}, test, body);
}

/// The test may access memory and may fail, but can yield only one bool. So it moves into the body, and the loop
/// carries its last answer.
void FailureRewriter::rewrite_while(const Op& op) {
  Values inits = mapped(op.operands);
  const std::size_t size = inits.size();
  inits.push_back(constant({boolean}, 1));
  const auto body = [&](const Values& carried) {
    const Values tested = rewrite_region(*op.regions[0], carried, nullptr);
    Value* goes_on = apply(Fn::And, tested);
    Values unchanged = first_of(carried, size);
    unchanged.push_back(tested.back());
    Values next = either(
        goes_on, [&] { return rewrite_region(*op.regions[1], carried, nullptr); }, unchanged);
    next.insert(next.end() - 1, goes_on);
    return next;
  };
  loop_until_failure(
      op, inits, [&](const Values& carried) { return Values{carried[size]}; }, body);
}

void FailureRewriter::stop_waiting(Value* iteration) {
  // A GPU's log is in the host's memory, a microsecond away.
  constexpr std::int64_t kPeriod = 1024;
  Value* last = integer({i64}, kPeriod - 1);
  Value* is_due = apply(Fn::Eq, {apply(Fn::And, {iteration, last}), last});
  fail_if(either(is_due, [&] { return Values{has_any_failed()}; }, {constant({boolean}, 0)})[0]);
}

}  // namespace tw::passes
