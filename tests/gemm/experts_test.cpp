#include <gmock/gmock.h>

#include "gemm/published.hpp"
#include "helpers/errors.hpp"
#include "tilewright/tilewright.hpp"

namespace tw::test {
namespace {

using testing::HasSubstr;
/// From an expert, an output and an input.
using Weight = std::function<double(std::int64_t, std::int64_t, std::int64_t)>;

class Experts : public OnEachDevice {};
TW_ON_EACH_DEVICE(Experts);

constexpr int kExperts = 5;

struct Tokens {
  /// No token picks the expert 1, some pick one twice, and some slots name none.
  Tokens(Device device, DType type, std::int64_t count, std::int64_t width, std::int64_t slot_count)
      : slots(slot_count),
        x(device, type, {count, width}, {}, 1),
        shares(device, f32, {count, slots}),
        y(Tensor::empty(device, f32, {count, width})),
        picks(random_picks(count * slots)),
        chosen(Tensor::from(device, picks).reshape({count, slots})) {}

  static std::vector<std::int32_t> random_picks(std::int64_t count) {
    constexpr std::array kChoices = {0, 0, 0, 2, 3, 4, 4, -1, kExperts};
    std::mt19937 random(3);
    std::vector<std::int32_t> all(count);
    for (std::int32_t& pick : all) pick = kChoices[random() % kChoices.size()];
    return all;
  }

  double error(std::int64_t hidden, const Weight& w_in, const Weight& w_out) const {
    const std::int64_t features = y.shape()[1];
    std::vector<double> wanted(y.size());
    for (std::int64_t pick = 0; pick < std::ssize(picks); ++pick) {
      const std::int64_t token = pick / slots, expert = picks[pick];
      for (std::int64_t i = 0; i < hidden && expert >= 0 && expert < kExperts; ++i) {
        double gate = 0, up = 0;
        for (std::int64_t k = 0; k < features; ++k) {
          const double value = x.at({token, k}).real();
          gate += value * w_in(expert, i, k);
          up += value * w_in(expert, hidden + i, k);
        }
        const double value = shares.at({token, pick % slots}).real() * gate / (1 + std::exp(-gate)) * up;
        for (std::int64_t n = 0; n < features; ++n) wanted[token * features + n] += value * w_out(expert, n, i);
      }
    }
    return relative_error(y.to_vector<double>(), wanted);
  }

  std::int64_t slots;
  Data x;
  Data shares;
  Tensor y;
  std::vector<std::int32_t> picks;
  TensorView chosen;
};

Weight weight_of(const Data& data) {
  return [&](std::int64_t expert, std::int64_t output, std::int64_t input) {
    return data.at({expert, output, input}).real();
  };
}

TEST_P(Experts, FewTokensAndMany) {
  for (const auto& [type, count, tolerance] : {std::tuple(f16, 3, 0x1p-9), {bf16, 150, 0x1p-6}, {f32, 9, 1e-5}}) {
    const Tokens tokens(device(), type, count, 40, 3);
    const Data w_in(device(), type, {kExperts, 2 * 24, 40}, {}, 1), w_out(device(), type, {kExperts, 40, 24}, {}, 1);
    experts(device(), tokens.y, tokens.x, w_in, w_out, tokens.chosen, tokens.shares);
    EXPECT_LT(tokens.error(24, weight_of(w_in), weight_of(w_out)), tolerance) << name_of(type);
  }
}

TEST_P(Experts, PackedWeights) {
  const Tokens tokens(device(), f16, 11, 64, 2);
  for (const auto& [format, is_shuffled] : {std::pair(WeightFormat::Mxfp4, false), {WeightFormat::Gptq, true}}) {
    const PublishedWeights w_in(
        device(), {.format = format, .k = 64, .n = 2 * 96, .matrices = kExperts, .is_shuffled = is_shuffled});
    const PublishedWeights w_out(
        device(), {.format = format, .k = 96, .n = 64, .matrices = kExperts, .is_shuffled = is_shuffled}, 2);
    experts(device(), tokens.y, tokens.x, w_in.packed(), w_out.packed(), tokens.chosen, tokens.shares);
    const auto weights = [](const PublishedWeights& all) -> Weight {
      return
          [&](std::int64_t expert, std::int64_t output, std::int64_t input) { return all.at(expert, input, output); };
    };
    EXPECT_LT(tokens.error(96, weights(w_in), weights(w_out)), 0x1p-8);
  }
}

TEST_P(Experts, WeightsOfFp8WithScalesForRowsOrBlocks) {
  const Tokens tokens(device(), bf16, 11, 80, 2);
  const Data w_in(device(), e4m3, {kExperts, 2 * 48, 80}, {}, 1), w_out(device(), e4m3, {kExperts, 80, 48}, {}, 1);
  for (const int block : {0, 32}) {
    const Data in_scale(device(), f32, block > 0 ? Index{kExperts, 3, 3} : Index{kExperts, 2 * 48, 1});
    const Data out_scale(device(), f32, block > 0 ? Index{kExperts, 3, 2} : Index{kExperts, 80, 1});
    experts(device(), tokens.y, tokens.x, w_in, w_out, tokens.chosen, tokens.shares,
            {.w_in_scale = in_scale, .w_out_scale = out_scale, .scale_block = block});
    const auto scaled = [side = std::max(block, 1)](const Data& weights, const Data& scale) -> Weight {
      return [&, side](std::int64_t expert, std::int64_t output, std::int64_t input) {
        return (weights.at({expert, output, input}) * scale.at({expert, output / side, input / side})).real();
      };
    };
    EXPECT_LT(tokens.error(48, scaled(w_in, in_scale), scaled(w_out, out_scale)), block > 0 ? 0x1p-4 : 0x1p-6);
  }
}

TEST_P(Experts, AGraphFollowsLaterChoicesAndAFrozenCallOtherSizes) {
  const Context context;
  const Context::Scope scope(context);
  Tokens tokens(device(), f16, 4, 40, 2);
  const Tokens others(device(), f16, 90, 40, 3);
  const Data w_in(device(), f16, {kExperts, 2 * 24, 40}, {}, 1), w_out(device(), f16, {kExperts, 40, 24}, {}, 1);
  const auto run = [&](const Stream& stream, const Tokens& some) {
    experts(stream, some.y, some.x, w_in, w_out, some.chosen, some.shares);
  };
  warm_up([&] { run(device(), tokens); });
  freeze();
  const Stream stream = Stream::create(device());
  const Graph graph(stream, [&] { run(stream, tokens); });
  std::ranges::fill(tokens.picks, 1);
  tokens.chosen.write(device(), tokens.picks.data(), tokens.picks.size() * sizeof(std::int32_t));
  graph.launch(device());
  EXPECT_LT(tokens.error(24, weight_of(w_in), weight_of(w_out)), 0x1p-9);
  run(device(), others);
  EXPECT_LT(others.error(24, weight_of(w_in), weight_of(w_out)), 0x1p-9);
}

TEST(ExpertMistakes, NameTheOperand) {
  const Device device = Device::named("interp");
  const Tokens tokens(device, f16, 4, 8, 2);
  const auto error_with = [&](const Dims& in, const Dims& out, const TensorView& chosen,
                              const ExpertOptions& options = {}) {
    return error_of([&] {
      experts(device, tokens.y, tokens.x, Tensor::zeros(device, f16, in), Tensor::zeros(device, f16, out), chosen,
              tokens.shares, options);
    });
  };
  EXPECT_THAT(error_with({2, 6, 9}, {2, 8, 3}, tokens.chosen), HasSubstr("'w_in' is [2, 6, 9]"));
  EXPECT_THAT(error_with({2, 6, 8}, {2, 8, 6}, tokens.chosen), HasSubstr("must be [2, 8, 3]"));
  EXPECT_THAT(error_with({2, 6, 8}, {2, 8, 3}, tokens.chosen.slice(0, 0, 3)), HasSubstr("'chosen'"));
  EXPECT_THAT(error_with({2, 6, 8}, {2, 8, 3}, tokens.chosen, {.scale_block = 128}), HasSubstr("'w_in' must be fp8"));
  EXPECT_THAT(error_with({2, 6, 8}, {2, 8, 3}, tokens.chosen, {.activation = "sillu"}), HasSubstr("sillu"));
}

}  // namespace
}  // namespace tw::test
