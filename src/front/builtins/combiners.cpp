// A user's function of scalars as the region of a reduction or a scan, or applied to the elements of tiles. It is
// drafted as any other code, and then copied into a closed, straight form.
#include <unordered_map>

#include "front/builtins/folds.hpp"

namespace tw::front {
namespace {

using ir::OpKind;
using ir::Value;
using ir::Values;

class Straightener {
 public:
  /// The copy works on values of the arguments' shape. `verb` says what the function does with elements.
  Straightener(Emitter& emit, const Values& drafted, const Values& arguments, std::string_view verb)
      : emit_(emit), shape_(arguments[0]->type.shape), verb_(verb) {
    map(drafted, arguments);
  }

  Values copy(const ir::Block& block) {
    const Loc user = emit_.loc();
    for (const ir::Op* op : block.ops) {
      emit_.set_loc(op->loc);
      map(op->results, op->kind == OpKind::If ? choose(*op) : copy(*op));
    }
    emit_.set_loc(user);
    return mapped(block.yields);
  }

 private:
  void map(const Values& drafted, const Values& copies) {
    for (int i = 0; i < count(drafted); ++i) copies_[drafted[i]] = copies[i];
  }

  Values mapped(Values values) {
    for (Value*& value : values) {
      if (const auto found = copies_.find(value); found != copies_.end()) {
        value = found->second;
      } else if (const std::optional<Bits> bits = ir::constant_bits(value)) {
        value = emit_.constant(value->type.with_shape(shape_), *bits);
      } else {
        fail_at(emit_.loc(), "a function that {} elements may use only its parameters and constants", verb_);
      }
    }
    return values;
  }

  Values copy(const ir::Op& op) {
    const bool is_formula = op.kind == OpKind::Const || op.kind == OpKind::Elementwise || op.kind == OpKind::MultipleOf;
    const bool is_shaping = op.kind == OpKind::Broadcast || op.kind == OpKind::Reshape || op.kind == OpKind::Permute;
    // A tile of one element counts as a scalar: code in the wild makes one to ask a value for its type.
    if (!(is_formula || is_shaping) || op.result()->type.size() != 1) {
      fail_at(op.loc, "a function that {} elements may only compute on scalars, with no memory and no loop", verb_);
    }
    if (is_shaping) return mapped(op.operands);
    const ir::Type type = op.result()->type.with_shape(shape_);
    if (op.kind == OpKind::Const) return {emit_.constant(type, op.attrs.bits)};
    return emit_.create(op.kind, op.attrs, mapped(op.operands), {type}, {});
  }

  Values choose(const ir::Op& branch) {
    Value* condition = mapped(branch.operands)[0];
    Values results = copy(*branch.regions[0]);
    const Values otherwise = copy(*branch.regions[1]);
    for (int i = 0; i < count(results); ++i) results[i] = emit_.select(condition, results[i], otherwise[i]);
    return results;
  }

  Emitter& emit_;
  ir::Shape shape_;
  std::string_view verb_;
  std::unordered_map<const Value*, Value*> copies_;
};

ir::Builder::Combiner checked(Emitter& emit, const ir::Builder::Combiner& combine) {
  return [&](const Values& left, const Values& right) {
    Values arguments = left;
    arguments.insert(arguments.end(), right.begin(), right.end());
    const ir::Block* draft = emit.region(ir::types_of(arguments), [&](const Values& both) {
      const auto middle = both.begin() + count(left);
      return combine({both.begin(), middle}, {middle, both.end()});
    });
    if (draft->yields.size() != left.size()) {
      fail_at(emit.loc(), "the function must give one value for each of the {} tiles, not {}", left.size(),
              draft->yields.size());
    }
    for (int i = 0; i < count(left); ++i) {
      if (draft->yields[i]->type.with_shape({}) == left[i]->type && draft->yields[i]->type.size() == 1) continue;
      fail_at(emit.loc(), "the function combines elements of {}, so it must give that, not {}",
              ir::to_string(left[i]->type), ir::to_string(draft->yields[i]->type));
    }
    return Straightener(emit, draft->args, arguments, "combines").copy(*draft);
  };
}

}  // namespace

Values reduce_with(Emitter& emit, Values tiles, std::optional<int> axis, const ir::Builder::Combiner& combine) {
  tiles = emit.broadcast_together(std::move(tiles));
  if (axis) return emit.reduce(tiles, *axis, checked(emit, combine));
  for (Value*& tile : tiles) tile = emit.reshape(tile, {tile->type.size()});
  return emit.reduce(tiles, 0, checked(emit, combine));
}

Values scan_with(Emitter& emit, Values tiles, int axis, bool reverse, const ir::Builder::Combiner& combine) {
  return emit.scan(emit.broadcast_together(std::move(tiles)), axis, reverse, checked(emit, combine));
}

Values map_elements(Emitter& emit, Values tiles, const std::function<Values(const Values&)>& function) {
  tiles = emit.broadcast_together(std::move(tiles));
  std::vector<ir::Type> elements;
  for (const Value* tile : tiles) elements.push_back(tile->type.with_shape({}));
  const ir::Block* draft = emit.region(elements, function);
  return Straightener(emit, draft->args, tiles, "is applied to").copy(*draft);
}

}  // namespace tw::front
