#include <gmock/gmock.h>

#include "helpers/devices.hpp"
#include "helpers/errors.hpp"
#include "helpers/sandbox.hpp"
#include "tilewright/tilewright.hpp"

namespace tw {
namespace {

using test::error_of;
using testing::ElementsAre;
using testing::HasSubstr;

class Tensors : public test::OnEachDevice {};
TW_ON_EACH_DEVICE(Tensors);

TEST_P(Tensors, HoldWhatWasWrittenAndReadAsDouble) {
  const Tensor halves = Tensor::zeros(device(), f16, {3});
  EXPECT_THAT(halves.to_vector<double>(), ElementsAre(0, 0, 0));
  const std::array<std::uint16_t, 3> bits = {0x3C00, 0xC000, 0x3400};
  halves.write(device(), bits.data(), sizeof bits);
  EXPECT_THAT(halves.to_vector<double>(), ElementsAre(1, -2, 0.25));
  EXPECT_EQ(error_of([&] { halves.to_vector<float>(); }), "a tensor of f16 cannot be read as f32");
  EXPECT_EQ(error_of([&] { halves.write(device(), bits.data(), 4); }), "the tensor holds 6 bytes, not 4");
  EXPECT_TRUE(Tensor::zeros(device(), f32, {4, 0}).to_vector<float>().empty());
  EXPECT_EQ(Tensor::zeros(device(), f32, {}).size(), 1);
}

TEST_P(Tensors, LiveAsLongAsWhatWasMadeFromThem) {
  std::weak_ptr<const void> memory;
  const auto sevens = [&] {
    const Tensor tensor = Tensor::from(device(), std::vector<float>{7});
    memory = tensor.owner();
    return tensor;
  };
  const auto holds = [&](const auto& make) {
    {
      const auto holder = make();
      if (memory.expired()) return false;
    }
    return memory.expired();
  };
  const Kernel kernel = Module::parse("__global__ void k(float* x) { *x += 1; }").kernel();
  const TensorView d = Tensor::zeros(device(), f32, {1, 1});
  const TensorView a = Tensor::filled(device(), f32, {1, 1}, Distribution::sequential(2, 0));
  const auto plan = [&] { return GemmPlan(device(), d, a, a, {.epilogue = "acc + b", .inputs = {{"b", sevens()}}}); };
  EXPECT_TRUE(holds([&] { return TensorView(sevens()); }));
  EXPECT_TRUE(holds([&] { return LayoutView(sevens()); }));
  EXPECT_TRUE(holds([&] { return Arg(sevens()); }));
  EXPECT_TRUE(holds([&] { return Arg::descriptor(sevens(), {1}); }));
  EXPECT_TRUE(holds([&] { return kernel.bind({{"x", sevens()}}); }));
  EXPECT_TRUE(holds(plan));
  EXPECT_TRUE(holds([&] {
    const LayoutTensor tensor = LayoutTensor::packed<RowMajor>(device(), f32, {2, 2});
    memory = tensor.storage().owner();
    return TensorView(tensor.view());
  }));
  plan().launch(device());
  EXPECT_THAT(d.to_vector<float>(), ElementsAre(11));

  kernel.with_configs({{.num_warps = 1}, {.num_warps = 2}}).launch(device(), {1}, sevens());
  EXPECT_TRUE(memory.expired());
  const char* python = "import triton\nimport triton.language as tl\n@triton.jit\ndef k(x):\n    tl.store(x[0], 1.0)\n";
  const Kernel of_tuple = Module::parse(python, {}, "k.py").kernel();
  of_tuple.launch(device(), {1}, Arg::tuple({sevens()}));
  EXPECT_TRUE(memory.expired());
}

TEST_P(Tensors, TooLargeForMemoryAreAnErrorThatLeavesTheDeviceUsable) {
  EXPECT_THAT(error_of([] { Tensor::empty(device(), u8, {1L << 55}); }), HasSubstr("out of memory"));
  EXPECT_THAT(Tensor::from(device(), std::vector{1, 2}).to_vector<int>(), ElementsAre(1, 2));
}

TEST(TensorView, RefusesImpossibleShapes) {
  const auto view = [](const Dims& shape) {
    return error_of([&] { return TensorView(Device::cpu(), nullptr, f32, shape); });
  };
  EXPECT_THAT(view({2, -1}), HasSubstr("negative extent"));
  EXPECT_THAT(view({1L << 40, 1L << 40}), HasSubstr("too large"));
  EXPECT_THAT(error_of([] { return Dims{1, 1, 1, 1, 1, 1, 1, 1, 1}; }), HasSubstr("at most 8 axes"));
  EXPECT_THAT(error_of([] { return TensorView(Device::cpu(), nullptr, f32, {2, 2}, {1}); }), HasSubstr("strides"));

  const TensorView transposed(Device::cpu(), nullptr, f32, {2, 3}, {1, 2});
  EXPECT_THAT(error_of([&] { transposed.to_vector<float>(); }), HasSubstr("contiguous"));
  EXPECT_TRUE(TensorView(Device::cpu(), nullptr, f32, {1, 3}, {99, 1}).is_contiguous());
}

struct Arena : Allocator {
  void* allocate(std::size_t bytes, const Stream& /*stream*/) override {
    if (used + bytes > memory.size()) return nullptr;
    return &memory[std::exchange(used, used + bytes)];
  }
  void deallocate(void* /*memory*/, std::size_t bytes, const Stream& /*stream*/) noexcept override { freed += bytes; }

  alignas(16) std::array<char, 64> memory{};
  std::size_t used = 0;
  std::size_t freed = 0;
};

TEST(Allocator, ServesTensorsAndGetsThemBackEvenAfterItIsReplaced) {
  const Device cpu = Device::cpu();
  const auto arena = std::make_shared<Arena>();
  cpu.set_allocator(arena);
  std::optional<Tensor> tensor = Tensor::empty(cpu, f32, {12});
  EXPECT_THAT(error_of([&] { Tensor::like(*tensor); }), HasSubstr("48 bytes do not fit"));
  cpu.set_allocator(nullptr);

  EXPECT_EQ(tensor->data(), arena->memory.data());
  EXPECT_NE(Tensor::like(*tensor).data(), nullptr);
  EXPECT_EQ(arena->freed, 0U);
  tensor.reset();
  EXPECT_EQ(arena->freed, 48U);
}

TEST(Device, NamesRoundTrip) {
  for (const Device device : Device::available()) EXPECT_EQ(Device::named(device.name()), device);
  EXPECT_EQ(Device::named("sim:sm_90").compute_capability(), 90);
  for (const char* wrong : {"gpu", "cuda:", "cuda:-1", "sim:sm_70", ""}) {
    EXPECT_THAT(error_of([&] { Device::named(wrong); }), HasSubstr("unknown device"));
  }
}

TEST(Device, TheEnvironmentNamesTheOneForHostMemory) {
  const auto host = [](const char* name) {
    const test::ScopedVariable variable("TILEWRIGHT_DEVICE", name);
    return Device::host().name();
  };
  EXPECT_EQ(host(""), "cpu");
  EXPECT_EQ(host("sim:sm_80"), "sim:sm_80");
  EXPECT_THAT(error_of([&] { host("cuda"); }), HasSubstr("does not run on host memory"));
}

}  // namespace
}  // namespace tw
