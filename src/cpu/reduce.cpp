// Reductions and scans: along the lanes in registers, or across rows through the result's buffer.
#include <cmath>

#include "cpu/nest.hpp"
#include "cpu/roots.hpp"

namespace tw::cpu {
namespace {

using namespace ir;
using Buffers = std::vector<Buffer>;

/// No accumulator takes more terms than this before it is added to another, which keeps rounding errors small.
constexpr int kBlock = 256;

/// The value that changes nothing, for a combiner that is one known function.
std::optional<Bits> identity_of(const Block& combiner) {
  if (count(combiner.ops) != 1 || count(combiner.yields) != 1) return std::nullopt;
  const Op& op = *combiner.ops[0];
  if (op.kind != OpKind::Elementwise || op.result() != combiner.yields[0]) return std::nullopt;
  if (op.operands != combiner.args && op.operands != Values{combiner.args[1], combiner.args[0]}) return std::nullopt;
  const DType type = op.result()->type.storage();
  switch (op.attrs.fn) {
    case Fn::Add: return from_double(type, -0.0);
    case Fn::Mul: return from_integer(type, 1);
    case Fn::Min: return from_double(type, is_float(type) ? NAN : INFINITY);
    case Fn::Max: return from_double(type, is_float(type) ? NAN : -INFINITY);
    case Fn::MinNan: return from_double(type, INFINITY);
    case Fn::MaxNan: return from_double(type, -INFINITY);
    case Fn::And: return from_integer(type, -1);
    case Fn::Or:
    case Fn::Xor: return 0;
    default: return std::nullopt;
  }
}

/// What reductions and scans share: several operands that move in step.
class Combining : public Nest {
 public:
  Combining(Kernel& kernel, const Op& op, const Op* root, Shape shape, Buffers results)
      : Nest(kernel, root, std::move(shape)), op_(op), axis_(op.attrs.axis), results_(std::move(results)) {}

 protected:
  Exprs each(const std::function<Expr(int, DType)>& make) const {
    Exprs exprs;
    for (int i = 0; i < count(results_); ++i) exprs.push_back(make(i, results_[i].type));
    return exprs;
  }

  Exprs operands(Body& body, const Point& point) const {
    return each([&](int i, DType) { return body.value(op_.operands[i], point); });
  }

  Exprs combine(Body& body, const Exprs& left, const Exprs& right) const {
    return body.combine(*op_.regions[0], left, right);
  }

  Exprs select(Body& body, const Expr& condition, const Exprs& a, const Exprs& b) const {
    return each([&](int i, DType type) { return body.select(type, condition, a[i], b[i]); });
  }

  Exprs shuffled(Body& body, const Exprs& values, const std::function<int(int)>& source) const {
    return each([&](int i, DType type) {
      const std::string lanes = body.spread(type, values[i]);
      return body.let(type, shuffle(lanes, lanes, body.lanes(), source), Rate::Lane);
    });
  }

  /// Variables that last for a row.
  Exprs declare(Body& body, Bits initial) const {
    return each([&](int, DType type) {
      const std::string name = body.kernel().fresh_name("carried");
      body.row().line("{} {} = {};", c_type(type, body.lanes()), name, body.spread(type, {literal(type, initial)}));
      return Expr{name, Rate::Lane};
    });
  }

  void assign(Body& body, const Exprs& variables, const Exprs& values) const {
    for (int i = 0; i < count(results_); ++i) {
      body.step().line("{} = {};", variables[i].text, body.spread(results_[i].type, values[i]));
    }
  }

  void write(Body& body, const Point& point, const Exprs& values) const {
    for (int i = 0; i < count(results_); ++i) body.write(results_[i], point, values[i]);
  }

  /// `values` where `is_first`, else their combination with the results at `earlier`.
  Exprs extend(Body& body, const std::string& is_first, const Point& earlier, const Exprs& values) const {
    const Exprs before = each([&](int i, DType) { return body.read(results_[i], earlier); });
    return select(body, body.let(boolean, fmt::format("-({})", is_first), Rate::Row), values,
                  combine(body, before, values));
  }

  static Expr at_row_start(Body& body) { return body.let(boolean, "-(i == 0)", Rate::Step); }

  const Op& op_;
  int axis_;
  Buffers results_;
};

/// Reduces each run of `block` along the axis to one element. The results have the rank of the operands.
class Reduction : public Combining {
 public:
  /// It reads `sources`, or the operands if there are none.
  Reduction(Kernel& kernel, const Op& op, Shape shape, Buffers sources, Buffers results, int block)
      : Combining(kernel, op, sources.empty() ? &op : nullptr, std::move(shape), std::move(results)),
        sources_(std::move(sources)),
        block_(block),
        identity_(identity_of(*op.regions[0])) {}

 private:
  int extent() const { return shape()[axis_]; }

  bool can_vectorize(int axis, int lanes) const override {
    return axis != axis_ || (block_ >= extent() && (identity_ || extent() >= lanes));
  }

  void begin_row(Body& body, const Point& point) override {
    accumulators_.clear();
    total_.clear();
    if (lane_axis(point) != axis_) return;
    const int chains = identity_ && !body.kernel().is_long() && extent() >= 16 * body.lanes() ? 4 : 1;
    for (int i = 0; i < chains; ++i) accumulators_.push_back(declare(body, identity_.value_or(0)));
    const bool is_sum = identity_ && op_.regions[0]->ops[0]->is(Fn::Add) && is_float(results_[0].type);
    if (is_sum && extent() > kBlock * chains * body.lanes()) total_ = declare(body, *identity_);
  }

  void step(Body& body, const Point& point) override {
    const Exprs values =
        sources_.empty() ? operands(body, point) : each([&](int i, DType) { return body.read(sources_[i], point); });
    if (lane_axis(point) == axis_) return accumulate(body, values);
    Point to = point;
    to[axis_] = {block_ >= extent() ? "0" : fmt::format("({} / {})", point[axis_].text, block_)};
    write(body, to, extend(body, fmt::format("{} % {} == 0", point[axis_].text, block_), to, values));
  }

  void accumulate(Body& body, const Exprs& values) {
    body.keep_order();
    const Exprs& oldest = accumulators_.front();
    Exprs next = combine(body, oldest, values);
    if (!identity_) next = select(body, at_row_start(body), values, next);
    if (const std::optional<Expr> live = body.live_lanes()) next = select(body, *live, next, oldest);
    // A combiner may yield its own argument, which is about to change.
    next = each([&](int i, DType type) { return body.let(type, body.spread(type, next[i]), Rate::Lane); });
    // The accumulators take turns, so that their chains overlap without unrolling the loop.
    for (int i = 1; i < count(accumulators_); ++i) assign(body, accumulators_[i - 1], accumulators_[i]);
    assign(body, accumulators_.back(), next);
    if (total_.empty()) return;
    body.step().line("if ((i + {}) % {} == 0) {{", body.lanes(), kBlock * count(accumulators_) * body.lanes());
    for (const Exprs& accumulator : accumulators_) {
      body.step().line("{} += {};", total_[0].text, accumulator[0].text);
      assign(body, accumulator, {{literal(results_[0].type, *identity_)}});
    }
    body.step().close();
  }

  void end_row(Body& body, const Point& point) override {
    if (accumulators_.empty()) return;
    Exprs all = accumulators_.front();
    for (int i = 1; i < count(accumulators_); ++i) all = combine(body, all, accumulators_[i]);
    if (!total_.empty()) all = combine(body, all, total_);
    for (int distance = body.lanes() / 2; distance > 0; distance /= 2) {
      all = combine(body, all, shuffled(body, all, [&](int lane) { return lane ^ distance; }));
    }
    Point to = point;
    to[axis_] = {"0"};
    write(body, to, each([&](int i, DType) { return all[i].rate == Rate::Lane ? Expr{all[i].text + "[0]"} : all[i]; }));
  }

  Buffers sources_;
  int block_;
  std::optional<Bits> identity_;
  std::vector<Exprs> accumulators_;
  Exprs total_;
};

class Scan : public Combining {
 public:
  using Combining::Combining;

 private:
  bool is_reversed(int axis) const override { return axis == axis_ && op_.attrs.reverse; }
  bool can_vectorize(int axis, int /*lanes*/) const override { return !is_reversed(axis); }

  void begin_row(Body& body, const Point& point) override {
    if (lane_axis(point) == axis_) carry_ = declare(body, 0);
  }

  void step(Body& body, const Point& point) override {
    Exprs values = operands(body, point);
    if (lane_axis(point) != axis_) {
      const std::string& at = point[axis_].text;
      const std::string is_first = fmt::format("{} == {}", at, op_.attrs.reverse ? shape()[axis_] - 1 : 0);
      Point earlier = point;
      earlier[axis_] = {fmt::format("({} {} !({}))", at, op_.attrs.reverse ? '+' : '-', is_first)};
      return write(body, point, extend(body, is_first, earlier, values));
    }
    const int lanes = body.lanes();
    for (int distance = 1; distance < lanes; distance *= 2) {
      const Exprs earlier = shuffled(body, values, [&](int lane) { return std::max(lane - distance, 0); });
      const Expr has_none =
          body.let(boolean, fmt::format("{} < {}", call("lanes", i32, lanes, {"0"}), distance), Rate::Lane);
      values = select(body, has_none, values, combine(body, earlier, values));
    }
    body.keep_order();
    values = select(body, at_row_start(body), values, combine(body, carry_, values));
    write(body, point, values);
    assign(body, carry_, shuffled(body, values, [&](int) { return lanes - 1; }));
  }

  Exprs carry_;
};

}  // namespace

void emit_reduce(Kernel& kernel, const Op& op) {
  const int axis = op.attrs.axis;
  Shape shape = op.operands[0]->type.shape;
  const auto buffers = [&](int extent, const std::function<std::string(const Value*, const Type&)>& place) {
    Shape reduced = shape;
    reduced[axis] = extent;
    Buffers made;
    for (const Value* result : op.results) {
      const Type type = result->type.with_shape(reduced);
      made.push_back(Buffer::dense(place(result, type), type));
    }
    return made;
  };
  const Buffers results = buffers(1, [&](const Value* result, const Type&) { return kernel.home_for(result).address; });

  // Across rows an element has one accumulator, so a long axis is reduced in rounds.
  Buffers sources;
  const bool has_floats =
      std::any_of(results.begin(), results.end(), [](const Buffer& each) { return is_float(each.type); });
  while (has_floats && shape[axis] > kBlock &&
         Reduction(kernel, op, shape, sources, results, shape[axis]).preferred_axis() != axis) {
    const int blocks = ceil_div(shape[axis], kBlock);
    const Buffers partial =
        buffers(blocks, [&](const Value*, const Type& type) { return kernel.allocate(type).address; });
    Reduction(kernel, op, shape, sources, partial, kBlock).emit();
    sources = partial;
    shape[axis] = blocks;
  }
  Reduction(kernel, op, shape, sources, results, shape[axis]).emit();
  for (const Value* result : op.results)
    deliver(kernel, result, Buffer::dense(results[result->position].address, result->type));
}

void emit_scan(Kernel& kernel, const Op& op) {
  Buffers results;
  for (const Value* result : op.results) results.push_back(kernel.home_for(result));
  Scan(kernel, op, &op, op.operands[0]->type.shape, results).emit();
  for (const Value* result : op.results) kernel.publish(result, results[result->position]);
}

}  // namespace tw::cpu
