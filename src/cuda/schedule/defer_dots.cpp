// In a loop of chained dots, the elementwise work between them leaves the tensor cores idle. So the last dot waits for
// the next iteration, where it runs beside that iteration's elementwise work:
//
//   for i: head(i); tail(i)      becomes      head(0); for i from 1: tail(i - 1); head(i);   tail(last)
#include <algorithm>
#include <set>

#include "cuda/schedule/dot_plan.hpp"
#include "cuda/schedule/steps.hpp"
#include "ir/rewriter.hpp"
#include "passes/passes.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

/// What the dots of both halves may take together, which leaves a thread about 50 registers for the rest.
constexpr int kMaxDotRegisters = 176;

struct Tail {
  int slot = 0;                  ///< Carries the last dot's sum.
  std::set<const Op*> moved;     ///< The dot, what leads to it from that slot, and the handling of its ring.
  std::set<const Op*> repeated;  ///< Casts and shape operations, whose operands are cheaper to carry than they are.
  Values crossing;               ///< What it takes from the head of its iteration.
};

class TailFinder {
 public:
  TailFinder(const Op& loop, const Uses& uses, const Schedule& schedule)
      : body_(*loop.regions[0]), uses_(uses), schedule_(schedule) {}

  std::optional<Tail> find(int warps) {
    int registers = 0;
    bool all_suit = true;
    walk(body_, [&](const Op& op) {
      if (op.kind != OpKind::Dot) return;
      all_suit = all_suit && op.parent == &body_ && can_be_launched(op, schedule_.target) &&
                 !is_fp8(op.operands[0]->type.dtype);
      registers += op.result()->type.size();
      dot_ = &op;
    });
    if (!all_suit || dot_ == nullptr || !follows_another_dot(*dot_)) return std::nullopt;
    const Type& a = dot_->operands[0]->type;
    if (registers + a.size() * size_of(a.dtype) / 4 > kMaxDotRegisters * warps * kLanes) return std::nullopt;

    const auto yielded = std::find(body_.yields.begin(), body_.yields.end(), dot_->result());
    if (yielded == body_.yields.end() || !uses_.has_one_use(dot_->result())) return std::nullopt;
    tail_.slot = static_cast<int>(yielded - body_.yields.begin());
    tail_.moved = {dot_};
    if (!take_users(sum()) || !take_ring() || !take_operands()) return std::nullopt;
    return tail_;
  }

 private:
  const Value* sum() const { return body_.args[tail_.slot + 1]; }

  /// The head must not need the sum, which now lags by an iteration.
  bool take_users(const Value* first) {
    for (std::vector<const Value*> pending = {first}; !pending.empty();) {
      const Value* value = pending.back();
      pending.pop_back();
      for (const Op* user : uses_.users(value)) {
        if (user->parent != &body_ || (user != dot_ && !is_formula_step(*user))) return false;
        if (tail_.moved.insert(user).second) pending.push_back(user->result());
      }
    }
    return true;
  }

  /// The right operand comes from a ring that nothing else reads.
  bool take_ring() {
    const std::optional<SharedOperand> b = shared_operand(dot_->operands[1], 1, schedule_.buffers);
    if (!b || !is<action::View>(b->view->def) || block_of(b->view) != &body_) return false;
    const Value* stage = b->view->def->operands[0];
    for (const Value* link = dot_->operands[1];; link = link->def->operands[0]) {
      if (!uses_.has_one_use(link)) return false;
      tail_.moved.insert(link->def);
      if (link == stage) break;
    }
    for (const Op* op : body_.ops) {
      const auto release = as<action::Release>(op);
      if (release && release->ring == schedule_.buffers[b->buffer].ring) tail_.moved.insert(op);
    }
    return true;
  }

  bool take_operands() {
    for (auto op = body_.ops.rbegin(); op != body_.ops.rend(); ++op) {
      if (!tail_.moved.contains(*op) && !tail_.repeated.contains(*op)) continue;
      for (Value* operand : (*op)->operands) {
        const Op* def = operand->def;
        if (block_of(operand) != &body_ || operand == sum() || tail_.moved.contains(def)) continue;
        if (def != nullptr && def->kind == OpKind::Target) return false;
        if (def != nullptr && (is_shape_op(*def) || def->is(Fn::Cast))) {
          tail_.repeated.insert(def);
        } else if (std::find(tail_.crossing.begin(), tail_.crossing.end(), operand) == tail_.crossing.end()) {
          tail_.crossing.push_back(operand);
        }
      }
    }
    return true;
  }

  const Block& body_;
  const Uses& uses_;
  const Schedule& schedule_;
  const Op* dot_ = nullptr;
  Tail tail_;
};

class DotDeferrer : public Rewriter {
 public:
  DotDeferrer(const Function& function, const Schedule& schedule, int warps)
      : Rewriter(function), uses_(function), schedule_(schedule), warps_(warps) {}

 private:
  void rewrite(const Op& op) override {
    // With one stage the producer could be waiting for the very stage that the tail has yet to free.
    const bool may_defer = op.kind == OpKind::For && schedule_.stages > 1;
    const std::optional<Tail> tail = may_defer ? TailFinder(op, uses_, schedule_).find(warps_) : std::nullopt;
    if (!tail) return copy(op);

    const Block& body = *op.regions[0];
    Value* trips = mapped(op.operands[0]);
    const Values inits = mapped(Values(op.operands.begin() + 1, op.operands.end()));
    Block* runs = region({}, [&](const Values&) {
      const Values first = head(body, *tail, integer({i64}, 0), inits);
      std::vector<Type> arguments = types_of(first);
      arguments.insert(arguments.begin(), {i64});
      Block* rotated = region(arguments, [&](const Values& args) {
        const Values carried = finish(body, *tail, Values(args.begin() + 1, args.end()));
        return head(body, *tail, apply(Fn::Add, {args[0], integer({i64}, 1)}), carried);
      });
      set_loc(op.loc);
      return finish(body, *tail, for_loop(apply(Fn::Sub, {trips, integer({i64}, 1)}), first, rotated));
    });
    set_loc(op.loc);
    map(op.results,
        branch(apply(Fn::Gt, {trips, integer({i64}, 0)}), runs, region({}, [&](const Values&) { return inits; })));
  }

  /// Gives the carried values, with the sum as it was, and then the crossing ones.
  Values head(const Block& body, const Tail& tail, Value* iteration, const Values& carried) {
    map(body.args[0], iteration);
    map(Values(body.args.begin() + 1, body.args.end()), carried);
    copy_if(body, [&](const Op* op) { return !tail.moved.contains(op); });
    map(body.yields[tail.slot], carried[tail.slot]);
    Values state = mapped(body.yields);
    for (const Value* value : tail.crossing) state.push_back(mapped(value));
    return state;
  }

  /// Takes what `head` gave, and gives the carried values.
  Values finish(const Block& body, const Tail& tail, Values state) {
    map(tail.crossing, Values(state.begin() + count(body.yields), state.end()));
    map(body.args[tail.slot + 1], state[tail.slot]);
    copy_if(body, [&](const Op* op) { return tail.moved.contains(op) || tail.repeated.contains(op); });
    state.resize(body.yields.size());
    state[tail.slot] = mapped(body.yields[tail.slot]);
    return state;
  }

  void copy_if(const Block& body, const std::function<bool(const Op*)>& is_wanted) {
    for (const Op* op : body.ops) {
      set_loc(op->loc);
      if (is_wanted(op)) copy(*op);
    }
  }

  Uses uses_;
  const Schedule& schedule_;
  int warps_;
};

}  // namespace

Function defer_last_dots(const Function& consumer, const Schedule& schedule, int warps) {
  return passes::remove_dead_code(DotDeferrer(consumer, schedule, warps).run());
}

}  // namespace tw::cuda
