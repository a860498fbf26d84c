// The form of the IR, on which passes and back ends rely for speed.
#include "helpers/errors.hpp"
#include "ir/text.hpp"
#include "tilec/cases.hpp"
#include "tilec/harness.hpp"

namespace tw::test {
namespace {

using ir::OpKind;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Lowered {
 public:
  explicit Lowered(const std::string& body)
      : function_(
            lower("__global__ void k(float* p, char* bytes, int* lock, int n) { int i[16] = 0 ... 16;" + body + "}")) {}

  std::vector<const ir::Op*> all(OpKind kind) const {
    std::vector<const ir::Op*> found;
    ir::walk(function_.body(), [&](const ir::Op& op) {
      if (op.kind == kind) found.push_back(&op);
    });
    return found;
  }

  const ir::Op& only(OpKind kind) const {
    EXPECT_EQ(all(kind).size(), 1U) << text();
    return *all(kind).at(0);
  }

  std::string text() const { return ir::print(function_); }

 private:
  ir::Function function_;
};

TEST(Lowering, APlainLoopCarriesOnlyWhatItAssigns) {
  const Lowered lowered(
      "float sum = 0, scale = *p; for (int j = 0; j < n; j++) { float x = p[j]; x *= scale; sum += x; } *p = sum;");
  const ir::Op& loop = lowered.only(OpKind::While);
  EXPECT_EQ(loop.results.size(), 2U);
  ASSERT_EQ(loop.regions[0]->ops.size(), 1U);
  EXPECT_TRUE(loop.regions[0]->ops[0]->is(ir::Fn::Lt));
}

TEST(Lowering, ContinueLeavesALoopCounted) {
  const Lowered lowered("for (int j = 0; j < n; j++) { if (j == 3) continue; p[j] = 0; }");
  const ir::Op& loop = lowered.only(OpKind::While);
  ASSERT_EQ(loop.results.size(), 1U);
  EXPECT_NE(ir::defined_by(loop.regions[1]->yields[0], ir::Fn::Add), nullptr);
}

TEST(Lowering, AnEarlyReturnIsABranchAroundTheRest) {
  const Lowered lowered("if (n < 0) return; n++; p[i] = n;");
  EXPECT_TRUE(lowered.only(OpKind::If).results.empty());
  EXPECT_EQ(lowered.only(OpKind::Store).parent->parent, &lowered.only(OpKind::If));
}

TEST(Lowering, AStatementMacroCostsNothing) {
  EXPECT_EQ(Lowered("do { *p = 1; } while (0);").text(), Lowered("*p = 1;").text());
}

TEST(Lowering, AProductAccumulates) {
  for (const std::string update :
       {"acc += t @ t;", "acc = acc + t @ t;", "acc = t @ t + acc;", "acc += dot_tf32(t, t);"}) {
    const Lowered lowered("float t[16, 16] = 1, acc[16, 16] = p[i[:, newaxis] + i];" + update + "p[i] = acc[:, max];");
    EXPECT_EQ(lowered.only(OpKind::Dot).operands[2], lowered.only(OpKind::Load).result()) << update;
    EXPECT_EQ(lowered.only(OpKind::Dot).attrs.allow_tf32, update.find("tf32") != std::string::npos);
  }
}

TEST(Lowering, ATernaryLoadIsOneLoad) {
  for (const std::string copy : {"p[i] = i < n ? p[i] : 2;", "p[i] = i < n ? 2 : p[i];", "p[i] = n > 0 ? p[i] : 2;",
                                 "bytes[i] = i < n ? bytes[i] : 2;"}) {
    const Lowered lowered(copy);
    const ir::Op& load = lowered.only(OpKind::Load);
    EXPECT_EQ(lowered.only(OpKind::Store).operands[1], load.result()) << copy;
    EXPECT_EQ(ir::constant_bits(load.operands[2]), from_integer(load.result()->type.dtype, 2));
  }
}

TEST(Lowering, MasksStayBool) {
  EXPECT_THAT(Lowered("*?(i < n & i > 2 | i == 0)(p + i) = 0;").text(), Not(HasSubstr("= cast")));
}

TEST(Lowering, ConstantExpressionsAreFolded) {
  const Lowered lowered("const int k = 3; *p = (k << 2) / 5 + (k > 2 && 1 ? 0.5f : 1);");
  EXPECT_EQ(ir::constant_bits(lowered.only(OpKind::Store).operands[1]), from_double(f32, 2.5));
}

TEST(Lowering, OnlyScalarAtomicsOrderMemory) {
  EXPECT_EQ(Lowered("atomic_xchg(lock, 0);").only(OpKind::Atomic).attrs.memory_order, ir::MemoryOrder::AcquireRelease);
  EXPECT_EQ(Lowered("atomic_add(p + i, 1);").only(OpKind::Atomic).attrs.memory_order, ir::MemoryOrder::Relaxed);
}

TEST(Lowering, AttributesReachTheIr) {
  const std::string text = ir::print(lower(R"(
      __global__ void k(volatile int* a __noalias __aligned(16), int* restrict b __readonly, int n __multipleof(4) __retune) {
        int base __multipleof(8) = *a;
        b[base] = n;
      })"));
  EXPECT_THAT(text, HasSubstr(R"("a" noalias divisor=16, %1: i32* "b" noalias, %2: i32 "n" divisor=4)"));
  EXPECT_THAT(text, testing::ContainsRegex("load .* volatile : i32\n.* multiple_of .* divisor=8"));
}

TEST(Lowering, EveryCaseRoundTripsThroughText) {
  for (const Case& one : all_cases()) {
    const std::string text = ir::print(lower(source_of(one)));
    EXPECT_EQ(ir::print(ir::parse(text)), text) << one.name;
  }
}

TEST(Unit, TellsKernelsFromHelpers) {
  const tilec::Unit unit({"k.tc", R"(
      __device__ void marked(int* x) {}
      int valued(int* x) { return 1; }
      void generic(auto x) {}
      void inner(int* x) {}
      extern "C" __global__ void main(int* x) { inner(x); *x = relu(*x); }
      __global__ void relu(int* x) { *x = relu(*x); })"},
                         {});
  EXPECT_THAT(unit.kernel_names(), ElementsAre("inner", "main", "relu"));
  EXPECT_THAT(unit.entry_names(), ElementsAre("main", "relu"));
  EXPECT_EQ(unit.lower("relu").name, "relu");
  EXPECT_EQ(error_of([&] { unit.lower("marked"); }), "k.tc has no kernel named 'marked'");
}

}  // namespace
}  // namespace tw::test
