#include "cpu/roots.hpp"

#include "cpu/nest.hpp"

namespace tw::cpu {
namespace {

using namespace ir;

/// A nest whose step is a function.
class EachVector : public Nest {
 public:
  using Step = std::function<void(Body&, const Point&)>;

  EachVector(Kernel& kernel, const Op& root, Shape shape, Step step)
      : Nest(kernel, &root, std::move(shape)),
        step_(std::move(step)),
        is_scalar_(root.attrs.is_volatile || root.kind == OpKind::Atomic) {}

 private:
  void step(Body& body, const Point& point) override { step_(body, point); }
  bool can_vectorize(int /*axis*/, int /*lanes*/) const override { return !is_scalar_; }

  Step step_;
  bool is_scalar_;
};

void emit_result(Kernel& kernel, const Op& op, const std::function<Expr(Body&, const Point&)>& element) {
  Buffer home = kernel.home_for(op.result());
  EachVector(kernel, op, op.result()->type.shape, [&](Body& body, const Point& point) {
    body.write(home, point, element(body, point));
  }).emit();
  deliver(kernel, op.result(), std::move(home));
}

std::string_view order_of(const Op& op) {
  constexpr std::string_view kOrders[] = {"__ATOMIC_RELAXED", "__ATOMIC_ACQUIRE", "__ATOMIC_RELEASE",
                                          "__ATOMIC_ACQ_REL"};
  return kOrders[static_cast<int>(op.attrs.memory_order)];
}

/// The statements that update the word at `place` and leave its old bits in `old`.
std::string atomic_update(const Op& op, const std::string& place, const std::string& old, const Exprs& operands) {
  const DType type = op.result()->type.storage();
  const DType word = unsigned_of_size(size_of(type));
  const auto bits = [&](const std::string& value) { return expression({Fn::Bitcast, type, word}, {value}, 1); };
  const auto exchange = [&](const std::string& value) {
    return fmt::format("__atomic_compare_exchange_n({}, &{}, {}, 0, __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE)", place, old,
                       bits(value));
  };
  const auto fetch = [&](std::string_view builtin) {
    return fmt::format("{} = __atomic_{}({}, {}, {});", old, builtin, place, bits(operands[0].text), order_of(op));
  };
  const auto retry = [&](Fn fn) {
    const DType wide = is_narrow_float(type) ? f32 : type;
    const auto widened = [&](const std::string& value) { return expression({Fn::Cast, type, wide}, {value}, 1); };
    const std::string seen = expression({Fn::Bitcast, word, type}, {old}, 1);
    const std::string updated = expression({fn, wide, wide}, {widened(seen), widened(operands[0].text)}, 1);
    return fmt::format("{} = __atomic_load_n({}, __ATOMIC_RELAXED);\nwhile (!{}) continue;", old, place,
                       exchange(expression({Fn::Cast, wide, type}, {updated}, 1)));
  };
  switch (op.attrs.atomic) {
    case AtomicKind::Add: return is_float(type) ? retry(Fn::Add) : fetch("fetch_add");
    case AtomicKind::Min: return retry(Fn::Min);
    case AtomicKind::Max: return retry(Fn::Max);
    case AtomicKind::And: return fetch("fetch_and");
    case AtomicKind::Or: return fetch("fetch_or");
    case AtomicKind::Xor: return fetch("fetch_xor");
    case AtomicKind::Exchange: return fetch("exchange_n");
    case AtomicKind::CompareExchange:
      return fmt::format("{} = {};\n{};", old, bits(operands[1].text), exchange(operands[0].text));
  }
  internal_error("unknown atomic");
}

}  // namespace

void deliver(Kernel& kernel, const Value* result, Buffer buffer) {
  if (!result->type.is_scalar()) return kernel.publish(result, std::move(buffer));
  kernel.code.line("{} {} = {};", c_type(buffer.type, 1), Kernel::name_of(result),
                   call("load", buffer.type, 1, {buffer.address}));
}

void emit_stored(Kernel& kernel, const Op& op) {
  emit_result(kernel, op, [&](Body& body, const Point& point) { return body.compute(op, point); });
}

void emit_store(Kernel& kernel, const Op& op) {
  EachVector(kernel, op, op.operands[0]->type.shape, [&](Body& body, const Point& point) {
    body.store(op, point);
  }).emit();
}

void emit_gather(Kernel& kernel, const Op& op) {
  const Buffer source = materialize(kernel, op.operands[0]);
  const int axis = op.attrs.axis;
  emit_result(kernel, op, [&](Body& body, const Point& point) {
    const auto apply = [&](Fn fn, const Expr& a, const Expr& b) { return body.apply({fn, i32, i32}, {a, b}); };
    const auto number = [](std::int64_t value) { return Expr{std::to_string(value)}; };
    const Expr last = number(op.operands[0]->type.shape[axis] - 1);
    const Expr index = apply(Fn::Max, apply(Fn::Min, body.value(op.operands[1], point), last), number(0));
    Expr offset = apply(Fn::Mul, index, number(source.strides[axis]));
    Point start = point;
    start[axis] = {"0"};
    if (const int along = lane_axis(start); along >= 0) {
      const Expr lanes = body.let(i32, call("lanes", i32, body.lanes(), {start[along].text}), Rate::Lane);
      offset = apply(Fn::Add, offset,
                     apply(Fn::Mul, apply(Fn::Min, lanes, number(op.result()->type.shape[along] - 1)),
                           number(source.strides[along])));
      start[along] = {"0"};
    }
    const int lanes = offset.rate == Rate::Lane ? body.lanes() : 1;
    return body.let(source.type, call("pick", source.type, lanes, {body.address(source, start).text, offset.text}),
                    offset.rate);
  });
}

void emit_atomic(Kernel& kernel, const Op& op) {
  const DType type = op.result()->type.storage();
  const DType word = unsigned_of_size(size_of(type));
  emit_result(kernel, op, [&](Body& body, const Point& point) {
    Exprs operands = {body.value(op.operands[1], point)};
    if (count(op.operands) > 3) operands.push_back(body.value(op.operands[3], point));
    const std::string place = fmt::format("({}*){}", name_of(word), body.value(op.operands[0], point).text);
    const Expr on = body.value(op.operands[2], point);
    const std::string old = kernel.fresh_name("old");
    body.step().line("{} {} = 0;", name_of(word), old);
    body.step().line("if ({}) {{\n{}\n}}", on.text, atomic_update(op, place, old, operands));
    return body.apply({Fn::Bitcast, word, type}, {{old}});
  });
  if (!op.result()->type.is_scalar())
    kernel.remarks.push_back({op.loc, "atomic: one locked instruction for each element"});
}

}  // namespace tw::cpu
