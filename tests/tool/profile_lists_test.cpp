// --problems.
#include "tool/profile_fixture.hpp"

namespace tw::tool {
namespace {

using testing::ElementsAre;

TEST_F(Profiler, ReadsProblemsAsSpreadsheetsSaveThem) {
  write("my list.csv",
        "\xEF\xBB\xBF"
        "Layer;M;N;k;alpha;Batch count\r\n\"q; \"\"k\"\"\nv\";8;16;8;0,5;\r\n;;;;;\r\nAusgänge; 4 ;8;24;;2\r\n");
  const std::vector<std::string> columns = {"Layer", "m", "n", "k", "alpha", "batch_count", "beta", "Disposition"};
  const std::vector<Row> rows = rows_of("'--problems=my list.csv' --beta=3");
  EXPECT_THAT(cells(rows, columns), ElementsAre("q; \"k\"\nv 8 16 8 0.5 1 3 passed", "Ausgänge 4 8 24 1 2 3 passed"));
  write("again.csv", read("out.gemm.csv"));
  EXPECT_EQ(cells(rows_of("--problems=again.csv"), columns), cells(rows, columns));

  const std::pair<const char*, const char*> mistakes[] = {
      {"m,n\n8,8\n8,\"64,96\"\n", "list.csv:3: --n: '64,96' is no integer"},
      {"m;n\n8;4.000\n", "list.csv:2: --n: '4.000' may be 4 or 4000"},
      {"m\n8.5\n", "'8.5' is no integer"},
      {"m\n8,9\n", "list.csv:2: '9' is under no heading"},
      {"1,2,3\n4,4,4\n", "no heading names an argument"},
      {"m,M\n4,4\n", "two columns give 'm'"},
      {"m\n\"8\n", "a quote is never closed"},
      {"m,n\n", "has no problem"}};
  for (const auto& [text, message] : mistakes) {
    write("list.csv", text);
    expect_failure("profile --device=interp --problems=list.csv", 1, message);
  }
}

TEST_F(Profiler, ReadsTitlesAndFormattedNumbers) {
  for (const char* text : {"Shapes; first try\n\nM,N,a,Alpha\n\"11,008\",4096.0,BF16:Row,\"1,200.5\"\n",
                           "Shapes, first try;;;\nm;n;A;alpha\n11.008;4096,00;bf16:row;1.200,5\n",
                           "sep=;\nm;n;A;alpha;note\n11\u00A0008;4,096E+03;bf16:t;1200,5;\"a, \"\n",
                           "m\tn\tA\talpha\n11008\t4,096\tbf16:row\t1200.5\nm\tn\tA\talpha\n"}) {
    write("list.csv", text);
    EXPECT_THAT(cells(rows_of("--mode=dry_run --problems=list.csv"), {"m", "n", "A", "alpha"}),
                ElementsAre("11008 4096 bf16:row 1200.5"))
        << text;
  }
}

}  // namespace
}  // namespace tw::tool
