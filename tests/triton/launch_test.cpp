// How arguments, configurations and heuristics specialize a kernel.
#include <thread>

#include "helpers/sandbox.hpp"
#include "triton/harness.hpp"

namespace tw::triton {
namespace {

class Launch : public testing::Test {
 protected:
  /// The last line of tl.static_print, without its place.
  std::string printed() const { return sandbox_.warnings.back().substr(sandbox_.warnings.back().find(": ") + 2); }

  test::Sandbox sandbox_;
  const Device device_ = Device::named("interp");
  Ints out_ = Ints(4);
};

TEST_F(Launch, TypesArgumentsByTheirValues) {
  const Kernel kernel = module_of(R"(
@triton.jit
def k(x, y: tl.int64 = 3, z=2.5):
    tl.static_print(x, y, z)
)")
                            .kernel();
  const std::pair<Arg, const char*> cases[] = {
      {1, "int32"},
      {std::int64_t{1} << 31, "int64"},
      {UINT64_MAX, "uint64"},
      {true, "int1"},
      {0.5, "fp32"},
      {nullptr, "None"},
      {out_.data(), "pointer<int32>"},
      {bf16, "bf16"},
      {"text", "text"},
      {Arg::tuple({1, Arg::tuple({out_.data(), nullptr})}), "(int32, (pointer<int32>, None))"}};
  for (const auto& [arg, type] : cases) {
    kernel.launch(device_, 1, arg);
    EXPECT_EQ(printed(), std::string(type) + " int64 fp32");
  }
  const std::size_t lowered = sandbox_.warnings.size();
  kernel.launch(device_, 1, std::uint64_t{77});
  EXPECT_EQ(sandbox_.warnings.size(), lowered);
  EXPECT_EQ(kernel.parameters()[0].kind, Parameter::Kind::Any);
  EXPECT_EQ(kernel.parameters()[1].dtype, i64);
  EXPECT_EQ(kernel.parameters()[2].default_value, Constant(2.5));
}

TEST_F(Launch, TakesConstantsOfEveryKindAndTuplesOfPointers) {
  const Kernel kernel = module_of(R"(
import torch

@triton.jit
def twice(x):
    return 2 * x

@triton.jit
def k(places, F: tl.constexpr, MODE: tl.constexpr, SHAPE: tl.constexpr, T: tl.constexpr = torch.get_default_dtype()):
    p, step = places
    tl.store(p + step, F(SHAPE[1]) + T.primitive_bitwidth if MODE == "sum" else -1)
)")
                            .kernel("k");
  Call call = kernel.bind({{"places", Arg::tuple({out_.data(), 1})},
                           {"F", Constant::expression("twice")},
                           {"MODE", "sum"},
                           {"SHAPE", Constant::tuple({2, 3})}});
  EXPECT_THAT(test::error_of([&] { call.launch(device_, 1); }), HasSubstr("torch.get_default_dtype"));
  call.set("T", f16).launch(device_, 1);
  call.set("places", Arg::tuple({out_.data(), 2})).set("SHAPE", Arg::tuple({2, 5})).launch(device_, 1);
  call.set("places", Arg::tuple({out_.data(), 3})).set("MODE", "other").launch(device_, 1);
  EXPECT_THAT(out_, ElementsAre(0, 22, 26, -1));
}

constexpr const char* kTuned = R"(
def configs():
    return [triton.Config({"BLOCK": 2 ** i}, num_warps=w) for i in (1, 2) for w in (1, 2) if i >= w]

@triton.autotune(configs=configs(), key=["n"], do_bench=unknown)
@triton.heuristics({"EVEN": lambda args: args["n"] % args["BLOCK"] == 0, "HAS": lambda args: args["extra"] is not None})
@triton.jit(do_not_specialize=["n"])
def k(out, extra, n, BLOCK: tl.constexpr, EVEN: tl.constexpr, HAS: tl.constexpr):
    tl.store(out + tl.program_id(0), 100 * BLOCK + 10 * EVEN + HAS)
)";

TEST_F(Launch, ReadsConfigurationsAndHeuristics) {
  const Kernel kernel = module_of(kTuned).kernel();
  EXPECT_THAT(kernel.configs(),
              ElementsAre(Config{{{"BLOCK", 2}}, 1}, Config{{{"BLOCK", 4}}, 1}, Config{{{"BLOCK", 4}}, 2}));
  const GridFunction grid = [](const Call& call, const Config& config) {
    return cdiv(call.integer("n"), config.at("BLOCK").integer());
  };
  Call call = kernel.bind({{"out", out_.data()}, {"extra", nullptr}, {"n", 8}});
  call.launch(device_, grid);
  EXPECT_THAT(out_, ElementsAre(210, 210, 210, 210));
  call.set("n", 5).launch(device_, grid);
  EXPECT_THAT(out_, ElementsAre(200, 200, 200, 210));
  call.set("extra", out_.data()).pin(2).launch(device_, grid);
  EXPECT_THAT(out_, ElementsAre(401, 401, 200, 210));
  EXPECT_EQ(call.prepare(device_).at("EVEN"), Constant(false));

  kernel.with_constants({{"BLOCK", 5}}).launch(device_, 1, out_.data(), nullptr, 10);
  kernel.with_configs({{{{"BLOCK", 7}}}}).launch(device_, 1, out_.data() + 1, nullptr, 10);
  EXPECT_THAT(out_, ElementsAre(510, 700, 200, 210));
  EXPECT_THAT(sandbox_.warnings, ElementsAre());
}

TEST_F(Launch, ThreadsMayShareAKernelWhoseHeuristicsReadASize) {
  const Kernel kernel = module_of(kTuned).kernel();
  std::vector<std::jthread> threads;
  for (std::int32_t& own : out_) {
    threads.emplace_back([&] {
      for (int n = 0; n < 40; ++n) {
        kernel.launch(device_, 1, &own, nullptr, n);
        EXPECT_EQ(own, n % 2 == 0 ? 210 : 200);
      }
    });
  }
}

TEST_F(Launch, SaysWhenTuningCannotBeEvaluated) {
  const Kernel kernel = module_of(R"(
@triton.autotune(tables.load("k"), [])
@triton.heuristics({"WIDE": lambda args: args["out"].shape[0] > 1})
@triton.jit
def k(out, BLOCK: tl.constexpr, WIDE: tl.constexpr):
    tl.store(out, BLOCK + WIDE)
)")
                            .kernel();
  EXPECT_THAT(sandbox_.warnings, ElementsAre(HasSubstr("kernel.py:5:5: the configurations cannot be evaluated")));
  EXPECT_THAT(test::error_of([&] { kernel.launch(device_, 1, out_.data()); }),
              HasSubstr("argument 'BLOCK' of k(out, BLOCK, WIDE) is missing"));
  EXPECT_THAT(test::error_of([&] { kernel.launch(device_, 1, out_.data(), 4); }),
              HasSubstr("give 'WIDE' as an argument"));
  kernel.launch(device_, 1, out_.data(), 4, true);
  EXPECT_EQ(out_[0], 5);
}

TEST_F(Launch, PrunesConfigurations) {
  const Kernel kernel = module_of(R"(
def divides(configs, args, **named):
    return [c for c in configs if named["n"] % c.kwargs["BLOCK"] == 0]

@triton.autotune([triton.Config({"BLOCK": b}) for b in (64, 8, 3)], ["n"], {"early_config_prune": divides})
@triton.jit
def k(out, n, BLOCK: tl.constexpr):
    tl.store(out, BLOCK)
)")
                            .kernel();
  kernel.launch(device_, 1, out_.data(), 16);
  kernel.launch(device_, 1, out_.data() + 1, 9);
  const std::vector<Promise> promises{{.name = "out", .dtype = i32, .is_pointer = true}};
  kernel.with_constants({{"n", 15}}).precompile(device_, promises).launch(device_, 1, out_.data() + 2);
  EXPECT_THAT(out_, ElementsAre(8, 3, 3, 0));
  EXPECT_THAT(test::error_of([&] { kernel.launch(device_, 1, out_.data(), 7); }),
              HasSubstr("pruning left no configuration"));
  EXPECT_THAT(test::error_of([&] { kernel.precompile(device_, promises); }), HasSubstr("supply the configurations"));
}

TEST_F(Launch, AFileLearnsOfTheDeviceThatItIsCompiledFor) {
  const Kernel kernel = module_of(R"(
import torch
try:
    MAJOR = torch.cuda.get_device_capability()[0]
except Exception:
    MAJOR = -1
COUNT = torch.cuda.get_device_properties(0).multi_processor_count if torch.cuda.is_available() else 2

@triton.autotune([triton.Config({"BLOCK": 32 if MAJOR >= 9 else 16})], [])
@triton.jit
def k(out, BLOCK: tl.constexpr):
    tl.store(out, MAJOR)
    tl.store(out + 1, COUNT)
    tl.store(out + 2, BLOCK)
    tl.store(out + 3, tl.target_info.cuda_capability_geq(9))
)")
                            .kernel();
  EXPECT_EQ(kernel.configs().size(), 2);
  for (const Device device : Device::available()) {
    const int major = device.compute_capability() / 10;
    test::run(device, kernel, 1, {out_});
    EXPECT_THAT(out_, ElementsAre(major > 0 ? major : -1, major > 0 ? device.multiprocessors() : 2,
                                  major >= 9 ? 32 : 16, major >= 9))
        << device.name();
  }
}

TEST_F(Launch, ADecoratorThatNeedsPythonMustBeBound) {
  const std::string source = "\nimport logs\n@logs.timed\n@triton.jit\ndef k(out): tl.store(out, 4)";
  EXPECT_THAT(test::error_of([&] { module_of(source).kernel(); }), HasSubstr("--bind logs.timed="));
  module_of(source, {{"logs.timed", Constant::expression("lambda kernel: kernel")}})
      .kernel()
      .launch(device_, 1, out_.data());
  EXPECT_EQ(out_[0], 4);
}

TEST_F(Launch, AHookMaySetADescriptorsBlock) {
  const Kernel kernel = module_of(R"(
def shape_block(args):
    args["d"].block_shape = [args["BLOCK"]]

@triton.autotune([triton.Config({"BLOCK": 2}, pre_hook=shape_block)], [])
@triton.jit
def k(d, BLOCK: tl.constexpr):
    d.store([1], tl.arange(5, 5 + BLOCK))
)")
                            .kernel();
  kernel.launch(device_, 1, Arg::descriptor(TensorView(device_, out_.data(), i32, {4}), {1}));
  EXPECT_THAT(out_, ElementsAre(0, 5, 6, 0));
}

TEST_F(Launch, DoNotSpecializeSavesCompiles) {
  const auto compiles_with = [&](const std::string& options) {
    const Kernel kernel = module_of("\n@triton.jit(" + options + R"()
def k(x, stride):
    tl.store(x + tl.arange(0, 512) * stride, 1)
)")
                              .kernel();
    const Tensor x = Tensor::zeros(Device::named("sim:sm_80"), i32, {512 * 16});
    const std::int64_t before = sandbox_.compiles();
    for (const int stride : {1, 16, 3}) kernel.launch(x.device(), 1, x, stride);
    return sandbox_.compiles() - before;
  };
  EXPECT_GT(compiles_with(""), 1);
  EXPECT_EQ(compiles_with("do_not_specialize=[1]"), 1);
}

TEST_F(Launch, PrecompilesFromPromisedTypes) {
  const Kernel kernel = module_of(R"(
@triton.jit
def k(out, SCALE: tl.constexpr, n, extra=None):
    tl.store(out, n * SCALE)
)")
                            .kernel({}, {.constants = {{"SCALE", 3}}});
  const Kernel frozen = kernel.precompile(device_, {{.name = "out", .dtype = i32, .is_pointer = true}});
  ASSERT_EQ(frozen.parameters().size(), 2);
  frozen.launch(device_, 1, out_.data(), 5);
  EXPECT_EQ(out_[0], 15);
  float other = 0;
  EXPECT_THAT(test::error_of([&] { frozen.launch(device_, 1, &other, 5); }),
              HasSubstr("does not fit a pointer to i32"));
}

TEST_F(Launch, FindsKernelsThatAreMadeOrHeldByOthers) {
  const Module module = module_of(R"(
def make(value):
    @triton.jit
    def k(out):
        tl.store(out, value)
    return k

class Ops:
    @staticmethod
    @triton.jit
    def k(out):
        tl.store(out + 1, 2)

seven = make(7)
)",
                                  {{"held", Constant::expression("Ops.k")}});
  for (const char* name : {"seven", "held"}) module.kernel(name).launch(device_, 1, out_.data());
  EXPECT_THAT(out_, ElementsAre(7, 2, 0, 0));
  EXPECT_THAT(test::error_of([&] { module.kernel("make"); }), HasSubstr("is not a @triton.jit function"));
}

TEST_F(Launch, RefusesWrongCalls) {
  const Module module = module_of(R"(
@triton.jit
def k(x, n: tl.int8, C: tl.constexpr): ...

other = triton.heuristics({"C": lambda args: 1})(triton.jit(lambda C: None))
)");
  const Kernel kernel = module.kernel("k");
  const auto error_with = [&](const std::vector<Arg>& args) {
    return test::error_of([&] { kernel.launch(device_, 1, args); });
  };
  EXPECT_THAT(error_with({1, 2, out_.data()}),
              HasSubstr("argument 'C' of k: a pointer to i32 cannot be a tl.constexpr"));
  EXPECT_THAT(error_with({static_cast<void*>(out_.data()), 2, 3}), HasSubstr("argument 'x' of k: the type"));
  EXPECT_THAT(error_with({1, 200, 3}), HasSubstr("argument 'n' of k: the integer 200 does not fit i8"));
  EXPECT_THAT(error_with({1, 2, 3, 4}), HasSubstr("takes 3 arguments, not 4"));
  EXPECT_THAT(test::error_of([&] { kernel.bind({{"D", f16}}); }), HasSubstr("has no parameter 'D'"));
  EXPECT_THAT(test::error_of([&] { module.kernel(); }), HasSubstr("one must be named: k, other"));
}

}  // namespace
}  // namespace tw::triton
