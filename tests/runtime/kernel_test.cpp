#include <gmock/gmock.h>

#include "helpers/devices.hpp"
#include "helpers/errors.hpp"
#include "helpers/sandbox.hpp"

namespace tw {
namespace {

using test::error_of;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

const Device kInterp = Device::named("interp");

constexpr const char* kStamp = R"(
__global__ void stamp(int* out, int n) {
  int i[BLOCK] = get_program_id(0) * BLOCK + 0 ... BLOCK;
  *?(i < n)(out + i) = BLOCK * 100 + get_num_programs(0);
})";

TEST(Module, NamesItsKernelsAndFindsTheOnlyOne) {
  const Module two = Module::parse("__global__ void first() {}\n__global__ void second() {}");
  EXPECT_THAT(two.kernel_names(), ElementsAre("first", "second"));
  EXPECT_EQ(two.kernel("second").name(), "second");
  EXPECT_THAT(error_of([&] { two.kernel(); }), HasSubstr("one must be named: first, second"));
  EXPECT_THAT(error_of([&] { two.kernel("third"); }), HasSubstr("no kernel 'third'"));
  EXPECT_THAT(error_of([] { Module::parse("").kernel(); }), HasSubstr("has no kernel"));
  EXPECT_THAT(error_of([] { Module::load("/no/such.tc"); }), HasSubstr("cannot read /no/such.tc: No such file"));
  EXPECT_THAT(error_of([] { Module::load("/"); }), HasSubstr("Is a directory"));
  EXPECT_THAT(error_of([&] { two.kernel("first", {.num_warps = 33}); }), HasSubstr("num_warps is 33"));
}

TEST(Module, EveryKindOfConstantBecomesAMacro) {
  const Module module = Module::parse(R"(
    __global__ void k(OUT* out) {
      int ones[SHAPE] = 1;
      *out = ones[+, :][+];
      *(out + 1) = FUNCTION(2 - NEGATIVE);
      *(out + 2) = 1 / REAL;
      *(out + 3) = FLAG;
      *(out + 4) = ENDLESS;
    })",
                                      {{"OUT", f32},
                                       {"SHAPE", Constant::tuple({1, 1})},
                                       {"FUNCTION", "exp"},
                                       {"NEGATIVE", -7},
                                       {"REAL", 4.0},
                                       {"FLAG", true},
                                       {"ENDLESS", -INFINITY}});
  std::array<double, 5> out{};
  module.kernel()
      .bind({{"out", out.data()}, {"OUT", f64}, {"SHAPE", Constant::tuple({2, 3})}, {"FUNCTION", "sqrt"}})
      .launch(kInterp, 1);
  EXPECT_THAT(out, ElementsAre(6, 3, 0.25, 1, -INFINITY));
}

TEST(Constant, PrintsAndRefusesAnotherKind) {
  EXPECT_EQ(Constant::tuple({1, 2.0, bf16, "a", Constant::tuple({nullptr})}).to_string(),
            R"((1, 2.0, bf16, "a", (None,)))");
  EXPECT_EQ(error_of([] { Constant("a").integer(); }), R"(the constant "a" is not an integer)");
  EXPECT_THAT(error_of([] { return Constant(UINT64_MAX); }), HasSubstr("does not fit"));
}

TEST(Configs, AreListedChosenPinnedAndSupplied) {
  KernelOptions options{.configs = {{{{"BLOCK", 2}}}, {{{"BLOCK", 4}}}}};
  options.choose = [](const Call& call) { return call.integer("n") / 6; };
  const Kernel kernel = Module::parse(kStamp).kernel({}, options);
  EXPECT_EQ(kernel.configs().size(), 2U);
  const GridFunction grid = [](const Call& call, const Config& config) {
    return cdiv(call.integer("n"), config.at("BLOCK").integer());
  };
  std::array<int, 16> out{};
  const auto first_after = [&](const Call& call) {
    call.launch(kInterp, grid);
    return out[0];
  };

  Call call = kernel.bind({{"out", out.data()}, {"n", 5}});
  EXPECT_EQ(call.prepare(kInterp), options.configs[0]);
  EXPECT_EQ(out[0], 0);
  EXPECT_EQ(first_after(call), 203);
  EXPECT_EQ(first_after(call.set("n", 9)), 403);
  EXPECT_THAT(error_of([&] { first_after(call.set("n", 12)); }), HasSubstr("none has the index 2"));
  EXPECT_EQ(first_after(call.pin(0)), 206);
  EXPECT_EQ(first_after(kernel.with_configs({{{{"BLOCK", 8}}}}).bind({{"out", out.data()}, {"n", 12}})), 802);
  kernel.launch(kInterp, 1, out.data(), 7);
  EXPECT_EQ(out[0], 401);
}

TEST(Configs, MustAgreeOnTheSignature) {
  const KernelOptions options{.configs = {{{{"T", f32}}}, {{{"T", f16}}}}};
  EXPECT_THAT(error_of([&] { Module::parse("__global__ void k(T* x) {}").kernel({}, options); }),
              AllOf(HasSubstr("k(f16* x)"), HasSubstr("k(f32* x)")));
}

class Precompile : public test::OnEachDevice {
 protected:
  test::Sandbox sandbox_;
  const Kernel add_ = Module::load("examples/add.tc", {{"TYPE", i32}, {"BLOCK", 256}}).kernel();
};
TW_ON_EACH_DEVICE(Precompile);

TEST_P(Precompile, WithNoPromisesServesEveryLaunch) {
  const Kernel frozen = add_.precompile(device());
  for (const int n : {1, 16, 37}) {
    std::vector<int> z(40), x(40, 3), y(40, 4);
    test::run(device(), frozen, 1, {{z, n % 4}, x, {y, 1}, n});
    EXPECT_EQ(std::count(z.begin(), z.end(), 7), n);
  }
  EXPECT_EQ(sandbox_.compiles(), 1);
}

TEST_P(Precompile, ABrokenPromiseThrowsAndNamesItsArgument) {
  const Kernel frozen = add_.precompile(device(), {{.name = "z", .dtype = i32, .multiple_of = 16, .unaliased = true},
                                                   {.name = "n", .multiple_of = 4, .is_positive = true}});
  const Tensor x = Tensor::from(device(), std::vector<int>(16, 2)), z = Tensor::zeros(device(), i32, {16});
  const auto launch = [&](const Arg& out, int n) {
    return error_of([&] { frozen.launch(device(), 1, out, x, x, n); });
  };
  EXPECT_EQ(launch(z, 6), "argument 'n' of add: 6 breaks the promise that it is a multiple of 4");
  EXPECT_THAT(launch(z, -4), HasSubstr("-4 breaks the promise that it is positive"));
  EXPECT_THAT(launch(Arg(z, 1), 4), AllOf(HasSubstr("'z'"), HasSubstr("a multiple of 16")));
  EXPECT_THAT(launch(Arg(x, 8), 4), HasSubstr("overlaps 'x'"));
  EXPECT_EQ(launch(Arg(z, 12), 4), "no error");
  EXPECT_THAT(z.to_vector<int>(), ElementsAre(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 4, 4, 4, 4));
  EXPECT_THAT(error_of([&] { frozen.bind({{"TYPE", f32}}); }), HasSubstr("is precompiled"));
  EXPECT_EQ(sandbox_.compiles(), 1);
}

TEST(Promises, ThatMakeNoSenseAreRefused) {
  const Kernel kernel = Module::parse("__global__ void k(int* p __aligned(8), int n, float f) {}").kernel();
  const auto promise = [&](const Promise& one) { return error_of([&] { kernel.precompile(kInterp, {one}); }); };
  EXPECT_THAT(promise({.name = "m"}), HasSubstr("no parameter 'm'"));
  EXPECT_THAT(promise({.name = "n", .multiple_of = 3}), HasSubstr("power of two"));
  EXPECT_THAT(promise({.name = "n", .is_one = true, .is_zero = true}), HasSubstr("no value keeps"));
  EXPECT_THAT(promise({.name = "f", .is_one = true}), HasSubstr("cannot be promised"));
  EXPECT_THAT(promise({.name = "p", .dtype = f32}), HasSubstr("its type is i32"));

  const Kernel frozen = kernel.precompile(kInterp);
  const Tensor p = Tensor::zeros(kInterp, i32, {4});
  EXPECT_THAT(error_of([&] { frozen.launch(kInterp, 1, Arg(p, 1), 0, 0); }), HasSubstr("a multiple of 8"));
  EXPECT_THAT(error_of([&] { frozen.launch(Device::cpu(), 1, p, 0, 0); }), HasSubstr("precompiled for interp"));
}

}  // namespace
}  // namespace tw
