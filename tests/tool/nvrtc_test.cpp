// Which NVRTC is taken, among stand-ins whose code is their version and the architecture that they were given.
#include <fmt/core.h>

#include "helpers/devices.hpp"
#include "tool/fixture.hpp"

namespace tw::tool {
namespace {

using testing::HasSubstr;

constexpr const char* kStandIn = R"(
#include <stdio.h>
#include <string.h>
static const int archs[] = {ARCHS};
static char code[99];
int nvrtcVersion(int* major, int* minor) { *major = MAJOR; *minor = MINOR; return 0; }
int nvrtcGetNumSupportedArchs(int* count) { *count = sizeof archs / sizeof *archs; return 0; }
int nvrtcGetSupportedArchs(int* all) { memcpy(all, archs, sizeof archs); return 0; }
int nvrtcCompileProgram(void* program, int count, char** options) {
  sprintf(code, "%d.%d %s", MAJOR, MINOR, strchr(options[0], '=') + 1);
  return 0;
}
#define NOTHING(name) int nvrtc##name() { return 0; }
NOTHING(GetErrorString) NOTHING(CreateProgram) NOTHING(DestroyProgram) NOTHING(AddNameExpression) NOTHING(GetLoweredName)
#define TEXT(name, size) \
  int nvrtcGet##name##Size(void* program, size_t* bytes) { *bytes = size; return 0; } \
  int nvrtcGet##name(void* program, char* bytes) { memcpy(bytes, code, size); return 0; }
TEXT(ProgramLog, 0) TEXT(PTX, strlen(code) + 1) TEXT(CUBIN, (strstr(code, "sm_") ? strlen(code) : 0))
)";

class ChoiceOfNvrtc : public Tool {
 protected:
  void install(int major, int minor, const std::string& archs) const {
    write("nvrtc.c", kStandIn);
    const std::string command = fmt::format(
        "cc -shared -fPIC nvrtc.c -DMAJOR={0} -DMINOR={1} -DARCHS={2} -o libnvrtc.so.{0}", major, minor, archs);
    ASSERT_EQ(shell(command).status, 0);
  }

  void install_driver(int version) const {
    write("driver.c", fmt::format("int cuDriverGetVersion(int* version) {{ *version = {}; return 0; }}", version));
    ASSERT_EQ(shell("cc -shared -fPIC driver.c -o libcuda.so.1").status, 0);
  }

  Outcome compile(const std::string& target, const std::string& variables = "TILEWRIGHT_NVRTC=") const {
    write("k.tc", "__global__ void k(int* x) { *x = 1; }");
    return shell(variables + " LD_LIBRARY_PATH=$PWD build/tilewright compile k.tc --emit binary --target " + target);
  }
};

// No real NVRTC knows the architectures of three digits here, so an installed one changes nothing.
TEST_F(ChoiceOfNvrtc, FollowsTheDriverAndThenTheGpu) {
  install(13, 0, "80,90,950");
  install(12, 4, "80,90,950,953");
  install_driver(13000);
  EXPECT_EQ(compile("sm_90").out, "13.0 sm_90a");
  EXPECT_EQ(compile("sm_953").out, "12.4 sm_953");
  install_driver(12020);
  EXPECT_EQ(compile("sm_80").out, "12.4 sm_80");
}

TEST_F(ChoiceOfNvrtc, FallsBackToTheGenerationsFirstGpuAndThenToPtx) {
  install(13, 0, "80,90,950");
  install_driver(13000);
  EXPECT_EQ(compile("sm_957").out, "13.0 sm_950");
  EXPECT_EQ(compile("sm_960").out, std::string("13.0 compute_950") + '\0');
}

TEST_F(ChoiceOfNvrtc, PassesOverOneThatIsTooOld) {
  install(12, 0, "80,90");
  EXPECT_THAT(compile("sm_80", "TILEWRIGHT_NVRTC=$PWD/libnvrtc.so.12").err, HasSubstr("NVRTC 12.1 or later"));
}

TEST_F(Tool, OnlyCodeThatNeedsItIsBoundToOneBlackwell) {
  TW_SKIP_IF(test::why_no_nvrtc());
  write("k.py", R"(import triton, triton.language as tl
@triton.jit
def k(x, PACKS: tl.constexpr):
    value = tl.load(x)
    if PACKS:
        value = tl.inline_asm_elementwise(
            "{ .reg .b8 t; cvt.rn.satfinite.e2m1x2.f32 t, $1, $1; cvt.u32.u8 $0, t; }", "=r,f", [value], tl.int32, True, 1)
    tl.store(x, value)
)");
  const std::string compile = "compile k.py x=f32[1] --emit ptx --target sm_100a ";
  if (tool(compile + "PACKS=False").out.find(".target sm_100\n") == std::string::npos) {
    EXPECT_THAT(tool(compile + "PACKS=False").out, HasSubstr(".target sm_90\n"));
    GTEST_SKIP() << "this NVRTC does not know sm_100";
  }
  EXPECT_THAT(tool(compile + "PACKS=True").out, HasSubstr(".target sm_100a\n"));
}

}  // namespace
}  // namespace tw::tool
