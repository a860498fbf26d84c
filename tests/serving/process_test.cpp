// What a long-lived host needs of the library.
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include "serving/fixture.hpp"
#include "support/process.hpp"

namespace tw {
namespace {

/// Calls `use` with 10,000 numbers, after enough for every table to reach its size.
void expect_no_leak(const std::function<void(int)>& use) {
  const auto holdings_after = [&](int first, int end) {
    for (int number = first; number < end; ++number) use(number);
    return std::tuple(static_cast<std::int64_t>(mallinfo2().uordblks), list_folder("/proc/self/fd").size(),
                      std::ranges::count(read_file("/proc/self/maps").value(), '\n'));
  };
  const auto [bytes_before, files_before, mappings_before] = holdings_after(10000, 10300);
  const auto [bytes, files, mappings] = holdings_after(0, 10000);
  // Less than the smallest allocation for each kernel.
  EXPECT_LT(bytes - bytes_before, 10000 * 16);
  EXPECT_EQ(files, files_before);
  EXPECT_LT(mappings - mappings_before, 100);
}

TEST(TenThousandKernels, OfBothLanguagesLeaveNothing) {
  const Module tile_c = Module::parse("__global__ void k(int* x) { *x = VALUE; }");
  const Module triton = Module::parse(
      "import triton\nimport triton.language as tl\n@triton.jit\ndef k(x):\n    tl.store(x, VALUE)\n", {}, "k.py");
  expect_no_leak([&](int value) {
    int x = -1;
    (value % 2 == 0 ? tile_c : triton)
        .kernel({}, {.constants = {{"VALUE", value}}})
        .launch(Device::named("interp"), 1, &x);
    ASSERT_EQ(x, value);
  });
}

TEST(TenThousandKernels, InMachineCodeLeaveNothing) {
  test::Sandbox sandbox;
  int x = 0;
  expect_no_leak([&](int) {
    Module::parse("__global__ void k(int* x) { *x += 1; }").kernel().launch(Device::cpu(), 1, &x);
    sandbox.restart();
  });
  EXPECT_EQ(x, 10300);
  EXPECT_EQ(sandbox.disk_hits(), 10299);
}

TEST(AForkedChild, CompilesAndTunesKernelsOfItsOwn) {
  const test::Sandbox sandbox;
  std::vector<int> x(4096);
  increment_by(1).launch(Device::cpu(), 4, x.data(), 1, 4096);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const Kernel tuned =
        Module::parse(kIncrement, {{"AMOUNT", 2}}).kernel({}, {.configs = {{.num_warps = 1}, {.num_warps = 2}}});
    tuned.launch(Device::cpu(), 4, TensorView(Device::cpu(), x.data(), i32, {4096}), 1, 4096);
    _exit(x.back());
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), 3);
}

TEST(AMissingPart, IsNamedWithWhatToDo) {
  const TemporaryFolder folder;
  const auto message_of = [&](const std::string& variables, const std::string& words) {
    const std::string command = fmt::format("{} \"$1\" {} examples/add.tc TYPE=f32 -D BLOCK=8", variables, words);
    EXPECT_EQ(run_program({"/bin/sh", "-c", command, "sh", TOOL_PATH}, "/dev/null", folder / "errors"), 1);
    return read_file(folder / "errors").value();
  };
  EXPECT_THAT(message_of("TILEWRIGHT_NVRTC=/nowhere", "compile --target sm_90 --emit binary"),
              HasSubstr("install the CUDA toolkit"));
  EXPECT_THAT(message_of("PATH=/nowhere TILEWRIGHT_CC=", "compile --target cpu --emit binary"),
              HasSubstr("install gcc or clang"));
  EXPECT_THAT(message_of("CUDA_VISIBLE_DEVICES=", "run --device cuda --grid 1"), HasSubstr("use the device cpu"));
}

}  // namespace
}  // namespace tw
