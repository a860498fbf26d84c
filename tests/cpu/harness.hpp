// Compares generated code with the interpreter, on each instruction set. Where the processor lacks one, the code is
// only compiled. Buffers end at a page that faults, so a stray read shows as surely as a stray write.
#pragma once

#include <gtest/gtest.h>

#include "cpu/compile.hpp"

namespace tw::test {

/// A scalar, or the contents of a buffer. Its type is that of its parameter.
struct Data {
  Data(std::int64_t scalar) : numbers{static_cast<double>(scalar)} {}

  /// Seeded whole numbers from `least` to `greatest`, which keep sums exact.
  static Data whole(int size, int least = -4, int greatest = 4);
  static Data blank(int size) { return whole(size, 77, 77); }
  static Data of(std::vector<double> numbers);
  static Data of_bits(std::vector<Bits> bits);

  std::vector<double> numbers;
  std::vector<Bits> bits;
  int ulps = 0;           ///< How far a float may be from the interpreter's. Any NaN matches any other.
  bool any_zero = false;  ///< Either zero matches the other.
};

class OnEachIsa : public testing::TestWithParam<cpu::Isa> {
 protected:
  cpu::Compiled check(const ir::Function& kernel, const GridSize& grid, const std::vector<Data>& arguments);
  /// The first kernel of some Tile-C. It may use AT(rows, columns, stride), a tile of offsets.
  cpu::Compiled check(const std::string& source, const GridSize& grid, const std::vector<Data>& arguments);
};

/// A kernel of three dense buffers, which multiplies [3, 7, 18] by [3, 20, 18], transposed.
ir::Function batched_product(DType left, DType right);

/// All the remarks, one to a line.
std::string remarks_of(const cpu::Compiled& compiled);

/// Those that are of this build's architecture.
std::vector<cpu::Isa> native(const std::vector<cpu::Isa>& sets);

#define TW_ON_ISAS(Suite, ...)                                                \
  class Suite : public ::tw::test::OnEachIsa {};                              \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(native({__VA_ARGS__})), \
                           [](const auto& info) { return cpu::name_of(info.param); })

#define TW_ON_EACH_ISA(Suite) \
  TW_ON_ISAS(Suite, cpu::Feature::X86, cpu::Feature::Avx2, cpu::Feature::Avx512, cpu::Feature::Neon)

}  // namespace tw::test
