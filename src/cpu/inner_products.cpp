#include "cpu/inner_products.hpp"

#include <numeric>

#include "cpu/nest.hpp"

namespace tw::cpu {
namespace {

using ir::Fn;

/// A row of the nest is a few columns of b. If k is in parts, a step takes a vector of each.
class InnerProducts : public Nest {
 public:
  InnerProducts(Kernel& kernel, const DotPlan& plan, Buffer a, const Buffer* c, const Buffer& d, int columns)
      : Nest(kernel, nullptr, {plan.shape[1] / columns, plan.op.operands[0]->type.shape[1] / plan.parts}),
        plan_(plan),
        a_(std::move(a)),
        c_(c),
        d_(d),
        columns_(columns) {
    if (plan.depth) wanted_.bounds.push_back({.axis = 1, .limit = *plan.depth});
    if (plan.demanded_columns) wanted_.bounds.push_back({.axis = 0, .limit = *plan.demanded_columns});
  }

 private:
  bool can_vectorize(int axis, int /*lanes*/) const override { return axis == 1; }
  bool has_long_chains() const override { return false; }

  Expr column(const Point& point, int number) const {
    return {fmt::format("({} * {} + {})", point[0].text, columns_, number)};
  }

  void begin_row(Body& body, const Point& /*point*/) override {
    body.prefetch_rows_ahead(columns_);
    sums_.assign(plan_.shape[0], {});
    for (std::vector<std::string>& row : sums_) {
      while (count(row) < columns_) {
        row.push_back(body.kernel().fresh_name("sum"));
        body.row().line("{} {} = {{0}};", c_type(plan_.type, body.lanes()), row.back());
      }
    }
  }

  void step(Body& body, const Point& point) override {
    const Expr on = body.live_mask(wanted_, {column(point, 0), point[1]});
    if (Body::is_false(on)) return;
    const DType type = plan_.type;
    const auto masked = [&](const Expr& value) {
      return body.spread(type, Body::is_true(on) ? value : body.select(type, on, value, {"0"}));
    };
    const ir::Value* b = plan_.parts > 1 ? b_in_parts(plan_.op) : plan_.op.operands[1];
    for (int number = 0; number < columns_; ++number) {
      for (int part = 0; part < plan_.parts; ++part) {
        const Expr n = column(point, number);
        const Expr element =
            body.value(b, plan_.parts > 1 ? Point{n, {std::to_string(part)}, point[1]} : Point{point[1], n});
        const std::string right = masked(body.apply({Fn::Cast, b->type.storage(), type}, {element}));
        for (int row = 0; row < count(sums_); ++row) {
          const std::string left = masked(body.read(a_, {{std::to_string(row)}, {std::to_string(part)}, point[1]}));
          const std::string& sum = sums_[row][number];
          body.step().line("{} = {};", sum, call("multiply_add", type, body.lanes(), {left, right, sum}));
        }
      }
    }
  }

  void end_row(Body& body, const Point& point) override {
    const int together = std::min(columns_, body.lanes());
    for (int row = 0; row < count(sums_); ++row) {
      for (int first = 0; first < columns_; first += together) {
        const auto from = sums_[row].begin() + first;
        const std::string sums =
            sums_of_lanes(body.step(), body.kernel(), plan_.type, body.lanes(), {from, from + together});
        for (int lane = 0; lane < together; ++lane) {
          // At the rate of a step, since the row's own code comes before the loop.
          const Point at = {{std::to_string(row), Rate::Step}, {column(point, first + lane).text, Rate::Step}};
          std::string value = convert(fmt::format("{}[{}]", sums, lane), plan_.type, d_.type, 1);
          if (c_ != nullptr) value += " + " + body.read(*c_, at).text;
          body.write(d_, at, {value});
        }
      }
    }
  }

  const DotPlan& plan_;
  const Buffer a_;  ///< [row, part, k within the part]
  const Buffer* c_;
  const Buffer& d_;
  const int columns_;
  analysis::MaskForm wanted_;
  std::vector<std::vector<std::string>> sums_;  ///< By row and column.
};

Buffer rows_of_a(Kernel& kernel, const DotPlan& plan) {
  const ir::Value* tile = plan.op.operands[0];
  const Buffer* ready = kernel.buffer_of(tile);
  const bool suits = ready != nullptr && ready->type == plan.type && ready->strides[1] == 1;
  Buffer a = suits ? *ready : kernel.allocate(ir::Type{plan.type, tile->type.shape});
  if (!suits) Fill(kernel, nullptr, tile, a).emit();
  a.strides = {a.strides[0], tile->type.shape[1] / plan.parts, 1};
  return a;
}

}  // namespace

int columns_at_once(Isa isa, int rows) { return 4 * rows + 8 <= vector_registers(isa) ? 4 : 2; }

std::string sums_of_lanes(Code& code, Kernel& kernel, DType type, int lanes, std::vector<std::string> vectors) {
  // Each round adds neighbours, which halves the lanes that a vector's terms take.
  for (int terms = lanes; terms > 1; terms /= 2) {
    std::vector<std::string> joined;
    for (int i = 0; i < count(vectors); i += 2) {
      const std::string& a = vectors[i];
      const std::string& b = vectors[std::min(i + 1, count(vectors) - 1)];
      joined.push_back(kernel.fresh_name("pairs"));
      code.line("{} {} = {} + {};", c_type(type, lanes), joined.back(),
                shuffle(a, b, lanes, [](int lane) { return 2 * lane; }),
                shuffle(a, b, lanes, [](int lane) { return 2 * lane + 1; }));
    }
    vectors = std::move(joined);
  }
  return vectors.front();
}

void emit_inner_products(Kernel& kernel, DotPlan& plan, const Buffer* c, const Buffer& d) {
  const int columns = std::gcd(plan.shape[1], columns_at_once(kernel.isa, plan.shape[0]));
  InnerProducts(kernel, plan, rows_of_a(kernel, plan), c, d, columns).emit();
}

}  // namespace tw::cpu
