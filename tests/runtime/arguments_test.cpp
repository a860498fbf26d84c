#include "runtime/kernel/arguments.hpp"

#include <gmock/gmock.h>

#include "helpers/devices.hpp"
#include "helpers/errors.hpp"
#include "runtime/kernel/bound_program.hpp"

namespace tw {
namespace {

using test::error_of;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

const Device kInterp = Device::named("interp");

/// What a kernel receives for `value` in a parameter of `type`, or the error.
std::string received(DType type, const Arg& value) {
  const Tensor out = Tensor::zeros(kInterp, type, {1});
  const Kernel kernel = Module::parse("__global__ void k(T* out, T amount) { *out = amount; }", {{"T", type}}).kernel();
  const std::string error = error_of([&] { kernel.launch(kInterp, 1, out, value); });
  return error == "no error" ? format_scalar(type, read_scalar(type, out.data())) : error;
}

TEST(Arguments, ScalarsAtTheEdgesOfTheirTypesArrive) {
  EXPECT_EQ(received(i8, -128), "-128");
  EXPECT_EQ(received(u8, 255), "255");
  EXPECT_EQ(received(i32, std::size_t{2147483647}), "2147483647");
  EXPECT_EQ(received(i64, INT64_MIN), "-9223372036854775808");
  EXPECT_EQ(received(u64, UINT64_MAX), "18446744073709551615");
  EXPECT_EQ(received(boolean, true), "true");
  EXPECT_EQ(received(i16, true), "1");
  EXPECT_EQ(received(f32, -3), "-3");
  EXPECT_EQ(received(f16, 0.25F), "0.25");
  EXPECT_EQ(received(f64, 0.1), "0.1");
  EXPECT_EQ(received(bf16, -INFINITY), "-inf");
}

TEST(Arguments, ScalarsThatDoNotFitAreRefusedByName) {
  const std::pair<DType, Arg> cases[] = {
      {i8, 128},    {u8, -1},    {i32, 2147483648U}, {u64, -1},      {i64, UINT64_MAX}, {boolean, 2}, {i32, 1.5},
      {f16, 70000}, {f32, 1e39}, {e4m3, 500},        {i32, nullptr}, {f32, "text"},     {i32, f32}};
  for (const auto& [type, value] : cases) {
    EXPECT_THAT(received(type, value),
                AllOf(HasSubstr("'amount'"), HasSubstr("does not fit " + std::string(name_of(type)))));
  }
}

TEST(Arguments, PointersAreCheckedForTypeAndAlignment) {
  const Kernel kernel = Module::parse("__global__ void k(float* result) { if (result) *result = 7; }").kernel();
  const auto launch = [&](const Arg& arg) { return error_of([&] { kernel.launch(kInterp, 1, arg); }); };
  std::array<float, 2> floats{};
  int integer = 0;
  EXPECT_EQ(launch(Tensor::zeros(kInterp, i64, {1})),
            "argument 'result' of k: a buffer of i64 does not fit a pointer to f32");
  EXPECT_THAT(launch(&integer), HasSubstr("a pointer to i32 does not fit"));
  EXPECT_THAT(launch(4096), HasSubstr("the integer 4096 does not fit"));
  EXPECT_THAT(launch(reinterpret_cast<char*>(floats.data()) + 2), HasSubstr("not aligned to the 4 bytes of f32"));
  EXPECT_EQ(launch(nullptr), "no error");
  EXPECT_EQ(launch(static_cast<void*>(&floats[1])), "no error");
  EXPECT_THAT(floats, ElementsAre(0, 7));
}

TEST(Arguments, MissingSpareRepeatedAndUnknownOnesAreNamed) {
  const Kernel kernel = Module::parse("__global__ void k(int* out, int amount) {}").kernel();
  EXPECT_EQ(error_of([&] { kernel.launch(kInterp, 1, nullptr); }),
            "argument 'amount' of k(i32* out, i32 amount) is missing");
  EXPECT_THAT(error_of([&] { kernel.launch(kInterp, 0, nullptr); }), HasSubstr("'amount'"));
  EXPECT_THAT(error_of([&] { kernel.launch(kInterp, 1, nullptr, 1, 2); }), HasSubstr("takes 2 arguments, not 3"));
  EXPECT_THAT(error_of([&] { kernel.bind({{"amount", 1}, {"amount", 2}}); }), HasSubstr("given twice"));
  EXPECT_THAT(error_of([&] { kernel.bind({{"amuont", 1}}); }), HasSubstr("has no parameter 'amuont'"));
  EXPECT_THAT(error_of([&] { kernel.bind().set(Slot{2}, 1); }), HasSubstr("has no slot 2"));
}

TEST(Arguments, FortyComeFromAListWithDefaultsForTheRest) {
  std::string parameters;
  std::string sum = "0";
  for (int i = 0; i < 40; ++i) {
    parameters += fmt::format(", long p{}", i);
    sum += fmt::format(" + (p{0} << {0})", i);
  }
  const Kernel kernel = Module::parse(fmt::format("__global__ void k(long* out{}) {{ *out = {}; }}", parameters, sum))
                            .kernel({}, {.defaults = {{"p39", 1}, {"p0", 0}}});
  EXPECT_EQ(kernel.parameters()[40].default_value, Constant(1));
  std::int64_t out = 0;
  std::vector<NamedArg> named;
  for (int i = 38; i >= 0; --i) named.push_back({fmt::format("p{}", i), i % 4 == 0});
  kernel.bind(std::vector<Arg>{&out}, named).launch(kInterp, 1);
  EXPECT_EQ(out, 0x9111111111);
}

TEST(Arguments, ARefusedOneLeavesTheCallAsItWas) {
  int out = 0;
  Call call =
      Module::parse("__global__ void k(int* out, int n) { *out = n; }").kernel().bind({{"out", &out}, {"n", 5}});
  EXPECT_THAT(error_of([&] { call.set("n", 0.5); }), HasSubstr("'n'"));
  Call(call).set("n", 9);
  call.launch(kInterp, 1);
  EXPECT_EQ(out, 5);
}

TEST(Arguments, OnlyExtentsOrNoaliasMakeTwoBuffersDisjoint) {
  const Kernel kernel = Module::parse("__global__ void k(int* a, int* b, int* own __noalias) {}").kernel();
  std::array<int, 16> memory{};
  const auto view = [&](int first, int size, int stride = 1) {
    return TensorView(kInterp, &memory[first], i32, {size}, {stride});
  };
  const auto disjoint = [&](const char* name, const Arg& first, const Arg& second) {
    Call call = kernel.bind(std::vector<Arg>{first, nullptr, nullptr});
    return runtime::BoundProgram(call.set(name, second)).arguments().are_disjoint(0, kernel.slot(name).index);
  };
  EXPECT_TRUE(disjoint("b", view(0, 8), view(8, 8)));
  EXPECT_FALSE(disjoint("b", view(0, 9), view(8, 8)));
  EXPECT_FALSE(disjoint("b", view(0, 8), view(15, 3, -4)));
  EXPECT_FALSE(disjoint("b", view(0, 8), Arg(view(0, 16), 8)));
  EXPECT_FALSE(disjoint("b", view(0, 8), &memory[8]));
  EXPECT_TRUE(disjoint("b", &memory[0], nullptr));
  EXPECT_TRUE(disjoint("own", &memory[0], &memory[8]));
  EXPECT_FALSE(disjoint("own", &memory[0], &memory[0]));
  EXPECT_FALSE(disjoint("own", view(0, 9), view(8, 8)));
}

TEST(Arguments, ComplexTypesAreRefused) {
  const Tensor pairs = Tensor::empty(kInterp, cf32, {1});
  const Kernel triton =
      Module::parse("import triton\n@triton.jit\ndef k(x, T: tl.constexpr): tl.load(x)", {}, "kernel.py").kernel();
  EXPECT_THAT(error_of([&] { triton.launch(kInterp, 1, pairs, f32); }), HasSubstr("'x' is complex"));
  EXPECT_THAT(error_of([&] { triton.launch(kInterp, 1, Tensor::empty(kInterp, f32, {1}), cf64); }),
              HasSubstr("'T' is a complex type"));
  EXPECT_THAT(error_of([] {
                Module::parse("__global__ void k(T* x) {}", {{"T", cf32}}).kernel();
              }),
              HasSubstr("kernels have no complex types"));
}

TEST(Arguments, GridsOutOfRangeAreRefusedAndEmptyOnesDoNothing) {
  const Kernel kernel = Module::parse("__global__ void k(int* out) { *out = 1; }").kernel();
  int out = 0;
  for (const Grid grid : {Grid(-1), Grid(1, 1L << 31), Grid(INT32_MAX, INT32_MAX, 3), Grid(SIZE_MAX)}) {
    EXPECT_THAT(error_of([&] { kernel.launch(kInterp, grid, &out); }), HasSubstr("the grid"));
  }
  kernel.launch(kInterp, {5, 0, 5}, &out);
  EXPECT_EQ(out, 0);
}

}  // namespace
}  // namespace tw
