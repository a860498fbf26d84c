#include <algorithm>
#include <utility>

#include "front/triton/language/tensors.hpp"
#include "front/triton/lowering.hpp"
#include "support/nesting.hpp"

namespace tw::triton {
namespace {

using ir::Fn;
using ir::Value;
using ir::Values;

/// For i64 bounds and a step of either sign. It is 0 or less where the loop does not run.
Value* count_trips(front::Emitter& emit, Value* start, Value* end, Value* step) {
  const auto trips = [&](Value* from, Value* to, Value* stride) {
    Value* distance = ir::constant_bits(from) == 0 ? to : emit.apply(Fn::Sub, {to, from});
    if (ir::constant_bits(stride) == 1) return distance;
    Value* slack = emit.apply(Fn::Sub, {stride, emit.integer({i64}, 1)});
    return emit.apply(Fn::Div, {emit.apply(Fn::Add, {distance, slack}), stride});
  };
  Value* descends = emit.apply(Fn::Lt, {step, emit.integer({i64}, 0)});
  if (ir::constant_bits(descends) == 0) return trips(start, end, step);
  return trips(emit.select(descends, end, start), emit.select(descends, start, end), emit.apply(Fn::Abs, {step}));
}

/// Whether a `break` or a `continue` in `suite` belongs to the loop round it.
bool has_jump(const Suite& suite) {
  return std::any_of(suite.begin(), suite.end(), [](const Stmt* stmt) {
    const Nesting nesting(stmt->loc);
    if (stmt->kind == Stmt::Kind::If) return has_jump(stmt->body) || has_jump(stmt->orelse);
    return stmt->kind == Stmt::Kind::Break || stmt->kind == Stmt::Kind::Continue;
  });
}

/// Whether a `for` in `suite` takes the name for its index.
bool is_inner_index(const Suite& suite, std::string_view name) {
  return std::ranges::any_of(suite, [&](const Stmt* stmt) {
    const Nesting nesting(stmt->loc);
    return (stmt->kind == Stmt::Kind::For && stmt->targets[0]->text == name) || is_inner_index(stmt->body, name) ||
           is_inner_index(stmt->orelse, name);
  });
}

}  // namespace

void Lowering::for_statement(const Stmt& stmt) {
  if (!stmt.orelse.empty()) evaluator_.fail("'else' after a loop is not supported in a kernel");
  const Object items = evaluate(*stmt.value);
  if (items.is_record("range")) return counted_loop(stmt, items.items());
  unroll(stmt, iterate(evaluator_, items));
}

/// With a `break` or a `continue` in it, the loop treats its variables as one that runs at run time does.
void Lowering::unroll(const Stmt& stmt, const Objects& items) {
  Activation& own = current();
  const auto turn = [&](int index) {
    evaluator_.assign(*stmt.targets[0], items[index], own.frame);
    statements(stmt.body);
  };
  if (!has_jump(stmt.body)) return sequence(0, count(items), turn);

  Loop loop{.stmt = stmt, .carried = find_carried(stmt, std::nullopt)};
  const Loop* outer = std::exchange(own.loop, &loop);
  const Variables before = variables_of(stmt);
  ++own.regions;
  flow_.with_exit([&](Exit leave) {
    loop.on_break = leave;
    flow_.sequence(0, count(items), [&](int index) {
      flow_.with_exit([&](Exit next) { iteration(loop, next, before, [&] { turn(index); }); });
    });
  });
  --own.regions;
  own.loop = outer;
  end_loop(loop);
}

void Lowering::counted_loop(const Stmt& stmt, const Objects& bounds) {
  Values wide;
  DType type = boolean;
  for (const Object& bound : bounds) {
    Value* value = to_tensor(evaluator_, bound);
    if (value->type.size() != 1 || value->type.is_pointer() || is_float(value->type.dtype)) {
      evaluator_.fail("a range needs integer scalars, not {}", describe(bound));
    }
    type = promote_integers(type, value->type.dtype);
    wide.push_back(emit_.cast(emit_.reshape(value, {}), i64));
  }
  Value* start = wide[0];
  Value* step = wide[2];
  if (ir::constant_bits(step) == 0) evaluator_.fail("the step of a range cannot be zero");

  const Slot counter = flow_.declare(emit_.integer({i64}, 0));
  front::Flow::Loop loop{.carried = {counter}, .trips = count_trips(emit_, start, wide[1], step)};
  loop.condition = [&, trips = loop.trips] { return emit_.apply(Fn::Lt, {flow_.get(counter), trips}); };
  loop.step = [&](Exit) { flow_.set(counter, emit_.apply(Fn::Add, {flow_.get(counter), emit_.integer({i64}, 1)})); };
  build_loop(stmt, std::move(loop), type, [&] {
    Value* index = emit_.apply(Fn::Add, {start, emit_.apply(Fn::Mul, {flow_.get(counter), step})});
    evaluator_.assign(*stmt.targets[0], Object::of(emit_.cast(index, type, true)), current().frame);
  });
}

void Lowering::while_statement(const Stmt& stmt) {
  if (!stmt.orelse.empty()) evaluator_.fail("'else' after a loop is not supported in a kernel");
  front::Flow::Loop loop;
  loop.condition = [&] {
    read_carried(*current().loop);
    return condition(evaluate(*stmt.value));
  };
  loop.step = [](Exit) {};
  build_loop(stmt, std::move(loop), std::nullopt, [] {});
}

/// A variable whose name the loop takes for its `index` ends there, unless it has the same type. So does a
/// constant whose name an inner loop takes, as the index that an earlier `static_range` has left.
std::vector<Lowering::Carried> Lowering::find_carried(const Stmt& stmt, std::optional<DType> index) {
  std::vector<Carried> all;
  for (const std::string_view name : stmt.changes) {
    const auto variable = current().frame.variables.find(name);
    if (variable == current().frame.variables.end() || variable->second.is(Object::Kind::Undefined)) continue;
    const Object& value = variable->second;
    const bool suits_index = index && value.is_tensor() && value.tensor->type == ir::Type{*index};
    if (stmt.kind == Stmt::Kind::For && name == stmt.targets[0]->text && !suits_index) continue;
    if (value.is_number() && is_inner_index(stmt.body, name)) continue;
    Carried& carried = all.emplace_back(Carried{name, value});
    for (Value* tensor : tensors_of(evaluator_, carried.initial)) carried.slots.push_back(flow_.declare(tensor));
  }
  return all;
}

void Lowering::build_loop(const Stmt& stmt, front::Flow::Loop code, std::optional<DType> index,
                          const std::function<void()>& begin_iteration) {
  Activation& own = current();
  Loop loop{.stmt = stmt, .carried = find_carried(stmt, index)};
  for (const Carried& carried : loop.carried)
    code.carried.insert(code.carried.end(), carried.slots.begin(), carried.slots.end());
  const Variables before = variables_of(stmt);
  code.body = [&](Exit leave, Exit next) {
    loop.on_break = leave;
    iteration(loop, next, before, [&] {
      begin_iteration();
      statements(stmt.body);
    });
  };
  const Loop* outer = std::exchange(own.loop, &loop);
  ++own.regions;
  flow_.loop(code);
  --own.regions;
  own.loop = outer;
  end_loop(loop);
}

/// Every path out of `body` leaves the carried variables in their slots.
void Lowering::iteration(Loop& loop, Exit next, const Variables& before, const std::function<void()>& body) {
  loop.on_continue = next;
  set_variables_of(loop.stmt, before);
  read_carried(loop);
  body();
  evaluator_.at(loop.stmt.loc);
  sequence(0, 1, [&](int) { write_carried(loop); });
  current().is_reachable = true;
}

void Lowering::end_loop(const Loop& loop) {
  const Stmt& stmt = loop.stmt;
  Variables& variables = current().frame.variables;
  const Object gone = evaluator_.undefined(fmt::format("exists only inside the loop on line {}", stmt.loc.line));
  for (const std::string_view name : stmt.changes) variables[name] = gone;
  read_carried(loop);
}

void Lowering::read_carried(const Loop& loop) {
  for (const Carried& carried : loop.carried) {
    auto next = carried.slots.begin();
    current().frame.variables[carried.name] =
        map_tensors(evaluator_, carried.initial, [&](Value*) { return flow_.get(*next++); });
  }
}

void Lowering::write_carried(const Loop& loop) {
  for (const Carried& carried : loop.carried) {
    const Object& value = current().frame.variables.at(carried.name);
    if (value.is(Object::Kind::Undefined)) evaluator_.fail("'{}' {}", carried.name, value.text());
    if (!are_alike(evaluator_, value, carried.initial)) {
      evaluator_.fail("'{}' is {} before the loop, but {} in it; a loop cannot change a type or a constant",
                      carried.name, to_text(evaluator_, carried.initial), to_text(evaluator_, value));
    }
    const Values tensors = tensors_of(evaluator_, value);
    for (int i = 0; i < count(tensors); ++i) flow_.set(carried.slots[i], tensors[i]);
  }
}

void Lowering::leave_iteration(const Stmt& stmt) {
  const Loop* loop = current().loop;
  if (loop == nullptr) evaluator_.fail("this is not inside a loop");
  write_carried(*loop);
  flow_.jump(stmt.kind == Stmt::Kind::Break ? loop->on_break : loop->on_continue);
  current().is_reachable = false;
}

}  // namespace tw::triton
