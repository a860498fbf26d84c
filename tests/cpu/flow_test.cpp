#include "cpu/harness.hpp"

namespace tw::test {
namespace {

TW_ON_EACH_ISA(Flow);

TEST_P(Flow, LoopsCarryTilesThatReadEachOther) {
  check(R"(__global__ void k(int* out, int* x) {
    int a[9, 9] = *(x + AT(9, 9, 9));
    int b[9, 9] = 1;
    int c[9, 9] = a;
    for (int step = 0; step < get_program_id(0); ++step) {
      int old[9, 9] = a;
      a = ^a + b * step;
      b = old;
      for (int inner = 0; inner < step; ++inner) c = c - c[:, max][:, newaxis] + b;
    }
    *(out + get_program_id(0) * 81 + AT(9, 9, 9)) = a + 3 * b + 5 * c;
  })",
        {5, 1, 1}, {Data::blank(5 * 81), Data::whole(81)});
}

TEST_P(Flow, OnlyATileThatNothingElseReadsIsUpdatedInPlace) {
  check(R"(__global__ void k(float* out, float* x, int n) {
    float sum[9, 9] = 0, turned[9, 9] = *(x + AT(9, 9, 9)), late[9, 9] = 1, twin[9, 9] = 2, top[9, 9] = 0;
    for (int step = 0; step < n; ++step) {
      auto term = *(x + step + AT(9, 9, 9));
      sum = fmax(sum, term) + sum;
      turned = ^turned + term;
      auto old = late;
      late += term;
      *(out + 81 + AT(9, 9, 9)) = late;
      *(out + 162 + AT(9, 9, 9)) = old;
      twin = top = top * 2 - twin[:, max][:, newaxis] + term;
    }
    *(out + AT(9, 9, 9)) = sum + 3 * turned + 5 * late + 7 * twin + 11 * top;
  })",
        {1, 1, 1}, {Data::blank(3 * 81), Data::whole(90), 5});
}

TEST_P(Flow, BranchesAndOpenEndedLoopsYieldTiles) {
  check(R"(__global__ void k(int* out, int* x) {
    int v[21] = *(x + 0 ... 21);
    int* p[21] = x + 0 ... 21;
    while (v[max] < 100 * get_program_id(0)) {
      if (v[+] % 3 == 0) {
        v = v * 2 + 1;
        p = x + (v & 15);
      } else {
        v += *p + 5;
        if (v[min] > 200) break;
      }
    }
    *(out + get_program_id(0) * 21 + 0 ... 21) = v;
  })",
        {6, 1, 1}, {Data::blank(6 * 21), Data::whole(21)});
}

TEST_P(Flow, ALoadThatBecomesAScalarIsNotDelayedPastAStore) {
  check(R"(__global__ void k(int* out, int* x) {
    int before[1] = *(x + 0 ... 1);
    *x = 9;
    *out = reshape(before + 1);
  })",
        {1, 1, 1}, {Data::blank(1), Data::whole(1)});
}

TEST_P(Flow, ALoadIsNotDelayedPastALoopThatStores) {
  check(R"(__global__ void k(int* out, int* x, int n) {
    int before[20] = *(x + 0 ... 20);
    for (int i = 0; i < n; ++i) *(x + i) = 9;
    *(out + 0 ... 20) = before;
  })",
        {1, 1, 1}, {Data::blank(20), Data::whole(20), 13});
}

TEST_P(Flow, ALongChainInALongKernel) {
  std::string steps;
  for (int i = 0; i < 320; ++i) steps += "v = (v ^ 5) * 3;";
  check("__global__ void k(int* x) { int v[16] = *(x + 0 ... 16);" + steps + "*(x + 0 ... 16) = v; }", {1, 1, 1},
        {Data::whole(16)});
}

}  // namespace
}  // namespace tw::test
