#include <cmath>

#include "triton/harness.hpp"

namespace tw::triton {
namespace {

class Memory : public OnDevice {};
TW_ON_EACH_DEVICE(Memory);

TEST_P(Memory, BlockPointersPadOnBothSides) {
  Floats x = counting(6, 1.0F), out(16), nans(4);
  run(R"(
@triton.jit
def k(x, out, nans, rows, columns):
    p = tl.make_block_ptr(x, (rows, columns), (columns, 1), (0, 0), (4, 4), order=(1, 0))
    tile = tl.load(p.advance((-1, -1)), boundary_check=(0, 1))
    tl.store(tl.make_block_ptr(out, (4, 4), (4, 1), (0, 0), (4, 4), (1, 0)), tile.to(p.dtype.element_ty))
    row = tl.make_block_ptr(x, (columns,), (1,), (1,), (4,), (0,))
    tl.store(nans + tl.arange(0, 4), tl.load(row, boundary_check=(0,), padding_option="nan"))
)",
      1, {x, out, nans, 2, 3});
  EXPECT_THAT(out, ElementsAre(0, 0, 0, 0, 0, 1, 2, 3, 0, 4, 5, 6, 0, 0, 0, 0));
  EXPECT_THAT(nans, ElementsAre(2, 3, testing::IsNan(), testing::IsNan()));
}

constexpr const char* kProducts = R"(
@triton.jit
def by_descriptors(a, b, c, K):
    m, n = tl.program_id(0) * a.block_shape[0], tl.program_id(1) * b.block_shape[0]
    total = tl.zeros(c.block_shape, tl.float32)
    for k in range(0, K, a.block_shape[1]):
        total = tl.dot(a.load([m, k]), b.load([n, k]).T, total)
    c.store([m, n], total)

@triton.jit
def making_descriptors(a, b, c, M, N, K):
    by_descriptors(tl.make_tensor_descriptor(a, [M, K], [K, 1], [64, 64]),
                   tl.make_tensor_descriptor(b, [N, K], [K, 1], [64, 64]),
                   tl.make_tensor_descriptor(c, [M, N], [N, 1], [64, 64]), K)

@triton.jit
def by_block_pointers(a, b, c, M, N, K):
    m, n = tl.program_id(0) * 64, tl.program_id(1) * 64
    left = tl.make_block_ptr(a, (M, K), (K, 1), (m, 0), (64, 64), (1, 0))
    right = tl.make_block_ptr(b, (K, N), (1, K), (0, n), (64, 64), (0, 1))
    total = tl.zeros((64, 64), tl.float32)
    for _ in range(tl.cdiv(K, 64)):
        total += tl.dot(tl.load(left, boundary_check=(0, 1)), tl.load(right, boundary_check=(0, 1)))
        left, right = tl.advance(left, (0, 64)), tl.advance(right, (64, 0))
    tl.store(tl.make_block_ptr(c, (M, N), (N, 1), (m, n), (64, 64), (1, 0)), total, boundary_check=(0, 1))
)";

TEST_P(Memory, DescriptorsAndBlockPointersFeedAProduct) {
  constexpr int kM = 80, kN = 72, kK = 136;
  const Distribution whole = Distribution::parse("uniform,min:-3,max:3,scale:0");
  const Tensor a = Tensor::filled(device(), f16, {kM, kK}, whole, 1),
               b = Tensor::filled(device(), f16, {kN, kK}, whole, 2);
  const std::vector<double> left = a.to_vector<double>(), right = b.to_vector<double>();
  Floats wanted(kM * kN);
  for (int i = 0; i < kM * kN; ++i) {
    for (int k = 0; k < kK; ++k) wanted[i] += static_cast<float>(left[i / kN * kK + k] * right[i % kN * kK + k]);
  }
  const Module module = module_of(kProducts);
  for (const std::string name : {"by_descriptors", "making_descriptors", "by_block_pointers"}) {
    const Tensor c = Tensor::zeros(device(), f32, {kM, kN});
    if (name == "by_descriptors") {
      module.kernel(name).launch(device(), {2, 2}, Arg::descriptor(a, {64, 64}), Arg::descriptor(b, {64, 64}),
                                 Arg::descriptor(c, {64, 64}), kK);
    } else {
      module.kernel(name).launch(device(), {2, 2}, a, b, c, kM, kN, kK);
    }
    EXPECT_EQ(c.to_vector<float>(), wanted) << name;
  }
}

TEST_P(Memory, DescriptorsGatherScatterAndAccumulate) {
  Ints x = counting<std::int32_t>(12), y(12);
  run(R"(
@triton.jit
def k(x, y):
    source = tl.make_tensor_descriptor(x, (3, 4), (4, 1), (1, 4))
    target = tl.make_tensor_descriptor(y, (3, 4), (4, 1), (1, 4))
    rows = tl.arange(0, 4)
    target.scatter(source.gather(2 - rows, 1), rows, 0)
    target.atomic_add([0, 2], tl.full((1, 4), 100, source.dtype))
)",
      1, {x, y});
  EXPECT_THAT(y, ElementsAre(9, 10, 111, 100, 5, 6, 7, 0, 1, 2, 3, 0));
}

TEST_P(Memory, AtomicsReturnTheOldValues) {
  Ints cells = {10, 10, 10, 12, 12, 12, 7, 7}, old(8);
  Floats tops = {-5, -5};
  run(R"(
@triton.jit
def k(cells, old, tops):
    results = (tl.atomic_add(cells, 5, sem="relaxed"), tl.atomic_min(cells + 1, -3), tl.atomic_max(cells + 2, 11),
               tl.atomic_and(cells + 3, 6), tl.atomic_or(cells + 4, 3, scope="sys"), (cells + 5).atomic_xor(5),
               tl.atomic_xchg(cells + 6, 1), tl.atomic_cas(cells + 7, 7, 2, sem="acquire"))
    for i in tl.static_range(8):
        tl.store(old + i, results[i])
    lanes = tl.arange(0, 4)
    tl.atomic_max(tops + lanes % 2, lanes - 2.5, mask=lanes < 3)
)",
      1, {cells, old, tops});
  EXPECT_THAT(cells, ElementsAre(15, -3, 11, 4, 15, 9, 1, 2));
  EXPECT_THAT(old, ElementsAre(10, 10, 10, 12, 12, 12, 7, 7));
  EXPECT_THAT(tops, ElementsAre(-0.5, -1.5));
}

TEST_P(Memory, MaskedLoadsGiveZeroAndStoresConvert) {
  Floats x = {1.75, -2.75, 3, 4};
  Ints out(12, 77);
  run(R"(
@triton.jit
def k(x, out, n):
    i = tl.arange(0, 4)
    tl.store(out + i, tl.load(x + i, mask=i < n, cache_modifier=".cg"))
    tl.store(out + 4 + i, tl.load(x, i >= n, other=9, eviction_policy="evict_last"))
    address = (x + 3).to(tl.int64)
    tl.store(i.to(tl.uint8) + out + 8, tl.load(address.to(tl.pointer_type(tl.float32)) - 1, volatile=True), i != 1)
)",
      1, {x, out, 2});
  EXPECT_THAT(out, ElementsAre(1, -2, 0, 0, 9, 9, 1, 1, 3, 77, 3, 3));
}

TEST_P(Memory, AFalseHintChangesNothing) {
  Ints x = counting<std::int32_t>(80), out(64);
  run(R"(
@triton.jit
def k(x, out, start):
    tl.assume(start > 100)
    i = tl.max_contiguous(tl.multiple_of(tl.multiple_of(start, 16) + tl.arange(0, 64), 64), 64)
    tl.store(out + tl.arange(0, 64), tl.load(x + i))
)",
      1, {x, out, 3});
  EXPECT_EQ(out, counting<std::int32_t>(64, 3));
}

}  // namespace
}  // namespace tw::triton
