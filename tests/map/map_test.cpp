#include <gmock/gmock.h>

#include "helpers/errors.hpp"
#include "map/mirrored.hpp"
#include "runtime/compile/program.hpp"

namespace tw::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class Map : public OnEachDevice {};
TW_ON_EACH_DEVICE(Map);

Index random_shape(std::mt19937& random) {
  Index shape(random() % 5 == 0 ? random() % 9 : 1 + random() % 3);
  std::int64_t room = 30'000;
  for (std::int64_t& extent : shape) {
    const std::int64_t wanted = pick(random, std::array{1, 2, 3, 5, 16, 33, 64, 96, 257, 2048, 4999});
    extent = shape.size() > 3 ? 1 + wanted % 4 : std::min(wanted, room);
    room = std::max<std::int64_t>(room / extent, 1);
  }
  if (random() % 2 == 0) std::ranges::reverse(shape);
  return shape;
}

Index broadcastable_to(Index shape, std::mt19937& random) {
  if (random() % 2 == 0) return shape;
  for (std::int64_t& extent : shape) extent = random() % 3 == 0 ? 1 : extent;
  if (!shape.empty() && random() % 3 == 0) shape.erase(shape.begin());
  return shape;
}

TEST_P(Map, TakesAnyShapesStridesOffsetsAndTypes) {
  constexpr std::array kTypes = {i8, i16, i32, i64, f16, f16, bf16, f32, f32, f64};
  for (int seed = 0; seed < case_count(device().kind() == Device::Kind::Cpu ? 24 : 60); ++seed) {
    std::mt19937 random(seed);
    const Index shape = random_shape(random);
    const DType usual = pick(random, kTypes);
    const auto make = [&](const Index& own) {
      const DType type = random() % 3 == 0 ? pick(random, kTypes) : usual;
      const Placement placement = random_placement(own, random);
      return Mirrored(device(), type, placement, random());
    };
    const Mirrored x = make(broadcastable_to(shape, random));
    const Mirrored y = make(broadcastable_to(shape, random));
    Mirrored out = make(shape);
    const bool accumulates = random() % 3 == 0;
    SCOPED_TRACE(fmt::format("seed {}\nx: {}\ny: {}", seed, describe(x.view()), describe(y.view())));

    map(device(), {{out.view(), "x * s - y", accumulates ? Write::Accumulate : Write::Overwrite}},
        {{"x", x.view()}, {"y", y.view()}, {"s", 3}}, {.any_layout = seed % 10 == 9});
    for_each_index(shape,
                   [&](const Index& at) { out.expect(at, x.at(at) * 3 - y.at(at) + (accumulates ? out.at(at) : 0)); });
    ASSERT_TRUE(out.matches());
  }
}

TEST_P(Map, WritesOnlyItsOutputInEachAlignmentClass) {
  for (const DType type : {i8, f16, f32}) {
    for (const auto& [from, to] : {std::pair{0, 0}, {3, 3}, {1, 6}, {15, 0}, {0, 127}, {9, 2}}) {
      for (const Index& shape : {Index{1}, {7}, {4133}, {3, 4099}}) {
        const Index strides = shape.size() == 2 ? Index{4101, 1} : Index{};
        const Mirrored x(device(), type, {shape, strides, from}, 1);
        const Mirrored y(device(), type, {shape, strides, to}, 2);
        Mirrored out(device(), type, {shape, strides, to});
        map(device(), out.view(), "x + y", {{"x", x.view()}, {"y", y.view()}});
        for_each_index(shape, [&](const Index& at) { out.expect(at, x.at(at) + y.at(at)); });
        ASSERT_TRUE(out.matches()) << describe(x.view());
      }
    }
  }
}

TEST_P(Map, OutputsAreWrittenInPlaceAccumulatedOrSkipped) {
  const Index shape = {3001};
  Mirrored x(device(), f16, {shape, {}, 3}, 1);
  Mirrored y(device(), f32, {shape, {}, 5}, 2);
  Mirrored total(device(), i64, {shape}, 3);
  const Mirrored skipped(device(), f32, {{2}});
  map(device(),
      {{x.view(), "y"},
       {skipped.view(), "x", Write::Skip},
       {y.view(), "x"},
       {total.view(), "x < y", Write::Accumulate}},
      {{"x", x.view()}, {"y", y.view()}, {"unread", total.view()}});
  for_each_index(shape, [&](const Index& at) {
    const double old_x = x.at(at);
    total.expect(at, total.at(at) + (old_x < y.at(at) ? 1 : 0));
    x.expect(at, y.at(at));
    y.expect(at, old_x);
  });
  for (const Mirrored* tensor : std::array<const Mirrored*, 4>{&x, &y, &total, &skipped})
    EXPECT_TRUE(tensor->matches());
}

TEST_P(Map, AccumulatingRoundsOnce) {
  Mirrored out(device(), f16, {{1}});
  out.assign([](const Index&) { return 2048; });
  // Rounded to f16 first, this would be 1, and the sum would tie down to 2048.
  map(device(), {{out.view(), "x", Write::Accumulate}}, {{"x", Tensor::from(device(), std::vector{1.0004F})}});
  out.expect({0}, 2050);
  EXPECT_TRUE(out.matches());
}

TEST_P(Map, CallsTheUsersFunctions) {
  const MapOptions options = {.functions = "#define lane 2\n__device__ float twice(float v) { return lane * v; }"};
  const Tensor x = Tensor::from(device(), std::vector{1.F, 2.F});
  EXPECT_THAT(map(device(), "twice(x) + 1", {{"x", x}}, options).to_vector<float>(), ElementsAre(3, 5));
}

const Device kSim = Device::named("sim:sm_90");

std::int64_t compiles_of(const std::function<void()>& work) {
  const std::int64_t before = runtime::current_context().compiles;
  work();
  return runtime::current_context().compiles - before;
}

TEST(MapVariants, OfAVectorAreOneForEachAlignmentClass) {
  const auto sweep = [] {
    for (int i = 0; i < 64; ++i) {
      const Mirrored x(kSim, f16, {{2 + 67 * i}, {}, i % 8});
      const Mirrored out(kSim, f16, {{2 + 67 * i}, {}, i / 8});
      map(kSim, out.view(), "x * s + 17", {{"x", x.view()}, {"s", 0.25 * i}});
    }
  };
  EXPECT_EQ(compiles_of(sweep), 3);
}

TEST(MapVariants, TheGeneralOneTakesEveryLayoutOfItsRank) {
  const auto sweep = [] {
    std::mt19937 random(1);
    for (int i = 1; i < 30; ++i) {
      const Index shape = {1 + i % 3, i, 1 + i % 5};
      const Mirrored x(kSim, f32, random_placement(broadcastable_to(shape, random), random));
      Mirrored out(kSim, f32, random_placement(shape, random));
      map(kSim, out.view(), "x + 19", {{"x", x.view()}}, {.any_layout = true});
      for_each_index(shape, [&](const Index& at) { out.expect(at, x.at(at) + 19); });
      ASSERT_TRUE(out.matches());
    }
  };
  EXPECT_EQ(compiles_of(sweep), 1);
}

TEST(MapResult, PromotesAndBroadcasts) {
  const Tensor x = Tensor::zeros(kSim, f16, {5, 1, 3});
  const ResultType result = map_result("x * y * 0.5", {{"x", x}, {"y", Tensor::zeros(kSim, i64, {7, 1})}});
  EXPECT_EQ(result.dtype, f16);
  EXPECT_EQ(result.shape, Dims({5, 7, 3}));
  EXPECT_EQ(map(kSim, "x + 1", {{"x", Tensor::zeros(kSim, f32, {4, 0})}}).size(), 0);
  EXPECT_THAT(map(kSim, "a + 2", {{"a", 40}}).to_vector<std::int64_t>(), ElementsAre(42));
}

TEST(MapMistakes, NameTheOperand) {
  const Tensor all = Tensor::zeros(kSim, f32, {12});
  const auto part = [&](int first, const Dims& shape, const Dims& strides) {
    return TensorView(kSim, static_cast<float*>(all.data()) + first, f32, shape, strides);
  };
  const auto error = [](const TensorView& out, const TensorView& x) {
    return error_of([&] { map(kSim, out, "x + 1", {{"x", x}}); });
  };
  EXPECT_THAT(error(part(1, {8}, {1}), part(0, {8}, {1})), AllOf(HasSubstr("overlap"), HasSubstr("'x'")));
  EXPECT_THAT(error(part(0, {3, 3}, {3, 1}), part(0, {3, 3}, {1, 3})), HasSubstr("overlap"));
  EXPECT_THAT(error(part(0, {3, 3}, {3, 1}), part(0, {3}, {1})), HasSubstr("overlap"));
  EXPECT_THAT(error(part(0, {3}, {0}), part(4, {3}, {1})), HasSubstr("overlap"));
  EXPECT_EQ(error(part(0, {6}, {2}), part(1, {6}, {2})), "no error");
  EXPECT_THAT(error(part(0, {3}, {1}), part(4, {4}, {1})), HasSubstr("'x' has the shape [4]"));
  EXPECT_THAT(error(Tensor::zeros(kSim, cf32, {12}), all), HasSubstr("'out' has the type cf32"));
  EXPECT_THAT(error_of([&] { map(kSim, {{all, "1"}, {all, "2"}}, {}); }), HasSubstr("must not overlap 'out[0]'"));
}

TEST(MapMistakes, TooManyOperandsAreRefused) {
  const Tensor x = Tensor::zeros(kSim, f32, {2});
  std::vector<NamedOperand> inputs;
  std::string sum = "0";
  for (int i = 0; i < 260; ++i) {
    inputs.push_back({fmt::format("x{}", i), x});
    sum += " + " + inputs.back().name;
  }
  EXPECT_THAT(error_of([&] { map(kSim, sum, inputs); }), HasSubstr("too many operands"));
}

}  // namespace
}  // namespace tw::test
