#include "gemm/matrices.hpp"

namespace tw::test {
namespace {

class GemmGroups : public OnEachDevice {};
TW_ON_EACH_DEVICE(GemmGroups);

TensorView as_table(const Tensor& values, std::int64_t columns) {
  return {values.device(), values.data(), values.dtype(), {values.size() / columns, columns}};
}

Tensor addresses_of(const std::vector<Data>& matrices) {
  std::vector<std::uint64_t> addresses;
  for (const Data& matrix : matrices) addresses.push_back(reinterpret_cast<std::uintptr_t>(matrix.view().data()));
  return Tensor::from(matrices.front().view().device(), addresses);
}

TEST_P(GemmGroups, EachMatrixOfBTakesTheNextRows) {
  // A negative size counts as none, and the last five rows belong to no group.
  const std::vector<std::int32_t> sizes = {0, 70, 1, -4, 33, 0};
  const Data a(device(), bf16, {109, 72}), b(device(), bf16, {6, 72, 80}, {.by_columns = true}),
      bias(device(), f32, {6, 1, 80});
  Data d(device(), bf16, {109, 80});
  const Tensor on_device = Tensor::from(device(), sizes);
  gemm(device(), d, a, b, {.epilogue = "acc + bias", .inputs = {{"bias", bias.view()}}, .group_sizes = on_device});
  expect_result(d, [&](const Index& at) {
    const Index in_group = {at[0] < 70 ? 1 : (at[0] < 71 ? 2 : 4), at[0], at[1]};
    return at[0] < 104 ? product_at(a, b, in_group) + bias.at(in_group) : d.at(at);
  });
}

TEST_P(GemmGroups, ManyGroupsInLargeTilesEndWithTheRows) {
  // The last group but one is cut short.
  std::vector<std::int64_t> sizes(300);
  sizes[2] = 170;
  sizes[140] = 3;
  sizes[298] = sizes[299] = std::int64_t{1} << 40;
  for (const auto& [tile, n] : {std::pair(GemmTile{128, 128, 64}, 144), {{80, 128, 64}, 16}}) {
    const Data a(device(), bf16, {180, 72}), b(device(), bf16, {1, 72, n}, {.by_columns = true}),
        bias(device(), f32, {300, 1, 1});
    Data d(device(), f32, {180, n});
    gemm(device(), d, a, b.view().broadcast({300, 72, n}),
         {.epilogue = "acc + bias",
          .inputs = {{"bias", bias.view()}},
          .group_sizes = Tensor::from(device(), sizes),
          .config = GemmConfig{tile}});
    expect_result(d, [&](const Index& at) {
      return product_at(a, b, {0, at[0], at[1]}) + bias.at({at[0] < 170 ? 2 : (at[0] < 173 ? 140 : 298), 0, 0});
    });
  }
}

TEST_P(GemmGroups, FewGroupsSplitK) {
  const Data a(device(), f16, {9, 1100}), b(device(), f16, {3, 1100, 32}, {.by_columns = true, .padding = 4});
  const Tensor sizes = Tensor::from(device(), std::vector<std::int32_t>{4, 0, 5});
  for (const bool gated : {false, true}) {
    Data d(device(), f32, {9, gated ? 16 : 32});
    const GemmPlan plan(device(), d, a, b,
                        {.epilogue = gated ? "gate - up" : "", .gated = gated, .group_sizes = sizes, .split_k = 3});
    EXPECT_EQ(plan.config().split_k, 3);
    plan.launch(device());
    expect_result(d, [&](const Index& at) {
      const std::int64_t group = at[0] < 4 ? 0 : 2;
      return product_at(a, b, {group, at[0], at[1]}) - (gated ? product_at(a, b, {group, at[0], 16 + at[1]}) : 0);
    });
  }
}

TEST_P(GemmGroups, AReductionCrossesOneGroupOrAll) {
  const std::vector<std::int32_t> sizes = {3, 0, 140, 1, 2, 30};
  const Data a(device(), f16, {180, 40}), b(device(), f16, {6, 40, 72});
  Data d(device(), f32, {180, 72}), by_group(device(), f32, {6, 1, 72}), by_column(device(), f32, {72}),
      by_row(device(), f32, {180, 1}), peaks(device(), f32, {6, 1, 1});
  const Tensor on_device = Tensor::from(device(), sizes);
  gemm(device(), d, a, b,
       {.outputs = {{"acc + 1", by_group, Reduction::Sum},
                    {"acc + 1", by_column, Reduction::Sum},
                    {"acc + 1", by_row, Reduction::Sum},
                    {"acc - 500", peaks, Reduction::Max}},
        .group_sizes = on_device});
  for_each_index({6, 180, 72}, [&](const Index& at) {
    for (Data* sums : {&by_group, &by_column, &by_row}) sums->set(at, 0);
    peaks.set(at, -INFINITY);
  });
  std::int64_t first = 0;
  for (std::int64_t group = 0; group < 6; first += sizes[group++]) {
    for_each_index({sizes[group], 72}, [&](const Index& within) {
      const Index at = {group, first + within[0], within[1]};
      const double product = product_at(a, b, at).real();
      for (Data* sums : {&by_group, &by_column, &by_row}) sums->set(at, sums->at(at) + product + 1.0);
      peaks.set(at, std::max(peaks.at(at).real(), product - 500));
    });
  }
  for (const Data* output : {&by_group, &by_column, &by_row, &peaks}) output->expect_uploaded();
}

TEST_P(GemmGroups, ArraysOfAddresses) {
  for (const DType type : {f16, cf32}) {
    std::vector<Data> a, b, d;
    for (const int i : {0, 1, 2}) {
      a.emplace_back(device(), type, Index{33, 40}, Placement{.offset = i});
      b.emplace_back(device(), type, Index{40, 24}, Placement{.offset = 2 * i});
      d.emplace_back(device(), type, Index{33, 24}, Placement{.offset = 3 * i});
    }
    const Tensor as = addresses_of(a), bs = addresses_of(b), ds = addresses_of(d);
    Data totals(device(), type == f16 ? f32 : type, {3, 1, 1});
    gemm(device(), d[0], a[0], b[0],
         {.beta = 2, .c = d[0], .outputs = {{"acc", totals, Reduction::Sum}}, .arrays = GemmArrays{ds, as, bs, ds}});
    for (const int i : {0, 1, 2}) {
      expect_result(d[i], [&](const Index& at) { return product_at(a[i], b[i], at) + 2.0 * d[i].at(at); });
      Number total;
      for_each_index({33, 24}, [&](const Index& at) { total += d[i].at(at); });
      totals.set({i, 0, 0}, total);
    }
    totals.expect_uploaded();
  }
}

TEST_P(GemmGroups, EachProductHasItsOwnSizesAndPitches) {
  const std::vector<std::int32_t> sizes = {70, 16, 40, 0, 8, 8, 9, 136, 72, 20, 24, 0};
  std::vector<Data> a, b, d;
  std::vector<std::int64_t> pitches;
  for (std::size_t i = 0; i < sizes.size(); i += 3) {
    const std::int64_t m = sizes[i], n = sizes[i + 1], k = sizes[i + 2];
    a.emplace_back(device(), bf16, Index{m, k});
    b.emplace_back(device(), bf16, Index{k, n}, Placement{.by_columns = true, .padding = 8});
    d.emplace_back(device(), f32, Index{m, n});
    pitches.insert(pitches.end(), {k, k + 8, 0, n});
  }
  const Tensor as = addresses_of(a), bs = addresses_of(b), ds = addresses_of(d);
  const Tensor size_table = Tensor::from(device(), sizes), pitch_table = Tensor::from(device(), pitches);
  GemmOptions options{.arrays = GemmArrays{ds, as, bs, {}, as_table(size_table, 3), as_table(pitch_table, 4), 16}};
  const TensorView most_d(device(), nullptr, f32, {70, 136}), most_a(device(), nullptr, bf16, {70, 72});
  const TensorView most_b(device(), nullptr, bf16, {72, 136}, {1, 72});
  for (const bool repacks : {false, true}) {
    for (const Data& output : d) output.upload();
    options.config = GemmPlan(device(), most_d, most_a, most_b, options).config();
    options.config->repacks_a = options.config->repacks_b = repacks;
    gemm(device(), most_d, most_a, most_b, options);
    for (std::size_t i = 0; i < d.size(); ++i) {
      Data expected = d[i];
      expect_product(expected, a[i], b[i]);
    }
  }
}

}  // namespace
}  // namespace tw::test
