// Checked mode on the interpreter: races between programs.
#include <gmock/gmock.h>

#include "helpers/devices.hpp"
#include "helpers/errors.hpp"

namespace tw::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

/// The body starts on line 2. It has the zeroed buffers `x` and `flags`, and its program's number `p` of `n`.
std::string report_of(const std::string& body, int programs, bool checked = true) {
  const std::string source =
      "__global__ void k(int* x, int* flags) { int p = get_program_id(0), n = get_num_programs(0);\n";
  std::vector<int> x(4 * programs + 64), flags(2 * programs + 64);
  return error_of([&] {
    run(Device::named("interp"), source + body + "}", programs, {x, flags}, {.checked = checked});
  });
}

TEST(Races, AreReportedWithBothProgramsAndBothLines) {
  const std::string overlapping = "int v[4] = x[3 * p + 0 ... 4];\nx[3 * p + 0 ... 4] = v + 1;";
  EXPECT_THAT(
      report_of(overlapping, 2),
      AllOf(HasSubstr("kernel.tc:2:"), HasSubstr("race in 'k' on index 3 of 'x': program (1, 0, 0) reads it here, "
                                                 "and program (0, 0, 0) writes it at kernel.tc:3:")));
  EXPECT_EQ(report_of(overlapping, 2, false), "no error");
}

TEST(Races, EveryKindOfConflictIsFound) {
  for (const char* body : {
           "*x = p + 1;",
           "if (p == 2) *x = 5; else flags[p] = *x;",
           "flags[p] = *x; if (p == 2) *x = 5;",
           "if (p == 0) *x = 1; else atomic_add(x, 1);",
           "if (p == 2) flags[0] = *x; else atomic_add(x, 1);",
           "if (p == 0) ((long*)x)[0] = 1; else ((char*)x)[6 + p] = 1;",
       }) {
    EXPECT_THAT(report_of(body, 3), HasSubstr("race in 'k'")) << body;
  }
}

TEST(Races, SharingThatIsHarmlessIsNotReported) {
  for (const char* body : {
           "x[p] = flags[0 ... 8][+];",
           "x[p] = 1; x[p] += 1;",
           "((char*)x)[p] = p + 1;",
           "atomic_add(x + 0 ... 4, 1); atomic_max(x, p);",
           "*x = 4; flags[p] = *x;",
       }) {
    EXPECT_EQ(report_of(body, 9), "no error") << body;
  }
}

TEST(Races, ALockOrdersOnlyWhatItGuards) {
  const auto locked = [](const char* lock, const char* before, const char* after) {
    return fmt::format("{1} while (atomic_cas({0}, 0, 1) != 0) {{}} *x += 1; atomic_xchg({0}, 0); {2}", lock, before,
                       after);
  };
  EXPECT_EQ(report_of(locked("flags", "x[p + 1] = 1;", "x[p + 1] += 1;"), 20000), "no error");
  EXPECT_THAT(report_of(locked("flags + p % 2", "", ""), 3), HasSubstr("index 0 of 'x'"));
  EXPECT_THAT(report_of(locked("flags", "", "x[1] += 1;"), 3), HasSubstr("index 1 of 'x'"));
  EXPECT_THAT(report_of(locked("flags", "x[1] += 1;", ""), 3), HasSubstr("index 1 of 'x'"));
}

TEST(Races, TheLastToArriveMayReadEveryPartAndResetTheCounter) {
  const auto arrival = [](const char* atomic) {
    return fmt::format("x[p] = p + 1; if ({} == n - 1) {{ x[0] = x[0 ... 8][+]; *flags = 0; }}", atomic);
  };
  EXPECT_EQ(report_of(arrival("atomic_add(flags, 1)"), 8), "no error");
  // An atomic on a tile is relaxed.
  EXPECT_THAT(report_of(arrival("atomic_add(flags + 0 ... 1, 1)[+]"), 8), HasSubstr("race in 'k'"));
}

TEST(Races, OrderPassesThroughOtherPrograms) {
  // The last of each pair goes on to the next level of a tree, and the last of all reads every leaf.
  const char* tree = R"(x[p] = 1;
    for (int level = n / 2, node = p / 2; level > 0; level /= 2, node /= 2)
      if (atomic_add(flags + level + node, 1) == 0) return;
    x[0] = x[0 ... 16][+];)";
  EXPECT_EQ(report_of(tree, 16), "no error");
  const auto chain = [](const char* first, const char* second) {
    return fmt::format("if (p == 0) *x = 1; {} {} if (p == 2) *x = 2;", first, second);
  };
  const char* await = "atomic_add(flags + p, 0);";
  const char* signal = "atomic_add(flags + p + 1, 1);";
  EXPECT_EQ(report_of(chain(await, signal), 3), "no error");
  EXPECT_THAT(report_of(chain(signal, await), 3), HasSubstr("race in 'k'"));
}

}  // namespace
}  // namespace tw::test
