// Whatever the analysis claims of a random index expression must hold for its concrete values.
#include <gtest/gtest.h>

#include <random>

#include "analysis/index_analysis.hpp"
#include "ir/builder.hpp"
#include "ir/evaluate.hpp"
#include "ir/text.hpp"

namespace tw::analysis {
namespace {

using namespace ir;

constexpr int kRows = 4;
constexpr int kColumns = 16;
constexpr int kParams = 3;
using Point = std::array<int, 2>;

std::vector<Point> all_points() {
  std::vector<Point> points;
  for (int i = 0; i < kRows * kColumns; ++i) points.push_back({i / kColumns, i % kColumns});
  return points;
}

/// A random function of a few arguments and both coordinates, with a way to evaluate its values and polynomials.
class Sample {
 public:
  explicit Sample(unsigned seed) : random_(seed), builder_(function) {
    pointer = function.add_param({"p"}, {f16, {}, 1});
    arguments_.push_back(4096 + 2 * choose({0, 0, 0, 1, 4}));
    for (int i = 0; i < kParams; ++i) {
      function.add_param({fmt::format("a{}", i)}, {i32});
      arguments_.push_back(choose({0, 1, 1, 3, 8, 16, 24, 32, 48, -16, -5, 1 << 30, 0x7FFFFFF8}));
    }
  }

  Facts facts() const {
    std::vector<FactSet> known;
    for (const Bits argument : arguments_) known.push_back(facts_of(argument));
    return {known, nullptr};
  }

  Value* index(int depth) {
    if (depth == 0) return choose({0, 1}) == 0 ? scalar() : coordinate();
    Value* a = index(depth - 1);
    switch (choose({0, 0, 1, 2, 2, 3, 4, 5})) {
      case 0: return builder_.apply(choose({Fn::Add, Fn::Add, Fn::Sub}), {a, index(depth - 1)});
      case 1: return builder_.apply(Fn::Mul, {a, scalar()});
      case 2:
        return builder_.apply(choose({Fn::Rem, Fn::Rem, Fn::Div, Fn::Min, Fn::Max, Fn::And, Fn::Xor}), {a, scalar()});
      case 3: return builder_.apply(choose({Fn::Shl, Fn::Shr}), {a, builder_.integer(a->type, choose({1, 2, 3, 40}))});
      case 4: return builder_.select(builder_.apply(Fn::Lt, {a, scalar()}), a, index(depth - 1));
      default: return builder_.cast(builder_.cast(a, choose({i8, u8, i16, u32, i64})), i32);
    }
  }

  Value* condition(int depth) {
    if (depth > 0 && choose({0, 1}) == 0)
      return builder_.apply(choose({Fn::And, Fn::And, Fn::Or}), {condition(depth - 1), condition(depth - 1)});
    Value* test =
        builder_.apply(choose({Fn::Lt, Fn::Le, Fn::Gt, Fn::Ge, Fn::Ne}), {index(choose({0, 0, 1, 2})), index(0)});
    if (choose({0, 0, 0, 1}) == 1)
      return builder_.apply(
          Fn::Or,
          {test, builder_.broadcast(builder_.apply(Fn::Gt, {function.body().args[1], builder_.integer({i32}, 4)}),
                                    test->type.shape)});
    return choose({0, 0, 1}) == 0 ? test : builder_.apply(Fn::Not, {test});
  }

  Value* address(Value* offset) {
    return builder_.apply(Fn::AddPtr, {builder_.broadcast(pointer, offset->type.shape), builder_.cast(offset, i64)});
  }

  std::int64_t value_at(const Value* value, const std::vector<int>& at) const {
    const Op* op = value->def;
    if (op == nullptr) return static_cast<std::int64_t>(arguments_[value->position]);
    if (op->kind == OpKind::Const) return static_cast<std::int64_t>(op->attrs.bits);
    if (op->kind == OpKind::Iota) return at[0];
    const Value* first = op->operands[0];
    if (op->kind == OpKind::Reshape) return value_at(first, {at[0] + at[1]});
    if (op->kind == OpKind::Broadcast) {
      std::vector<int> inner;
      for (int axis = 0; axis < first->type.rank(); ++axis) inner.push_back(at[axis] % first->type.shape[axis]);
      return value_at(first, inner);
    }
    std::array<Bits, 3> in{};
    for (int i = 0; i < count(op->operands); ++i) in[i] = value_at(op->operands[i], at);
    return static_cast<std::int64_t>(
        evaluate({op->attrs.fn, op->operands.back()->type.dtype, value->type.dtype}, in[0], in[1], in[2]));
  }

  std::int64_t value_at(const Poly& poly, const Point& point = {}) const {
    Bits sum = 0;
    for (const Term& term : poly.terms()) {
      Bits product = term.coefficient;
      for (const Atom& atom : term.factors) {
        std::vector<int> at;
        for (const int axis : atom.axes) at.push_back(axis < 0 ? 0 : point[axis]);
        product *= atom.is_coordinate() ? at[0] : value_at(atom.value, at);
      }
      sum += product;
    }
    return static_cast<std::int64_t>(sum);
  }

  bool holds(const std::vector<Proviso>& provisos) const {
    return std::all_of(provisos.begin(), provisos.end(), [&](const Proviso& proviso) {
      return value_at(proviso.least) >= 0 && value_at(proviso.greatest) < value_at(proviso.limit);
    });
  }

  Function function;
  Value* pointer;

 private:
  template <class T>
  T choose(std::initializer_list<T> options) {
    return options.begin()[random_() % options.size()];
  }

  Value* scalar() {
    Value* value = choose({0, 1}) == 0 ? function.body().args[1 + random_() % kParams]
                                       : builder_.integer({i32}, choose({1, 2, 4, 7, 8, 16, 32, -8}));
    return builder_.broadcast(value, {kRows, kColumns});
  }

  Value* coordinate() {
    const bool is_row = choose({0, 0, 1}) == 1;
    Value* line =
        builder_.reshape(builder_.iota(is_row ? kRows : kColumns), is_row ? Shape{kRows, 1} : Shape{1, kColumns});
    return builder_.broadcast(line, {kRows, kColumns});
  }

  std::mt19937 random_;
  Builder builder_;
  std::vector<Bits> arguments_;
};

constexpr unsigned kSeeds = 3000;

TEST(Claims, FormsEqualTheirValues) {
  for (unsigned seed = 0; seed < kSeeds / 3; ++seed) {
    Sample sample(seed);
    const Value* value = sample.index(1 + static_cast<int>(seed % 3));
    Facts facts = sample.facts();
    IndexAnalysis analysis(sample.function, facts);
    const Poly form = analysis.form(value);
    const Poly exact = analysis.exact_form(value);
    for (const Point& at : all_points()) {
      const std::int64_t expected = sample.value_at(value, {at[0], at[1]});
      ASSERT_EQ(static_cast<std::int32_t>(sample.value_at(form, at)), expected) << print(sample.function);
      ASSERT_EQ(sample.value_at(exact, at), expected) << print(sample.function);
    }
  }
}

TEST(Claims, RunsAreAsTheyAreSaidToBe) {
  std::array<int, 3> claims{};
  for (unsigned seed = 0; seed < kSeeds; ++seed) {
    Sample sample(seed);
    const Value* value = sample.index(1 + static_cast<int>(seed % 3));
    Facts facts = sample.facts();
    IndexAnalysis analysis(sample.function, facts);
    const Poly poly = analysis.exact_form(value);
    const int axis = seed % 4 == 0 ? 0 : 1;
    const int length = axis == 0 ? 2 : 2 << (seed / 4 % 3);
    const int divisor = 2 << (seed / 12 % 4);
    std::array<std::vector<Proviso>, 3> provisos;
    const std::array<bool, 3> claimed = {
        analysis.is_contiguous(poly, axis, length, &provisos[0]) && sample.holds(provisos[0]),
        analysis.is_constant(poly, axis, length, &provisos[1]) && sample.holds(provisos[1]),
        analysis.starts_on_multiple(poly, axis, length, divisor, &provisos[2]) && sample.holds(provisos[2])};
    for (int i = 0; i < 3; ++i) claims[i] += claimed[i] && poly.varies_along(axis) ? 1 : 0;
    for (const Point& at : all_points()) {
      Point start = at;
      start[axis] -= at[axis] % length;
      const std::int64_t first = sample.value_at(value, {start[0], start[1]});
      const std::int64_t own = sample.value_at(value, {at[0], at[1]});
      ASSERT_TRUE(!claimed[0] || own == first + at[axis] % length) << "contiguity, seed " << seed;
      ASSERT_TRUE(!claimed[1] || own == first) << "constancy, seed " << seed;
      ASSERT_TRUE(!claimed[2] || first % divisor == 0) << "divisibility, seed " << seed;
    }
  }
  // An analysis that claimed nothing would pass the rest.
  for (const int made : claims) EXPECT_GT(made, 40);
}

TEST(Claims, AccessesGoWhereTheyAreSaidTo) {
  int unwrapped = 0;
  int bounds = 0;
  for (unsigned seed = 0; seed < kSeeds / 2; ++seed) {
    Sample sample(seed);
    Value* offset = sample.index(1 + static_cast<int>(seed % 3));
    const Value* mask = sample.condition(2);
    const Value* address = sample.address(offset);
    Facts facts = sample.facts();
    IndexAnalysis analysis(sample.function, facts);
    const Access access = analysis.access(address, mask, seed % 2 == 0 ? Reach::Certain : Reach::Interior);
    if (!sample.holds(access.provisos)) continue;
    unwrapped += access.provisos.empty() ? 0 : 1;
    bounds += count(access.mask.bounds);
    ASSERT_EQ(access.base.value, sample.pointer);
    const bool is_vector = analysis.is_vector(access, 1, 4, nullptr);
    for (const Point& at : all_points()) {
      const std::int64_t expected = sample.value_at(offset, {at[0], at[1]});
      ASSERT_EQ(sample.value_at(access.offset, at), expected) << "seed " << seed;
      ASSERT_TRUE(!is_vector || ((sample.value_at(sample.pointer, {}) / 2 + expected) & 3) == at[1] % 4)
          << "seed " << seed;
      bool is_live = true;
      for (const Bound& bound : access.mask.bounds)
        is_live = is_live && (at[bound.axis] < sample.value_at(bound.limit)) == bound.is_upper;
      for (const Atom& other : access.mask.others) is_live = is_live && sample.value_at(Poly(other), at) != 0;
      ASSERT_EQ(is_live, sample.value_at(mask, {at[0], at[1]}) != 0) << "seed " << seed;
    }
  }
  EXPECT_GT(unwrapped, 40);
  EXPECT_GT(bounds, 100);
}

}  // namespace
}  // namespace tw::analysis
