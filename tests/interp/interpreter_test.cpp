#include "interp/interpreter.hpp"

#include <gmock/gmock.h>

#include "ir/builder.hpp"

namespace tw::interp {
namespace {

using ir::Fn;
using ir::Value;
using ir::Values;
using testing::ElementsAre;

/// A kernel over one buffer of i32.
class Interpreter : public testing::Test {
 protected:
  Value* at(Value* offsets) { return b.apply(Fn::AddPtr, {b.broadcast(buffer, offsets->type.shape), offsets}); }
  Value* counting(const ir::Shape& shape) { return b.reshape(b.iota(ir::element_count(shape)), shape); }
  Value* like(Value* value, int number) { return b.integer(value->type, number); }

  /// Stores `tile` at the start of the buffer, runs the kernel and returns what it stored.
  std::vector<int> result_of(Value* tile, std::vector<int> memory = {}) {
    memory.resize(std::max(count(memory), tile->type.size()));
    b.store(at(counting(tile->type.shape)), b.cast(tile, i32));
    return launch(memory, {1, 1, 1});
  }

  std::vector<int> launch(std::vector<int> memory, const GridSize& grid) {
    const Bits arguments[] = {reinterpret_cast<Bits>(memory.data())};
    run(function, grid, arguments);
    return memory;
  }

  ir::Function function;
  Value* buffer = function.add_param({"buffer"}, {i32, {}, 1});
  ir::Builder b{function};
};

TEST_F(Interpreter, PermutesAndBroadcasts) {
  EXPECT_THAT(result_of(b.permute(b.broadcast(counting({2, 1, 2}), {2, 2, 2}), {2, 0, 1})),
              ElementsAre(0, 0, 2, 2, 1, 1, 3, 3));
}

TEST_F(Interpreter, GatherClampsItsIndices) {
  EXPECT_THAT(result_of(b.gather(counting({2, 3}), b.load(at(counting({2, 2}))), 1), {-4, 2, 9, 1}),
              ElementsAre(0, 2, 5, 4));
}

TEST_F(Interpreter, ReducesAnOddMiddleAxis) {
  EXPECT_THAT(result_of(b.reduce(counting({2, 3, 2}), 1, Fn::Add)), ElementsAre(6, 9, 24, 27));
}

TEST_F(Interpreter, LongSumsDoNotStall) {
  EXPECT_THAT(result_of(b.reduce(b.real({f16, {8192}}, 1), 0, Fn::Add)), ElementsAre(8192));
}

TEST_F(Interpreter, ScansKeepTheOrderInWhichElementsAreMet) {
  const auto first_odd = [&](const Values& left, const Values& right) {
    Value* odd = b.cast(b.apply(Fn::And, {left[0], like(left[0], 1)}), boolean);
    return Values{b.select(odd, left[0], right[0])};
  };
  Value* forwards = b.scan({b.iota(5)}, 0, false, first_odd).front();
  Value* backwards = b.scan({b.iota(5)}, 0, true, first_odd).front();
  EXPECT_THAT(result_of(b.apply(Fn::Add, {b.apply(Fn::Mul, {forwards, like(forwards, 10)}), backwards})),
              ElementsAre(3, 13, 13, 13, 14));
}

TEST_F(Interpreter, MultipliesBatches) {
  Value* product =
      b.dot(b.cast(counting({2, 1, 2}), bf16), b.cast(counting({2, 2, 2}), bf16), b.real({f32, {2, 1, 2}}, 100));
  EXPECT_THAT(result_of(product), ElementsAre(102, 103, 126, 131));
}

TEST_F(Interpreter, MaskedLanesTouchNothing) {
  Value* index = b.iota(3);
  Value* far = b.apply(Fn::Shl, {b.cast(index, i64), b.integer({i64, {3}}, 50)});
  EXPECT_THAT(result_of(b.load(at(far), b.apply(Fn::Lt, {index, like(index, 1)}), like(index, -1)), {7}),
              ElementsAre(7, -1, -1));
}

TEST_F(Interpreter, LoopsCarryTheirValuesAtOnce) {
  const ir::Type type{i32};
  ir::Block* body = b.region({{i64}, type, type}, [&](const Values& args) {
    return Values{args[2], b.apply(Fn::Add, {args[1], args[2]})};
  });
  Value* fibonacci = b.for_loop(b.integer({i64}, 10), {b.integer(type, 0), b.integer(type, 1)}, body).front();
  ir::Block* small = b.region({type}, [&](const Values& x) {
    return Values{b.apply(Fn::Lt, {x[0], like(x[0], 200)})};
  });
  ir::Block* twice = b.region({type}, [&](const Values& x) { return Values{b.apply(Fn::Add, {x[0], x[0]})}; });
  EXPECT_THAT(result_of(b.while_loop({fibonacci}, small, twice).front()), ElementsAre(220));
}

TEST_F(Interpreter, AtomicsSeeEveryProgramAndLane) {
  b.atomic({}, at(b.broadcast(b.program_id(1), {4})), b.broadcast(b.num_programs(2), {4}));
  EXPECT_THAT(launch({0, 1}, {3, 2, 5}), ElementsAre(300, 301));
}

}  // namespace
}  // namespace tw::interp
