#include "tilewright/attention.hpp"

#include <gmock/gmock.h>

#include <random>

#include "helpers/devices.hpp"
#include "helpers/errors.hpp"
#include "network/attention_reference.hpp"

namespace tw {
namespace {

using test::relative_error;
using test::Tensor4;
using testing::HasSubstr;

const Distribution kNormal = Distribution::gaussian(0, 1);

struct Case {
  int queries;
  int keys;
  bool causal = false;
  int features = 64;
  int value_features = features;
  int batches = 1;
  int heads = 1;
  int group = 1;
  DType dtype = f16;
  std::optional<double> scale;
  std::vector<int> lengths;
  test::Order order = {0, 1, 2, 3};
  int padding = 0;
  int splits = 0;
  bool has_backward = false;
};

/// The weights and the results are each rounded once to the type.
double tolerance_of(DType dtype) {
  if (dtype == f32) return 2e-5;
  return dtype == f16 ? 0x1p-9 : 0x1p-6;
}

void check(Device device, const Case& c) {
  std::uint64_t seed = 0;
  const auto tensor = [&](int heads, int tokens, int features) {
    return Tensor4(device, c.dtype, {c.batches, heads, tokens, features}, kNormal, ++seed, c.order, c.padding);
  };
  const auto like_q = [&](int features) { return tensor(c.heads * c.group, c.queries, features); };
  const Tensor4 q = like_q(c.features);
  const Tensor4 k = tensor(c.heads, c.keys, c.features);
  const Tensor4 v = tensor(c.heads, c.keys, c.value_features);
  const Tensor4 d_o = like_q(c.value_features);
  const test::AttentionReference wanted(q, k, v, d_o, c.causal, c.scale.value_or(1 / std::sqrt(c.features)), c.lengths);

  const Tensor lengths = Tensor::from(device, c.lengths);
  const Tensor lse = Tensor::empty(device, f32, {c.batches, std::int64_t{c.heads} * c.group, c.queries});
  AttentionOptions options{.causal = c.causal, .scale = c.scale, .key_splits = c.splits};
  if (!c.lengths.empty()) options.lengths = lengths;
  if (c.has_backward) options.log_sum_exp = lse;
  Tensor4 o = like_q(c.value_features);
  attention(device, o.view(), q.view(), k.view(), v.view(), options);
  EXPECT_LT(relative_error(o.fetch(), wanted.o), tolerance_of(c.dtype));
  if (!c.has_backward) return;

  Tensor4 dq = like_q(c.features);
  Tensor4 dk = tensor(c.heads, c.keys, c.features);
  Tensor4 dv = tensor(c.heads, c.keys, c.value_features);
  attention_backward(device, {dq.view(), dk.view(), dv.view()}, d_o.view(), o.view(), q.view(), k.view(), v.view(),
                     options);
  EXPECT_LT(relative_error(dq.fetch(), wanted.dq), tolerance_of(c.dtype));
  EXPECT_LT(relative_error(dk.fetch(), wanted.dk), tolerance_of(c.dtype));
  EXPECT_LT(relative_error(dv.fetch(), wanted.dv), tolerance_of(c.dtype));
}

class Attention : public test::OnEachDevice {
 protected:
  /// The CPU's kernels take a second each to compile, and the interpreter runs the same tiles.
  static bool is_thorough() { return device().kind() != Device::Kind::Cpu; }
};
TW_ON_EACH_DEVICE(Attention);

TEST_P(Attention, RaggedTokensAndSharedHeads) {
  check(device(), {.queries = 150, .keys = 290, .heads = 1, .group = 2, .splits = 1, .has_backward = true});
}

TEST_P(Attention, CausalLinesUpTheEnds) {
  check(device(), {.queries = 130, .keys = 300, .causal = true, .dtype = bf16, .splits = 1, .has_backward = true});
  // The first queries see nothing.
  check(device(), {.queries = 330, .keys = 140, .causal = true, .dtype = bf16, .splits = 1, .has_backward = true});
}

TEST_P(Attention, ManyQueriesOfFewFeatures) {
  check(device(), {.queries = 270, .keys = 200, .features = 48, .batches = 2, .group = 2, .lengths = {200, 131}});
}

TEST_P(Attention, ManyCausalTilesArePaired) {
  if (is_thorough()) check(device(), {.queries = 600, .keys = 600, .causal = true, .features = 80, .heads = 2});
  check(device(),
        {.queries = 600, .keys = 600, .causal = true, .features = 32, .heads = 2, .has_backward = is_thorough()});
}

TEST_P(Attention, FeaturesArePadded) {
  check(device(), {.queries = 70, .keys = 80, .features = 96, .value_features = 40, .has_backward = is_thorough()});
  if (is_thorough()) check(device(), {.queries = 70, .keys = 80, .features = 256, .splits = 1, .has_backward = true});
}

TEST_P(Attention, AnyStrides) {
  Case c{.queries = 33, .keys = 50, .features = 21, .batches = 2, .heads = 2, .has_backward = is_thorough()};
  c.order = {0, 2, 1, 3};
  c.padding = 2;
  check(device(), c);
  c.order = {1, 0, 3, 2};
  check(device(), c);
}

TEST_P(Attention, SinglePrecision) {
  check(device(), {.queries = 70, .keys = 300, .causal = true, .dtype = f32, .has_backward = true});
}

TEST_P(Attention, AnyScale) {
  for (const double scale : {-0.2, 0.0, 0.4}) {
    check(device(),
          {.queries = 20, .keys = 30, .features = 32, .dtype = f32, .scale = scale, .has_backward = is_thorough()});
  }
}

TEST_P(Attention, FewQueriesSplitTheirKeys) {
  for (const int splits : {0, 19}) {
    check(device(), {.queries = 2, .keys = 1100, .causal = true, .heads = 2, .group = 3, .splits = splits});
  }
}

TEST_P(Attention, LengthsAreReadOnTheDevice) {
  check(device(), {.queries = 5,
                   .keys = 200,
                   .causal = true,
                   .batches = 5,
                   .lengths = {137, 0, 3, 999, -1},
                   .has_backward = is_thorough()});
}

TEST_P(Attention, NoKeysGiveZeros) { check(device(), {.queries = 3, .keys = 0, .has_backward = is_thorough()}); }

TEST_P(Attention, PagesMatchTheSameKeysLaidEndToEnd) {
  for (const std::int64_t page : {12, 256}) {
    const Tensor4 q(device(), f16, {1, 4, 1, 64}, kNormal, 1);
    const Tensor4 k(device(), f16, {1, 2, 3 * page, 64}, kNormal, 2);
    const Tensor4 v(device(), f16, {1, 2, 3 * page, 64}, kNormal, 3);
    const std::vector<int> length = {static_cast<int>(2 * page + 5)};
    // The pool runs backwards through the keys.
    const auto pool = [&](const Tensor4& dense) {
      return TensorView(device(), static_cast<std::uint16_t*>(dense.view().data()) + 2 * page * 64, f16,
                        {3, 2, page, 64}, {-page * 64, 3 * page * 64, 64, 1});
    };
    const Tensor table = Tensor::from<int>(device(), {2, 1, 0, -7});
    const Tensor lengths = Tensor::from(device(), length);
    Tensor4 o(device(), f16, {1, 4, 1, 64}, kNormal, 4);
    attention(device(), o.view(), q.view(), pool(k), pool(v),
              {.lengths = lengths, .page_table = TensorView(device(), table.data(), i32, {1, 4})});
    EXPECT_LT(relative_error(o.fetch(), test::AttentionReference(q, k, v, q, false, 0.125, length).o),
              tolerance_of(f16));
  }
}

TEST(AttentionOnTheCard, RandomShapes) {
  TW_SKIP_IF(test::why_absent("cuda"));
  std::mt19937 random(10);
  const auto draw = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
  for (int trial = 0; trial < 8; ++trial) {
    SCOPED_TRACE(trial);
    check(Device::cuda(), {.queries = draw(1, 500),
                           .keys = draw(2, 500),
                           .causal = trial % 2 == 0,
                           .features = 64 << trial % 3,
                           .batches = draw(1, 2),
                           .heads = draw(1, 2),
                           .group = draw(1, 3),
                           .dtype = bf16,
                           .has_backward = true});
  }
}

TEST(AttentionErrors, NameTheOperand) {
  const auto error = [](const Dims& o, const Dims& q, const Dims& k, const Dims& v, DType v_type = f16) {
    const auto make = [](const Dims& shape, DType type = f16) { return Tensor::empty(Device::cpu(), type, shape); };
    return test::error_of([&] { attention(Device::cpu(), make(o), make(q), make(k), make(v, v_type)); });
  };
  const Dims fits = {1, 4, 8, 16};
  EXPECT_THAT(error(fits, {4, 8, 16}, fits, fits), HasSubstr("'q' has the shape [4, 8, 16]"));
  EXPECT_THAT(error(fits, fits, {1, 3, 8, 16}, fits), HasSubstr("'k' has 3 heads"));
  EXPECT_THAT(error(fits, fits, {1, 4, 8, 32}, fits), HasSubstr("'k' has the shape"));
  EXPECT_THAT(error(fits, fits, fits, {1, 4, 9, 16}), HasSubstr("'v' has the shape"));
  EXPECT_THAT(error(fits, fits, fits, fits, bf16), HasSubstr("'v' has the type bf16"));
  EXPECT_THAT(error({1, 4, 9, 16}, fits, fits, fits), HasSubstr("'out' has the shape"));
  EXPECT_THAT(error(fits, {1, 4, 8, 577}, fits, fits), HasSubstr("'q' has 577 features"));
  const Tensor x = Tensor::empty(Device::cpu(), f16, fits);
  EXPECT_THAT(test::error_of([&] { attention(Device::cpu(), x, x, x, x); }), HasSubstr("must not overlap 'q'"));
}

}  // namespace
}  // namespace tw
