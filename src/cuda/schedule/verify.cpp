// The protocol of the rings. A stage is acquired, copied into and published by one side; it is awaited, read and given
// up by the other; and nothing reads it after that.
#include <algorithm>
#include <deque>
#include <set>

#include "cuda/schedule/dot_plan.hpp"
#include "cuda/schedule/steps.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

/// Follows the stages that each value would read if it were asked for.
class Reads {
 public:
  explicit Reads(const Role& role) : role_(role), stages_(role.function.value_count()) {}

  Values find_late() {
    follow(role_.function.body());
    return late_;
  }

 private:
  void follow(const Block& block) {
    std::map<int, std::deque<const Value*>> held;
    std::vector<const Op*> scaling;  // A dot in parts, and then its steps.
    for (const Op* op : block.ops) {
      if (op->kind == OpKind::Dot && mode_of(*op) == DotMode::InParts) {
        scaling = scaling_of(*op, role_.uses);
        scaling.insert(scaling.begin(), op);
      }
      if (!scaling.empty() && op == scaling.back()) {
        for (const Op* step : scaling) read(step->operands);
      }
      if (is_lazy(*op) && !op->result()->type.is_scalar() && (is_shape_op(*op) || !role_.homes[op->result()->id])) {
        for (const Value* operand : op->operands)
          stages_[op->result()->id].insert(stages_[operand->id].begin(), stages_[operand->id].end());
        continue;
      }
      read(op->operands);
      for (const Block* region : op->regions) follow(*region);
      if (is<action::View>(op)) stages_[op->result()->id] = {op->operands[0]};
      if (const auto await = as<action::Await>(op)) held[await->ring].push_back(op->result());
      // The Release of a dot in the background stands in a branch, and is of an earlier iteration's stage.
      if (const auto release = as<action::Release>(op)) give_up(held[release->ring]);
      if (const auto close = as<action::Close>(op)) give_up(held[close->ring]);
      if (is<action::Launch>(op)) {
        for (const Value* sums : op->operands) read(sums->def->operands);
      }
    }
    read(block.yields);
  }

  void give_up(std::deque<const Value*>& held) {
    if (held.empty()) return;
    given_up_.insert(held.front());
    held.pop_front();
  }

  void read(const Values& values) {
    for (Value* value : values) {
      if (std::ranges::none_of(stages_[value->id], [&](const Value* s) { return given_up_.contains(s); })) continue;
      while (is_shape_op(*value->def)) value = value->def->operands[0];
      late_.push_back(value);
    }
  }

  const Role& role_;
  std::vector<std::set<const Value*>> stages_;  ///< By value.
  std::set<const Value*> given_up_;
  Values late_;
};

class Protocol {
 public:
  explicit Protocol(const Schedule& schedule) : schedule_(schedule) {}

  /// `filling` holds, by ring, the stage that enclosing blocks have acquired.
  void check(const Block& block, std::map<int, const Value*> filling) const {
    const std::map<int, const Value*> outer = filling;
    std::map<int, int> open;
    bool has_met = false;
    for (const Op* op : block.ops) {
      if (const auto acquire = as<action::Acquire>(op))
        require(filling.emplace(acquire->ring, op->result()).second, *op, "acquires a second stage");
      if (const auto copy = as<action::Copy>(op)) {
        const auto stage = filling.find(schedule_.buffers[copy->buffer].ring);
        require(stage != filling.end() && stage->second == CopyOperands::of(*op).stage, *op, "has no stage to fill");
      }
      if (const auto publish = as<action::Publish>(op))
        require(filling.erase(publish->ring) == 1, *op, "has no stage to hand over");
      if (const auto view = as<action::View>(op)) {
        const auto await = as<action::Await>(op->operands[0]->def);
        require(await && await->ring == schedule_.buffers[view->buffer].ring, *op,
                "reads a stage that was not awaited");
      }
      has_met = has_met || is<action::Meet, action::Land>(op);
      if (is<action::Await>(op)) require(schedule_.has_producer() || has_met, *op, "comes before the threads have met");
      if (const auto opened = as<action::Open>(op)) ++open[opened->ring];
      if (const auto closed = as<action::Close>(op)) require(open[closed->ring]-- == 1, *op, "closes no open ring");
      for (const Block* region : op->regions) check(*region, filling);
    }
    ensure(filling == outer, "a block ends with a stage that it has not handed over");
    ensure(std::ranges::all_of(open, [](const auto& ring) { return ring.second == 0; }), "a block leaves a ring open");
  }

 private:
  static void require(bool holds, const Op& op, std::string_view fault) {
    if (!holds) internal_error(fmt::format("{}: the schedule's {} {}", to_string(op.loc), action_name(op), fault));
  }

  const Schedule& schedule_;
};

}  // namespace

Values find_late_reads(const Role& role) { return Reads(role).find_late(); }

void verify(const Schedule& schedule) {
  if (schedule.prelude) {
    walk(schedule.prelude->function.body(), [](const Op& op) {
      if (!is_formula_step(op) && !is_control_flow(op) && !is<action::Warm>(&op))
        internal_error(fmt::format("{}: the schedule does more than prefetch before its wait", to_string(op.loc)));
    });
  }
  for (const auto& role : schedule.roles) {
    Protocol(schedule).check(role->function.body(), {});
    const Values late = find_late_reads(*role);
    if (!late.empty())
      internal_error(fmt::format("{}: the schedule reads a stage that it has given up", to_string(late[0]->def->loc)));
  }
}

}  // namespace tw::cuda
