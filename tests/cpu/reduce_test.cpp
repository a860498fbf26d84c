#include <cmath>

#include "cpu/harness.hpp"
#include "ir/builder.hpp"

namespace tw::test {
namespace {

using namespace ir;

TW_ON_EACH_ISA(Reduce);

TEST_P(Reduce, EachAxisOfOddShapes) {
  for (const auto& [type, m, n] : {std::tuple{"float", 3, 300}, {"int", 600, 2}, {"double", 1, 5}, {"short", 17, 33}}) {
    check(fmt::format(R"(__global__ void k({0}* out, {0}* x) {{
      {0} v[{1}, {2}] = *(x + AT({1}, {2}, {2}));
      *(out + 0 ... {1}) = v[:, +] + v[:, max];
      *(out + {1} + 0 ... {2}) = v[+, :] - v[min, :];
      *(out + {1} + {2} + AT({1}, {2}, {2})) = cumsum(v, 0) + 2 * cumsum(v, 1);
    }})",
                      type, m, n),
          {1, 1, 1}, {Data::blank(m + n + m * n), Data::whole(m * n)});
  }
}

TEST_P(Reduce, MaskedOffPartsStillCount) {
  Data out = Data::blank(70 * 3);
  out.ulps = 4;
  check(R"(__global__ void k(float* out, float* x) {
    int n = get_program_id(0) * 2;
    int i[131] = 0 ... 131;
    float v[131] = i < n ? *(x + i) : 2.f;
    float e[131] = exp2(v - v[max]);
    *(out + 3 * get_program_id(0)) = e[+];
    *(out + 3 * get_program_id(0) + 1) = (e * v)[min];
    *(out + 3 * get_program_id(0) + 2) = (v * (float[131])i)[+];
  })",
        {70, 1, 1}, {out, Data::whole(131)});
}

TEST_P(Reduce, LongStepsThatRunSideBySideKeepTheirOrder) {
  check(R"(__device__ auto mix(auto v) { return ((((((v * 3 ^ 9) + 1) * 5 ^ 77) + 2) * 7 ^ 5) + 3) * 9 ^ v; }
  __global__ void k(int* out, int* x) {
    int i[256] = 0 ... 256;
    bool live[256] = i < get_program_id(0) * 7;
    int v[256] = mix(*?(live)(x + i));
    *(out + get_program_id(0) * 257) = v[+];
    *(out + get_program_id(0) * 257 + 1 + i) = cumsum(mix(v + 1));
  })",
        {40, 1, 1}, {Data::blank(40 * 257), Data::whole(256, -99, 99)});
}

TEST_P(Reduce, MaxSkipsNanUnlessThereIsNothingElse) {
  std::vector<double> x(42, NAN);
  x[30] = -INFINITY;
  check("__global__ void k(float* out, float* x) { *(out + 0 ... 2) = (*(x + AT(2, 21, 21)))[:, max]; }", {1, 1, 1},
        {Data::blank(2), Data::of(x)});
}

TEST_P(Reduce, LongSumsAreBlocked) {
  Data out = Data::blank(17);
  out.ulps = 64;  // One accumulator in each lane would be thousands off.
  check(R"(__global__ void k(float* out, float* x) {
    *out = (*(x + 0 ... 524288))[+];
    *(out + 1 + 0 ... 16) = (*(x + AT(32768, 16, 16)))[+, :];
  })",
        {1, 1, 1}, {out, Data::of(std::vector<double>(524288, 0.1))});
}

/// Builds on `x`, a tile that it loads, and stores each result after the last.
class Combiners {
 public:
  explicit Combiners(const Shape& shape) { x = b.load(at(kernel.add_param({"x"}, {i32, {}, 1}), shape, 0)); }

  void store(const Values& results) {
    for (Value* result : results) {
      b.store(at(out_, result->type.shape, stored), b.cast(result, i32));
      stored += result->type.size();
    }
  }

  Function kernel;
  Builder b{kernel};
  Value* x;
  int stored = 0;

 private:
  Value* at(Value* base, const Shape& shape, int first) {
    Value* start = b.broadcast(b.apply(Fn::AddPtr, {base, b.integer({i32}, first)}), shape);
    return b.apply(Fn::AddPtr, {start, b.reshape(b.iota(element_count(shape)), shape)});
  }

  Value* out_ = kernel.add_param({"out"}, {i32, {}, 1});
};

TEST_P(Reduce, AnyCombinerOverSeveralOperands) {
  const Shape shape = {3, 2, 21};
  for (int axis = 0; axis < 3; ++axis) {
    Combiners test(shape);
    Builder& b = test.b;
    Shape along = {1, 1, 1};
    along[axis] = shape[axis];
    Value* index = b.broadcast(b.reshape(b.iota(shape[axis]), along), shape);
    test.store(b.reduce({b.cast(test.x, f32), index}, axis, [&](const Values& l, const Values& r) {
      Value* tie = b.apply(Fn::And, {b.apply(Fn::Eq, {l[0], r[0]}), b.apply(Fn::Lt, {l[1], r[1]})});
      return b.branch(b.apply(Fn::Or, {b.apply(Fn::Gt, {l[0], r[0]}), tie}),
                      b.region({}, [&](const Values&) { return l; }), b.region({}, [&](const Values&) { return r; }));
    }));
    // Composing linear functions does not commute.
    for (const bool reverse : {false, true}) {
      test.store(b.scan(
          {b.apply(Fn::Or, {test.x, b.integer(test.x->type, 1)}), index}, axis, reverse,
          [&](const Values& l, const Values& r) {
            return Values{b.apply(Fn::Mul, {l[0], r[0]}), b.apply(Fn::Add, {b.apply(Fn::Mul, {l[1], r[0]}), r[1]})};
          }));
    }
    check(test.kernel, {1, 1, 1}, {Data::blank(test.stored), Data::whole(126)});
  }
}

}  // namespace
}  // namespace tw::test
