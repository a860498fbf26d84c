#include <gmock/gmock.h>

#include "gemm/matrices.hpp"
#include "helpers/errors.hpp"

namespace tw::test {
namespace {

using testing::HasSubstr;

class GemmMistakes : public testing::Test {
 protected:
  Tensor zeros(DType type, const Dims& shape) const { return Tensor::zeros(device_, type, shape); }
  std::string error_for(const TensorView& d, const TensorView& a, const TensorView& b,
                        const GemmOptions& options = {}) const {
    return error_of([&] { gemm(device_, d, a, b, options); });
  }
  std::string error_for(const GemmOptions& options) const { return error_for(d_, a_, b_, options); }

  const Device device_ = Device::named("interp");
  const Tensor d_ = zeros(f16, {4, 6}), a_ = zeros(f16, {4, 8}), b_ = zeros(f16, {8, 6});
};

TEST_F(GemmMistakes, Shapes) {
  EXPECT_THAT(error_for(d_, zeros(f16, {8}), b_), HasSubstr("'a' has the shape [8], which is no matrix"));
  EXPECT_THAT(error_for(d_, a_, zeros(f16, {7, 6})), HasSubstr("'b' has the shape [7, 6], but needs 8 rows"));
  EXPECT_THAT(error_for(zeros(f16, {6, 4}), a_, b_), HasSubstr("'out' has the shape [6, 4], but must have [4, 6]"));
  EXPECT_THAT(error_for(d_, zeros(f16, {2, 4, 8}), zeros(f16, {3, 8, 6})),
              HasSubstr("'b' has the shape [3, 8, 6], whose batch"));
  EXPECT_THAT(error_for({.c = d_}), HasSubstr("'c' is given without 'beta'"));
  EXPECT_THAT(error_for({.beta = 1, .c = a_}), HasSubstr("'c' has the shape [4, 8]"));
  EXPECT_THAT(error_for({.epilogue = "acc + x", .inputs = {{"x", zeros(f16, {4})}}}),
              HasSubstr("'x' has the shape [4]"));
  EXPECT_THAT(error_for({.a_scale = zeros(f32, {6})}), HasSubstr("'a_scale' has the shape [6]"));
  EXPECT_THAT(error_for({.outputs = {{"acc", zeros(f32, {6})}}}), HasSubstr("'outputs[0]' has the shape [6]"));
  EXPECT_THAT(error_for({.group_sizes = zeros(i32, {2})}), HasSubstr("'b' [groups, k, n]"));
  EXPECT_THAT(error_for(d_, a_, zeros(i8, {8, 6}), {.b_scale = zeros(f16, {3, 6})}), HasSubstr("'b_scale' has 3 rows"));
}

TEST_F(GemmMistakes, Types) {
  EXPECT_THAT(error_for(d_, a_, zeros(bf16, {8, 6})), HasSubstr("'b' has the type bf16, but 'a' has f16"));
  EXPECT_THAT(error_for(zeros(cf32, {4, 6}), a_, b_), HasSubstr("'out' has the type cf32"));
  EXPECT_THAT(error_for({.alpha = {1, 1}}), HasSubstr("'alpha' is complex"));
  EXPECT_THAT(error_for({.b_packing = GemmPacking::Nibbles}), HasSubstr("'b' is packed"));
  EXPECT_THAT(error_for({.b_scale = zeros(f16, {2, 6})}), HasSubstr("are for a 'b' of bytes"));
}

TEST_F(GemmMistakes, Overlaps) {
  const Tensor square = zeros(f16, {8, 8}), other = zeros(f16, {8, 8});
  EXPECT_THAT(error_for(square, square, other), HasSubstr("'out' is written, and must not overlap 'a'"));
  EXPECT_THAT(error_for(square, other, square), HasSubstr("must not overlap 'b'"));
  const TensorView turned(device_, square.data(), f16, {8, 8}, {1, 8});
  EXPECT_THAT(error_for(square, other, other, {.beta = 1, .c = turned}), HasSubstr("must not overlap 'c'"));
  EXPECT_THAT(error_for({.outputs = {{"acc", d_}}}), HasSubstr("'outputs[0]' is written, and must not overlap 'out'"));
  EXPECT_THAT(error_for({device_, d_.data(), f16, {4, 6}, {0, 1}}, a_, b_),
              HasSubstr("its elements may overlap each other"));
}

TEST_F(GemmMistakes, Options) {
  EXPECT_THAT(error_for({.beta = 2}), HasSubstr("'c' is missing"));
  EXPECT_THAT(error_for({.epilogue = "acc + bias"}), HasSubstr("bias"));
  EXPECT_THAT(error_for({.inputs = {{"acc", 1}}}), HasSubstr("an input is called 'acc'"));
  EXPECT_THAT(error_for({.outputs = {{"acc", zeros(f32, {}), Reduction::ArgMax}}}),
              HasSubstr("the reduction 'argmax'"));
  EXPECT_THAT(error_for({.split_k = -1}), HasSubstr("'split_k' is -1"));
  EXPECT_THAT(error_for({.config = GemmConfig{{64, 0, 64}}}), HasSubstr("'config' is 64x0x64"));
}

}  // namespace
}  // namespace tw::test
