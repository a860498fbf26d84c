// Command lines that were written for cutlass_profiler.
#include "tool/profile_fixture.hpp"

namespace tw::tool {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

TEST_F(Profiler, HasTheColumnsAndUnitsOfCutlass) {
  const Row row =
      rows_of("--m=8 --n=16 --k=8 --A=f16:t --B=*:n --C=f32 --D=bf16:row --beta=2 --batch_count=3 --tags=card:a:b")
          .at(0);
  EXPECT_THAT(read("out.gemm.csv"),
              testing::StartsWith(
                  "card,Problem,Provider,OperationKind,Operation,Disposition,Status,gemm_kind,m,n,k,A,B,C,D,alpha,"));
  EXPECT_THAT(read("out.gemm.csv"), HasSubstr(",min_cc,max_cc,Bytes,Flops,Flops/Byte,Runtime,GB/s,GFLOPs,"));
  EXPECT_THAT(cells({row}, {"card", "Provider", "Disposition", "A", "B", "C", "D", "Bytes", "Flops", "Flops/Byte"}),
              ElementsAre("a:b tilewright passed f16:row f16:column f32:column bf16:row 4224 6912 1"));
  const double milliseconds = std::stod(row.at("Runtime"));
  EXPECT_NEAR(std::stod(row.at("GFLOPs")) * milliseconds * 1e6, 6912, 1);
  EXPECT_NEAR(std::stod(row.at("GB/s")) * milliseconds * 1e-3 * (1 << 30), 4224, 1);
}

TEST_F(Profiler, FiltersOfKernelsChooseTiles) {
  const std::string problem = "--device=sim:sm_90 --m=64 --n=64 --k=64 --A=f16:row ";
  EXPECT_THAT(cells(rows_of(problem + "--cta_m=64 --cta_n=32,64 --cta_k=32 --stages=2"), {"Operation", "Disposition"}),
              ElementsAre("tilewright_gemm_f16_f16_f16_tn_64x32x32_s2 passed",
                          "tilewright_gemm_f16_f16_f16_tn_64x64x32_s2 passed"));
  const std::string names = profile(problem + "--mode=enumerate").out;
  const std::vector<Row> all = rows_of(problem + "--mode=dry_run '--kernels=*'");
  ASSERT_GT(all.size(), 1U);
  for (const Row& row : all) EXPECT_THAT(names, HasSubstr(row.at("Operation") + '\n'));
  const std::string first = all[0].at("Operation");
  const auto selected = [&](const std::string& words) {
    return cells(rows_of(problem + "--mode=dry_run " + words), {"Operation"});
  };
  EXPECT_THAT(selected("'--kernels=gemm*" + first.substr(first.find("_tn_")) + "'"),
              AllOf(Not(testing::IsEmpty()), Each(HasSubstr(first))));
  EXPECT_THAT(selected("--kernels=gemm --ignore-kernels=" + first), Each(Not(HasSubstr(first))));
  expect_failure("profile --kernels=bf16 " + problem, 1, "no kernel matches");
}

TEST_F(Profiler, TheNamesOfCutlassKernelsStandForFlags) {
  const std::string words = "--device=sim:sm_90 --mode=dry_run --m=256 --n=256 --k=128 ";
  const std::pair<const char*, const char*> operands[] = {
      {"sgemm", "f32:column f32:column f32:column"},
      {"'dgemm*tn'", "f64:row f64:column f64:column"},
      {"sgemm --A=f16,*:row", "f32:row f32:column f32:column"},
      {"'cutlass_tensorop_s*gemm_f16_*_nt_align8'", "f16:column f16:row f32:column"},
      {"cutlass_tensorop_bf16_s16816gemm_bf16_128x128_32x3_tt_align8", "bf16:row bf16:row bf16:column"},
      {"cutlass_tensorop_s1688gemm_128x128_16x4_nn_align4", "tf32:column tf32:column f32:column"},
      {"'i16832*tn'", "s8:row s8:column s32:column"},
      {"'cutlass3x_sm90_tensorop_s64x128x32gemm_e4m3_e5m2_f32_void_f16_*_tnt_align16_warpspecialized_epi_tma'",
       "fe4m3:row fe5m2:column void:row"}};
  for (const auto& [name, expected] : operands) {
    EXPECT_THAT(cells(rows_of(words + "--kernels=" + name), {"A", "B", "C"}), ElementsAre(expected)) << name;
  }
  EXPECT_THAT(cells(rows_of(words + "'--kernels=cutlass_simt_sgemm_64x128_8x2_nn_align1, sm90*128x64x32_2x1x1_4_tnn'"),
                    {"cta_m", "cta_n", "cta_k", "stages"}),
              ElementsAre("64 128 8 2", "128 64 32 4"));
  expect_failure("profile " + words + "--kernels=sgemm --A=f16", 1, "no kernel matches");
  expect_failure("profile --kernels=cutlass_tensorop_s16832spgemm_f16", 2, "'s16832spgemm'");
  expect_failure("profile --operation=softmax --kernels=sgemm", 2, "not for softmax");
}

TEST_F(Profiler, TakesTheOtherSpellingsOfCutlass) {
  const std::string words = "--device=sim:sm_80 --mode=dry_run ";
  EXPECT_THAT(
      cells(rows_of(words +
                    "--op_class=simt --enable-best-kernel-for-fixed-shape --initialization=true "
                    "--runtime_input_datatype_a=invalid --runtime-input-datatype::b=e4m3 --library-algo-mode=default"),
            {"A", "tune"}),
      ElementsAre("f32:column true"));
  EXPECT_THAT(cells(rows_of(words + "--accum=f32,s32,f64"), {"A"}),
              ElementsAre("f16:column", "s8:column", "f64:column"));
  EXPECT_THAT(profile(words + "--cluster-shape::m=2 --minimum-compute-capability=80").err,
              HasSubstr("--cluster-shape::m, --minimum-compute-capability have no effect"));
  EXPECT_EQ(profile("--device=999").status, 1) << "it is a GPU that is absent, and no wrong command line";
}

}  // namespace
}  // namespace tw::tool
