#include <gmock/gmock.h>

#include "cpu/harness.hpp"

namespace tw::test {
namespace {

using testing::HasSubstr;
using testing::Not;

TW_ON_EACH_ISA(Memory);

TEST_P(Memory, AChainIsOneLoopWithNoScratch) {
  const cpu::Compiled compiled = check(R"(__global__ void k(float* z, float* x, float* y, int n) {
    int i[65536] = get_program_id(0) * 65536 + 0 ... 65536;
    *?(i < n)(z + i) = max(*?(i < n)(x + i) * 2, *?(i < n)(y + i));
  })",
                                       {2, 1, 1}, {Data::blank(1001), Data::whole(1001), Data::whole(1001), 1001});
  EXPECT_EQ(compiled.plan.scratch_bytes, 0);
  EXPECT_LT(compiled.source.size(), 8000);
  EXPECT_THAT(remarks_of(compiled), Not(HasSubstr("lane by lane")));
}

TEST_P(Memory, EveryKindOfAccessAtEveryWidth) {
  for (const char* type : {"bool", "char", "half", "bfloat16", "float", "double"}) {
    check(fmt::format(R"(__global__ void k({0}* out, {0}* x, int* picks, int stride) {{
      int n = get_program_id(0);
      int i[37] = 0 ... 37;
      int pick[37] = *(picks + i);
      out += n * 4 * 74;
      *?(i >= 3 && i < n)(out + i) = i < n - 1 ? *(x + 111 - n + 1 + i) : ({0})1;
      *?(i < n)(out + 74 + i * 2) = *?(i < n)(x + i * stride);
      *?(pick > 50)(out + 148 + i) = *?(pick % 2 == 0)(x + pick);
      *?(pick != n)(out + 222 + i * 5 % 37) = *?(pick > n)(x + 74 + i);
    }})",
                      type),
          {40, 1, 1}, {Data::blank(40 * 4 * 74), Data::whole(111, 0, 3), Data::whole(37, 0, 110), 3});
  }
}

TEST_P(Memory, BoundsOnEveryAxisAndSide) {
  check(R"(__global__ void k(int* out, int* x) {
    int low = get_program_id(0) * 9 - 3;
    int high = get_program_id(1) * 11 - 2;
    int r[5, 1] = (0 ... 5)[:, newaxis];
    int c[1, 64] = (0 ... 64)[newaxis, :];
    bool inside[5, 64] = c >= low && c < high && r < get_program_id(0) && get_program_id(2) == 0;
    int v[5, 64] = inside ? *(x + r * 64 + c) : -7;
    out += ((get_program_id(2) * 8 + get_program_id(1)) * 8 + get_program_id(0)) * 325;
    *?(r >= 1 && c < high + 5)(out + r * 64 + c) = v * 2;
    *(out + 320 + 0 ... 5) = v[:, +];
  })",
        {8, 8, 2}, {Data::blank(128 * 325), Data::whole(320)});
}

TEST_P(Memory, VectorsRunAlongWhicheverAxisIsContiguous) {
  const cpu::Compiled compiled = check(R"(__global__ void k(float* out, float* x, int stride) {
    auto at = ^AT(19, 33, stride);
    *(out + at) = *(x + at) + 1;
  })",
                                       {1, 1, 1}, {Data::blank(19 * 33), Data::whole(19 * 33), 33});
  EXPECT_THAT(remarks_of(compiled), Not(HasSubstr("lane by lane")));
}

TEST_P(Memory, ATransposeLoadsAndStoresWholeVectors) {
  const cpu::Compiled compiled = check(R"(__global__ void k(short* out, short* x, int m, int n) {
    bool inside[40, 70] = (0 ... 40)[:, newaxis] < m && (0 ... 70)[newaxis, :] < n;
    *?(^inside)(out + AT(70, 40, m)) = ^*?(inside)(x + AT(40, 70, n));
  })",
                                       {1, 1, 1}, {Data::blank(35 * 67), Data::whole(35 * 67, -999, 999), 35, 67});
  EXPECT_THAT(remarks_of(compiled), Not(HasSubstr("lane by lane")));
}

TEST_P(Memory, WrappedIndicesAreVectorsUntilTheyWrap) {
  const cpu::Compiled compiled = check(R"(__global__ void k(float* out, float* x, int n) {
    int i[32] = get_program_id(0) * 32 + 0 ... 32;
    *(out + i) = *(x + i % n) + *(x + min(i, n - 1));
  })",
                                       {5, 1, 1}, {Data::blank(160), Data::whole(70), 70});
  EXPECT_THAT(remarks_of(compiled), HasSubstr("as one vector; slower in tiles where an index wraps"));
  check(R"(__global__ void k(float* out, float* x) {
    int i[128] = get_program_id(0) * 128 + 0 ... 128;
    *(out + i) = *(x + i / 32 * 40 + i % 32) + *(x + i / 64);
  })",
        {2, 1, 1}, {Data::blank(256), Data::whole(7 * 40 + 32)});
}

TEST_P(Memory, AccessesKeepProgramOrder) {
  check(R"(__global__ void k(int* x, int* out, int zero) {
    int i[50] = 0 ... 50;
    int old[50] = *(x + i);
    *(x + i + 1) = *(x + i) * 2;
    *(out + i) = old;
    *(x + i) = *(x + 49 - i) + *(x + i);
    auto same = x + 60 + AT(3, 20, zero);
    *same = *same + 1;
    auto square = x + 80 + AT(9, 9, 9);
    *square = ^*square;
  })",
        {1, 1, 1}, {Data::whole(161, -99, 99), Data::blank(50), 0});
}

TEST_P(Memory, AnUpdateInPlaceNeedsNoCopy) {
  const cpu::Compiled compiled =
      check("__global__ void k(float* x) { *(x + AT(3, 50, 50)) *= 2; }", {1, 1, 1}, {Data::whole(150)});
  EXPECT_EQ(compiled.plan.scratch_bytes, 0);
}

TEST_P(Memory, ATileIsKeptOverOneThatIsSpent) {
  const auto rows_in_scratch = [&](const char* second, const char* stored) {
    const std::string source = fmt::format(R"(__global__ void k(float* y, float* x, int n) {{
      auto i = 0 ... 4096;
      float first[4096] = *?(i < n)(x + i);
      float top = first[max];
      float second[4096] = {};
      float least = second[min];
      *?(i < n)(y + i) = {};
    }})",
                                           second, stored);
    return check(source, {1, 1, 1}, {Data::blank(4001), Data::whole(4001), 4001}).plan.scratch_bytes / (4096 * 4);
  };
  EXPECT_EQ(rows_in_scratch("(first - top) * first", "second - least"), 1);
  EXPECT_EQ(rows_in_scratch("first - top", "second - least + first"), 2);
  EXPECT_EQ(rows_in_scratch("first - top", "first > 0 ? second : least"), 2);
  EXPECT_GE(rows_in_scratch("reshape(^reshape(first, 64, 64), 4096) - first * top", "second - least"), 2);
}

TEST_P(Memory, ReshapesAndGathers) {
  check(R"(__global__ void k(half* out, half* x, int* picks) {
    half v[6, 20] = *(x + AT(6, 20, 20));
    *(out + AT(15, 8, 8)) = ^reshape(^v, 8, 15);
    *(out + 120 + AT(6, 11, 11)) = gather(v, *(picks + AT(6, 11, 11)), 1);
    *(out + 186 + AT(3, 20, 20)) = gather(v + v, *(picks + AT(3, 20, 20)), 0);
    *(out + 246 + 0 ... 24) = *(x + reshape(AT(4, 6, 7), 24));
  })",
        {1, 1, 1}, {Data::blank(270), Data::whole(120, -99, 99), Data::whole(66, -3, 24)});
}

TEST_P(Memory, ASmallTableIsLookedUpWhereItIsUsed) {
  const cpu::Compiled compiled =
      check(R"(__global__ void k(float* out, float* x, int* picks) {
    auto table = x[0 ... 16][newaxis, :];
    x[0 ... 16] = 0;
    *(out + AT(3, 1000, 1000)) = gather(table, *(picks + AT(3, 1000, 1000)), 1) * 2;
    out[3000 + 0 ... 37] = gather((float)(0 ... 16) / 4, picks[0 ... 37] & 15, 0);
    out[3037] = gather(x[16 + 0 ... 16], *picks, 0);
  })",
            {1, 1, 1}, {Data::blank(3038), Data::whole(32, -99, 99), Data::whole(3000, -3, 40)});
  EXPECT_LT(compiled.plan.scratch_bytes, 1000);
}

TEST_P(Memory, AtomicsAndVolatileAccesses) {
  check(R"(__global__ void k(int* counts, float* sums, half* halves, long* words, volatile int* out, int* x) {
    int i[21] = 0 ... 21;
    int v[21] = *(x + i);
    *(out + i) = atomic_add(counts + (v & 3), v) + *(out + i);
    atomic_min(counts + 4, v[+]);
    atomic_max(counts + 5 + i % 2, v);
    atomic_add(sums + i % 3, (float[21])v);
    atomic_add(halves + i % 3, (half[21])v);
    atomic_xor(words + i % 2, (long[21])v);
    *(words + 3) += atomic_cas(words + 2, get_program_id(0), get_program_id(0) + 1) + atomic_xchg(words + 4, 9);
  })",
        {3, 1, 1},
        {Data::whole(7), Data::whole(3), Data::whole(3), Data::whole(5, 0, 0), Data::blank(21), Data::whole(21)});
}

TEST_P(Memory, ALargeTransposeGoesPastTheCacheIfItsRowsStartOnLines) {
  // Only the size of the grid makes it large.
  for (const char* type : {"float", "half", "char"}) {
    for (const int pitch : {192, 193}) {
      check(fmt::format(R"(__global__ void k({0}* y, {0}* x, int pitch) {{
        if (get_program_id(0) > 0) return;
        *?(0 ... 128 < 100)(y + AT(128, 128, pitch)) = ^*(x + AT(128, 128, 128));
      }})",
                        type),
            {2000, 1, 1}, {Data::blank(128 * pitch), Data::whole(128 * 128, -99, 99), pitch});
    }
  }
}

}  // namespace
}  // namespace tw::test
