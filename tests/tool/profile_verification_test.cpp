// Right results pass, and wrong ones do not.
#include "tool/profile_fixture.hpp"

namespace tw::tool {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

class Verified : public Profiler, public testing::WithParamInterface<const char*> {};

TEST_P(Verified, PassesUnlessAnErrorIsPlanted) {
  const std::string words = GetParam() + std::string(" --profiling-enabled=false");
  const std::vector<Row> rows = rows_of(words);
  EXPECT_FALSE(rows.empty());
  EXPECT_THAT(cells(rows, {"Disposition"}), Each("passed"));
  EXPECT_THAT(cells(rows_of(words + " --plant-error", 1), {"Disposition"}), Each("incorrect"));
}

INSTANTIATE_TEST_SUITE_P(
    , Verified,
    testing::Values(
        "--m=9 --n=17 --k=24 --A=f16,bf16:row,tf32,f64,s8,u8,fe4m3,cf32,s4,b1",
        "--m=9 --n=17 --k=24 --A=f16:row,f32,cf64 --alpha=0.3 --beta=-2 --batch_count=2 --dist=gaussian,scale:-1",
        "--m=9 --n=17 --k=24 --A=s8 --C=s8,s32 --dist=sequential --batch_count=2",
        "--m=9 --n=17 --k=24 --A=f16,s8 '--epilogue=gelu(acc / 16.0f + bias) + skip'",
        "--m=9 --n=17 --k=200 --device=sim:sm_90 --A=bf16:row --split_k_slices=2 --split_k_mode=serial,parallel",
        "--operation=GroupedGemm --problem-sizes=[16x8x8][3x20x9] --beta=0,2",
        "--operation=grouped_gemm --problem-sizes=[8x8x8],[4x8x3][2x2x2]",
        "--operation=grouped_gemm --m=9 --n=8 --k=16 --num_groups=1,3 --A=fe4m3:row",
        "--m=9 --n=17 --k=24 --gemm_kind=batched --batch_count=2",
        "--operation=blockwise_gemm --m=9 --n=70 --k=100 --scale_vec_size_k=32 --scale_vec_size_n=1,32 "
        "--batch_count=1,2",
        "--operation=packed_gemm --m=3 --n=20 --k=160 --group=32 --type=bf16 --format=gptq,q8_0,q4_0,q4_k,q6_k,mxfp4",
        "--operation=experts --tokens=5 --features=32 --hidden=16 --experts=3 --type=f16 --weights=plain,fp8,awq",
        "--operation=Conv2d --conv_kind=fprop --input_n=1 --h=5 --c=3 --filter_k=4 --p=5 --Activation=f16:nhwc "
        "--Filter=f16:nchw --Output=f32 --accumulator-type=f32",
        "--operation=conv2d --n=1 --h=5 --w=6 --c=3 --k=4 --stride_h=2 --layout=nchw,nhwc",
        "--operation=conv2d --n=2 --h=5 --w=6 --c=4 --k=8 --g=1,2,4 --stride_h=2 --conv_kind=fprop,dgrad,wgrad",
        "--operation=attention --queries=9 --keys=5,20 --features=16 --heads=2 --key_heads=1 --causal "
        "--pass=forward,backward",
        "--operation=attention --queries=12 --features=16 --heads=2 --batch=3 --packed --window_left=5 --softcap=2 "
        "--sinks '--score=score * (1 + head) + 0.1 * key' '--mask=key % 4 != batch' --pass=forward,backward",
        "--operation=attention --queries=2 --keys=32 --page=8 --batch=2 --heads=2 --key_heads=1 --features=24 "
        "--value_features=16 --latent --packed=false,true --key_type=f16,fe4m3",
        "--operation=block_sparse_gemm --m=32 --n=24 --k=40 --block=8 --batch=2 --sparse=a,result",
        "--operation=block_sparse_softmax --rows=16 --columns=40 --block=8 --density=0.5 --pass=forward,backward",
        "--operation=softmax --rows=3 --columns=77 --type=bf16,f64 --pass=forward,backward",
        "--operation=log_softmax --rows=3 --columns=77 --pass=forward,backward",
        "--operation=softmin --rows=3 --columns=77 --pass=forward,backward",
        "--operation=cross_entropy --rows=3 --columns=77 --pass=forward,backward",
        "--operation=layer_norm --rows=3 --columns=77 --type=f16,f32 --pass=forward,backward",
        "--operation=rms_norm --rows=3 --columns=77 --pass=forward,backward",
        "--operation=map --n=99 --type=bf16,s32 '--expression=(float)x * exp(y)' '--expression=x > y'",
        "--operation=copy --rows=5 --columns=7 --to=s8,f16:column,cf32",
        "--operation=reduce --rows=5 --columns=7 --kind=sum,mean,prod,norm,argmin,nanmax,any,count_nonzero "
        "--axis=0,1,all",
        "--operation=examples/layer_norm.py --let rows=2 width=40 y=f16[rows,width] x=f32[rows,width] --grid=rows"));

TEST_F(Profiler, WholeNumbersMustMatchExactlyAndAWrongRowIsNotTimed) {
  const Row row = rows_of("--m=8 --n=8 --k=64 --plant-error --save-workspace=incorrect", 1).at(0);
  EXPECT_THAT(row.at("Note"),
              testing::MatchesRegex(R"(D\[4, 0\] is .*, not -?[0-9]+; wrong in 1 of 64 checked elements)"));
  EXPECT_EQ(row.at("Runtime"), "");
  EXPECT_THAT(read("problem1.tilewright.D.npy"), HasSubstr("(8, 8)"));
  EXPECT_EQ(rows_of("--m=8 --n=8 --k=64 --plant-error --epsilon=0.05").at(0).at("Disposition"), "passed");
  EXPECT_EQ(rows_of("--m=8 --n=8 --k=8 --verification-enabled=false").at(0).at("Disposition"), "not_verified");
  rows_of("--m=8 --n=8 --k=8 --verification-enabled=false --verification-required", 1);
}

TEST_F(Profiler, ALargeProductIsSampled) {
  const std::string words =
      "--device=cpu --m=600 --n=500 --k=700 --profiling-enabled=false --dist=uniform,min:0,scale:-1";
  EXPECT_EQ(rows_of(words).at(0).at("Disposition"), "passed");
  EXPECT_THAT(rows_of(words + " --plant-error", 1).at(0).at("Note"), testing::ContainsRegex("1 of 9[0-9]{4} checked"));
}

TEST_F(Profiler, SweepsAUsersKernel) {
  const std::vector<Row> rows = rows_of(
      "--operation=examples/add.tc --device=sim:sm_80 TYPE=f16,f32 n=100:200:100 -D BLOCK=64,n+28 "
      "z=TYPE[n] x=TYPE[n] y=TYPE[n]:uniform,min:0,max:9 --grid 'cdiv(n, BLOCK)' --flops=2*n");
  EXPECT_THAT(
      cells(rows, {"TYPE", "n", "BLOCK", "Bytes", "Flops"}),
      ElementsAre("f16 100 64 600 200", "f32 100 64 1200 200", "f16 200 64 1200 400", "f32 200 64 2400 400",
                  "f16 100 128 600 200", "f32 100 128 1200 200", "f16 200 228 1200 400", "f32 200 228 2400 400"));
  EXPECT_THAT(cells(rows, {"Disposition"}), Each("passed"));
  expect_failure("profile --operation=examples/add.tc n=1", 2, "needs --grid");
  expect_failure("profile --operation=absent.tc --grid=1", 1, "cannot read absent.tc");
  expect_failure("profile --operation=examples/add.tc -DBLOCK=8 TYPE=f32 z=f32[size] --grid=1", 2,
                 "z: 'size' should be a number");
  expect_failure("profile --operation=examples/add.tc --grid=1", 1, "examples/add.tc:2:");
}

TEST_F(Profiler, HoldsAUsersKernelToTheInterpreterOrToAFile) {
  write("k.tc",
        "__global__ void k(float* sum, float* x) { assert(BLOCK > 0); atomic_add(sum, (*(x + get_program_id(0) * BLOCK "
        "+ 0 ... BLOCK))[+] + BIAS); }");
  const std::string arguments = " sum=f32[1]:sequential,delta:0 x=f32[64]:sequential,delta:1 --grid=64//BLOCK";
  const std::string tuned =
      "--operation=k.tc --device=cpu --roofline=false --workspace-count=1 --profiling-iterations=1 --config BLOCK=8 "
      "--config BLOCK=16";
  EXPECT_EQ(rows_of(tuned + " -DBIAS=1" + arguments).at(0).at("Disposition"), "passed");
  tool("run k.tc --device interp -DBLOCK=8 -DBIAS=0 --save sum=sum.npy" + arguments);
  EXPECT_THAT(
      cells(rows_of("--operation=k.tc -DBLOCK=16 -DBIAS=0,1 --expect=sum=sum.npy" + arguments, 1), {"Disposition"}),
      ElementsAre("passed", "incorrect"));
}

}  // namespace
}  // namespace tw::tool
