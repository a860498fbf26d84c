#include "cuda/thread/printer.hpp"

#include <gmock/gmock.h>

#include "sim/writer.hpp"

namespace tw::test {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Printer, ANameNeverBecomesCode) {
  Writer w(80, 32);
  w.kernel.name = "x(){}\n#include <y> \xC3\xA9";
  EXPECT_EQ(cuda::thread::entry_name(w.kernel.name), "tw_x______include__y____");
  EXPECT_THAT(cuda::thread::print(w.kernel), Not(HasSubstr("#include")));
}

TEST(Printer, MarksSourceLinesAndKeepsLoopsRolled) {
  Writer w(80, 32);
  w.at_line(17);
  w.repeat(word(4), [](Operand) {});
  const std::string source = cuda::thread::print(w.kernel);
  EXPECT_THAT(source, HasSubstr("// line 17\n"));
  EXPECT_THAT(source, HasSubstr("#pragma unroll 1\n"));
}

TEST(Printer, WritesNoGuardForAnImmediateAndNoUnusedHelper) {
  Writer w(80, 32);
  w.compute(Fn::Shl, {w.compute(Fn::Div, {w.thread, word(3)}), word(2)});
  const std::string source = cuda::thread::print(w.kernel);
  EXPECT_THAT(source, Not(HasSubstr("?")));
  EXPECT_THAT(source, Not(HasSubstr("\nDEVICE")));
}

TEST(Printer, AnUnusedAtomicResultIsAReductionUnlessItAcquires) {
  for (const auto order : {ir::MemoryOrder::Release, ir::MemoryOrder::Acquire}) {
    Writer w(80, 32);
    w.emit(Opcode::Atomic, {}, {w.address(0), word(1)}).memory_order = order;
    EXPECT_THAT(cuda::thread::print(w.kernel),
                HasSubstr(order == ir::MemoryOrder::Release ? "red.release.gpu" : "atom.acquire.gpu"));
  }
}

}  // namespace
}  // namespace tw::test
