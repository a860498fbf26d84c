// Checked mode: accesses outside their tensors.
#include <gmock/gmock.h>

#include "helpers/devices.hpp"
#include "helpers/errors.hpp"
#include "helpers/sandbox.hpp"

namespace tw::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

using Ints = std::vector<int>;

class Checked : public OnEachDevice {
 protected:
  static Kernel checked(const std::string& source, const std::string& path = "kernel.tc") {
    return Module::parse(source, {}, path).kernel({}, {.checked = true});
  }

  static Kernel triton(const std::string& source) {
    return checked("import triton, triton.language as tl\n@triton.jit\n" + source, "kernel.py");
  }

  template <class... Args>
  static std::string report_of(const Kernel& kernel, const Grid& grid, const Args&... args) {
    return error_of([&] {
      kernel.launch(device(), grid, args...);
      device().synchronize();
    });
  }

  /// Part of `memory_`, so that a stray access would land in its neighbours.
  TensorView part(int first, const Dims& shape, const Dims& strides = {1}) const {
    return {device(), static_cast<int*>(memory_->data()) + first, i32, shape, strides};
  }

  Ints contents(int first, int size) const {
    const Ints all = memory_->to_vector<int>();
    return {all.begin() + first, all.begin() + first + size};
  }

  void SetUp() override {
    OnEachDevice::SetUp();
    if (!IsSkipped()) memory_ = Tensor::from(device(), Ints(1024, 7));
  }

 private:
  std::optional<Tensor> memory_;
};
TW_ON_EACH_DEVICE(Checked);

TEST_P(Checked, AMaskPastTheRangeOfAnIntStillBoundsItsAccess) {
  constexpr std::int64_t kFirst = 3'000'000'000;
  const Kernel kernel = checked(R"(__global__ void k(int* x, int half_way, long first, long end) {
    int i[8] = half_way * 2 + 0 ... 8;
    *?(i < end)(x + (i - first)) = 1;
  })");
  EXPECT_EQ(report_of(kernel, 1, part(0, {3}), kFirst / 2, kFirst, kFirst + 3), "no error");
  EXPECT_THAT(contents(0, 4), ElementsAre(1, 1, 1, 7));
}

TEST_P(Checked, ALoadIsReportedWithItsLineArgumentIndexExtentAndProgram) {
  const Kernel kernel = checked(R"(__global__ void k(int* out, int* samples) {
  int i[4] = 0 ... 4;
  out[4 * get_program_id(1) + i] = samples[211 * i * get_program_id(1)];
})");
  EXPECT_THAT(
      report_of(kernel, {1, 2}, part(0, {8}), part(100, {577})),
      AllOf(HasSubstr("kernel.tc:3:"), HasSubstr("error: load out of bounds in program (0, 1, 0) of 'k' at "
                                                 "element (3): index 633 of 'samples', which has 577 elements\n")));
  EXPECT_THAT(contents(4, 4), ElementsAre(7, 7, 7, 0));
  EXPECT_EQ(report_of(kernel, {1, 2}, part(0, {8}), part(100, {634})), "no error");
}

TEST_P(Checked, StoresAndAtomicsOutsideAreNotMade) {
  const Kernel store = checked("__global__ void k(int* x) { x[reshape(0 ... 6, 2, 3) - 1] = 1; }");
  EXPECT_THAT(report_of(store, 1, part(8, {4})), HasSubstr("store out of bounds in program (0, 0, 0) of 'k' at element "
                                                           "(0, 0): index -1 of 'x', which has 4 elements"));
  EXPECT_THAT(contents(7, 6), ElementsAre(7, 1, 1, 1, 1, 7));
  const Kernel atomic = checked("__global__ void k(int* x) { atomic_add(x + get_program_id(0), 2); }");
  EXPECT_THAT(report_of(atomic, 2, part(20, {1})),
              HasSubstr("atomic out of bounds in program (1, 0, 0) of 'k': index 1"));
  EXPECT_THAT(contents(20, 2), ElementsAre(9, 7));
}

TEST_P(Checked, WhatAMaskOrABranchLeavesOutIsNotReported) {
  const Kernel kernel = checked(R"(__global__ void k(int* x, int* unused, int n) {
    int i[64] = 0 ... 64;
    *?(i < n)(x + i) = i < n ? x[i] + 1 : 0;
    if (n > 100) *unused = 1;
  })");
  EXPECT_EQ(report_of(kernel, 1, part(0, {37}), nullptr, 37), "no error");
  EXPECT_THAT(contents(0, 37), Each(8));
  EXPECT_THAT(report_of(kernel, 1, part(0, {64}), nullptr, 101),
              HasSubstr("'unused', which is null or has 0 elements"));
}

TEST_P(Checked, APointerKeepsItsArgumentThroughChoicesAndLoops) {
  // The tensors are neighbours, so to run off the first is to land in the second.
  const Kernel chosen = checked(R"(__global__ void k(int* a, int* b, int n) {
    int i[8] = 0 ... 8;
    int* p[8] = i % 2 == 0 ? a : b;
    *(p + n) = 1;
  })");
  EXPECT_THAT(report_of(chosen, 1, part(0, {4}), part(4, {9}), 5), HasSubstr("index 5 of 'a', which has 4"));
  EXPECT_THAT(report_of(chosen, 1, part(4, {9}), part(0, {4}), 5), HasSubstr("(1): index 5 of 'b', which has 4"));
  EXPECT_THAT(contents(4, 6), ElementsAre(7, 7, 7, 7, 7, 1));

  const Kernel swapped = checked(R"(__global__ void k(int* a, int* b, int* c, int n) {
    for (int i = 0; i < n; ++i) { int* first = a; a = b; b = c; c = first + 1; }
    *a = 2;
  })");
  EXPECT_EQ(report_of(swapped, 1, part(20, {2}), part(22, {1}), part(23, {2}), 5), "no error");
  EXPECT_THAT(report_of(swapped, 1, part(20, {2}), part(22, {1}), part(23, {2}), 4), HasSubstr("index 1 of 'b'"));
  EXPECT_THAT(contents(20, 5), ElementsAre(7, 7, 7, 7, 2));
}

TEST_P(Checked, APointerKeepsItsArgumentThroughCasts) {
  const Kernel wide = checked("__global__ void k(int* x) { ((long*)x)[0 ... 2] = 0; }");
  EXPECT_THAT(report_of(wide, 1, part(0, {3})), HasSubstr("8 bytes at index 2 of 'x', which has 3 elements"));
  EXPECT_THAT(contents(0, 4), ElementsAre(0, 0, 7, 7));
  const Kernel number = checked("__global__ void k(int* x, int n) { *(char*)(n + ((long)x & -4L)) = 0; }");
  EXPECT_EQ(report_of(number, 1, part(8, {3}), 11), "no error");
  EXPECT_THAT(report_of(number, 1, part(8, {3}), 13), HasSubstr("1 byte at byte 13 of 'x'"));
}

TEST_P(Checked, AViewReachesFromItsLowestElementToItsHighest) {
  const Kernel kernel = checked("__global__ void k(int* x, long i) { x[i] = 0; }");
  const TensorView reversed = part(19, {10}, {-2});
  EXPECT_EQ(report_of(kernel, 1, reversed, -18), "no error");
  EXPECT_THAT(report_of(kernel, 1, reversed, 1),
              HasSubstr("index 1 of 'x', which has 19 elements, from index -18 to 0"));
  EXPECT_EQ(report_of(kernel, 1, Arg(part(0, {8}), 5), -5), "no error");
  EXPECT_THAT(report_of(kernel, 1, Arg(part(0, {8}), 5), 3), HasSubstr("from index -5 to 2"));
  EXPECT_THAT(report_of(kernel, 1, part(0, {8}), std::int64_t{1} << 40), HasSubstr("index 1099511627776 of 'x'"));
}

TEST_P(Checked, PointersWithNoExtentAreOnlyKeptFromNull) {
  int* const raw = static_cast<int*>(part(0, {1}).data());
  const Kernel direct = checked("__global__ void k(int* x, long i) { x[i] = 0; }");
  EXPECT_EQ(report_of(direct, 1, raw, 900), "no error");
  EXPECT_THAT(report_of(direct, 1, raw, 2 - reinterpret_cast<std::int64_t>(raw) / 4),
              HasSubstr("of 'x', a raw pointer, is the address 0x8\n"));

  const Kernel loaded = checked("__global__ void k(int** table) { table[get_program_id(0)][3] = 1; }");
  const Tensor table = Tensor::from(device(), std::vector<std::uint64_t>{reinterpret_cast<std::uint64_t>(raw), 0});
  EXPECT_THAT(report_of(loaded, 2, table),
              HasSubstr("program (1, 0, 0) of 'k': the address 0xc, from a pointer that is"));
  EXPECT_THAT(contents(3, 1), ElementsAre(1));
}

TEST_P(Checked, BlockPointersAndDescriptorsAreCheckedAgainstTheirTensors) {
  const Kernel block = triton(R"(def k(x, rows):
    p = tl.make_block_ptr(x, (rows, 8), (8, 1), (0, 0), (4, 8), (1, 0))
    for _ in range(2):
        tl.store(p, tl.load(p, boundary_check=(0,)) + 1, boundary_check=(0,))
        p = tl.advance(p, (4, 0))
)");
  EXPECT_EQ(report_of(block, 1, part(0, {48}), 6), "no error");
  EXPECT_THAT(report_of(block, 1, part(0, {48}), 7),
              AllOf(HasSubstr("kernel.py:6:"), HasSubstr("(2, 0): index 48 of 'x', which has 48 elements")));

  const Kernel made = triton(R"(def k(x, rows):
    tl.make_tensor_descriptor(x, [rows, 8], [8, 1], [8, 8]).store([0, 0], tl.zeros((8, 8), tl.int32))
)");
  EXPECT_THAT(report_of(made, 1, part(64, {40}), 6), HasSubstr("index 40 of 'x'"));
  const Kernel given = triton("def k(d):\n    d.store([4, 0], d.load([0, 0]) + 1)\n");
  EXPECT_EQ(report_of(given, 1, Arg::descriptor(part(128, {6, 8}, {8, 1}), {4, 8})), "no error");
  EXPECT_THAT(contents(128 + 47, 2), ElementsAre(8, 7));
}

TEST_P(Checked, TheLoadsOfAMatrixProductAreChecked) {
  const Kernel kernel = checked(R"(__global__ void k(float* c, half* a, half* b, int depth) {
    int i[64] = 0 ... 64;
    float sum[64, 64] = 0;
    for (int at = 0; at < depth; at += 64)
      sum += a[i[:, newaxis] * depth + at + i[newaxis, :]] @ b[(at + i[:, newaxis]) * 64 + i[newaxis, :]];
    c[i[:, newaxis] * 64 + i[newaxis, :]] = sum;
  })");
  const Tensor c = Tensor::zeros(device(), f32, {64, 64});
  const Tensor a = Tensor::zeros(device(), f16, {64, 128});
  EXPECT_EQ(report_of(kernel, 1, c, a, Tensor::zeros(device(), f16, {128, 64}), 128), "no error");
  EXPECT_THAT(report_of(kernel, 1, c, a, Tensor::zeros(device(), f16, {127, 64}), 128),
              HasSubstr("(63, 0): index 8128 of 'b', which has 8128 elements"));
}

TEST_P(Checked, AssertsStillWork) {
  const Kernel kernel = checked("__global__ void k(int* x) { assert(*x == 0, \"set\"); }");
  EXPECT_THAT(report_of(kernel, 1, part(0, {1})), HasSubstr("assertion failed in program (0, 0, 0) of 'k': set"));
}

TEST_P(Checked, TheVariableChecksEveryKernel) {
  const Module module = Module::parse("__global__ void k(int* x) { x[1] = 0; }");
  const Kernel unchecked = module.kernel();
  const ScopedVariable variable("TILEWRIGHT_CHECKED", "1");
  EXPECT_THAT(report_of(module.kernel(), 1, part(0, {1})), HasSubstr("index 1 of 'x', which has 1 element\n"));
  EXPECT_THAT(report_of(module.kernel().precompile(device()), 1, part(0, {1})), HasSubstr("index 1 of 'x'"));
  EXPECT_EQ(report_of(unchecked, 1, part(0, {1})), "no error");
}

TEST(CheckedMode, RefusesWhatItCannotDo) {
  std::string parameters = "int n";
  for (int i = 0; i < 85; ++i) parameters += fmt::format(", int* p{}", i);
  const Module module = Module::parse(fmt::format("__global__ void k({}) {{}}", parameters));
  EXPECT_THAT(error_of([&] { module.kernel({}, {.checked = true}); }), HasSubstr("each pointer as three, not 256"));
  const ScopedVariable variable("TILEWRIGHT_CHECKED", "maybe");
  EXPECT_EQ(error_of([&] { module.kernel(); }), "TILEWRIGHT_CHECKED is 'maybe', but must be 0 or 1");
}

TEST(CheckedMode, TimesNoConfiguration) {
  const Sandbox sandbox;
  const Kernel kernel = Module::parse("__global__ void k(int* x) { *x = N; }")
                            .kernel({}, {.configs = {{{{"N", 1}}}, {{{"N", 2}}}}, .checked = true});
  const Tensor x = Tensor::zeros(Device::cpu(), i32, {1});
  kernel.launch(Device::cpu(), 1, x);
  EXPECT_THAT(x.to_vector<int>(), ElementsAre(1));
  EXPECT_LE(sandbox.compiles(), 2);
  EXPECT_THAT(sandbox.cache_entries(), Each(testing::Not(HasSubstr("tuning"))));
}

}  // namespace
}  // namespace tw::test
