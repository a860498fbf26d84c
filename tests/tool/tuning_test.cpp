#include "tool/fixture.hpp"

namespace tw::tool {
namespace {

using testing::HasSubstr;

TEST_F(Tool, RunTunesOnceAndLaunchesOnce) {
  write("k.tc", "__global__ void k(int* x, int n) { *(x + get_program_id(0) * BLOCK + 0 ... BLOCK) += 1; }");
  const std::string run =
      "run k.tc x=i32[4] n=4 --grid n//BLOCK --print x --device cpu --show-tuning --config BLOCK=2 ";
  const std::string both = run + "--config 'BLOCK=4, num_warps=2'";
  EXPECT_EQ(tool(both + " --no-tuning").err, "");
  const Outcome first = tool(both);
  EXPECT_EQ(first.out, "x: i32[4]\n1 1 1 1\n");
  EXPECT_THAT(first.err, testing::AllOf(HasSubstr("BLOCK=4 num_warps=2: "), HasSubstr("fastest: BLOCK=")));
  const Outcome second = tool(both);
  EXPECT_EQ(std::pair(second.out, second.err), std::pair(first.out, std::string()));
  expect_failure(run + "--config BLOCK", 2, "'BLOCK' should be NAME=VALUE");
  EXPECT_THAT(shell("TILEWRIGHT_TUNING=maybe build/tilewright " + both).err, HasSubstr("TILEWRIGHT_TUNING is 'maybe'"));
}

}  // namespace
}  // namespace tw::tool
