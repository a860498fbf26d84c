#include "tilewright/block_sparse.hpp"

#include <gmock/gmock.h>

#include <cmath>

#include "helpers/devices.hpp"
#include "helpers/errors.hpp"
#include "network/tensors.hpp"

namespace tw {
namespace {

using test::Tensor4;
using testing::HasSubstr;

// Sums of these are exact in any order, and small enough for f16.
const Distribution kWhole = Distribution::uniform(-1, 1, 0);
constexpr test::Order kTransposed = {0, 1, 3, 2};

/// Two heads of 2 x 6 blocks. One row has more blocks than a run, and one row and one column have none.
constexpr std::int64_t kHeads = 2, kRows = 2, kColumns = 6;
const std::vector<std::uint8_t> kKept = {1, 1, 1, 0, 1, 1, 0, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 0, 0};
constexpr std::int64_t kBlocks = 9;

/// An element of a sparse tensor of one batch.
struct Element {
  std::int64_t head, row, column;
  std::array<std::int64_t, 3> stored;
};

std::vector<Element> elements_of(std::int64_t block) {
  std::vector<Element> elements;
  for (std::int64_t at = 0, number = 0; at < std::ssize(kKept); number += kKept[at++]) {
    for (std::int64_t i = 0; kKept[at] != 0 && i < block * block; ++i) {
      elements.push_back({at / kColumns / kRows,
                          at / kColumns % kRows * block + i / block,
                          at % kColumns * block + i % block,
                          {number, i / block, i % block}});
    }
  }
  return elements;
}

BlockLayout layout_on(Device device, std::int64_t block) {
  const Dims shape = {kHeads, kRows, kColumns};
  return {Tensor::from(device, block_table(kKept, shape, block)), shape, block};
}

void check_products(Device device, DType type, std::int64_t block, std::int64_t side, const test::Order& order) {
  const BlockLayout layout = layout_on(device, block);
  const std::int64_t rows = kRows * block, columns = kColumns * block;
  std::uint64_t seed = 0;
  const auto tensor = [&](const Dims& shape) { return Tensor4(device, type, shape, kWhole, ++seed, order); };
  const Tensor4 sparse = tensor({1, kBlocks, block, block});
  const Tensor4 of_rows = tensor({1, kHeads, rows, side}), of_columns = tensor({1, kHeads, columns, side});
  std::vector<double> product(kHeads * rows * side), transposed(kHeads * columns * side), sampled;
  for (const auto& [head, row, column, stored] : elements_of(block)) {
    const double value = sparse(0, stored[0], stored[1], stored[2]);
    double& sum = sampled.emplace_back();
    for (std::int64_t i = 0; i < side; ++i) {
      const double left = of_rows(0, head, row, i), right = of_columns(0, head, column, i);
      product[(head * rows + row) * side + i] += value * right;
      transposed[(head * columns + column) * side + i] += value * left;
      sum += left * right;
    }
  }
  Tensor4 first = tensor(of_rows.view().shape()), second = tensor(of_columns.view().shape());
  Tensor4 third = tensor(sparse.view().shape());
  block_sparse_matmul(device, first.view(), sparse.view(), of_columns.view(), layout);
  block_sparse_matmul(device, second.view(), sparse.view(), of_rows.view(), layout, true);
  block_sampled_matmul(device, third.view(), of_rows.view(), of_columns.view().transpose(), layout);
  EXPECT_TRUE(first.fetch() == product);
  EXPECT_TRUE(second.fetch() == transposed);
  EXPECT_TRUE(third.fetch() == sampled);
}

class BlockSparse : public test::OnEachDevice {};
TW_ON_EACH_DEVICE(BlockSparse);

TEST_P(BlockSparse, Products) {
  check_products(device(), f16, 64, 136, {0, 1, 2, 3});
  if (device().kind() == Device::Kind::Cpu) return;
  check_products(device(), f16, 16, 40, kTransposed);
  check_products(device(), f32, 70, 5, {0, 1, 2, 3});
}

TEST_P(BlockSparse, SoftmaxAndItsGradient) {
  constexpr std::int64_t kBlock = 56;
  const BlockLayout layout = layout_on(device(), kBlock);
  const Distribution normal = Distribution::gaussian(0, 1);
  const Dims shape = {1, kBlocks, kBlock, kBlock};
  const Tensor4 x(device(), f32, shape, normal, 1), dy(device(), f32, shape, normal, 2);
  const Tensor4 bias(device(), f16, {1, kHeads, 1, kColumns * kBlock}, normal, 3);
  const Tensor4 mask(device(), i8, {1, 1, kRows * kBlock, kColumns * kBlock}, kWhole, 4);
  const std::vector<Element> elements = elements_of(kBlock);
  const auto row_of = [](const Element& element) { return element.head * kRows * kBlock + element.row; };
  const auto at = [](const Tensor4& tensor, const Element& element) {
    return tensor(0, element.stored[0], element.stored[1], element.stored[2]);
  };
  const auto power = [&](const Element& e) {
    return mask(0, 0, e.row, e.column) == 0 ? 0 : std::exp(0.5 * at(x, e) + bias(0, e.head, 0, e.column));
  };
  std::vector<double> totals(kHeads * kRows * kBlock), products(totals.size()), wanted, wanted_slopes;
  for (const Element& element : elements) {
    totals[row_of(element)] += power(element);
    products[row_of(element)] += power(element) * at(dy, element);
  }
  for (const Element& element : elements) {
    const double total = totals[row_of(element)];
    wanted.push_back(power(element) / total);
    wanted_slopes.push_back(0.5 * wanted.back() * (at(dy, element) - products[row_of(element)] / total));
  }

  Tensor4 y(device(), f32, shape, normal, 5), dx(device(), f32, shape, normal, 6, kTransposed);
  block_sparse_softmax(device(), y.view(), x.view(), layout,
                       {0.5, {BlockSoftmaxTerm{bias.view()}, std::nullopt, BlockSoftmaxTerm{mask.view(), true}}});
  block_sparse_softmax_backward(device(), dx.view(), dy.view(), y.view(), layout, 0.5);
  EXPECT_LT(test::relative_error(y.fetch(), wanted), 2e-6);
  EXPECT_LT(test::relative_error(dx.fetch(), wanted_slopes), 2e-6);
}

/// In checked mode any access outside a tensor fails this too.
TEST_P(BlockSparse, AWrongTableIsClamped) {
  if (device().kind() == Device::Kind::Cpu) GTEST_SKIP() << "the C compiler is slow";
  const BlockLayout layout = layout_on(device(), 16);
  fill(device(), layout.table, Distribution::uniform(-20, 40, 0), 1);
  const Tensor sparse = Tensor::zeros(device(), f16, {1, kBlocks, 16, 16});
  const Tensor of_rows = Tensor::filled(device(), f16, {1, kHeads, kRows * 16, 8}, kWhole, 2);
  const Tensor of_columns = Tensor::filled(device(), f16, {1, kHeads, kColumns * 16, 8}, kWhole, 3);
  block_sparse_matmul(device(), of_rows, sparse, of_columns, layout);
  block_sparse_matmul(device(), of_columns, sparse, of_rows, layout, true);
  EXPECT_THAT(of_rows.to_vector<double>(), testing::Each(0));
  EXPECT_THAT(of_columns.to_vector<double>(), testing::Each(0));
}

TEST(BlockSparseErrors, NameTheOperand) {
  const Device cpu = Device::cpu();
  const BlockLayout layout = layout_on(cpu, 4);
  const Tensor sparse = Tensor::empty(cpu, f32, {1, kBlocks, 4, 4}), out = Tensor::empty(cpu, f32, {1, kHeads, 8, 3});
  const Tensor dense = Tensor::empty(cpu, f32, {1, kHeads, 24, 3});
  const auto error = [&](const TensorView& left, const TensorView& right, const BlockLayout& own) {
    return test::error_of([&] { block_sparse_matmul(cpu, out, left, right, own); });
  };
  EXPECT_THAT(error(sparse.slice(1, 0, 8), dense, layout), HasSubstr("'sparse' has the shape [1, 8, 4, 4]"));
  EXPECT_THAT(error(sparse, dense.slice(2, 0, 20), layout), HasSubstr("'dense' has the shape [1, 2, 20, 3]"));
  EXPECT_THAT(error(sparse, dense, {layout.table, {2, 3, 6}, 4}), HasSubstr("'table' is not"));
  EXPECT_THAT(error(sparse, dense, {layout.table, layout.shape, 0}), HasSubstr("'block' is 0"));
  EXPECT_THAT(test::error_of([&] { block_table(kKept, {1, 2, 6}, 4); }), HasSubstr("'kept' has 24 elements"));
  EXPECT_THAT(test::error_of([&] { block_sparse_softmax(cpu, sparse, sparse, layout); }), HasSubstr("overlap"));
}

}  // namespace
}  // namespace tw
