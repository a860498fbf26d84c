#include "cpu/body.hpp"

#include <algorithm>

namespace tw::cpu {

using namespace ir;

Point project(const Point& point, const std::vector<int>& axes) {
  Point projected;
  for (const int axis : axes) projected.push_back(axis < 0 ? Expr{"0"} : point[axis]);
  return projected;
}

int lane_axis(const Point& point) {
  const auto found = std::find_if(point.begin(), point.end(), [](const Expr& at) { return at.rate == Rate::Lane; });
  return found == point.end() ? -1 : static_cast<int>(found - point.begin());
}

void Body::enter(Zone zone) {
  zone_ = zone;
  step_ = {};
  ordered_from_ = std::string::npos;
  step_names_.clear();
  values_.clear();
  findings_.cost = 0;
}

Expr Body::let(DType type, const std::string& text, Rate rate) {
  const std::string declared = c_type(type, rate == Rate::Lane ? lanes_ : 1);
  const auto [entry, is_new] = (rate == Rate::Row ? row_names_ : step_names_).try_emplace(declared + text);
  if (is_new) {
    entry->second = kernel_.fresh_name("t");
    (rate == Rate::Row ? row_ : step()).line("{} {} = {};", declared, entry->second, text);
    findings_.has_wide_lanes |= rate == Rate::Lane && size_of(type) == 8;
    findings_.cost += rate == Rate::Lane ? 1 : 0;
  }
  return {entry->second, rate};
}

std::string Body::spread(DType type, const Expr& value) {
  if (value.rate == Rate::Lane || lanes_ == 1) return value.text;
  findings_.has_wide_lanes |= size_of(type) == 8;
  return call("splat", type, lanes_, {value.text});
}

Expr Body::value(const Value* value, const Point& point) {
  if (value->type.is_scalar()) {
    const Op* constant = defined_by(value, OpKind::Const);
    return {constant != nullptr ? literal(value->type.storage(), constant->attrs.bits) : Kernel::name_of(value)};
  }
  const std::pair key(value->id, point);
  if (const auto known = values_.find(key); known != values_.end()) return known->second;
  const Buffer* buffer = kernel_.buffer_of(value);
  int fuel = 64;
  const bool has_lanes = lane_axis(point) >= 0;
  if (buffer != nullptr && zone_ == Zone::Beyond && has_lanes && is_uniform_beyond(value, point, fuel))
    buffer = nullptr;
  return values_[key] = buffer != nullptr ? read(*buffer, point) : compute(*value->def, point);
}

Expr Body::compute(const Op& op, const Point& point) {
  if (op.kind == OpKind::Load) return load(op, point);
  if (op.kind == OpKind::Gather) return look_up(op, point);
  if (op.kind == OpKind::MultipleOf) return value(op.operands[0], point);
  if (is_view(op)) return value(op.operands[0], project(point, *axis_map(op)));
  if (op.kind == OpKind::Iota) {
    const Expr& at = point[0];
    return let(i32, at.rate == Rate::Lane ? call("lanes", i32, lanes_, {at.text}) : at.text, at.rate);
  }
  ensure(op.kind == OpKind::Elementwise, "a tile is read before the CPU back end has made it");

  const Value* result = op.result();
  if (result->type.storage() == boolean && lane_axis(point) >= 0 && kernel_.schedule.is_index(result)) {
    const analysis::MaskForm form = kernel_.analysis.mask(result);
    if (!form.bounds.empty()) return mask(form, point);
  }
  if (op.is(Fn::Select)) {
    // An arm that this zone never takes is not computed.
    const Expr condition = value(op.operands[0], point);
    if (is_true(condition) || is_false(condition)) {
      const Expr arm = value(op.operands[is_true(condition) ? 1 : 2], point);
      return {arm.text, std::max(arm.rate, condition.rate)};
    }
  }
  Exprs operands;
  for (const Value* operand : op.operands) operands.push_back(value(operand, point));
  return elementwise(op, operands);
}

Expr Body::look_up(const Op& gather, const Point& point) {
  constexpr int kLast = kLookupEntries - 1;
  const Op* masking = defined_by(gather.operands[1], Fn::And);
  // The instruction reads only those bits.
  const bool is_masked = masking != nullptr && constant_bits(masking->operands[1]) == Bits{kLast} &&
                         kernel_.buffer_of(gather.operands[1]) == nullptr;
  Expr index = value(is_masked ? masking->operands[0] : gather.operands[1], point);
  if (!is_masked)
    index = apply({Fn::Max, i32, i32}, {apply({Fn::Min, i32, i32}, {index, {std::to_string(kLast)}}), {"0"}});
  const std::string table = kernel_.buffer_of(table_of_lookup(gather))->address;
  return let(f32, call("look_up", f32, index.rate == Rate::Lane ? lanes_ : 1, {table, index.text}), index.rate);
}

Expr Body::elementwise(const Op& op, const Exprs& operands) {
  const DType type = op.operands.back()->type.storage();
  if (op.is(Fn::AddPtr)) {
    const Expr size{literal(u64, size_of(op.result()->type.pointee().storage()))};
    const Expr bytes = apply({Fn::Mul, u64, u64}, {apply({Fn::Cast, type, u64}, {operands[1]}), size});
    return apply({Fn::Add, u64, u64}, {operands[0], bytes});
  }
  const std::optional<Bits> divisor = count(operands) == 2 ? constant_bits(op.operands[1]) : std::nullopt;
  return apply({op.attrs.fn, type, op.result()->type.storage()}, operands, divisor);
}

Expr Body::apply(TypedFn fn, const Exprs& operands, std::optional<Bits> divisor) {
  if (fn.fn == Fn::Cast && fn.operand == fn.result) return operands[0];
  Rate rate = Rate::Row;
  for (const Expr& operand : operands) rate = std::max(rate, operand.rate);
  constexpr int kCostOfMath = 16;
  if (rate == Rate::Lane && fn.fn >= Fn::Cbrt && fn.fn <= Fn::Remainder) findings_.cost += kCostOfMath;
  std::vector<std::string> texts;
  for (const Expr& operand : operands) {
    const DType type = fn.fn == Fn::Select && texts.empty() ? boolean : fn.operand;
    texts.push_back(rate == Rate::Lane ? spread(type, operand) : operand.text);
  }
  return let(fn.result, expression(fn, texts, rate == Rate::Lane ? lanes_ : 1, divisor), rate);
}

Expr Body::select(DType type, const Expr& condition, const Expr& a, const Expr& b) {
  return apply({Fn::Select, type, type}, {condition, a, b});
}

Exprs Body::combine(const Block& combiner, const Exprs& left, const Exprs& right) {
  Bindings bindings;
  for (int i = 0; i < count(left); ++i) {
    bindings[combiner.args[i]] = left[i];
    bindings[combiner.args[count(left) + i]] = right[i];
  }
  return run_combiner(combiner, bindings);
}

Exprs Body::run_combiner(const Block& block, Bindings& bindings) {
  const auto bound = [&](const Values& values) {
    Exprs exprs;
    for (const Value* each : values) exprs.push_back(bindings.at(each));
    return exprs;
  };
  for (const Op* op : block.ops) {
    const auto is_tile = [](const Value* result) { return !result->type.is_scalar(); };
    if (std::any_of(op->results.begin(), op->results.end(), is_tile)) {
      fail_at(op->loc, "on the CPU, a combining function must work on scalars only");
    }
    const Exprs operands = bound(op->operands);
    if (op->kind == OpKind::If) {
      // Nothing here has effects or traps, so both branches run.
      const Exprs taken = run_combiner(*op->regions[0], bindings);
      const Exprs other = run_combiner(*op->regions[1], bindings);
      for (const Value* result : op->results) {
        bindings[result] =
            select(result->type.storage(), operands[0], taken[result->position], other[result->position]);
      }
    } else if (op->kind == OpKind::Elementwise) {
      bindings[op->result()] = elementwise(*op, operands);
    } else if (op->kind == OpKind::ProgramId || op->kind == OpKind::NumPrograms) {
      bindings[op->result()] = {Kernel::grid_variable(*op)};
    } else {
      bindings[op->result()] = operands.empty() ? value(op->result(), {}) : operands[0];
    }
  }
  return bound(block.yields);
}

Expr Body::evaluate(const analysis::Poly& poly, const Point& point) {
  if (const std::optional<std::int64_t> constant = poly.as_constant()) return {literal(i64, *constant)};
  std::vector<std::string> terms;
  Rate rate = Rate::Row;
  for (const analysis::Term& term : poly.terms()) {
    std::vector<std::string> factors;
    if (term.coefficient != 1 || term.factors.empty()) factors.push_back(literal(i64, term.coefficient));
    for (const analysis::Atom& atom : term.factors) {
      const Expr factor = atom.is_coordinate() ? point[atom.axes[0]] : value(atom.value, project(point, atom.axes));
      const DType type = atom.is_coordinate() ? i64 : atom.value->type.storage();
      factors.push_back(expression({Fn::Cast, type, i64}, {factor.text}, 1));
      rate = std::max(rate, factor.rate);
    }
    terms.push_back(join(factors, " * "));
  }
  return let(i64, join(terms, " + "), rate);
}

/// Whether a tile repeats one value past the end of its masks. Working that out again beats reading it from scratch.
bool Body::is_uniform_beyond(const Value* value, const Point& point, int& fuel) {
  if (lane_axis(point) < 0) return true;
  const Op* op = value->def;
  if (op == nullptr || --fuel < 0) return false;
  const auto is_uniform = [&](const Value* operand) { return is_uniform_beyond(operand, point, fuel); };
  const Values& in = op->operands;
  if (op->kind == OpKind::MultipleOf) return is_uniform(in[0]);
  if (is_view(*op)) return is_uniform_beyond(in[0], project(point, *axis_map(*op)), fuel);
  if (op->kind == OpKind::Load) return !op->attrs.is_volatile && ends_along_lanes(in[1], point) && is_uniform(in[2]);
  if (op->kind != OpKind::Elementwise) return false;
  if (op->is(Fn::Select) && ends_along_lanes(in[0], point)) return is_uniform(in[0]) && is_uniform(in[2]);
  if (value->type.storage() == boolean && kernel_.schedule.is_index(value)) return ends_along_lanes(value, point);
  return std::all_of(in.begin(), in.end(), is_uniform);
}

}  // namespace tw::cpu
