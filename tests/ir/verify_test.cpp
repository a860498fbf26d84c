#include "ir/verify.hpp"

#include <gmock/gmock.h>

#include "helpers/errors.hpp"
#include "ir/builder.hpp"
#include "ir/text.hpp"

namespace tw::ir {
namespace {

using testing::HasSubstr;

std::string verdict(const std::string& operations) {
  const std::string head = R"(kernel "k"(%i: i32 "i", %f: f32 "f", %b: bool "b", %p: f32* "p", %n: i64 "n") {
    %row = iota : i32[4]
    %wide = broadcast %f : f32[2, 4]
    %square = broadcast %f : f32[2, 2]
  )";
  return test::error_of([&] { parse(head + operations + "\n}"); });
}

TEST(Verify, AcceptsTheStartOfEachCase) { EXPECT_EQ(verdict(""), "no error"); }

TEST(Verify, NamesEachBrokenRule) {
  const std::pair<const char*, const char*> cases[] = {
      {"%0 = const 1 : i32[4]", "a constant is not a scalar"},
      {"%0 = program_id axis=3 : i32", "the axis is out of range"},
      {"%0 = iota : i64[4]", "wrong result type"},
      {"%0 = iota : i32[0]", "an extent is not positive"},
      {"%0 = broadcast %i : i32[65536, 65536]", "too many elements"},
      {"%0 = add %i : i32", "wrong number of operands"},
      {"%0 = add %i, %f : i32", "add(i32, f32) -> (i32): operand types differ"},
      {"%0 = add %row, %i : i32[4]", "shapes differ"},
      {"%0 = exp %i : i32", "outside the function's domain"},
      {"%0 = eq %p, %p : bool", "outside the function's domain"},
      {"%0 = lt %i, %i : i32", "wrong result type"},
      {"%0 = select %i, %f, %f : f32", "the condition is not bool"},
      {"%0 = cast %p : u64", "no pointer"},
      {"%0 = bitcast %f : i64", "sizes differ"},
      {"%0 = add_ptr %p, %f : f32*", "the index is not an integer"},
      {"%0 = multiple_of %i divisor=0 : i32", "the divisor is not positive"},
      {"%0 = broadcast %row : i32[2, 4]", "the rank changes"},
      {"%0 = broadcast %row : i32[8]", "an extent changes"},
      {"%0 = reshape %row : i32[3, 2]", "the element count changes"},
      {"%0 = permute %wide order=[1, 1] : f32[4, 4]", "no permutation"},
      {"%0 = permute %wide order=[1, 0] : f32[2, 4]", "an extent changes"},
      {"%0 = gather %wide, %wide axis=0 : f32[2, 4]", "the indices are not i32"},
      {"%0 = reduce %row axis=1 : i32 (%1: i32, %2: i32) { yield %1 }", "the axis is out of range"},
      {"%0 = reduce %row axis=0 : i32 (%1: i32, %2: i32) { yield %i }", "the combiner uses an outer value"},
      {"%0 = reduce %row axis=0 : i32 (%1: i32, %2: i32) { barrier\n yield %1 }", "the combiner is not pure"},
      {"%0 = scan %row axis=0 : i32[4] (%1: i32) { yield %1 }", "a region has the wrong arguments"},
      {"%0 = dot %wide, %wide, %wide : f32[2, 4]", "inner extents differ"},
      {"%0 = dot %square, %wide, %square : f32[2, 4]", "wrong accumulator"},
      {"%0 = load %i, %b, %f : f32", "no pointer"},
      {"%0 = load %p, %i, %f : f32", "the mask is not bool"},
      {"store %p, %i, %b", "the value lacks the pointee's type"},
      {"%0 = atomic %p, %f, %b kind=xor : f32", "no such atomic"},
      {"%0 = atomic %p, %f, %b kind=compare_exchange : f32", "wrong number of operands"},
      {"for %i (%0: i64) {}", "an i64 count"},
      {"%0 = for %n, %i : i32 (%1: i64, %2: i32) { yield %f }", "a region yields the wrong types"},
      {"%0 = for %n, %i : i32 (%1: i64, %2: i32) { yield %0 }", "a yielded value is not visible"},
      {"while { yield %i } {}", "a region yields the wrong types"},
      {"if %b {}", "wrong number of regions"},
      {"if %i {} {}", "not one bool scalar"},
      {"if %b { %0 = neg %i : i32 } {}\n %1 = neg %0 : i32", "an operand is not visible"},
      {"yield %i", "a kernel yields nothing"},
  };
  for (const auto& [operations, rule] : cases) EXPECT_THAT(verdict(operations), HasSubstr(rule)) << operations;
}

TEST(Verify, BlamesTheProducerForAValueOfAnotherFunction) {
  Function other;
  Value* foreign = Builder(other).program_id(0);
  Function function;
  Builder builder(function);
  builder.apply(Fn::Add, {builder.program_id(0), foreign});
  EXPECT_THROW(verify(function, "a pass"), InternalError);
  EXPECT_THAT(test::error_of([&] { verify(function, "a pass"); }), HasSubstr("a pass made invalid IR"));
}

TEST(Verify, FindsAnOperationThatIsListedTwice) {
  Function function;
  function.body().ops.push_back(Builder(function).program_id(0)->def);
  EXPECT_THAT(find_violation(function)->rule, HasSubstr("defined twice"));
}

}  // namespace
}  // namespace tw::ir
