// A user's function of scalars as the region of a reduction or a scan, or applied to the elements of tiles. It is
// drafted as any other code, and then copied into a closed, straight form.
#include <unordered_map>

#include "front/builtins/device.hpp"
#include "front/builtins/folds.hpp"
#include "front/ptx/emulate.hpp"

namespace tw::front {
namespace {

using ir::OpKind;
using ir::Value;
using ir::Values;

/// An assert of the function, and where it fails.
struct Failure {
  const ir::Op* assertion;
  Value* fails;
};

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
      if (op->kind == OpKind::Assert) {
        failures_.push_back({op, mapped(op->operands)[0]});
      } else {
        map(op->results, op->kind == OpKind::If ? choose(*op) : copy(*op));
      }
    }
    emit_.set_loc(user);
    return mapped(block.yields);
  }

  const std::vector<Failure>& failures() const { return failures_; }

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
    // A combiner holds only elementwise operations, on a GPU too.
    if (op.kind == OpKind::InlinePtx && op.attrs.bits == 1 && op.results[0]->type.size() == 1)
      return emulate_inline_ptx(emit_, op, mapped(op.operands), {boolean, shape_});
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
    const auto copy_arm = [&](int arm) {
      const std::size_t first = failures_.size();
      Values yields = copy(*branch.regions[arm]);
      for (Failure& failure : std::span(failures_).subspan(first))
        failure.fails = emit_.apply(ir::Fn::And, {failure.fails, arm == 0 ? condition : emit_.negate(condition)});
      return yields;
    };
    Values results = copy_arm(0);
    const Values otherwise = copy_arm(1);
    for (int i = 0; i < count(results); ++i) results[i] = emit_.select(condition, results[i], otherwise[i]);
    return results;
  }

  Emitter& emit_;
  ir::Shape shape_;
  std::string_view verb_;
  std::unordered_map<const Value*, Value*> copies_;
  std::vector<Failure> failures_;
};

void report(Emitter& emit, const Failure& failure) {
  const Loc user = emit.loc();
  emit.set_loc(failure.assertion->loc);
  device_assert(emit, emit.negate(failure.fails), failure.assertion->attrs.text);
  emit.set_loc(user);
}

Values joined(Values left, const Values& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

const ir::Block& draft_of(Emitter& emit, const Values& tiles, const ir::Builder::Combiner& combine) {
  std::vector<ir::Type> elements;
  for (const Value* tile : joined(tiles, tiles)) elements.push_back(tile->type.with_shape({}));
  const ir::Block& draft = *emit.region(elements, [&](const Values& both) {
    const auto middle = both.begin() + count(tiles);
    return combine({both.begin(), middle}, {middle, both.end()});
  });
  if (draft.yields.size() != tiles.size()) {
    fail_at(emit.loc(), "the function must give one value for each of the {} tiles, not {}", tiles.size(),
            draft.yields.size());
  }
  for (int i = 0; i < count(tiles); ++i) {
    if (draft.yields[i]->type.with_shape({}) == elements[i] && draft.yields[i]->type.size() == 1) continue;
    fail_at(emit.loc(), "the function combines elements of {}, so it must give that, not {}",
            ir::to_string(elements[i]), ir::to_string(draft.yields[i]->type));
  }
  return draft;
}

/// A combiner has no effects. So one that asserts combines a further tile: the number of an assert that has failed.
Values fold(Emitter& emit, Values tiles, const ir::Builder::Combiner& combine,
            const std::function<Values(const Values&, const ir::Builder::Combiner&)>& build) {
  const ir::Block& draft = draft_of(emit, tiles, combine);
  const int own = count(tiles);
  const bool asserts = ir::contains(draft, OpKind::Assert);
  if (asserts) tiles.push_back(emit.integer({i32, tiles[0]->type.shape}, 0));

  std::vector<Failure> failures;
  Values results = build(tiles, [&](const Values& left, const Values& right) {
    const Values arguments = joined({left.begin(), left.begin() + own}, {right.begin(), right.begin() + own});
    Straightener straightener(emit, draft.args, arguments, "combines");
    Values yields = straightener.copy(draft);
    if (!asserts) return yields;
    failures = straightener.failures();
    yields.push_back(emit.apply(ir::Fn::Max, {left.back(), right.back()}));
    for (int i = 0; i < count(failures); ++i)
      yields.back() = emit.select(failures[i].fails, emit.integer({i32}, i + 1), yields.back());
    return yields;
  });
  for (int i = 0; i < count(failures); ++i) {
    report(emit, {failures[i].assertion, emit.elementwise(ir::Fn::Eq, {results.back(), emit.integer({i32}, i + 1)})});
  }
  results.resize(own);
  return results;
}

}  // namespace

Values reduce_with(Emitter& emit, Values tiles, std::optional<int> axis, const ir::Builder::Combiner& combine) {
  tiles = emit.broadcast_together(std::move(tiles));
  for (Value*& tile : tiles) tile = axis ? tile : emit.reshape(tile, {tile->type.size()});
  return fold(emit, std::move(tiles), combine, [&](const Values& all, const ir::Builder::Combiner& straight) {
    return emit.reduce(all, axis.value_or(0), straight);
  });
}

Values scan_with(Emitter& emit, Values tiles, int axis, bool reverse, const ir::Builder::Combiner& combine) {
  return fold(emit, emit.broadcast_together(std::move(tiles)), combine,
              [&](const Values& all, const ir::Builder::Combiner& straight) {
                return emit.scan(all, axis, reverse, straight);
              });
}

Values map_elements(Emitter& emit, Values tiles, const std::function<Values(const Values&)>& function) {
  tiles = emit.broadcast_together(std::move(tiles));
  std::vector<ir::Type> elements;
  for (const Value* tile : tiles) elements.push_back(tile->type.with_shape({}));
  const ir::Block* draft = emit.region(elements, function);
  Straightener straightener(emit, draft->args, tiles, "is applied to");
  Values results = straightener.copy(*draft);
  for (const Failure& failure : straightener.failures()) report(emit, failure);
  return results;
}

}  // namespace tw::front
