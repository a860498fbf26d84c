#include "tilewright/reduce.hpp"

#include <gmock/gmock.h>

#include <map>
#include <numeric>

#include "helpers/errors.hpp"
#include "map/mirrored.hpp"
#include "support/dtype.hpp"

namespace tw::test {
namespace {

using enum Reduction;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using Terms = std::vector<double>;

constexpr std::array kKinds = {Sum,    Mean,    Product,    Min,    Max,    ArgMin, ArgMax, Norm,
                               NanSum, NanMean, NanProduct, NanMin, NanMax, All,    Any,    CountNonzero};

bool is_nan(double x) { return std::isnan(x); }

double reference(Reduction kind, Terms terms, double order) {
  if (kind >= NanSum && kind <= NanMax) std::erase_if(terms, is_nan);
  const auto size = static_cast<double>(terms.size());
  const auto nan = std::ranges::find_if(terms, is_nan);
  const bool seeks_least = kind == Min || kind == NanMin || kind == ArgMin;
  const auto best =
      nan != terms.end() ? nan : (seeks_least ? std::ranges::min_element(terms) : std::ranges::max_element(terms));
  const double nonzero = size - static_cast<double>(std::ranges::count(terms, 0));
  const double sum = std::accumulate(terms.begin(), terms.end(), 0.0);
  switch (kind) {
    case Sum:
    case NanSum: return sum;
    case Mean:
    case NanMean: return sum / size;
    case Product:
    case NanProduct: return std::accumulate(terms.begin(), terms.end(), 1.0, std::multiplies());
    case ArgMin:
    case ArgMax: return static_cast<double>(best - terms.begin());
    case All: return nonzero == size ? 1 : 0;
    case Any: return nonzero > 0 ? 1 : 0;
    case CountNonzero: return nonzero;
    case Norm:
      for (double& term : terms) term = std::isinf(order) ? std::abs(term) : std::pow(std::abs(term), order);
      return std::isinf(order) ? reference(Max, terms, 0) : std::pow(reference(Sum, terms, 0), 1 / order);
    default: return best == terms.end() ? NAN : *best;
  }
}

class Reduce : public OnEachDevice {
 protected:
  /// Into a view with gaps.
  static void check(Reduction kind, const Mirrored& x, const ReduceOptions& options, std::mt19937& random) {
    const ResultType type = reduce_result(kind, x.view(), options);
    Mirrored out(device(), type.dtype, random_placement({type.shape.begin(), type.shape.end()}, random));
    reduce(device(), out.view(), kind, x.view(), options);

    std::map<Index, Terms> groups;
    for_each_index(x.view().shape(), [&](const Index& at) {
      Index kept;
      for (int axis = 0; axis < std::ssize(at); ++axis) {
        const bool is_reduced = options.axes.rank() == 0 || std::ranges::count(options.axes, axis) > 0;
        if (!is_reduced || options.keep_dims) kept.push_back(is_reduced ? 0 : at[axis]);
      }
      groups[kept].push_back(x.at(at));
    });
    for (const auto& [at, terms] : groups) out.expect(at, reference(kind, terms, options.order));
    const bool rounds = kind == Mean || kind == NanMean || kind == Norm;
    EXPECT_TRUE(out.matches(rounds ? (size_of(type.dtype) < 4 ? 1e-2 : 1e-5) : 0))
        << name_of(kind) << " of " << describe(x.view()) << " over " << testing::PrintToString(options.axes);
  }

  static double reduced(Reduction kind, const TensorView& x, const ReduceOptions& options = {}) {
    return reduce(device(), kind, x, options).to_vector<double>().at(0);
  }
};
TW_ON_EACH_DEVICE(Reduce);

/// Products that stay small, few zeros, and NaN in some results only.
void make_interesting(Mirrored& x, Reduction kind, std::int64_t terms, std::mt19937& random) {
  const DType type = x.view().dtype();
  x.assign([&](const Index& at) -> double {
    const bool is_rare = random() % (2 * terms) == 0;
    if (is_float(type) && random() % (3 * terms) == 0) return NAN;
    if (kind == Product || kind == NanProduct) return is_rare ? 2 : (x.at(at) < 0 ? -1 : 1);
    if (kind == All || kind == Any) return is_rare == (kind == Any) ? 3 : 0;
    return is_rare ? x.at(at) * 2 : x.at(at);
  });
}

TEST_P(Reduce, TakesAnyKindAxesStridesAndType) {
  for (int seed = 0; seed < case_count(device().kind() == Device::Kind::Cpu ? 16 : 48); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Index shape(1 + random() % 4);
    Index axes;
    std::int64_t room = 40'000;
    std::int64_t terms = 1;
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      shape[axis] = std::min<std::int64_t>(pick(random, std::array{1, 2, 3, 7, 32, 48, 130, 1024, 40'000}), room);
      room /= shape[axis];
      if (random() % 2 == 0 && (!axes.empty() || axis + 1 < std::ssize(shape))) continue;
      axes.push_back(axis);
      terms *= shape[axis];
    }
    const DType type = pick(random, std::array{boolean, i8, u8, i32, u32, i64, f16, bf16, f32, f32, f64});
    Mirrored x(device(), type, random_placement(shape, random), seed);
    const Reduction kind = kKinds[seed % kKinds.size()];
    make_interesting(x, kind, terms, random);
    const double order = pick(random, std::array<double, 5>{1, 2, 2, 3, INFINITY});
    check(kind, x, {.axes = axes, .keep_dims = random() % 2 == 0, .order = order}, random);
  }
}

TEST_P(Reduce, SplitsLongRowsAndColumns) {
  std::mt19937 random(1);
  for (const Reduction kind : {Sum, ArgMin, NanMean}) {
    for (const int axis : {0, 1}) {
      const Index shape = axis == 0 ? Index{70'001, 3} : Index{2, 70'001};
      Mirrored x(device(), kind == Sum ? i8 : f32, {shape, {}, 1});
      make_interesting(x, kind, shape[axis], random);
      ASSERT_GT(reduce_workspace(device(), kind, x.view(), {.axes = {axis}}), 0);
      check(kind, x, {.axes = {axis}}, random);
    }
  }
}

TEST_P(Reduce, FusesAnExpressionAndAccumulates) {
  const Mirrored x(device(), f16, {{37, 300}}, 1);
  const Mirrored w(device(), i8, {{300}}, 2);
  Mirrored out(device(), f32, {{37}}, 3);
  reduce(device(), out.view(), Sum, {"x * w + b", {{"x", x.view()}, {"w", w.view()}, {"b", 2}}},
         {.axes = {0}, .exclude = true, .write = Write::Accumulate});
  for_each_index({37, 300}, [&](const Index& at) { out.expect({at[0]}, out.at({at[0]}) + x.at(at) * w.at(at) + 2); });
  EXPECT_TRUE(out.matches());
}

TEST_P(Reduce, AccumulatesWide) {
  const Tensor tenths = Tensor::filled(device(), f16, {100'000}, Distribution::sequential(0.125, 0));
  EXPECT_EQ(reduced(Mean, tenths), 0.125);
  EXPECT_EQ(reduced(Sum, Tensor::filled(device(), u8, {100'000}, Distribution::sequential(255, 0))), 25'500'000);
  const std::int64_t large = (std::int64_t{1} << 62) + 1;
  const Tensor exact = Tensor::from(device(), std::vector<std::int64_t>{large, -2, large - 1, -large});
  EXPECT_THAT(reduce(device(), Sum, exact).to_vector<std::int64_t>(), ElementsAre(large - 3));
  EXPECT_EQ(reduced(ArgMax, exact), 0);
}

TEST_P(Reduce, NormsNeitherOverflowNorVanish) {
  for (const float scale : {0x1p100F, 0x1p-100F}) {
    const Tensor x = Tensor::from(device(), std::vector{3 * scale, 0.F, -4 * scale});
    EXPECT_EQ(reduced(Norm, x), 5 * scale);
    EXPECT_THAT(reduced(Norm, x, {.order = 3}) / scale, DoubleNear(std::cbrt(91), 1e-5));
  }
  for (const double scale : {0x1p900, 0x1p-900, 0.0, HUGE_VAL}) {
    EXPECT_EQ(reduced(Norm, Tensor::from(device(), std::vector{3 * scale, 0.0, -4 * scale})), 5 * scale);
  }
}

TEST_P(Reduce, ExtremesOfTheTypeAreOrdinaryTerms) {
  EXPECT_EQ(reduced(ArgMax, Tensor::from(device(), std::vector(5, -INFINITY))), 0);
  EXPECT_EQ(reduced(Max, Tensor::from(device(), std::vector(5, INT32_MIN))), INT32_MIN);
  EXPECT_EQ(reduced(Min, Tensor::from(device(), std::vector(5, UINT32_MAX))), UINT32_MAX);
  EXPECT_TRUE(std::isnan(reduced(NanMax, Tensor::from(device(), std::vector(5, NAN)))));
}

const Device kSim = Device::named("sim:sm_90");

TEST(ReduceShapes, NoElementsGiveTheNeutralValueOrAnError) {
  const Tensor x = Tensor::zeros(kSim, f32, {2, 0});
  EXPECT_THAT(reduce(kSim, Product, x, {.axes = {-1}}).to_vector<float>(), ElementsAre(1, 1));
  EXPECT_EQ(reduce(kSim, Max, x, {.axes = {0}}).shape(), Dims{0});
  EXPECT_THAT(error_of([&] { reduce(kSim, Max, x); }), HasSubstr("no max of no elements"));
  EXPECT_THAT(reduce(kSim, Sum, Tensor::zeros(kSim, f32, {})).to_vector<float>(), ElementsAre(0));
}

TEST(ReduceWorkspace, IsReportedAndTaken) {
  const Tensor x = Tensor::filled(kSim, f32, {50'000}, Distribution::sequential(1, 0));
  const std::size_t bytes = reduce_workspace(kSim, Sum, x);
  const Tensor room = Tensor::zeros(kSim, f32, {static_cast<std::int64_t>(bytes / 4)});
  EXPECT_THAT(reduce(kSim, Sum, x, {.workspace = {room.data(), bytes}}).to_vector<float>(), ElementsAre(50'000));
  EXPECT_GT(room.to_vector<float>().at(0), 0);
  EXPECT_THAT(error_of([&] {
                reduce(kSim, Sum, x, {.workspace = {room.data(), bytes - 1}});
              }),
              HasSubstr("'workspace'"));
}

TEST(ReduceMistakes, AreNamed) {
  const Tensor x = Tensor::zeros(kSim, f32, {2, 3});
  const auto error = [&](const ReduceOptions& options) { return error_of([&] { reduce(kSim, Norm, x, options); }); };
  EXPECT_THAT(error({.axes = {2}}), HasSubstr("axis 2 is out of range"));
  EXPECT_THAT(error({.axes = {1, -1}}), HasSubstr("named twice"));
  EXPECT_THAT(error({.order = -1}), HasSubstr("must be positive"));
  EXPECT_THAT(error_of([&] { reduce(kSim, x, Sum, x); }), HasSubstr("'out' has the shape [2, 3]"));
  EXPECT_THAT(error_of([&] { reduce(kSim, TensorView(kSim, x.data(), f32, {}), Sum, x); }), HasSubstr("overlap"));
  EXPECT_THAT(error_of([] { parse_reduction("median"); }), HasSubstr("unknown reduction 'median'"));
  for (const Reduction kind : kKinds) EXPECT_EQ(parse_reduction(name_of(kind)), kind);
}

}  // namespace
}  // namespace tw::test
