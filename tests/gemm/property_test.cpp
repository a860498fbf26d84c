// Random products. TILEWRIGHT_GEMM_SEEDS says how many each test draws.
#include <fmt/ranges.h>

#include "gemm/matrices.hpp"
#include "helpers/errors.hpp"
#include "support/dtype.hpp"

namespace tw::test {
namespace {

class Draw {
 public:
  Draw(Device device, int seed) : device_(device), random_(seed) {}

  int below(int limit) { return static_cast<int>(random_() % limit); }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(static_cast<int>(choices.size()))];
  }

  std::int64_t side() {
    const int most = device_.kind() == Device::Kind::Cuda ? 700 : 90;
    return pick({below(3), 1 + below(20), 16 * (1 + below(most / 16)), 1 + below(most), 1 + below(most)});
  }

  Data data(DType type, const Index& shape) {
    const Placement placement{below(2) == 0, pick({0, 0, 0, 1, 8}), pick({0, 0, 0, 1, 4}),
                              pick({1, 1, 1, 1, 1, 2, -1})};
    story_ += fmt::format("{} {} ({}, {}, {}, {}); ", name_of(type), fmt::join(shape, "x"), placement.by_columns,
                          placement.padding, placement.offset, placement.step);
    return {device_, type, shape, placement, 2};
  }

  /// The shape with some axes of one element, and perhaps without its first.
  Index broadcast(Index shape, int kept) {
    for (std::size_t axis = 0; axis + kept < shape.size(); ++axis) shape[axis] = below(3) == 0 ? 1 : shape[axis];
    while (std::ssize(shape) > kept && shape.front() == 1 && below(2) == 0) shape.erase(shape.begin());
    return shape;
  }

  const std::string& story() const { return story_; }

 private:
  Device device_;
  std::mt19937 random_;
  std::string story_;
};

Index with_sides(Index batch, std::int64_t rows, std::int64_t columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

void check_random_product(Device device, int seed) {
  Draw draw(device, seed);
  const DType type = draw.pick({f16, bf16, bf16, f32, f32, f64, i8, u8, e4m3, e5m2, cf32, cf64});
  const DType out = is_complex(type) ? type : draw.pick({gemm_result_type(type, type), f32, bf16, i8});
  const auto batch = draw.pick<Index>({{}, {}, {}, {3}, {2, 2}, {2, 1, 2, 2}});
  const std::int64_t shrink = batch.size() > 1 ? 3 : 1;
  const std::int64_t m = cdiv(draw.side(), shrink), n = cdiv(draw.side(), shrink),
                     k = draw.side() * draw.pick({1, 1, 4});
  const bool a_is_whole = draw.below(2) == 0;
  const Index a_shape = with_sides(batch, m, k), b_shape = with_sides(batch, k, n), shape = with_sides(batch, m, n);
  const Data a = draw.data(type, a_is_whole ? a_shape : draw.broadcast(a_shape, 2));
  const Data b = draw.data(type, a_is_whole ? draw.broadcast(b_shape, 2) : b_shape);
  Data d = draw.data(out, shape);
  const Data c = draw.below(2) == 0 ? d : draw.data(out, draw.broadcast(shape, 0));
  const Data x = draw.data(draw.pick({f32, f16, i8}), draw.broadcast(shape, 0));

  const double imaginary = is_complex(type) ? draw.below(2) : 0;
  const Number alpha(draw.pick({1.0, 1.0, -2.0, 0.5}), imaginary), beta(draw.pick({0, 0, 1, -3}), -imaginary);
  GemmOptions options{.alpha = {alpha.real(), alpha.imag()}, .beta = {beta.real(), beta.imag()}, .c = c.view()};
  const bool has_epilogue = !is_complex(type) && draw.below(2) == 0;
  if (has_epilogue) {
    options.epilogue = "relu(acc + x) - shift";
    options.inputs = {{"x", x.view()}, {"shift", 2}};
  }
  options.allow_tf32 = draw.below(2) == 0;
  options.split_k = draw.pick({0, 0, 0, 2, 5});
  options.split_k_mode = draw.pick({SplitKMode::Parallel, SplitKMode::Serial});
  const std::vector<GemmConfig> candidates = GemmPlan(device, d, a, b, options).candidates();
  if (draw.below(2) == 0) options.config = candidates[draw.below(std::min<int>(12, std::ssize(candidates)))];

  const GemmPlan plan(device, d, a, b, options);
  SCOPED_TRACE(fmt::format("seed {}: {}{}", seed, draw.story(), plan.config().to_string()));
  ASSERT_EQ(error_of([&] { plan.prepare(); }), "no error");
  plan.launch(device);
  expect_result(d, [&](const Index& at) {
    const Number acc = alpha * product_at(a, b, at) + beta * c.at(at);
    return has_epilogue ? std::max(0.0, (acc + x.at(at)).real()) - 2 : acc;
  });
}

class RandomProducts : public OnEachDevice {
 protected:
  static void check_share(int share) {
    const char* wanted = std::getenv("TILEWRIGHT_GEMM_SEEDS");
    const int seeds = wanted != nullptr ? std::atoi(wanted) : (device().kind() == Device::Kind::Cpu ? 2 : 6);
    for (int i = 0; i < seeds; ++i) check_random_product(device(), 4 * i + share);
  }
};
TW_ON_EACH_DEVICE(RandomProducts);

TEST_P(RandomProducts, First) { check_share(0); }
TEST_P(RandomProducts, Second) { check_share(1); }
TEST_P(RandomProducts, Third) { check_share(2); }
TEST_P(RandomProducts, Fourth) { check_share(3); }

}  // namespace
}  // namespace tw::test
