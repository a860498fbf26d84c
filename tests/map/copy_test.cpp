#include "tilewright/copy.hpp"

#include <gmock/gmock.h>

#include <complex>
#include <numeric>

#include "helpers/errors.hpp"
#include "map/mirrored.hpp"
#include "support/dtype.hpp"

namespace tw::test {
namespace {

using testing::HasSubstr;

TEST(Layouts, GiveOffsetsStridesAndCapacities) {
  EXPECT_EQ(PackedVector::packed({9})({4}), 4);
  EXPECT_EQ(PitchLinear::packed({5, 3})({2, 1}), 7);
  EXPECT_EQ(PitchLinear(8).capacity({5, 3}), 24);
  EXPECT_EQ(RowMajor(10)({2, 3}), 23);
  EXPECT_EQ(ColumnMajor::packed({4, 7})({2, 3}), 14);
  EXPECT_EQ(ColumnMajor(6).capacity({4, 7}), 42);
  EXPECT_EQ(RowMajorInterleaved<4>::packed({6, 5})({5, 2}), 20 + 8 + 1);
  EXPECT_EQ(RowMajorInterleaved<4>::packed({6, 5}).capacity({6, 5}), 40);
  EXPECT_EQ(ColumnMajorInterleaved<2>::packed({3, 5})({1, 3}), 6 + 2 + 1);
  EXPECT_EQ(Strided<3>::packed({2, 3, 4}), Strided<3>(12, 4, 1));
  EXPECT_EQ(Strided<2>(1, 10).capacity({4, 3}), 30);
  EXPECT_EQ(NHWC::packed({2, 3, 4, 5})({1, 2, 3, 4}), 119);
  EXPECT_EQ(NCHW::packed({2, 3, 4, 5})({1, 0, 1, 2}), 60 + 24 + 1);
  EXPECT_EQ(NCxHWx<4>::packed({2, 3, 4, 5})({1, 1, 1, 4}), 96 + 48 + 16 + 4);
  EXPECT_EQ(NCxHWx<4>::packed({2, 3, 4, 5}).capacity({2, 3, 4, 5}), 192);
  static_assert(NHWC::packed({9, 1 << 12, 1 << 12, 1 << 12})({8, 0, 0, 1}) == (std::int64_t{1} << 39) + 1);
}

class Copy : public OnEachDevice {
 protected:
  /// From i32 to f32, and the padding must stay 0.
  template <class To, class From>
  void check(const Coord<To::kRank>& extent, const To& to_layout, const From& from_layout) {
    std::vector<int> values(from_layout.capacity(extent));
    std::iota(values.begin(), values.end(), 1);
    const Tensor memory = Tensor::from(device(), values);
    const LayoutTensor to(device(), f32, extent, to_layout);
    copy(device(), to, {device(), memory.data(), i32, extent, from_layout});

    std::vector<float> wanted(to_layout.capacity(extent));
    for_each_index(Dims(extent), [&](const Index& index) {
      Coord<To::kRank> at;
      std::ranges::copy(index, at.begin());
      wanted[to_layout(at)] = static_cast<float>(values[from_layout(at)]);
    });
    EXPECT_EQ(to.storage().to_vector<float>(), wanted) << typeid(To).name() << " from " << typeid(From).name();
  }

  template <class To, class From>
  void check_packed(const Coord<To::kRank>& extent) {
    check(extent, To::packed(extent), From::packed(extent));
  }
};
TW_ON_EACH_DEVICE(Copy);

TEST_P(Copy, ConvertsBetweenMatrixLayouts) {
  check({70, 131}, RowMajor(140), ColumnMajor(71));
  check({70, 131}, PitchLinear(72), Strided<2>(400, 3));
  check_packed<RowMajor, RowMajorInterleaved<4>>({10, 9});
  check_packed<ColumnMajorInterleaved<8>, RowMajorInterleaved<4>>({10, 19});
  check_packed<RowMajorInterleaved<8>, RowMajorInterleaved<2>>({23, 5});
  check_packed<RowMajorInterleaved<4>, RowMajorInterleaved<6>>({29, 5});
  check_packed<RowMajorInterleaved<4>, RowMajorInterleaved<6>>({5, 5});
  check_packed<RowMajorInterleaved<4>, ColumnMajor>({0, 5});
}

TEST_P(Copy, ConvertsBetweenImageLayouts) {
  check_packed<NCHW, NHWC>({2, 9, 11, 3});
  check_packed<NCxHWx<32>, NCHW>({2, 5, 7, 40});
  check_packed<NHWC, NCxHWx<4>>({2, 5, 7, 6});
}

TEST_P(Copy, ConvertsBetweenAllTypes) {
  // Each type is a source and a target once.
  for (std::size_t i = 0; i < kAllDTypes.size(); ++i) {
    Mirrored from(device(), kAllDTypes[i], {{67, 35}, {1, 67}});
    from.assign([](const Index& at) { return static_cast<double>((at[0] + 3 * at[1]) % 8); });
    Mirrored to(device(), kAllDTypes[(i + 7) % kAllDTypes.size()], {{67, 35}, {}, 1});
    copy(device(), to.view(), from.view());
    for_each_index({67, 35}, [&](const Index& at) { to.expect(at, from.at(at)); });
    EXPECT_TRUE(to.matches()) << describe(from.view());
  }
}

TEST_P(Copy, TransposesEachSizeOfElement) {
  for (const DType type : {u8, bf16, f32, f64}) {
    const Mirrored from(device(), type, {{2, 144, 160}, {144 * 160, 1, 144}}, 1);
    Mirrored to(device(), type, {{2, 144, 160}});
    copy(device(), to.view(), from.view());
    for_each_index({2, 144, 160}, [&](const Index& at) { to.expect(at, from.at(at)); });
    EXPECT_TRUE(to.matches());
  }
}

TEST_P(Copy, TakesComplexNumbers) {
  std::vector<float> parts(2 * 6 * 5 + 1);
  std::iota(parts.begin(), parts.end(), 0.F);
  const Tensor memory = Tensor::from(device(), parts);
  for (const auto& source : {std::pair{cf32, Dims{5, 1}}, {cf32, {1, 6}}, {f32, {1, 6}}}) {
    const DType type = source.first;
    const Dims strides = source.second;
    for (const DType target : {cf32, cf64}) {
      // A complex number need be aligned only as its parts are.
      const int first = target == cf32 && strides[0] == 1 ? 1 : 0;
      const Tensor to = Tensor::empty(device(), target, {6, 5});
      copy(device(), to, TensorView(device(), static_cast<float*>(memory.data()) + first, type, {6, 5}, strides));
      std::vector<double> wanted;
      for_each_index({6, 5}, [&](const Index& at) {
        const auto place = static_cast<double>(at[0] * strides[0] + at[1] * strides[1]);
        wanted.push_back(first + (type == f32 ? place : 2 * place));
        wanted.push_back(type == f32 ? 0 : wanted.back() + 1);
      });
      EXPECT_EQ(TensorView(device(), to.data(), real_type_of(target), {60}).to_vector<double>(), wanted);
    }
  }
}

TEST(CopyMistakes, AreNamed) {
  const Device device = Device::named("interp");
  const Tensor square = Tensor::zeros(device, f32, {4, 4});
  const LayoutView grouped(device, square.data(), f32, {4, 4}, RowMajorInterleaved<2>(8));
  EXPECT_THAT(error_of([&] { copy(device, square, grouped); }), HasSubstr("overlap"));
  EXPECT_THAT(error_of([&] {
                copy(device, Tensor::zeros(device, f32, {2, 4}), grouped);
              }),
              HasSubstr("'from' has the shape"));
  EXPECT_THAT(error_of([&] { copy(device, square, Tensor::zeros(device, cf32, {4, 4})); }), HasSubstr("imaginary"));
  EXPECT_THAT(error_of([&] { grouped.view(); }), HasSubstr("interleaved by 2"));
  EXPECT_THAT(error_of([&] {
                LayoutTensor(device, f32, {4, 9}, RowMajor(8));
              }),
              HasSubstr("do not fit the extent [4, 9]"));
}

}  // namespace
}  // namespace tw::test
