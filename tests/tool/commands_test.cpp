#include "helpers/devices.hpp"
#include "tool/fixture.hpp"

namespace tw::tool {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

const std::string kAdd = "examples/add.tc TYPE=f32 -D BLOCK=1024 ";
const std::string kAddArguments = "z=f32[8] x=f32[8] y=f32[8] n=8 ";

TEST_F(Tool, ReadsEveryFormOfBuffer) {
  EXPECT_EQ(shown("tl.int16", "s16[2, 2]"), "x: i16[2, 2]\n0 0\n0 0\n");
  EXPECT_EQ(shown("f32", "f32[3]:sequential,start:1e+1,delta:+2"), "x: f32[3]\n10 12 14\n");
  EXPECT_EQ(shown("f32", "f32[2]:sequential,delta:1e+1"), "x: f32[2]\n0 10\n");
  EXPECT_EQ(shown("u8", "u8[]:identity"), "x: u8[]\n1\n");
  EXPECT_EQ(shown("f64", "f64[0]"), "x: f64[0]\n");
  EXPECT_NE(shown("f32", "f32[4]:uniform,scale:-1"), shown("f32", "f32[4]:uniform,scale:-1", "--seed 1"));
}

TEST_F(Tool, PassesScalarsOffsetsAndConstants) {
  write("my kernel.tc", R"(
    #include <twice.h>
    __global__ void other() {}
    __global__ void k(double* out, int* none, bool flag, float real, uint64 large) {
      int ones[SHAPE] = 1;
      int count = ones[+, :][+];
      *out = TWICE(count) + BARE;
      *(out + 1) = FUNCTION(real);
      *(out + 2) = flag && !none;
      *(out + 3) = large % 1000;
    })");
  shell("mkdir inc && echo '#define TWICE(v) (2 * (v))' > inc/twice.h");
  const Outcome outcome =
      tool(R"(run 'my kernel.tc' -I inc -D BARE --kernel k out=f64[5]:sequential,start:9+1 none=None flag=True \
    real=-0.5 large=18446744073709551615 'SHAPE=(2, 3)' 'FUNCTION="fabs"' --grid 1,1 --device interp --print out)");
  EXPECT_EQ(outcome.out + outcome.err, "out: f64[5]\n9 13 0.5 1 615\n");
}

TEST_F(Tool, AWrongKernelOrInputIsStatusOne) {
  const std::string run = "run --grid 1 --device interp ";
  write("bad.tc", "__global__ void k(float* x) {\n  *x = mispelt;\n}\n");
  write("kernels.py", "import triton\n");
  EXPECT_THAT(tool(run + "bad.tc x=f32[1]").err, StartsWith("bad.tc:2:8: error:"));
  expect_failure(run + "bad.tc x=f32[1]", 1, "mispelt");
  expect_failure(run + "absent.tc", 1, "cannot read absent.tc");
  expect_failure(run + "kernels.py", 1, "kernels.py has no kernel");
  expect_failure(run + kAdd + "z=f32[8] x=f32[8] y=f32[8]", 1, "'n' of add(");
  expect_failure(run + kAdd + kAddArguments + "m=1", 1, "no parameter 'm'");
  expect_failure(run + kAdd + kAddArguments + "n=1", 1, "given twice");
  expect_failure(run + kAdd + kAddArguments + "--print n", 1, "'n' is no buffer");
  expect_failure(run + kAdd + kAddArguments + "--save z=no/folder.npy", 1, "cannot write no/folder.npy");
  expect_failure(run + kAdd + kAddArguments + "--print z >/dev/full", 1, "standard output");
  for (const char* wrong : {"n=3000000000", "n=1.5", "n=eight", "n=f32[1]", "n="})
    expect_failure(run + kAdd + wrong, 1, "'n'");
  for (const char* wrong : {"z=i64[8]", "z=1", "z=f32[8]+9", "z=f32[-1]", "z=f33[8]", "z=f32[8]:normal", "z=absent.npy",
                            "z=f32[9999999999,9999999999]", "z=f32[9999999999999999]"}) {
    expect_failure(run + kAdd + wrong, 1, "'z'");
  }
}

TEST_F(Tool, AWrongCommandLineIsStatusTwo) {
  expect_failure("", 2, "subcommand");
  expect_failure("run " + kAdd, 2, "--grid");
  for (const char* grid : {"1,2,3,4", "x", "1,", "2147483648"})
    expect_failure("run " + kAdd + "--grid " + grid, 2, "--grid");
  expect_failure("run " + kAdd + "--grid 1 --device gpu", 2, "unknown device");
  expect_failure("run " + kAdd + "--grid 1 --num-warps 64", 2, "--num-warps");
  expect_failure("run " + kAdd + "--grid 1 stray", 2, "NAME=VALUE");
  expect_failure("run " + kAdd + "--grid 1 --fast", 2, "--fast");
  expect_failure("compile " + kAdd + "--target sm_70 --emit ir", 2, "--target");
  expect_failure("compile " + kAdd + "--target cpu", 2, "--emit");
  expect_failure("compile " + kAdd + "--target cpu --emit ptx", 2, "needs a GPU");
  EXPECT_EQ(tool("run --help").status, 0);
}

TEST_F(Tool, CompileWritesEachStageWithNoMemoryForItsBuffers) {
  const std::string compile = "compile " + kAdd + "z=f32[99999999999] x=f32[8] y=f32[8] n=8 ";
  EXPECT_THAT(tool(compile + "--target cpu --emit ir").out, HasSubstr("store"));
  EXPECT_THAT(tool(compile + "--target cpu --emit source").out, HasSubstr("run("));
  EXPECT_THAT(tool(compile + "--target sm_80 --emit schedule").out, HasSubstr("store"));
  EXPECT_THAT(tool(compile + "--target sm_90 --emit source").out, HasSubstr("__global__"));
  EXPECT_EQ(tool(compile + "--target cpu --emit binary -o add.so").out, "");
  EXPECT_THAT(read("add.so"), StartsWith("\177ELF"));
  EXPECT_THAT(tool(compile + "--target cpu --emit ir --dump-passes --time-passes").err,
              AllOf(HasSubstr("// after simplify"), HasSubstr("ms  simplify")));
  expect_failure("compile " + kAdd + "n=8 --target cpu --emit ir", 1, "'z'");
}

TEST_F(Tool, CompileForAGpuExplainsLinesAndResources) {
  TW_SKIP_IF(test::why_no_nvrtc());
  const std::string compile = "compile " + kAdd + kAddArguments + "--target sm_90 ";
  EXPECT_THAT(tool(compile + "--emit ptx").out, HasSubstr(".target sm_90a"));
  EXPECT_THAT(tool(compile + "--emit binary").out, StartsWith("\177ELF"));
  EXPECT_THAT(
      tool(compile + "--explain --num-warps 2").out,
      AllOf(HasSubstr("examples/add.tc:8: *?(inside)(z + index) = left + right;\n    "), HasSubstr("threads: 64\n"),
            testing::ContainsRegex("registers: [1-9]"), HasSubstr("spills: 0 bytes")));
}

TEST_F(Tool, TellsMacrosFromArguments) {
  const std::string run = "run --grid 1 examples/add.tc TYPE=f32 ";
  expect_failure(run + "BLOCK=8 " + kAddArguments, 1, "for a macro, write -D BLOCK=8");
  expect_failure(run + "-D BLOCK=8 z=f32 x=f32[8] y=f32[8] n=8", 1, "argument 'z': a type");
}

TEST_F(Tool, AnUnknownWordIsNamed) {
  expect_failure("rn " + kAdd, 2, "unknown command 'rn'");
  expect_failure("run " + kAdd + "--grid 1 --warps 4", 2, "unknown option '--warps'");
  expect_failure("compile " + kAdd + "--target cpu --emit ir --device cpu", 2, "unknown option '--device'");
}

TEST_F(Tool, AStrayAccessOnTheHostIsStatusOne) {
  write("far.tc", "__global__ void k(char* x, long far) {\n  x[far] = 1;\n}\n");
  for (const std::string device : {"cpu", "interp", "sim:sm_80"}) {
    const std::string run = "run far.tc --grid 64 --device " + device;
    expect_failure(run + " x=None far=0", 1, device == "cpu" ? "outside its buffers" : "far.tc:2:");
    expect_failure(run + " x=None far=8192", 1, "outside its buffers");
  }
}

TEST_F(Tool, NamesACCompilerThatItCannotFind) {
  const test::ScopedVariable compiler("TILEWRIGHT_CC", "cc -O1");
  expect_failure("compile " + kAdd + "--target cpu --emit binary", 1, "TILEWRIGHT_CC is 'cc -O1'");
}

TEST_F(Tool, WithoutNvrtcItSaysWhatToDo) {
  const test::ScopedVariable nvrtc("TILEWRIGHT_NVRTC", "/nowhere/libnvrtc.so");
  expect_failure("compile " + kAdd + "--target sm_80 --emit ptx", 1, "install the CUDA toolkit");
  EXPECT_THAT(tool("info").out,
              AllOf(testing::ContainsRegex("cpu [^\n]*\\(auto\\)"), HasSubstr("sim:sm_90"), HasSubstr("the cache")));
}

TEST_F(Tool, ACrowdOfProcessesSharesOneCache) {
  const std::string run = "build/tilewright run " + kAdd +
                          "z=f32[1] x=f32[1]:identity y=f32[1]:identity n=1 --grid 1 --device cpu --print z";
  const Outcome outcome = shell("for i in 1 2 3 4; do " + run + " | tail -1 & done; wait; " + run + " | tail -1");
  EXPECT_EQ(outcome.out + outcome.err, "2\n2\n2\n2\n2\n");
}

}  // namespace
}  // namespace tw::tool
