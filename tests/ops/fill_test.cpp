#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <numeric>

#include "helpers/devices.hpp"
#include "helpers/errors.hpp"
#include "support/scalar.hpp"

namespace tw {
namespace {

using test::error_of;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;

const Device kInterp = Device::named("interp");

std::vector<double> drawn(Device device, DType type, const Dims& shape, const Distribution& from,
                          std::uint64_t seed = 0) {
  return Tensor::filled(device, type, shape, from, seed).to_vector<double>();
}

TEST(Distribution, ParsesWithDefaultsAndPrintsWhatItParses) {
  EXPECT_EQ(Distribution::parse("uniform"), Distribution::uniform(-4, 4, 0));
  EXPECT_EQ(Distribution::parse("gaussian,stddev:1e-3,scale:-9"), Distribution::gaussian(0, 0.001));
  EXPECT_EQ(Distribution::parse("gaussian,scale:3,integer").int_scale(), 0);
  EXPECT_EQ(Distribution::parse("sequential,start:+2").to_string(), "sequential,start:2,delta:4");
  for (const Distribution& one :
       {Distribution::uniform(0.1, 1.0 / 3, 5), Distribution::gaussian(-1e300, 2), Distribution::identity()}) {
    EXPECT_EQ(Distribution::parse(one.to_string()), one);
  }
}

TEST(Distribution, MistakesAreNamed) {
  const auto parse = [](const char* text) { return error_of([&] { Distribution::parse(text); }); };
  EXPECT_THAT(parse("normal"), HasSubstr("unknown distribution 'normal'"));
  EXPECT_THAT(parse("uniform,mean:1"), HasSubstr("no key 'mean'"));
  EXPECT_THAT(parse("uniform,min:1x"), HasSubstr("'min:1x'"));
  EXPECT_THAT(parse("uniform,scale:0.5"), HasSubstr("INTEGER"));
  EXPECT_THAT(parse("uniform,min:5"), HasSubstr("min is above max"));
  EXPECT_THAT(parse("gaussian,stddev:-1"), HasSubstr("negative"));
  EXPECT_THAT(parse("gaussian,mean:nan"), HasSubstr("finite"));
  EXPECT_THAT(error_of([] { Distribution::identity().mean(); }), HasSubstr("is not gaussian"));
}

TEST(Distribution, UniformRoundsToItsScaleWithTheEndsHalfAsLikely) {
  std::map<double, double> share;
  for (const double value : drawn(kInterp, f32, {16000}, Distribution::uniform(-1, 1, 1))) share[value] += 1.0 / 16000;
  const auto about = [](double value, double expected) { return testing::Pair(value, DoubleNear(expected, 0.015)); };
  EXPECT_THAT(share,
              ElementsAre(about(-1, 0.125), about(-0.5, 0.25), about(0, 0.25), about(0.5, 0.25), about(1, 0.125)));
}

TEST(Distribution, GaussianHasItsMomentsAndSeedsAreIndependent) {
  constexpr int kSize = 40000;
  std::vector<double> z = drawn(kInterp, f64, {kSize}, Distribution::gaussian(3, 2), 1);
  for (double& value : z) value = (value - 3) / 2;
  const auto moment = [&](int power) {
    return std::accumulate(z.begin(), z.end(), 0.0, [&](double sum, double v) { return sum + std::pow(v, power); }) /
           kSize;
  };
  EXPECT_NEAR(moment(1), 0, 0.02);
  EXPECT_NEAR(moment(2), 1, 0.03);
  EXPECT_NEAR(moment(4), 3, 0.2);
  const std::vector<double> next_seed = drawn(kInterp, f64, {kSize}, Distribution::gaussian(0, 1), 2);
  EXPECT_NEAR(std::inner_product(z.begin(), z.end(), next_seed.begin(), 0.0) / kSize, 0, 0.02);
  EXPECT_NEAR(std::inner_product(z.begin() + 1, z.end(), z.begin(), 0.0) / kSize, 0, 0.02);
}

TEST(Distribution, ASeedGivesTheWordsOfSplitMix64) {
  const auto word = [](std::uint64_t key, std::uint64_t counter) {
    std::uint64_t bits = key + (counter + 1) * 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  };
  const std::vector<double> got = drawn(kInterp, f64, {600}, Distribution::uniform(0, 1), 42);
  for (const int i : {0, 1, 599}) EXPECT_EQ(got[i], std::ldexp(static_cast<double>(word(word(42, 0), i) >> 11), -53));
}

class Fill : public test::OnEachDevice {};
TW_ON_EACH_DEVICE(Fill);

TEST_P(Fill, GivesEveryTypeTheCastOfTheSameValues) {
  const Distribution from = Distribution::uniform(-200.1, 300.7);
  const std::vector<double> exact = drawn(kInterp, f64, {601}, from, UINT64_MAX);
  for (const DType type : kAllDTypes) {
    std::vector<double> expected = exact;
    for (double& value : expected) value = to_double(type, from_double(type, value));
    EXPECT_EQ(drawn(device(), type, {601}, from, UINT64_MAX), expected) << name_of(type);
  }
}

TEST_P(Fill, GaussianAgreesUpToRounding) {
  const Distribution from = Distribution::gaussian(0, 1);
  EXPECT_THAT(drawn(device(), f64, {700}, from, 5), Pointwise(DoubleNear(1e-13), drawn(kInterp, f64, {700}, from, 5)));
}

TEST_P(Fill, IdentityNeedsNoSquare) {
  EXPECT_THAT(drawn(device(), f32, {2, 3}, Distribution::identity()), ElementsAre(1, 0, 0, 0, 1, 0));
  EXPECT_THAT(drawn(device(), f32, {2, 2, 2}, Distribution::identity()), ElementsAre(1, 0, 0, 0, 0, 0, 0, 1));
}

TEST_P(Fill, AViewIsFilledInMemoryOrderAndItsGapsAreLeft) {
  const Tensor memory = Tensor::from(device(), std::vector<float>(10, -1));
  const TensorView view(device(), static_cast<float*>(memory.data()) + 7, f32, {2, 1, 3}, {1, 50, -3});
  fill(device(), view, Distribution::sequential(2, 0.5));
  EXPECT_THAT(memory.to_vector<float>(), ElementsAre(-1, 2, 2.5, -1, 3, 3.5, -1, 4, 4.5, -1));
}

}  // namespace
}  // namespace tw
