// Masks as intervals of a row, so that most vectors need no mask at all.
#include <algorithm>

#include "cpu/body.hpp"

namespace tw::cpu {
namespace {

using ir::Fn;

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
}

}  // namespace

Expr Body::both(const Expr& a, const Expr& b) {
  if (is_false(a) || is_true(b)) return a;
  if (is_false(b) || is_true(a)) return b;
  return apply({Fn::And, boolean, boolean}, {a, b});
}

std::optional<Expr> Body::live_lanes() {
  if (zone_ != Zone::Edge || extent_ % lanes_ == 0) return std::nullopt;
  return let(boolean, fmt::format("{} < {}", call("lanes", i32, lanes_, {position().text}), extent_), Rate::Lane);
}

Expr Body::mask(const analysis::MaskForm& form, const Point& point) {
  const int axis = lane_axis(point);
  Expr condition{literal(boolean, 1)};  // What holds or fails for the whole row.
  Exprs lower;
  Exprs upper;
  for (const analysis::Bound& bound : form.bounds) {
    const Expr limit = evaluate(bound.limit);
    if (bound.axis == axis) {
      (bound.is_upper ? upper : lower).push_back(limit);
    } else {
      condition = both(condition, apply({bound.is_upper ? Fn::Lt : Fn::Ge, i64, boolean}, {point[bound.axis], limit}));
    }
  }
  for (const analysis::Atom& atom : form.others) {
    if (!atom.varies_along(axis)) condition = both(condition, value(atom.value, project(point, atom.axes)));
  }
  Expr result = lower.empty() && upper.empty() && is_true(condition) ? condition : guard(lower, upper, condition);
  for (const analysis::Atom& atom : form.others) {
    if (atom.varies_along(axis) && !is_false(result))
      result = both(result, value(atom.value, project(point, atom.axes)));
  }
  return result;
}

Expr Body::guard(const Exprs& lower, const Exprs& upper, const Expr& condition) {
  const auto tightest = [&](Fn fn, Expr limit, const Exprs& limits) {
    for (const Expr& other : limits) limit = apply({fn, i64, i64}, {limit, other});
    return limit;
  };
  const Expr zero{"0"};
  const Expr extent{std::to_string(extent_)};
  Expr end = upper.empty() ? extent : tightest(Fn::Max, zero, {tightest(Fn::Min, extent, upper)});
  if (!is_true(condition)) end = select(i64, condition, end, zero);
  const Expr start = lower.empty() ? zero : tightest(Fn::Min, extent, {tightest(Fn::Max, zero, lower)});

  if (zone_ == Zone::Interior) return {literal(boolean, 1), Rate::Step};
  if (zone_ == Zone::Beyond) {
    add_once(findings_.other_ends, end.text);
    return {literal(boolean, 0), Rate::Step};
  }
  add_once(findings_.ends, end.text);
  const std::string index = call("lanes", i32, lanes_, {position().text});
  Expr inside = let(boolean, fmt::format("{} < (i32){}", index, end.text), Rate::Lane);
  if (lower.empty()) return inside;
  add_once(findings_.starts, start.text);
  return both(inside, let(boolean, fmt::format("{} >= (i32){}", index, start.text), Rate::Lane));
}

Expr Body::live_mask(const analysis::MaskForm& form, const Point& point) {
  const Expr on = mask(form, point);
  // A guard never reaches past the tile.
  const std::optional<Expr> live = form.bounds.empty() ? live_lanes() : std::nullopt;
  return live ? both(on, *live) : on;
}

bool Body::ends_along_lanes(const ir::Value* mask, const Point& point) {
  const std::vector<analysis::Bound> bounds = kernel_.analysis.mask(mask).bounds;
  return std::any_of(bounds.begin(), bounds.end(),
                     [&](const analysis::Bound& bound) { return bound.is_upper && bound.axis == lane_axis(point); });
}

}  // namespace tw::cpu
