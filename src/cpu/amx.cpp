// GCC 12's intrinsics do not declare the memory that these instructions touch, so they are inline assembly.
#include "cpu/amx.hpp"

namespace tw::cpu {
namespace {

constexpr int kWordBytes = 4;
constexpr int kTiles = 8;
constexpr int kFirstOfA = 4;
constexpr int kFirstOfB = 6;

void transfer(Code& code, std::string_view instruction, char base, std::int64_t words, std::int64_t stride) {
  code.line(R"(__asm__ volatile("{}" : : "r"({} + {}), "r"({}l) : "memory");)", instruction, base, words * kWordBytes,
            stride * kWordBytes);
}

void load(Code& code, int tile, char base, std::int64_t words, std::int64_t stride) {
  transfer(code, fmt::format("tileloadd (%0,%1,1), %%tmm{}", tile), base, words, stride);
}

std::string product_instruction(DType left, DType right) {
  return right == bf16 ? "tdpbf16ps" : fmt::format("tdpb{}{}d", left == i8 ? 's' : 'u', right == i8 ? 's' : 'u');
}

}  // namespace

std::string define_tile_kernel(Kernel& kernel, const MicroKernel& shape, DType left) {
  const auto for_each_sum = [&](const std::function<void(int tile, int row, int column)>& write) {
    for (int row = 0; row < shape.rows; row += kTileSide) {
      for (int column = 0; column < shape.columns; column += kTileSide)
        write((2 * row + column) / kTileSide, row, column);
    }
  };
  Code code;
  code.line("(u64 a, u64 b, u64 c, u64 d, i64 depth) {{");
  for_each_sum([&](int tile, int row, int column) {
    if (shape.reads_c) return load(code, tile, 'c', row * shape.c_stride + column, shape.c_stride);
    code.line(R"(__asm__ volatile("tilezero %%tmm{}" : :);)", tile);
  });
  code.line("for (i64 k = 0; k < depth; k += {}, a += {}, b += {}) {{", kTileSide, kTileSide * kWordBytes,
            kTileSide * shape.b_stride * kWordBytes);
  // Tiles are not renamed, so each load comes just before its first use, as long as can be after its last.
  for_each_sum([&](int tile, int row, int column) {
    const int of_a = kFirstOfA + row / kTileSide;
    const int of_b = kFirstOfB + column / kTileSide;
    if (column == 0) load(code, of_a, 'a', row * shape.a_stride, shape.a_stride);
    if (row == 0) load(code, of_b, 'b', column, shape.b_stride);
    code.line(R"(__asm__ volatile("{} %%tmm{}, %%tmm{}, %%tmm{}" : :);)", product_instruction(left, shape.operand),
              of_b, of_a, tile);
  });
  code.close();
  for_each_sum([&](int tile, int row, int column) {
    transfer(code, fmt::format("tilestored %%tmm{}, (%0,%1,1)", tile), 'd', row * shape.c_stride + column,
             shape.c_stride);
  });
  code.close();
  kernel.uses_tiles = true;
  return kernel.define_function("multiply", code.text());
}

void configure_tiles(Code& code) {
  const auto for_each_tile = [](int number) { return join(std::vector(kTiles, std::to_string(number)), ", "); };
  code.line("static const struct {{ u8 palette[16]; u16 bytes[16]; u8 rows[16]; }} tiles = {{{{1}}, {{{}}}, {{{}}}}};",
            for_each_tile(kTileSide * kWordBytes), for_each_tile(kTileSide));
  code.line(R"c(__asm__ volatile("ldtilecfg (%0)" : : "r"(&tiles) : "memory");)c");
}

void release_tiles(Code& code) { code.line(R"(__asm__ volatile("tilerelease");)"); }

}  // namespace tw::cpu
