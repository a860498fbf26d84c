#include "front/predication.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace tw::front {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Shape;
using ir::Value;

class Predicator {
 public:
  Predicator(Emitter& emit, Value* condition) : emit_(emit), condition_(condition) {}

  /// Works out, from `result` backwards, which elements are wanted of each value that comes from memory.
  void trace(const ir::Block& arm, Value* result) {
    for (const Op* op : arm.ops) {
      if (ir::is_access(*op) || reads_traced(*op)) traced_.insert(op->results.begin(), op->results.end());
    }
    if (traced_.contains(result)) want(result, plain_mask(result));
    for (auto at = arm.ops.rbegin(); at != arm.ops.rend(); ++at) {
      const Op& op = **at;
      if (op.kind == OpKind::If || op.kind == OpKind::While || op.kind == OpKind::For) want_inside(op);
      for (int i = 0; i < count(op.operands); ++i) {
        if (traced_.contains(op.operands[i])) want(op.operands[i], wanted_of_operand(op, i));
      }
    }
  }

  /// Appends the operations of `from` at the current position, which may be `from` itself.
  void move_masked(ir::Block& from) {
    for (Op* op : std::exchange(from.ops, {})) {
      if (ir::is_access(*op)) {
        Value* wanted = wanted_of_result(*op);
        Value*& mask = op->operands[op->kind == OpKind::Load ? 1 : 2];
        mask = emit_.apply(ir::Fn::And, {wanted != nullptr ? wanted : plain_mask(mask), mask});
      } else if (op->kind == OpKind::Assert || op->kind == OpKind::Print) {
        op->operands[0] = emit_.apply(ir::Fn::And, {plain_mask(op->operands[0]), op->operands[0]});
      }
      ir::Block& outer = emit_.block();
      for (ir::Block* region : op->regions) {
        emit_.set_block(*region);
        move_masked(*region);
      }
      emit_.set_block(outer);
      emit_.append(*op);
    }
  }

 private:
  bool reads_traced(const Op& op) const {
    return std::any_of(op.operands.begin(), op.operands.end(), [&](Value* value) { return traced_.contains(value); });
  }

  /// The condition by the broadcasting rule, for a value whose elements cannot be followed to the result.
  Value* plain_mask(const Value* value) { return emit_.project(condition_, value->type.shape); }

  void want(const Value* value, Value* mask) {
    Value*& wanted = wanted_[value];
    wanted = wanted == nullptr ? mask : emit_.apply(ir::Fn::Or, {wanted, mask});
  }

  void want_inside(const Op& control) {
    const auto want_all = [&](const ir::Values& values) {
      for (const Value* value : values) {
        if (traced_.contains(value)) want(value, plain_mask(value));
      }
    };
    for (const ir::Block* region : control.regions) {
      want_all(region->yields);
      ir::walk(*region, [&](const Op& op) {
        want_all(op.operands);
        for (const ir::Block* inner : op.regions) want_all(inner->yields);
      });
    }
  }

  Value* wanted_of_result(const Op& op) const {
    if (op.results.size() != 1) return nullptr;
    const auto found = wanted_.find(op.result());
    return found != wanted_.end() ? found->second : nullptr;
  }

  /// All of a line along `axis` is wanted if any of `wanted` is on that line.
  Value* whole_lines(Value* wanted, const Shape& shape, int axis) {
    Shape lines = shape;
    lines[axis] = 1;
    return emit_.broadcast(emit_.project(wanted, lines), shape);
  }

  Value* wanted_of_operand(const Op& op, int index) {
    const Value* operand = op.operands[index];
    const Shape& shape = operand->type.shape;
    Value* wanted = wanted_of_result(op);
    if (wanted == nullptr) return plain_mask(operand);
    switch (op.kind) {
      case OpKind::Reshape: return emit_.reshape(wanted, shape);
      case OpKind::Permute: {
        std::vector<int> inverse(shape.size());
        for (int axis = 0; axis < count(shape); ++axis) inverse[op.attrs.order[axis]] = axis;
        return emit_.permute(wanted, inverse);
      }
      case OpKind::Reduce: {
        // Lanes that the condition itself switches off stay unread, as in `m ? *p / (*p)[+] : 0`.
        if (shape == condition_->type.shape) return condition_;
        Shape lines = shape;
        lines[op.attrs.axis] = 1;
        return emit_.broadcast(emit_.reshape(wanted, lines), shape);
      }
      case OpKind::Gather: return index == 0 ? whole_lines(wanted, shape, op.attrs.axis) : wanted;
      case OpKind::Dot: return index < 2 ? whole_lines(wanted, shape, count(shape) - 1 - index) : wanted;
      default: return emit_.project(wanted, shape);
    }
  }

  Emitter& emit_;
  Value* condition_;
  std::unordered_set<const Value*> traced_;
  std::unordered_map<const Value*, Value*> wanted_;
};

}  // namespace

void inline_where(Emitter& emit, Value* condition, ir::Block& arm, Value* result) {
  Predicator predicator(emit, condition);
  if (!condition->type.is_scalar()) predicator.trace(arm, result);
  predicator.move_masked(arm);
}

}  // namespace tw::front
