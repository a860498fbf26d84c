// Kernels that write through raw pointers, and through those of a table.
#include <algorithm>

#include "helpers/devices.hpp"
#include "tuning/fixture.hpp"

namespace tw::tuning {
namespace {

using Step = TuningProgress::Step;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Kernel tuned(const std::string& source, int first = 32, int second = 64) {
  return Module::parse(source).kernel({}, {.configs = {{{{"BLOCK", first}}}, {{{"BLOCK", second}}}}});
}

template <class T>
Tensor repeated(Device device, T value, int size) {
  return Tensor::from(device, std::vector<T>(size, value));
}

Tensor table_of(Device device, const std::vector<Tensor>& tensors) {
  std::vector<std::uint64_t> addresses;
  for (const Tensor& tensor : tensors) addresses.push_back(reinterpret_cast<std::uint64_t>(tensor.data()));
  return Tensor::from(device, addresses);
}

class Rehearsed : public test::OnEachDevice {
 protected:
  void expect_tuned(std::size_t kernels = 1) const {
    const bool has_clock = device().kind() == Device::Kind::Cpu || device().kind() == Device::Kind::Cuda;
    EXPECT_EQ(sandbox_.candidates(Step::Timed).size(), has_clock ? 2 * kernels : 0);
    EXPECT_THAT(sandbox_.warnings, IsEmpty());
  }
  TuningSandbox sandbox_;
};
TW_ON_EACH_DEVICE(Rehearsed);

TEST_P(Rehearsed, ATablesBuffersAreChangedOnceAndByTheWinnerAlone) {
  const std::vector<Tensor> buffers = {repeated(device(), 1.5F, 200), repeated(device(), 4.0F, 200)};
  const Tensor count = repeated(device(), 0, 1);
  tuned(R"(__global__ void k(float** table, int* count) {
    float* own = *(table + get_program_id(0));
    *(own + 0 ... 32) = *(own + 0 ... 32) * 2;
    *(own + 100 + BLOCK) = -1;
    atomic_add(own + 199, 1.0f);
    atomic_add(count, 1);
  })")
      .launch(device(), 2, table_of(device(), buffers), count);
  for (const auto& [buffer, old] : {std::pair(buffers[0], 1.5F), std::pair(buffers[1], 4.0F)}) {
    const std::vector<float> found = buffer.to_vector<float>();
    EXPECT_EQ(std::ranges::count(found, 2 * old), 32);
    EXPECT_EQ(std::ranges::count(found, -1), 1);
    EXPECT_EQ(found[199], old + 1);
  }
  EXPECT_THAT(count.to_vector<int>(), ElementsAre(2));
  expect_tuned();
}

TEST_P(Rehearsed, EveryBitStaysWhereOnlyALoserWouldWrite) {
  const std::vector<std::string> writes = {"*((bool*)p + i) = i > 3",
                                           "*((half*)p + i) = (half)i",
                                           "*((e4m3*)p + i) = (e4m3)i",
                                           "*((double*)p + i) = (double)i",
                                           "*((char**)p + i) = (char*)p + i",
                                           "atomic_add((half*)p + i, (half)i)",
                                           "atomic_max((int*)p + i, 0x7fffffff)",
                                           "atomic_xchg((float*)p + i, 1.0f)"};
  for (const std::string& write : writes) {
    const Tensor bytes = repeated<std::uint8_t>(device(), 0x7B, 1024);
    const Call call =
        tuned("__global__ void k(char** table) { char* p = *table; int i[BLOCK] = 0 ... BLOCK; " + write + "; }")
            .bind({{"table", table_of(device(), {bytes})}});
    call.prepare(device(), [](const Call&, const Config&) { return 1; });
    EXPECT_THAT(bytes.to_vector<std::uint8_t>(), Each(0x7B)) << write;
  }
  expect_tuned(writes.size());
}

TEST_P(Rehearsed, RawPointersMayOverlap) {
  const Tensor x = repeated(device(), 2, 2);
  auto* first = static_cast<int*>(x.data());
  tuned("__global__ void k(int* to, int* from) { *to = *from + *(from + 1); }").launch(device(), 1, first + 1, first);
  EXPECT_THAT(x.to_vector<int>(), ElementsAre(2, 4));
  expect_tuned();
}

TEST_P(Rehearsed, AQueueOfWorkIsNoWait) {
  const Tensor x = repeated(device(), 5, 10);
  tuned(R"(__global__ void k(int** table, int* next) {
    int item = atomic_add(next, 1);
    while (item < 10) { *(*table + item) += 1; item = atomic_add(next, 1); }
  })")
      .launch(device(), 2, table_of(device(), {x}), repeated(device(), 0, 1));
  EXPECT_THAT(x.to_vector<int>(), Each(6));
  expect_tuned();
}

TEST(Rehearsal, DoesTheWorkThatItDoesNotStore) {
  const TuningSandbox sandbox;
  const Tensor x = repeated(Device::cpu(), 1.0F, 1);
  const Kernel kernel = tuned(R"(__global__ void k(float** table) {
    float value = **table;
    for (int step = 0; step < BLOCK; step++) value = value * value + 0.25f;
    **table = value;
  })",
                              2'000'000, 1);
  kernel.launch(Device::cpu(), 1, table_of(Device::cpu(), {x}));
  EXPECT_THAT(x.to_vector<float>(), ElementsAre(1.25F));
}

TEST(Rehearsal, IsNotMadeOfAKernelThatMayNeedItsOwnWrites) {
  for (const auto& [body, reason] : {
           std::pair("*p = 1; *(p + *p) = 7;", "read such a write back"),
           std::pair("*p = 1; *flag = *p; *(p + *flag) = 7;", "read such a write back"),
           std::pair("*(p + 1) = 7; atomic_xchg(*(table + 1), 1); while (atomic_add(flag, 0) == 0) {}", "wait for"),
       }) {
    const TuningSandbox sandbox;
    const Tensor x = repeated(Device::cpu(), 1 << 30, 2), flag = repeated(Device::cpu(), 0, 1);
    tuned(std::string("__global__ void k(int** table, int* flag) { int* p = *table; ") + body + "}")
        .launch(Device::cpu(), 1, table_of(Device::cpu(), {x, flag}), flag);
    EXPECT_EQ(x.to_vector<int>()[1], 7);
    EXPECT_THAT(sandbox.warnings, ElementsAre(testing::AllOf(HasSubstr("k is not tuned"), HasSubstr(reason))));
  }
}

}  // namespace
}  // namespace tw::tuning
