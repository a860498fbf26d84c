// The profiler's command line and its reports.
#include "tool/profile_fixture.hpp"

namespace tw::tool {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const std::string kSmall = "--m=8 --n=16 --k=8 ";

TEST_F(Profiler, EarlierArgumentsChangeFastestAndMayBeExpressions) {
  EXPECT_THAT(cells(rows_of("--mode=dry_run --k 5,7 --problem-size::m=8:20:8 --n='2*m' --batch-count=3"),
                    {"m", "n", "k", "batch_count"}),
              ElementsAre("8 16 5 3", "16 32 5 3", "8 16 7 3", "16 32 7 3"));
  const std::string random = "--mode=dry_run --m=randlg2:16:4096:20:16 --n=rand:1:3:1";
  const std::vector<Row> rows = rows_of(random);
  ASSERT_EQ(rows.size(), 20U);
  for (const Row& row : rows) {
    const int m = std::stoi(row.at("m"));
    EXPECT_TRUE(m % 16 == 0 && m >= 16 && m <= 4096) << m;
  }
  EXPECT_EQ(rows_of(random), rows);
  EXPECT_NE(rows_of(random + " --seed=1"), rows);
}

TEST_F(Profiler, AWrongFlagOrValueIsNamed) {
  const std::pair<const char*, const char*> mistakes[] = {
      {"--alhpa=2", "'--alhpa' for gemm; is it --alpha?"},
      {"--dist=gausian", "gausian"},
      {"--m=0", "0 is below 1"},
      {"--m=9:1", "going up"},
      {"--m=1:x", "'x' in '1:x'"},
      {"--m=big", "'big' is no integer"},
      {"--m=n --n=m", "no integer"},
      {"--m=1:99999999999", "at most 100000"},
      {"--m=1:1000 --n=1:1000", "at most 100000"},
      {"--alpha=1:3", "'1:3'"},
      {"--A=f17", "unknown type 'f17'"},
      {"--A=f16:diagonal", "unknown layout"},
      {"--split_k_mode=both", "serial, parallel"},
      {"--providers=mkl", "'mkl'"},
      {"--operation=gem", "none of gemm,"},
      {"--append=maybe", "true or false"},
      {"--tags=card", "NAME:VALUE"},
      {"--tags=a:1,a:2", "'a' is given twice"},
      {"--tags=m:8", "already is a column 'm'"},
      {"--cluster_m=two", "'two'"},
      {"--device=gpu", "--device"},
      {"m=8", "write --m=8"},
      {"--output", "a value is missing"},
      {"--operation=softmax --m=8", "'--m' for softmax"},
      {"--operation=grouped_gemm --problem-sizes=[8x8]", "'8x8' should be MxNxK"}};
  for (const auto& [words, message] : mistakes)
    expect_failure(std::string("profile --device=interp ") + words, 2, message);
  expect_failure("profile --device=interp --report=absent/page.html", 1, "cannot write absent/page.html");
  EXPECT_THAT(profile("--mode=dry_run --cluster_m=2").err, HasSubstr("--cluster_m has no effect"));
  EXPECT_THAT(tool("profile --operation=conv2d --help").out,
              AllOf(HasSubstr("--pad_h"), HasSubstr("--report=FILE.html")));
}

TEST_F(Profiler, RowsThatCannotRunSayWhy) {
  EXPECT_THAT(
      cells(rows_of(kSmall + "--A=f16,s2,f16:nk32 --C=f16,void --beta=1"), {"Disposition"}),
      ElementsAre("passed", "not_supported", "not_supported", "invalid_problem", "not_supported", "not_supported"));
  EXPECT_THAT(rows_of(kSmall + "--A=f16 --accum=f16", 1).at(0).at("Note"), HasSubstr("summed in f32"));
  EXPECT_THAT(rows_of("--m=2000000000 --n=m --k=m", 1).at(0).at("Note"), HasSubstr("would take"));
}

TEST_F(Profiler, AppendsOnlyUnderTheSameColumns) {
  const std::string words = "profile --device=interp --output=log.csv --append " + kSmall;
  for (const char* tag : {"--tags=run:1", "--tags=run:2"}) tool(words + tag);
  expect_failure(words + "--tags=other:3", 1, "other columns");
  EXPECT_THAT(cells(rows_in(read("log.gemm.csv")), {"run"}), ElementsAre("1", "2"));
}

TEST_F(Profiler, TagsAndNamesStayText) {
  write("list.csv", "<b>,m\n</title><img src=x>,8\n=cmd(),16\n");
  const std::vector<Row> rows = rows_of(
      R"(--problems=list.csv --n=8 --k=8 '--tags=<i>:"<script>&,sum:=1+1' --report=page.html --junit-output=j)");
  EXPECT_THAT(cells(rows, {"<i>", "sum", "<b>"}),
              ElementsAre("\"<script>& =1+1 </title><img src=x>", "\"<script>& =1+1 =cmd()"));
  EXPECT_THAT(read("out.gemm.csv"), AllOf(HasSubstr(",'=1+1,"), HasSubstr(",'=cmd()\n")));
  EXPECT_THAT(read("page.html"), AllOf(HasSubstr("&quot;&lt;script&gt;&amp;"), HasSubstr("<svg")));
  for (const char* file : {"page.html", "j.gemm.junit.xml"}) {
    EXPECT_THAT(read(file), AllOf(HasSubstr("&lt;img"), Not(testing::ContainsRegex("<(script|img|i>|b>)"))));
  }
}

TEST_F(Profiler, TimesAPeerInTurnsAndRedrawsFromJson) {
  const std::string files = " --report=page.html --chart=chart.svg";
  const Outcome first = profile(
      "--device=cpu --m=48,64 --n=m --k=m --A=f32:row --C=*:row,*:column --beta=2 --batch_count=2 "
      "--providers=blas,cublas --profiling-iterations=2 --workspace-count=2 --json=rows.json" +
      files);
  EXPECT_THAT(first.err, HasSubstr("cublas is left out"));
  const std::string page = read("page.html");
  const std::vector<Row> rows = rows_in(read("out.gemm.csv"));
  EXPECT_THAT(cells(rows, {"Disposition"}), Each("passed"));
  EXPECT_THAT(page,
              AllOf(HasSubstr("Speed of gemm"), HasSubstr("m = n = k"), HasSubstr("f32: "), Not(HasSubstr("nan"))));
  EXPECT_GT(std::stod(rows.at(0).at("Roofline")), 0);

  EXPECT_EQ(profile("--from-json=rows.json" + files).status, 0);
  EXPECT_EQ(read("page.html"), page);
  EXPECT_EQ(rows_in(read("out.gemm.csv")), rows);
  EXPECT_THAT(page, HasSubstr(read("chart.svg")));
  write("rows.json", R"({"tilewright_profile": 2})");
  expect_failure("profile --from-json=rows.json", 1, "version 2");

  if (first.err.find("no BLAS") != std::string::npos) GTEST_SKIP() << "there is no BLAS";
  ASSERT_EQ(rows.size(), 8U);
  EXPECT_EQ(rows[1].at("Provider"), "blas");
  EXPECT_THAT(rows[0].at("Library"), testing::StartsWith("Tilewright 0."));
  const std::string library = rows[1].at("Library");
  EXPECT_THAT(library, testing::ContainsRegex("[0-9]\\.[0-9]|unknown"));
  for (const std::string& text : {first.out, page, read("chart.svg")}) EXPECT_THAT(text, HasSubstr(library));
  EXPECT_NEAR(std::stod(rows[0].at("Ratio")) * std::stod(rows[0].at("Runtime")) / std::stod(rows[1].at("Runtime")), 1,
              1e-4);
}

TEST_F(Profiler, SaysWhenThePeerIsTheReferenceBlas) {
  // Like Netlib's, it has its version in its file's name alone. It also takes the place of any OpenBLAS.
  write("blas.c", "void sgemm_(void) {}");
  ASSERT_EQ(shell("cc -shared blas.c -o libblas.so.3.9.1 && ln -s libblas.so.3.9.1 libopenblas.so.0").status, 0);
  const Outcome outcome = shell(
      "LD_LIBRARY_PATH=$PWD build/tilewright profile --device=cpu --providers=blas --mode=dry_run --json=rows.json");
  for (const std::string& text : {outcome.out, outcome.err, read("rows.json")}) {
    EXPECT_THAT(text, HasSubstr("the unoptimized reference BLAS 3.9.1"));
  }
}

TEST_F(Profiler, MarkupHoldsNoCharacterThatXmlForbids) {
  const std::string forbidden[] = {"\xEF\xBF\xBE", "\xEF\xBF\xBF", "\xED\xA0\x80", "\xE0\x80\x80", "\xF4\x90\x80\x80"};
  std::string list = "name,m,n,k\n\xF0\x9F\x99\x82,8,8,8\n";
  for (const std::string& bytes : forbidden) list += "x" + bytes + ",8,8,8\n";
  write("list.csv", list);
  ASSERT_EQ(profile("--problems=list.csv --mode=dry_run --junit-output=out").status, 0);
  const std::string xml = read("out.gemm.junit.xml");
  EXPECT_THAT(xml, HasSubstr("\xF0\x9F\x99\x82"));
  for (const std::string& bytes : forbidden) EXPECT_EQ(xml.find(bytes), std::string::npos);
}

TEST_F(Profiler, AnInterruptLosesNoRow) {
  for (const std::string signal : {"INT", "KILL"}) {
    shell(
        "rm -f out.gemm.csv; build/tilewright profile --device=interp --m=1:9999 --n=8 --k=8 --sleep-duration=50 "
        "--output=out "
        "--json=rows.json --report=page.html & until [ \"$(cat out.gemm.csv | wc -l)\" -gt 2 ] || ! kill -0 $!; do "
        "sleep 0.02; done; kill -" +
        signal + " $!; wait");
    const std::size_t saved = rows_in(read("out.gemm.csv")).size();
    EXPECT_TRUE(saved >= 2 && saved < 9999) << saved;
    if (signal == "INT") {
      EXPECT_THAT(read("page.html"), HasSubstr(std::to_string(saved) + " passed"));
    }
    // A kill may come between the two files.
    EXPECT_GE(rows_of("--from-json=rows.json").size() + 1, saved);
  }
}

}  // namespace
}  // namespace tw::tool
