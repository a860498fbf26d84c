// What the C program of docs/embedding.md does not show.
#include "serving/fixture.hpp"
#include "tilewright/tilewright.h"

namespace tw {
namespace {

tw_value integer(std::int64_t value, const char* name = nullptr) {
  return {name, TW_VALUE_INTEGER, 0, {.integer = value}};
}
tw_value tensor(const tw_tensor& value, const char* name = nullptr) {
  return {name, TW_VALUE_TENSOR, 0, {.tensor = &value}};
}

class CInterface : public Serving {
 protected:
  void SetUp() override {
    Serving::SetUp();
    if (IsSkipped()) return;
    const tw_device* handle = nullptr;
    ASSERT_EQ(tw_device_named(GetParam().c_str(), &handle), TW_OK);
    EXPECT_EQ(tw_device_name(handle), device().name());
    ASSERT_EQ(tw_stream_wrap(handle, nullptr, &stream_), TW_OK);
  }

  ~CInterface() override {
    tw_kernel_destroy(kernel_);
    tw_stream_destroy(stream_);
  }

  static tw_tensor described(const Tensor& matrix) {
    return {sizeof(tw_tensor), matrix.data(), matrix.dtype() == f32 ? TW_F32 : TW_I32, 2, matrix.shape().begin()};
  }

  static void expect_failure(tw_status status, tw_status wanted, const std::string& message) {
    EXPECT_EQ(status, wanted) << message;
    EXPECT_THAT(tw_last_error(), HasSubstr(message));
  }

  static constexpr std::int64_t kOneProgram[3] = {1, 1, 1};
  tw_stream* stream_ = nullptr;
  tw_kernel* kernel_ = nullptr;
};
INSTANTIATE_TEST_SUITE_P(, CInterface, testing::Values("interp", "cuda"), test::device_label);

TEST_P(CInterface, EveryFailureIsACodeWithAMessageAndTheNextCallWorks) {
  const tw_device* none = nullptr;
  tw_buffer* buffer = nullptr;
  expect_failure(tw_device_named("tpu", &none), TW_CALL_ERROR, "unknown device 'tpu'");
  expect_failure(tw_device_named("cuda:99", &none), TW_BACKEND_ERROR, "driver");
  expect_failure(tw_buffer_create(stream_, std::size_t{1} << 60, &buffer), TW_BACKEND_ERROR, "out of memory");
  expect_failure(tw_kernel_load("nowhere.tc", nullptr, &kernel_), TW_CALL_ERROR, "cannot read nowhere.tc");
  expect_failure(tw_kernel_parse(kIncrement, "k.tc", nullptr, &kernel_), TW_KERNEL_ERROR, "k.tc:3:");
  expect_failure(tw_launch(kernel_, stream_, kOneProgram, nullptr, 0), TW_CALL_ERROR, "'kernel' is NULL");

  const tw_value amount = integer(7, "AMOUNT");
  const tw_kernel_options options{.size = sizeof options, .constants = &amount, .constant_count = 1};
  ASSERT_EQ(tw_kernel_parse(kIncrement, "k.tc", &options, &kernel_), TW_OK);
  const Tensor x = zeros({2, 4});
  tw_tensor view = described(x);
  std::vector<tw_value> args = {tensor(view), integer(8, "n"), integer(1, "step")};
  const auto launch = [&] { return tw_launch(kernel_, stream_, kOneProgram, args.data(), args.size()); };
  expect_failure(tw_launch(kernel_, stream_, kOneProgram, nullptr, 3), TW_CALL_ERROR, "'arguments' is NULL");
  expect_failure(tw_launch(kernel_, stream_, kOneProgram, args.data(), 2), TW_CALL_ERROR, "'step' of increment");
  for (const auto& [member, wrong, message] : {std::tuple(&view.dtype, 0, "dtype 0"),
                                               {&view.dtype, TW_F32, "does not fit"},
                                               {&view.rank, 9, "rank 9"},
                                               {&args[1].kind, 77, "'n' has the kind 77"}}) {
    const std::int32_t right = std::exchange(*member, wrong);
    expect_failure(launch(), TW_CALL_ERROR, message);
    *member = right;
  }
  EXPECT_EQ(launch(), TW_OK);
  args = {{nullptr, TW_VALUE_POINTER, 0, {.pointer = x.data()}}, integer(1), integer(8)};
  EXPECT_EQ(launch(), TW_OK);
  EXPECT_THAT(x.to_vector<int>(), Each(14));
}

TEST_P(CInterface, StructsMayBeShorterOrLongerThanOurs) {
  const Tensor y = zeros({2, 4});
  const tw_tensor out = described(y);
  struct {
    tw_map_options known{.size = offsetof(tw_map_options, accumulate), .accumulate = 1};
    std::int64_t later = 0;
  } options;
  const auto map_five = [&] { return tw_map(stream_, &out, "5", nullptr, 0, &options.known); };
  for (int time = 0; time < 2; ++time) EXPECT_EQ(map_five(), TW_OK) << tw_last_error();
  options.known.size = sizeof options;
  EXPECT_EQ(map_five(), TW_OK);
  EXPECT_THAT(y.to_vector<int>(), Each(10));
  options.later = 1;
  expect_failure(map_five(), TW_CALL_ERROR, "sets a member that Tilewright");
  options.known.size = 0;
  expect_failure(map_five(), TW_CALL_ERROR, "must be its sizeof");
}

TEST_P(CInterface, ConstantTensorsMustBePointers) {
  const tw_value amount = integer(7, "AMOUNT");
  const char* name = "n";
  const tw_kernel_options options{.size = sizeof options,
                                  .constants = &amount,
                                  .constant_count = 1,
                                  .constant_tensors = &name,
                                  .constant_tensor_count = 1};
  const auto parse = [&] { return tw_kernel_parse(kIncrement, "k.tc", &options, &kernel_); };
  expect_failure(parse(), TW_CALL_ERROR, "'n', which is not a pointer");
  name = nullptr;
  expect_failure(parse(), TW_CALL_ERROR, "'constant_tensors' is NULL");
  name = "x";
  EXPECT_EQ(parse(), TW_OK);
}

TEST_P(CInterface, AGemmTakesStridesAndAnEpilogue) {
  const Tensor a = Tensor::filled(device(), f32, {2, 2}, Distribution::sequential(1, 1));
  const Tensor d = zeros({2, 2}, f32);
  const std::int64_t by_columns[] = {1, 2};
  const tw_tensor left = described(a), out = described(d);
  tw_tensor right = left;
  right.strides = by_columns;
  const tw_value shift = integer(100, "shift");
  const tw_gemm_options options{.size = sizeof options, .epilogue = "acc + shift", .inputs = &shift, .input_count = 1};
  ASSERT_EQ(tw_gemm(stream_, &out, 2, &left, &right, -1, &left, &options), TW_OK) << tw_last_error();
  EXPECT_THAT(d.to_vector<float>(), testing::ElementsAre(109, 120, 119, 146));
}

TEST_P(CInterface, ATunedTritonKernelAsksForItsGrid) {
  const char* source = R"(import triton
import triton.language as tl
@triton.autotune([triton.Config({"BLOCK": 2}), triton.Config({"BLOCK": 4})], key=[])
@triton.jit
def k(x, BLOCK: tl.constexpr):
    tl.store(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), 9)
)";
  ASSERT_EQ(tw_kernel_parse(source, "k.py", nullptr, &kernel_), TW_OK);
  const tw_grid_function grid = [](void* name, const tw_config* config, std::int64_t* sides) {
    std::int64_t block = 1;
    const tw_status status = tw_config_integer(config, static_cast<const char*>(name), &block);
    sides[0] = 8 / block;
    return status;
  };
  const Tensor x = zeros({2, 4});
  const tw_value pointer{nullptr, TW_VALUE_POINTER, TW_I32, {.pointer = x.data()}};
  expect_failure(tw_launch_tuned(kernel_, stream_, grid, std::string("TILE").data(), &pointer, 1), TW_CALL_ERROR,
                 "'TILE'");
  EXPECT_EQ(tw_launch_tuned(kernel_, stream_, grid, std::string("BLOCK").data(), &pointer, 1), TW_OK);
  EXPECT_THAT(x.to_vector<int>(), Each(9));
}

}  // namespace
}  // namespace tw
