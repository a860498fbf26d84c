// Kinds of loop that load and multiply: what each becomes, and that it gives the interpreter's result on every device.
#include <gmock/gmock.h>

#include <fstream>
#include <set>
#include <sstream>

#include "cuda/compile.hpp"
#include "cuda/thread/printer.hpp"
#include "helpers/devices.hpp"
#include "helpers/lowering.hpp"
#include "runtime/gpu/nvrtc.hpp"

namespace tw {
namespace {

using testing::HasSubstr;

struct Kind {
  const char* name;
  const char* defines;  ///< These replace parts of kProduct.
  std::vector<const char*> on_hopper;
  const char* on_ampere = "cp.async";
  int warps = 0;
  int path_of_arch = 0;
  int schedule = kUsualSchedule;
};

constexpr const char* kProduct = R"(
#ifndef T
#define T half
#endif
#ifndef TM
#define TM 128
#endif
#ifndef TN
#define TN 128
#endif
#ifndef TK
#define TK 64
#endif
#ifndef SUM
#define SUM float
#endif
#define IN_A (m[:, newaxis] < M && k[newaxis, :] < K)
#define IN_B (k[:, newaxis] < K && n[newaxis, :] < N)
#define AT_A(rows) (a + (rows)[:, newaxis] * K + k[newaxis, :])
#define AT_B(columns) (b + k[:, newaxis] + (columns)[newaxis, :] * K)
#ifndef A
#define A (*?(IN_A)AT_A(m))
#endif
#ifndef B
#define B (*?(IN_B)AT_B(n))
#endif
#ifndef STEP
#define STEP sum += A @ B
#endif
#ifndef BEFORE
#define BEFORE
#endif
#ifndef RESULT
#define RESULT sum
#endif
__global__ void product(float* c, T* a, T* b, int8* w, int* picks, float* scales, int M, int N, int K) {
  int down = (M + TM - 1) / TM;
  int m[TM] = get_program_id(0) % down * TM + 0 ... TM;
  int n[TN] = get_program_id(0) / down * TN + 0 ... TN;
  SUM sum[TM, TN] = 0;
  BEFORE;
  for (int done = 0; done < K; done += TK) {
    int k[TK] = done + 0 ... TK;
    STEP;
  }
  *?(m[:, newaxis] < M && n[newaxis, :] < N)(c + m[:, newaxis] * N + n[newaxis, :]) = RESULT;
})";

const Kind kKinds[] = {
    {"plain", "", {"filled by TMA, multicast", "a producer warp of its own", "stays in flight", "then TMA"}},
    {"b_by_rows", "B (*?(IN_B)(b + k[:, newaxis] * N + n[newaxis, :]))", {"stays in flight"}},
    {"a_by_columns", "A (*?(IN_A)(a + m[:, newaxis] + k[newaxis, :] * M))", {"stays in flight"}},
    {"narrow_by_columns", "TN 208", {"104 sums a thread", "stays in flight"}, "not powers of two"},
    {"narrow_by_rows", "TN 208;B (*?(IN_B)(b + k[:, newaxis] * N + n[newaxis, :]))", {"stays in flight"}, "mma.sync"},
    {"whole_boxes", "TN 192", {"stays in flight", "then TMA"}, "mma.sync"},
    {"three_slabs", "TN 192;B (*?(IN_B)(b + k[:, newaxis] * N + n[newaxis, :]))", {"multicast"}, "mma.sync"},
    {"uneven_steps", "STEP k = (done / TK ^ 1) * TK + 0 ... TK\\; sum += A @ B", {"filled by TMA, multicast"}},
    {"few_rows", "TM 16", {"dot: wgmma", "stays in flight"}},
    {"odd_rows", "TM 80", {"40 sums a thread", "stays in flight"}, "mma.sync"},
    {"batch_offset", "BEFORE a += get_program_id(0) % 2 * 64", {"filled by TMA"}},
    {"loaded_offset", "BEFORE b += *picks * 8", {"filled by TMA"}},
    {"wrapped",
     "A (*?(k[newaxis, :] < K)AT_A(m % M));B (*?(k[:, newaxis] < K)AT_B(n < N ? n : 0))",
     {"its own\nload: 6 stages of 16384 bytes, filled by TMA, multicast when two blocks need the same tile\ndot"}},
    {"wrapped_and_added_up",
     "A (*?(k[newaxis, :] < K)AT_A(m % M));B (*?(k[:, newaxis] < K)AT_B(n % N));RESULT sum + sum[+, :][newaxis, :]",
     {"TMA", "in tiles that wrap or that a bound cuts by cp.async, 16"}},
    {"gathered",
     "BEFORE int rows[TM] = *?(m < M)(picks + m);A (*?(IN_A)AT_A(rows))",
     {"cp.async, 16 bytes a thread; no TMA, because its rows or columns are gathered"}},
    {"paged",
     "BEFORE int rows[TM] = *?(m / 16 * 16 < M)(picks + m / 16) / 16 * 16 + m % 16;A (*?(IN_A)AT_A(rows))",
     {"cp.async, 16 bytes a thread, with one lookup for 8 rows"}},
    {"fp8_widened_for_few_rows",
     "T e4m3;TM 16;TN 32;STEP sum += (half)A @ (half)B + (half)A @ (half)*?(IN_B)(b + k[:, newaxis] * N + n)",
     {"dot: mma.sync"},
     "mma.sync"},
    {"filled_with_one",
     "A (IN_A ? *AT_A(m) : 1)",
     {"plain loads, because cp.async fills only with zeros"},
     "plain loads"},
    {"lower_bound", "A (*?(IN_A && k[newaxis, :] >= 70)AT_A(m))", {"a lower bound may cut a vector"}, "plain loads"},
    {"misaligned", "BEFORE a += 1", {"no TMA, because its rows are not known to start on 16 bytes"}, "plain loads"},
    {"dequantized",
     "B ((half[TK, TN])*?(IN_B)(w + k[:, newaxis] + n[newaxis, :] * K) * (half)2)",
     {"a is computed in registers; b comes from a ring"}},
    {"two_sums",
     "TN 64;BEFORE SUM gate[TM, TN] = 0;STEP T x[TM, TK] = A\\; sum += x @ B\\; gate += x @ *?(IN_B)(AT_B(n) + "
     "16);RESULT sum * gate",
     {"stays in flight"}},
    {"chained", "TN 64;STEP sum += (half[TM, 64])(A @ B > 0) @ B", {"a is computed in registers"}},
    {"row_sums",
     "BEFORE float total[TM] = 0;STEP T x[TM, TK] = A\\; sum += x @ B\\; total += ((float[TM, TK])x)[:, +];RESULT sum "
     "- total[:, newaxis]",
     {"stays in flight"}},
    {"epilogue", "RESULT max(sum + (*?(n < N)(b + n))[newaxis, :], 0)", {"then TMA"}},
    {"residual",
     "RESULT sum + *?(m[:, newaxis] < M && n < K)(a + m[:, newaxis] * K + n)",
     {"fetched into L2 before the loop"}},
    {"packed_weights",
     "BEFORE int half_k[32] = 0 ... 32;B ^(half)reshape((*?(n[:, newaxis] < N && done / TK * 32 + half_k < K / 2)(w + "
     "n[:, newaxis] * K + "
     "done / TK * 32 + half_k))[:, :, newaxis] >> (0 ... 2) * 4 & 3, TN, TK)",
     {"a is computed in registers; b comes from a ring"}},
    {"written_in_the_loop",
     "STEP sum += A @ B\\; *?(M < 0)a = 0",
     {"may write what it reads"},
     "may write what it reads"},
    {"prefetched",
     "BEFORE int k[TK] = 0 ... TK\\; T x[TM, TK] = A\\; T y[TK, TN] = B;STEP sum += x @ y\\; k += TK\\; x = A\\; y = B",
     {"stays in flight"}},
    {"prefetched_with_another_mask",
     "BEFORE int k[TK] = 0 ... TK\\; T x[TM, TK] = A;STEP sum += x @ B\\; k += TK\\; x = *?(m[:, newaxis] < M && done "
     "+ 2 * TK <= K)AT_A(m)",
     {"stays in flight"}},
    {"prefetched_by_a_table",
     "BEFORE int k[TK] = 0 ... TK\\; T* p[TM, TK] = AT_A(m)\\; T x[TM, TK] = *?(IN_A)p;STEP sum += x @ B\\; p += "
     "picks[done] % 5 * 8\\; x = *?(IN_A)p",
     {"a comes from a ring of stages; b comes from a ring of stages"},
     "a comes from a ring of stages; b comes from a ring of stages"},
    {"prefetched_and_kept",
     "BEFORE int k[TK] = 0 ... TK\\; T x[TM, TK] = A;STEP sum += x @ B\\; k += TK\\; x = A;RESULT sum + x[:, +][:, "
     "newaxis]",
     {"fetched by hand"},
     "fetched by hand"},
    {"two_crews", "RESULT sum - sum[max, :][newaxis, :]", {"two crews", "stays in flight"}, "cp.async", 4},
    {"two_crews_that_skip", "BEFORE if (get_program_id(0) == 2) return", {"two crews"}, "cp.async", 4},
    {"short_steps", "TK 32", {"fetch for themselves", "filled by TMA", "stays in flight"}},
    {"reduced_offset",
     "BEFORE b += (*(picks + 0 ... 64))[min] * 8",
     {"could not follow", "filled by TMA", "stays in flight"}},
    {"skipped_steps", "STEP if (picks[done] % 2) sum += A @ B", {"persistent", "filled by TMA"}},
    {"open_end", "STEP if (done * done > K * 64) break\\; sum += A @ B", {"filled by TMA"}},
    {"indices_set_in_a_branch",
     "BEFORE int rows[TM] = m;STEP if (picks[done] % 2) rows = picks[1] / 16 + 0 ... TM\\; sum += (*?(k[newaxis, :] < "
     "K)AT_A(rows)) @ B",
     {"fetch\nload: 6 stages of 16384 bytes, filled by TMA\ndot", "stays in flight"}},
    {"sum_restarts_in_a_branch",
     "STEP sum += A @ B\\; if (done == TK) { *?(m < M && get_program_id(0) < down)(c + M * N + m) = sum[:, +]\\; sum = "
     "1\\; }",
     {"stays in flight"}},
    {"recurrence",
     "TM 64;TN 64;STEP sum += (half[TM, TK])(sum > 0) @ B\\; sum += A @ B",
     {"a goes through shared memory; b comes from a ring"}},
    {"words_that_rows_share",
     "B (half)((*?(IN_B)(picks + (k / 8)[:, newaxis] * N + n[newaxis, :]) >> (k % 8)[:, newaxis]) & 3)",
     {"of 4096 bytes, filled by cp.async, 16 bytes"}},
    {"scaled_steps",
     "T e4m3;TK 128;STEP sum += (A @ B) * (float[TN])(*?(n < N)(picks + n + done) % 2)",
     {"runs beside other work"},
     "mma.sync"},
    {"scaled_steps_in_pairs",
     "T e4m3;TK 64;STEP sum += (A @ B) * (float[TN])(*?(n < N)(picks + n + done) % 2)",
     {"schedule: persistent, with 8 warps that compute and 4 that fetch, and dots in pairs"},
     "mma.sync",
     8,
     0,
     12},
    {"scaled_in_parts",
     "T e4m3;TN 256;TK 128;STEP sum += (A @ B) * (float)(*?(m < M)(picks + m + done) % 2)[:, newaxis] * 2",
     {"is scaled in parts"},
     "mma.sync"},
    {"scales_in_the_ring",
     "T e4m3;TN 256;TK 128;STEP sum += (A @ B) * (*?(m < M)(scales + m * 3 + done))[:, newaxis] * *?(n < N)(scales + n "
     "+ done)",
     {"of 512 bytes, filled by cp.async, 4", "of 1024 bytes, filled by cp.async, 16", "a producer warp of its own"},
     "mma.sync"},
    {"integers_scaled_in_parts",
     "T int8;TM 256;TK 128;STEP sum += (float)(A @ B) * (float)(picks[done] % 3)",
     {"is scaled in parts"},
     "mma.sync"},
    {"added_up_beside_a_chain",
     "TN 64;BEFORE float total[TK, TN] = 0;STEP T y[TK, TN] = B\\; total += y\\; sum += (half[TM, 64])(A @ y > 0) @ "
     "*?(IN_B)(AT_B(n) + 16);RESULT sum + total[+, :][newaxis, :]",
     {"persistent"}},
    {"path_of_sm_89",
     "T e4m3;TK 128",
     {"dot: mma.sync", "a comes from a ring", "filled by cp.async"},
     "mma.sync",
     0,
     89},
    {"path_of_sm_100", "", {"dot: mma.sync", "persistent", "multicast"}, "cp.async", 0, 100},
    {"path_of_sm_120", "TK 32", {"dot: mma.sync", "persistent", "filled by TMA\n"}, "cp.async", 0, 120},
    {"int8", "T int8;SUM int;TK 128", {"dot: wgmma", "stays in flight"}},
    {"fp8", "T e4m3;TK 128", {"dot: wgmma"}, "mma.sync"},
    {"tf32", "T float;TK 32;STEP sum += dot_tf32(A, B)", {"dot: wgmma", "stays in flight"}},
    {"f32", "T float;TK 32", {"scalar multiply-adds", "filled by TMA"}},
    {"f64", "T double;SUM double;TM 64;TN 64;TK 16", {"dot: mma.sync", "filled by TMA"}},
};

std::string source_of(const Kind& kind) {
  std::string source = *kind.defines != 0 ? "#define " : "";
  for (const char* at = kind.defines; *at != 0; ++at) {
    if (*at == '\\') {
      source += *++at;
    } else {
      source += *at == ';' ? "\n#define " : std::string(1, *at);
    }
  }
  return source + kProduct;
}

CodegenOptions options_of(const Kind& kind) {
  return {.num_warps = kind.warps, .path_of_arch = kind.path_of_arch, .schedule = kind.schedule};
}

cuda::Compiled compile(const ir::Function& function, int arch, const test::Arguments& arguments = {},
                       const CodegenOptions& options = {}) {
  Facts facts = test::facts_for(function, arguments);
  return cuda::compile(function, facts, options, arch);
}

std::string remarks_of(const cuda::Compiled& compiled) {
  std::string text;
  for (const Remark& remark : compiled.remarks) text += remark.text + '\n';
  return text;
}

void expect_no_lost_speed(const cuda::Compiled& compiled) {
  const std::string source = cuda::thread::print(compiled.kernel);
  const runtime::Resources resources =
      runtime::parse_resources(runtime::compile_cuda(source, compiled.kernel.arch, true).log);
  EXPECT_GT(resources.registers, 0);
  EXPECT_EQ(resources.spill_store_bytes + resources.stack_bytes, 0);
  EXPECT_EQ(resources.notes, "");
}

std::vector<float> run_on(Device device, const Kind& kind) {
  constexpr int kM = 144;
  constexpr int kN = 272;
  constexpr int kK = 208;
  const Kernel kernel = Module::parse(source_of(kind))
                            .kernel({}, {.num_warps = kind.warps,
                                         .max_multiprocessors = 2,
                                         .path_of_arch = kind.path_of_arch,
                                         .schedule = kind.schedule});
  const auto whole = [&](const char* name, double least, double greatest) {
    const Slot slot = kernel.slot(name);
    return Tensor::filled(device, *kernel.parameters()[slot.index].dtype, {(kN + 16) * kK},
                          Distribution::uniform(least, greatest, 0), slot.index);
  };
  const ir::Function function = test::unoptimized(source_of(kind));
  const ir::Shape& tile = test::first_op(function, ir::OpKind::Dot).result()->type.shape;
  const Tensor c = Tensor::filled(device, f32, {kM * kN + kM}, Distribution::uniform(77, 77, 0));
  kernel.launch(device, cdiv(kM, tile[0]) * cdiv(kN, tile[1]), c, whole("a", -2, 2), whole("b", -2, 2),
                whole("w", -3, 3), whole("picks", 0, kM - 1), whole("scales", -2, 2), kM, kN, kK);
  return c.to_vector<float>();
}

class Pipelines : public testing::TestWithParam<Kind> {};
INSTANTIATE_TEST_SUITE_P(, Pipelines, testing::ValuesIn(kKinds), [](const auto& info) { return info.param.name; });

TEST_P(Pipelines, TakeTheExpectedForm) {
  const ir::Function function = test::optimized(source_of(GetParam()));
  const std::string remarks = remarks_of(compile(function, 90, {}, options_of(GetParam())));
  for (const char* expected : GetParam().on_hopper) EXPECT_THAT(remarks, HasSubstr(expected));
  EXPECT_THAT(remarks_of(compile(function, 80)), HasSubstr(GetParam().on_ampere));
}

TEST_P(Pipelines, GiveTheResultOfTheInterpreter) {
  const std::vector<float> expected = run_on(Device::named("interp"), GetParam());
  for (const std::string& device : test::present_devices()) {
    EXPECT_TRUE(device == "interp" || run_on(Device::named(device), GetParam()) == expected) << device;
  }
}

TEST_P(Pipelines, NeitherSpillNorSerializeOnHopper) {
  TW_SKIP_IF(test::why_no_nvrtc());
  const ir::Function function = test::optimized(source_of(GetParam()));
  expect_no_lost_speed(compile(function, 90, {}, options_of(GetParam())));
}

TEST(Candidates, EachGivesTheResultOfTheInterpreter) {
  std::set<int> seen;
  for (Kind kind : {Kind{"plain", "TN 64"}, Kind{"chained", "TN 64;STEP sum += (half[TM, 64])(A @ B > 0) @ B"},
                    Kind{"scaled", "TM 64;TN 64;T e4m3;TK 128;STEP sum += (A @ B) * (float)(picks[done] % 2)"}}) {
    const ir::Function function = test::optimized(source_of(kind));
    const std::vector<float> expected = run_on(Device::named("interp"), kind);
    for (kind.schedule = kUsualSchedule + 1; kind.schedule <= kLastSchedule; ++kind.schedule) {
      const std::string remarks = remarks_of(compile(function, 90, {}, options_of(kind)));
      const std::size_t own = remarks.find(fmt::format("candidate {},", kind.schedule));
      if (own == std::string::npos) continue;
      EXPECT_EQ(own, remarks.find("candidate ")) << "the one that is taken comes first";
      seen.insert(kind.schedule);
      for (const std::string& device : test::present_devices()) {
        if (device != "sim:sm_90" && device != "cuda") continue;
        EXPECT_TRUE(run_on(Device::named(device), kind) == expected) << kind.name << kind.schedule << device;
      }
    }
  }
  EXPECT_EQ(count(seen), kLastSchedule - kUsualSchedule) << testing::PrintToString(seen);
}

TEST(Candidates, TheCheapestIsTakenAndALargeProductKeepsItsProducer) {
  const std::string remarks = remarks_of(compile(test::optimized(source_of({"", "TN 256"})), 90));
  EXPECT_THAT(remarks, HasSubstr("schedule: persistent"));
  std::vector<double> costs;
  constexpr std::string_view kLead = "at a cost of ";
  for (auto at = remarks.find(kLead); at != std::string::npos; at = remarks.find(kLead, at + 1))
    costs.push_back(std::stod(remarks.substr(at + kLead.size())));
  EXPECT_GT(count(costs), 1);
  EXPECT_TRUE(std::ranges::is_sorted(costs));
}

TEST(StoresInALoop, GoByTmaAndLandInOrder) {
  const char* source = R"(__global__ void states(float* c, half* a, half* b, int K, int rows_apart) {
    int i[128] = 0 ... 128;
    float sum[128, 128] = 0;
    for (int step = 0; step < K / 64; ++step) {
      int k[64] = step * 64 + 0 ... 64;
      sum += *(a + i[:, newaxis] * K + k[newaxis, :]) @ *(b + k[:, newaxis] + i[newaxis, :] * K);
      *(c + (step * rows_apart + i)[:, newaxis] * 128 + i[newaxis, :]) = sum;
    }
  })";
  EXPECT_THAT(remarks_of(compile(test::optimized(source), 90)), HasSubstr("store: through shared memory, then TMA"));
  constexpr int kSteps = 3;
  for (const int rows_apart : {128, 48, 0}) {
    const auto run = [&](Device device) {
      const auto whole = [&](int seed) {
        return Tensor::filled(device, f16, {128, kSteps * 64}, Distribution::uniform(-2, 2, 0), seed);
      };
      const Tensor c = Tensor::zeros(device, f32, {kSteps * 128, 128});
      Module::parse(source).kernel().launch(device, 1, c, whole(1), whole(2), kSteps * 64, rows_apart);
      return c.to_vector<float>();
    };
    const std::vector<float> expected = run(Device::named("interp"));
    for (const std::string& device : test::present_devices())
      EXPECT_TRUE(run(Device::named(device)) == expected) << device << ", " << rows_apart;
  }
}

TEST(Blackwell, TakesAProducerAndTma) {
  TW_SKIP_IF(test::why_no_nvrtc());
  const ir::Function function = test::optimized(source_of({"", "TK 32"}));
  for (const int arch : {100, 120}) {
    const cuda::Compiled compiled = compile(function, arch);
    EXPECT_THAT(remarks_of(compiled), testing::AllOf(HasSubstr("persistent"), HasSubstr("filled by TMA")));
    expect_no_lost_speed(compiled);
  }
}

TEST(DependentLaunches, WaitBeforeTheyAdmitTheNextKernelOrTouchMemory) {
  for (const char* defines : {"", "TK 32"}) {
    const ir::Function function = test::optimized(source_of({"", defines}));
    const CodegenOptions options{.schedule = kUsualSchedule, .dependent_launch = true};
    const cuda::Compiled compiled = compile(function, 90, {}, options);
    const std::string source = cuda::thread::print(compiled.kernel);
    EXPECT_TRUE(compiled.plan.may_start_early);
    EXPECT_LT(source.find("griddepcontrol.wait"), source.find("griddepcontrol.launch_dependents"));
    for (const char* access : {"ld.global", "st.global", "cp.async"})
      EXPECT_LT(source.find("griddepcontrol.launch_dependents"), source.find(access)) << access;
    EXPECT_FALSE(compile(function, 80, {}, options).plan.may_start_early);
    EXPECT_THAT(cuda::thread::print(compile(function, 90).kernel), testing::Not(HasSubstr("launch_dependents")));
  }
}

TEST(OwnPtx, KeepsTheWarpsThatItMayCount) {
  const ir::Function function =
      test::optimized(source_of({"", R"(BEFORE inline_ptx_volatile<int>("bar.sync 0\; mov.u32 $0, 0\;", "=r", 1))"}));
  const cuda::Compiled compiled = compile(function, 90, {}, {.num_warps = 4});
  EXPECT_EQ(compiled.kernel.threads, 128);
  EXPECT_THAT(remarks_of(compiled), HasSubstr("load: 3 stages"));
}

TEST(Operands, OfF64NeverComeFromRegisters) {
  const ir::Function function = test::optimized(source_of({"", "T double;SUM double;TK 16;B ((double[TK, TN])M)"}));
  EXPECT_THAT(remarks_of(compile(function, 90)), HasSubstr("b goes through shared memory"));
}

TEST(Pairs, NeedTwoWarpgroups) {
  const ir::Function function = test::optimized(source_of({"", "TM 64;TN 64;TK 128"}));
  EXPECT_FALSE(compile(function, 90).plan.pairs);
  EXPECT_TRUE(compile(function, 90, {}, {.num_warps = 8}).plan.pairs);
}

TEST(Edges, TakeAMapOnlyForTilesThatNoThreadReads) {
  const auto maps = [](const char* defines) {
    return compile(test::optimized(source_of({"", defines})), 90, {}, {.schedule = kUsualSchedule})
        .plan.tensor_maps.size();
  };
  // A, B and the result have one each.
  EXPECT_EQ(maps(""), 5);
  EXPECT_EQ(maps("A (*?(IN_A)AT_A(m) * (half)2)"), 4);
  EXPECT_EQ(maps("T float;TK 32"), 3);
}

TEST(Stages, AreCutToFit) {
  const ir::Function function = test::optimized(source_of({"", "TN 256"}));
  EXPECT_THAT(remarks_of(compile(function, 90, {}, {.num_stages = 9})), HasSubstr("4 stages"));
  EXPECT_THAT(remarks_of(compile(function, 86, {}, {.num_stages = 9})), HasSubstr("2 stages"));
}

TEST(Benchmarks, NeitherSpillNorSerialize) {
  TW_SKIP_IF(test::why_no_nvrtc());
  const auto check = [](const char* path, const char* defines, const test::Arguments& arguments,
                        const CodegenOptions& options = {}) {
    SCOPED_TRACE(fmt::format("{} with {}", path, defines));
    std::ostringstream source;
    source << "#define TYPE bf16\n#define OUT bf16\n#define TK 64\n" << defines << '\n' << std::ifstream(path).rdbuf();
    const ir::Function function = test::optimized(source.str());
    expect_no_lost_speed(compile(function, 90, arguments, options));
  };
  for (const char* tile :
       {"#define TM 128\n#define TN 256", "#define TM 256\n#define TN 128", "#define TM 128\n#define TN 208"}) {
    check("examples/matmul.tc", tile, {{"a_k", 1}, {"b_k", 1}});
    check("examples/matmul.tc", tile, {{"a_k", 1}, {"b_n", 1}});
  }
  check("bench/kernels/gathered_matmul.tc", "#define TM 128\n#define TN 256", {});
  check("examples/matmul.tc", "#define TM 128\n#define TN 256", {{"a_k", 1}, {"b_k", 1}}, {.force_sm80_path = true});
  check("examples/softmax.tc", "#define BLOCK 16384", {});
  check("examples/add.tc", "#define BLOCK 1024", {});
}

}  // namespace
}  // namespace tw
