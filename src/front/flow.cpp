#include "front/flow.hpp"

#include <algorithm>
#include <utility>

#include "support/nesting.hpp"

namespace tw::front {

using ir::Block;
using ir::Value;
using ir::Values;

namespace {

bool is_pure(const Block& block) {
  return std::all_of(block.ops.begin(), block.ops.end(), [](const ir::Op* op) { return ir::is_pure(*op); });
}

Value* value_after(const Flow::Arm& arm, Flow::Slot slot, Value* before) {
  const auto change = arm.changes.find(slot);
  return change != arm.changes.end() ? change->second : before;
}

}  // namespace

Flow::Slot Flow::declare(Value* value) {
  values_.push_back(value);
  return count(values_) - 1;
}

void Flow::set(Slot slot, Value* value) { journal_.emplace_back(slot, std::exchange(values_[slot], value)); }

Value* Flow::with_exit(const std::function<void(Exit)>& body, int results) {
  const Exit exit{declare(), declare(), results};
  for (int more = 1; more < results; ++more) declare();
  exits_.push_back(exit);
  body(exit);
  exits_.pop_back();
  return get(exit.result);
}

void Flow::jump(Exit exit, Value* result) {
  set(exit.taken, emit_.integer({boolean}, 1));
  if (result != nullptr) set(exit.result, result);
}

std::vector<Flow::Slot> Flow::raised_flags() const {
  std::vector<Slot> flags;
  for (const Exit& exit : exits_) {
    if (get(exit.taken) != nullptr) flags.push_back(exit.taken);
  }
  return flags;
}

Value* Flow::none_of(const Values& flags) {
  Value* any = flags.front();
  for (Value* flag : flags) any = emit_.apply(ir::Fn::Or, {any, flag});
  return emit_.negate(any);
}

void Flow::sequence(int first, int last, const std::function<void(int)>& statement) {
  for (; first < last && raised_flags().empty(); ++first) statement(first);
  if (first == last) return;
  const Nesting nesting(emit_.loc());
  unless_jumped([&] { sequence(first, last, statement); });
}

void Flow::unless_jumped(const Action& action) {
  values_unless_jumped([&] {
    action();
    return Values{};
  });
}

Values Flow::values_unless_jumped(const std::function<Values()>& action) {
  const std::vector<Slot> flags = raised_flags();
  if (flags.empty()) return action();
  Values raised;
  for (const Slot flag : flags) raised.push_back(get(flag));
  Value* running = none_of(raised);
  if (ir::constant_bits(running) == 0) return {};

  Values given;
  Arm rest = capture([&] {
    for (const Slot flag : flags) set(flag, nullptr);
    given = action();
  });
  const Slot first = count(values_);
  for (Value* value : given) rest.changes[declare()] = value;
  // A flag that the rest leaves down was down before, so its old value is right on both paths.
  std::erase_if(rest.changes, [](const auto& change) { return change.second == nullptr; });
  const Arm jumped = capture([&] {
    if (flags.size() == 1 && rest.changes.contains(flags[0])) set(flags[0], emit_.integer({boolean}, 1));
  });
  join(running, rest, jumped);
  return {values_.begin() + first, values_.begin() + first + count(given)};
}

Flow::Arm Flow::capture(const Action& action) {
  const int older = count(values_);
  const std::size_t mark = journal_.size();
  Arm arm;
  arm.block = emit_.region({}, [&](const Values&) {
    action();
    return Values{};
  });
  for (; journal_.size() > mark; journal_.pop_back()) {
    const auto [slot, before] = journal_.back();
    if (slot < older) arm.changes.try_emplace(slot, values_[slot]);
    values_[slot] = before;
  }
  return arm;
}

void Flow::commit(const Arm& arm) {
  emit_.splice(*arm.block);
  for (const auto& [slot, value] : arm.changes) set(slot, value);
}

void Flow::branch(Value* condition, const Action& then_arm, const Action& else_arm) {
  const Arm first = capture(then_arm);
  join(condition, first, capture(else_arm));
}

/// The meeting of two constants often needs no branch: above all, a flag that one arm raises is the condition.
Value* Flow::merge_constants(Value* condition, Value* a, Value* b) {
  const std::optional<Bits> first = ir::constant_bits(a);
  const std::optional<Bits> second = ir::constant_bits(b);
  if (!first || !second) return nullptr;
  if (*first == *second) return emit_.constant(a->type, *first);
  if (a->type != condition->type) return nullptr;
  return *first != 0 ? condition : emit_.negate(condition);
}

void Flow::join(Value* condition, const Arm& then_arm, const Arm& else_arm) {
  if (const std::optional<Bits> known = ir::constant_bits(condition)) return commit(*known != 0 ? then_arm : else_arm);

  std::map<Slot, Value*> changed = then_arm.changes;
  changed.insert(else_arm.changes.begin(), else_arm.changes.end());
  std::vector<Slot> yielded;
  for (const auto& [slot, unused] : changed) {
    Value* a = value_after(then_arm, slot, get(slot));
    Value* b = value_after(else_arm, slot, get(slot));
    if (a == nullptr && b != nullptr) a = emit_.constant(b->type, 0);
    if (b == nullptr && a != nullptr) b = emit_.constant(a->type, 0);
    if (a == b) {
      set(slot, a);
    } else if (Value* merged = merge_constants(condition, a, b)) {
      set(slot, merged);
    } else {
      yielded.push_back(slot);
      then_arm.block->yields.push_back(a);
      else_arm.block->yields.push_back(b);
    }
  }
  if (yielded.empty() && is_pure(*then_arm.block) && is_pure(*else_arm.block)) return;
  const Values results = emit_.branch(condition, then_arm.block, else_arm.block);
  for (int i = 0; i < count(yielded); ++i) set(yielded[i], results[i]);
}

void Flow::loop(const Loop& loop) {
  with_exit([&](Exit leave) { build_loop(loop, leave); });
}

/// The outcome of a loop's test, which must not run once one of `flags` is up.
Value* Flow::test_unless(const Values& flags, Block& test, Value* outcome) {
  if (flags.empty() || is_pure(test)) {
    emit_.splice(test);
    return flags.empty() ? outcome : emit_.apply(ir::Fn::And, {none_of(flags), outcome});
  }
  test.yields = {outcome};
  Block* skipped = emit_.region({}, [&](const Values&) { return Values{emit_.integer({boolean}, 0)}; });
  return emit_.branch(none_of(flags), &test, skipped).front();
}

void Flow::build_loop(const Loop& loop, Exit leave) {
  ir::Function& function = emit_.function();
  Block& head = *function.make_block();
  Block& body = *function.make_block();
  std::vector<Slot> carried;
  Values inits;
  const auto carry = [&](Slot slot, Value* init) {
    carried.push_back(slot);
    inits.push_back(init);
    function.add_argument(head, init->type);
    function.add_argument(body, init->type);
  };
  const auto bind = [&](const Values& values) {
    for (int i = 0; i < count(carried); ++i) set(carried[i], values[i]);
  };
  for (const Slot slot : loop.carried) carry(slot, get(slot));

  Value* outcome = nullptr;
  const Arm test = capture([&] {
    bind(head.args);
    outcome = loop.condition();
  });
  const Arm iteration = capture([&] {
    bind(body.args);
    with_exit([&](Exit next) { loop.body(leave, next); });
    unless_jumped([&] { loop.step(leave); });
  });

  // Only now is it known which jumps leave the loop. No iteration follows one, so the body never reads these.
  Values flags;
  for (const Exit& exit : exits_) {
    for (Slot slot = exit.taken; slot < exit.result + exit.results; ++slot) {
      const Value* last = value_after(iteration, slot, nullptr);
      if (last == nullptr) continue;
      carry(slot, get(slot) != nullptr ? get(slot) : emit_.constant(last->type, 0));
      if (slot == exit.taken) flags.push_back(head.args.back());
    }
  }

  Block& outer = emit_.block();
  emit_.set_block(head);
  head.yields = {test_unless(flags, *test.block, outcome)};
  emit_.set_block(body);
  emit_.splice(*iteration.block);
  for (const Slot slot : carried) body.yields.push_back(iteration.changes.at(slot));
  emit_.set_block(outer);
  if (loop.trips == nullptr || !flags.empty()) return bind(emit_.while_loop(inits, &head, &body));
  carried.erase(carried.begin());
  body.yields.erase(body.yields.begin());
  bind(emit_.for_loop(loop.trips, {inits.begin() + 1, inits.end()}, &body));
}

}  // namespace tw::front
