#include "gemm/matrices.hpp"

namespace tw::test {
namespace {

class GemmTypes : public OnEachDevice {};
TW_ON_EACH_DEVICE(GemmTypes);

/// Field `k` of a row of bytes.
double field_of(const Data& bytes, const Index& byte_at, std::int64_t k, int bits) {
  const int field = static_cast<int>(bytes.at(byte_at).real()) >> (k % (8 / bits) * bits) & ((1 << bits) - 1);
  const bool is_negative = bytes.view().dtype() == i8 && bits > 1 && field >> (bits - 1) != 0;
  return is_negative ? field - (1 << bits) : field;
}

double sum_over(std::int64_t depth, const std::function<double(std::int64_t)>& term) {
  double sum = 0;
  for (std::int64_t k = 0; k < depth; ++k) sum += term(k);
  return sum;
}

TEST_P(GemmTypes, IntegersStayExactPastTheBitsOfAFloat) {
  const Data a(device(), u8, {5, 1500}, {}, 255), b(device(), u8, {1500, 9}, {.by_columns = true}, 255);
  Data d(device(), i32, {5, 9});
  gemm(device(), d, a, b);
  expect_product(d, a, b);
}

TEST_P(GemmTypes, SignedMeetsUnsigned) {
  const Data a(device(), u8, {5, 40}, {}, 255), b(device(), i8, {40, 9}, {}, 127);
  Data d(device(), i32, {5, 9});
  gemm(device(), d, a, b);
  expect_product(d, a, b);
}

TEST_P(GemmTypes, BothKindsOfFp8WithScalesByRowAndColumn) {
  const Data a(device(), e4m3, {70, 144}), b(device(), e5m2, {144, 40}, {.by_columns = true});
  const Data by_row(device(), f32, {70, 1}), by_column(device(), f32, {40});
  Data d(device(), bf16, {70, 40});
  gemm(device(), d, a, b, {.a_scale = by_row, .b_scale = by_column});
  expect_result(d, [&](const Index& at) { return product_at(a, b, at) * by_row.at(at) * by_column.at(at); });
}

TEST_P(GemmTypes, ComplexWithEachConjugate) {
  for (const int which : {1, 2, 3}) {
    Data a(device(), cf32, {9, 13}), b(device(), cf32, {13, 7}), d(device(), cf32, {9, 7}, {.by_columns = which == 1});
    gemm(device(), d, a, b, {.alpha = {2, -1}, .conjugate_a = which != 2, .conjugate_b = which != 1});
    for (Data* factor : {which != 2 ? &a : nullptr, which != 1 ? &b : nullptr}) {
      if (factor == nullptr) continue;
      for_each_index(factor->view().shape(), [&](const Index& at) { factor->set(at, std::conj(factor->at(at))); });
    }
    expect_result(d, [&](const Index& at) { return Number(2, -1) * product_at(a, b, at); });
  }
}

TEST_P(GemmTypes, Nibbles) {
  const Data a(device(), i8, {20, 37}, {}, 127), b(device(), u8, {37, 11}, {}, 255);
  Data d(device(), i32, {20, 11});
  gemm(device(), d, a, b, {.a_packing = GemmPacking::Nibbles, .b_packing = GemmPacking::Nibbles});
  expect_result(d, [&](const Index& at) {
    return sum_over(74, [&](auto k) { return field_of(a, {at[0], k / 2}, k, 4) * field_of(b, {k / 2, at[1]}, k, 4); });
  });
}

TEST_P(GemmTypes, Bits) {
  const Data a(device(), u8, {20, 41}, {}, 255), b(device(), u8, {41, 11}, {.by_columns = true}, 255);
  for (const BitProduct kind : {BitProduct::And, BitProduct::Xor}) {
    Data d(device(), i32, {20, 11});
    gemm(device(), d, a, b,
         {.a_packing = GemmPacking::Bits, .b_packing = GemmPacking::Bits, .bit_product = kind, .split_k = 2});
    expect_result(d, [&](const Index& at) {
      return sum_over(8 * 41, [&](auto k) {
        const double x = field_of(a, {at[0], k / 8}, k, 1), y = field_of(b, {k / 8, at[1]}, k, 1);
        return kind == BitProduct::And ? x * y : std::abs(x - y);
      });
    });
  }
}

struct Weights {
  DType type;
  int bits;
  std::int64_t k;
  std::int64_t group;
  bool has_zero;
  bool by_columns;
};

void check_weights(Device device, const Weights& form) {
  const std::int64_t in_byte = 8 / form.bits, groups = cdiv(form.k, form.group);
  const Data x(device, bf16, {7, form.k});
  const Data w(device, form.type, {cdiv(form.k, in_byte), 72}, {form.by_columns}, form.type == u8 ? 255 : 127);
  Data scale(device, bf16, {groups, 72});
  const Data zero(device, u8, {groups, 72}, {}, 8);
  // A power of two keeps each weight exact.
  for_each_index({groups, 72}, [&](const Index& at) { scale.set(at, std::exp2(scale.at(at).real())); });
  scale.upload();
  Data d(device, f32, {7, 72});
  GemmOptions options{.b_scale = scale,
                      .b_zero = form.has_zero ? std::optional(zero.view()) : std::nullopt,
                      .b_group = form.group,
                      .b_packing = form.bits == 4 ? GemmPacking::Nibbles : GemmPacking::None};
  options.config = GemmPlan(device, d, x, w, options).config();
  options.config->repacks_b = false;
  options.config->tile = {16, 64, 128};
  EXPECT_EQ(GemmPlan(device, d, x, w, options).config().repacks_b, !form.by_columns);
  gemm(device, d, x, w, options);
  expect_result(d, [&](const Index& at) {
    return sum_over(form.k, [&](auto k) {
      const Index group = {k / form.group, at[1]};
      const double weight = field_of(w, {k / in_byte, at[1]}, k, form.bits) - form.has_zero * zero.at(group).real();
      return x.at({at[0], k}).real() * weight * scale.at(group).real();
    });
  });
}

TEST_P(GemmTypes, WeightsThatAreUnpackedInTheLoop) {
  check_weights(device(), {i8, 4, 512, 128, false, true});
  check_weights(device(), {u8, 4, 352, 32, true, true});
  check_weights(device(), {i8, 8, 400, 192, true, true});
}

TEST_P(GemmTypes, WeightsOfAnyLayout) { check_weights(device(), {i8, 4, 77, 10, true, false}); }

}  // namespace
}  // namespace tw::test
