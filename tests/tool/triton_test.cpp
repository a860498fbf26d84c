#include "tool/fixture.hpp"

namespace tw::tool {
namespace {

using testing::HasSubstr;

constexpr const char* kFill = R"(import triton, triton.language as tl
from settings import GAIN

@triton.autotune([triton.Config({"BLOCK": 2})], ["n"])
@triton.jit
def fill(out, n, unused, MODE: tl.constexpr, SHAPE: tl.constexpr, BLOCK: tl.constexpr, T: tl.constexpr = tl.int8):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    if unused is None and MODE == "on":
        tl.store(out + i, GAIN * SHAPE[1] + T.itemsize, i < n)
)";

TEST_F(Tool, RunsTritonWithBindingsAndAGridExpression) {
  write("my fill.py", kFill);
  const std::string run =
      R"(run 'my fill.py' --device interp --print out out=i32[6] n=5 unused=None 'MODE="on"' 'SHAPE=(2,3)' )";
  EXPECT_EQ(tool(run + "--bind 'GAIN=2 * 5' --grid 'cdiv(n, BLOCK)'").out, "out: i32[6]\n31 31 31 31 31 0\n");
  EXPECT_EQ(tool(run + "--bind GAIN=1 BLOCK=3 T=tl.float32 --grid 'BLOCK // 3, 1'").out, "out: i32[6]\n7 7 7 0 0 0\n");
  expect_failure(run + "--grid 1", 1, "settings.GAIN");
  expect_failure(run + "--bind GAIN=1 --grid 'cdiv(n, TILE)'", 2, "'TILE' is not defined");
  expect_failure(run + "--bind GAIN=1 --grid 1 TILE=4", 1, "no parameter 'TILE'");
  expect_failure("run 'my fill.py' --grid 1 --device interp out=i32[6]", 1, "argument 'n'");
}

TEST_F(Tool, PassesTensorDescriptors) {
  write("k.py", "import triton\n@triton.jit\ndef k(d): d.store([1, 1], 7)\n");
  EXPECT_EQ(tool("run k.py 'd=i8[2,4]@(2,2)' --grid 1 --device interp --print d").out,
            "d: i8[2, 4]\n0 0 0 0\n0 7 7 0\n");
  expect_failure("run k.py 'd=i8[2,4]@(2,)' --grid 1 --device interp", 1, "argument 'd'");
}

TEST_F(Tool, ChecksAFolder) {
  shell("mkdir -p project/ops lib");
  write("project/ops/fill.py", kFill);
  write("project/setup.py", "print 'no kernels here'\n");
  write("project/idle.tc", "__global__ void idle(int n) {}\n");
  write("lib/settings.py", "GAIN = 2\n");
  const Outcome good = tool("check project -I lib");
  EXPECT_EQ(good.status, 0);
  EXPECT_THAT(good.out, HasSubstr("project/ops/fill.py:6:5: kernel fill: ok"));
  EXPECT_THAT(good.out, HasSubstr("kernel idle: ok"));
  expect_failure("check project", 1, "project/ops/fill.py:9:27: error: 'settings.GAIN'");
  expect_failure("check absent.py", 1, "cannot read absent.py");
}

}  // namespace
}  // namespace tw::tool
