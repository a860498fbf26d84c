#include "passes/messages.hpp"

#include <algorithm>
#include <span>

#include "passes/failures.hpp"

namespace tw::passes {
namespace {

using namespace ir;
using namespace message_log;

constexpr int kMostInOneTest = 16;

bool is_message(const Op& op) { return op.kind == OpKind::Assert || op.kind == OpKind::Print; }

/// Testing a tile takes all of a GPU's threads to a barrier, so asserts with nothing but arithmetic between share one.
bool shares_test_with_next(const Op& message) {
  const std::vector<Op*>& ops = message.parent->ops;
  const auto next =
      std::find_if_not(std::ranges::find(ops, &message) + 1, ops.end(), [](const Op* op) { return is_pure(*op); });
  const Type& mask = message.operands[0]->type;
  return ends_program(message) && !mask.is_scalar() && next != ops.end() && ends_program(**next) &&
         (*next)->operands[0]->type == mask;
}

class MessageLowering : public FailureRewriter {
 public:
  explicit MessageLowering(const Function& function) : FailureRewriter(function) {
    if (message_sites(function).empty()) return;
    log_ = this->function().add_param({.name = "message log", .noalias = true}, {i64, {}, 1});
    first_site_ = this->function().add_param({.name = "first site"}, {i64});
  }

 private:
  void rewrite(const Op& op) override {
    if (!is_message(op)) return FailureRewriter::rewrite(op);
    untested_.push_back(&op);
    if (count(untested_) < kMostInOneTest && shares_test_with_next(op)) return;
    Value* mask = mapped(op.operands[0]);
    for (const Op* other : untested_) mask = other == &op ? mask : apply(Fn::Or, {mask, mapped(other->operands[0])});
    mask = unless_failed(mask);
    // A GPU's producer warps can follow a scalar, but not a reduction, so later loops stay pipelined.
    Value* is_any =
        mask->type.is_scalar() ? mask : apply(Fn::Ne, {reduce(cast(flat(mask), i32), 0, Fn::Max), integer({i32}, 0)});
    // One program writes one record, whose place is a scalar, so only this much is paid when nothing is to be said.
    when(is_any, [&] { record_first_of(untested_); });
    if (ends_program(op)) fail_if(is_any);
    untested_.clear();
  }

  /// One of the messages is known to be due.
  void record_first_of(std::span<const Op* const> messages) {
    const Op& op = *messages.front();
    set_loc(op.loc);
    if (op.kind == OpKind::Print) return record_print(mapped(op.operands));
    Value* chosen = flat(mapped(op.operands[0]));
    const int size = chosen->type.size();
    Value* first = reduce(select(chosen, iota(size), integer({i32, {size}}, size)), 0, Fn::Min);
    const auto record = [&] { record_failure(first, mapped(op.operands)); };
    if (messages.size() == 1) return record();
    when(apply(Fn::Lt, {first, integer({i32}, size)}), record, [&] { record_first_of(messages.subspan(1)); });
  }

  Value* has_any_failed() override {
    return apply(Fn::Ne, {load(advanced(log_, kFailures), nullptr, nullptr, {.is_volatile = true}), word(0)});
  }

  void record_failure(Value* element, const Values& operands) {
    when(apply(Fn::Eq, {count_up(kFailures, 1), word(0)}), [&] {
      Value* record = advanced(log_, kFirstFailure);
      store(advanced(record, kHeaderWords), cast(element, i64));
      for (int i = 1; i < count(operands); ++i)
        store(advanced(record, kHeaderWords + i), word_at(operands[i], element));
      write_header(record);
    });
  }

  Value* word_at(Value* value, Value* element) {
    if (value->type.is_scalar()) return cast(value, i64);
    const int size = value->type.size();
    Value* is_chosen = apply(Fn::Eq, {iota(size), broadcast(element, {size})});
    return reduce(select(is_chosen, cast(flat(value), i64), integer({i64, {size}}, 0)), 0, Fn::Add);
  }

  void record_print(const Values& operands) {
    const int size = operands[0]->type.size();
    const std::int64_t words = kHeaderWords + std::int64_t{size} * count(operands);
    Value* start = count_up(kClaimed, words);
    const auto write = [&] {
      Value* record = apply(Fn::AddPtr, {advanced(log_, kPrints), start});
      for (int i = 0; i < count(operands); ++i) {
        Value* column = broadcast(advanced(record, kHeaderWords + std::int64_t{i} * size), {size});
        store(apply(Fn::AddPtr, {column, cast(iota(size), i64)}), as_words(flat(operands[i])));
      }
      write_header(record);
    };
    when(apply(Fn::Le, {start, word(kWords - kPrints - words)}), write, [&] { count_up(kDropped, 1); });
  }

  void write_header(Value* record) {
    for (int axis = 0; axis < 3; ++axis) store(advanced(record, kProgram + axis), cast(program_id(axis), i64));
    store(advanced(record, kSite), apply(Fn::Add, {first_site_, word(sites_++)}));
  }

  void when(
      Value* condition, const std::function<void()>& then, const std::function<void()>& otherwise = [] {}) {
    const auto arm = [&](const std::function<void()>& fill) {
      return region({}, [&](const Values&) {
        fill();
        return Values{};
      });
    };
    Block* then_block = arm(then);
    branch(condition, then_block, arm(otherwise));
  }

  Value* word(std::int64_t number) { return integer({i64}, number); }
  Value* advanced(Value* pointer, std::int64_t words) { return apply(Fn::AddPtr, {pointer, word(words)}); }
  Value* count_up(int counter, std::int64_t by) { return atomic({}, advanced(log_, counter), word(by)); }
  Value* flat(Value* value) {
    return value->type.is_scalar() ? broadcast(value, {1}) : reshape(value, {value->type.size()});
  }

  Value* as_words(Value* value) {
    const DType type = value->type.storage();
    return cast(type == boolean ? value : bitcast(value, unsigned_of_size(size_of(type))), i64);
  }

  Value* log_ = nullptr;
  Value* first_site_ = nullptr;
  int sites_ = 0;
  std::vector<const Op*> untested_;
};

}  // namespace

std::vector<const Op*> message_sites(const Function& function) {
  std::vector<const Op*> sites;
  walk(function.body(), [&](const Op& op) {
    if (is_message(op)) sites.push_back(&op);
  });
  return sites;
}

Function lower_messages(const Function& function) { return MessageLowering(function).run(); }

}  // namespace tw::passes
